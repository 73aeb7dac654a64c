// SPDX-License-Identifier: MIT
/* Unusual things that a libuv program can do. Build it with clang -O0. */
#include <stdio.h>
#include <string.h>
#include <sys/epoll.h>
#include <unistd.h>

#include <uv.h>

#define BLOCK_US 300000

/* As libuv's own poll is laid out in some builds: the loop is saved beyond the events. */
static int poll_from_a_deep_frame(uv_loop_t *loop)
{
    struct epoll_event events[1024] = {0};

    return epoll_wait(uv_backend_fd(loop), events, 1024, 10);
}

static void on_tick(uv_timer_t *timer)
{
}

static void on_input(uv_poll_t *input, int status, int events)
{
    uv_stop(input->loop);
}

/* Turns until there is input, fails to close the loop, and keeps it waiting. */
static int close_too_soon(uv_loop_t *loop)
{
    uv_timer_t timer;
    uv_poll_t input;

    uv_timer_init(loop, &timer);
    uv_timer_start(&timer, on_tick, 5, 5);
    uv_poll_init(loop, &input, STDIN_FILENO);
    uv_poll_start(&input, UV_READABLE, on_input);
    uv_run(loop, UV_RUN_DEFAULT);
    if (uv_loop_close(loop) != UV_EBUSY)
        return 1;
    usleep(BLOCK_US);
    uv_run(loop, UV_RUN_NOWAIT);
    return 0;
}

int main(int argc, char **argv)
{
    if (argc > 1 && !strcmp(argv[1], "deep"))
        return poll_from_a_deep_frame(uv_default_loop());
    return close_too_soon(uv_default_loop());
}
