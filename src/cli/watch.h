/* SPDX-License-Identifier: MIT */
/* Watches a source until it ends, its time is up or a signal comes. */
#ifndef CLI_WATCH_H
#define CLI_WATCH_H

#include "cli/output.h"
#include "cli/verb.h"
#include "model/run.h"

typedef void interval_sink(void *context, const struct interval *interval);

/* Stops early if `output` fails. Reports its own errors, and returns the exit status. */
int watch(const struct options *options, struct output *output, interval_sink *sink, void *context);

/* The same, and fills in the zeroed `facts`: their first half before any sink is called. */
int watch_with_facts(const struct options *options, struct output *output, interval_sink *sink,
                     void *context, struct run_facts *facts);

/* With the holders too, which the caller clears. */
int watch_run(const struct options *options, struct output *output, interval_sink *sink,
              void *context, struct run_facts *facts);

/* Says nothing of 0. */
void warn_of_loss(uint64_t lost);

#endif
