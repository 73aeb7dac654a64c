/* SPDX-License-Identifier: MIT */
#include "zoo.h"

#include <netdb.h>
#include <sys/mman.h>
#include <sys/wait.h>

#include "support.h"

#define EVERYTHING ((1U << ZOO_CALLBACKS) - 1)

/* Returns from the function if the call fails. */
#define TRY(call)                                                                                  \
    do {                                                                                           \
        int error = (call);                                                                        \
        if (error < 0)                                                                             \
            return error;                                                                          \
    } while (0)

union any_handle {
    struct loop_handle handle;
    struct loop_stream stream;
    struct loop_timer timer;
    struct loop_hook hook;
    struct loop_async async;
    struct loop_poll poll;
    struct loop_tcp tcp;
    struct loop_pipe pipe;
    struct loop_tty tty;
    struct loop_udp udp;
    struct loop_signal signal;
    struct loop_process process;
    struct loop_fs_event fs_event;
    struct loop_fs_poll fs_poll;
};

static struct {
    struct loop loop;
    union any_handle *handles[HANDLE_TYPES];
    int fds[8]; /* ours to close */
    int fd_count;
    pid_t child;
    int trigger;
    int victim;
    unsigned seen; /* a bit for each callback that has come, or no longer can */
    int error;
    struct loop_tcp server, accepted;
    struct loop_hook disposable;
    struct loop_connect connect;
    struct loop_write write;
    struct loop_shutdown shutdown;
    struct loop_udp_send send;
    struct loop_work work;
    struct loop_fs fs;
    struct stat status;
    struct loop_getaddrinfo lookup;
} zoo;

