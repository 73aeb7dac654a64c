// SPDX-License-Identifier: MIT
/* Never returns from the scenario that its argument names. It is built without frame pointers. */
#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#define NOINLINE __attribute__((noinline))

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_barrier_t locked;
static volatile int forever = 1;

static void ready(void)
{
    if (write(STDOUT_FILENO, "ready\n", 6) < 0)
        _exit(EXIT_FAILURE);
}

static inline __attribute__((always_inline)) void doze(void)
{
    while (forever)
        pause(); /* line: doze */
}

static NOINLINE void wait_for_work(void)
{
    ready();
    doze(); /* line: wait_for_work */
}

static NOINLINE void watch_the_clock(void)
{
    struct timespec now;

    ready();
    while (forever)
        clock_gettime(CLOCK_MONOTONIC, &now);
}

static void on_signal(int number)
{
    wait_for_work();
    forever = 0;
}

static NOINLINE void signal_self(void)
{
    signal(SIGUSR1, on_signal);
    raise(SIGUSR1);
    forever = 0;
}

static void *hold_the_lock(void *unused)
{
    pthread_mutex_lock(&lock);
    pthread_barrier_wait(&locked);
    wait_for_work();
    return unused;
}

static pthread_t start_holder(void)
{
    pthread_t thread;

    pthread_barrier_init(&locked, NULL, 2);
    pthread_create(&thread, NULL, hold_the_lock, NULL);
    pthread_barrier_wait(&locked);
    return thread;
}

int main(int argc, char **argv)
{
    const char *scenario = argc > 1 ? argv[1] : "";

    if (!strcmp(scenario, "clock")) {
        watch_the_clock();
    } else if (!strcmp(scenario, "signal")) {
        signal_self();
    } else if (!strcmp(scenario, "atexit")) {
        atexit(wait_for_work);
    } else if (!strcmp(scenario, "join")) {
        pthread_join(start_holder(), NULL);
    } else if (!strcmp(scenario, "lock")) {
        start_holder();
        pthread_mutex_lock(&lock);
    } else if (!strcmp(scenario, "leave")) {
        start_holder();
        pthread_exit(NULL);
    } else {
        wait_for_work(); /* line: main */
    }
    return EXIT_SUCCESS;
}
