// SPDX-License-Identifier: MIT
/* The reference loop, which publishes all that there is to know. */
#include "runtime/runtime.h"

static void examine(int fd, struct code *code)
{
    code->libloop.present = binary_has_usdt(fd, "loop", "journal");
    code->libloop.uses_poll_call =
        code->libloop.present && binary_has_usdt(fd, "loop", "poll_begin");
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

const struct runtime libloop_runtime = {"libloop", examine, drives, describe};
