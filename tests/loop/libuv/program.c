/* SPDX-License-Identifier: MIT */
/*
 * A random program, compiled once for each library. Every callback traces itself and then does a
 * few random things, so a difference of order changes all that follows.
 *
 * Comments that begin with "Undefined" mark what libuv leaves open, and programs therefore avoid.
 */
#include "program.h"

#include <stdlib.h>
#include <sys/eventfd.h>
#include <sys/socket.h>
#include <unistd.h>

#include "../../../tools/loop-bench/either_loop.h"

#define CALLBACK_BUDGET 120
#define MAX_REQUESTS    1024
#define SOCKET_BUFFER   8192
#define COUNT(array)    (sizeof(array) / sizeof((array)[0]))

enum kind {
    TIMER,
    IDLE,
    PREPARE,
    CHECK,
    ASYNC,
    POLL,
    STREAM
};

static const char *const kind_names[] = {"timer", "idle", "prepare", "check",
                                         "async", "poll", "stream"};

/* Undefined: the order of different async handles. So there is one. Streams come in pairs. */
static const enum kind kinds[] = {STREAM,  STREAM, STREAM, STREAM, TIMER, TIMER,
                                  TIMER,   TIMER,  TIMER,  IDLE,   IDLE,  PREPARE,
                                  PREPARE, CHECK,  CHECK,  ASYNC,  POLL,  POLL};

static struct actor {
    union {
        uv_handle_t handle;
        uv_timer_t timer;
        uv_idle_t idle;
        uv_prepare_t prepare;
        uv_check_t check;
        uv_async_t async;
        uv_poll_t poll;
        uv_pipe_t pipe;
        uv_stream_t stream;
    };
    uv_shutdown_t shutdown;
    enum {
        ABSENT,
        OPEN,
        CLOSING
    } state;
    enum kind kind;
    int fd;
    int open_writes;
    bool reading;
    bool shut;
    bool wrote_when_broken;
} actors[COUNT(kinds)];

static union {
    uv_write_t write;
    uv_work_t work;
} requests[MAX_REQUESTS];

static uv_loop_t loop;
static uv_poll_t rescue;

static struct {
    unsigned seed;
    unsigned cast; /* a bit for each actor that takes part: small casts often let the loop die */
    bool uses_pool;
    int budget;
    size_t requests;
    bool in_timer;
    const struct actor *in_write_of;
} run;

static unsigned pick(unsigned choices)
{
    return (unsigned)rand_r(&run.seed) / 16 % choices;
}

static int id(const void *handle)
{
    return (int)((const struct actor *)handle - actors);
}

static const struct actor *peer_of(const struct actor *stream)
{
    return &actors[id(stream) ^ 1];
}

static bool is_broken(const struct actor *stream)
{
    return peer_of(stream)->fd < 0;
}

static void act(void);

static void called(const char *what, int number, long detail)
{
    trace("%s %d (%ld) at %lu", what, number, detail, (unsigned long)uv_now(&loop));
    run.budget--;
    act();
}

static void on_timer(uv_timer_t *timer)
{
    run.in_timer = true;
    called("timer", id(timer), 0);
    run.in_timer = false;
}

static void on_idle(uv_idle_t *idle)
{
    called("idle", id(idle), 0);
}

static void on_prepare(uv_prepare_t *prepare)
{
    called("prepare", id(prepare), 0);
}

static void on_check(uv_check_t *check)
{
    called("check", id(check), 0);
}

static void on_async(uv_async_t *async)
{
    called("async", id(async), 0);
}

static void on_poll(uv_poll_t *poll, int status, int events)
{
    eventfd_t count;

    if (pick(2))
        eventfd_read(actors[id(poll)].fd, &count);
    called("poll", id(poll), status ? status : events == UV_READABLE);
}

static void on_rescue(uv_poll_t *poll, int status, int events)
{
    eventfd_t count;

    (void)poll;
    eventfd_read(world_rescue_fd, &count);
    called("rescue", status, events);
}

