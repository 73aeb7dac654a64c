// SPDX-License-Identifier: MIT
#include "cli/command.h"

int command_run(struct launch *launch, struct collector *collector, struct error *error)
{
    if ((collector && collector_watch(collector, launch->pid, error)) || launch_exec(launch, error))
        return -1;
    if (collector && launch->held)
        collector_prepare_command(collector);
    launch_release(launch);
    return 0;
}
