/* SPDX-License-Identifier: MIT */
/* The fastest that a loop can go round, where a tracer's cost shows most. */
#include <stdio.h>

#include "demo.h"

#define ITERATIONS_PER_LINE 100000

static uint64_t line_began_ns;
static unsigned iterations;

static void on_idle(struct loop_hook *hook)
{
    (void)hook;
    if (++iterations < ITERATIONS_PER_LINE)
        return;
    printf("%.1f ns per iteration\n",
           (double)(loop_clock_ns() - line_began_ns) / ITERATIONS_PER_LINE);
    fflush(stdout);
    iterations = 0;
    line_began_ns = loop_clock_ns();
}

void start_spin(struct loop *loop)
{
    static struct loop_hook idle;

    loop_idle_init(loop, &idle);
    require(loop_hook_start(&idle, on_idle), "start the idle hook");
    line_began_ns = loop_clock_ns();
}
