/* SPDX-License-Identifier: MIT */
/* Completes a loop's measurements: who it is, and why some of them are unknown. */
#ifndef COLLECT_DESCRIBE_H
#define COLLECT_DESCRIBE_H

#include "collect/tracked_process.h"

/* `watch_start` is when measuring began, and `now` the end of the window. */
void describe_loop(const struct tracked_process *process, const struct watched_loop *loop,
                   uint64_t watch_start, uint64_t now, struct loop_stats *stats);

#endif
