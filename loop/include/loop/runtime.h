/* SPDX-License-Identifier: MIT */
/* An optional layer with what Node.js adds to its loop: task queues, exit hooks and workers. */
#ifndef LOOP_RUNTIME_H
#define LOOP_RUNTIME_H

#include <pthread.h>

#include "handles.h"

/*
 * A task is a callback in one of a runtime's queues. Queue it again only once it has begun to run
 * or has been cancelled.
 */

struct loop_task;
typedef void (*loop_task_cb)(struct loop_task *task);

struct loop_task {
    void *data;
    struct loop_runtime *runtime; /* read-only */
    /* private */
    loop_task_cb callback;
    struct loop_list link;
};

struct loop_runtime {
    struct loop loop; /* for your handles and requests; the runtime runs and closes it */
    /* private */
    struct loop_list ticks;
    struct loop_list microtasks;
    struct loop_list immediates;
    struct loop_list before_exit;
    struct loop_list at_exit;
    struct loop_hook immediate_check;
    struct loop_hook immediate_idle;
    bool exiting;
    int exit_code;
};

int loop_runtime_init(struct loop_runtime *runtime);

/*
 * Runs the loop until nothing keeps it alive, then the before-exit hooks, and all that again if
 * they gave it work. Then it runs the exit hooks and closes the runtime. Returns the exit code,
 * which is 0 unless you set one, or a negative errno value if the loop broke.
 */
int loop_runtime_run(struct loop_runtime *runtime);

/*
 * Ends the run at the end of this round, skipping the before-exit hooks. No more ticks, microtasks
 * or immediates run. The first code counts; it should not be negative.
 */
void loop_runtime_exit(struct loop_runtime *runtime, int exit_code);

/*
 * Closes the handles that are still open, with no close callback, waits for the requests that are
 * under way, and closes the loop. Call it only for a runtime that you do not run.
 */
int loop_runtime_close(struct loop_runtime *runtime);

/*
 * After every callback of the loop, and before the first, all ticks run and then all microtasks,
 * including those that they queue, until both queues are empty. So a task that always queues itself
 * again starves the loop.
 */
void loop_next_tick(struct loop_runtime *runtime, struct loop_task *task, loop_task_cb callback);
void loop_queue_microtask(struct loop_runtime *runtime, struct loop_task *task,
                          loop_task_cb callback);

/*
 * Runs in the check phase; one that is queued while immediates run waits for the next round. While
 * any waits, the loop is alive and its poll does not block.
 */
void loop_set_immediate(struct loop_runtime *runtime, struct loop_task *task,
                        loop_task_cb callback);

/* Runs once, when the loop next runs out of work. It may give it more, and queue itself again. */
void loop_before_exit(struct loop_runtime *runtime, struct loop_task *task, loop_task_cb callback);

/* Runs once, last of all. It may close handles, but what it starts is not waited for. */
void loop_at_exit(struct loop_runtime *runtime, struct loop_task *task, loop_task_cb callback);

/* Takes a task out of its queue. Harmless if it has run. */
void loop_task_cancel(struct loop_task *task);

/*
 * A worker is a thread with a runtime of its own. It and its parent each have a port, through which
 * they post messages to the other.
 */

/* Embed it in your own struct. Posting hands it over: it is not copied. */
struct loop_message {
    void *data;
    /* private */
    struct loop_list link;
};

struct loop_port;
typedef void (*loop_message_cb)(struct loop_port *port, struct loop_message *message);

struct loop_port {
    void *data;
    struct loop_worker *worker; /* read-only */
    /* private */
    struct loop_port *peer;
    loop_message_cb on_message;
    struct loop_async async;
    struct loop_list arrived;
    struct loop_list *posted;
};

/* Runs first on the worker's thread, to set up what its runtime then runs. */
typedef void (*loop_worker_main_cb)(struct loop_runtime *runtime, struct loop_port *port);

/*
 * Runs on the parent's loop, after the thread has ended and a started port has had its messages.
 * It may free the worker, once it has taken any messages that are left in either port.
 */
typedef void (*loop_worker_exit_cb)(struct loop_worker *worker, int exit_code);

struct loop_worker {
    void *data;
    struct loop_port port;       /* the parent's */
    struct loop_port inner_port; /* the worker's, until it has exited */
    /* private */
    struct loop_runtime runtime;
    struct loop_async terminate;
    pthread_t thread;
    loop_worker_main_cb main;
    loop_worker_exit_cb on_exit;
    bool finished;
    int exit_code;
};

#define LOOP_WORKER_TERMINATED 1

/*
 * Starts a worker, with all signals blocked. It keeps the parent's loop alive until `on_exit` (or
 * NULL). If the parent's runtime closes first, it terminates the worker and waits for it.
 */
int loop_worker_start(struct loop *parent, struct loop_worker *worker, loop_worker_main_cb main,
                      loop_worker_exit_cb on_exit);

/* Has the worker exit with LOOP_WORKER_TERMINATED. A callback that is running is not cut short. */
void loop_worker_terminate(struct loop_worker *worker);

/* Sends to the other port, in order. It cannot fail, and neither waits nor allocates. */
void loop_port_post(struct loop_port *port, struct loop_message *message);

/* Messages wait until the port is started. While a worker's is, that keeps the worker alive. */
int loop_port_start(struct loop_port *port, loop_message_cb on_message);
void loop_port_stop(struct loop_port *port);

/* Takes the oldest waiting message now, or gives NULL. */
struct loop_message *loop_port_receive(struct loop_port *port);

#endif
