// SPDX-License-Identifier: MIT
#include "collect/sampling.h"

#include <stdlib.h>
#include <time.h>

#include "collect/creations.h"
#include "collect/describe.h"
#include "runtime/runtime.h"
#include "target/process.h"
#include "target/sleep.h"
#include "target/syscalls.h"
#include "target/thread.h"

#define MAX_READERS_IN_WIDE_SCOPE 16
#define MAX_SLEEPING_STACK        (128 << 10)

/* What is being sampled. `loop` is NULL during start-up. */
struct subject {
    struct tracking *tracking;
    struct tracked_process *process;
    struct tracked_loop *loop;
};

/* A reader's caches take up to a few megabytes, and a host can have hundreds of processes. */
static void make_room_for_reader(struct tracking *tracking)
{
    struct tracked_process *process;
    struct tracked_process *stalest = NULL;
    size_t readers = 0;

    LIST_FOREACH(process, &tracking->process_list, others) {
        if (process->stacks && (!readers++ || process->stacks_used_at < stalest->stacks_used_at))
            stalest = process;
    }
    if (readers < MAX_READERS_IN_WIDE_SCOPE)
        return;
    stack_reader_close(stalest->stacks);
    stalest->stacks = NULL;
}

void sampling_prepare(struct tracking *tracking, struct tracked_process *process)
{
    if (!process->stacks && has_wide_scope(&tracking->options) && !tracking->options.on_sample)
        make_room_for_reader(tracking);
    if (!process->stacks)
        process->stacks = stack_reader_open(process->watched->pid);
    /* libdw keeps the lines of each source file that a sample hits, so serve would grow. */
    if (tracking->options.coarse)
        stack_reader_skip_libc_lines(process->stacks);
    process->stacks_used_at = kernel_now(&tracking->kernel);
    if (process->stacks_are_warm || !process->program.examined)
        return;
    process->stacks_are_warm = true;
    process->watched->function_info_offset = stack_reader_function_info_offset(process->stacks);
    process->watched->samples_startup =
        tracking->options.on_sample && process->program.code.is_node;
    stack_reader_warm(process->stacks);
}

static struct loop_label label_of(const struct subject *subject)
{
    if (!subject->loop)
        return label_loop(subject->process, NULL);
    if (!subject->loop->label.runtime)
        subject->loop->label = label_loop(subject->process, subject->loop->watched);
    return subject->loop->label;
}

static struct activity *activity_of(const struct subject *subject)
{
    return &subject->tracking->kernel.activities[SLOT_OF(subject->loop->watched->id)];
}

static void unwind_report(const struct subject *subject, const struct stack_report *report,
                          struct stack *stack)
{
    size_t skipped = report->registers[DWARF_RSP] % STACK_PAGE;
    struct stack_capture capture = {
        .tid = report->report.tid,
        .known_registers = ALL_REGISTERS,
        .bytes = report->pages + skipped,
        .size = saturating_sub(report->size, skipped),
        .pinned = (const struct pinned_word *)report->pins,
        .pinned_count = report->pin_count,
    };

    _Static_assert(REGISTER_COUNT == DWARF_REGISTERS, "BPF copies them all");
    memcpy(capture.registers, report->registers, sizeof(capture.registers));
    sampling_prepare(subject->tracking, subject->process);
    stack_read(subject->process->stacks, &capture, stack);
}

static int phase_of(const struct subject *subject, const struct stack *stack, uint32_t published)
{
    if (!subject->loop)
        return PHASE_STARTUP;
    if (published < LOOP_PHASE_NONE)
        return (int)published;
    return runtime_phase_of(&(struct loop_context){.program = &subject->process->program,
                                                   .identity = subject->loop->watched->identity},
                            stack);
}

/* The time of this use that no stack has been given yet, up to `limit`. */
static uint64_t take_time(const struct subject *subject, enum time_use use, uint64_t now,
                          uint64_t limit)
{
    const struct activity *activity = activity_of(subject);
    uint64_t total = activity->total_ns[use];

    /* The total is read first, so a span that ends just now is late, not counted twice. */
    __atomic_thread_fence(__ATOMIC_ACQUIRE);
    if (activity->use == use)
        total += saturating_sub(now, activity->since);
    uint64_t ns = MIN(saturating_sub(total, subject->loop->sampled_ns[use]), limit);
    subject->loop->sampled_ns[use] += ns;
    return ns;
}

static void add_to_profile(const struct subject *subject, struct sample sample, enum time_use use,
                           uint64_t ns)
{
    const struct collector_options *options = &subject->tracking->options;

    sample.use = use;
    sample.ns = ns;
    if (options->on_sample && ns)
        options->on_sample(options->context, &sample);
}

