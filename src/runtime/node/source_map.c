// SPDX-License-Identifier: MIT
#include "runtime/node/source_map.h"

#include <ctype.h>
#include <jansson.h>
#include <stdlib.h>

#include "model/stack.h"

#define MAX_MAP_LENGTH (8 << 20)
#define COMMENT        "//# sourceMappingURL=data:application/json;"

/* The numbers of a segment, each a step from its last value. */
enum {
    GENERATED_COLUMN,
    SOURCE,
    LINE,
    COLUMN,
    NAME,
    FIELDS
};

/* Returns -1 for what is not a digit. */
static int base64_digit(uint16_t character)
{
    static const char digits[] = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
    const char *found = character && character < 128 ? strchr(digits, character) : NULL;

    return found ? (int)(found - digits) : -1;
}

/* Returns where the data of the last such comment begins, or `length`. */
static size_t find_data(const uint16_t *script, size_t length)
{
    for (size_t at = length; at-- > saturating_sub(length, MAX_MAP_LENGTH);) {
        size_t matched = 0;
        while (COMMENT[matched] && at + matched < length &&
               script[at + matched] == COMMENT[matched])
            matched++;
        if (COMMENT[matched] || (at && script[at - 1] != '\n'))
            continue;
        while (at < length && script[at++] != ',')
            continue;
        return at;
    }
    return length;
}

static json_t *decode_json(const uint16_t *data, size_t length)
{
    char *text = allocate(length, 1);
    size_t size = 0;
    uint32_t bits = 0;

    for (size_t i = 0; i < length && base64_digit(data[i]) >= 0; i++) {
        bits = bits << 6 | base64_digit(data[i]);
        if (i % 4)
            text[size++] = (char)(bits >> (6 - 2 * (i % 4)));
    }
    json_t *json = json_loadb(text, size, JSON_ALLOW_NUL, NULL);
    free(text);
    return json;
}

const char *path_of_url(const char *name)
{
    if (!name || !starts_with(name, "file:///"))
        return name && *name ? name : NULL;

    char *path = allocate(strlen(name), 1);
    char *out = path;
    for (const char *in = name + strlen("file://"); *in; in++) {
        bool escaped = *in == '%' && isxdigit((uint8_t)in[1]) && isxdigit((uint8_t)in[2]);
        *out++ = escaped ? (char)strtol((char[]){in[1], in[2], '\0'}, NULL, 16) : *in;
        in += escaped ? 2 : 0;
    }
    name = intern(path);
    free(path);
    return name;
}

static const char *resolve(const char *source, const char *script_path)
{
    if (!source)
        return NULL;
    if (starts_with(source, "file:///"))
        return path_of_url(source);
    if (*source == '/' || strstr(source, "://") || !script_path)
        return intern(source);
    return intern_format("%.*s%s", (int)(basename(script_path) - script_path), script_path, source);
}

/* Each digit has five bits and says whether more follow. The lowest bit of all is the sign. */
static bool take_number(const char **text, uint32_t *sum)
{
    uint64_t value = 0;

    for (int shift = 0, digit; shift < 35 && (digit = base64_digit((uint8_t) * *text)) >= 0;
         shift += 5) {
        ++*text;
        value |= (uint64_t)(digit & 31) << shift;
        if (digit < 32) {
            *sum += value & 1 ? -(value >> 1) : value >> 1;
            return true;
        }
    }
    return false;
}

static bool parse_mappings(struct source_map *map, const char *text, const char **files,
                           size_t file_count)
{
    uint32_t fields[FIELDS] = {0};

    for (uint32_t line = 0;; text++) {
        size_t taken = 0;
        while (taken < FIELDS && take_number(&text, &fields[taken]))
            taken++;
        if (taken > COLUMN && fields[SOURCE] < file_count) {
            map->places = grow(map->places, map->count, sizeof(*map->places));
            map->places[map->count++] = (struct source_place){
                line, fields[GENERATED_COLUMN], files[fields[SOURCE]], fields[LINE] + 1};
        }
        if (*text != ',' && *text != ';')
            return !*text;
        if (*text == ';') {
            line++;
            fields[GENERATED_COLUMN] = 0;
        }
    }
}

void source_map_read(struct source_map *map, const uint16_t *script, size_t length,
                     const char *path)
{
    size_t start = find_data(script, length);
    json_t *json = decode_json(script + start, length - start);
    const json_t *sources = json_object_get(json, "sources");
    const char *mappings = json_string_value(json_object_get(json, "mappings"));
    size_t count = json_array_size(sources);
    const char **files = allocate(count, sizeof(*files));

    *map = (struct source_map){0};
    for (size_t i = 0; i < count; i++)
        files[i] = resolve(json_string_value(json_array_get(sources, i)), path);
    if (mappings && !parse_mappings(map, mappings, files, count))
        source_map_clear(map);
    free(files);
    json_decref(json);
}

void source_map_clear(struct source_map *map)
{
    free(map->places);
    *map = (struct source_map){0};
}

const struct source_place *source_map_find(const struct source_map *map, uint32_t line,
                                           uint32_t column)
{
    size_t after = 0;

    for (size_t end = map->count; after < end;) {
        size_t middle = (after + end) / 2;
        const struct source_place *place = &map->places[middle];
        if (place->generated_line < line ||
            (place->generated_line == line && place->generated_column <= column))
            after = middle + 1;
        else
            end = middle;
    }
    if (after && map->places[after - 1].generated_line == line)
        return &map->places[after - 1];
    return after < map->count && map->places[after].generated_line == line ? &map->places[after]
                                                                           : NULL;
}
