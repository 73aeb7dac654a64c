/* SPDX-License-Identifier: MIT */
/*
 * What a loop publishes for tracers, which read it from outside the process.
 *
 * The record is the first member of every loop, so the `loop` argument of a probe is its address.
 * That address is also stored in the eight bytes before the array given to epoll_pwait(), which
 * leads a tracer of that call to the record without symbols. A new layout takes a new magic.
 *
 * BPF programs include this file, so it names only the kernel's fixed-width types.
 */
#ifndef LOOP_RECORD_H
#define LOOP_RECORD_H

#include <linux/types.h>

#define LOOP_RECORD_MAGIC 0x31636572706f6f6cULL /* "looprec1" */

enum loop_phase {
    LOOP_PHASE_TIMERS,
    LOOP_PHASE_PENDING,
    LOOP_PHASE_IDLE,
    LOOP_PHASE_PREPARE,
    LOOP_PHASE_POLL,
    LOOP_PHASE_CHECK,
    LOOP_PHASE_CLOSING,
    LOOP_PHASE_NONE, /* outside loop_run() */
};

/*
 * A journal entry has a kind in its top byte and nanoseconds in the rest. Kinds up to
 * LOOP_PHASE_NONE say that this phase began, by CLOCK_MONOTONIC; these others give a duration.
 */
enum loop_journal_kind {
    LOOP_JOURNAL_TIMER_LATE = LOOP_PHASE_NONE + 1, /* from a timer's deadline to its callback */
    LOOP_JOURNAL_POOL_WAIT,                        /* a finished job's time in the queue */
    LOOP_JOURNAL_POOL_RUN,                         /* and on a pool thread */
};

#define LOOP_JOURNAL_KIND_SHIFT 56
#define LOOP_JOURNAL_NS_MASK    ((1ULL << LOOP_JOURNAL_KIND_SHIFT) - 1)
#define LOOP_JOURNAL_CAPACITY   64

struct loop_record {
    __u64 magic;      /* LOOP_RECORD_MAGIC from loop_init() to loop_close() */
    __u64 self;       /* the record's own address, which tells it from a copy */
    __u64 iterations; /* counts up just before each poll phase */
    __s32 fd;         /* the epoll descriptor; with the poll(2) backend, the loop's eventfd */
    __u32 phase;      /* enum loop_phase */
    __u32 active_handles;
    __u32 active_requests;
    __u32 reserved;

    /*
     * Written only while the semaphore of loop:journal is set. It holds what has happened since it
     * was last offered, and is emptied after each offer. Every call to the backend's wait is an
     * offer, so a tracer of that call needs no trap. So is loop:journal, which fires when the
     * journal is full and when loop_run() returns.
     */
    __u32 journal_length;
    __u64 journal[LOOP_JOURNAL_CAPACITY];
};

#endif
