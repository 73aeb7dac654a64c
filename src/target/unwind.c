// SPDX-License-Identifier: MIT
#include "target/unwind.h"

#include <dwarf.h>
#include <string.h>

#define WORD        sizeof(uint64_t)
#define BIT(number) (1U << (number))

#define CALLEE_SAVED (BIT(DWARF_RBX) | BIT(DWARF_RBP) | 0xfU << DWARF_R12)

#define MAX_OPERANDS    8
#define PROLOGUE_BYTES  96
#define MAX_FRAME_SIZE  (128 << 10)
#define MAX_PUSHED_ARGS 6

uint64_t unwind_stack_end(const struct unwinder *unwinder)
{
    return unwinder->capture->registers[DWARF_RSP] + unwinder->capture->size;
}

static bool read_word(const struct unwinder *unwinder, uint64_t address, uint64_t *word)
{
    const struct stack_capture *capture = unwinder->capture;
    uint64_t offset = address - capture->registers[DWARF_RSP];

    if (capture->size < WORD || offset > capture->size - WORD)
        return false;
    memcpy(word, capture->bytes + offset, WORD);
    return true;
}

uint64_t unwind_word(const struct unwinder *unwinder, uint64_t address)
{
    uint64_t word;

    return read_word(unwinder, address, &word) ? word : 0;
}

uint64_t unwind_frame_pointer(const struct unwinder *unwinder)
{
    return unwinder->known & BIT(DWARF_RBP) ? unwinder->registers[DWARF_RBP] : 0;
}

static Dwarf_Frame *current_rule(const struct unwinder *unwinder)
{
    const struct code_site *site = &unwinder->site;

    return site->file ? object_file_unwind_rule(site->file, site->address) : NULL;
}

static void locate(struct unwinder *unwinder)
{
    unwinder->pc = unwinder->registers[DWARF_RIP] - !unwinder->interrupted;
    unwinder->site = code_map_find(unwinder->code, unwinder->pc);
    unwinder->has_rule = current_rule(unwinder);
}

void unwind_begin(struct unwinder *unwinder, struct code_map *code, struct memory *memory,
                  const struct stack_capture *capture)
{
    *unwinder = (struct unwinder){.code = code,
                                  .memory = memory,
                                  .capture = capture,
                                  .known = capture->known_registers,
                                  .interrupted = true};
    memcpy(unwinder->registers, capture->registers, sizeof(unwinder->registers));
    code_map_expect(code, capture->registers[DWARF_RIP]);
    locate(unwinder);
}

static enum unwind_result move_to(struct unwinder *unwinder, struct unwinder *caller)
{
    if (!(caller->known & BIT(DWARF_RIP)) ||
        caller->registers[DWARF_RSP] <= unwinder->registers[DWARF_RSP])
        return UNWIND_LOST;
    /* Reading the map again can close the file of the current frame. */
    code_map_expect(unwinder->code, caller->registers[DWARF_RIP]);
    locate(caller);
    if (!caller->site.is_code) {
        locate(unwinder);
        return UNWIND_LOST;
    }
    *unwinder = *caller;
    return UNWIND_CALLER;
}

enum unwind_result unwind_from(struct unwinder *unwinder, uint64_t frame_pointer)
{
    struct unwinder caller = *unwinder;

    if (frame_pointer % WORD || !read_word(unwinder, frame_pointer, &caller.registers[DWARF_RBP]) ||
        !read_word(unwinder, frame_pointer + WORD, &caller.registers[DWARF_RIP]))
        return UNWIND_LOST;
    caller.registers[DWARF_RSP] = frame_pointer + 2 * WORD;
    caller.known = BIT(DWARF_RBP) | BIT(DWARF_RSP) | BIT(DWARF_RIP);
    caller.interrupted = false;
    return move_to(unwinder, &caller);
}

/*
 * DWARF expressions: the operations that compilers, the C library and OpenSSL use for frames
 */

struct machine {
    const struct unwinder *frame;
    uint64_t cfa;
    uint64_t operands[MAX_OPERANDS];
    size_t depth;
};

