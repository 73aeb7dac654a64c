/* SPDX-License-Identifier: MIT */
/* Signals and child processes. */
#include <sys/time.h>
#include <sys/wait.h>

#include "support.h"

static struct loop_signal first = {.handle.data = "first"}, second = {.handle.data = "second"};
static struct loop_process child;

static void note_signal(struct loop_signal *signal, int number)
{
    note("%s:%s", (char *)signal->handle.data, sigabbrev_np(number));
}

TEST(each_handle_gets_each_signal_until_it_stops)
{
    struct sigaction action;

    signal(SIGUSR1, SIG_IGN);
    loop_signal_init(loop, &first);
    loop_signal_init(loop, &second);
    assert_int_equal(loop_signal_start(&first, SIGKILL, note_signal), -EINVAL);
    assert_int_equal(loop_signal_start(&first, NSIG, note_signal), -EINVAL);
    OK(loop_signal_start(&first, SIGUSR1, note_signal));
    OK(loop_signal_start(&second, SIGUSR1, note_signal));
    OK(raise(SIGUSR1));
    OK(raise(SIGUSR1));
    assert_notes("");
    loop_run(loop, LOOP_RUN_ONCE);
    assert_notes("first:USR1 first:USR1 second:USR1 second:USR1");

    OK(raise(SIGUSR1));
    OK(loop_signal_start(&first, SIGUSR2, note_signal));
    OK(raise(SIGUSR2));
    loop_run(loop, LOOP_RUN_ONCE);
    assert_notes("second:USR1 first:USR2");

    loop_signal_stop(&second);
    OK(sigaction(SIGUSR1, NULL, &action));
    assert_ptr_equal(action.sa_handler, SIG_IGN);
}

static volatile sig_atomic_t interruptions;

static void count_interruption(int number)
{
    interruptions++;
}

/* A wait that began again in full after each signal would never end. */
TEST(interrupted_waits_neither_end_a_round_nor_hold_up_a_timer)
{
    static struct loop_timer timer;
    struct sigevent event = {.sigev_notify = SIGEV_SIGNAL, .sigev_signo = SIGURG};
    struct itimerspec often = {{.tv_nsec = 500000}, {.tv_nsec = 500000}};
    timer_t storm;

    OK(sigaction(SIGURG, &(struct sigaction){.sa_handler = count_interruption}, NULL));
    OK(timer_create(CLOCK_MONOTONIC, &event, &storm));
    OK(timer_settime(storm, 0, &often, NULL));
    start_timer(&timer, "timer", note_timer, 100);
    OK(loop_run(loop, LOOP_RUN_ONCE));
    OK(timer_delete(storm));
    signal(SIGURG, SIG_DFL);
    assert_notes("timer");
    assert_true(interruptions > 0);
}

static void note_exit(struct loop_process *process, int exit_code, int signal)
{
    note("exit:%d/%d", exit_code, signal);
}

static int spawn_shell(const char *script, struct loop_spawn_options options)
{
    const char *arguments[] = {"sh", "-c", script, NULL};

    options.arguments = arguments;
    options.on_exit = note_exit;
    return loop_process_spawn(loop, &child, &options);
}

TEST(a_child_reports_its_exit_code)
{
    const char *environment[] = {"CODE=7", NULL};

    OK(mkdir("inner", 0700));
    OK(spawn_shell(": > made; exit $CODE",
                   (struct loop_spawn_options){.environment = environment, .directory = "inner"}));
    RUN();
    assert_notes("exit:7/0");
    OK(access("inner/made", F_OK));
    assert_int_equal(loop_process_kill(&child, SIGTERM), -ESRCH);
}

TEST(a_child_can_be_killed_by_a_signal_that_its_parent_ignores)
{
    int error;

    signal(SIGTERM, SIG_IGN);
    error = spawn_shell("exec sleep 600", (struct loop_spawn_options){.new_session = true});
    signal(SIGTERM, SIG_DFL);
    OK(error);
    assert_int_equal(getsid(child.pid), child.pid);
    OK(loop_process_kill(&child, SIGTERM));
    RUN();
    assert_notes("exit:0/15");
}

static void await_automatic_reaping(pid_t pid)
{
    assert_int_equal(waitpid(pid, NULL, 0), -1);
    while (kill(pid, 0) == 0)
        sched_yield();
}

static int spawn_child_that_vanishes(void)
{
    int error;

    after_spawn = await_automatic_reaping;
    signal(SIGCHLD, SIG_IGN);
    error = spawn_shell(": > made", (struct loop_spawn_options){0});
    signal(SIGCHLD, SIG_DFL);
    return error;
}

TEST(a_child_that_is_gone_at_once_has_still_run_and_ended)
{
    OK(spawn_child_that_vanishes());
    OK(access("made", F_OK));
    assert_notes("");
    assert_int_equal(loop_process_kill(&child, SIGTERM), -ESRCH);
    RUN();
    assert_notes("exit:-10/0"); /* ECHILD */
}

TEST(closing_the_handle_of_such_a_child_drops_its_callback)
{
    OK(spawn_child_that_vanishes());
    loop_handle_close(&child.handle, NULL);
    RUN();
    assert_notes("");
}

TEST(a_child_that_cannot_start_is_an_error_and_no_handle)
{
    struct loop_spawn_options options = {0};

    assert_int_equal(loop_process_spawn(loop, &child, &options), -EINVAL);
    options.arguments = (const char *[]){"./no-such-program", NULL};
    assert_int_equal(loop_process_spawn(loop, &child, &options), -ENOENT);
    assert_int_equal(spawn_shell(":", (struct loop_spawn_options){.directory = "none"}), -ENOENT);
    assert_int_equal(spawn_shell(":", (struct loop_spawn_options){.fds = (int[]){900}, 1}), -EBADF);
    assert_false(loop_alive(loop));
}

TEST(a_child_gets_the_descriptors_that_are_listed)
{
    static struct loop_pipe ours;
    int pair[2];
    int fds[8];

    /* The socket's own number is among those given /dev/null, yet it must still be copied. */
    OK(socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, pair));
    memset(fds, -1, sizeof(fds));
    fds[1] = fds[7] = pair[1];
    OK(spawn_shell("read -r none; read -r line <&7; printf %s \"$none$line\"",
                   (struct loop_spawn_options){.fds = fds, .fd_count = COUNT(fds)}));
    close(pair[1]);

    loop_pipe_init(loop, &ours);
    OK(loop_pipe_open(&ours, pair[0]));
    assert_int_equal(loop_stream_try_write(&ours.stream, TEXT("echoed\n"), 1), 7);
    OK(loop_stream_read_start(&ours.stream, lend_buffer, note_read));
    RUN();
    assert_true(noted("echoed") && noted("EOF") && noted("exit:0/0"));
}

TEST(a_child_inherits_the_standard_descriptors_that_are_not_listed)
{
    OK(spawn_shell("test -e /proc/$$/fd/1 && test /proc/$$/fd/0 -ef /dev/null",
                   (struct loop_spawn_options){.fds = (int[]){-1}, .fd_count = 1}));
    RUN();
    assert_notes("exit:0/0");
}
