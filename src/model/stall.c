// SPDX-License-Identifier: MIT
#include "model/stall.h"

#include <stdlib.h>

int stall_phase(const struct stall *stall)
{
    uint64_t ns[PHASE_COUNT] = {0};
    int longest = PHASE_UNKNOWN;

    for (size_t i = 0; i < stall->stacks.count; i++) {
        const struct sample *sample = stall->stacks.samples[i];
        if (sample->phase < 0)
            continue;
        ns[sample->phase] += sample->ns;
        if (longest < 0 || ns[sample->phase] > ns[longest])
            longest = sample->phase;
    }
    return longest;
}

uint64_t stall_cpu_wait_ns(const struct stall *stall)
{
    return stall->use_ns[USE_RUNQUEUE] + stall->use_ns[USE_THROTTLED];
}

uint64_t stall_own_ns(const struct stall *stall)
{
    return saturating_sub(stall->duration_ns, stall_cpu_wait_ns(stall));
}

bool stall_is_machines_fault(const struct stall *stall)
{
    /* Code that would have stalled the loop on an idle machine too keeps the blame. */
    uint64_t own = stall->use_ns[USE_CPU] + stall->use_ns[USE_SLEEP];

    return stall_cpu_wait_ns(stall) > own && own <= stall->threshold_ns;
}

static const struct frame *blamed_frame(const struct sample *sample)
{
    const struct frame *users = stack_users_frame(&sample->stack);

    for (size_t i = 0; !users && i < sample->stack.count; i++)
        if (sample->stack.frames[i].function)
            return &sample->stack.frames[i];
    return users;
}

static bool is_same_function(const struct frame *a, const struct frame *b)
{
    return a->function == b->function && a->file == b->file;
}

struct suspect {
    struct culprit culprit;
    uint64_t ns;
};

/* Adds up the time by function or, within one function, by line. */
static struct suspect prime_suspect(const struct stall *stall, const struct frame *function,
                                    bool only_users)
{
    struct suspect *suspects = allocate(stall->stacks.count, sizeof(*suspects));
    struct suspect worst = {.culprit.sample =
                                stall->stacks.count ? stall->stacks.samples[0] : NULL};
    size_t count = 0;

    /* The stacks come heaviest first, so the first that names a suspect is its heaviest. */
    for (size_t i = 0; i < stall->stacks.count; i++) {
        const struct sample *sample = stall->stacks.samples[i];
        const struct frame *frame = blamed_frame(sample);
        struct suspect *suspect = suspects;
        if (!frame || sample->use == USE_RUNQUEUE || sample->use == USE_THROTTLED ||
            (only_users && !frame_is_users(frame)) ||
            (function && !is_same_function(frame, function)))
            continue;
        while (suspect < suspects + count &&
               !(function ? frame_equals : is_same_function)(&suspect->culprit.frame, frame))
            suspect++;
        if (suspect == suspects + count)
            suspects[count++].culprit = (struct culprit){*frame, sample};
        suspect->ns += sample->ns;
        if (suspect->ns > worst.ns)
            worst = *suspect;
    }
    free(suspects);
    return worst;
}

struct culprit stall_culprit(const struct stall *stall)
{
    struct suspect function = prime_suspect(stall, NULL, false);
    struct suspect users = prime_suspect(stall, NULL, true);

    /* The runtime's time between callbacks, as in a flood of microtasks, is spent on their behalf.
     */
    if (users.ns && users.ns >= function.ns / 4)
        function = users;
    /* Next to the jobs that were not seen, those that were may be the victims. */
    if (stall->kind == STALL_POOL && function.ns < stall->stacks.ns / 5)
        return (struct culprit){0};
    return prime_suspect(stall, &function.culprit.frame, false).culprit;
}

void ranking_add(struct ranking *ranking, const struct stall *stall)
{
    struct ranked_culprit entry = {stall->kind, stall_is_machines_fault(stall), .stalls = 0};
    size_t at = 0;

    if (!entry.is_machine)
        entry.frame = stall_culprit(stall).frame;
    for (; at < ranking->count; at++) {
        const struct ranked_culprit *other = &ranking->culprits[at];
        if (other->kind == entry.kind && other->is_machine == entry.is_machine &&
            is_same_function(&other->frame, &entry.frame))
            break;
    }
    if (at < ranking->count)
        entry = ranking->culprits[at];
    else
        ranking->culprits = grow(ranking->culprits, ranking->count++, sizeof(entry));

    entry.stalls++;
    entry.total_ns += stall->duration_ns;
    entry.longest_ns = MAX(entry.longest_ns, stall->duration_ns);
    for (; at > 0 && ranking->culprits[at - 1].total_ns < entry.total_ns; at--)
        ranking->culprits[at] = ranking->culprits[at - 1];
    ranking->culprits[at] = entry;
}

void ranking_clear(struct ranking *ranking)
{
    free(ranking->culprits);
    *ranking = (struct ranking){0};
}
