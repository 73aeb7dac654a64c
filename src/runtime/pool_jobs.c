// SPDX-License-Identifier: MIT
#include "runtime/pool_jobs.h"

#include <stdlib.h>

#include "model/lookup.h"
#include "target/process.h"

#define WORD sizeof(uint64_t)

#define MAX_STACK_SEARCHED  (64 << 10)
#define MAX_STATIC_SEARCHED (4 << 20)

struct pool_search {
    struct survey *survey;
    const struct pool_shape *pool;
    const struct maps *maps;
    struct lookup seen;
};

static struct holder *add_job(struct pool_search *search, uint64_t job, const char *state)
{
    if (lookup_put(&search->seen, job, search))
        return NULL;

    struct holder *holder = search->pool->add(search->survey, job);
    if (holder)
        holder->state = state;
    return holder;
}

static bool is_data(const struct pool_search *search, uint64_t address)
{
    const struct mapping *mapping = address % WORD ? NULL : maps_find(search->maps, address);

    return mapping && mapping->is_private_data;
}

static bool take_if_running(struct pool_search *search, const struct thread *thread, uint64_t word)
{
    const uint64_t jobs[] = {word, word - search->pool->link_offset};

    for (size_t i = 0; i < ARRAY_SIZE(jobs) && is_data(search, word); i++) {
        if (!search->pool->is_job(search->survey, jobs[i]) ||
            !search->pool->is_running(search->survey, jobs[i], thread))
            continue;
        struct holder *holder = add_job(search, jobs[i], "running");
        if (holder)
            holder->tid = thread->tid;
        return true;
    }
    return false;
}

/*
 * A worker keeps its job in a register, which the job's own code soon saves on the stack. The
 * search goes inwards, since the deeper a word is, the likelier it is to be left from an earlier
 * job.
 */
static void search_thread(struct pool_search *search, const struct thread *thread)
{
    const struct mapping *stack = maps_find(search->maps, thread->sp);
    size_t size = stack ? MIN(stack->end - thread->sp, MAX_STACK_SEARCHED) : 0;
    uint64_t *words = allocate(size, 1);
    size_t count = process_read(search->survey->pid, thread->sp, words, size) / WORD;
    bool found = false;

    while (!found && count)
        found = take_if_running(search, thread, words[--count]);
    for (size_t i = 0; !found && i < ARRAY_SIZE(thread->saved_registers); i++)
        found = take_if_running(search, thread, thread->saved_registers[i]);
    free(words);
}

static void search_queue(struct pool_search *search, uint64_t head, const char *state)
{
    for (struct ring queue = ring_at(search->survey, head); ring_next(&queue);) {
        uint64_t job = queue.link - search->pool->link_offset;
        if (search->pool->is_job(search->survey, job))
            add_job(search, job, state);
    }
}

static void search_static_data(struct pool_search *search, const struct mapping *mapping)
{
    struct survey *survey = search->survey;
    size_t size = MIN(mapping->end - mapping->start, MAX_STATIC_SEARCHED);
    uint64_t *words = allocate(size, 1);
    size_t count = process_read(survey->pid, mapping->start, words, size) / WORD;

    for (size_t i = 0; i + 1 < count; i++) {
        uint64_t head = mapping->start + i * WORD;
        if (is_data(search, words[i]) && is_data(search, words[i + 1]) &&
            memory_u64(survey->memory, words[i] + WORD) == head &&
            search->pool->is_job(survey, words[i] - search->pool->link_offset))
            search_queue(search, head, "queued");
    }
    free(words);
}

/* A file's variables are in its writable mapping, and in the anonymous one that follows it. */
static void search_library(struct pool_search *search, uint64_t library_code)
{
    const struct mapping *code = maps_find(search->maps, library_code);
    const struct mapping *end = search->maps->mappings + search->maps->count;

    for (const struct mapping *mapping = code; mapping && mapping < end; mapping++) {
        if (mapping->is_private_data)
            search_static_data(search, mapping);
        if (mapping->inode != code->inode)
            break;
    }
}

void pool_jobs_add(struct survey *survey, const struct pool_shape *pool, uint64_t library_code,
                   uint64_t finished)
{
    struct pool_search search = {survey, pool, survey->maps, {0}};

    if (finished)
        search_queue(&search, finished, "finished");
    for (size_t i = 0; i < survey->thread_count; i++)
        if (survey->threads[i].tid != survey->result->tid)
            search_thread(&search, &survey->threads[i]);
    if (survey->requests_found < survey->result->active_requests)
        search_library(&search, library_code);
    lookup_clear(&search.seen, NULL);
}
