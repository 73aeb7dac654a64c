// SPDX-License-Identifier: MIT
/* A plain epoll loop for any C library. On input it blocks, closes its poller, and lingers. */
#include <sys/epoll.h>
#include <unistd.h>

#define BLOCK_US 300000

int main(void)
{
    struct epoll_event event = {.events = EPOLLIN};
    int poller = epoll_create1(0);

    epoll_ctl(poller, EPOLL_CTL_ADD, STDIN_FILENO, &event);
    while (epoll_wait(poller, &event, 1, 5) < 1)
        continue;
    usleep(BLOCK_US);
    close(poller);
    usleep(2 * BLOCK_US);
}
