/* SPDX-License-Identifier: MIT */
/* Exit hooks and workers. The order of tasks is tested against Node.js, in ../node. */
#include "support.h"

static struct loop_task tick = {.data = "tick"}, immediate = {.data = "immediate"},
                        before = {.data = "before"}, last = {.data = "exit"};
static struct loop_timer timer;

static void revive_once(struct loop_task *task)
{
    note_task(task);
    if (noted("timer"))
        return;
    start_timer(&timer, "timer", note_timer, 1);
    loop_next_tick(runtime, &tick, note_task);
    loop_before_exit(runtime, task, revive_once);
}

TEST(a_before_exit_hook_can_give_the_loop_more_work)
{
    loop_at_exit(runtime, &last, note_task);
    loop_before_exit(runtime, &before, revive_once);
    OK(loop_runtime_run(runtime));
    assert_notes("before tick timer before exit");
}

static void exit_with_3(struct loop_timer *fired)
{
    assert_int_equal(loop_runtime_run(runtime), -EBUSY);
    loop_next_tick(runtime, &tick, note_task);
    loop_set_immediate(runtime, &immediate, note_task);
    loop_runtime_exit(runtime, 3);
    loop_runtime_exit(runtime, 4);
}

TEST(exiting_skips_all_but_the_exit_hooks)
{
    static struct loop_timer watchdog;

    start_timer(&watchdog, "watchdog", note_timer, 3600000);
    start_timer(&timer, "timer", exit_with_3, 1);
    loop_before_exit(runtime, &before, note_task);
    loop_at_exit(runtime, &last, note_task);
    assert_int_equal(loop_runtime_run(runtime), 3);
    assert_notes("exit");
}

TEST(a_cancelled_immediate_lets_the_loop_go)
{
    loop_set_immediate(runtime, &immediate, note_task);
    assert_true(loop_alive(loop));
    assert_int_equal(loop_backend_timeout(loop), 0);
    loop_task_cancel(&immediate);
    loop_task_cancel(&immediate);
    assert_false(loop_alive(loop));
    OK(loop_runtime_run(runtime));
    assert_notes("");
}

static struct number {
    struct loop_message message;
    size_t value;
} numbers[5000];

static size_t answers;

static void double_and_return(struct loop_port *port, struct loop_message *message)
{
    struct number *number = (struct number *)message;

    number->value *= 2;
    loop_port_post(port, message);
    if (number == &numbers[COUNT(numbers) - 1])
        loop_port_stop(port);
}

static void serve_doubling(struct loop_runtime *own, struct loop_port *port)
{
    loop_port_start(port, double_and_return);
}

static void check_answer(struct loop_port *port, struct loop_message *message)
{
    assert_int_equal(((struct number *)message)->value, 2 * answers++);
}

static void note_and_free(struct loop_worker *worker, int exit_code)
{
    note("exit:%d", exit_code);
    while (loop_port_receive(&worker->inner_port))
        note("unread");
    free(worker);
}

static struct loop_worker *start_worker(loop_worker_main_cb main)
{
    struct loop_worker *worker = calloc(1, sizeof(*worker));

    OK(loop_worker_start(loop, worker, main, note_and_free));
    return worker;
}

TEST(a_worker_answers_every_message_in_order_and_then_exits)
{
    struct loop_worker *worker = start_worker(serve_doubling);

    for (size_t i = 0; i < COUNT(numbers); i++) {
        numbers[i].value = i;
        loop_port_post(&worker->port, &numbers[i].message);
    }
    OK(loop_port_start(&worker->port, check_answer));
    RUN();
    assert_int_equal(answers, COUNT(numbers));
    assert_notes("exit:0");
}

static void exit_with_9(struct loop_runtime *own, struct loop_port *port)
{
    loop_runtime_exit(own, 9);
}

TEST(a_message_that_a_worker_never_read_can_be_taken_back)
{
    loop_port_post(&start_worker(exit_with_9)->port, &numbers[0].message);
    RUN();
    assert_notes("exit:9 unread");
}

TEST(a_worker_is_terminated_on_request_or_with_its_parent)
{
    loop_worker_terminate(start_worker(serve_doubling));
    RUN();
    start_worker(serve_doubling);
    OK(loop_runtime_close(runtime));
    assert_notes("exit:1 exit:1");
}

TEST(a_worker_that_cannot_start_leaves_nothing_behind)
{
    struct loop_worker worker = {0};
    int error;

    assert_int_equal(loop_worker_start(loop, &worker, NULL, NULL), -EINVAL);
    threads_fail = true;
    error = loop_worker_start(loop, &worker, serve_doubling, NULL);
    threads_fail = false;
    assert_int_equal(error, -EAGAIN);
    assert_false(loop_alive(loop));
}
