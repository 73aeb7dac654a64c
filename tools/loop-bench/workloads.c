/* SPDX-License-Identifier: MIT */
/* The work that is timed. This file is compiled once for each library. */
#include "workloads.h"

#include <netinet/in.h>
#include <netinet/tcp.h>
#include <stdlib.h>
#include <unistd.h>

#include "either_loop.h"
#include "measure.h"

static uv_loop_t loop;
static void *objects; /* the workload's handles or requests, freed once the loop is closed */
static long unstarted;
static long unfinished;

static void finish_operation(void)
{
    if (--unfinished == 0)
        uv_stop(&loop);
}

/* Runs the loop until that many operations have finished, and returns how long that took. */
static double run_operations(long count)
{
    double began = now_ns();

    unfinished = count;
    uv_run(&loop, UV_RUN_DEFAULT);
    require(unfinished == 0, "finish the work");
    return now_ns() - began;
}

/* Timers: make and start each, restart each, fire each. The wait for them is not counted. */

#define TIMER_COUNT  1000000
#define MAX_DELAY_MS 1000

static void on_timer(uv_timer_t *timer)
{
    (void)timer;
    finish_operation();
}

static double measure_timers(void)
{
    uv_timer_t *timers = objects = allocate(TIMER_COUNT, sizeof(*timers));
    unsigned seed = 1;
    double began = now_ns();
    double setting_ns;

    for (int i = 0; i < TIMER_COUNT; i++)
        require(uv_timer_init(&loop, &timers[i]) == 0, "make a timer");
    for (int i = 0; i < 2 * TIMER_COUNT; i++)
        uv_timer_start(&timers[i % TIMER_COUNT], on_timer, rand_r(&seed) % MAX_DELAY_MS, 0);
    setting_ns = now_ns() - began;

    usleep(MAX_DELAY_MS * 1000);
    return (setting_ns + run_operations(TIMER_COUNT)) / TIMER_COUNT;
}

/* Pool: empty jobs, each of which submits another when it is done. */

#define JOB_COUNT      200000
#define JOBS_IN_FLIGHT 256

static void do_nothing(uv_work_t *work)
{
    (void)work;
}

static void on_job_done(uv_work_t *work, int status);

static void submit_job(uv_work_t *work)
{
    if (unstarted-- > 0)
        require(uv_queue_work(&loop, work, do_nothing, on_job_done) == 0, "submit a job");
}

static void on_job_done(uv_work_t *work, int status)
{
    require(status == 0, "run a job");
    finish_operation();
    submit_job(work);
}

static double measure_pool(void)
{
    uv_work_t *jobs = objects = allocate(JOBS_IN_FLIGHT, sizeof(*jobs));
    double began = now_ns();

    unstarted = JOB_COUNT;
    for (int i = 0; i < JOBS_IN_FLIGHT; i++)
        submit_job(&jobs[i]);
    run_operations(JOB_COUNT);
    return (now_ns() - began) / JOB_COUNT;
}

/* Async: wake one handle among many, once a round. */

#define ASYNC_COUNT 10000
#define WAKE_COUNT  1000

static uv_async_t *next_async;

static void on_woken(uv_async_t *async)
{
    (void)async;
    finish_operation();
}

/* From a check handle: libuv would serve a send from an async callback within the same scan. */
static void wake_next(uv_check_t *check)
{
    (void)check;
    next_async += ASYNC_COUNT / WAKE_COUNT - 1;
    uv_async_send(next_async);
}

static double measure_async(void)
{
    static uv_check_t check;

    next_async = objects = allocate(ASYNC_COUNT, sizeof(*next_async));
    for (int i = 0; i < ASYNC_COUNT; i++)
        require(uv_async_init(&loop, &next_async[i], on_woken) == 0, "make an async handle");
    uv_check_init(&loop, &check);
    uv_check_start(&check, wake_next);
    uv_async_send(next_async);
    return run_operations(WAKE_COUNT) / WAKE_COUNT;
}

/* Ping-pong: both ends of each loopback connection are on the loop, and answer every message. */

#define MESSAGE_COUNT 10000

struct endpoint {
    uv_tcp_t tcp;
    uv_write_t writes[2]; /* a reply can come before the last write's callback */
    unsigned sent;
};

static char message[64];

static void on_sent(uv_write_t *write, int status)
{
    (void)write;
    require(status == 0, "send a message");
}

