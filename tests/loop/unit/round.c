/* SPDX-License-Identifier: MIT */
/* The round: its order, its modes, its timeout, and what keeps it going. */
#include <limits.h>
#include <sys/eventfd.h>

#include "support.h"

static struct loop_timer timer;
static struct loop_hook idle = {.handle.data = "idle"};
static struct loop_hook prepare = {.handle.data = "prepare"};
static struct loop_hook check = {.handle.data = "check"};
static struct loop_pipe sender, receiver;
static struct loop_write request;

static void note_and_stop_hook(struct loop_hook *hook)
{
    note_hook(hook);
    loop_hook_stop(hook);
}

static void start_work_in_every_phase(void)
{
    static struct loop_hook closing;

    open_pipe_pair(&sender, &receiver);
    loop_check_init(loop, &closing);
    loop_check_init(loop, &check);
    loop_prepare_init(loop, &prepare);
    loop_idle_init(loop, &idle);
    OK(loop_handle_close(&closing.handle, note_close));
    OK(loop_hook_start(&check, note_and_stop_hook));
    OK(loop_stream_read_start(&receiver.stream, lend_buffer, note_read));
    loop_handle_unref(&receiver.handle);
    OK(loop_hook_start(&prepare, note_and_stop_hook));
    OK(loop_hook_start(&idle, note_and_stop_hook));
    OK(loop_stream_write(&sender.stream, &request, TEXT("poll"), 1, note_write));
    start_timer(&timer, "timer", note_timer, 0);
    assert_notes("");
}

TEST(a_round_ends_with_timers)
{
    start_work_in_every_phase();
    OK(loop_run(loop, LOOP_RUN_NOWAIT));
    assert_notes("write:ok idle prepare poll check closed timer");
}

TEST(the_default_mode_runs_timers_before_the_first_round)
{
    start_work_in_every_phase();
    RUN();
    assert_notes("timer write:ok idle prepare poll check closed");
}

static void note_timeout(const void *events, int timeout_ms)
{
    note("%d", timeout_ms);
}

TEST(once_blocks_for_a_timer_and_nowait_does_not)
{
    start_timer(&timer, "timer", note_timer, 3600000);
    before_wait = note_timeout;
    assert_int_equal(loop_run(loop, LOOP_RUN_NOWAIT), 1);
    assert_notes("0");

    before_wait = NULL;
    OK(loop_timer_start(&timer, note_timer, 20, 0));
    OK(loop_run(loop, LOOP_RUN_ONCE));
    assert_notes("timer");
}

TEST(the_poll_timeout_follows_the_rule)
{
    assert_int_equal(loop_backend_timeout(loop), 0);
    loop_check_init(loop, &check);
    OK(loop_hook_start(&check, note_hook));
    assert_int_equal(loop_backend_timeout(loop), -1);

    start_timer(&timer, "timer", note_timer, UINT64_MAX);
    assert_int_equal(loop_backend_timeout(loop), INT_MAX);
    OK(loop_timer_start(&timer, note_timer, 5000, 0));
    loop_handle_unref(&timer.handle);
    assert_int_equal(loop_backend_timeout(loop), 5000);

    loop_idle_init(loop, &idle);
    OK(loop_hook_start(&idle, note_hook));
    assert_int_equal(loop_backend_timeout(loop), 0);
    loop_hook_stop(&idle);
    assert_int_equal(loop_backend_timeout(loop), 5000);

    OK(loop_handle_close(&idle.handle, NULL));
    assert_int_equal(loop_backend_timeout(loop), 0);
}

static void overrun_the_timer(struct loop_hook *hook)
{
    compute_for_ms(20);
    loop_hook_stop(hook);
}

TEST(time_spent_in_callbacks_shortens_the_wait)
{
    loop_prepare_init(loop, &prepare);
    OK(loop_hook_start(&prepare, overrun_the_timer));
    start_timer(&timer, "timer", note_timer, 20);
    before_wait = note_timeout;
    OK(loop_run(loop, LOOP_RUN_ONCE));
    assert_notes("0 timer");
}

static void stop_the_loop(struct loop_hook *hook)
{
    assert_int_equal(loop_run(loop, LOOP_RUN_NOWAIT), -EBUSY);
    assert_int_equal(loop_close(loop), -EBUSY);
    loop_stop(loop);
}

TEST(stop_ends_one_run_after_a_whole_round)
{
    loop_prepare_init(loop, &prepare);
    loop_check_init(loop, &check);
    OK(loop_hook_start(&prepare, stop_the_loop));
    OK(loop_hook_start(&check, note_hook));
    before_wait = note_timeout;
    assert_int_equal(loop_run(loop, LOOP_RUN_DEFAULT), 1);
    assert_int_equal(loop_run(loop, LOOP_RUN_DEFAULT), 1);
    assert_notes("0 check 0 check");
}

static void write_again(struct loop_write *write, int status)
{
    note("w");
    if (status == 0)
        loop_stream_write(write->stream, write, TEXT("x"), 1, write_again);
}

