/* SPDX-License-Identifier: MIT */
/*
 * loop-probe-cost: what it costs an empty iteration to be traceable while nothing is attached. It
 * loads libloop beside a build that has no semaphore tests and keeps no record, and alternates.
 */
#include <dlfcn.h>
#include <loop.h>
#include <stdio.h>
#include <stdlib.h>

#include "measure.h"

#define PAIRS            2001
#define BATCH_ITERATIONS 2000

struct build {
    typeof(loop_run) *run;
    typeof(loop_stop) *stop;
    struct loop loop;
    struct loop_hook idle;
    int iterations_left;
    double ns[PAIRS];
};

static void *find(void *library, const char *name)
{
    void *function = dlsym(library, name);

    require(function, "find libloop's functions");
    return function;
}

#define FIND(library, name) ((typeof(name) *)find(library, #name))

static void on_idle(struct loop_hook *idle)
{
    struct build *build = idle->handle.data;

    if (--build->iterations_left == 0)
        build->stop(&build->loop);
}

static void load(struct build *build, const char *file)
{
    void *library = dlopen(file, RTLD_NOW | RTLD_LOCAL);

    require(library, "load the builds of libloop that lie beside this program");
    build->run = FIND(library, loop_run);
    build->stop = FIND(library, loop_stop);
    build->idle.handle.data = build;
    require(FIND(library, loop_init)(&build->loop) == 0, "make a loop");
    FIND(library, loop_idle_init)(&build->loop, &build->idle);
    FIND(library, loop_hook_start)(&build->idle, on_idle);
}

static void time_batch(struct build *build, int pair)
{
    double began = now_ns();

    build->iterations_left = BATCH_ITERATIONS;
    build->run(&build->loop, LOOP_RUN_DEFAULT);
    build->ns[pair] = (now_ns() - began) / BATCH_ITERATIONS;
}

int main(void)
{
    static struct build normal, untraceable;
    static double shares[PAIRS];

    load(&normal, "$ORIGIN/libloop.so");
    load(&untraceable, "$ORIGIN/loop-objects/libloop-untraceable.so");
    for (int pair = 0; pair < PAIRS; pair++) {
        time_batch(pair % 2 ? &normal : &untraceable, pair);
        time_batch(pair % 2 ? &untraceable : &normal, pair);
        shares[pair] = 100 * (1 - untraceable.ns[pair] / normal.ns[pair]);
    }
    printf("%.2f%% of an empty iteration goes to unattached probes and the record\n",
           quantile(shares, PAIRS, 0.5));
    printf("median of %d pairs, quartiles %.2f%% and %.2f%%; %.1f ns with, %.1f ns without\n",
           PAIRS, quantile(shares, PAIRS, 0.25), quantile(shares, PAIRS, 0.75),
           quantile(normal.ns, PAIRS, 0.5), quantile(untraceable.ns, PAIRS, 0.5));
    return EXIT_SUCCESS;
}