static void send_message(struct endpoint *endpoint)
{
    uv_write_t *write = &endpoint->writes[endpoint->sent++ % 2];
    uv_buf_t buffer = {.base = message, .len = sizeof(message)};

    if (unstarted-- > 0)
        require(uv_write(write, (uv_stream_t *)&endpoint->tcp, &buffer, 1, on_sent) == 0, "write");
}

static void lend_buffer(uv_handle_t *handle, size_t suggested_size, uv_buf_t *buffer)
{
    static char bytes[65536];

    (void)handle;
    (void)suggested_size;
    *buffer = (uv_buf_t){.base = bytes, .len = sizeof(bytes)};
}

static void on_message(uv_stream_t *stream, ssize_t length, const uv_buf_t *buffer)
{
    (void)buffer;
    require(length == sizeof(message), "read a whole message");
    finish_operation();
    send_message((struct endpoint *)stream);
}

static void open_endpoint(struct endpoint *endpoint, int fd)
{
    const struct linger leave_no_time_wait = {.l_onoff = 1};
    const int enable = 1;

    require(fd >= 0, "open enough sockets; raise `ulimit -n`");
    setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &enable, sizeof(enable));
    setsockopt(fd, SOL_SOCKET, SO_LINGER, &leave_no_time_wait, sizeof(leave_no_time_wait));
    uv_tcp_init(&loop, &endpoint->tcp);
    require(uv_tcp_open(&endpoint->tcp, fd) == 0, "open a connection");
    require(uv_read_start((uv_stream_t *)&endpoint->tcp, lend_buffer, on_message) == 0, "read");
}

static double measure_pingpong(int connections)
{
    struct endpoint(*pairs)[2] = objects = allocate(connections, sizeof(*pairs));
    struct sockaddr_in loopback = {AF_INET, .sin_addr.s_addr = htonl(INADDR_LOOPBACK)};
    struct sockaddr *address = (struct sockaddr *)&loopback;
    socklen_t size = sizeof(loopback);
    int server = socket(AF_INET, SOCK_STREAM, 0);
    double began;

    require(bind(server, address, size) == 0 && listen(server, 1) == 0, "listen on loopback");
    getsockname(server, address, &size);
    for (int i = 0; i < connections; i++) {
        int client = socket(AF_INET, SOCK_STREAM, 0);

        require(client < 0 || connect(client, address, size) == 0, "connect");
        open_endpoint(&pairs[i][0], client);
        open_endpoint(&pairs[i][1], accept(server, NULL, NULL));
    }
    close(server);
    uv_run(&loop, UV_RUN_NOWAIT); /* registers the sockets */

    began = now_ns();
    unstarted = MESSAGE_COUNT;
    for (int i = 0; i < connections; i++)
        send_message(&pairs[i][0]);
    run_operations(MESSAGE_COUNT);
    return (now_ns() - began) / MESSAGE_COUNT;
}

/* Iteration: an idle handle keeps the loop going round, and each round polls. */

#define ITERATION_COUNT 50000

static void on_idle(uv_idle_t *idle)
{
    (void)idle;
    finish_operation();
}

static double measure_iteration(void)
{
    static uv_idle_t idle;

    uv_idle_init(&loop, &idle);
    uv_idle_start(&idle, on_idle);
    return run_operations(ITERATION_COUNT) / ITERATION_COUNT;
}

static double measure(enum workload workload)
{
    switch (workload) {
    case TIMERS:
        return measure_timers();
    case POOL:
        return measure_pool();
    case ASYNC:
        return measure_async();
    case PINGPONG_ONE:
        return measure_pingpong(1);
    case PINGPONG_MANY:
        return measure_pingpong(MANY_CONNECTIONS);
    default:
        return measure_iteration();
    }
}

static void close_handle(uv_handle_t *handle, void *unused)
{
    (void)unused;
    uv_close(handle, NULL);
}

double ON_THIS_LOOP(measure)(enum workload workload)
{
    double ns;

    require(uv_loop_init(&loop) == 0, "make a loop");
    ns = measure(workload);
    uv_walk(&loop, close_handle, NULL);
    uv_run(&loop, UV_RUN_DEFAULT);
    require(uv_loop_close(&loop) == 0, "close the loop");
    free(objects);
    objects = NULL;
    return ns;
}