static bool push(struct machine *machine, uint64_t value)
{
    if (machine->depth == MAX_OPERANDS)
        return false;
    machine->operands[machine->depth++] = value;
    return true;
}

static bool push_register(struct machine *machine, uint64_t number, uint64_t offset)
{
    return number < DWARF_REGISTERS && machine->frame->known & BIT(number) &&
           push(machine, machine->frame->registers[number] + offset);
}

static bool combine(struct machine *machine, uint8_t operation)
{
    if (machine->depth < 2)
        return false;
    uint64_t right = machine->operands[--machine->depth];
    uint64_t left = machine->operands[--machine->depth];

    switch (operation) {
    case DW_OP_plus:
        return push(machine, left + right);
    case DW_OP_minus:
        return push(machine, left - right);
    case DW_OP_mul:
        return push(machine, left * right);
    case DW_OP_and:
        return push(machine, left & right);
    case DW_OP_shl:
        return push(machine, left << (right % 64));
    case DW_OP_ge:
        return push(machine, (int64_t)left >= (int64_t)right);
    default:
        return false;
    }
}

static bool execute(struct machine *machine, const Dwarf_Op *op)
{
    uint64_t *top = machine->depth ? &machine->operands[machine->depth - 1] : NULL;

    switch (op->atom) {
    case DW_OP_lit0 ... DW_OP_lit31:
        return push(machine, op->atom - DW_OP_lit0);
    case DW_OP_const1u ... DW_OP_consts:
        return push(machine, op->number);
    case DW_OP_breg0 ... DW_OP_breg31:
        return push_register(machine, op->atom - DW_OP_breg0, op->number);
    case DW_OP_bregx:
        return push_register(machine, op->number, op->number2);
    case DW_OP_regx:
        return push_register(machine, op->number, 0);
    case DW_OP_call_frame_cfa:
        return push(machine, machine->cfa);
    case DW_OP_plus_uconst:
        return push(machine, op->number) && combine(machine, DW_OP_plus);
    case DW_OP_deref:
        return top && read_word(machine->frame, *top, top);
    case DW_OP_stack_value:
        return true;
    default:
        return combine(machine, op->atom);
    }
}

static bool evaluate(const struct unwinder *frame, uint64_t cfa, const Dwarf_Op *ops, size_t count,
                     uint64_t *result)
{
    struct machine machine = {.frame = frame, .cfa = cfa};

    for (size_t i = 0; i < count; i++)
        if (!execute(&machine, &ops[i]))
            return false;
    if (machine.depth)
        *result = machine.operands[machine.depth - 1];
    return machine.depth;
}

/*
 * A frame pointer that is not known. /proc gives only RSP and RIP of a thread that is asleep, and
 * the C library's wrappers of system calls need not save RBP.
 */

/* The room for locals that a prologue makes with `sub $N, %rsp`. */
static uint64_t size_of_locals(struct memory *memory, uint64_t function, uint64_t pc)
{
    uint8_t code[PROLOGUE_BYTES];
    uint64_t size = 0;

    memory_read(memory, function, code, sizeof(code));
    for (size_t i = 0; i + 7 <= sizeof(code) && function + i < pc; i++) {
        uint32_t amount = code[i + 3];
        if (!memcmp(&code[i], "\x48\x81\xec", 3))
            memcpy(&amount, &code[i + 3], sizeof(amount));
        else if (memcmp(&code[i], "\x48\x83\xec", 3) != 0)
            continue;
        size += amount;
        if (amount != 4096) /* large frames are made a page at a time */
            break;
    }
    return size;
}

/* The number of registers that the frame has pushed, other than RBP. */
static size_t count_saved(Dwarf_Frame *rule)
{
    size_t saved = 0;

    for (int number = 0; number < DWARF_RIP; number++) {
        Dwarf_Op storage[3];
        Dwarf_Op *ops;
        size_t count;
        saved += CALLEE_SAVED & BIT(number) && number != DWARF_RBP &&
                 dwarf_frame_register(rule, number, storage, &ops, &count) == 0 && count;
    }
    return saved;
}

