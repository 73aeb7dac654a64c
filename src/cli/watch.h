/* SPDX-License-Identifier: MIT */
/* Watches a live source until it ends, its time is up or a signal comes. */
#ifndef CLI_WATCH_H
#define CLI_WATCH_H

#include "cli/verb.h"

/* Returns false to stop watching. */
typedef bool interval_sink(void *context, const struct interval *interval);

/* Reports its own errors, and returns the exit status. */
int watch(const struct options *options, interval_sink *sink, void *context);

#endif
