/* SPDX-License-Identifier: MIT */
/* Datagrams. The socket is made by the first bind, connect or send. */
#ifndef LOOP_UDP_H
#define LOOP_UDP_H

#include "stream.h"

struct loop_udp;
struct loop_udp_send;

/*
 * Gives the buffer back. With a `sender`, it holds a datagram that was `length` bytes long; if that
 * is more than the buffer's size, the rest is lost. With none, `length` is 0 or an error. An error
 * from the network, such as -ECONNREFUSED, leaves the handle active; -ENOBUFS stops it.
 */
typedef void (*loop_udp_receive_cb)(struct loop_udp *udp, ssize_t length, struct iovec buffer,
                                    const struct sockaddr_storage *sender);
typedef void (*loop_udp_send_cb)(struct loop_udp_send *send, int status);

struct loop_udp {
    struct loop_handle handle;
    size_t queued_bytes; /* read-only: sent but not yet taken by the kernel */
    /* private */
    struct loop_io io;
    loop_alloc_cb on_alloc;
    loop_udp_receive_cb on_receive;
    struct loop_list sends;
    struct loop_list finished_sends;
};

struct loop_udp_send {
    struct loop_request request;
    struct loop_udp *udp; /* read-only */
    /* private */
    loop_udp_send_cb callback;
    struct loop_list link;
    int status;
    socklen_t address_size;
    struct sockaddr_storage address;
    struct loop_buffers buffers;
};

void loop_udp_init(struct loop *loop, struct loop_udp *udp);

/* Takes over a socket, if it succeeds, and makes it non-blocking. */
int loop_udp_open(struct loop_udp *udp, int fd);

/* `flags` are of enum loop_bind_flag. */
int loop_udp_bind(struct loop_udp *udp, const struct sockaddr_storage *address, unsigned flags);

/* Sets the default destination, which becomes the only source. */
int loop_udp_connect(struct loop_udp *udp, const struct sockaddr_storage *address);
int loop_udp_local_address(const struct loop_udp *udp, struct sockaddr_storage *address);

/* The descriptor, for options such as broadcast and multicast, or -EBADF if it has none. */
int loop_udp_fd(const struct loop_udp *udp);

int loop_udp_receive_start(struct loop_udp *udp, loop_alloc_cb on_alloc,
                           loop_udp_receive_cb on_receive);
void loop_udp_receive_stop(struct loop_udp *udp);

/*
 * Sends the buffers as one datagram, to `address` or, if that is NULL, to the connected peer. The
 * buffers are treated as loop_stream_write() treats them.
 */
int loop_udp_send(struct loop_udp *udp, struct loop_udp_send *send, const struct iovec *buffers,
                  size_t count, const struct sockaddr_storage *address, loop_udp_send_cb callback);

#endif
