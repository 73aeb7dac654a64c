/* SPDX-License-Identifier: MIT */
#ifndef TARGET_CGROUP_H
#define TARGET_CGROUP_H

#include "model/base.h"

/* Opens a cgroup's directory, given by its full path or as /proc/PID/cgroup shows it. */
int cgroup_open(const char *path, struct error *error);

#endif
