// SPDX-License-Identifier: MIT
#include "model/interval.h"

#include <stdlib.h>

#define MAX_EMBEDDING 4 /* the kernel's limit on nesting epoll instances */

static void set_reason(const char **unknown, const char *reason)
{
    if (!*unknown)
        *unknown = reason;
}

void loop_stats_unknown(struct loop_stats *loop, enum metric first, enum metric last,
                        const char *reason)
{
    for (enum metric metric = first; metric <= last; metric++)
        set_reason(&loop->metrics[metric].unknown, reason);
}

void loop_stats_no_phases(struct loop_stats *loop, const char *reason)
{
    loop_stats_unknown(loop, METRIC_TIMERS, METRIC_CLOSING, reason);
    set_reason(&loop->probed_ns.unknown, reason);
}

void loop_stats_no_timing(struct loop_stats *loop, const char *reason)
{
    loop_stats_unknown(loop, METRIC_LAG, METRIC_WAKE, reason);
    set_reason(&loop->busy_ns.unknown, reason);
    set_reason(&loop->open_ns.unknown, reason);
}

static void share_waits(struct loop_stats *loop, const struct loop_stats *host)
{
    for (enum metric metric = METRIC_LAG; metric <= METRIC_BLOCKED; metric++) {
        histogram_clear(&loop->metrics[metric].histogram);
        histogram_merge(&loop->metrics[metric].histogram, &host->metrics[metric].histogram);
        loop->metrics[metric].unknown = host->metrics[metric].unknown;
    }
    if (!loop->probed_ns.unknown)
        loop->probed_ns.value = loop_stats_share(loop, &loop->probed_ns) * host->observed_ns;
    loop->observed_ns = host->observed_ns;
    loop->busy_ns = host->busy_ns;
    loop->open_ns = host->open_ns;
    loop->open_is_lower_bound = host->open_is_lower_bound;
}

bool loop_stats_matter(const struct loop_stats *loop)
{
    uint64_t busy = loop->busy_ns.value;

    if (loop->busy_ns.unknown)
        return false;
    return loop->metrics[METRIC_LAG].histogram.max > STALL_THRESHOLD ||
           (busy > STALL_THRESHOLD && busy > loop->observed_ns / 10);
}

double loop_stats_share(const struct loop_stats *loop, const struct figure *figure)
{
    return loop->observed_ns ? (double)figure->value / (double)loop->observed_ns : 0;
}

void loop_stats_clear(struct loop_stats *loop)
{
    for (int metric = 0; metric < METRIC_COUNT; metric++)
        histogram_clear(&loop->metrics[metric].histogram);
}

void interval_add(struct interval *interval, const struct loop_stats *loop)
{
    interval->loops = grow(interval->loops, interval->loop_count, sizeof(*loop));
    interval->loops[interval->loop_count++] = *loop;
}

static int compare_loops(const void *left, const void *right)
{
    const struct loop_stats *a = left;
    const struct loop_stats *b = right;
    const uint64_t keys[][2] = {
        {a->pid, b->pid}, {a->helper, b->helper},           {a->tid != a->pid, b->tid != b->pid},
        {a->tid, b->tid}, {b->observed_ns, a->observed_ns},
    };

    for (size_t i = 0; i < ARRAY_SIZE(keys); i++)
        if (keys[i][0] != keys[i][1])
            return keys[i][0] < keys[i][1] ? -1 : 1;
    return 0;
}

static const struct loop_stats *find_host(const struct interval *interval,
                                          const struct loop_stats *loop)
{
    for (size_t i = 0; loop->host_poller && i < interval->loop_count; i++) {
        const struct loop_stats *other = &interval->loops[i];
        if (other != loop && other->poller == loop->host_poller && other->pid == loop->pid)
            return other;
    }
    return NULL;
}

void interval_finish(struct interval *interval)
{
    for (size_t i = 0; i < interval->loop_count; i++) {
        struct loop_stats *loop = &interval->loops[i];
        const struct loop_stats *outermost = loop;
        const struct loop_stats *host;

        for (int depth = 0; depth < MAX_EMBEDDING && (host = find_host(interval, outermost));
             depth++)
            outermost = host;
        if (outermost != loop)
            share_waits(loop, outermost);
    }
    if (interval->loop_count)
        qsort(interval->loops, interval->loop_count, sizeof(*interval->loops), compare_loops);
}

void interval_clear(struct interval *interval)
{
    for (size_t i = 0; i < interval->loop_count; i++)
        loop_stats_clear(&interval->loops[i]);
    free(interval->loops);
    *interval = (struct interval){0};
}
