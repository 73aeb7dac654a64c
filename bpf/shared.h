/* SPDX-License-Identifier: (MIT OR GPL-2.0-only) */
/* The tables and events that the BPF programs share with the collector. */
#ifndef BPF_SHARED_H
#define BPF_SHARED_H

#include <linux/types.h>
#include <stdbool.h>

#include "model/metric.h"
#include "runtime/signature.h"

/*
 * Processes and loops live in tables that the collector maps. An id is a slot plus a multiple of
 * the table's size that changes with each reuse, so a stale id finds nothing. Zero is no id.
 */
#define MAX_SLOTS     4096
#define SLOT_OF(id)   ((id) % MAX_SLOTS)
#define MAX_POOL_JOBS 16384 /* queued at once, in all libuv processes together */

struct watched_process {
    __u32 id;
    __u32 pid; /* like every pid and tid here, in the collector's namespace */
    char name[16];

    /*
     * Odd while all its uprobes are in place. Probes come and go one at a time, so a span counts
     * only if this was odd and the same at both its ends.
     */
    __u32 probe_generation;
    __u64 probe_cost_ns;      /* the estimated cost of all hits so far */
    __u64 probe_allowance_ns; /* past this cost, BPF ends the generation */
    __u64 probes_stopped_at;

    __s64 clock_offset; /* of its time namespace */
    __u64 started_at;
    __u64 ended_at;
};

enum loop_mode {
    MODE_UNSEEN,
    MODE_STARTING, /* met in a probe, before its first poll */
    MODE_BUSY,
    MODE_WAITING,
    MODE_ENDED,
};

struct loop_state {
    __u64 since;
    __u64 iterations;
    __u64 mode;
};

struct watched_loop {
    __u32 id;
    __u32 process_id;
    __u32 tid;

    /* The first change in an epoch saves the state, so the collector sees it as of the switch. */
    __u32 epoch;
    struct loop_state state;
    struct loop_state state_before_epoch;

    struct loop_identity identity;
    __u64 poller;      /* its struct eventpoll, or 0 with libloop's poll(2) backend */
    __u64 host_poller; /* the eventpoll that watches that one, if the loop is embedded */
    __u64 thread_started_at;
    __u64 observed_from; /* its first poll, or the moment it was found running */

    bool identified;
    bool presumed;     /* its thread is a guess until it polls */
    bool shared;       /* threads take turns on the poller */
    bool nested;       /* its thread already drove another loop */
    bool embedded;     /* its thread waits for the poller in poll() or select() */
    bool in_poll_call; /* between libloop's poll_begin and poll_end */

    /* The rest is private to BPF. */
    __u8 phase;
    __u32 phase_generation;
    __u32 preemptions_at_poll;
    __u64 polled_at;
    __u64 phase_since;
    __u64 phase_blocked_ns;
    __u64 last_loop_count;
    __u64 wake_sent_at;
    __u64 wake_eventfd;
};

/* Finds a loop by its descriptor or by its eventpoll; kernel addresses are never that small. */
struct loop_key {
    __u64 process_id;
    __u64 fd_or_poller;
};

struct job_key {
    __u32 process_id;
    __u32 probe_generation;
    __u64 address;
};

/*
 * Histograms are sparse. A row holds neighbouring buckets of one metric of one loop, and rows are
 * hashed into one of two banks. BPF fills the bank of the current epoch, the collector empties the
 * other.
 */
#define ROW_BUCKETS 16

#define ROW_KEY(loop_id, metric, row) ((__u64)(loop_id) << 32 | (metric) << 16 | (row))
#define ROW_KEY_LOOP(key)             ((__u32)((key) >> 32))
#define ROW_KEY_METRIC(key)           ((__u16)((key) >> 16))
#define ROW_KEY_FIRST_BUCKET(key)     (((key) % 0x10000) * ROW_BUCKETS)

struct row {
    __u64 key;
    __u64 inverted_min; /* so that an empty row is all zeros */
    __u64 max;
    __u64 squares_low, squares_high; /* of busy stretches: the sum of lag is half of this */
    struct {
        __u64 count;
        __u64 sum;
    } cells[ROW_BUCKETS];
};

enum loss {
    LOST_EVENT,
    LOST_SLOT,
    LOST_THREAD,
    LOST_SAMPLE,
    LOST_READ,
    LOST_JOB,
    LOST_STACK,
    LOSS_COUNT,
};

enum event_kind {
    EVENT_PROCESS_STARTED,
    EVENT_LOOP_OPENED,
    EVENT_BUDGET_SPENT,
    EVENT_BANK_FILLING,
};

struct event {
    __u32 kind;
    __u32 id;
};

/* A uprobe's cookie: what the site means, and what a hit is thought to cost. */
#define COOKIE(site, cost_ns) ((__u64)(cost_ns) << 32 | (site))
#define COOKIE_SITE(cookie)   ((__u32)(cookie))
#define COOKIE_COST(cookie)   ((cookie) >> 32)

/* What the task iterator says of each watched thread. */
struct thread_report {
    __u32 process_id;
    struct thread_glimpse glimpse;
};

#endif
