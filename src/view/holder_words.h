/* SPDX-License-Identifier: MIT */
/* A holder in a person's words. The texts are not yet safe for a terminal. */
#ifndef VIEW_HOLDER_WORDS_H
#define VIEW_HOLDER_WORDS_H

#include "model/explanation.h"
#include "view/paragraph.h"

/* Holders that are alike, and are told as one. */
struct holder_group {
    const struct holder *first;
    size_t members;
    size_t count; /* the sum of theirs */
    uint64_t unsent_bytes;
    uint64_t least_delay_ns;
    uint64_t most_delay_ns;
    const struct holder *soonest; /* of timers */
};

struct holder_group group_of_one(const struct holder *holder);

/* Returns the number of groups among those that have this standing. The caller frees the array. */
size_t group_holders(const struct holders *holders, enum standing standing, bool fold,
                     struct holder_group **groups);

const char *holder_kind_name(enum holder_kind kind);

/* "1 timer", "2,000 sockets" */
void say_count_of_kind(struct paragraph *out, enum holder_kind kind, size_t count);

/* "every 7 s, next in 3.2 s". It can be empty. */
void say_particulars(struct paragraph *out, const struct holder_group *group);

/* "'data' listener collect  lint.js:12" */
void say_callback(struct paragraph *out, const struct callback *callback);

/* What to do about it in a loop of this runtime, or NULL. */
const char *holder_fix(const struct holder *holder, const char *runtime);

/* "node 4121 is idle, held open by 2 things" */
void say_summary(struct paragraph *out, const struct process_explanation *process,
                 const struct loop_explanation *loop);

#endif
