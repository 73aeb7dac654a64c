/* SPDX-License-Identifier: MIT */
/* A known time in each phase of every iteration: one millisecond more than the phase's id. */
#include <errno.h>

#include "demo.h"

static struct loop_timer timer;
static struct loop_hook idle, prepare, check, disposable;
static struct loop_pipe sender, receiver;
static struct loop_write write_request;
static char byte;

static void spend(enum loop_phase phase)
{
    compute_for_us((phase + 1) * 1000ULL);
}

static void on_written(struct loop_write *write, int status)
{
    (void)write;
    require(status, "write");
    spend(LOOP_PHASE_PENDING);
}

/* The write ends at once, so it is work for the pending phase, and its byte for the poll. */
static void on_timer(struct loop_timer *fired)
{
    struct iovec buffer = {&byte, 1};

    spend(LOOP_PHASE_TIMERS);
    require(loop_stream_write(&sender.stream, &write_request, &buffer, 1, on_written), "write");
    require(loop_timer_start(fired, on_timer, 0, 0), "start the timer");
}

static void on_idle(struct loop_hook *hook)
{
    (void)hook;
    spend(LOOP_PHASE_IDLE);
}

static void on_prepare(struct loop_hook *hook)
{
    (void)hook;
    spend(LOOP_PHASE_PREPARE);
}

static struct iovec lend_buffer(struct loop_handle *handle, size_t suggested_size)
{
    static char buffer[16];

    (void)handle;
    (void)suggested_size;
    return (struct iovec){buffer, sizeof(buffer)};
}

static void on_read(struct loop_stream *stream, ssize_t length, struct iovec buffer)
{
    (void)stream;
    (void)buffer;
    require(length, "read");
    spend(LOOP_PHASE_POLL);
}

static void on_closed(struct loop_handle *handle)
{
    (void)handle;
    spend(LOOP_PHASE_CLOSING);
}

static void on_check(struct loop_hook *hook)
{
    spend(LOOP_PHASE_CHECK);
    loop_idle_init(hook->handle.loop, &disposable);
    loop_handle_close(&disposable.handle, on_closed);
}

void start_phases(struct loop *loop)
{
    int fds[2];

    require(socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, fds) ? -errno : 0, "make sockets");
    loop_pipe_init(loop, &sender);
    loop_pipe_init(loop, &receiver);
    require(loop_pipe_open(&sender, fds[0]), "open a socket");
    require(loop_pipe_open(&receiver, fds[1]), "open a socket");
    require(loop_stream_read_start(&receiver.stream, lend_buffer, on_read), "read");

    require(loop_timer_init(loop, &timer), "make a timer");
    require(loop_timer_start(&timer, on_timer, 0, 0), "start the timer");
    loop_idle_init(loop, &idle);
    loop_prepare_init(loop, &prepare);
    loop_check_init(loop, &check);
    require(loop_hook_start(&idle, on_idle), "start a hook");
    require(loop_hook_start(&prepare, on_prepare), "start a hook");
    require(loop_hook_start(&check, on_check), "start a hook");
}
