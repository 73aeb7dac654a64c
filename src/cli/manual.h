/* SPDX-License-Identifier: MIT */
/* The man page and the shells' completions, made from the verbs' own tables. */
#ifndef CLI_MANUAL_H
#define CLI_MANUAL_H

#include "cli/verb.h"

#define VERSION "0.1.0"
#define TAGLINE "Shows what an event loop is doing, from outside and without a restart"

/* Prints "man", "bash" or "zsh". Returns the exit status. */
int manual_print(const char *format, const struct verb *const *verbs, size_t count);

#endif
