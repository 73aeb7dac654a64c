// SPDX-License-Identifier: (MIT OR GPL-2.0-only)
/* libuv: ref counts at each poll, and phases and pool jobs from uprobes. */
#include "lifecycle.h"

struct job {
    __u64 loop_id;
    __u64 submitted_at;
};

struct {
    __uint(type, BPF_MAP_TYPE_HASH);
    __uint(max_entries, MAX_POOL_JOBS);
    __type(key, struct job_key);
    __type(value, struct job);
} jobs SEC(".maps");

/*
 * One iteration can poll several times. From libuv 1.45 this word counts iterations. Before, it is
 * the time at which a repeated poll began to wait, and otherwise zero.
 */
static __always_inline bool is_new_iteration(struct watched_loop *loop, __u64 internal_fields)
{
    __u64 count = read_user_word(NULL, internal_fields + UV_INTERNAL_LOOP_COUNT);
    bool is_new = !count || count == loop->last_loop_count + 1 || !loop->polled_at;

    loop->last_loop_count = count;
    return is_new;
}

__noinline int libuv_polls(__u32 loop_id, __u64 now)
{
    struct watched_loop *loop = loop_at(loop_id);
    __u64 words[UV_LOOP_INTERNAL_FIELDS / sizeof(__u64) + 1];

    loop_is_in_poll(loop, now);
    if (bpf_probe_read_user(words, sizeof(words), (const void *)loop->identity.address)) {
        count_lost(LOST_READ);
        return 0;
    }
    loop->state.iterations += is_new_iteration(loop, words[UV_LOOP_INTERNAL_FIELDS / 8]);
    loop_sample(loop, METRIC_HANDLES, (__u32)words[UV_LOOP_ACTIVE_HANDLES / 8]);
    loop_sample(loop, METRIC_REQUESTS, (__u32)words[UV_LOOP_ACTIVE_REQS / 8]);
    return 0;
}

/* Charges a hit to the budget. Returns the probe generation, or 0 if the hit is to be ignored. */
static __always_inline __u32 charge_hit(__u32 process_id, __u64 cost_ns)
{
    struct watched_process *process = process_at(process_id);
    __u32 generation = probe_generation(process_id);
    __u64 total = __sync_fetch_and_add(&process->probe_cost_ns, cost_ns);

    /* This hit still counts: it may be the end of a long phase. */
    if (generation && total > process->probe_allowance_ns &&
        __sync_val_compare_and_swap(&process->probe_generation, generation, generation + 1) ==
            generation) {
        process->probes_stopped_at = bpf_ktime_get_ns();
        send_event(EVENT_BUDGET_SPENT, process_id);
    }
    return generation;
}

static __always_inline void on_job_submitted(struct thread *thread, __u32 loop_id, __u64 work,
                                             __u32 generation)
{
    struct job_key key = {thread->process_id, generation, work};
    struct job job = {loop_id, bpf_ktime_get_ns()};

    if (bpf_map_update_elem(&jobs, &key, &job, BPF_ANY))
        count_lost(LOST_JOB);
}

static __always_inline void on_job_started(struct thread *thread, __u64 work, __u32 generation)
{
    struct job_key key = {thread->process_id, generation, work};
    struct job *job = bpf_map_lookup_elem(&jobs, &key);
    __u64 now = bpf_ktime_get_ns();

    /* Synchronous calls come this way too, but were never submitted. */
    if (!job)
        return;
    if (live_loop(job->loop_id)) {
        histogram_add(job->loop_id, METRIC_POOL_WAIT, epoch, elapsed(job->submitted_at, now));
        thread->job.loop_id = job->loop_id;
        thread->job.probe_generation = generation;
        thread->job.started_at = now;
    }
    bpf_map_delete_elem(&jobs, &key);
}

/* A pool thread reports a finished job through an async handle inside the loop. */
static __always_inline void on_async_send(struct thread *thread, __u64 handle, __u32 generation)
{
    struct watched_loop *loop = live_loop(thread->job.loop_id);

    if (!loop || handle != loop->identity.address + UV_LOOP_WQ_ASYNC)
        return;
    if (thread->job.probe_generation == generation)
        histogram_add(loop->id, METRIC_POOL_RUN, epoch,
                      elapsed(thread->job.started_at, bpf_ktime_get_ns()));
    thread->job.loop_id = 0;
}

SEC("uprobe")
int BPF_KPROBE(on_libuv, __u64 first, __u64 second)
{
    struct thread *thread = current_thread();

    if (!thread || !thread->process_id)
        return 0;
    __u64 cookie = bpf_get_attach_cookie(ctx);
    __u32 site = COOKIE_SITE(cookie);
    __u32 generation = charge_hit(thread->process_id, COOKIE_COST(cookie));
    if (!generation)
        return 0;

    if (site == PROBE_UV_WORK_START) {
        on_job_started(thread, first, generation);
    } else if (site == PROBE_UV_ASYNC_SEND) {
        on_async_send(thread, first, generation);
    } else {
        struct watched_loop *loop = probed_loop(thread, first, KIND_LIBUV);
        if (!loop)
            return 0;
        if (site == PROBE_UV_WORK_SUBMIT)
            on_job_submitted(thread, loop->id, second, generation);
        else if (site == PROBE_UV_QUEUE_WORK)
            on_job_submitted(thread, loop->id, second + UV_WORK_REQ_JOB, generation);
        else
            loop_enter_phase(loop, site, loop_touch(loop), generation);
    }
    return 0;
}
