// SPDX-License-Identifier: MIT
#include "model/stack.h"

#include <search.h>
#include <stdlib.h>
#include <string.h>

void stack_push(struct stack *stack, struct frame frame)
{
    stack->frames = grow(stack->frames, stack->count, sizeof(frame));
    stack->frames[stack->count++] = frame;
}

void stack_clear(struct stack *stack)
{
    free(stack->frames);
    *stack = (struct stack){0};
}

static int compare_texts(const void *a, const void *b)
{
    return strcmp(a, b);
}

const char *intern(const char *text)
{
    static void *texts;

    if (!text)
        return NULL;
    const char **found = tfind(text, &texts, compare_texts);
    return *(found ?: (const char **)must(tsearch(must(strdup(text)), &texts, compare_texts)));
}
