/* SPDX-License-Identifier: MIT */
/* Folds holders that are alike into groups. */
#ifndef VIEW_HOLDER_GROUPS_H
#define VIEW_HOLDER_GROUPS_H

#include "model/explanation.h"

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

#endif
