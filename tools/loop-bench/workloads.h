/* SPDX-License-Identifier: MIT */
#ifndef WORKLOADS_H
#define WORKLOADS_H

enum workload {
    TIMERS,
    POOL,
    ASYNC,
    PINGPONG_ONE,
    PINGPONG_MANY,
    ITERATION,
    WORKLOAD_COUNT,
};

#define MANY_CONNECTIONS 1000

/* Does the work once on a new loop, and returns nanoseconds per operation. */
double measure_on_libuv(enum workload workload);
double measure_on_libloop(enum workload workload);

#endif
