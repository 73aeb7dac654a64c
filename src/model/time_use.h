/* SPDX-License-Identifier: MIT */
/* What a thread is doing with its time. BPF programs include this too. */
#ifndef MODEL_TIME_USE_H
#define MODEL_TIME_USE_H

enum time_use {
    USE_CPU,
    USE_SLEEP,     /* in a call other than its loop's poll */
    USE_RUNQUEUE,  /* waiting for a CPU */
    USE_THROTTLED, /* the same, because its cgroup has used up its quota */
    USE_STOPPED,   /* by a signal, a debugger or the freezer */
    USE_IDLE,      /* in its loop's poll */
    USE_COUNT,
};

#endif
