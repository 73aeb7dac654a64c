// SPDX-License-Identifier: MIT
#include "collect/tracked_loop.h"

#include <stdlib.h>
#include <string.h>

#include "model/lag.h"

void tracked_loop_add_row(struct tracked_loop *loop, const struct row *row)
{
    enum metric metric = ROW_KEY_METRIC(row->key);

    for (uint32_t i = 0; i < ROW_BUCKETS; i++) {
        uint32_t bucket = ROW_KEY_FIRST_BUCKET(row->key) + i;
        if (!row->cells[i].count)
            continue;
        histogram_add(&loop->histograms[metric], bucket, row->cells[i].count, row->cells[i].sum,
                      ~row->inverted_min, row->max);
        if (metric == METRIC_BUSY)
            tally_add(&loop->busy_sums, bucket, row->cells[i].sum);
    }
    loop->busy_squares += (unsigned __int128)row->squares_high << 64 | row->squares_low;
}

/* The part of a span that lies between the loop's first poll and its end. */
static uint64_t observed_in(const struct watched_loop *watched, const struct loop_state *state,
                            struct window span)
{
    if (!watched->observed_from || state->mode < MODE_BUSY)
        return 0;
    uint64_t end = state->mode == MODE_ENDED ? MIN(span.end, state->since) : span.end;
    return saturating_sub(end, MAX(span.start, watched->observed_from));
}

void tracked_loop_add_gap(struct tracked_loop *loop, struct window gap)
{
    loop->unprobed_ns += observed_in(loop->watched, &loop->watched->state, gap);
}

static uint64_t open_stretch(const struct loop_state *state, uint64_t now)
{
    return state->mode == MODE_BUSY ? saturating_sub(now, state->since) : 0;
}

void tracked_loop_take(struct tracked_loop *loop, const struct loop_state *state,
                       struct window window, struct loop_stats *stats)
{
    const struct watched_loop *watched = loop->watched;

    stats->tid = watched->tid;
    stats->starting = state->mode < MODE_BUSY || !watched->observed_from;
    stats->ended = state->mode == MODE_ENDED;
    stats->observed_ns = observed_in(watched, state, window);
    stats->iterations = state->iterations - loop->reported.iterations;
    stats->open_ns.value = open_stretch(state, window.end);
    stats->open_is_lower_bound = stats->open_ns.value && state->since == watched->observed_from &&
                                 state->since != watched->polled_at;
    stats->probed_ns.value = saturating_sub(stats->observed_ns, loop->unprobed_ns);
    stats->busy_ns.value =
        lag_from_stretches(&loop->histograms[METRIC_LAG],
                           &(struct stretches){
                               .ended = &loop->histograms[METRIC_BUSY],
                               .ended_sums = &loop->busy_sums,
                               .ended_squares = loop->busy_squares,
                               .open_at_start = open_stretch(&loop->reported, window.start),
                               .open_at_end = stats->open_ns.value,
                               .window_ns = stats->observed_ns,
                           });
    for (int metric = 0; metric < METRIC_COUNT; metric++)
        stats->metrics[metric].histogram = loop->histograms[metric];

    memset(loop->histograms, 0, sizeof(loop->histograms));
    tally_clear(&loop->busy_sums);
    loop->busy_squares = 0;
    loop->unprobed_ns = 0;
    loop->reported = *state;
}

void tracked_loop_free(struct tracked_loop *loop)
{
    if (!loop)
        return;
    for (int metric = 0; metric < METRIC_COUNT; metric++)
        histogram_clear(&loop->histograms[metric]);
    tally_clear(&loop->busy_sums);
    profile_clear(&loop->stretch.samples);
    stack_clear(&loop->last_sleep.stack);
    free(loop);
}
