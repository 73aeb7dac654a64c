// SPDX-License-Identifier: MIT
#include "model/metric.h"

#include <stddef.h>
#include <strings.h>

#define PLAIN(name, is_time) NULL, name, name, is_time
#define GROUPED(group, name) group, name, group "." name, 1

const struct metric_info metrics[METRIC_COUNT] = {
    [METRIC_TIMERS] = {GROUPED("phases", "timers")},
    [METRIC_PENDING] = {GROUPED("phases", "pending")},
    [METRIC_IDLE] = {GROUPED("phases", "idle")},
    [METRIC_PREPARE] = {GROUPED("phases", "prepare")},
    [METRIC_POLL] = {GROUPED("phases", "poll")},
    [METRIC_CHECK] = {GROUPED("phases", "check")},
    [METRIC_CLOSING] = {GROUPED("phases", "closing")},
    [METRIC_LAG] = {PLAIN("lag", 1)},
    [METRIC_BUSY] = {PLAIN("busy", 1)},
    [METRIC_BLOCKED] = {PLAIN("blocked", 1)},
    [METRIC_WAKE] = {PLAIN("wake", 1)},
    [METRIC_TIMER_LATENESS] = {PLAIN("timer_lateness", 1)},
    [METRIC_POOL_WAIT] = {GROUPED("pool", "wait")},
    [METRIC_POOL_RUN] = {GROUPED("pool", "run")},
    [METRIC_HANDLES] = {PLAIN("handles", 0)},
    [METRIC_REQUESTS] = {PLAIN("requests", 0)},
};

int metric_named(const char *name)
{
    for (int metric = 0; metric < METRIC_COUNT; metric++)
        if (!strcasecmp(name, metrics[metric].path) || !strcasecmp(name, metrics[metric].name))
            return metric;
    return -1;
}
