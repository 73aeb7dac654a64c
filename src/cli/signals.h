/* SPDX-License-Identifier: MIT */
/* Signals as events, so that a verb can end cleanly with its result. */
#ifndef CLI_SIGNALS_H
#define CLI_SIGNALS_H

#include <stdbool.h>

/* Blocks those that would end us, and SIGCHLD. Returns a descriptor that is readable on any. */
int signals_catch(void);

/* Takes the signals that have come. */
bool signals_ask_to_stop(int signals);

/* Between calls with true and false, Ctrl-Z waits until signals_suspend() lets it act. */
void signals_defer_suspending(bool defer);
bool signals_ask_to_suspend(void);
void signals_suspend(void);

/* Makes a write to a closed pipe, or past the limit on file size, fail instead of ending us. */
void signals_spare_writes(void);

/* Lets SIGINT and SIGTERM end the program again. */
void signals_release(void);

#endif
