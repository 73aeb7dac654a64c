/* SPDX-License-Identifier: MIT */
/* Runs random programs on libuv and on libloop, and shows where their traces first differ. */
#include <loop.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <uv.h>

#include "program.h"

#define CONTEXT_BYTES    900
#define FIRST_COMPARABLE 0x012d00 /* 1.45 moved timers to the end of the round */
#define EXIT_SKIP        77

#define NO_LARGER(ours, theirs)                                                                    \
    _Static_assert(sizeof(struct loop_##ours) <= sizeof(uv_##theirs##_t), #ours " has grown")

NO_LARGER(timer, timer);
NO_LARGER(hook, idle);
NO_LARGER(hook, prepare);
NO_LARGER(hook, check);
NO_LARGER(async, async);
NO_LARGER(poll, poll);
NO_LARGER(tcp, tcp);
NO_LARGER(pipe, pipe);
NO_LARGER(tty, tty);
NO_LARGER(udp, udp);
NO_LARGER(signal, signal);
NO_LARGER(process, process);
NO_LARGER(fs_event, fs_event);
NO_LARGER(fs_poll, fs_poll);

static FILE *trace_file;
static unsigned long traced_lines;

void trace(const char *format, ...)
{
    va_list arguments;

    va_start(arguments, format);
    vfprintf(trace_file, format, arguments);
    va_end(arguments);
    fputc('\n', trace_file);
    traced_lines++;
}

static char *trace_of(void (*run_program)(unsigned seed), unsigned seed)
{
    char *text;
    size_t size;

    trace_file = open_memstream(&text, &size);
    world_ms = 1000;
    run_program(seed);
    fclose(trace_file);
    return text;
}

static void show_difference(unsigned seed, const char *expected, const char *actual)
{
    int line = 0;
    int from;

    for (int i = 0; expected[i] == actual[i]; i++) {
        if (expected[i] == '\n')
            line = i + 1;
    }
    from = line > CONTEXT_BYTES ? line - CONTEXT_BYTES : 0;
    printf("program %u, on both:\n%.*s\nthen on libuv:\n%.120s\n\nbut on libloop:\n%.120s\n\n",
           seed, line - from, expected + from, expected + line, actual + line);
}

int main(int argc, char **argv)
{
    unsigned long first, count, differences = 0;

    if (argc != 3) {
        fputs("Usage: loop-vs-libuv FIRST_SEED COUNT\n", stderr);
        return 2;
    }
    if (uv_version() < FIRST_COMPARABLE) {
        printf("libuv %s has another order of phases; this needs 1.45\n", uv_version_string());
        return EXIT_SKIP;
    }
    first = strtoul(argv[1], NULL, 10);
    count = strtoul(argv[2], NULL, 10);
    signal(SIGPIPE, SIG_IGN);
    setenv("UV_THREADPOOL_SIZE", "1", true);
    setenv("LOOP_THREADPOOL_SIZE", "1", true);

    for (unsigned seed = first; seed < first + count; seed++) {
        char *expected = trace_of(run_program_on_libuv, seed);
        char *actual = trace_of(run_program_on_libloop, seed);

        if (strcmp(expected, actual) != 0 && differences++ == 0)
            show_difference(seed, expected, actual);
        free(expected);
        free(actual);
    }
    printf("%lu of %lu programs differ from libuv %s, in %lu observations\n", differences, count,
           uv_version_string(), traced_lines / 2);
    return differences != 0;
}
