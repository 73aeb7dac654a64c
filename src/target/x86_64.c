// SPDX-License-Identifier: MIT
#include "target/x86_64.h"

#include <string.h>
#include <unistd.h>

/* Instructions that leave the argument registers alone, so that a probe can follow them. */
static const struct {
    const char *start;
    uint8_t length;
    bool between_registers; /* with a memory operand it would be longer */
} harmless[] = {
    {"\xf3\x0f\x1e\xfa", 4, false}, /* endbr64 */
    {"\x8b\x47", 3, false},         /* mov disp8(%rdi), %eax */
    {"\xa8", 2, false},             /* test $imm8, %al */
    {"\x85", 2, true},              /* test */
    {"\x48\x85", 3, true},          /* test, 64 bits */
    {"\x66\x48\x0f\x6e", 5, true},  /* movq to a vector register */
    {"\x66\x0f\x6c", 4, true},      /* punpcklqdq */
};

#define MAX_HARMLESS_LENGTH 5

/* The kernel emulates these. It single-steps any other, which takes a second trap. */
static bool is_emulated(const uint8_t *code)
{
    bool is_push = (code[code[0] == 0x41] & 0xf8) == 0x50;
    bool is_short_branch = (code[0] & 0xf0) == 0x70;
    bool is_near_branch = code[0] == 0x0f && (code[1] & 0xf0) == 0x80;

    return is_push || is_short_branch || is_near_branch;
}

static size_t harmless_length(const uint8_t *code)
{
    for (size_t i = 0; i < ARRAY_SIZE(harmless); i++)
        if (!memcmp(code, harmless[i].start, strlen(harmless[i].start)) &&
            (!harmless[i].between_registers || code[harmless[i].length - 1] >= 0xc0))
            return harmless[i].length;
    return 0;
}

struct probe_point choose_probe_point(int fd, uint64_t function_offset)
{
    uint8_t code[32];
    size_t length = 1;

    if (pread(fd, code, sizeof(code), function_offset) == sizeof(code)) {
        for (size_t at = 0; length && at + MAX_HARMLESS_LENGTH <= sizeof(code); at += length) {
            if (is_emulated(code + at))
                return (struct probe_point){function_offset + at, EMULATED_COST_NS};
            length = harmless_length(code + at);
        }
    }
    return (struct probe_point){function_offset, STEPPED_COST_NS};
}
