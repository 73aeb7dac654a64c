/* SPDX-License-Identifier: (MIT OR GPL-2.0-only) */
/* Splits a loop's time by what the scheduler does with its thread. */
#ifndef BPF_ACTIVITY_H
#define BPF_ACTIVITY_H

#include "wait.h"

struct {
    __uint(type, BPF_MAP_TYPE_ARRAY);
    __uint(map_flags, BPF_F_MMAPABLE);
    __uint(max_entries, 1);
    __type(key, __u32);
    __type(value, struct activity);
} activities SEC(".maps") __weak;

/* The task that has had the most of a CPU's last few ticks, by a running vote. */
struct tenant {
    char name[16];
    __u32 votes;
};

#define MAX_VOTES 16

struct {
    __uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
    __uint(max_entries, 1);
    __type(key, __u32);
    __type(value, struct tenant);
} tenants SEC(".maps") __weak;

static __always_inline struct tenant *cpu_tenant(void)
{
    return bpf_map_lookup_elem(&tenants, &(__u32){0});
}

static __always_inline void vote_for_tenant(struct task_struct *task)
{
    struct tenant *tenant = cpu_tenant();
    __u64 name[2];
    __u64 held[2];

    if (!tenant || !task->pid)
        return;
    bpf_get_current_comm(name, sizeof(name));
    __builtin_memcpy(held, tenant->name, sizeof(held));
    if (!tenant->votes || (name[0] == held[0] && name[1] == held[1])) {
        __builtin_memcpy(tenant->name, name, sizeof(name));
        tenant->votes += tenant->votes < MAX_VOTES;
    } else {
        tenant->votes--;
    }
}

static __always_inline struct activity *activity_of(const struct watched_loop *loop)
{
    __u32 slot = loop ? SLOT_OF(loop->id) : MAX_SLOTS;

    return bpf_map_lookup_elem(&activities, &slot);
}

/* Ends the present span and begins another. Returns how much of it was in this stretch. */
static __always_inline __u64 activity_change(struct activity *activity,
                                             const struct watched_loop *loop, enum time_use use)
{
    __u64 now = bpf_ktime_get_ns();
    __u64 stretch = loop->state.since;
    __u64 length = 0;
    __u32 ended = activity->use;

    if (activity->stretch != stretch) {
        __builtin_memset(activity->stretch_ns, 0, sizeof(activity->stretch_ns));
        activity->longest_cpu_wait_ns = 0;
        activity->stretch = stretch;
    }
    if (ended != USE_CPU && ended < USE_COUNT) {
        length = elapsed(activity->since > stretch ? activity->since : stretch, now);
        activity->stretch_ns[ended] += length;
        activity->total_ns[ended] += elapsed(activity->since, now);
    }
    activity->changes++;
    activity->since = now;
    activity->use = use;
    return length;
}

static __always_inline enum time_use runnable_use(struct task_struct *task)
{
    return task_is_throttled(task) ? USE_THROTTLED : USE_RUNQUEUE;
}

static __always_inline void activity_leaves_cpu(struct task_struct *task, struct thread *thread,
                                                bool preempted)
{
    struct watched_loop *loop = outer_loop(thread);
    struct activity *activity = activity_of(loop);
    __u32 state = preempted ? 0 : task->__state;
    enum time_use use = runnable_use(task);

    if (!loop || !activity)
        return;
    if (loop->state.mode == MODE_WAITING) {
        use = USE_IDLE;
    } else if (state & TASK_HALTED || (state && task->jobctl & JOBCTL_TRAP_FREEZE)) {
        use = USE_STOPPED;
    } else if (state & (TASK_INTERRUPTIBLE | TASK_UNINTERRUPTIBLE)) {
        const struct pt_regs *regs = (struct pt_regs *)bpf_task_pt_regs(task);
        activity->syscall = syscall_in_progress(regs);
        copy_registers(activity->registers, regs);
        use = USE_SLEEP;
    }
    activity->use = USE_CPU; /* whatever a skipped program left there */
    activity_change(activity, loop, use);
}

static __always_inline bool activity_is_off_cpu(struct thread *thread)
{
    struct activity *activity = activity_of(outer_loop(thread));

    return activity && activity->use != USE_CPU;
}

static __always_inline void activity_wakes(struct task_struct *task, struct thread *thread)
{
    struct watched_loop *loop = outer_loop(thread);
    struct activity *activity = activity_of(loop);

    /* A task can be woken before it has gone to sleep. */
    if (loop && activity && activity->use != USE_CPU)
        activity_change(activity, loop, runnable_use(task));
}

static __always_inline void activity_takes_cpu(struct thread *thread)
{
    struct watched_loop *loop = outer_loop(thread);
    struct activity *activity = activity_of(loop);

    if (!loop || !activity)
        return;
    bool was_queued = activity->use == USE_RUNQUEUE;
    __u64 wait = activity_change(activity, loop, USE_CPU);
    struct tenant *tenant = cpu_tenant();
    if (was_queued && wait > activity->longest_cpu_wait_ns && tenant && tenant->votes > 1) {
        activity->longest_cpu_wait_ns = wait;
        activity->contended_cpu = bpf_get_smp_processor_id();
        __builtin_memcpy(activity->neighbour, tenant->name, sizeof(tenant->name));
    }
}

#endif
