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

/*
 * The same, and fills in the zeroed `facts`: their first half before any sink is called. The caller
 * clears the holders.
 */
int watch_run(const struct options *options, struct output *output, interval_sink *sink,
              void *context, struct run_facts *facts);

/* Says nothing of 0. */
void warn_of_loss(uint64_t lost);

struct watch_totals {
    struct run_facts facts; /* without holders */
    uint64_t watched_ns;
    uint64_t lost;
    double pool_coverage;  /* the least of any loop that has a pool */
    uint32_t starting_pid; /* of a Node that has still not reached its loop, or 0 */
    bool saw_timed_loop;
    const char *why_untimed; /* of some loop that has no lag, and so no stalls or samples */
};

/* The same for a verb that wants only the stacks that its options ask for. */
int watch_stacks(const struct options *given, struct output *output, struct watch_totals *totals);

#endif
