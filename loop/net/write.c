/* SPDX-License-Identifier: MIT */
/* A stream's write queue, and the shutdown that waits at its end. */
#include <limits.h>
#include <string.h>

#include "net.h"

static ssize_t send_vector(int socket, const struct iovec *vector, size_t count, int passed_fd)
{
    struct msghdr message = {.msg_iov = (struct iovec *)vector, .msg_iovlen = count};
    union fd_message control;

    if (passed_fd >= 0) {
        memset(&control, 0, sizeof(control));
        control.header.cmsg_len = CMSG_LEN(sizeof(int));
        control.header.cmsg_level = SOL_SOCKET;
        control.header.cmsg_type = SCM_RIGHTS;
        memcpy(CMSG_DATA(&control.header), &passed_fd, sizeof(int));
        message.msg_control = &control;
        message.msg_controllen = sizeof(control);
    } else if (count == 1) {
        return RETRY(send(socket, vector->iov_base, vector->iov_len, MSG_NOSIGNAL));
    }
    return RETRY(sendmsg(socket, &message, MSG_NOSIGNAL));
}

/* A FIFO has no MSG_NOSIGNAL, and how the process treats SIGPIPE is not ours to change. */
static ssize_t write_without_sigpipe(int fd, const struct iovec *vector, size_t count)
{
    sigset_t sigpipe;
    sigset_t mask;
    ssize_t written;

    sigemptyset(&sigpipe);
    sigaddset(&sigpipe, SIGPIPE);
    pthread_sigmask(SIG_BLOCK, &sigpipe, &mask);
    written = RETRY(writev(fd, vector, (int)count));
    if (written == -EPIPE)
        sigtimedwait(&sigpipe, NULL, &(struct timespec){0});
    pthread_sigmask(SIG_SETMASK, &mask, NULL);
    return written;
}

static ssize_t write_once(const struct loop_stream *stream, const struct iovec *vector,
                          size_t count, int passed_fd)
{
    if (count > IOV_MAX)
        count = IOV_MAX;
    if (stream->handle.flags & STREAM_SOCKET)
        return send_vector(stream->io.fd, vector, count, passed_fd);
    return write_without_sigpipe(stream->io.fd, vector, count);
}

static struct loop_write *first_write(const struct loop_stream *stream)
{
    return container_of(stream->writes.next, struct loop_write, link);
}

static void finish_first_write(struct loop_stream *stream, int status)
{
    struct loop_write *request = first_write(stream);

    stream->queued_bytes -= loop__vector_size(request->buffers.next, request->buffers.count);
    loop__buffers_free(&request->buffers);
    request->status = status;
    list_append(&stream->finished_writes, list_pop(&stream->writes));
}

/* Hands the kernel what it will take, and watches for room if that is not everything. */
static void write_queued(struct loop_stream *stream)
{
    for (int calls = 0; calls < MAX_CALLS_PER_TURN && !list_empty(&stream->writes); calls++) {
        struct loop_write *request = first_write(stream);
        struct loop_buffers *buffers = &request->buffers;
        ssize_t written = write_once(stream, buffers->next, buffers->count, request->passed_fd);

        if (written == -EAGAIN)
            break;
        if (written >= 0) {
            request->passed_fd = written ? -1 : request->passed_fd;
            stream->queued_bytes -= written;
            loop__buffers_consume(buffers, written);
        }
        if (written < 0 || !buffers->count) {
            finish_first_write(stream, written < 0 ? (int)written : 0);
            loop__io_defer(stream->handle.loop, &stream->io);
        }
    }
    if (list_empty(&stream->writes))
        loop__io_stop(stream->handle.loop, &stream->io, POLLOUT);
    else
        loop__io_start(stream->handle.loop, &stream->io, POLLOUT);
}

static void report_finished_writes(struct loop_stream *stream)
{
    struct loop_list batch;
    struct loop_list *link;

    list_move(&stream->finished_writes, &batch);
    while ((link = list_pop(&batch))) {
        struct loop_write *request = container_of(link, struct loop_write, link);

        END_REQUEST(request, request->status);
    }
}

