/* SPDX-License-Identifier: MIT */
/* scenarios.js, on libloop's runtime. Each scenario has the same name in both. */
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "toolkit.h"

#define CHILDS_FD 3

static struct loop_pipe *client;

static void do_nothing(const char *word)
{
}

static void immediately(action callback, const char *word)
{
    later(loop_set_immediate, callback, word);
}

/* Sockets do not hold the loop here, so an immediate sees to it that there is another poll. */
static void send_to_handler(struct loop_pipe *socket, const char *word)
{
    send_word(&socket->stream, word);
    immediately(do_nothing, NULL);
}

static void on_request(action handler)
{
    client = connect_to(handler);
    send_to_handler(client, "request");
}

static void race(const char *slowly)
{
    set_timeout(say, "timeout", 0);
    immediately(say, "immediate");
    compute(strcmp(slowly, "slowly") == 0 ? 3 : 0);
}

static void acknowledge(const char *word)
{
    say("ack");
    immediately(say, "receipt");
}

static void validate_draft(const char *draft)
{
    set_timeout(say, "flush", 0);
    immediately(acknowledge, NULL);
    compute(20);
}

static int draft_fd;

static void on_saved(struct loop_fs *fs, ssize_t result)
{
    char text[8] = "";

    must(pread(draft_fd, text, must(result), 0));
    say(text);
    say("ack");
}

static void save_draft(const char *draft)
{
    static struct loop_fs fs;

    draft_fd = open("draft", O_RDWR | O_CREAT, 0600);
    must(loop_fs_write(&runtime.loop, &fs, draft_fd, "text", 4, 0, on_saved));
}

static void race_after_stat(struct loop_fs *fs, ssize_t result)
{
    race("slowly");
}

static void race_in_file_callback(const char *word)
{
    static struct loop_fs fs;
    static struct stat status;

    must(loop_fs_stat(&runtime.loop, &fs, ".", &status, race_after_stat));
}

static void race_in_immediate(const char *word)
{
    immediately(race, "slowly");
}

static struct loop_pipe *chatters[100];

static void count_message(const char *message)
{
    static int handled;

    if (gettid() == getpid() && ++handled == 100)
        say("100");
}

static void break_the_silence(const char *word)
{
    for (int i = 0; i < 100; i++)
        send_to_handler(chatters[i], "hello");
}

static void chat(const char *word)
{
    for (int i = 0; i < 100; i++)
        chatters[i] = connect_to(count_message);
    set_timeout(break_the_silence, NULL, 50);
}

static struct loop_timer *digest;

static void serve_before_digest(const char *request)
{
    say(request);
    loop_timer_stop(digest);
}

static void request_while_idle(const char *word)
{
    digest = set_timeout(say, "digest", 600000);
    spawn((const char *[]){"sh", "-c", "sleep 0.1; printf request >&3", NULL},
          loop_stream_fd(&connect_to(serve_before_digest)->stream));
}

static void settle(const char *overruns)
{
    loop_handle_unref(&set_timeout(say, "warning", overruns ? 10 : 600000)->handle);
    set_timeout(say, "settled", 100);
}

static bool chained, cancelled;

static void confirm(const char *word)
{
    if (!cancelled)
        say("confirm");
}

static void charge(const char *word)
{
    if (!cancelled)
        say("charge");
    if (chained)
        immediately(confirm, NULL);
}

static void reserve(const char *word)
{
    say("reserve");
    send_to_handler(client, "cancel");
    if (chained)
        immediately(charge, NULL);
}

static void handle_purchase(const char *request)
{
    cancelled = strcmp(request, "cancel") == 0;
    if (cancelled) {
        say("cancel");
        return;
    }
    immediately(reserve, NULL);
    if (!chained) {
        immediately(charge, NULL);
        immediately(confirm, NULL);
    }
}

static void purchase(const char *in_a_chain)
{
    chained = in_a_chain;
    on_request(handle_purchase);
}

static bool live;

static void check_if_live(const char *word)
{
    static int checks;

    if (live) {
        printf("recording-after-%d-checks\n", checks);
        return;
    }
    if (++checks == 1000)
        send_word(&client->stream, "live");
    immediately(check_if_live, NULL);
}

static void handle_control(const char *message)
{
    live = strcmp(message, "live") == 0;
    if (!live)
        immediately(check_if_live, NULL);
}

static void say_close(struct loop_handle *handle)
{
    say("close");
}

static void hang_up(const char *request)
{
    must(loop_handle_close(&client->handle, say_close));
    immediately(say, "immediate");
    later(loop_next_tick, say, "tick");
}

static void first_timer(const char *word)
{
    say("first");
    later(loop_queue_microtask, say, "microtask");
    later(loop_next_tick, say, "tick");
}

static void drain_between_timers(const char *word)
{
    set_timeout(first_timer, NULL, 1);
    set_timeout(say, "second", 1);
    compute(3);
}

