/* SPDX-License-Identifier: MIT */
#include <netinet/in.h>
#include <netinet/tcp.h>

#include "net.h"

void loop_tcp_init(struct loop *loop, struct loop_tcp *tcp)
{
    loop__stream_init(loop, &tcp->stream, LOOP_TCP, NULL, CALL_SITE);
}

int loop_tcp_open(struct loop_tcp *tcp, int fd)
{
    int error = loop__socket_expect_type(fd, SOCK_STREAM);

    return error ? error : loop__stream_open(&tcp->stream, fd);
}

int loop_tcp_bind(struct loop_tcp *tcp, const struct sockaddr_storage *address, unsigned flags)
{
    return loop__socket_bind(&tcp->handle, &tcp->stream.io, SOCK_STREAM, address, flags);
}

int loop_tcp_connect(struct loop_tcp *tcp, struct loop_connect *connect,
                     const struct sockaddr_storage *address, loop_connect_cb callback)
{
    int size = loop__address_size(address);

    return size < 0 ? size : loop__stream_connect(&tcp->stream, connect, address, size, callback);
}

int loop_tcp_local_address(const struct loop_tcp *tcp, struct sockaddr_storage *address)
{
    return loop__socket_local_address(tcp->stream.io.fd, address);
}

int loop_tcp_peer_address(const struct loop_tcp *tcp, struct sockaddr_storage *address)
{
    socklen_t size = sizeof(*address);

    return or_errno(getpeername(tcp->stream.io.fd, (struct sockaddr *)address, &size));
}

int loop_tcp_set_nodelay(struct loop_tcp *tcp, bool enable)
{
    return loop__socket_set(tcp->stream.io.fd, IPPROTO_TCP, TCP_NODELAY, enable);
}

int loop_tcp_set_keepalive(struct loop_tcp *tcp, int idle_seconds)
{
    int fd = tcp->stream.io.fd;
    int error = idle_seconds ? loop__socket_set(fd, IPPROTO_TCP, TCP_KEEPIDLE, idle_seconds) : 0;

    return error ? error : loop__socket_set(fd, SOL_SOCKET, SO_KEEPALIVE, idle_seconds != 0);
}
