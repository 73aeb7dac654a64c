// SPDX-License-Identifier: MIT
/* libuv: where its phases and pool jobs can be probed, and what is lost where they cannot. */
#include "runtime/runtime.h"

enum {
    RUN = PHASE_COUNT, /* the phases come first, by id */
    WORK_SUBMIT,
    QUEUE_WORK,
    ASYNC_SEND,
    FIRST_JOB,
    FUNCTION_COUNT = FIRST_JOB + 5,
};

/*
 * Poll needs no probe: it begins at its system call. Closing is inlined by every compiler. Those
 * with two underscores are hidden, so stripping removes their names.
 */
static const char *const function_names[FUNCTION_COUNT] = {
    [METRIC_TIMERS] = "uv__run_timers",
    [METRIC_PENDING] = "uv__run_pending",
    [METRIC_IDLE] = "uv__run_idle",
    [METRIC_PREPARE] = "uv__run_prepare",
    [METRIC_CHECK] = "uv__run_check",
    [RUN] = "uv_run",
    [WORK_SUBMIT] = "uv__work_submit",
    [QUEUE_WORK] = "uv_queue_work", /* which has uv__work_submit inlined */
    [ASYNC_SEND] = "uv_async_send",
    /* Every job that libuv gives its pool is one of these. */
    [FIRST_JOB] = "uv__fs_work",
    "uv__queue_work",
    "uv__getaddrinfo_work",
    "uv__getnameinfo_work",
    "uv__random_work",
};

_Static_assert(FUNCTION_COUNT <= MAX_UPROBES, "every function can have a probe");

static void add_probe(struct libuv_code *libuv, int fd, const struct function *function,
                      enum probe_site site)
{
    if (function->offset)
        libuv->probes.list[libuv->probes.count++] =
            (struct uprobe){site, choose_probe_point(fd, function->offset), 0};
}

static void examine(int fd, struct code *code)
{
    struct function functions[FUNCTION_COUNT] = {0};
    struct libuv_code *libuv = &code->libuv;

    binary_find_functions(fd, SYMBOLS_EXPORTED, function_names, functions, FUNCTION_COUNT);
    if (functions[RUN].imported)
        return;
    binary_find_functions(fd, SYMBOLS_ALL, function_names, functions, FUNCTION_COUNT);
    libuv->run = functions[RUN];
    libuv->present = libuv->run.offset;

    for (int phase = 0; phase < PHASE_COUNT; phase++) {
        add_probe(libuv, fd, &functions[phase], phase);
        if (functions[phase].offset)
            libuv->probed_phases |= 1U << phase | 1U << METRIC_POLL;
    }
    libuv->pool_is_probed = functions[WORK_SUBMIT].offset && functions[ASYNC_SEND].offset;
    if (libuv->pool_is_probed) {
        add_probe(libuv, fd, &functions[WORK_SUBMIT], PROBE_UV_WORK_SUBMIT);
        add_probe(libuv, fd, &functions[QUEUE_WORK], PROBE_UV_QUEUE_WORK);
        add_probe(libuv, fd, &functions[ASYNC_SEND], PROBE_UV_ASYNC_SEND);
        for (int job = FIRST_JOB; job < FUNCTION_COUNT; job++)
            add_probe(libuv, fd, &functions[job], PROBE_UV_WORK_START);
    }
}

static bool drives(const struct loop_context *loop)
{
    return loop->identity.kind == KIND_LIBUV;
}

/* A phase without a probe is counted in the last one before it that has one. */
static void describe_inlined_phases(unsigned probed, struct loop_stats *stats)
{
    int holder = METRIC_POLL;

    for (int step = 1; step < PHASE_COUNT; step++) {
        int phase = (METRIC_POLL + step) % PHASE_COUNT;
        if (probed & 1U << phase) {
            holder = phase;
            continue;
        }
        stats->metrics[holder].includes |= 1U << phase;
        loop_stats_unknown(stats, phase, phase, "inlined in this build of libuv");
    }
    /* Pending runs a second time, straight after poll. */
    if (!(probed & 1U << METRIC_PENDING))
        stats->metrics[METRIC_POLL].includes |= 1U << METRIC_PENDING;
}

static void describe(const struct loop_context *loop, struct loop_stats *stats)
{
    const char *stripped = "its libuv is stripped; a build with a symbol table shows them";
    const struct libuv_code *libuv = &loop->program->code.libuv;

    loop_stats_unknown(stats, METRIC_TIMER_LATENESS, METRIC_TIMER_LATENESS,
                       "only libloop reports it");
    if (!loop->program->examined)
        return;

    if (!libuv->pool_is_probed)
        loop_stats_unknown(stats, METRIC_POOL_WAIT, METRIC_POOL_RUN, stripped);
    if (!libuv->probed_phases)
        loop_stats_no_phases(stats, stripped);
    else if (loop->embedded)
        loop_stats_no_phases(stats, "it is embedded in another loop, whose work they would hold");
    else
        describe_inlined_phases(libuv->probed_phases, stats);
}

const struct runtime libuv_runtime = {"libuv", examine, drives, describe, libuv_find_holders};
