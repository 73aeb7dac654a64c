// SPDX-License-Identifier: MIT
#include "cli/stall_printer.h"
#include "cli/watch.h"
#include "model/units.h"
#include "view/stall_text.h"

struct run {
    struct stall_printer printer;
    struct ranking ranking;
};

static void on_stall(void *context, const struct stall *stall)
{
    struct run *run = context;

    if (stall->is_final)
        ranking_add(&run->ranking, stall);
    stall_printer_print(&run->printer, stall);
}

static int run_stalls(const struct options *given)
{
    struct options options = *given;
    struct output output;
    struct run run = {.printer = {.output = &output, .json = options.json}};
    struct watch_totals totals;
    struct error error;

    if (output_open(&output, options.output, &error))
        return complain(STATUS_USAGE, "%s", error.text);
    options.collect.on_stall = on_stall;
    options.collect.context = &run;
    options.collect.sample_period = stall_sample_period(options.collect.stall_threshold);
    int status = watch_stacks(&options, &output, &totals);

    if (totals.saw_timed_loop) {
        FILE *out = output_begin(&output);
        if (!options.json)
            ranking_text_write(out, &run.ranking, options.collect.stall_threshold,
                               totals.watched_ns);
        output_end(&output);
    }
    if (run.printer.all_left_out)
        complain(status,
                 "%s stalls came too fast to be shown one by one; raise --over to see fewer",
                 format_count(run.printer.all_left_out).text);
    ranking_clear(&run.ranking);
    return output_close(&output, status);
}

const struct verb stalls_verb = {
    .name = "stalls",
    .summary = "Name the code that blocks a loop, as it happens",
    .examples = "  sudo loopsnoop stalls -p 4121                 until Ctrl-C\n"
                "  sudo loopsnoop stalls -p 4121 --over 200ms    only long ones\n"
                "  sudo loopsnoop stalls --json -o stalls.json -- node app.js\n",
    .options = {&pid_option, &cgroup_option, &duration_option, &over_option, &output_option,
                &json_option, &budget_option, &verbose_option},
    .run = run_stalls,
};
