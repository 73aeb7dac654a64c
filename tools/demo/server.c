/* SPDX-License-Identifier: MIT */
/*
 * A small service and its clients, on one loop. A request is a byte that says whether it needs the
 * thread pool, and so is the reply. Every two seconds the service rebuilds its index on the loop's
 * own thread, which is the mistake for a tracer to find.
 */
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>

#include "demo.h"

#define CLIENTS        16
#define FIRST_STALL_MS 1000
#define STALL_EVERY_MS 2000
#define HEAVY_REQUEST  'h'
#define LIGHT_REQUEST  'l'
#define ONE_HEAVY_IN   4

struct session {
    struct loop_tcp tcp;
    struct loop_work work;
    bool working;
    bool closed;
};

struct client {
    struct loop_tcp tcp;
    struct loop_connect connect;
    struct loop_timer pause;
};

static unsigned random_between(unsigned low, unsigned high)
{
    return low + (unsigned)random() % (high - low + 1);
}

static struct iovec lend_buffer(struct loop_handle *handle, size_t suggested_size)
{
    static char buffer[64];

    (void)handle;
    (void)suggested_size;
    return (struct iovec){buffer, sizeof(buffer)};
}

/* With one byte in flight on a connection, the kernel always has room. */
static ssize_t send_byte(struct loop_tcp *tcp, char byte)
{
    return loop_stream_try_write(&tcp->stream, &(struct iovec){&byte, 1}, 1);
}

/* The service */

static void on_session_closed(struct loop_handle *handle)
{
    struct session *session = handle->data;

    session->closed = true;
    if (!session->working)
        free(session);
}

static void reply(struct session *session)
{
    if (send_byte(&session->tcp, '.') < 0)
        loop_handle_close(&session->tcp.handle, on_session_closed);
}

static void render_report(struct loop_work *work)
{
    (void)work;
    compute_for_us(random_between(200, 900));
}

static void on_report_rendered(struct loop_work *work, int status)
{
    struct session *session = work->request.data;

    require(status, "render a report");
    session->working = false;
    if (session->closed)
        free(session);
    else
        reply(session);
}

static void on_request(struct loop_stream *stream, ssize_t length, struct iovec buffer)
{
    struct session *session = stream->handle.data;

    if (length < 0)
        loop_handle_close(&stream->handle, on_session_closed);
    if (length <= 0 || session->working)
        return;

    compute_for_us(random_between(20, 120));
    if (*(char *)buffer.iov_base != HEAVY_REQUEST) {
        reply(session);
        return;
    }
    session->working = true;
    require(
        loop_work_submit(stream->handle.loop, &session->work, render_report, on_report_rendered),
        "submit work");
}

static void on_connection(struct loop_stream *server, int status)
{
    struct session *session = calloc(1, sizeof(*session));

    if (!session)
        fail(-ENOMEM, "take a connection");
    require(status, "take a connection");
    session->tcp.handle.data = session;
    session->work.request.data = session;
    loop_tcp_init(server->handle.loop, &session->tcp);
    require(loop_stream_accept(server, &session->tcp.stream), "accept");
    require(loop_stream_read_start(&session->tcp.stream, lend_buffer, on_request), "read");
}

static void rebuild_index(struct loop_timer *timer)
{
    (void)timer;
    compute_for_us(random_between(80, 120) * 1000ULL);
}

/* Its load */

static void send_request(struct loop_timer *pause)
{
    struct client *client = pause->handle.data;
    bool heavy = random_between(1, ONE_HEAVY_IN) == 1;

    require(send_byte(&client->tcp, heavy ? HEAVY_REQUEST : LIGHT_REQUEST), "send a request");
}

static void think(struct client *client)
{
    require(loop_timer_start(&client->pause, send_request, random_between(5, 35), 0), "pause");
}

static void on_reply(struct loop_stream *stream, ssize_t length, struct iovec buffer)
{
    (void)buffer;
    require(length, "read a reply");
    if (length)
        think(stream->handle.data);
}

static void on_connected(struct loop_connect *connect, int status)
{
    require(status, "connect");
    require(loop_stream_read_start(connect->stream, lend_buffer, on_reply), "read");
    think(connect->stream->handle.data);
}

static void start_client(struct loop *loop, struct client *client,
                         const struct sockaddr_storage *address)
{
    client->tcp.handle.data = client;
    client->pause.handle.data = client;
    loop_tcp_init(loop, &client->tcp);
    require(loop_timer_init(loop, &client->pause), "make a timer");
    require(loop_tcp_connect(&client->tcp, &client->connect, address, on_connected), "connect");
}

void start_server(struct loop *loop)
{
    static struct loop_tcp server;
    static struct loop_timer maintenance;
    static struct client clients[CLIENTS];
    struct sockaddr_storage address;

    loop_tcp_init(loop, &server);
    require(loop_address_parse(&address, "127.0.0.1", 0), "parse the address");
    require(loop_tcp_bind(&server, &address, 0), "bind");
    require(loop_stream_listen(&server.stream, SOMAXCONN, on_connection), "listen");
    require(loop_tcp_local_address(&server, &address), "learn the port");
    fprintf(stderr, "loop-demo: serving on 127.0.0.1:%d\n", loop_address_port(&address));

    require(loop_timer_init(loop, &maintenance), "make a timer");
    require(loop_timer_start(&maintenance, rebuild_index, FIRST_STALL_MS, STALL_EVERY_MS),
            "start a timer");
    for (int i = 0; i < CLIENTS; i++)
        start_client(loop, &clients[i], &address);
}
