// SPDX-License-Identifier: MIT
/* Preloaded into loopsnoop, it stops it just before its scan of the tasks number $STOP_AT_SCAN. */
#include <bpf/bpf.h>
#include <dlfcn.h>
#include <signal.h>
#include <stdlib.h>

int bpf_iter_create(int link_fd)
{
    static long scans;
    int (*create)(int) = dlsym(RTLD_NEXT, "bpf_iter_create");

    if (++scans == strtol(getenv("STOP_AT_SCAN") ?: "", NULL, 10))
        raise(SIGSTOP);
    return create(link_fd);
}
