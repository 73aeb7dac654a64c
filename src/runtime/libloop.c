// SPDX-License-Identifier: MIT
/* The reference loop, which publishes all that there is to know. */
#include "runtime/runtime.h"

/* libloop keeps the arguments of these in registers, as for a call, so no note is parsed for them.
 */
static const struct {
    const char *name;
    enum probe_site site;
    bool only_for_phases;
} probes[] = {
    {"journal", PROBE_LOOP_JOURNAL, false},
    {"phase", PROBE_LOOP_PHASE, true},
    {"run_end", PROBE_LOOP_RUN_END, true},
    /* Only in the poll(2) backend. The end first: a poll that never ended would claim later ones.
     */
    {"poll_end", PROBE_LOOP_POLL_END, false},
    {"poll_begin", PROBE_LOOP_POLL_BEGIN, false},
};

static void examine(int fd, struct code *code)
{
    struct libloop_code *libloop = &code->libloop;

    libloop->present = binary_find_usdt(fd, "loop", probes[0].name).offset;
    for (size_t i = 0; libloop->present && i < ARRAY_SIZE(probes); i++) {
        struct usdt usdt = binary_find_usdt(fd, "loop", probes[i].name);
        struct uprobe probe = {probes[i].site, {.offset = usdt.offset}, usdt.semaphore};
        if (!usdt.offset)
            continue;
        libloop->with_phase_probes.list[libloop->with_phase_probes.count++] = probe;
        if (!probes[i].only_for_phases)
            libloop->with_journal.list[libloop->with_journal.count++] = probe;
    }
}

static bool drives(const struct loop_context *loop)
{
    return loop->identity.kind == KIND_LIBLOOP;
}

static void describe(const struct loop_context *loop, struct loop_stats *stats)
{
    const char *reason = "this libloop has no USDT notes; keep .note.stapsdt when stripping it";

    if (loop->program->examined && !loop->program->code.libloop.present) {
        loop_stats_no_phases(stats, reason);
        loop_stats_unknown(stats, METRIC_TIMER_LATENESS, METRIC_POOL_RUN, reason);
    }
}

const struct runtime libloop_runtime = {"libloop", examine, drives, describe, libloop_find_holders};