TEST(the_drain_after_poll_is_bounded)
{
    open_pipe_pair(&sender, &receiver);
    loop_check_init(loop, &check);
    OK(loop_hook_start(&check, note_hook));
    OK(loop_stream_write(&sender.stream, &request, TEXT("x"), 1, write_again));
    before_wait = note_timeout;
    assert_int_equal(loop_run(loop, LOOP_RUN_ONCE), 1);
    assert_notes("w 0 w w w w w w w w check");
}

TEST(only_active_and_referenced_handles_hold_the_loop)
{
    start_timer(&timer, "timer", note_timer, 3600000);
    assert_true(loop_alive(loop));
    loop_handle_unref(&timer.handle);
    loop_handle_unref(&timer.handle);
    assert_false(loop_alive(loop));
    assert_true(loop_handle_is_active(&timer.handle));
    RUN();

    loop_handle_ref(&timer.handle);
    assert_int_equal(loop->record.active_handles, 1);
    loop_timer_stop(&timer);
    assert_false(loop_alive(loop));
    OK(loop_handle_close(&timer.handle, note_close));
    assert_int_equal(loop_handle_close(&timer.handle, note_close), -EALREADY);
    assert_int_equal(loop_timer_start(&timer, note_timer, 0, 0), -EINVAL);
    assert_true(loop_alive(loop));
    RUN();
    assert_notes("closed");
}

TEST(a_loop_closes_only_when_it_is_empty)
{
    struct loop other = {.data = &other};

    OK(loop_init(&other));
    assert_ptr_equal(other.data, &other);
    assert_int_equal(loop_run(&other, 7), -EINVAL);
    OK(loop_timer_init(&other, &timer));
    assert_int_equal(loop_close(&other), -EBUSY);
    OK(loop_handle_close(&timer.handle, NULL));
    assert_int_equal(loop_close(&other), -EBUSY);
    OK(loop_run(&other, LOOP_RUN_DEFAULT));
    OK(loop_close(&other));
    assert_int_equal(other.record.magic, 0);
    assert_int_equal(loop_close(&other), -EINVAL);
    assert_int_equal(loop_run(&other, LOOP_RUN_ONCE), -EINVAL);
}

static void close_and_replace(struct loop_handle *handle, void *replacement)
{
    note("%s", loop_handle_type_name(handle->type));
    assert_non_null(handle->origin);
    loop_handle_close(handle, NULL);
    if (handle->type == LOOP_TIMER)
        loop_idle_init(loop, replacement);
}

TEST(a_walk_sees_the_users_handles_that_were_there_when_it_began)
{
    OK(loop_timer_init(loop, &timer));
    loop_pipe_init(loop, &sender);
    loop_walk(loop, close_and_replace, &idle);
    assert_notes("timer pipe");
    RUN();
    loop_walk(loop, close_and_replace, NULL);
    assert_notes("idle");
    assert_null(loop_handle_type_name(99));
}

TEST(changes_of_interest_are_batched)
{
    unsigned long calls;

    open_pipe_pair(&sender, &receiver);
    calls = epoll_ctl_calls;
    for (int i = 0; i < 100; i++) {
        loop_stream_read_stop(&receiver.stream);
        OK(loop_stream_read_start(&receiver.stream, lend_buffer, note_read));
        if (i % 10 == 9)
            loop_run(loop, LOOP_RUN_NOWAIT);
    }
    assert_int_equal(epoll_ctl_calls - calls, has_epoll());
}

static void run_inner_loop(struct loop_poll *poll, int events)
{
    loop_run(poll->handle.data, LOOP_RUN_NOWAIT);
}

static void note_readable(struct loop_poll *poll, int events)
{
    note("readable");
    loop_handle_close(&poll->handle, NULL);
}

TEST(a_loop_can_be_embedded_in_another)
{
    static struct loop inner;
    static struct loop_poll embedding = {.handle.data = &inner}, event;
    int fd;

    if (!has_epoll()) {
        assert_int_equal(loop_backend_fd(loop), -ENOTSUP);
        return;
    }
    fd = eventfd(0, EFD_CLOEXEC);
    OK(loop_init(&inner));
    OK(loop_poll_init(&inner, &event, fd));
    OK(loop_poll_start(&event, LOOP_READABLE, note_readable));
    assert_int_equal(loop_backend_timeout(&inner), 0);
    assert_int_equal(loop_run(&inner, LOOP_RUN_NOWAIT), 1);
    assert_int_equal(loop_backend_timeout(&inner), -1);

    OK(loop_poll_init(loop, &embedding, loop_backend_fd(&inner)));
    OK(loop_poll_start(&embedding, LOOP_READABLE, run_inner_loop));
    OK(eventfd_write(fd, 1));
    RUN_UNTIL(noted("readable"));
    loop_poll_stop(&embedding);
    OK(loop_close(&inner));
    close(fd);
}

TEST(statuses_have_descriptions)
{
    assert_string_equal(loop_strerror(LOOP_EOF), "End of stream");
    assert_string_equal(loop_strerror(-ENOENT), strerror(ENOENT));
}
