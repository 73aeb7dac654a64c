// SPDX-License-Identifier: MIT
/* Is held by one libloop handle or request of each kind. It runs in a directory that has "fifo". */
#include <fcntl.h>
#include <loop.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "every.h"

CALLBACK(on_timer, struct loop_timer *timer)
CALLBACK(on_decoy, struct loop_timer *timer)
CALLBACK(on_prepare, struct loop_hook *hook)
CALLBACK(on_check, struct loop_hook *hook)
CALLBACK(on_async, struct loop_async *async)
CALLBACK(on_poll, struct loop_poll *poll, int events)
CALLBACK(on_signal, struct loop_signal *signal, int number)
CALLBACK(on_child_exit, struct loop_process *process, int status, int signal)
CALLBACK(on_change, struct loop_fs_event *watch, const char *name, int changes)
CALLBACK(on_stat_change, struct loop_fs_poll *watch, int status, const struct stat *old,
         const struct stat *now)
CALLBACK(on_connection, struct loop_stream *server, int status)
CALLBACK(on_read, struct loop_stream *stream, ssize_t length, struct iovec buffer)
CALLBACK(on_datagram, struct loop_udp *udp, ssize_t length, struct iovec buffer,
         const struct sockaddr_storage *sender)
CALLBACK(on_written, struct loop_write *write, int status)
CALLBACK(on_shutdown, struct loop_shutdown *shutdown, int status)
CALLBACK(on_open, struct loop_fs *fs, ssize_t result)
CALLBACK(on_resolved, struct loop_getaddrinfo *lookup, int status, struct addrinfo *addresses)
CALLBACK(on_message, struct loop_port *port, struct loop_message *message)

static struct iovec on_alloc(struct loop_handle *handle, size_t size)
{
    return (struct iovec){0};
}

static void wait_forever(struct loop_work *work)
{
    for (;;)
        pause();
}

static void start_sockets(struct loop *loop)
{
    static struct loop_tcp server;
    static struct loop_udp udp;
    static struct loop_pipe pipe;
    static struct loop_poll poll;
    static struct loop_write write;
    static struct loop_shutdown shutdown;
    struct sockaddr_storage address;
    int pair[2];

    loop_address_parse(&address, "127.0.0.1", 0);
    loop_tcp_init(loop, &server);
    loop_tcp_bind(&server, &address, 0);
    loop_stream_listen(&server.stream, 1, on_connection);
    loop_udp_init(loop, &udp);
    loop_udp_bind(&udp, &address, 0);
    loop_udp_receive_start(&udp, on_alloc, on_datagram);

    socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, pair);
    loop_pipe_init(loop, &pipe);
    loop_pipe_open(&pipe, pair[0]);
    loop_stream_read_start(&pipe.stream, on_alloc, on_read);
    loop_stream_write(&pipe.stream, &write, &(struct iovec){unread, sizeof(unread)}, 1, on_written);
    loop_stream_shutdown(&pipe.stream, &shutdown, on_shutdown);
    loop_poll_init(loop, &poll, pair[1]);
    loop_poll_start(&poll, LOOP_PRIORITY, on_poll);
}

static void start_the_rest(struct loop *loop)
{
    static struct loop_hook prepare;
    static struct loop_hook check;
    static struct loop_async async;
    static struct loop_signal signal;
    static struct loop_process child;
    static struct loop_fs_event watch;
    static struct loop_fs_poll stat_watch;
    const char *const command[] = {"sleep", "600", NULL};

    loop_prepare_init(loop, &prepare);
    loop_hook_start(&prepare, on_prepare);
    loop_check_init(loop, &check);
    loop_hook_start(&check, on_check);
    loop_async_init(loop, &async, on_async);
    loop_signal_init(loop, &signal);
    loop_signal_start(&signal, SIGUSR2, on_signal);
    loop_process_spawn(
        loop, &child, &(struct loop_spawn_options){.arguments = command, .on_exit = on_child_exit});
    loop_fs_event_init(loop, &watch);
    loop_fs_event_start(&watch, "/usr", on_change);
    loop_fs_poll_init(loop, &stat_watch);
    loop_fs_poll_start(&stat_watch, "/etc", HOUR_MS, on_stat_change);
}

/* With two threads, the last of these stays in the queue. */
static void start_jobs(struct loop *loop)
{
    static struct loop_work work;
    static struct loop_fs open;
    static struct loop_getaddrinfo lookup;

    loop_work_submit(loop, &work, wait_forever, NULL);
    loop_fs_open(loop, &open, "fifo", O_RDONLY, 0, on_open);
    loop_getaddrinfo(loop, &lookup, "localhost", NULL, NULL, on_resolved);
}

static void run_worker(struct loop_runtime *runtime, struct loop_port *port)
{
    loop_port_start(port, on_message);
    puts("ready");
    fflush(stdout);
}

int main(int argc, char **argv)
{
    static struct loop loop;
    static struct loop_timer timer;
    static struct loop_timer decoy;
    static struct loop_worker worker;

    if (argc < 2 || chdir(argv[1]) || setenv("LOOP_THREADPOOL_SIZE", "2", 1) || loop_init(&loop))
        return EXIT_FAILURE;
    loop_timer_init(&loop, &timer);
    loop_timer_start(&timer, on_timer, HOUR_MS, HOUR_MS);
    loop_timer_init(&loop, &decoy);
    loop_timer_start(&decoy, on_decoy, HOUR_MS, 0);
    loop_handle_unref(&decoy.handle);
    start_sockets(&loop);
    start_the_rest(&loop);
    start_jobs(&loop);
    loop_worker_start(&loop, &worker, run_worker, NULL);
    return loop_run(&loop, LOOP_RUN_DEFAULT);
}
