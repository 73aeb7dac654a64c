/* SPDX-License-Identifier: MIT */
#include "support.h"

static struct loop_udp receiver, sender;
static struct loop_udp_send sends[3];

static void note_send(struct loop_udp_send *send, int status)
{
    note("send:%s", status_name(status));
}

static struct iovec lend_eight_bytes(struct loop_handle *handle, size_t suggested_size)
{
    return (struct iovec){lend_buffer(handle, suggested_size).iov_base, 8};
}

static void note_datagram(struct loop_udp *udp, ssize_t length, struct iovec buffer,
                          const struct sockaddr_storage *from)
{
    struct sockaddr_storage expected;

    if (length < 0)
        note("%s", status_name(length));
    if (!from)
        return;
    OK(loop_udp_local_address(&sender, &expected));
    assert_int_equal(loop_address_port(from), loop_address_port(&expected));
    note("%zd[%.*s]", length, length < 8 ? (int)length : 8, (char *)buffer.iov_base);
}

static struct sockaddr_storage bind_receiver(const char *ip)
{
    struct sockaddr_storage address;

    loop_udp_init(loop, &receiver);
    loop_udp_init(loop, &sender);
    OK(loop_address_parse(&address, ip, 0));
    if (loop_udp_bind(&receiver, &address, 0) < 0 && address.ss_family == AF_INET6)
        skip();
    OK(loop_udp_local_address(&receiver, &address));
    return address;
}

static void send_three_datagrams(const char *ip)
{
    struct sockaddr_storage address = bind_receiver(ip);
    struct iovec halves[] = {*TEXT("ab"), *TEXT("cd")};

    OK(loop_udp_receive_start(&receiver, lend_eight_bytes, note_datagram));
    OK(loop_udp_send(&sender, &sends[0], halves, 2, &address, note_send));
    OK(loop_udp_send(&sender, &sends[1], TEXT(""), 1, &address, note_send));
    OK(loop_udp_send(&sender, &sends[2], TEXT("0123456789"), 1, &address, note_send));
    assert_notes("");
    RUN_UNTIL(noted("4[") && noted(" 0[") && noted("10["));
    assert_true(noted("send:ok send:ok send:ok"));
    assert_true(noted("4[abcd]") && noted("0[]") && noted("10[01234567]"));
}

TEST(datagrams_keep_their_bounds_over_ipv4)
{
    send_three_datagrams("127.0.0.1");
}

TEST(datagrams_keep_their_bounds_over_ipv6)
{
    send_three_datagrams("::1");
}

TEST(udp_errors_go_to_the_callbacks)
{
    static char huge[70000];
    struct sockaddr_storage address = bind_receiver("127.0.0.1");

    assert_int_equal(loop_udp_send(&sender, &sends[0], TEXT("x"), 1, NULL, NULL), -EBADF);
    assert_int_equal(loop_udp_receive_start(&sender, lend_buffer, note_datagram), -EBADF);

    /* Connected to itself, the receiver holds its port but refuses all others. */
    OK(loop_udp_connect(&receiver, &address));
    OK(loop_udp_connect(&sender, &address));
    OK(loop_udp_send(&sender, &sends[0], &(struct iovec){huge, sizeof(huge)}, 1, NULL, note_send));
    OK(loop_udp_send(&sender, &sends[1], TEXT("x"), 1, NULL, note_send));
    OK(loop_udp_receive_start(&sender, lend_buffer, note_datagram));
    RUN_UNTIL(noted("ECONNREFUSED"));
    assert_notes("send:EMSGSIZE send:ok ECONNREFUSED");
    assert_true(loop_handle_is_active(&sender.handle));
}

static int sent, cancelled;

static void count_send(struct loop_udp_send *send, int status)
{
    sent += status == 0;
    cancelled += status == -ECANCELED;
}

/* Unlike UDP on loopback, a Unix datagram socket does fill up. */
TEST(datagrams_queue_when_the_socket_is_full)
{
    static struct loop_udp_send many[5000];
    int fds[2];
    int taken;
    char byte;

    OK(socketpair(AF_UNIX, SOCK_DGRAM, 0, fds));
    loop_udp_init(loop, &sender);
    OK(loop_udp_open(&sender, fds[0]));
    assert_int_equal(loop_udp_fd(&sender), fds[0]);
    for (size_t i = 0; i < COUNT(many); i++)
        OK(loop_udp_send(&sender, &many[i], TEXT("x"), 1, NULL, count_send));
    loop_run(loop, LOOP_RUN_NOWAIT);
    taken = sent;
    assert_int_equal(sender.queued_bytes, COUNT(many) - taken);

    for (int i = 0; i < taken; i++)
        assert_int_equal(read(fds[1], &byte, 1), 1);
    RUN_UNTIL(sent > taken);
    OK(loop_handle_close(&sender.handle, NULL));
    RUN();
    assert_true(cancelled > 0 && sent + cancelled == COUNT(many));
    close(fds[1]);
}
