// SPDX-License-Identifier: MIT
#include "runtime/runtime.h"

/* The most particular comes first, and the last drives any loop. */
static const struct runtime *const runtimes[] = {
    &node_runtime,
    &libuv_runtime,
    &libloop_runtime,
    &epoll_runtime,
};

void runtime_examine(int fd, struct code *code)
{
    for (size_t i = 0; i < ARRAY_SIZE(runtimes); i++)
        runtimes[i]->examine(fd, code);
}

const struct runtime *runtime_of(const struct loop_context *loop)
{
    const struct runtime *const *runtime = runtimes;

    while (!(*runtime)->drives(loop))
        runtime++;
    return *runtime;
}

void runtime_describe(const struct loop_context *loop, struct loop_stats *stats)
{
    const struct runtime *runtime = runtime_of(loop);

    stats->runtime = runtime->name;
    stats->js_timers.unknown = "only Node has JavaScript timers";
    runtime->describe(loop, stats);
}

int runtime_phase_of(const struct loop_context *loop, const struct stack *stack)
{
    return runtime_of(loop)->phase_of ? runtime_of(loop)->phase_of(loop, stack) : PHASE_UNKNOWN;
}

struct progress runtime_progress(const struct loop_context *loop, struct memory *memory)
{
    const struct runtime *runtime = runtime_of(loop);

    return runtime->progress ? runtime->progress(memory, loop->identity.address)
                             : (struct progress){0};
}
