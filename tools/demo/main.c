/* SPDX-License-Identifier: MIT */
/* loop-demo: programs on libloop whose behaviour is known, to try a tracer on. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "demo.h"

#define EXIT_USAGE 2

static const struct scenario {
    const char *name;
    void (*start)(struct loop *loop);
    const char *summary;
} scenarios[] = {
    {"server", start_server, "a TCP service on loopback with its own load, and a stall every 2 s"},
    {"phases", start_phases,
     "spends 1 to 7 ms in timers, pending, idle, prepare, poll, check and closing"},
    {"spin", start_spin, "empty iterations; prints the mean ns of each 100,000"},
    {"leak", start_leak, "is done, but a forgotten timer and server keep it from exiting"},
    {NULL, NULL, NULL},
};

void fail(int status, const char *action)
{
    fprintf(stderr, "loop-demo: cannot %s: %s\n", action, loop_strerror(status));
    exit(EXIT_FAILURE);
}

void require(long status, const char *action)
{
    if (status < 0)
        fail((int)status, action);
}

void compute_for_us(uint64_t microseconds)
{
    uint64_t end_ns = loop_clock_ns() + microseconds * 1000;

    while (loop_clock_ns() < end_ns)
        continue;
}

static void print_usage(FILE *out)
{
    fputs("Usage: loop-demo SCENARIO\n\nRuns an event loop until it is killed. Scenarios:\n", out);
    for (const struct scenario *scenario = scenarios; scenario->name; scenario++)
        fprintf(out, "  %-7s %s\n", scenario->name, scenario->summary);
}

static int run(const struct scenario *scenario)
{
    static struct loop loop;

    require(loop_init(&loop), "make a loop");
    scenario->start(&loop);
    require(loop_run(&loop, LOOP_RUN_DEFAULT), "run the loop");
    return EXIT_SUCCESS;
}

int main(int argc, char **argv)
{
    if (argc != 2) {
        print_usage(stderr);
        return EXIT_USAGE;
    }
    if (strcmp(argv[1], "--help") == 0 || strcmp(argv[1], "-h") == 0) {
        print_usage(stdout);
        return EXIT_SUCCESS;
    }
    for (const struct scenario *scenario = scenarios; scenario->name; scenario++) {
        if (strcmp(argv[1], scenario->name) == 0)
            return run(scenario);
    }
    fprintf(stderr, "loop-demo: there is no scenario '%s'; try --help\n", argv[1]);
    return EXIT_USAGE;
}
