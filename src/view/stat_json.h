/* SPDX-License-Identifier: MIT */
#ifndef VIEW_STAT_JSON_H
#define VIEW_STAT_JSON_H

#include <stdio.h>

#include "model/interval.h"

/* Writes one object on one line. docs/metrics.md describes it. */
void stat_json_write(FILE *out, const struct interval *interval);

#endif