static void on_close(uv_handle_t *handle)
{
    actors[id(handle)].state = ABSENT;
    called("closed", id(handle), 0);
}

static void close_actor(struct actor *actor)
{
    if (actor->state != OPEN)
        return;
    actor->state = CLOSING;
    if (actor->kind == STREAM)
        actor->fd = -1;
    uv_close(&actor->handle, on_close);
}

static void on_alloc(uv_handle_t *handle, size_t suggested_size, uv_buf_t *buffer)
{
    static char bytes[3000];

    (void)handle;
    (void)suggested_size;
    *buffer = (uv_buf_t){.base = bytes, .len = sizeof(bytes)};
}

static void on_read(uv_stream_t *stream, ssize_t length, const uv_buf_t *buffer)
{
    struct actor *actor = &actors[id(stream)];

    (void)buffer;
    if (length < 0)
        actor->reading = false;

    /* Undefined: the use of a stream after a read error. */
    if (length < 0 && length != UV_EOF)
        close_actor(actor);
    called(length == UV_EOF ? "eof" : "read", id(stream), length == UV_EOF ? 0 : length);
}

static struct actor *writer_of[MAX_REQUESTS];

static int request_id(const void *request)
{
    return (int)((const typeof(requests[0]) *)request - requests);
}

static void on_write(uv_write_t *write, int status)
{
    writer_of[request_id(write)]->open_writes--;
    run.in_write_of = writer_of[request_id(write)];
    called("written", request_id(write), status);
    run.in_write_of = NULL;
}

static void on_shutdown(uv_shutdown_t *shutdown, int status)
{
    called("shut", (int)(((char *)shutdown - (char *)actors) / sizeof(*actors)), status);
}

static void do_nothing(uv_work_t *work)
{
    (void)work;
}

static void on_work(uv_work_t *work, int status)
{
    called("worked", request_id(work), status);
}

/* The pool has one thread, so a second job ends only after the first has been handed back. */
static void submit_and_let_finish(void)
{
    static uv_loop_t side_loop;
    static bool has_side_loop;
    uv_work_t fence;

    trace("  submit %zu", run.requests);
    uv_queue_work(&loop, &requests[run.requests++].work, do_nothing, on_work);
    if (!has_side_loop)
        has_side_loop = uv_loop_init(&side_loop) == 0;
    world_is_real = true;
    uv_queue_work(&side_loop, &fence, do_nothing, NULL);
    uv_run(&side_loop, UV_RUN_DEFAULT);
    world_is_real = false;
}

static void open_actor(struct actor *actor)
{
    switch (actor->kind) {
    case TIMER:
        uv_timer_init(&loop, &actor->timer);
        break;
    case IDLE:
        uv_idle_init(&loop, &actor->idle);
        break;
    case PREPARE:
        uv_prepare_init(&loop, &actor->prepare);
        break;
    case CHECK:
        uv_check_init(&loop, &actor->check);
        break;
    case ASYNC:
        uv_async_init(&loop, &actor->async, on_async);
        break;
    case POLL:
        uv_poll_init(&loop, &actor->poll, actor->fd);
        break;
    case STREAM:
        if (actor->fd < 0)
            return;
        uv_pipe_init(&loop, &actor->pipe, false);
        uv_pipe_open(&actor->pipe, actor->fd);
        break;
    }
    actor->state = OPEN;
}

static int start(struct actor *actor)
{
    unsigned repeat_ms = pick(3) ? 0 : pick(6);

    switch (actor->kind) {
    case TIMER:
        return uv_timer_start(&actor->timer, on_timer, pick(6), repeat_ms);
    case IDLE:
        return uv_idle_start(&actor->idle, on_idle);
    case PREPARE:
        return uv_prepare_start(&actor->prepare, on_prepare);
    case CHECK:
        return uv_check_start(&actor->check, on_check);
    case POLL:
        /* Undefined: whether changing an active poll handle drops an event already fetched. */
        uv_poll_stop(&actor->poll);
        return uv_poll_start(&actor->poll, pick(4) ? UV_READABLE : UV_WRITABLE, on_poll);
    case STREAM:
        if (actor->reading)
            return 0;
        actor->reading = true;
        return uv_read_start(&actor->stream, on_alloc, on_read);
    default:
        return 0;
    }
}

