/* SPDX-License-Identifier: MIT */
/* Watches and breaks libloop's calls to libc, through the linker's --wrap. */
#include <poll.h>
#include <spawn.h>
#include <sys/epoll.h>
#include <sys/resource.h>

#include "support.h"

unsigned long allocations;
unsigned long failing_allocation;
unsigned long epoll_ctl_calls;
int epoll_ctl_error;
bool threads_fail;
void (*before_wait)(const void *epoll_events, int timeout_ms);
void (*after_spawn)(pid_t child);
void (*on_journal_probe)(void);

#define WRAP(type, name, ...)                                                                      \
    type __real_##name(__VA_ARGS__);                                                               \
    type __wrap_##name(__VA_ARGS__);                                                               \
    type __wrap_##name(__VA_ARGS__)

static bool is_main_thread(void)
{
    return gettid() == getpid();
}

static bool allocation_fails(void)
{
    if (!is_main_thread() || ++allocations != failing_allocation)
        return false;
    errno = ENOMEM;
    return true;
}

WRAP(void *, malloc, size_t size)
{
    return allocation_fails() ? NULL : __real_malloc(size);
}

WRAP(void *, calloc, size_t count, size_t size)
{
    return allocation_fails() ? NULL : __real_calloc(count, size);
}

WRAP(void *, reallocarray, void *memory, size_t count, size_t size)
{
    return allocation_fails() ? NULL : __real_reallocarray(memory, count, size);
}

WRAP(char *, strdup, const char *text)
{
    return allocation_fails() ? NULL : __real_strdup(text);
}

WRAP(int, pthread_create, pthread_t *thread, const pthread_attr_t *attributes,
     void *(*function)(void *), void *argument)
{
    return threads_fail ? EAGAIN : __real_pthread_create(thread, attributes, function, argument);
}

WRAP(int, epoll_ctl, int epoll, int operation, int fd, struct epoll_event *event)
{
    if (is_main_thread()) {
        epoll_ctl_calls++;
        if (epoll_ctl_error && operation == EPOLL_CTL_ADD) {
            errno = epoll_ctl_error;
            return -1;
        }
    }
    return __real_epoll_ctl(epoll, operation, fd, event);
}

WRAP(int, epoll_pwait, int epoll, struct epoll_event *events, int size, int timeout_ms,
     const sigset_t *mask)
{
    if (is_main_thread() && before_wait)
        before_wait(events, timeout_ms);
    return __real_epoll_pwait(epoll, events, size, timeout_ms, mask);
}

WRAP(int, poll, struct pollfd *set, nfds_t size, int timeout_ms)
{
    if (is_main_thread() && before_wait)
        before_wait(NULL, timeout_ms);
    return __real_poll(set, size, timeout_ms);
}

WRAP(int, posix_spawnp, pid_t *child, const char *file, const posix_spawn_file_actions_t *actions,
     const posix_spawnattr_t *attributes, char *const *arguments, char *const *environment)
{
    int error = __real_posix_spawnp(child, file, actions, attributes, arguments, environment);

    if (!error && after_spawn)
        after_spawn(*child);
    return error;
}

WRAP(void, loop__probe_journal, const void *record)
{
    if (on_journal_probe)
        on_journal_probe();
    __real_loop__probe_journal(record);
}

void limit_descriptors(int room)
{
    static struct rlimit original;
    struct rlimit limit;
    int fd = 0;

    if (!original.rlim_max)
        OK(getrlimit(RLIMIT_NOFILE, &original));
    limit = original;
    if (room >= 0) {
        while (fcntl(fd, F_GETFD) >= 0 || room-- > 0)
            fd++;
        limit.rlim_cur = fd;
    }
    OK(setrlimit(RLIMIT_NOFILE, &limit));
}
