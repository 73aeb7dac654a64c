// SPDX-License-Identifier: MIT
#include "view/paragraph.h"

#include <ctype.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

#include "view/printable.h"

#define COLUMNS              80
#define MAX_UNTRUSTED_LENGTH 300

void paragraph_add(struct paragraph *paragraph, const char *format, ...)
{
    size_t length = strlen(paragraph->text);
    va_list arguments;

    va_start(arguments, format);
    vsnprintf(paragraph->text + length, sizeof(paragraph->text) - length, format, arguments);
    va_end(arguments);
}

void paragraph_add_untrusted(struct paragraph *paragraph, const char *text)
{
    char *safe = printable(text);

    paragraph_add(paragraph, "%.*s%s", MAX_UNTRUSTED_LENGTH, safe,
                  strlen(safe) > MAX_UNTRUSTED_LENGTH ? "..." : "");
    free(safe);
}

void paragraph_add_loop(struct paragraph *paragraph, const char *name, unsigned pid, unsigned tid)
{
    paragraph_add_untrusted(paragraph, name);
    paragraph_add(paragraph, " %u", pid);
    if (tid != pid)
        paragraph_add(paragraph, ", thread %u,", tid);
}

static size_t line_length(const char *text, size_t room)
{
    if (strlen(text) <= room)
        return strlen(text);
    /* A number stays with its unit. */
    for (size_t length = room; length > 0; length--)
        if (text[length] == ' ' && !isdigit((unsigned char)text[length - 1]))
            return length;
    return strcspn(text, " ");
}

void paragraph_write(FILE *out, const struct paragraph *paragraph, int indent)
{
    const char *text = paragraph->text;

    for (int margin = indent; *text; margin = indent + 2) {
        size_t length = line_length(text, COLUMNS - margin);
        fprintf(out, "%*s%.*s\n", margin, "", (int)length, text);
        text += length + strspn(text + length, " ");
    }
}

void paragraph_write_styled(FILE *out, const struct paragraph *paragraph, enum style style)
{
    static const char *const escapes[] = {"", "\033[1;32m", "\033[1;33m", "\033[1;31m"};

    fputs(escapes[style], out);
    paragraph_write(out, paragraph, 0);
    fputs(style ? "\033[0m" : "", out);
}
