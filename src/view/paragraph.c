// SPDX-License-Identifier: MIT
#include "view/paragraph.h"

#include <ctype.h>
#include <stdarg.h>
#include <string.h>

#define COLUMNS 80

void paragraph_add(struct paragraph *paragraph, const char *format, ...)
{
    size_t length = strlen(paragraph->text);
    va_list arguments;

    va_start(arguments, format);
    vsnprintf(paragraph->text + length, sizeof(paragraph->text) - length, format, arguments);
    va_end(arguments);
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
