// SPDX-License-Identifier: MIT
#include "cli/verb.h"

#include <getopt.h>
#include <limits.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

#include "model/units.h"
#include "view/printable.h"

#define DEFAULT_BUDGET 0.01
#define MIN_INTERVAL   (50 * MILLISECOND)
#define LONG_ONLY      0x100

static const struct {
    char letter;
    const char *name;
    int has_argument;
    const char *argument;
    const char *help;
} specs[OPTION_COUNT] = {
    [OPTION_PID] = {'p', "pid", required_argument, " PID", "watch a running process"},
    [OPTION_DURATION] = {'d', "duration", required_argument, " TIME",
                         "stop after this long, and end the command"},
    [OPTION_INTERVAL] = {'i', "interval", required_argument, " TIME", "report this often"},
    [OPTION_OUTPUT] = {'o', "output", required_argument, " FILE", "write the result to a file"},
    [OPTION_JSON] = {0, "json", no_argument, "", "write JSON, one object a line"},
    [OPTION_HISTOGRAMS] = {'H', "histograms", optional_argument, "[=LIST]",
                           "draw lag and busy, or these: timers,wake or all"},
    [OPTION_EVERY_LOOP] = {0, "every-loop", no_argument, "",
                           "show each loop in full, helper loops too"},
    [OPTION_BUDGET] = {0, "budget", required_argument, " SHARE",
                       "what libuv's uprobes may cost: 1% (default), or off"},
    [OPTION_NO_JOURNAL] = {0, "no-journal", no_argument, "",
                           "time libloop's phases by a probe at each boundary"},
    [OPTION_VERBOSE] = {'v', "verbose", no_argument, "", "show libbpf's log"},
    [OPTION_HELP] = {'h', "help", no_argument, "", "show this help"},
};

int complain(int status, const char *format, ...)
{
    char sentence[2048];
    va_list arguments;

    va_start(arguments, format);
    vsnprintf(sentence, sizeof(sentence), format, arguments);
    va_end(arguments);
    char *text = printable(sentence);
    fprintf(stderr, "loopsnoop: %s.\n", text);
    free(text);
    return status;
}

static bool takes(const struct verb *verb, int option)
{
    return (verb->options | TAKES(HELP)) & 1U << option;
}

static void print_help(const struct verb *verb)
{
    printf("Usage: loopsnoop %s [OPTIONS]%s\n\n%s.\n\nOptions:\n", verb->name,
           takes(verb, OPTION_PID) ? " (-p PID | -- COMMAND...)" : "", verb->summary);
    for (int option = 0; option < OPTION_COUNT; option++) {
        char letter[] = {'-', specs[option].letter, ',', '\0'};
        if (takes(verb, option))
            printf("  %3s --%s%-*s %s\n", specs[option].letter ? letter : "", specs[option].name,
                   (int)(19 - strlen(specs[option].name)), specs[option].argument,
                   specs[option].help);
    }
    printf("\nExamples:\n%s", verb->examples);
}

static int parse_pid(const char *text, pid_t *pid, struct error *error)
{
    char *end;
    long number = strtol(text, &end, 10);

    if (*pid || (number > 0 && strpbrk(end, "123456789") && strchr(", \n", *end)))
        return fail(error, "give one pid; its threads and children are watched with it");
    if (number <= 0 || number > INT_MAX || end[strspn(end, " \t\r\n")])
        return fail(error, "'%s' is not a pid; find one with pgrep or ps", text);
    *pid = (pid_t)number;
    return 0;
}

static int parse_metrics(char *list, unsigned *set, struct error *error)
{
    if (!list)
        *set |= 1U << METRIC_LAG | 1U << METRIC_BUSY;
    for (char *name; list && (name = strtok_r(list, "=, ", &list));) {
        int metric = metric_named(name);
        if (!strcasecmp(name, "all"))
            *set = ~0U;
        else if (metric >= 0)
            *set |= 1U << metric;
        else
            return fail(error, "'%s' is not a metric; use names from the table, or all", name);
    }
    return 0;
}