static void revive(const char *word)
{
    say("before-exit");
    set_timeout(say, "timeout", 1);
    later(loop_before_exit, say, "before-exit");
}

static void exit_hooks(const char *word)
{
    later(loop_at_exit, say, "exit");
    later(loop_before_exit, revive, NULL);
}

static void echo_once(struct loop_port *port, struct loop_message *message)
{
    loop_port_post(port, message);
    loop_port_stop(port);
}

static void worker_main(struct loop_runtime *own, struct loop_port *port)
{
    must(loop_port_start(port, echo_once));
}

static void say_message(struct loop_port *port, struct loop_message *message)
{
    say(message->data);
}

static void say_exit(struct loop_worker *worker, int exit_code)
{
    say("exit");
}

static void worker(const char *word)
{
    static struct loop_worker thread;
    static struct loop_message message = {.data = "echo"};

    must(loop_worker_start(&runtime.loop, &thread, worker_main, say_exit));
    must(loop_port_start(&thread.port, say_message));
    loop_port_post(&thread.port, &message);
}

static struct loop_tcp server, connection;
static struct loop_pipe *channel;

static void serve_one(struct loop_stream *listener, int status)
{
    loop_tcp_init(&runtime.loop, &connection);
    must(loop_stream_accept(listener, &connection.stream));
    send_word(&connection.stream, "served-by-child");
    must(loop_handle_close(&listener->handle, NULL));
}

static void serve(int fd)
{
    loop_tcp_init(&runtime.loop, &server);
    must(loop_tcp_open(&server, fd));
    must(loop_stream_listen(&server.stream, 1, serve_one));
}

static void serve_inherited(const char *word)
{
    serve(CHILDS_FD);
}

static void take_listener(const char *message)
{
    serve(must(loop_pipe_take_fd(channel)));
    loop_stream_read_stop(&channel->stream);
}

static void serve_sent(const char *word)
{
    channel = open_pipe(CHILDS_FD);
    on_data(&channel->stream, take_listener);
}

static void share_listener(const char *childs_scenario)
{
    static struct loop_connect connect;
    static struct loop_write write;
    struct sockaddr_storage address;
    int fd;

    loop_tcp_init(&runtime.loop, &server);
    must(loop_address_parse(&address, "127.0.0.1", 0));
    must(loop_tcp_bind(&server, &address, 0));
    must(loop_stream_listen(&server.stream, 1, serve_one));
    must(loop_tcp_local_address(&server, &address));
    fd = loop_stream_fd(&server.stream);

    if (strcmp(childs_scenario, "serve_sent") == 0) {
        int fds[2];

        must(socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, fds) < 0 ? -errno : 0);
        must(loop_pipe_write_fd(open_pipe(fds[0]), &write, TEXT("listener"), 1, fd, NULL));
        fd = fds[1];
    }
    spawn((const char *[]){"/proc/self/exe", childs_scenario, NULL}, fd);
    must(loop_handle_close(&server.handle, NULL));

    loop_tcp_init(&runtime.loop, &connection);
    must(loop_tcp_connect(&connection, &connect, &address, NULL));
    on_data(&connection.stream, say);
}

static const struct scenario {
    const char *name;
    action main;
    const char *word;
    action request_handler; /* instead of `main` */
} scenarios[] = {
    {"autosave", .request_handler = validate_draft},
    {"ack_by_phase", .request_handler = race},
    {"ack_by_dependency", .request_handler = save_draft},
    {"race_in_main", .main = race, .word = "slowly"},
    {"race_in_immediate", .main = race_in_immediate},
    {"race_in_file_callback", .main = race_in_file_callback},
    {"chat", .main = chat},
    {"request_while_idle", .main = request_while_idle},
    {"watchdog_in_time", .main = settle},
    {"watchdog_overrun", .main = settle, .word = "overruns"},
    {"purchase_queued", .main = purchase},
    {"purchase_chained", .main = purchase, .word = "in a chain"},
    {"recorder", .request_handler = handle_control},
    {"close_after_check", .request_handler = hang_up},
    {"drain_between_timers", .main = drain_between_timers},
    {"exit_hooks", .main = exit_hooks},
    {"worker", .main = worker},
    {"inherited_listener", .main = share_listener, .word = "serve_inherited"},
    {"serve_inherited", .main = serve_inherited},
    {"sent_listener", .main = share_listener, .word = "serve_sent"},
    {"serve_sent", .main = serve_sent},
    {NULL, .main = NULL},
};

int main(int argc, char **argv)
{
    const struct scenario *scenario = scenarios;

    while (argc == 2 && scenario->name && strcmp(scenario->name, argv[1]) != 0)
        scenario++;
    must(argc == 2 && scenario->name ? loop_runtime_init(&runtime) : -EINVAL);
    if (scenario->main)
        scenario->main(scenario->word);
    else
        on_request(scenario->request_handler);
    return must(loop_runtime_run(&runtime));
}
