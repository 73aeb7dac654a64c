/* SPDX-License-Identifier: MIT */
/* Reading a stream into buffers that the user lends. */
#include <string.h>

#include "net.h"

int loop_stream_read_start(struct loop_stream *stream, loop_alloc_cb on_alloc, loop_read_cb on_read)
{
    if (!on_alloc || !on_read || is_closing(&stream->handle))
        return -EINVAL;
    if (!(stream->handle.flags & STREAM_READABLE))
        return -ENOTCONN;
    stream->on_alloc = on_alloc;
    stream->on_read = on_read;
    loop__io_start(stream->handle.loop, &stream->io, POLLIN);
    loop__handle_start(&stream->handle);
    return 0;
}

void loop_stream_read_stop(struct loop_stream *stream)
{
    if (stream->on_connection)
        return;
    loop__io_stop(stream->handle.loop, &stream->io, POLLIN);
    loop__handle_stop(&stream->handle);
}

void loop__stream_end_reading(struct loop_stream *stream, int status, struct iovec buffer)
{
    loop_stream_read_stop(stream);
    CALL(stream->handle.loop, stream->on_read, stream, status, buffer);
}

/* Keeps the first descriptor of a message. Padding leaves room for a second, which is closed. */
static void keep_passed_fd(struct loop_stream *stream, const struct cmsghdr *header)
{
    size_t count = (header->cmsg_len - CMSG_LEN(0)) / sizeof(int);

    while (count--) {
        loop__stream_drop_received(stream);
        memcpy(&stream->received_fd, CMSG_DATA(header) + count * sizeof(int), sizeof(int));
    }
}

static ssize_t receive_with_fd(struct loop_stream *stream, struct iovec buffer)
{
    union fd_message control;
    struct msghdr message = {
        .msg_iov = &buffer,
        .msg_iovlen = 1,
        .msg_control = &control,
        .msg_controllen = sizeof(control),
    };
    ssize_t length = RETRY(recvmsg(stream->io.fd, &message, MSG_CMSG_CLOEXEC));
    const struct cmsghdr *header = length > 0 ? CMSG_FIRSTHDR(&message) : NULL;

    if (header && header->cmsg_level == SOL_SOCKET && header->cmsg_type == SCM_RIGHTS)
        keep_passed_fd(stream, header);
    return length;
}

static ssize_t read_once(struct loop_stream *stream, struct iovec buffer)
{
    ssize_t length;

    if (!buffer.iov_base || !buffer.iov_len)
        return -ENOBUFS;

    /* recv() is quicker than read(), which goes through the checks that files need. */
    if (stream->handle.type == LOOP_TCP)
        length = RETRY(recv(stream->io.fd, buffer.iov_base, buffer.iov_len, 0));
    else if (stream->handle.flags & STREAM_SOCKET)
        length = receive_with_fd(stream, buffer);
    else
        length = RETRY(read(stream->io.fd, buffer.iov_base, buffer.iov_len));

    /* EIO is how a terminal says that its other side has gone. */
    if (length == 0 || (length == -EIO && stream->handle.type == LOOP_TTY))
        return LOOP_EOF;
    return length == -EAGAIN ? 0 : length;
}

void loop__stream_read(struct loop_stream *stream)
{
    struct loop_handle *handle = &stream->handle;
    int calls = handle->flags & STREAM_BLOCKING ? 1 : MAX_CALLS_PER_TURN;

    while (calls-- && is_active(handle)) {
        struct iovec buffer = stream->on_alloc(handle, SUGGESTED_READ_SIZE);

        /* If lending it stopped or closed the stream, the buffer must still go back. */
        ssize_t length = is_active(handle) ? read_once(stream, buffer) : 0;

        if (length < 0) {
            loop__stream_end_reading(stream, (int)length, buffer);
            return;
        }
        CALL(handle->loop, stream->on_read, stream, length, buffer);
        loop__stream_drop_received(stream);

        /* After a short read, another would most likely just say EAGAIN. */
        if ((size_t)length < buffer.iov_len)
            return;
    }
}

int loop_pipe_take_fd(struct loop_pipe *pipe)
{
    int fd = pipe->stream.received_fd;

    if (fd < 0 || pipe->stream.on_connection)
        return -EAGAIN;
    pipe->stream.received_fd = -1;
    return fd;
}
