/* SPDX-License-Identifier: MIT */
/* loop-bench: times libloop against libuv, in pairs of runs that take turns to go first. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <uv.h>

#include "measure.h"
#include "workloads.h"

#define MAX_PAIRS  101
#define EXIT_USAGE 2

static const char usage[] =
    "Usage: loop-bench [--json]\n\n"
    "Times the same work on libuv and on libloop, in under 50 s.\n"
    "Each ratio is libuv's time over libloop's: above 1, libloop is faster.\n";

/* A workload gets pairs of runs until its seconds are used, so a slow machine takes no longer. */
static const struct plan {
    const char *name;
    double seconds;
} plans[WORKLOAD_COUNT] = {
    [TIMERS] = {"a million timers", 13},       [POOL] = {"empty pool jobs", 4},
    [ASYNC] = {"waking 1 of 10,000", 1},       [PINGPONG_ONE] = {"ping-pong, 1", 4},
    [PINGPONG_MANY] = {"ping-pong, 1,000", 7}, [ITERATION] = {"empty iteration", 2},
};

struct result {
    double libuv_ns;
    double libloop_ns;
    double ratio;
    size_t pairs;
};

static struct result compare(enum workload workload)
{
    double libuv[MAX_PAIRS], libloop[MAX_PAIRS], ratios[MAX_PAIRS];
    double end_ns = now_ns() + plans[workload].seconds * 1e9;
    size_t pairs = 0;

    do {
        if (pairs % 2)
            libloop[pairs] = measure_on_libloop(workload);
        libuv[pairs] = measure_on_libuv(workload);
        if (pairs % 2 == 0)
            libloop[pairs] = measure_on_libloop(workload);
        ratios[pairs] = libuv[pairs] / libloop[pairs];
    } while (++pairs < MAX_PAIRS && now_ns() < end_ns);

    return (struct result){quantile(libuv, pairs, 0.5), quantile(libloop, pairs, 0.5),
                           quantile(ratios, pairs, 0.5), pairs};
}

static void print_json(const struct result *results)
{
    double one = results[PINGPONG_ONE].ratio;
    double many = results[PINGPONG_MANY].ratio;

    printf("{\"timers\": %.3f, \"pool\": %.3f, \"async\": %.3f, \"pingpong\": %.3f, "
           "\"iteration\": %.3f}\n",
           results[TIMERS].ratio, results[POOL].ratio, results[ASYNC].ratio,
           one < many ? one : many, results[ITERATION].ratio);
}

static void raise_descriptor_limit(void)
{
    struct rlimit limit;

    if (getrlimit(RLIMIT_NOFILE, &limit) == 0) {
        limit.rlim_cur = limit.rlim_max;
        setrlimit(RLIMIT_NOFILE, &limit);
    }
}

int main(int argc, char **argv)
{
    bool json = argc == 2 && strcmp(argv[1], "--json") == 0;
    bool help = argc == 2 && strcmp(argv[1], "--help") == 0;
    struct result results[WORKLOAD_COUNT];
    FILE *table = json ? stderr : stdout;

    if (argc > 1 && !json) {
        fputs(usage, help ? stdout : stderr);
        return help ? EXIT_SUCCESS : EXIT_USAGE;
    }
    raise_descriptor_limit();
    fprintf(table, "median ns each       libuv %-7s  libloop   ratio  pairs\n",
            uv_version_string());
    for (enum workload workload = 0; workload < WORKLOAD_COUNT; workload++) {
        struct result result = results[workload] = compare(workload);

        fprintf(table, "%-20s %12.0f %9.0f %7.2f %6zu\n", plans[workload].name, result.libuv_ns,
                result.libloop_ns, result.ratio, result.pairs);
    }
    if (json)
        print_json(results);
    return EXIT_SUCCESS;
}
