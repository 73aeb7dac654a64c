/* SPDX-License-Identifier: MIT */
/*
 * Makes every probe fire, for test_probes.py. It prints the addresses that the probes should
 * report, and starts when its input ends.
 */
#include <loop.h>
#include <pthread.h>
#include <stdio.h>

#pragma GCC diagnostic ignored "-Wunused-parameter"

static struct loop_runtime runtime;
static struct loop_timer timer;
static struct loop_async async;
static struct loop_work work, slow[3];
static pthread_mutex_t gate = PTHREAD_MUTEX_INITIALIZER;
static struct loop_task ticks[2], microtask;
static struct loop_worker worker;
static struct loop_message message;

static void on_task(struct loop_task *task)
{
}

static void on_timer(struct loop_timer *fired)
{
    loop_next_tick(&runtime, &ticks[0], on_task);
    loop_next_tick(&runtime, &ticks[1], on_task);
    loop_queue_microtask(&runtime, &microtask, on_task);
}

static void on_async(struct loop_async *woken)
{
    loop_handle_unref(&woken->handle);
}

static void on_work(struct loop_work *job)
{
}

static void on_slow_work(struct loop_work *job)
{
    pthread_mutex_lock(&gate);
    pthread_mutex_unlock(&gate);
}

/* Slow work gets two of the four threads, so the third job is still queued. */
static int cancel_a_job(struct loop *loop)
{
    int status = 0;

    pthread_mutex_lock(&gate);
    for (int i = 0; i < 3; i++)
        status |= loop_work_submit_slow(loop, &slow[i], on_slow_work, NULL);
    status |= loop_request_cancel(&slow[2].request);
    pthread_mutex_unlock(&gate);
    return status;
}

static void worker_main(struct loop_runtime *own, struct loop_port *port)
{
}

static int start(struct loop *loop)
{
    if (loop_timer_init(loop, &timer) || loop_timer_start(&timer, on_timer, 1, 0) ||
        loop_async_init(loop, &async, on_async) || loop_work_submit(loop, &work, on_work, NULL) ||
        loop_worker_start(loop, &worker, worker_main, NULL))
        return -1;
    loop_async_send(&async);
    loop_async_send(&async);
    loop_port_post(&worker.port, &message);
    return cancel_a_job(loop);
}

#define NAME(object) printf("%s=%lu ", #object, (unsigned long)&(object))

int main(void)
{
    NAME(runtime.loop);
    NAME(timer);
    NAME(on_timer);
    NAME(async);
    NAME(work);
    NAME(slow[2]);
    NAME(worker.port);
    NAME(message);
    puts("");
    fflush(stdout);
    while (getchar() != EOF)
        continue;
    return loop_runtime_init(&runtime) || start(&runtime.loop) || loop_runtime_run(&runtime);
}
