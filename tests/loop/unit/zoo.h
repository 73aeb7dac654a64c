/* SPDX-License-Identifier: MIT */
/* One handle of every type and one request of every type, all about to call back. */
#ifndef ZOO_H
#define ZOO_H

#include <loop.h>

#define HANDLE_TYPES  (LOOP_FS_POLL + 1)
#define REQUEST_TYPES (LOOP_GETADDRINFO + 1)

/* A callback is named by its handle's type, or by one of these. */
enum zoo_callback {
    ZOO_FIRST_REQUEST = HANDLE_TYPES, /* plus the request's type */
    ZOO_CONNECTION = ZOO_FIRST_REQUEST + REQUEST_TYPES,
    ZOO_ALLOC,
    ZOO_CLOSE,
    ZOO_CALLBACKS,
};

/* For `victim`, besides a handle's type. */
#define ZOO_EVERY_HANDLE HANDLE_TYPES

/*
 * Makes a loop with the zoo in it, and runs that until `trigger` comes, which closes `victim`. Goes
 * on until all that is left has called back, then closes everything. Handles are freed as soon as
 * is allowed. Gives up at the first error and returns it.
 */
int visit_zoo(int trigger, int victim);

#endif
