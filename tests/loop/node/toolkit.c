/* SPDX-License-Identifier: MIT */
#include "toolkit.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

struct loop_runtime runtime;

static struct closure {
    union {
        struct loop_task task;
        struct loop_timer timer;
        struct loop_pipe pipe;
        struct loop_process process;
    };
    action callback;
    const char *word;
} closures[2048];

static struct closure *enclose(action callback, const char *word)
{
    static size_t used;

    must(used < sizeof(closures) / sizeof(closures[0]) ? 0 : -ENOMEM);
    closures[used] = (struct closure){.callback = callback, .word = word};
    return &closures[used++];
}

void say(const char *word)
{
    puts(word);
}

void compute(uint64_t ms)
{
    for (uint64_t end_ns = loop_clock_ns() + ms * 1000000; loop_clock_ns() < end_ns;)
        continue;
}

int must(long status)
{
    if (status < 0) {
        fprintf(stderr, "%s\n", loop_strerror((int)status));
        exit(EXIT_FAILURE);
    }
    return (int)status;
}

static void on_task(struct loop_task *task)
{
    struct closure *closure = (struct closure *)task;

    closure->callback(closure->word);
}

static void on_timer(struct loop_timer *timer)
{
    on_task(&((struct closure *)timer)->task);
}

void later(typeof(loop_next_tick) *queue, action callback, const char *word)
{
    queue(&runtime, &enclose(callback, word)->task, on_task);
}

struct loop_timer *set_timeout(action callback, const char *word, uint64_t delay_ms)
{
    struct loop_timer *timer = &enclose(callback, word)->timer;

    must(loop_timer_init(&runtime.loop, timer));
    must(loop_timer_start(timer, on_timer, delay_ms ? delay_ms : 1, 0));
    return timer;
}

static struct iovec lend_buffer(struct loop_handle *handle, size_t suggested_size)
{
    static char text[64];

    return (struct iovec){text, sizeof(text) - 1};
}

static void on_read(struct loop_stream *stream, ssize_t length, struct iovec buffer)
{
    const struct closure *closure = stream->handle.data;

    if (length != LOOP_EOF && must(length) > 0) {
        ((char *)buffer.iov_base)[length] = '\0';
        closure->callback(buffer.iov_base);
    }
}

void on_data(struct loop_stream *stream, action callback)
{
    stream->handle.data = enclose(callback, NULL);
    must(loop_stream_read_start(stream, lend_buffer, on_read));
}

struct loop_pipe *open_pipe(int fd)
{
    struct loop_pipe *pipe = &enclose(NULL, NULL)->pipe;

    loop_pipe_init(&runtime.loop, pipe);
    must(loop_pipe_open(pipe, fd));
    return pipe;
}

struct loop_pipe *connect_to(action callback)
{
    struct loop_pipe *reader;
    int fds[2];

    must(socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, fds) < 0 ? -errno : 0);
    reader = open_pipe(fds[0]);
    on_data(&reader->stream, callback);
    loop_handle_unref(&reader->handle);
    return open_pipe(fds[1]);
}

void send_word(struct loop_stream *stream, const char *word)
{
    must(loop_stream_try_write(stream, TEXT(word), 1));
}

void spawn(const char *const *arguments, int fd)
{
    struct loop_spawn_options options = {arguments, .fds = (int[]){0, 1, 2, fd}, .fd_count = 4};

    must(loop_process_spawn(&runtime.loop, &enclose(NULL, NULL)->process, &options));
}
