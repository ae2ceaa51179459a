/* Call stacks from the tables in .eh_frame, which code has even without frame pointers or symbols.
 *
 * The format is that of DWARF 5, section 6.4, with the additions of the Linux Standard Base. libunwind
 * and libdw could do this, but a cluster seldom has their headers. */
#include "sampler.h"

enum { MOST_STEPS = 2048, MOST_SEARCHES = 3, SEARCHED_BYTES = 1 << 17, SAVED_ROWS = 4 };

struct reader { const uint8_t *at, *end; };

static uint64_t fixed(struct reader *reader, int size, int is_signed) {
    uint64_t value = 0;
    if (reader->end - reader->at >= size) memcpy(&value, reader->at, size);
    reader->at += size;
    return is_signed ? (uint64_t)((int64_t)(value << (64 - 8 * size)) >> (64 - 8 * size)) : value;
}

static int64_t leb128(struct reader *reader, int is_signed) {
    uint64_t value = 0, byte, shift = 0;
    do value |= ((byte = fixed(reader, 1, 0)) & 0x7f) << shift;
    while ((shift += 7) < 64 && byte & 0x80);
    return is_signed && shift < 64 && byte & 0x40 ? value | ~0ul << shift : value;
}

static uint64_t encoded(struct reader *reader, int encoding, const struct module *module) {
    uint64_t base = (encoding & 0x70) == 0x10 ? (uint64_t)reader->at + module->frames_shift : 0;
    int form = encoding & 7, is_signed = encoding & 8;
    return base + (form == 1 ? (uint64_t)leb128(reader, is_signed) : fixed(reader, form == 2 ? 2 : form == 3 ? 4 : 8, is_signed));
}

/* A function's entry (FDE), with what it shares with others (CIE). */
struct description {
    struct reader shared, own;
    int64_t code_factor, data_factor;
    uint64_t start, end, return_register;
    int is_signal_frame;
};

static struct reader record_at(const uint8_t *start) {
    struct reader reader = {start, start + 4};
    reader.end += fixed(&reader, 4, 0);
    return reader;
}

static struct description describe_function(const struct module *module, const uint8_t *record) {
    struct description found = {.own = record_at(record)};
    struct reader shared = record_at(record + 4 - fixed(&found.own, 4, 0));
    int encoding = 0;
    const char *extras = (const char *)shared.at + 5;
    shared.at += 6 + strlen(extras);
    found.code_factor = leb128(&shared, 0);
    found.data_factor = leb128(&shared, 1);
    found.return_register = leb128(&shared, 0);
    uint64_t size = *extras == 'z' ? leb128(&shared, 0) : 0;
    found.shared = (struct reader){shared.at + size, shared.end};
    for (const char *letter = extras; *letter; letter++)
        if (*letter == 'R') encoding = fixed(&shared, 1, 0);
        else if (*letter == 'P') encoded(&shared, fixed(&shared, 1, 0), module);
        else if (*letter == 'L') shared.at++;
        else if (*letter == 'S') found.is_signal_frame = 1;
    found.start = encoded(&found.own, encoding, module);
    found.end = found.start + encoded(&found.own, encoding & 15, module);
    size = *extras == 'z' ? leb128(&found.own, 0) : 0;
    found.own.at += size;
    return found;
}

static int by_start(const void *a, const void *b) {
    uint64_t first = ((const struct unwind_entry *)a)->start, second = ((const struct unwind_entry *)b)->start;
    return (first > second) - (first < second);
}

/* The linker's own index is missing from static programs. */
void index_frames(struct module *module, const uint8_t *section, size_t size) {
    module->entries = allocate(0, (size / 16 + 1) * sizeof *module->entries);
    for (const uint8_t *at = section; at + 8 <= section + size;) {
        struct reader record = record_at(at);
        uint64_t parent = fixed(&record, 4, 0);
        if (record.end > section + size) break;
        if (parent && parent <= (uint64_t)(at + 4 - section) && record.end - at >= 16) {
            struct description function = describe_function(module, at);
            module->entries[module->entry_count++] = (struct unwind_entry){function.start, function.end, at};
        }
        at = record.end;
    }
    qsort(module->entries, module->entry_count, sizeof *module->entries, by_start);
}

