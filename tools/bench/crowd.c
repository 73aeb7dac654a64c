// SPDX-License-Identifier: MIT
/* crowd PROCESSES LOOPS PERIOD_MS: that many libloop loops in each process, each with a timer. */
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include <loop.h>

static uint64_t period_ms;

static void on_timer(struct loop_timer *timer)
{
}

static void *run_loop(void *unused)
{
    struct loop loop;
    struct loop_timer timer;

    if (loop_init(&loop) || loop_timer_init(&loop, &timer) ||
        loop_timer_start(&timer, on_timer, period_ms, period_ms)) {
        fputs("crowd: cannot make a loop; raise the limit with ulimit -n\n", stderr);
        exit(EXIT_FAILURE);
    }
    loop_run(&loop, LOOP_RUN_DEFAULT);
    return NULL;
}

int main(int argc, char **argv)
{
    pthread_t thread;

    if (argc != 4) {
        fputs("Usage: crowd PROCESSES LOOPS PERIOD_MS\n", stderr);
        return EXIT_FAILURE;
    }
    period_ms = strtoul(argv[3], NULL, 10);
    for (long processes = strtol(argv[1], NULL, 10); processes > 1; processes--)
        if (fork() == 0)
            break;
    for (long loops = strtol(argv[2], NULL, 10); loops > 1; loops--)
        if (pthread_create(&thread, NULL, run_loop, NULL))
            return EXIT_FAILURE;
    run_loop(NULL);
}
