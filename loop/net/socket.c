/* SPDX-License-Identifier: MIT */
/* IP addresses, and the steps that all kinds of socket share. */
#include <arpa/inet.h>
#include <net/if.h>
#include <netinet/in.h>
#include <string.h>
#include <sys/ioctl.h>

#include "net.h"

static int parse_ipv6(struct sockaddr_in6 *address, const char *text)
{
    char ip[INET6_ADDRSTRLEN] = "";
    size_t length = strcspn(text, "%");

    if (length >= sizeof(ip))
        return -EINVAL;
    memcpy(ip, text, length);
    if (inet_pton(AF_INET6, ip, &address->sin6_addr) != 1)
        return -EINVAL;
    if (text[length] == '%') {
        address->sin6_scope_id = if_nametoindex(text + length + 1);
        if (!address->sin6_scope_id)
            return -ENODEV;
    }
    return 0;
}

int loop_address_parse(struct sockaddr_storage *address, const char *ip, int port)
{
    struct sockaddr_in v4 = {.sin_family = AF_INET, .sin_port = htons(port)};
    struct sockaddr_in6 v6 = {.sin6_family = AF_INET6, .sin6_port = htons(port)};
    int error;

    memset(address, 0, sizeof(*address));
    if (!ip || port < 0 || port > UINT16_MAX)
        return -EINVAL;
    if (inet_pton(AF_INET, ip, &v4.sin_addr) == 1) {
        memcpy(address, &v4, sizeof(v4));
        return 0;
    }
    error = parse_ipv6(&v6, ip);
    if (!error)
        memcpy(address, &v6, sizeof(v6));
    return error;
}

int loop_address_ip(const struct sockaddr_storage *address, char *text, size_t size)
{
    size_t offset = address->ss_family == AF_INET ? offsetof(struct sockaddr_in, sin_addr)
                                                  : offsetof(struct sockaddr_in6, sin6_addr);

    return inet_ntop(address->ss_family, (const char *)address + offset, text, size) ? 0 : -errno;
}

int loop_address_port(const struct sockaddr_storage *address)
{
    struct sockaddr_in either; /* both families keep the port in the same place */

    if (loop__address_size(address) < 0)
        return -EAFNOSUPPORT;
    memcpy(&either, address, sizeof(either));
    return ntohs(either.sin_port);
}

int loop__address_size(const struct sockaddr_storage *address)
{
    switch (address->ss_family) {
    case AF_INET:
        return sizeof(struct sockaddr_in);
    case AF_INET6:
        return sizeof(struct sockaddr_in6);
    default:
        return -EAFNOSUPPORT;
    }
}

int loop__socket_ensure(struct loop_handle *handle, struct loop_io *io, int family, int type)
{
    if (is_closing(handle))
        return -EINVAL;
    if (io->fd >= 0)
        return 0;
    type |= SOCK_NONBLOCK | SOCK_CLOEXEC;
    return loop__io_own(handle->loop, io, or_errno(socket(family, type, 0)));
}

int loop__adopt(struct loop_handle *handle, struct loop_io *io, int fd)
{
    const int enable = 1;

    if (is_closing(handle))
        return -EINVAL;
    if (io->fd >= 0)
        return -EBUSY;
    if (ioctl(fd, FIONBIO, &enable) < 0)
        return -errno;
    return loop__io_attach(handle->loop, io, fd);
}

int loop__socket_set(int fd, int level, int option, int value)
{
    return or_errno(setsockopt(fd, level, option, &value, sizeof(value)));
}

int loop__socket_expect_type(int fd, int expected)
{
    socklen_t size = sizeof(int);
    int type;

    if (getsockopt(fd, SOL_SOCKET, SO_TYPE, &type, &size) < 0)
        return -errno;
    return type == expected ? 0 : -EPROTOTYPE;
}

int loop__socket_bind(struct loop_handle *handle, struct loop_io *io, int type,
                      const struct sockaddr_storage *address, unsigned flags)
{
    bool ipv6 = address->ss_family == AF_INET6;
    int size = loop__address_size(address);
    int error;

    if (size < 0)
        return size;
    if (flags & ~(LOOP_BIND_REUSE_PORT | (ipv6 ? LOOP_BIND_IPV6_ONLY : 0)))
        return -EINVAL;

    error = loop__socket_ensure(handle, io, address->ss_family, type);
    /* A restarted server should not have to wait out its old connections. */
    if (!error && type == SOCK_STREAM)
        error = loop__socket_set(io->fd, SOL_SOCKET, SO_REUSEADDR, true);
    if (!error && (flags & LOOP_BIND_REUSE_PORT))
        error = loop__socket_set(io->fd, SOL_SOCKET, SO_REUSEPORT, true);
    if (!error && ipv6)
        error = loop__socket_set(io->fd, IPPROTO_IPV6, IPV6_V6ONLY, flags & LOOP_BIND_IPV6_ONLY);
    return error ? error : or_errno(bind(io->fd, (const struct sockaddr *)address, size));
}

int loop__socket_local_address(int fd, struct sockaddr_storage *address)
{
    socklen_t size = sizeof(*address);

    return or_errno(getsockname(fd, (struct sockaddr *)address, &size));
}