static void add_to_stretch(const struct subject *subject, const struct sample *sample,
                           uint64_t since)
{
    if (subject->tracking->options.on_stall && stretch_move_to(&subject->loop->stretch, since))
        profile_add(&subject->loop->stretch.samples, sample);
}

static void take_cpu_sample(const struct subject *subject, const struct stack_report *report)
{
    struct sample sample = {label_of(subject), .ns = subject->tracking->options.sample_period};

    unwind_report(subject, report, &sample.stack);
    sample.phase = phase_of(subject, &sample.stack, report->phase);
    subject->tracking->has_sampled_startup |= !subject->loop;
    add_to_profile(subject, sample, USE_CPU, sample.ns);
    if (subject->loop) {
        add_to_stretch(subject, &sample, report->report.subject);
        /* A thread that waits for a CPU is in the code that it runs next. */
        for (enum time_use use = USE_RUNQUEUE; use <= USE_THROTTLED; use++)
            add_to_profile(subject, sample, use,
                           take_time(subject, use, report->report.at, UINT64_MAX));
    }
    stack_clear(&sample.stack);
}

static uint32_t published_phase(const struct subject *subject)
{
    const struct loop_identity *identity = &subject->loop->watched->identity;
    uint32_t phase = LOOP_PHASE_NONE;

    if (identity->kind == KIND_LIBLOOP)
        process_read(subject->process->watched->pid,
                     identity->address + offsetof(struct loop_record, phase), &phase,
                     sizeof(phase));
    return phase;
}

/* Reads the stack of a sleeping thread into `last_sleep`. Fails if it wakes meanwhile. */
static bool read_sleeper(const struct subject *subject)
{
    static uint8_t bytes[MAX_SLEEPING_STACK];
    struct tracked_loop *loop = subject->loop;
    const struct activity *activity = activity_of(subject);
    uint32_t changes = __atomic_load_n(&activity->changes, __ATOMIC_ACQUIRE);
    pid_t pid = subject->process->watched->pid;
    struct stack_capture capture = {loop->watched->tid, .known_registers = ALL_REGISTERS,
                                    .bytes = bytes};

    if (activity->use != USE_SLEEP)
        return false;
    if (loop->last_sleep.stack.count && loop->last_sleep_changes == changes) {
        loop->last_sleep_was_long = true;
        return true;
    }
    long syscall = activity->last_sleep.syscall;
    memcpy(capture.registers, activity->last_sleep.registers, sizeof(capture.registers));
    capture.size = process_read(pid, capture.registers[DWARF_RSP], bytes, sizeof(bytes));
    uint32_t phase = published_phase(subject);
    if (__atomic_load_n(&activity->changes, __ATOMIC_ACQUIRE) != changes)
        return false;

    struct sample *sample = &loop->last_sleep;
    /* The sleeps that no tick caught were short, so a short one stands for them. */
    if (sample->stack.count && !loop->last_sleep_was_long)
        add_to_profile(subject, *sample, USE_SLEEP, take_time(subject, USE_SLEEP, 0, UINT64_MAX));
    loop->last_sleep_was_long = false;
    stack_clear(&sample->stack);
    *sample = (struct sample){label_of(subject), .use = USE_SLEEP};
    sampling_prepare(subject->tracking, subject->process);
    stack_read(subject->process->stacks, &capture, &sample->stack);
    sample->phase = phase_of(subject, &sample->stack, phase);

    struct sleep sleep = sleep_describe(&(struct sleeper){
        pid, syscall, &capture, stack_passes_through(&sample->stack, "node::SyncProcessRunner::"),
        !subject->tracking->options.hides_arguments});
    sample->syscall = sleep.syscall;
    sample->waits_on = sleep.waits_on;
    loop->last_sleep_changes = changes;
    return true;
}

static void take_sleep_sample(const struct subject *subject, uint64_t since, uint64_t now)
{
    if (!read_sleeper(subject))
        return;
    struct sample sample = subject->loop->last_sleep;
    uint64_t slept = take_time(subject, USE_SLEEP, now, now - subject->tracking->last_tick_at);
    add_to_profile(subject, sample, USE_SLEEP, slept);
    sample.ns = MIN(slept, saturating_sub(now, since));
    add_to_stretch(subject, &sample, since);
}

