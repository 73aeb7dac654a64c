// SPDX-License-Identifier: MIT
#include "target/cgroup.h"

#include <fcntl.h>
#include <limits.h>
#include <linux/magic.h>
#include <stdio.h>
#include <sys/vfs.h>
#include <unistd.h>

int cgroup_open(const char *path, struct error *error)
{
    static const char *const prefixes[] = {"", "/sys/fs/cgroup/", "/sys/fs/cgroup/unified/"};

    /* An empty path is an unset variable, not a wish to watch the whole host. */
    for (size_t i = 0; *path && i < ARRAY_SIZE(prefixes); i++) {
        char full[PATH_MAX];
        struct statfs system;

        snprintf(full, sizeof(full), "%s%s", prefixes[i], path);
        int fd = open(full, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
        if (fd < 0)
            continue;
        if (fstatfs(fd, &system) == 0 &&
            (system.f_type == CGROUP2_SUPER_MAGIC || system.f_type == CGROUP_SUPER_MAGIC))
            return fd;
        close(fd);
    }
    return fail(error, "'%s' is not a cgroup; give a directory under /sys/fs/cgroup", path);
}
