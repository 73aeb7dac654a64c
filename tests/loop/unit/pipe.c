/* SPDX-License-Identifier: MIT */
/* Unix sockets, FIFOs and terminals. */
#include <sys/ioctl.h>

#include "support.h"

static struct loop_pipe server, one, other;
static struct loop_connect connecting;
static struct loop_write writing;

static void note_connect(struct loop_connect *connect, int status)
{
    note("connect:%s", status_name(status));
}

static void accept_and_read(struct loop_stream *listener, int status)
{
    OK(status);
    loop_pipe_init(loop, &other);
    OK(loop_stream_accept(listener, &other.stream));
    OK(loop_stream_read_start(&other.stream, lend_buffer, note_read));
}

static void greet_through(const char *path)
{
    loop_pipe_init(loop, &server);
    loop_pipe_init(loop, &one);
    OK(loop_pipe_connect(&one, &connecting, "missing", note_connect));
    assert_notes("");
    RUN();

    OK(loop_pipe_bind(&server, path));
    OK(loop_stream_listen(&server.stream, 1, accept_and_read));
    OK(loop_pipe_connect(&one, &connecting, path, note_connect));
    OK(loop_stream_write(&one.stream, &writing, TEXT("hello"), 1, note_write));
    RUN_UNTIL(noted("hello"));
    assert_notes("connect:ENOENT connect:ok write:ok hello");
}

TEST(pipes_connect_by_path)
{
    char too_long[200] = "";

    greet_through("socket");
    memset(too_long, 'x', sizeof(too_long) - 1);
    assert_int_equal(loop_pipe_bind(&one, too_long), -ENAMETOOLONG);
    assert_int_equal(loop_pipe_bind(&one, ""), -EINVAL);
}

TEST(pipes_connect_by_abstract_name)
{
    char name[64];

    snprintf(name, sizeof(name), "@libloop-test-%d", getpid());
    greet_through(name);
    assert_int_equal(access(name, F_OK), -1);
}

TEST(writing_to_a_broken_fifo_raises_no_sigpipe)
{
    struct loop_shutdown shutdown;
    sigset_t pending;
    int fds[2];

    OK(pipe(fds));
    close(fds[0]);
    loop_pipe_init(loop, &one);
    OK(loop_pipe_open(&one, fds[1]));
    assert_int_equal(loop_stream_read_start(&one.stream, lend_buffer, note_read), -ENOTCONN);
    assert_int_equal(loop_stream_shutdown(&one.stream, &shutdown, NULL), -ENOTSOCK);
    assert_int_equal(loop_pipe_write_fd(&one, &writing, TEXT("x"), 1, 0, NULL), -ENOTSOCK);
    OK(loop_stream_write(&one.stream, &writing, TEXT("x"), 1, note_write));
    RUN();
    assert_notes("write:EPIPE");
    OK(sigpending(&pending));
    assert_false(sigismember(&pending, SIGPIPE));
}

TEST(a_fifo_is_read_to_its_end)
{
    int fds[2];

    OK(pipe(fds));
    assert_int_equal(write(fds[1], "last words", 10), 10);
    close(fds[1]);
    loop_pipe_init(loop, &one);
    OK(loop_pipe_open(&one, fds[0]));
    OK(loop_stream_read_start(&one.stream, lend_buffer, note_read));
    RUN();
    assert_notes("last words EOF");
}

static void take_if_asked(struct loop_stream *stream, ssize_t length, struct iovec buffer)
{
    note_read(stream, length, buffer);
    if (length == 4 && memcmp(buffer.iov_base, "take", 4) == 0) {
        int fd = loop_pipe_take_fd(&other);

        assert_int_equal(fcntl(fd, F_GETFD), FD_CLOEXEC);
        assert_int_equal(write(fd, "through the copy", 16), 16);
        close(fd);
        assert_int_equal(loop_pipe_take_fd(&other), -EAGAIN);
    }
}

TEST(a_passed_descriptor_is_taken_or_else_closed)
{
    struct loop_write second;
    char text[32] = "";
    int fds[2];

    OK(pipe(fds));
    open_pipe_pair(&one, &other);
    assert_int_equal(loop_pipe_write_fd(&one, &writing, TEXT(""), 1, fds[1], NULL), -EINVAL);
    OK(loop_pipe_write_fd(&one, &writing, TEXT("leave"), 1, fds[1], NULL));
    OK(loop_pipe_write_fd(&one, &second, TEXT("take"), 1, fds[1], NULL));
    OK(loop_stream_read_start(&other.stream, lend_buffer, take_if_asked));
    RUN_UNTIL(noted("leave take"));

    close(fds[1]);
    assert_int_equal(read(fds[0], text, sizeof(text)), 16);
    OK(read(fds[0], text, sizeof(text)));
    close(fds[0]);
}

static bool echoes(int terminal)
{
    struct termios settings;

    OK(tcgetattr(terminal, &settings));
    return settings.c_lflag & ECHO;
}

TEST(a_terminal_is_raw_until_its_handle_closes)
{
    static struct loop_tty keyboard, screen;
    int master = posix_openpt(O_RDWR | O_NOCTTY);
    int terminal, columns, rows;

    OK(unlockpt(master));
    terminal = open(ptsname(master), O_RDWR | O_NOCTTY);
    OK(ioctl(master, TIOCSWINSZ, &(struct winsize){.ws_row = 24, .ws_col = 80}));
    assert_int_equal(loop_tty_init(loop, &keyboard, loop->record.fd), -ENOTTY);
    OK(loop_tty_init(loop, &keyboard, terminal));
    OK(loop_tty_init(loop, &screen, master));
    assert_false((fcntl(terminal, F_GETFL) | fcntl(master, F_GETFL)) & O_NONBLOCK);
    OK(loop_tty_size(&keyboard, &columns, &rows));
    assert_true(columns == 80 && rows == 24);

    OK(loop_tty_set_raw(&keyboard, true));
    assert_false(echoes(terminal));
    OK(loop_stream_write(&screen.stream, &writing, TEXT("k"), 1, NULL));
    OK(loop_stream_read_start(&keyboard.stream, lend_buffer, note_read));
    RUN_UNTIL(noted("k"));
    OK(loop_handle_close(&keyboard.handle, NULL));
    assert_true(echoes(terminal));

    close(terminal);
    OK(loop_stream_read_start(&screen.stream, lend_buffer, note_read));
    RUN();
    assert_notes("k EOF");
    close(master);
}
