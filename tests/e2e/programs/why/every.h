/* SPDX-License-Identifier: MIT */
/* What every_libuv.c and every_libloop.c share. */
#ifndef EVERY_H
#define EVERY_H

#include <stdio.h>

#define HOUR_MS 3600000

static char unread[8 << 20];

/* Each callback differs, so that no compiler merges them. */
#define CALLBACK(name, ...)                                                                        \
    static void name(__VA_ARGS__)                                                                  \
    {                                                                                              \
        fputs(#name "\n", stderr);                                                                 \
    }

#endif
