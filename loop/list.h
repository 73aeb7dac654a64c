/* SPDX-License-Identifier: MIT */
/* Intrusive lists, and a lock-free stack through which other threads feed one. */
#ifndef LOOP_LIST_H
#define LOOP_LIST_H

#include <stdbool.h>
#include <stddef.h>

#include "loop/private.h"

#define container_of(pointer, type, member) ((type *)((char *)(pointer)-offsetof(type, member)))

static inline void list_init(struct loop_list *list)
{
    list->next = list;
    list->prev = list;
}

/* Of a link, this says that it is on no list. */
static inline bool list_empty(const struct loop_list *list)
{
    return list->next == list;
}

/* Given a list's head as `position`, this puts `link` first. */
static inline void list_insert_after(struct loop_list *position, struct loop_list *link)
{
    link->prev = position;
    link->next = position->next;
    position->next->prev = link;
    position->next = link;
}

static inline void list_append(struct loop_list *list, struct loop_list *link)
{
    list_insert_after(list->prev, link);
}

/* Harmless on a link that is on no list. */
static inline void list_remove(struct loop_list *link)
{
    link->prev->next = link->next;
    link->next->prev = link->prev;
    list_init(link);
}

/* Removes the first link, or gives NULL. */
static inline struct loop_list *list_pop(struct loop_list *list)
{
    struct loop_list *first = list->next;

    if (first == list)
        return NULL;
    list->next = first->next;
    first->next->prev = list;
    list_init(first);
    return first;
}

/*
 * Moves everything to `batch`, which needs no initializing. Popping from a batch is how callbacks
 * are run: they can remove any member, and what they add waits for the next batch.
 */
static inline void list_move(struct loop_list *list, struct loop_list *batch)
{
    list_insert_after(list, batch);
    list_remove(list);
}

/* Pushes from any thread, writing only `link->next`. Returns whether the stack was empty. */
static inline bool stack_push(struct loop_list **top, struct loop_list *link)
{
    struct loop_list *below = __atomic_load_n(top, __ATOMIC_RELAXED);

    do
        link->next = below;
    while (
        !__atomic_compare_exchange_n(top, &below, link, true, __ATOMIC_SEQ_CST, __ATOMIC_RELAXED));
    return below == NULL;
}

static inline bool stack_empty(struct loop_list *const *top)
{
    return __atomic_load_n(top, __ATOMIC_SEQ_CST) == NULL;
}

/* Empties the stack onto the end of `list`, oldest first. Taking all at once rules out ABA. */
static inline void stack_collect(struct loop_list **top, struct loop_list *list)
{
    struct loop_list *link = __atomic_exchange_n(top, NULL, __ATOMIC_SEQ_CST);
    struct loop_list *last = list->prev;

    while (link) {
        struct loop_list *older = link->next;

        list_insert_after(last, link);
        link = older;
    }
}

#endif
