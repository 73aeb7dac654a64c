/* SPDX-License-Identifier: MIT */
/* Text that is gathered piece by piece, then wrapped to 80 columns. */
#ifndef VIEW_PARAGRAPH_H
#define VIEW_PARAGRAPH_H

#include <stdio.h>

/* Zeroed is empty. What is added is made printable, and cut off if it does not fit. */
struct paragraph {
    char text[1024];
};

void paragraph_add(struct paragraph *paragraph, const char *format, ...)
    __attribute__((format(printf, 2, 3)));

/* Adds text from a target, kept short. */
void paragraph_add_untrusted(struct paragraph *paragraph, const char *text);

/* Adds "node 4121", or "node 4121, thread 4130,". */
void paragraph_add_loop(struct paragraph *paragraph, const char *name, unsigned pid, unsigned tid);

enum style {
    STYLE_PLAIN,
    STYLE_GOOD,
    STYLE_DOUBTFUL,
    STYLE_BAD,
};

void paragraph_write_styled(FILE *out, const struct paragraph *paragraph, enum style style);

/* Later lines are indented two columns more than the first. */
void paragraph_write(FILE *out, const struct paragraph *paragraph, int indent);

#endif
