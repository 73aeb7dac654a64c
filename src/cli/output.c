// SPDX-License-Identifier: MIT
#include "cli/output.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "cli/verb.h"
#include "target/caller.h"

int output_open(struct output *output, const char *path, struct error *error)
{
    *output = (struct output){.file = stdout};
    if (!path || !strcmp(path, "-"))
        return 0;

    int fd = caller_open_output(path);
    if (fd < 0)
        return fail(error, "cannot write to %s (%m); choose another file for -o", path);
    output->file = must(fdopen(fd, "w"));
    output->path = path;
    return 0;
}

bool output_wants_color(const struct output *output)
{
    const char *no_color = getenv("NO_COLOR");
    const char *terminal = getenv("TERM");

    return isatty(fileno(output->file)) && !(no_color && *no_color) && terminal &&
           strcmp(terminal, "dumb") != 0;
}

FILE *output_begin(struct output *output)
{
    /* Pipes and devices cannot be truncated, and need not be. */
    if (output->path && !output->begun && ftruncate(fileno(output->file), 0) && errno != EINVAL)
        output->failure = errno;
    output->begun = true;
    return output->file;
}

bool output_end(struct output *output)
{
    if ((fflush(output->file) || ferror(output->file)) && !output->failure)
        output->failure = errno;
    return !output->failure;
}

int output_close(struct output *output, int status)
{
    if (output->path && fclose(output->file) && !output->failure)
        output->failure = errno;
    if (!output->failure || output->failure == EPIPE)
        return status;
    return complain(STATUS_CANNOT_OBSERVE, "cannot write to %s (%s); send the result elsewhere",
                    output->path ?: "standard output", strerror(output->failure));
}