/* A page each, so that a use after freeing faults even without a sanitizer. */
static union any_handle *new_handle(enum loop_handle_type type)
{
    zoo.handles[type] = mmap(NULL, sizeof(union any_handle), PROT_READ | PROT_WRITE,
                             MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    return zoo.handles[type];
}

static void retire_handle(struct loop_handle *handle)
{
    OK(mprotect(handle, sizeof(union any_handle), PROT_NONE));
}

static void close_victim(int type)
{
    OK(loop_handle_close(&zoo.handles[type]->handle, retire_handle));
    zoo.seen |= 1U << type;
    if (type == LOOP_TCP)
        zoo.seen |= 1U << ZOO_CONNECTION;
    if (type == LOOP_PIPE)
        zoo.seen |= 1U << ZOO_ALLOC;
}

static void saw(int callback, long status)
{
    if (status < 0 && status != -ECANCELED && status != LOOP_EOF && !zoo.error)
        zoo.error = (int)status;
    zoo.seen |= 1U << callback;
    if (callback != zoo.trigger)
        return;
    zoo.trigger = -1;
    for (int type = 0; type < HANDLE_TYPES; type++) {
        if (zoo.victim == type || zoo.victim == ZOO_EVERY_HANDLE)
            close_victim(type);
    }
}

static void saw_handle(struct loop_handle *handle, long status)
{
    assert_false(loop_handle_is_closing(handle));
    saw(handle->type, status);
}

static void saw_request(const struct loop_request *request, long status)
{
    assert_false(zoo.seen & 1U << (ZOO_FIRST_REQUEST + request->type));
    saw(ZOO_FIRST_REQUEST + request->type, status);
}

static void on_timer(struct loop_timer *timer)
{
    saw_handle(&timer->handle, 0);
}

static void on_hook(struct loop_hook *hook)
{
    loop_hook_stop(hook);
    saw_handle(&hook->handle, 0);
}

static void on_async(struct loop_async *async)
{
    saw_handle(&async->handle, 0);
}

static void on_poll(struct loop_poll *poll, int events)
{
    loop_poll_stop(poll);
    saw_handle(&poll->handle, events);
}

static struct iovec on_alloc(struct loop_handle *handle, size_t suggested_size)
{
    if (handle->type == LOOP_PIPE)
        saw(ZOO_ALLOC, 0);
    return lend_buffer(handle, suggested_size);
}

static void on_read(struct loop_stream *stream, ssize_t length, struct iovec buffer)
{
    if (length)
        saw_handle(&stream->handle, length);
}

static void on_datagram(struct loop_udp *udp, ssize_t length, struct iovec buffer,
                        const struct sockaddr_storage *sender)
{
    if (length)
        saw_handle(&udp->handle, length);
}

static void on_signal(struct loop_signal *signal, int number)
{
    saw_handle(&signal->handle, 0);
}

static void on_child_exit(struct loop_process *process, int exit_code, int signal)
{
    zoo.child = 0;
    saw_handle(&process->handle, exit_code);
}

static void on_fs_event(struct loop_fs_event *watch, const char *name, int changes)
{
    saw_handle(&watch->handle, changes & LOOP_FS_ENDED ? -ENOMEM : 0);
}

static void on_fs_poll(struct loop_fs_poll *watch, int status, const struct stat *before,
                       const struct stat *after)
{
    saw_handle(&watch->handle, 0);
}

static void on_connection(struct loop_stream *server, int status)
{
    if (status == 0)
        status = loop_stream_accept(server, &zoo.accepted.stream);
    if (status == 0)
        loop_stream_try_write(&zoo.accepted.stream, TEXT("x"), 1);
    saw(ZOO_CONNECTION, status);
}

static void on_disposed(struct loop_handle *handle)
{
    saw(ZOO_CLOSE, 0);
}

static void on_connect(struct loop_connect *connect, int status)
{
    saw_request(&connect->request, status);
}

static void on_write(struct loop_write *write, int status)
{
    saw_request(&write->request, status);
}

static void on_shutdown(struct loop_shutdown *shutdown, int status)
{
    saw_request(&shutdown->request, status);
}

static void on_send(struct loop_udp_send *send, int status)
{
    saw_request(&send->request, status);
}

static void do_nothing(struct loop_work *work)
{
}

static void on_work(struct loop_work *work, int status)
{
    saw_request(&work->request, status);
}

static void on_stat(struct loop_fs *fs, ssize_t result)
{
    saw_request(&fs->request, result);
}

static void on_lookup(struct loop_getaddrinfo *lookup, int status, struct addrinfo *addresses)
{
    if (addresses)
        freeaddrinfo(addresses);
    saw_request(&lookup->request, status);
}

static int keep_fd(int fd)
{
    return fd < 0 ? -errno : (zoo.fds[zoo.fd_count++] = fd);
}

static int start_simple_handles(void)
{
    TRY(loop_timer_init(&zoo.loop, &new_handle(LOOP_TIMER)->timer));
    TRY(loop_timer_start(&zoo.handles[LOOP_TIMER]->timer, on_timer, 0, 1));
    loop_idle_init(&zoo.loop, &new_handle(LOOP_IDLE)->hook);
    loop_prepare_init(&zoo.loop, &new_handle(LOOP_PREPARE)->hook);
    loop_check_init(&zoo.loop, &new_handle(LOOP_CHECK)->hook);
    for (int type = LOOP_IDLE; type <= LOOP_CHECK; type++)
        TRY(loop_hook_start(&zoo.handles[type]->hook, on_hook));
    TRY(loop_async_init(&zoo.loop, &new_handle(LOOP_ASYNC)->async, on_async));
    loop_async_send(&zoo.handles[LOOP_ASYNC]->async);
    loop_signal_init(&zoo.loop, &new_handle(LOOP_SIGNAL)->signal);
    TRY(loop_signal_start(&zoo.handles[LOOP_SIGNAL]->signal, SIGUSR2, on_signal));
    return raise(SIGUSR2);
}

static int start_ip(void)
{
    struct loop_tcp *tcp = &new_handle(LOOP_TCP)->tcp;
    struct loop_udp *udp = &new_handle(LOOP_UDP)->udp;
    struct iovec too_many_to_inline[] = {*TEXT("1"), *TEXT("2"), *TEXT("3"), *TEXT("4"),
                                         *TEXT("5")};
    struct sockaddr_storage any_port, address;

    loop_tcp_init(&zoo.loop, &zoo.server);
    loop_tcp_init(&zoo.loop, &zoo.accepted);
    loop_tcp_init(&zoo.loop, tcp);
    TRY(loop_address_parse(&any_port, "127.0.0.1", 0));
    TRY(loop_tcp_bind(&zoo.server, &any_port, 0));
    TRY(loop_stream_listen(&zoo.server.stream, 1, on_connection));
    TRY(loop_tcp_local_address(&zoo.server, &address));
    TRY(loop_tcp_connect(tcp, &zoo.connect, &address, on_connect));
    TRY(loop_stream_write(&tcp->stream, &zoo.write, too_many_to_inline, 5, on_write));
    TRY(loop_stream_shutdown(&tcp->stream, &zoo.shutdown, on_shutdown));
    TRY(loop_stream_read_start(&tcp->stream, on_alloc, on_read));

    loop_udp_init(&zoo.loop, udp);
    TRY(loop_udp_bind(udp, &any_port, 0));
    TRY(loop_udp_local_address(udp, &address));
    TRY(loop_udp_receive_start(udp, on_alloc, on_datagram));
    return loop_udp_send(udp, &zoo.send, too_many_to_inline, 5, &address, on_send);
}

static int start_local_streams(void)
{
    struct loop_pipe *pipe = &new_handle(LOOP_PIPE)->pipe;
    int master = keep_fd(posix_openpt(O_RDWR | O_NOCTTY));
    int terminal;
    int fds[2];

    TRY(master);
    OK(unlockpt(master));
    TRY(terminal = keep_fd(open(ptsname(master), O_RDWR | O_NOCTTY)));
    TRY(loop_tty_init(&zoo.loop, &new_handle(LOOP_TTY)->tty, terminal));
    TRY(loop_stream_read_start(&zoo.handles[LOOP_TTY]->stream, on_alloc, on_read));
    assert_int_equal(write(master, "x\n", 2), 2);

    TRY(socketpair(AF_UNIX, SOCK_STREAM, 0, fds) < 0 ? -errno : keep_fd(fds[1]));
    assert_int_equal(write(fds[1], "x", 1), 1);
    loop_pipe_init(&zoo.loop, pipe);
    OK(loop_pipe_open(pipe, fds[0]));
    TRY(loop_stream_read_start(&pipe->stream, on_alloc, on_read));
    TRY(loop_poll_init(&zoo.loop, &new_handle(LOOP_POLL)->poll, fds[1]));
    return loop_poll_start(&zoo.handles[LOOP_POLL]->poll, LOOP_WRITABLE, on_poll);
}

static int start_files_and_jobs(void)
{
    struct loop_spawn_options options = {(const char *[]){"true", NULL}, .on_exit = on_child_exit};
    struct addrinfo hints = {.ai_flags = AI_NUMERICHOST, .ai_family = AF_INET};

    TRY(loop_process_spawn(&zoo.loop, &new_handle(LOOP_PROCESS)->process, &options));
    zoo.child = zoo.handles[LOOP_PROCESS]->process.pid;
    loop_fs_event_init(&zoo.loop, &new_handle(LOOP_FS_EVENT)->fs_event);
    TRY(loop_fs_event_start(&zoo.handles[LOOP_FS_EVENT]->fs_event, ".", on_fs_event));
    OK(chmod(".", 0700));
    loop_fs_poll_init(&zoo.loop, &new_handle(LOOP_FS_POLL)->fs_poll);
    TRY(loop_fs_poll_start(&zoo.handles[LOOP_FS_POLL]->fs_poll, "missing", 1, on_fs_poll));

    TRY(loop_work_submit(&zoo.loop, &zoo.work, do_nothing, on_work));
    TRY(loop_fs_stat(&zoo.loop, &zoo.fs, ".", &zoo.status, on_stat));
    return loop_getaddrinfo(&zoo.loop, &zoo.lookup, "127.0.0.1", "1", &hints, on_lookup);
}

static int open_and_run(void)
{
    TRY(start_simple_handles());
    TRY(start_ip());
    TRY(start_local_streams());
    TRY(start_files_and_jobs());
    loop_idle_init(&zoo.loop, &zoo.disposable);
    OK(loop_handle_close(&zoo.disposable.handle, on_disposed));

    while (!zoo.error && (zoo.seen != EVERYTHING || zoo.trigger >= 0))
        assert_int_equal(loop_run(&zoo.loop, LOOP_RUN_ONCE), 1);
    return zoo.error;
}

static void close_handle(struct loop_handle *handle, void *context)
{
    loop_handle_close(handle, NULL);
}

int visit_zoo(int trigger, int victim)
{
    int result;

    zoo = (typeof(zoo)){.trigger = trigger, .victim = victim};
    TRY(loop_init(&zoo.loop));
    result = open_and_run();

    zoo.trigger = -1;
    loop_walk(&zoo.loop, close_handle, NULL);
    OK(loop_run(&zoo.loop, LOOP_RUN_DEFAULT));
    OK(loop_close(&zoo.loop));
    if (zoo.child)
        assert_int_equal(waitpid(zoo.child, NULL, 0), zoo.child);
    while (zoo.fd_count)
        OK(close(zoo.fds[--zoo.fd_count]));
    for (int type = 0; type < HANDLE_TYPES; type++) {
        if (zoo.handles[type])
            OK(munmap(zoo.handles[type], sizeof(union any_handle)));
    }
    return result;
}
