// SPDX-License-Identifier: MIT
#include "cli/sandbox.h"

#include <errno.h>
#include <grp.h>
#include <linux/capability.h>
#include <seccomp.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#define NOBODY 65534

static int drop_privileges(void)
{
    struct __user_cap_header_struct header = {.version = _LINUX_CAPABILITY_VERSION_3};
    struct __user_cap_data_struct none[_LINUX_CAPABILITY_U32S_3] = {0};

    /* Root owns much even with no capabilities. */
    if ((getuid() == 0 || geteuid() == 0) &&
        (setgroups(0, NULL) || setresgid(NOBODY, NOBODY, NOBODY) ||
         setresuid(NOBODY, NOBODY, NOBODY)))
        return -1;
    return syscall(SYS_capset, &header, none);
}

/* What it takes to answer on a socket that is already open. Returns 0 or a negative errno. */
static int restrict_system_calls(void)
{
    static const int allowed[] = {
        SCMP_SYS(accept4),       SCMP_SYS(brk),
        SCMP_SYS(clock_gettime), SCMP_SYS(close),
        SCMP_SYS(exit_group),    SCMP_SYS(futex),
        SCMP_SYS(getrandom),     SCMP_SYS(getsockname),
        SCMP_SYS(getsockopt),    SCMP_SYS(gettimeofday),
        SCMP_SYS(madvise),       SCMP_SYS(getpeername),
        SCMP_SYS(mmap),          SCMP_SYS(mremap),
        SCMP_SYS(munmap),        SCMP_SYS(poll),
        SCMP_SYS(ppoll),         SCMP_SYS(read),
        SCMP_SYS(readv),         SCMP_SYS(restart_syscall),
        SCMP_SYS(sched_yield),   SCMP_SYS(setsockopt),
        SCMP_SYS(shutdown),      SCMP_SYS(write),
        SCMP_SYS(writev),
    };
    scmp_filter_ctx filter = must(seccomp_init(SCMP_ACT_ERRNO(EPERM)));
    int result = 0;

    for (size_t i = 0; !result && i < ARRAY_SIZE(allowed); i++)
        result = seccomp_rule_add(filter, SCMP_ACT_ALLOW, allowed[i], 0);
    result = result
                 ?: seccomp_rule_add(filter, SCMP_ACT_ALLOW, SCMP_SYS(ioctl), 1,
                                     SCMP_A1(SCMP_CMP_EQ, FIONREAD));
    result = result ?: seccomp_load(filter);
    seccomp_release(filter);
    return result;
}

int sandbox_enter(struct error *error)
{
    if (drop_privileges())
        return fail(error, "the HTTP server cannot give up root (%m); run it as another user, or "
                           "add CAP_SETUID and CAP_SETGID");
    int result = restrict_system_calls();
    if (result)
        return fail(error,
                    "the HTTP server cannot be confined (%s); use a kernel built with "
                    "CONFIG_SECCOMP_FILTER=y",
                    strerror(-result));
    return 0;
}
