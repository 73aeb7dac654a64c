// SPDX-License-Identifier: MIT
#include "cli/output.h"
#include "cli/watch.h"
#include "view/stat_json.h"

struct printer {
    struct output output;
    struct stat_text_options text;
    bool json;
};

static bool print_interval(void *context, const struct interval *interval)
{
    struct printer *printer = context;
    bool is_first = !printer->output.begun;
    FILE *out = output_begin(&printer->output);

    if (printer->json) {
        stat_json_write(out, interval);
    } else {
        fputs(is_first ? "" : "\n", out);
        stat_text_write(out, interval, &printer->text);
    }
    return output_end(&printer->output);
}

static int run(const struct options *options)
{
    struct printer printer = {.text = options->text, .json = options->json};
    struct error error;

    if (output_open(&printer.output, options->output, &error))
        return complain(STATUS_USAGE, "%s", error.text);
    printer.text.color = output_wants_color(&printer.output);
    return output_close(&printer.output, watch(options, print_interval, &printer));
}

const struct verb stat_verb = {
    .name = "stat",
    .summary = "Show how late each event loop runs, and where its time goes",
    .examples = "  sudo loopsnoop stat -p 4121 -d 10s        ten seconds of a running process\n"
                "  sudo loopsnoop stat -p 4121 -i 1s --json  an object a second, until Ctrl-C\n"
                "  sudo loopsnoop stat -H -- node app.js     a whole run, with histograms\n",
    .options = TAKES(PID) | TAKES(DURATION) | TAKES(INTERVAL) | TAKES(OUTPUT) | TAKES(JSON) |
               TAKES(HISTOGRAMS) | TAKES(EVERY_LOOP) | TAKES(BUDGET) | TAKES(NO_JOURNAL) |
               TAKES(VERBOSE),
    .run = run,
};