static bool follows_call_to(struct memory *memory, uint64_t address, uint64_t function)
{
    return memory_u8(memory, address - 5) == 0xe8 &&
           address + (int32_t)memory_u32(memory, address - 4) == function;
}

/*
 * Locals hold leftovers of earlier calls that look like frames. So a return address counts only
 * where the prologue says that it is, or if it comes from a call to this very function.
 */
static uint64_t infer_frame_pointer(const struct unwinder *unwinder, Dwarf_Frame *rule)
{
    const struct code_site *site = &unwinder->site;
    struct symbol symbol = symbols_function_at(object_file_symbols(site->file), site->address);
    uint64_t function = unwinder->pc - (site->address - symbol.address);

    if (!symbol.name)
        return 0;
    uint64_t expected = unwinder->registers[DWARF_RSP] + count_saved(rule) * WORD +
                        size_of_locals(unwinder->memory, function, unwinder->pc);
    for (uint64_t slot = expected; slot < expected + MAX_FRAME_SIZE; slot += WORD) {
        uint64_t returns_to = unwind_word(unwinder, slot + WORD);
        if (slot % 16 == 0 && code_map_find(unwinder->code, returns_to).is_code &&
            (slot <= expected + MAX_PUSHED_ARGS * WORD ||
             follows_call_to(unwinder->memory, returns_to, function)))
            return slot;
    }
    return 0;
}

/*
 * Call frame information
 */

static bool find_cfa(struct unwinder *frame, Dwarf_Frame *rule, uint64_t *cfa)
{
    Dwarf_Op *ops;
    size_t count;

    if (dwarf_frame_cfa(rule, &ops, &count) || !count)
        return false;
    if (ops->atom == DW_OP_bregx && ops->number == DWARF_RBP && !(frame->known & BIT(DWARF_RBP))) {
        frame->registers[DWARF_RBP] = infer_frame_pointer(frame, rule);
        frame->known |= frame->registers[DWARF_RBP] ? BIT(DWARF_RBP) : 0;
    }
    return evaluate(frame, 0, ops, count, cfa);
}

/* Returns false if the rule says nothing of this register. */
static bool restore(const struct unwinder *frame, Dwarf_Frame *rule, int number,
                    struct unwinder *caller)
{
    Dwarf_Op storage[3];
    Dwarf_Op *ops;
    size_t count;
    uint64_t value;

    if (dwarf_frame_register(rule, number, storage, &ops, &count) || !count)
        return false;
    uint8_t last = ops[count - 1].atom;
    bool is_address = last != DW_OP_stack_value && last != DW_OP_regx;
    bool found = evaluate(frame, caller->registers[DWARF_RSP], ops, count, &value);

    /* In an epilogue, the rule still names the slot of a register that has been popped. */
    if (found && is_address && value < frame->registers[DWARF_RSP])
        return true;
    if (found && (!is_address || read_word(frame, value, &value))) {
        caller->registers[number] = value;
        caller->known |= BIT(number);
    } else {
        caller->known &= ~BIT(number);
    }
    return true;
}

static enum unwind_result step_by_rule(struct unwinder *unwinder, Dwarf_Frame *rule)
{
    struct unwinder frame = *unwinder;
    uint64_t cfa;

    if (!find_cfa(&frame, rule, &cfa))
        return UNWIND_LOST;

    struct unwinder caller = frame;
    dwarf_frame_info(rule, NULL, NULL, &caller.interrupted);
    caller.registers[DWARF_RSP] = cfa;
    caller.known = (frame.known & CALLEE_SAVED) | BIT(DWARF_RSP);
    for (int number = 0; number < DWARF_RIP; number++)
        if (number != DWARF_RSP && (caller.interrupted || CALLEE_SAVED & BIT(number)))
            restore(&frame, rule, number, &caller);
    if (!restore(&frame, rule, DWARF_RIP, &caller))
        return UNWIND_OUTERMOST;
    return move_to(unwinder, &caller);
}

enum unwind_result unwind_step(struct unwinder *unwinder)
{
    Dwarf_Frame *rule = current_rule(unwinder);

    return rule ? step_by_rule(unwinder, rule)
                : unwind_from(unwinder, unwind_frame_pointer(unwinder));
}
