/* SPDX-License-Identifier: MIT */
/* Prints stalls as they come, but not a flood of them. */
#ifndef CLI_STALL_PRINTER_H
#define CLI_STALL_PRINTER_H

#include "cli/output.h"
#include "model/stall.h"

/* Set the first two, and zero the rest. */
struct stall_printer {
    struct output *output;
    bool json;
    uint64_t paid_until;
    uint64_t longest_ns;
    uint64_t left_out; /* since the last one that was printed */
    uint64_t all_left_out;
};

void stall_printer_print(struct stall_printer *printer, const struct stall *stall);

#endif
