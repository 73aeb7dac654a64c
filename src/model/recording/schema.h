/* SPDX-License-Identifier: MIT */
/* The entries of a recording. docs/recording.md describes them, and the rules for changing them. */
#ifndef MODEL_RECORDING_SCHEMA_H
#define MODEL_RECORDING_SCHEMA_H

#include "model/recording/codec.h"
#include "model/recording/recording.h"

/* An entry is an object with one key, which is the name of its field here. */
extern const struct field entry_fields[ENTRY_KINDS];

#endif
