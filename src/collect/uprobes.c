// SPDX-License-Identifier: MIT
#include "collect/uprobes.h"

#include <bpf/bpf.h>
#include <bpf/libbpf.h>
#include <errno.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <unistd.h>

/* Linux 6.6 is newer than the headers and the libbpf that this builds with. */
#define ATTACH_UPROBE_MULTI ((enum bpf_attach_type)48)

struct multi_link_request {
    uint32_t program, unused_target, attach_type, link_flags;
    const char *path;
    const uint64_t *offsets, *semaphores, *cookies;
    uint32_t count, flags, pid, padding;
};

static int create_multi_link(struct multi_link_request request)
{
    request.attach_type = ATTACH_UPROBE_MULTI;
    int fd = syscall(SYS_bpf, BPF_LINK_CREATE, &request, sizeof(request));
    return fd < 0 ? -errno : fd;
}

bool uprobes_prefer_multi(struct bpf_program *program)
{
    static const struct bpf_insn nothing[] = {{.code = BPF_ALU64 | BPF_MOV | BPF_K},
                                              {.code = BPF_JMP | BPF_EXIT}};
    LIBBPF_OPTS(bpf_prog_load_opts, options, .expected_attach_type = ATTACH_UPROBE_MULTI);
    int trial =
        bpf_prog_load(BPF_PROG_TYPE_KPROBE, NULL, "GPL", nothing, ARRAY_SIZE(nothing), &options);

    if (trial < 0)
        return false;
    struct multi_link_request request = {
        .program = trial, .path = "/", .offsets = &(uint64_t){0}, .count = 1};
    bool supported = create_multi_link(request) == -EBADF;
    /*
     * At first the pid filter passed only a process's main thread. Commit 46ba0e49b642 mended that,
     * and came with 04d939a2ab22, which rejects a negative pid before it looks at the path.
     */
    request.pid = -1;
    supported = supported && create_multi_link(request) == -EINVAL;
    close(trial);

    if (supported)
        bpf_program__set_expected_attach_type(program, ATTACH_UPROBE_MULTI);
    return supported;
}

/* The kernel takes a path. This one leads to the very file that was examined. */
struct fd_path {
    char text[32];
};

static struct fd_path path_of(int fd)
{
    struct fd_path path;

    snprintf(path.text, sizeof(path.text), "/proc/self/fd/%d", fd);
    return path;
}

/* Keeps a new link. If there is none, takes the others off and returns the error. */
static int keep(struct links *links, struct bpf_link *object)
{
    if (!object) {
        int failure = errno;
        uprobes_detach(links);
        return -failure;
    }
    links->links[links->count++] = (struct link){object, -1};
    return 0;
}

int uprobes_attach(struct links *links, const struct kernel *kernel, pid_t pid, int file,
                   const struct uprobe *probes, size_t count)
{
    struct fd_path path = path_of(file);
    uint64_t offsets[MAX_UPROBES];
    uint64_t cookies[MAX_UPROBES];
    int result = 0;

    for (size_t i = 0; i < count; i++) {
        offsets[i] = probes[i].point.offset;
        cookies[i] = COOKIE(probes[i].site, probes[i].point.cost_ns);
    }
    if (kernel->has_uprobe_multi) {
        int fd = create_multi_link((struct multi_link_request){
            .program = bpf_program__fd(kernel->libuv_program),
            .path = path.text,
            .offsets = offsets,
            .cookies = cookies,
            .count = count,
            .pid = pid,
        });
        if (fd >= 0)
            links->links[links->count++] = (struct link){NULL, fd};
        return MIN(fd, 0);
    }
    for (size_t i = 0; i < count && !result; i++) {
        LIBBPF_OPTS(bpf_uprobe_opts, options, .bpf_cookie = cookies[i]);
        result = keep(links, bpf_program__attach_uprobe_opts(kernel->libuv_program, pid, path.text,
                                                             offsets[i], &options));
    }
    return result;
}

int uprobes_attach_libloop(struct links *links, const struct kernel *kernel, pid_t pid,
                           const struct program *program)
{
    const struct {
        const char *name;
        enum probe_site site;
        bool wanted;
    } probes[] = {
        {"journal", PROBE_LOOP_JOURNAL, true},
        {"phase", PROBE_LOOP_PHASE, kernel->phases_from_probes},
        {"run_end", PROBE_LOOP_RUN_END, kernel->phases_from_probes},
        /* The end first: a poll that began and never ended would claim later ones. */
        {"poll_end", PROBE_LOOP_POLL_END, program->code.libloop.uses_poll_call},
        {"poll_begin", PROBE_LOOP_POLL_BEGIN, program->code.libloop.uses_poll_call},
    };
    struct fd_path path = path_of(program->libloop_fd);
    int result = 0;

    for (size_t i = 0; i < ARRAY_SIZE(probes) && !result; i++) {
        LIBBPF_OPTS(bpf_usdt_opts, options, .usdt_cookie = probes[i].site);
        if (probes[i].wanted)
            result = keep(links, bpf_program__attach_usdt(kernel->libloop_program, pid, path.text,
                                                          "loop", probes[i].name, &options));
    }
    return result;
}

int uprobes_try(const struct kernel *kernel)
{
    uint64_t address = (uint64_t)uprobes_try;
    struct links links = {0};
    struct maps maps;
    int result = -ENOENT;

    maps_read(&maps, getpid());
    const struct mapping *code = maps_find(&maps, address);
    int file = code && code->code_path ? maps_open_file(&maps, code) : -1;
    if (file >= 0) {
        struct uprobe probe = {.point.offset = address - code->start + code->offset};
        result = uprobes_attach(&links, kernel, getpid(), file, &probe, 1);
        uprobes_detach(&links);
        close(file);
    }
    maps_clear(&maps);
    return result;
}

const char *uprobes_explain(int negative_errno)
{
    switch (-negative_errno) {
    case EACCES:
    case EPERM:
        return "uprobes need CAP_SYS_ADMIN; run it with sudo";
    case ESRCH:
        return "it ended before probes could be attached";
    case EMFILE:
        return "too many files are open to attach probes; raise the limit with ulimit -n";
    default:
        return "the kernel refused the uprobes; it needs CONFIG_UPROBE_EVENTS=y";
    }
}

/* Closing a link sleeps through several RCU grace periods, so each gets a thread. */
static struct {
    pthread_mutex_t lock;
    pthread_cond_t idle;
    size_t running;
} closers = {PTHREAD_MUTEX_INITIALIZER, PTHREAD_COND_INITIALIZER, 0};

static void count_closers(int change)
{
    pthread_mutex_lock(&closers.lock);
    closers.running += change;
    if (!closers.running)
        pthread_cond_broadcast(&closers.idle);
    pthread_mutex_unlock(&closers.lock);
}

static void *close_link(void *argument)
{
    struct link *link = argument;

    if (link->object)
        bpf_link__destroy(link->object);
    else
        close(link->fd);
    free(link);
    count_closers(-1);
    return NULL;
}

void uprobes_detach(struct links *links)
{
    for (; links->count; links->count--) {
        struct link *link = allocate(1, sizeof(*link));
        pthread_t thread;

        *link = links->links[links->count - 1];
        count_closers(1);
        if (pthread_create(&thread, NULL, close_link, link) == 0)
            pthread_detach(thread);
        else
            close_link(link);
    }
}

void uprobes_wait(void)
{
    pthread_mutex_lock(&closers.lock);
    while (closers.running)
        pthread_cond_wait(&closers.idle, &closers.lock);
    pthread_mutex_unlock(&closers.lock);
}
