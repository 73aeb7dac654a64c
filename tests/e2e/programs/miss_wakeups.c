// SPDX-License-Identifier: MIT
/* Preloaded into loopsnoop, it makes it miss every wake-up, as a kernel does now and then. */
#include <bpf/libbpf.h>
#include <dlfcn.h>

int bpf_object__load_skeleton(struct bpf_object_skeleton *s)
{
    int (*load)(struct bpf_object_skeleton *) = dlsym(RTLD_NEXT, "bpf_object__load_skeleton");

    bpf_program__set_autoload(bpf_object__find_program_by_name(*s->obj, "on_wakeup"), false);
    return load(s);
}
