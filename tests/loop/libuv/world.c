/* SPDX-License-Identifier: MIT */
/*
 * Takes chance out of a run by standing in for two libc functions. Time passes only when a loop
 * sleeps or a program says so, and ready descriptors are reported in the order of their numbers.
 */
#include <stdlib.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#include "program.h"

uint64_t world_ms;
bool world_is_real;
int world_rescue_fd;
bool (*world_hides)(int fd);

/* NOLINTBEGIN(readability-inconsistent-declaration-parameter-name): libc's are reserved names */

int clock_gettime(clockid_t clock, struct timespec *now)
{
    (void)clock;
    *now = (struct timespec){(time_t)(world_ms / 1000), (long)(world_ms % 1000) * 1000000};
    return 0;
}

static int real_wait(int epoll, struct epoll_event *events, int size, int timeout_ms)
{
    return (int)syscall(SYS_epoll_pwait, epoll, events, size, timeout_ms, NULL, 0);
}

static int by_descriptor(const void *a, const void *b)
{
    return ((const struct epoll_event *)a)->data.fd - ((const struct epoll_event *)b)->data.fd;
}

static int ready_now(int epoll, struct epoll_event *events, int size)
{
    int count = real_wait(epoll, events, size, 0);
    int kept = 0;

    for (int i = 0; i < count; i++) {
        if (!world_hides(events[i].data.fd))
            events[kept++] = events[i];
    }
    qsort(events, kept, sizeof(*events), by_descriptor);
    return kept;
}

int epoll_pwait(int epoll, struct epoll_event *events, int size, int timeout_ms,
                const sigset_t *mask)
{
    int count;

    (void)mask;
    if (world_is_real)
        return real_wait(epoll, events, size, timeout_ms);
    count = ready_now(epoll, events, size);
    if (count || timeout_ms == 0)
        return count;

    trace("sleep %d", timeout_ms);
    if (timeout_ms > 0)
        world_ms += timeout_ms;
    else
        eventfd_write(world_rescue_fd, 1);
    return ready_now(epoll, events, size);
}

/* NOLINTEND(readability-inconsistent-declaration-parameter-name) */