static const struct unwind_entry *entry_of(struct frame frame) {
    size_t low = 0, high = frame.module->entry_count;
    while (low < high)
        if (frame.module->entries[(low + high) / 2].start <= frame.address) low = (low + high) / 2 + 1;
        else high = (low + high) / 2;
    return low && frame.address < frame.module->entries[low - 1].end ? &frame.module->entries[low - 1] : 0;
}

/* Where the caller's registers are. The CFA is the caller's stack pointer. */
enum how { UNCHANGED, UNDEFINED, AT_OFFSET, IS_OFFSET, IN_REGISTER, AT_EXPRESSION, IS_EXPRESSION };
struct rule { enum how how; int64_t value; };
struct row { struct rule rules[REGISTERS + 1], cfa; int64_t cfa_offset; }; /* the last rule is for all others */

static struct rule *rule_of(struct row *row, uint64_t number) { return &row->rules[number < REGISTERS ? number : REGISTERS]; }

static int64_t skip_expression(struct reader *code) {
    const uint8_t *start = code->at;
    uint64_t size = leb128(code, 0);
    code->at += size;
    return (int64_t)start;
}

static int run_rules(struct reader code, const struct description *function, uint64_t address, struct row *row) {
    struct row first = *row, saved[SAVED_ROWS];
    int depth = 0;
    for (uint64_t reached = function->start; code.at < code.end && reached <= address;) {
        uint64_t byte = fixed(&code, 1, 0), operation = byte & 0xc0 ? byte & 0xc0 : byte, number = byte & 0x3f;
        int64_t factor = function->data_factor;
        if (operation && strchr("\x05\x06\x07\x08\x09\x0c\x0d\x10\x11\x12\x14\x15\x16", operation)) number = leb128(&code, 0);
        struct rule *rule = rule_of(row, number);
        switch (operation) {
        case 0x00: case 0x2d: break; /* nop, and Arm's mark of a signed return address */
        case 0x40: reached += number * function->code_factor; break;
        case 0x02: case 0x03: case 0x04: reached += fixed(&code, 1 << (operation - 2), 0) * function->code_factor; break;
        case 0x80: case 0x05: case 0x11: *rule = (struct rule){AT_OFFSET, leb128(&code, operation == 0x11) * factor}; break;
        case 0x14: case 0x15: *rule = (struct rule){IS_OFFSET, leb128(&code, operation == 0x15) * factor}; break;
        case 0xc0: case 0x06: *rule = *rule_of(&first, number); break;
        case 0x07: rule->how = UNDEFINED; break;
        case 0x08: rule->how = UNCHANGED; break;
        case 0x09: *rule = (struct rule){IN_REGISTER, leb128(&code, 0)}; break;
        case 0x10: *rule = (struct rule){AT_EXPRESSION, skip_expression(&code)}; break;
        case 0x16: *rule = (struct rule){IS_EXPRESSION, skip_expression(&code)}; break;
        case 0x0a: if (depth == SAVED_ROWS) return 0; saved[depth++] = *row; break;
        case 0x0b: if (!depth) return 0; *row = saved[--depth]; break;
        case 0x0c: row->cfa = (struct rule){IN_REGISTER, number}, row->cfa_offset = leb128(&code, 0); break;
        case 0x12: row->cfa = (struct rule){IN_REGISTER, number}, row->cfa_offset = leb128(&code, 1) * factor; break;
        case 0x0d: row->cfa = (struct rule){IN_REGISTER, number}; break;
        case 0x0e: row->cfa_offset = leb128(&code, 0); break;
        case 0x13: row->cfa_offset = leb128(&code, 1) * factor; break;
        case 0x0f: row->cfa = (struct rule){IS_EXPRESSION, skip_expression(&code)}; break;
        case 0x2e: leb128(&code, 0); break; /* the size of a call's arguments */
        default: return 0;
        }
    }
    return 1;
}