static void send_stall(const struct subject *subject, struct stall *stall, uint64_t began_at)
{
    const struct collector_options *options = &subject->tracking->options;
    struct timespec today;

    clock_gettime(CLOCK_REALTIME, &today);
    stall->began_at = today.tv_sec * SECOND + today.tv_nsec -
                      saturating_sub(kernel_now(&subject->tracking->kernel), began_at);
    options->on_stall(options->context, stall);
    profile_clear(&stall->stacks);
}

static void send_loop_stall(const struct subject *subject, struct stall *stall, uint64_t since)
{
    const struct watched_loop *watched = subject->loop->watched;
    struct stretch *stretch = &subject->loop->stretch;

    if (stall->duration_ns <= stall->threshold_ns)
        return;
    subject->loop->label = (struct loop_label){0}; /* it may have been renamed */
    stall->loop = label_of(subject);
    stall->is_lower_bound =
        since == watched->observed_from && since <= subject->tracking->watch_start;
    stretch_explain(stretch_move_to(stretch, since) ? stretch : &(struct stretch){0}, stall);
    if (!watched->muted)
        send_stall(subject, stall, since);
    profile_clear(&stall->stacks);
}

static void take_stall(const struct subject *subject, const struct stall_report *report)
{
    struct stall stall = {.threshold_ns = subject->tracking->options.stall_threshold,
                          .is_final = true};

    stall_measure(&stall, &report->activity, report->report.subject, report->report.at);
    send_loop_stall(subject, &stall, report->report.subject);
}

static void take_span(const struct subject *subject, const struct span_report *report)
{
    const struct tracking *tracking = subject->tracking;
    uint64_t start = MAX(report->report.subject, tracking->watch_start);

    if (tracking->watch_start && report->report.at > tracking->watch_start &&
        !is_helper_loop(subject->process, subject->loop->watched))
        tracking->options.on_span(tracking->options.context,
                                  &(struct span){subject->process->watched->pid, report->report.tid,
                                                 report->metric, start - tracking->watch_start,
                                                 saturating_sub(report->report.at, start)});
}

void sampling_take_report(struct tracking *tracking, const struct report *report)
{
    /* BPF announces a process or a loop before it reports on it, but in the other ring. */
    if (!tracked_process_by_id(tracking, report->process_id) ||
        (report->loop_id && !tracked_loop_by_id(tracking, report->loop_id)))
        kernel_read_events(&tracking->kernel);

    struct subject subject = {tracking, tracked_process_by_id(tracking, report->process_id),
                              tracked_loop_by_id(tracking, report->loop_id)};
    if (!subject.process || (report->loop_id && !subject.loop))
        return;

    switch (report->kind) {
    case REPORT_SAMPLE:
        take_cpu_sample(&subject, (const struct stack_report *)report);
        break;
    case REPORT_STALL:
        if (subject.loop && tracking->options.on_stall)
            take_stall(&subject, (const struct stall_report *)report);
        break;
    case REPORT_SPAN:
        if (subject.loop)
            take_span(&subject, (const struct span_report *)report);
        break;
    case REPORT_CREATION:
        unwind_report(&subject, (const struct stack_report *)report,
                      creations_renew(&subject.process->creations, report->subject, report->at));
        break;
    case REPORT_JOB_SUBMITTED:
        backlog_job_submitted(&subject.process->backlog, (const struct stack_report *)report);
        break;
    default:
        backlog_job_changed(&subject.process->backlog, (const struct job_report *)report,
                            tracking->options.stall_threshold);
        break;
    }
}

static void check_ongoing_stall(const struct subject *subject, uint64_t since, uint64_t now,
                                bool is_last)
{
    struct stall stall = {.threshold_ns = subject->tracking->options.stall_threshold,
                          .ongoing = true,
                          .is_final = is_last};
    struct stretch *stretch = &subject->loop->stretch;
    struct activity activity = *activity_of(subject);

    stall_measure(&stall, &activity, since, now);
    /* If the stretch has ended since it was read, BPF reports it. */
    if (__atomic_load_n(&subject->loop->watched->state.since, __ATOMIC_ACQUIRE) == since &&
        stretch_move_to(stretch, since) &&
        (is_last || notice_is_due(&stretch->next_notice_ns, stall.duration_ns)))
        send_loop_stall(subject, &stall, since);
}

