// SPDX-License-Identifier: MIT
/* hello.js on libloop. Prints its port. */
#include <stdio.h>
#include <stdlib.h>

#include <loop.h>

static void require(int result)
{
    if (result < 0) {
        fprintf(stderr, "hello: error %d\n", result);
        exit(EXIT_FAILURE);
    }
}

static struct iovec lend_buffer(struct loop_handle *handle, size_t suggested_size)
{
    static char buffer[1024];

    return (struct iovec){buffer, sizeof(buffer)};
}

static void on_closed(struct loop_handle *handle)
{
    free(handle->data);
}

/* wrk sends one small request at a time, so each read is one, and each reply fits. */
static void on_request(struct loop_stream *stream, ssize_t length, struct iovec buffer)
{
    static char reply[] = "HTTP/1.1 200 OK\r\nContent-Length: 6\r\n\r\nhello\n";

    if (length > 0)
        length = loop_stream_try_write(stream, &(struct iovec){reply, sizeof(reply) - 1}, 1);
    if (length < 0)
        loop_handle_close(&stream->handle, on_closed);
}

static void on_connection(struct loop_stream *server, int status)
{
    struct loop_tcp *client = calloc(1, sizeof(*client));

    if (!client)
        abort();
    require(status);
    client->handle.data = client;
    loop_tcp_init(server->handle.loop, client);
    require(loop_stream_accept(server, &client->stream));
    require(loop_stream_read_start(&client->stream, lend_buffer, on_request));
}

int main(void)
{
    struct loop loop;
    struct loop_tcp server;
    struct sockaddr_storage address;

    require(loop_init(&loop));
    loop_tcp_init(&loop, &server);
    require(loop_address_parse(&address, "127.0.0.1", 0));
    require(loop_tcp_bind(&server, &address, 0));
    require(loop_stream_listen(&server.stream, SOMAXCONN, on_connection));
    require(loop_tcp_local_address(&server, &address));
    printf("%d\n", loop_address_port(&address));
    fflush(stdout);
    return loop_run(&loop, LOOP_RUN_DEFAULT);
}
