/* SPDX-License-Identifier: MIT */
/* Node's conveniences on libloop, for scenarios.c. What they allocate is left for exit to free. */
#ifndef TOOLKIT_H
#define TOOLKIT_H

#include <loop.h>

#pragma GCC diagnostic ignored "-Wunused-parameter"

#define TEXT(string) (&(struct iovec){(char *)(string), strlen(string)})

extern struct loop_runtime runtime;

/* Every callback takes a word, so that say() can be one. */
typedef void (*action)(const char *word);

void say(const char *word);
void compute(uint64_t ms);

/* Exits if `status` is an error, and otherwise returns it. */
int must(long status);

/* `queue` is loop_next_tick() or one of its kind. */
void later(typeof(loop_next_tick) *queue, action callback, const char *word);
struct loop_timer *set_timeout(action callback, const char *word, uint64_t delay_ms);

/* Reads until the end, and gives each piece to `callback`. */
void on_data(struct loop_stream *stream, action callback);
struct loop_pipe *open_pipe(int fd);

/* Makes two connected sockets. It reads one, without holding the loop, and returns the other. */
struct loop_pipe *connect_to(action callback);
void send_word(struct loop_stream *stream, const char *word);

/* Starts a child that has `fd` as its descriptor 3. */
void spawn(const char *const *arguments, int fd);

#endif
