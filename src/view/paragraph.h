/* SPDX-License-Identifier: MIT */
/* Text that is gathered piece by piece, then wrapped to 80 columns. */
#ifndef VIEW_PARAGRAPH_H
#define VIEW_PARAGRAPH_H

#include <stdio.h>

/* Zeroed is empty. Text that does not fit is cut off. */
struct paragraph {
    char text[1024];
};

void paragraph_add(struct paragraph *paragraph, const char *format, ...)
    __attribute__((format(printf, 2, 3)));

/* Later lines are indented two columns more than the first. */
void paragraph_write(FILE *out, const struct paragraph *paragraph, int indent);

#endif