static void tick_loop(const struct subject *subject, bool is_last)
{
    const struct collector_options *options = &subject->tracking->options;
    const struct watched_loop *watched = subject->loop->watched;
    uint64_t now = kernel_now(&subject->tracking->kernel);
    uint64_t since = __atomic_load_n(&watched->state.since, __ATOMIC_ACQUIRE);
    enum loop_mode mode = watched->state.mode;

    if (watched->shared || watched->muted || !loop_is_outermost(watched) || mode < MODE_BUSY)
        return;
    if (options->samples_idle && !is_helper_loop(subject->process, watched))
        add_to_profile(subject, (struct sample){label_of(subject), METRIC_POLL, .ns = 0}, USE_IDLE,
                       take_time(subject, USE_IDLE, now, UINT64_MAX));
    if (mode != MODE_BUSY || since + subject->tracking->kernel.settings.sample_after_ns > now)
        return;
    take_sleep_sample(subject, since, now);
    if (options->on_stall && since + options->stall_threshold < now)
        check_ongoing_stall(subject, since, now, is_last);
}

/* BPF keeps no account of a thread that has no loop yet, so ask /proc. */
static void tick_startup(const struct subject *subject)
{
    pid_t pid = subject->process->watched->pid;
    struct tracked_loop *loop;
    struct thread thread;

    LIST_FOREACH(loop, &subject->process->loops, siblings)
        if (loop->watched->observed_from && !is_helper_loop(subject->process, loop->watched))
            subject->process->watched->samples_startup = false;
    if (!subject->process->watched->samples_startup || subject->process->watched->ended_at ||
        !thread_read(pid, pid, &thread) || !thread.is_still || !strchr("SD", thread.state))
        return;

    struct stack_capture capture = thread_capture(&thread);
    struct sample sample = {
        label_of(subject), PHASE_STARTUP,
        .syscall = thread.syscall < 0 ? NULL : intern(syscall_describe(thread.syscall).name)};
    stack_read(subject->process->stacks, &capture, &sample.stack);
    subject->tracking->has_sampled_startup = true;
    add_to_profile(subject, sample, USE_SLEEP,
                   kernel_now(&subject->tracking->kernel) - subject->tracking->last_tick_at);
    stack_clear(&sample.stack);
}

static void tick_pool(struct tracking *tracking, struct tracked_process *process, bool is_last)
{
    struct backlog *backlog = &process->backlog;
    struct stall stall = {.threshold_ns = tracking->options.stall_threshold};
    uint64_t now = kernel_now(&tracking->kernel);
    const struct job_sites *sites = &tracking->kernel.job_sites[SLOT_OF(process->watched->id)];
    /* Without probes the counts stand still, so they say nothing of now. */
    bool counts_hold = process->probed && !process->watched->ended_at;

    if (!backlog_check(backlog, counts_hold ? process->watched : &(struct watched_process){0},
                       sites, now, is_last, &stall))
        return;
    struct subject subject = {tracking, process, tracked_loop_by_id(tracking, backlog->loop_id)};
    stall.loop = label_of(&subject);
    stall.gc_ns.unknown = "it is a stall of the pool";
    profile_add(&stall.stacks, &(struct sample){stall.loop, PHASE_UNKNOWN,
                                                .ns = backlog_weigh_jobs(backlog, sites, now)});
    for (size_t i = 0; i < backlog->job_count; i++) {
        struct sample sample = {stall.loop, PHASE_UNKNOWN, .ns = backlog->jobs[i].weight_ns};
        if (sample.ns)
            unwind_report(&subject, backlog->jobs[i].submission, &sample.stack);
        profile_add(&stall.stacks, &sample);
        stack_clear(&sample.stack);
    }
    profile_sort_heaviest_first(&stall.stacks);
    send_stall(&subject, &stall, backlog->began_at);
    backlog_reported(backlog, &stall);
}

void sampling_tick(struct tracking *tracking, bool is_last)
{
    struct tracked_process *process;
    uint64_t began_at = kernel_now(&tracking->kernel);

    tracking->last_tick_at = MAX(tracking->last_tick_at, tracking->watch_start);
    /* Most loops are waiting and there may be thousands, so this goes in the order of memory. */
    for (size_t slot = 0; slot < MAX_SLOTS; slot++) {
        const struct watched_loop *watched = &tracking->kernel.loops[slot];
        if (tracking->loops[slot] &&
            (watched->state.mode == MODE_BUSY || tracking->options.samples_idle))
            tick_loop(&(struct subject){tracking, tracking->processes[SLOT_OF(watched->process_id)],
                                        tracking->loops[slot]},
                      is_last);
    }
    LIST_FOREACH(process, &tracking->process_list, others) {
        if (process->watched->samples_startup)
            tick_startup(&(struct subject){tracking, process, NULL});
        if (tracking->options.on_stall && !backlog_is_quiet(&process->backlog, process->watched))
            tick_pool(tracking, process, is_last);
    }
    tracking->last_tick_at = began_at;
}
