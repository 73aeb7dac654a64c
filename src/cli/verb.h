/* SPDX-License-Identifier: MIT */
/* A verb of the command line, and its options. */
#ifndef CLI_VERB_H
#define CLI_VERB_H

#include "collect/collector.h"
#include "view/stat_text.h"

struct options {
    pid_t pid;
    char *const *command;
    uint64_t duration; /* or 0, for no limit */
    uint64_t interval; /* or 0, for one result at the end */
    const char *output;
    bool json;
    struct collector_options collect;
    struct stat_text_options text;
};

enum option_id {
    OPTION_PID,
    OPTION_DURATION,
    OPTION_INTERVAL,
    OPTION_OUTPUT,
    OPTION_JSON,
    OPTION_HISTOGRAMS,
    OPTION_EVERY_LOOP,
    OPTION_BUDGET,
    OPTION_NO_JOURNAL,
    OPTION_VERBOSE,
    OPTION_HELP,
    OPTION_COUNT,
};

#define TAKES(name) (1U << OPTION_##name)

struct verb {
    const char *name;
    const char *summary;
    const char *examples;
    unsigned options; /* one that takes a pid needs that or a command */
    int (*run)(const struct options *options);
};

extern const struct verb stat_verb;
extern const struct verb check_verb;

/* Reads the verb's arguments and runs it. Returns the exit status. */
int verb_main(const struct verb *verb, int argc, char **argv);

/* Prints one sentence on standard error, and returns `status`. */
int complain(int status, const char *format, ...) __attribute__((format(printf, 2, 3)));

#endif
