/* SPDX-License-Identifier: MIT */
/* cmocka, and seeded random numbers for property tests. */
#ifndef TESTS_UNIT_TESTING_H
#define TESTS_UNIT_TESTING_H

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

/* cmocka's macro would hide the project's function of this name. */
#undef fail

static inline uint64_t random_next(uint64_t *seed)
{
    *seed ^= *seed << 13;
    *seed ^= *seed >> 7;
    return *seed ^= *seed << 17;
}

/* Below 2^bits, with every order of magnitude as likely as any other. */
static inline uint64_t random_magnitude(uint64_t *seed, unsigned bits)
{
    unsigned width = 1 + random_next(seed) % bits;

    return random_next(seed) >> (64 - width);
}

#endif
