// SPDX-License-Identifier: MIT
/* A program that has done its work, but forgot to close two handles. For `loopsnoop why`. */
#include <stdio.h>

#include "demo.h"

static void sweep_sessions(struct loop_timer *timer)
{
    (void)timer;
}

static void flush_metrics(struct loop_timer *timer)
{
    (void)timer;
    fflush(stdout);
}

static void refuse_admin(struct loop_stream *server, int status)
{
    (void)status;
    loop_handle_close(&server->handle, NULL);
}

static void open_session_store(struct loop *loop)
{
    static struct loop_timer sweeper;

    require(loop_timer_init(loop, &sweeper), "make a timer");
    require(loop_timer_start(&sweeper, sweep_sessions, 7000, 7000), "start the timer");
}

/* This one does no harm, since it is unreferenced. */
static void start_metrics(struct loop *loop)
{
    static struct loop_timer flusher;

    require(loop_timer_init(loop, &flusher), "make a timer");
    require(loop_timer_start(&flusher, flush_metrics, 5000, 5000), "start the timer");
    loop_handle_unref(&flusher.handle);
}

static int open_admin_port(struct loop *loop)
{
    static struct loop_tcp server;
    struct sockaddr_storage address;

    loop_tcp_init(loop, &server);
    require(loop_address_parse(&address, "127.0.0.1", 0), "make an address");
    require(loop_tcp_bind(&server, &address, 0), "bind");
    require(loop_stream_listen(&server.stream, 1, refuse_admin), "listen");
    require(loop_tcp_local_address(&server, &address), "get the port");
    return loop_address_port(&address);
}

void start_leak(struct loop *loop)
{
    open_session_store(loop);
    start_metrics(loop);
    printf("done, but port %d and a timer are still open\n", open_admin_port(loop));
    fflush(stdout);
}
