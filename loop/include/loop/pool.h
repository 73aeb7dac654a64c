/* SPDX-License-Identifier: MIT */
/*
 * Work on the thread pool.
 *
 * All loops of a process share one pool, which starts with the first job. It has 4 threads, or
 * LOOP_THREADPOOL_SIZE from the environment; if that is not a number from 1 to 1024, submitting
 * gives -EINVAL. Its threads block all signals. Jobs start in the order of their submission, but
 * slow ones take at most half of the threads, rounded up.
 */
#ifndef LOOP_POOL_H
#define LOOP_POOL_H

#include "core.h"

/* Private: what the requests that use the pool share. */
struct loop_job {
    struct loop_request request;
    bool slow;
    bool queued;
    bool cancelled;
    struct loop_mail mail;
    const struct loop_job_ops *ops;
    uint64_t submitted_ns; /* these three are 0 unless the journal is being kept */
    uint64_t started_ns;
    uint64_t finished_ns;
};

struct loop_work;
typedef void (*loop_work_cb)(struct loop_work *work);
typedef void (*loop_work_done_cb)(struct loop_work *work, int status);

struct loop_work {
    union {
        struct loop_request request;
        struct loop_job job; /* private */
    };
    /* private */
    loop_work_cb run;
    loop_work_done_cb done;
};

/* Calls `run` on a pool thread, and then `done` (or NULL) in the loop's poll phase. */
int loop_work_submit(struct loop *loop, struct loop_work *work, loop_work_cb run,
                     loop_work_done_cb done);

/* The same for work that may wait a long time, as a name lookup does. */
int loop_work_submit_slow(struct loop *loop, struct loop_work *work, loop_work_cb run,
                          loop_work_done_cb done);

#endif
