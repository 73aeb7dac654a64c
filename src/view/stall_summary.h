/* SPDX-License-Identifier: MIT */
#ifndef VIEW_STALL_SUMMARY_H
#define VIEW_STALL_SUMMARY_H

#include "model/stall.h"
#include "view/paragraph.h"

/* The cause of a stall, in one sentence that is safe for a terminal. */
struct paragraph stall_summary(const struct stall *stall);

/* Adds "hashKey (src/keys.js:9)". */
void paragraph_add_frame(struct paragraph *paragraph, const struct frame *frame);
void paragraph_add_culprit(struct paragraph *paragraph, const struct ranked_culprit *culprit);

#endif
