/* SPDX-License-Identifier: MIT */
#ifndef DEMO_H
#define DEMO_H

#include <loop.h>

/* Each scenario starts its handles on the loop, which then runs until the process is killed. */
void start_server(struct loop *loop);
void start_phases(struct loop *loop);
void start_spin(struct loop *loop);
void start_leak(struct loop *loop);

/* Exits with "cannot `action`"; require() does so only if `status` is an error. */
_Noreturn void fail(int status, const char *action);
void require(long status, const char *action);

/* Keeps the CPU busy for this long by the clock. */
void compute_for_us(uint64_t microseconds);

#endif
