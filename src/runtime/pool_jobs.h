/* SPDX-License-Identifier: MIT */
/*
 * Finds a loop's jobs in a thread pool, without symbols. A pool keeps no list of the jobs that are
 * running, and its queue is a static variable.
 */
#ifndef RUNTIME_POOL_JOBS_H
#define RUNTIME_POOL_JOBS_H

#include "runtime/survey.h"

struct pool_shape {
    size_t link_offset;                                  /* in a job */
    bool (*is_job)(struct survey *survey, uint64_t job); /* of any loop */
    bool (*is_queued)(struct survey *survey, uint64_t job);
    bool (*is_running)(struct survey *survey, uint64_t job, const struct thread *thread);
    struct holder *(*add)(struct survey *survey, uint64_t job); /* NULL if it is another loop's */
};

/* `library_code` is any address in the pool's library. `finished` is a list of jobs, or 0. */
void pool_jobs_add(struct survey *survey, const struct pool_shape *pool, uint64_t library_code,
                   uint64_t finished);

#endif