static void end_shutdown(struct loop_stream *stream, int status)
{
    struct loop_shutdown *request = stream->shutdown;

    stream->shutdown = NULL;
    END_REQUEST(request, status);
}

static bool is_shutdown_next(const struct loop_stream *stream)
{
    return stream->shutdown && list_empty(&stream->writes) && list_empty(&stream->finished_writes);
}

void loop__stream_flush(struct loop_stream *stream)
{
    write_queued(stream);
    report_finished_writes(stream);
    if (!is_shutdown_next(stream))
        return;
    if (is_closing(&stream->handle))
        end_shutdown(stream, -ECANCELED);
    else
        end_shutdown(stream, or_errno(shutdown(stream->io.fd, SHUT_WR)));
}

void loop__stream_fail_writes(struct loop_stream *stream, int status)
{
    while (!list_empty(&stream->writes))
        finish_first_write(stream, status);
    report_finished_writes(stream);
    if (is_shutdown_next(stream))
        end_shutdown(stream, status);
}

static int check_writable(const struct loop_stream *stream)
{
    if (stream->io.fd < 0)
        return -EBADF;
    return stream->handle.flags & STREAM_WRITABLE ? 0 : -EPIPE;
}

static bool must_wait(const struct loop_stream *stream)
{
    return stream->connect || !list_empty(&stream->writes);
}

static int queue_write(struct loop_stream *stream, struct loop_write *write,
                       const struct iovec *buffers, size_t count, int passed_fd,
                       loop_write_cb callback)
{
    bool waits = must_wait(stream);
    int error = check_writable(stream);

    if (!error)
        error = loop__buffers_init(&write->buffers, buffers, count);
    if (error)
        return error;

    request_begin(stream->handle.loop, &write->request, LOOP_WRITE);
    write->stream = stream;
    write->callback = callback;
    write->passed_fd = passed_fd;
    stream->queued_bytes += loop__vector_size(buffers, count);
    list_append(&stream->writes, &write->link);
    if (!waits)
        write_queued(stream);
    return 0;
}

int loop_stream_write(struct loop_stream *stream, struct loop_write *write,
                      const struct iovec *buffers, size_t count, loop_write_cb callback)
{
    return queue_write(stream, write, buffers, count, -1, callback);
}

int loop_pipe_write_fd(struct loop_pipe *pipe, struct loop_write *write,
                       const struct iovec *buffers, size_t count, int fd, loop_write_cb callback)
{
    if (fd < 0)
        return -EBADF;
    if (!(pipe->handle.flags & STREAM_SOCKET))
        return -ENOTSOCK;
    if (!buffers || !loop__vector_size(buffers, count))
        return -EINVAL;
    return queue_write(&pipe->stream, write, buffers, count, fd, callback);
}

ssize_t loop_stream_try_write(struct loop_stream *stream, const struct iovec *buffers, size_t count)
{
    int error = check_writable(stream);

    if (error)
        return error;
    if (!buffers || !count)
        return -EINVAL;
    return must_wait(stream) ? -EAGAIN : write_once(stream, buffers, count, -1);
}

int loop_stream_shutdown(struct loop_stream *stream, struct loop_shutdown *shutdown,
                         loop_shutdown_cb callback)
{
    if (check_writable(stream) < 0 || stream->shutdown)
        return -ENOTCONN;
    if (!(stream->handle.flags & STREAM_SOCKET))
        return -ENOTSOCK;

    request_begin(stream->handle.loop, &shutdown->request, LOOP_SHUTDOWN);
    shutdown->stream = stream;
    shutdown->callback = callback;
    stream->shutdown = shutdown;
    stream->handle.flags &= ~STREAM_WRITABLE;
    if (!must_wait(stream))
        loop__io_defer(stream->handle.loop, &stream->io);
    return 0;
}
