/* SPDX-License-Identifier: MIT */
#include "net.h"

static struct loop_udp_send *first_send(const struct loop_udp *udp)
{
    return container_of(udp->sends.next, struct loop_udp_send, link);
}

static void finish_first_send(struct loop_udp *udp, int status)
{
    struct loop_udp_send *send = first_send(udp);

    udp->queued_bytes -= loop__vector_size(send->buffers.next, send->buffers.count);
    loop__buffers_free(&send->buffers);
    send->status = status;
    list_append(&udp->finished_sends, list_pop(&udp->sends));
}

static void send_queued(struct loop_udp *udp)
{
    for (int calls = 0; calls < MAX_CALLS_PER_TURN && !list_empty(&udp->sends); calls++) {
        struct loop_udp_send *send = first_send(udp);
        struct msghdr message = {
            .msg_name = send->address_size ? &send->address : NULL,
            .msg_namelen = send->address_size,
            .msg_iov = send->buffers.next,
            .msg_iovlen = send->buffers.count,
        };
        ssize_t sent = RETRY(sendmsg(udp->io.fd, &message, MSG_NOSIGNAL));

        if (sent == -EAGAIN)
            break;
        finish_first_send(udp, sent < 0 ? (int)sent : 0);
        loop__io_defer(udp->handle.loop, &udp->io);
    }
    if (list_empty(&udp->sends))
        loop__io_stop(udp->handle.loop, &udp->io, POLLOUT);
    else
        loop__io_start(udp->handle.loop, &udp->io, POLLOUT);
}

static void report_finished_sends(struct loop_udp *udp)
{
    struct loop_list batch;
    struct loop_list *link;

    list_move(&udp->finished_sends, &batch);
    while ((link = list_pop(&batch))) {
        struct loop_udp_send *send = container_of(link, struct loop_udp_send, link);

        END_REQUEST(send, send->status);
    }
}

static void fail_sends(struct loop_udp *udp, int status)
{
    while (!list_empty(&udp->sends))
        finish_first_send(udp, status);
    report_finished_sends(udp);
}

static void report_no_datagram(struct loop_udp *udp, int status, struct iovec buffer)
{
    CALL(udp->handle.loop, udp->on_receive, udp, status, buffer, NULL);
}

/* Returns whether there may be more. */
static bool receive_one(struct loop_udp *udp)
{
    struct iovec buffer = udp->on_alloc(&udp->handle, SUGGESTED_READ_SIZE);
    struct sockaddr_storage sender;
    socklen_t sender_size = sizeof(sender);
    ssize_t length;

    if (!is_active(&udp->handle)) {
        length = -EAGAIN;
    } else if (!buffer.iov_base || !buffer.iov_len) {
        loop_udp_receive_stop(udp);
        length = -ENOBUFS;
    } else {
        length = RETRY(recvfrom(udp->io.fd, buffer.iov_base, buffer.iov_len, MSG_TRUNC,
                                (struct sockaddr *)&sender, &sender_size));
    }
    if (length < 0) {
        report_no_datagram(udp, length == -EAGAIN ? 0 : (int)length, buffer);
        return false;
    }
    CALL(udp->handle.loop, udp->on_receive, udp, length, buffer, &sender);
    return is_active(&udp->handle);
}

static void udp_ready(struct loop_io *io, int events)
{
    struct loop_udp *udp = container_of(io, struct loop_udp, io);

    if (events < 0) {
        if (is_active(&udp->handle)) {
            loop_udp_receive_stop(udp);
            report_no_datagram(udp, events, (struct iovec){0});
        }
        fail_sends(udp, events);
        return;
    }
    if (events & POLLIN) {
        for (int calls = 1; receive_one(udp) && calls < MAX_CALLS_PER_TURN; calls++)
            continue;
    }
    if ((events & POLLOUT) && !is_closing(&udp->handle)) {
        send_queued(udp);
        report_finished_sends(udp);
    }
}

static void udp_close(struct loop_handle *handle)
{
    loop__io_close(handle->loop, &container_of(handle, struct loop_udp, handle)->io);
}

static void udp_finish(struct loop_handle *handle)
{
    fail_sends(container_of(handle, struct loop_udp, handle), -ECANCELED);
}

void loop_udp_init(struct loop *loop, struct loop_udp *udp)
{
    static const struct loop_handle_ops ops = {udp_close, udp_finish};

    loop__handle_init(loop, &udp->handle, LOOP_UDP, &ops, CALL_SITE);
    loop__io_init(&udp->io, udp_ready);
    list_init(&udp->sends);
    list_init(&udp->finished_sends);
    udp->queued_bytes = 0;
}

int loop_udp_open(struct loop_udp *udp, int fd)
{
    int error = loop__socket_expect_type(fd, SOCK_DGRAM);

    return error ? error : loop__adopt(&udp->handle, &udp->io, fd);
}

int loop_udp_bind(struct loop_udp *udp, const struct sockaddr_storage *address, unsigned flags)
{
    return loop__socket_bind(&udp->handle, &udp->io, SOCK_DGRAM, address, flags);
}

/* Makes sure that there is a socket to reach the address with, and returns the address's size. */
static int prepare_to_reach(struct loop_udp *udp, const struct sockaddr_storage *address)
{
    int size = loop__address_size(address);
    int error;

    if (size < 0)
        return size;
    error = loop__socket_ensure(&udp->handle, &udp->io, address->ss_family, SOCK_DGRAM);
    return error ? error : size;
}

int loop_udp_connect(struct loop_udp *udp, const struct sockaddr_storage *address)
{
    int size = prepare_to_reach(udp, address);

    return size < 0 ? size : RETRY(connect(udp->io.fd, (const struct sockaddr *)address, size));
}

int loop_udp_local_address(const struct loop_udp *udp, struct sockaddr_storage *address)
{
    return loop__socket_local_address(udp->io.fd, address);
}

int loop_udp_fd(const struct loop_udp *udp)
{
    return udp->io.fd < 0 ? -EBADF : udp->io.fd;
}

int loop_udp_receive_start(struct loop_udp *udp, loop_alloc_cb on_alloc,
                           loop_udp_receive_cb on_receive)
{
    if (!on_alloc || !on_receive || is_closing(&udp->handle))
        return -EINVAL;
    if (udp->io.fd < 0)
        return -EBADF;
    udp->on_alloc = on_alloc;
    udp->on_receive = on_receive;
    loop__io_start(udp->handle.loop, &udp->io, POLLIN);
    loop__handle_start(&udp->handle);
    return 0;
}

void loop_udp_receive_stop(struct loop_udp *udp)
{
    loop__io_stop(udp->handle.loop, &udp->io, POLLIN);
    loop__handle_stop(&udp->handle);
}

int loop_udp_send(struct loop_udp *udp, struct loop_udp_send *send, const struct iovec *buffers,
                  size_t count, const struct sockaddr_storage *address, loop_udp_send_cb callback)
{
    bool waits = !list_empty(&udp->sends);
    int address_size = address ? prepare_to_reach(udp, address) : 0;
    int error;

    if (address_size < 0)
        return address_size;
    if (udp->io.fd < 0)
        return -EBADF;
    error = loop__buffers_init(&send->buffers, buffers, count);
    if (error)
        return error;

    request_begin(udp->handle.loop, &send->request, LOOP_UDP_SEND);
    send->udp = udp;
    send->callback = callback;
    send->address_size = address_size;
    if (address)
        send->address = *address;
    udp->queued_bytes += loop__vector_size(buffers, count);
    list_append(&udp->sends, &send->link);
    if (!waits)
        send_queued(udp);
    return 0;
}
