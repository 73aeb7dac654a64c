// SPDX-License-Identifier: MIT
/*
 * Node keeps its count of ref'd timers in a typed array that C++ shares with JavaScript. The array
 * is described in node::Environment, between two others. Their offsets differ in every version, but
 * their lengths and order do not: immediate_info_ (3), timeout_info_ (1), tick_info_ (2).
 * The Environment also holds the check handle that runs immediates, which leads to it.
 */
#include "runtime/node/timers.h"

#include "runtime/signature.h"
#include "target/process.h"

#define MAX_CHECK_HANDLES    64
#define ENVIRONMENT_WORDS    512 /* searched, from the check handle on */
#define MAX_WORDS_PER_BUFFER 12

/* The start of an AliasedBuffer. */
enum {
    ISOLATE,
    LENGTH,
    BYTE_OFFSET,
    DATA,
    BUFFER_WORDS
};

/* Returns the index of the next buffer, if it is of this isolate and length, or else 0. */
static size_t next_buffer(const uint64_t *words, size_t count, size_t buffer, uint64_t length)
{
    size_t end = MIN(buffer + MAX_WORDS_PER_BUFFER + BUFFER_WORDS, count);

    for (size_t next = buffer + BUFFER_WORDS; next + BUFFER_WORDS <= end; next++)
        if (words[next + ISOLATE] == words[buffer + ISOLATE])
            return words[next + LENGTH] == length && !words[next + BYTE_OFFSET] ? next : 0;
    return 0;
}

static uint64_t find_timer_count(pid_t pid, uint64_t check_handle)
{
    uint64_t words[ENVIRONMENT_WORDS];
    size_t count = process_read(pid, check_handle, words, sizeof(words)) / sizeof(*words);

    for (size_t immediates = 0; immediates + BUFFER_WORDS <= count; immediates++) {
        if (!words[immediates + ISOLATE] || words[immediates + LENGTH] != 3)
            continue;
        size_t timeouts = next_buffer(words, count, immediates, 1);
        if (timeouts && next_buffer(words, count, timeouts, 2))
            return words[timeouts + DATA];
    }
    return 0;
}

struct figure node_count_timers(pid_t pid, uint64_t loop_address)
{
    uint64_t head = loop_address + UV_LOOP_CHECK_HANDLES;

    /* libuv takes the list off the loop for an instant in each iteration, hence several walks. */
    for (uint64_t link = head, steps = 0; steps < MAX_CHECK_HANDLES; steps++) {
        if (process_read(pid, link, &link, sizeof(link)) != sizeof(link))
            link = head;
        uint64_t address = link == head ? 0 : find_timer_count(pid, link - UV_CHECK_QUEUE);
        int32_t timers;
        if (address && process_read(pid, address, &timers, sizeof(timers)) == sizeof(timers) &&
            timers >= 0)
            return (struct figure){.value = timers};
    }
    return (struct figure){.unknown = "this build of Node keeps no count that can be read"};
}
