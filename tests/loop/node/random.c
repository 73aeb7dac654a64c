/* SPDX-License-Identifier: MIT */
/* random.js, on libloop's runtime. */
#include <loop.h>
#include <stdio.h>
#include <stdlib.h>

#define TASKS_PER_PROGRAM 60
#define PROGRAMS_AT_ONCE  25

enum kind {
    TICK,
    MICROTASK,
    IMMEDIATE,
    TIMER,
    KINDS
};

struct task {
    struct loop_task task;
    struct loop_timer timer;
    struct program *program;
    enum kind kind;
    bool waiting;
};

struct program {
    uint32_t seed;
    int task_count;
    struct task tasks[TASKS_PER_PROGRAM];
};

static struct loop_runtime runtime;
static struct program *programs;
static long program_count, programs_started, waiting_tasks;

static int pick(struct program *program, unsigned choices)
{
    program->seed = program->seed * 1664525 + 1013904223;
    return (int)((program->seed >> 16) % choices);
}

static void act(struct program *program, int count);

static void run(struct task *task)
{
    static const char *const names[] = {"tick", "microtask", "immediate", "timer"};
    struct program *program = task->program;

    task->waiting = false;
    waiting_tasks--;
    printf("%td %s %td\n", program - programs, names[task->kind], task - program->tasks);
    act(program, pick(program, 4));
}

static void on_task(struct loop_task *task)
{
    run(task->data);
}

static void on_timer(struct loop_timer *timer)
{
    run(timer->handle.data);
}

static void queue(struct program *program, enum kind kind)
{
    static typeof(loop_next_tick) *const queues[] = {loop_next_tick, loop_queue_microtask,
                                                     loop_set_immediate};
    struct task *task = &program->tasks[program->task_count++];

    *task = (struct task){{.data = task}, {.handle.data = task}, program, kind, true};
    waiting_tasks++;
    if (kind != TIMER)
        queues[kind](&runtime, &task->task, on_task);
    else if (loop_timer_init(&runtime.loop, &task->timer) == 0)
        loop_timer_start(&task->timer, on_timer, 1, 0);
}

static void cancel_recent(struct program *program)
{
    int index = program->task_count - 1 - pick(program, 8);
    struct task *task = index < 0 ? NULL : &program->tasks[index];

    if (!task || !task->waiting || task->kind < IMMEDIATE)
        return;
    if (task->kind == TIMER)
        loop_timer_stop(&task->timer);
    else
        loop_task_cancel(&task->task);
    task->waiting = false;
    waiting_tasks--;
}

static void act(struct program *program, int count)
{
    for (; count > 0; count--) {
        enum kind choice = pick(program, KINDS + 1);

        if (choice == KINDS)
            cancel_recent(program);
        else if (program->task_count < TASKS_PER_PROGRAM)
            queue(program, choice);
    }
}

static void outlast_timers(struct loop_handle *handle)
{
    (void)handle;
    for (uint64_t end_ns = loop_clock_ns() + 3000000; loop_clock_ns() < end_ns;)
        continue;
}

static void on_round(struct loop_task *round)
{
    static struct loop_hook disposable;

    puts("round");
    if (waiting_tasks == 0) {
        if (programs_started == program_count)
            return;
        for (int i = 0; i < PROGRAMS_AT_ONCE && programs_started < program_count; i++) {
            programs[programs_started].seed = (uint32_t)programs_started * 2654435761U;
            act(&programs[programs_started++], 5);
        }
    }
    loop_idle_init(&runtime.loop, &disposable);
    loop_handle_close(&disposable.handle, outlast_timers);
    loop_set_immediate(&runtime, round, on_round);
}

int main(int argc, char **argv)
{
    static struct loop_task round;

    program_count = argc == 2 ? strtol(argv[1], NULL, 10) : 1;
    programs = calloc(program_count, sizeof(*programs));
    if (!programs || loop_runtime_init(&runtime) < 0)
        return EXIT_FAILURE;
    loop_set_immediate(&runtime, &round, on_round);
    return loop_runtime_run(&runtime);
}
