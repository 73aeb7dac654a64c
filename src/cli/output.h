/* SPDX-License-Identifier: MIT */
/* Where results go: standard output, or the file of -o. */
#ifndef CLI_OUTPUT_H
#define CLI_OUTPUT_H

#include <stdio.h>

#include "model/base.h"

struct output {
    FILE *file;
    const char *path; /* or NULL */
    bool begun;
    int failure; /* errno of the first write that failed */
};

/* A file that exists keeps its contents until there is a result to replace them. */
int output_open(struct output *output, const char *path, struct error *error);

bool output_wants_color(const struct output *output);

/* Bracket each result. output_end() returns false when no more can be written. */
FILE *output_begin(struct output *output);
bool output_end(struct output *output);

/* Returns `status`, unless output was lost. A reader that has seen enough is no failure. */
int output_close(struct output *output, int status);

#endif
