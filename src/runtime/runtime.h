/* SPDX-License-Identifier: MIT */
/* What is known about each kind of loop. A new kind is a file and a row in runtime.c. */
#ifndef RUNTIME_RUNTIME_H
#define RUNTIME_RUNTIME_H

#include "model/interval.h"
#include "model/profile.h"
#include "runtime/survey.h"

struct loop_context {
    const struct program *program;
    struct loop_identity identity;
    bool embedded;
    bool readable; /* its process is alive, and so is the loop */
};

/* What shows from outside that a loop has gone round. Either can be 0, for unknown. */
struct progress {
    uint64_t iterations;
    uint64_t time_ns;
};

struct runtime {
    const char *name;

    /* Notes what a file holds of this runtime. */
    void (*examine)(int fd, struct code *code);

    bool (*drives)(const struct loop_context *loop);

    /* Says what cannot be known of such a loop, and adds what only this runtime has. */
    void (*describe)(const struct loop_context *loop, struct loop_stats *stats);

    /* Reads what keeps such a loop alive. */
    void (*find_holders)(struct survey *survey);

    /* Tells the phase from a stack of the loop's thread. NULL if stacks do not show it. */
    int (*phase_of)(const struct loop_context *loop, const struct stack *stack);

    /* Reads it from the loop at this address. NULL if the runtime keeps no such count. */
    struct progress (*progress)(struct memory *memory, uint64_t loop);
};

extern const struct runtime node_runtime;
extern const struct runtime libuv_runtime;
extern const struct runtime libloop_runtime;
extern const struct runtime epoll_runtime;

void runtime_examine(int fd, struct code *code);
const struct runtime *runtime_of(const struct loop_context *loop);
void runtime_describe(const struct loop_context *loop, struct loop_stats *stats);
int runtime_phase_of(const struct loop_context *loop, const struct stack *stack);
struct progress runtime_progress(const struct loop_context *loop, struct memory *memory);

#endif