static int get(const struct registers *registers, uint64_t number, uint64_t *value) {
    return number < REGISTERS && registers->known >> number & 1 && (*value = registers->value[number], 1);
}

/* It knows the operations that describe realigned stacks, signal frames and the PLT. */
static int evaluate(int64_t expression, const struct registers *registers, struct memory *memory, uint64_t *value) {
    struct reader code = {(const uint8_t *)expression, (const uint8_t *)expression + 10};
    uint64_t size = leb128(&code, 0), values[16] = {*value}, *top = values;
    for (code.end = code.at + size; code.at < code.end;) {
        int operation = fixed(&code, 1, 0);
        if (top == values + 15) return 0;
        if (operation >= 0x70 && operation < 0x90) {
            if (!get(registers, operation - 0x70, ++top)) return 0;
            *top += leb128(&code, 1);
        } else if (operation >= 0x30 && operation < 0x50) *++top = operation - 0x30;
        else if (operation >= 0x08 && operation < 0x10) *++top = fixed(&code, 1 << (operation - 8) / 2, operation & 1);
        else if (operation == 0x23) *top += leb128(&code, 0);
        else if (operation == 0x06) { if (!read_memory(memory, *top, top, 8)) return 0; }
        else if (top-- == values) return 0;
        else if (operation == 0x1a) *top &= top[1];
        else if (operation == 0x1c) *top -= top[1];
        else if (operation == 0x22) *top += top[1];
        else if (operation == 0x24) *top <<= top[1] & 63;
        else if (operation == 0x2a) *top = (int64_t)*top >= (int64_t)top[1];
        else if (operation != 0x13) return 0;
    }
    *value = *top;
    return 1;
}

/* One frame of a stack. A caller's address is that of the last byte of its call. */
struct cursor { struct process *process; struct memory *memory; struct registers registers; struct frame frame; };
enum step { FAILED, MOVED, AT_END };

static enum step step(struct cursor *cursor) {
    const struct unwind_entry *entry = entry_of(cursor->frame);
    if (!entry) return FAILED;
    struct description function = describe_function(cursor->frame.module, entry->record);
    struct registers *old = &cursor->registers, new = *old;
    struct row row = {0};
    uint64_t cfa = 0, address = cursor->frame.address, back;
    if (!run_rules(function.shared, &function, address, &row) || !run_rules(function.own, &function, address, &row)) return FAILED;
    if (rule_of(&row, function.return_register)->how == UNDEFINED) return AT_END;
    if (row.cfa.how == IS_EXPRESSION ? !evaluate(row.cfa.value, old, cursor->memory, &cfa) : !get(old, row.cfa.value, &cfa))
        return FAILED;
    if (row.cfa.how == IN_REGISTER) cfa += row.cfa_offset;
    new.value[SP] = cfa;
    for (int number = 0; number < REGISTERS; number++) {
        struct rule rule = row.rules[number];
        uint64_t value = rule.how == AT_OFFSET || rule.how == IS_OFFSET ? cfa + rule.value : cfa, is_known = rule.how != UNDEFINED;
        if (rule.how == UNCHANGED) continue;
        if (rule.how == IN_REGISTER) is_known = get(old, rule.value, &value);
        if (rule.how == AT_EXPRESSION || rule.how == IS_EXPRESSION) is_known = evaluate(rule.value, old, cursor->memory, &value);
        if (is_known && (rule.how == AT_OFFSET || rule.how == AT_EXPRESSION)) {
            /* An epilogue has popped registers that its rules still place below the stack pointer. */
            if (value < old->value[SP] && cursor->memory->copy) continue;
            is_known = read_memory(cursor->memory, value, &value, 8);
        }
        new.value[number] = value;
        new.known = (new.known & ~(1ul << number)) | is_known << number;
    }
    if (!get(&new, function.return_register, &back)) return FAILED;
    new.value[PC] = back & ~0ul >> 16; /* Arm signs a return address in its top bits. */
    int is_outwards = new.value[SP] > old->value[SP] || (new.value[SP] == old->value[SP] && new.value[PC] != old->value[PC]);
    if (!is_outwards && !function.is_signal_frame) return FAILED;
    if (!locate(cursor->process, new.value[PC] - !function.is_signal_frame, &cursor->frame)) return FAILED;
    *old = new;
    return MOVED;
}

