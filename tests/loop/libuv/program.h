/* SPDX-License-Identifier: MIT */
#ifndef PROGRAM_H
#define PROGRAM_H

#include <stdbool.h>
#include <stdint.h>

/* program.c: runs the random program that a seed stands for, tracing all that it sees. */
void run_program_on_libuv(unsigned seed);
void run_program_on_libloop(unsigned seed);

/* compare.c */
void trace(const char *format, ...) __attribute__((format(printf, 1, 2)));

/* world.c: a clock and a kernel that do the same for both libraries. */
extern uint64_t world_ms;
extern bool world_is_real;          /* lets waits through as they are */
extern int world_rescue_fd;         /* an eventfd, rung when a wait would never end */
extern bool (*world_hides)(int fd); /* drops a descriptor's events */

#endif