static int stop(struct actor *actor)
{
    switch (actor->kind) {
    case TIMER:
        uv_timer_stop(&actor->timer);
        break;
    case IDLE:
        uv_idle_stop(&actor->idle);
        break;
    case PREPARE:
        uv_prepare_stop(&actor->prepare);
        break;
    case CHECK:
        uv_check_stop(&actor->check);
        break;
    case POLL:
        uv_poll_stop(&actor->poll);
        break;
    case STREAM:
        uv_read_stop(&actor->stream);
        actor->reading = false;
        break;
    default:
        break;
    }
    return 0;
}

static int write_some(struct actor *actor)
{
    static char bytes[3 * SOCKET_BUFFER];
    uv_buf_t buffer = {.base = bytes, .len = pick(5) ? 1 + pick(100) : sizeof(bytes)};
    int status;

    /* Undefined: how soon the writes behind a failed one fail. So at most one is doomed. */
    if (is_broken(actor) && actor->open_writes)
        return 0;
    actor->wrote_when_broken = is_broken(actor);
    writer_of[run.requests] = actor;
    status = uv_write(&requests[run.requests++].write, &actor->stream, &buffer, 1, on_write);
    actor->open_writes += status == 0;
    return status;
}

static int send_to(struct actor *actor)
{
    if (actor->kind == ASYNC)
        uv_async_send(&actor->async);
    if (actor->kind == POLL)
        return eventfd_write(actor->fd, 1);
    return actor->kind == STREAM ? write_some(actor) : start(actor);
}

static int toggle_ref(struct actor *actor)
{
    if (uv_has_ref(&actor->handle))
        uv_unref(&actor->handle);
    else
        uv_ref(&actor->handle);
    return uv_has_ref(&actor->handle);
}

static int end(struct actor *actor)
{
    if (actor->kind == STREAM && peer_of(actor)->open_writes > 1)
        return 0;
    if (actor->kind != STREAM || actor->shut || pick(3) == 0) {
        close_actor(actor);
        return 0;
    }
    /* Undefined: from a write's callback, libuv may shut down before other writes call back. */
    if (run.in_write_of == actor)
        return 0;
    actor->shut = true;
    return uv_shutdown(&actor->shutdown, &actor->stream, on_shutdown);
}

static const struct action {
    const char *name;
    int (*perform)(struct actor *actor);
} actions[] = {
    {"start", start},  {"start", start},  {"start", start},  {"start", start},
    {"stop", stop},    {"stop", stop},    {"stop", stop},    {"ref", toggle_ref},
    {"send", send_to}, {"send", send_to}, {"send", send_to}, {"end", end},
};

static void observe(struct actor *actor)
{
    /* Undefined: whether timers that are due look active. It changed in libuv 1.48. */
    if (run.in_timer)
        return;
    trace("    alive %d, active %d", !!uv_loop_alive(&loop), !!uv_is_active(&actor->handle));
    if (actor->kind == TIMER && uv_is_active(&actor->handle))
        trace("    due in %lu", (unsigned long)uv_timer_get_due_in(&actor->timer));
    if (actor->kind == STREAM && actor->state == OPEN && !is_broken(actor))
        trace("    queued %zu", uv_stream_get_write_queue_size(&actor->stream));
}