#if defined(__x86_64__)
/* Whether `caller` is the end of a call that may have led to `callee`. A stack is full of addresses that
 * earlier calls have left, so code with no tables is only thought to be called from its own file. */
static int may_call(struct frame caller, struct frame callee) {
    const uint8_t *bytes = bytes_at(caller.module, caller.address - 6, 7);
    const struct unwind_entry *entry = entry_of(callee);
    if (!bytes || (!entry && caller.module != callee.module)) return 0;
    if (bytes[2] == 0xe8) {
        struct frame target = {caller.module, caller.address + 1 + fixed(&(struct reader){bytes + 3, bytes + 7}, 4, 1)};
        const uint8_t *code = bytes_at(target.module, target.address, 8);
        if (code && memmem(code, 8, "\xff\x25", 2)) return entry != 0; /* an entry of the PLT */
        if (code) return target.module == callee.module && entry_of(target) == entry;
    }
    for (int size = 2; size <= 7; size++)
        if (bytes[7 - size] == 0xff && (bytes[8 - size] & 0x38) == 0x10) return 1;
    return 0;
}

/* Assembly has no tables or wrong ones, and a sleeping thread's frame pointer is not known. The caller is
 * then the nearest return address from which the tables lead all the way to the start of the thread. */
static enum step search(struct cursor *cursor) {
    uint64_t start = cursor->registers.value[SP], word, before = cursor->registers.value[FP];
    if (!cursor->frame.address) return FAILED;
    for (uint64_t at = start; at < start + SEARCHED_BYTES && read_memory(cursor->memory, at, &word, 8); at += 8, before = word) {
        struct frame frame;
        if (word >> 47 || word < 4096 || !locate(cursor->process, word - 1, &frame) || !may_call(frame, cursor->frame)) continue;
        /* The frame pointer is as it was, or else is the first register that was pushed. */
        for (int is_pushed = 0; is_pushed < 2; is_pushed++) {
            struct cursor guess = *cursor, trial;
            guess.frame = frame;
            guess.registers.value[PC] = word, guess.registers.value[SP] = at + 8;
            if (is_pushed) guess.registers.value[FP] = before, guess.registers.known |= 1 << FP;
            trial = guess;
            enum step result = MOVED;
            for (int steps = 0; steps < MOST_STEPS && result == MOVED; steps++) result = step(&trial);
            if (result == AT_END) return *cursor = guess, MOVED;
        }
    }
    return FAILED;
}
#else
static enum step search(struct cursor *cursor) { return (void)cursor, FAILED; }
#endif

void unwind(struct process *process, struct registers registers, struct memory *memory, struct stack *stack) {
    struct cursor cursor = {process, memory, registers, {0}};
    stack->depth = stack->is_whole = stack->bytes = 0;
    if (!locate(process, registers.value[PC], &cursor.frame)) return;
    const struct unwind_entry *last = 0;
    enum step result = MOVED;
    for (int steps = 0, searches = 0; result == MOVED && steps < MOST_STEPS && stack->depth < MOST_FRAMES; steps++) {
        /* A recursion is kept as its innermost call, or its stacks would be countless. */
        const struct unwind_entry *entry = entry_of(cursor.frame);
        if (!entry || entry != last) stack->frames[stack->depth++] = cursor.frame;
        last = entry;
        result = step(&cursor);
        if (result == FAILED && !memory->was_too_short && searches++ < MOST_SEARCHES) {
            result = search(&cursor);
            /* A search from the loader's start, which has no caller, runs off the top of the stack itself. */
            if (memory->size < COPIED_STACK) memory->was_too_short = 0;
        }
    }
    stack->is_whole = result == AT_END;
    stack->bytes = cursor.registers.value[SP] - registers.value[SP];
}