static int set_option(struct options *options, int option, char *value, struct error *error)
{
    switch (option) {
    case OPTION_PID:
        return parse_pid(value, &options->pid, error);
    case OPTION_DURATION:
        return parse_duration(value, &options->duration, error);
    case OPTION_INTERVAL:
        if (parse_duration(value, &options->interval, error))
            return -1;
        return options->interval >= MIN_INTERVAL
                   ? 0
                   : fail(error, "'%s' is too short; give 50ms or more", value);
    case OPTION_HISTOGRAMS:
        return parse_metrics(value, &options->text.histograms, error);
    case OPTION_BUDGET:
        options->collect.budget = BUDGET_OFF;
        return strcasecmp(value, "off") ? parse_percentage(value, &options->collect.budget, error)
                                        : 0;
    case OPTION_OUTPUT:
        options->output = value;
        break;
    case OPTION_JSON:
        options->json = true;
        break;
    case OPTION_EVERY_LOOP:
        options->text.every_loop = options->collect.keep_helpers = true;
        break;
    case OPTION_NO_JOURNAL:
        options->collect.phases_from_probes = true;
        break;
    default:
        options->collect.verbose = true;
        break;
    }
    return 0;
}

static int getopt_value(int option)
{
    return specs[option].letter ?: LONG_ONLY + option;
}

/* Returns an option, -1 after the last, or OPTION_COUNT for a word that is not a whole one. */
static int next_option(const struct verb *verb, int argc, char **argv)
{
    struct option names[OPTION_COUNT + 1] = {0};
    char letters[3 * OPTION_COUNT + 3] = "+:";
    char *letter = letters + strlen(letters);
    struct option *name = names;

    for (int option = 0; option < OPTION_COUNT; option++) {
        if (!takes(verb, option))
            continue;
        *name++ = (struct option){specs[option].name, specs[option].has_argument, NULL,
                                  getopt_value(option)};
        if (specs[option].letter)
            letter +=
                sprintf(letter, "%c%.*s", specs[option].letter, specs[option].has_argument, "::");
    }

    int value = getopt_long(argc, argv, letters, names, NULL);
    int option = 0;
    while (option < OPTION_COUNT && getopt_value(option) != value)
        option++;
    return value < 0 ? -1 : option;
}

static int run_with_source(const struct verb *verb, struct options *options, char **rest)
{
    if (*rest && (options->pid || !takes(verb, OPTION_PID)))
        return complain(STATUS_USAGE, "did not expect '%s'%s; see loopsnoop %s --help", *rest,
                        options->pid ? " as well as -p" : "", verb->name);
    if (!*rest && !options->pid && takes(verb, OPTION_PID))
        return complain(STATUS_USAGE, "say what to watch, with -p PID or -- COMMAND");
    if (*rest && **rest && !(*rest)[strspn(*rest, "0123456789")])
        return complain(STATUS_USAGE, "to watch process %s, write -p %s", *rest, *rest);
    options->command = *rest ? rest : NULL;
    return verb->run(options);
}

int verb_main(const struct verb *verb, int argc, char **argv)
{
    struct options options = {.collect.budget = DEFAULT_BUDGET};
    struct error error;

    for (int word = 1, option; (option = next_option(verb, argc, argv)) >= 0; word = optind) {
        if (option == OPTION_HELP) {
            print_help(verb);
            return STATUS_OK;
        }
        if (option == OPTION_COUNT)
            return complain(STATUS_USAGE,
                            "'%s' is unknown or lacks its value; see loopsnoop %s --help",
                            argv[word], verb->name);
        if (set_option(&options, option, optarg, &error))
            return complain(STATUS_USAGE, "--%s: %s", specs[option].name, error.text);
    }
    return run_with_source(verb, &options, argv + optind);
}