static void act_on_handle(void)
{
    const struct action *action = &actions[pick(COUNT(actions))];
    struct actor *actor;

    do
        actor = &actors[pick(COUNT(actors))];
    while (!(run.cast >> id(actor) & 1));

    /* Undefined: the order of an async handle and the pool. So a program has one or the other. */
    if (actor->kind == ASYNC && run.uses_pool) {
        submit_and_let_finish();
        return;
    }
    if (actor->state == ABSENT)
        open_actor(actor);
    if (actor->state != OPEN)
        return;
    trace("  %s %s %d = %d", action->name, kind_names[actor->kind], id(actor),
          action->perform(actor));
    observe(actor);
}

static void act(void)
{
    if (run.budget <= 0) {
        for (size_t i = 0; i < COUNT(actors); i++)
            close_actor(&actors[i]);
        return;
    }
    for (unsigned count = pick(4); count > 0; count--) {
        unsigned roll = pick(40);

        if (roll == 0) {
            trace("  stop the loop");
            uv_stop(&loop);
        } else if (roll < 4) {
            /* Undefined: when a loop reads the clock for itself. */
            world_ms += 1 + pick(3);
            uv_update_time(&loop);
        } else {
            act_on_handle();
        }
    }
}

/* Undefined: libuv leaves a stream in epoll after losing interest, and may use what that finds. */
static bool is_unwanted_stream(int fd)
{
    for (struct actor *actor = actors; actor->kind == STREAM; actor++) {
        if (actor->fd == fd)
            return !actor->reading &&
                   (actor->wrote_when_broken || !uv_stream_get_write_queue_size(&actor->stream));
    }
    return false;
}

/* Before the loop is made, so that its own descriptors have the higher numbers in both. */
static void open_descriptors(void)
{
    const int buffer_size = SOCKET_BUFFER;
    int pair[2] = {-1, -1};

    for (size_t i = 0; i < COUNT(actors); i++) {
        actors[i] = (struct actor){.kind = kinds[i], .fd = -1};
        if (kinds[i] == POLL)
            actors[i].fd = eventfd(0, EFD_NONBLOCK);
        if (kinds[i] != STREAM)
            continue;
        if (i % 2 == 0 && socketpair(AF_UNIX, SOCK_STREAM, 0, pair) < 0)
            abort();
        actors[i].fd = pair[i % 2];
        setsockopt(actors[i].fd, SOL_SOCKET, SO_SNDBUF, &buffer_size, sizeof(buffer_size));
    }
    world_rescue_fd = eventfd(0, EFD_NONBLOCK);
    world_hides = is_unwanted_stream;
}

static void close_everything(void)
{
    act();
    uv_close((uv_handle_t *)&rescue, NULL);
    while (uv_loop_alive(&loop))
        uv_run(&loop, UV_RUN_DEFAULT);
    trace("closing the loop = %d", uv_loop_close(&loop));
    for (size_t i = 0; i < COUNT(actors); i++) {
        if (actors[i].fd >= 0)
            close(actors[i].fd);
    }
    close(world_rescue_fd);
}

void ON_THIS_LOOP(run_program)(unsigned seed)
{
    static const uv_run_mode modes[] = {UV_RUN_DEFAULT, UV_RUN_ONCE, UV_RUN_NOWAIT};

    run = (typeof(run)){.seed = seed * 2654435761U, .budget = CALLBACK_BUDGET};
    run.uses_pool = pick(2);
    for (unsigned size = 1 + pick(2 * COUNT(actors)); size > 0; size--)
        run.cast |= 1U << pick(COUNT(actors));
    open_descriptors();
    if (uv_loop_init(&loop) < 0)
        abort();
    uv_poll_init(&loop, &rescue, world_rescue_fd);
    uv_poll_start(&rescue, UV_READABLE, on_rescue);
    uv_unref((uv_handle_t *)&rescue);

    while (run.budget > 0) {
        unsigned mode = pick(COUNT(modes));

        called("main", (int)mode, 0);
        uv_run(&loop, modes[mode]);
        trace("returned, alive %d", !!uv_loop_alive(&loop));
    }
    close_everything();
}
