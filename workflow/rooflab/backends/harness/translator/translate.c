/* Copies one basic block into a thread's code, with a counter and, if the plan has caches, with calls to
 * the simulator. No added instruction changes the flags that the program reads, or its red zone.
 *
 * What runs often goes to the hot part of the code, and the ways out to the dispatcher to the cold part. */
#include "translator.h"

enum { RAX, RCX, RDX, RBX, RSP, RBP };
enum { LONGEST_BLOCK = 64, SHORT_BLOCK = 12, COPIES = 4, ROOM = 1 << 16 };

#define EMIT(to, ...) put(to, (const uint8_t[]){__VA_ARGS__}, sizeof((const uint8_t[]){__VA_ARGS__}))

static void put(uint8_t **to, const void *bytes, size_t size) {
    for (size_t i = 0; i < size; i++) *(*to)++ = ((const uint8_t *)bytes)[i];
}

static void put32(uint8_t **to, uint32_t value) { put(to, &value, 4); }

/* The last four bytes of an instruction that refers to `target`. */
static void relative(uint8_t **to, const void *target) { put32(to, (const uint8_t *)target - (*to + 4)); }

static void jump(uint8_t **to, const void *target) { EMIT(to, 0xe9), relative(to, target); }
static void store(uint8_t **to, int reg, void *slot) { EMIT(to, 0x48, 0x89, reg << 3 | 5), relative(to, slot); }
static void load(uint8_t **to, int reg, void *slot) { EMIT(to, 0x48, 0x8b, reg << 3 | 5), relative(to, slot); }
static void constant(uint8_t **to, int reg, uint64_t value) { EMIT(to, 0x48, 0xb8 + reg), put(to, &value, 8); }

/* The routines in dispatch.c step back over the red zone when they return. */
static void call_out(uint8_t **to, void *routine) {
    EMIT(to, 0x48, 0x8d, 0x64, 0x24, 0x80, 0xff, 0x15); /* lea -128(%rsp), %rsp; call *routine */
    relative(to, routine);
}

static struct exit *add_exit(struct thread *thread, enum exit_kind kind, uintptr_t pc) {
    call_out(&thread->cold, &thread->dispatcher);
    struct exit *exit = (struct exit *)thread->cold;
    *exit = (struct exit){.pc = pc, .kind = kind};
    thread->cold += sizeof *exit;
    return exit;
}

/* Ends a jump whose opcode is already there. It goes to the dispatcher until that links it. */
static struct exit *leave(struct thread *thread, enum exit_kind kind, uintptr_t pc) {
    uint32_t link = thread->hot - thread->code;
    relative(&thread->hot, thread->cold);
    struct exit *exit = add_exit(thread, kind, pc);
    exit->link = link;
    return exit;
}

static void go_to(struct thread *thread, uintptr_t pc) { EMIT(&thread->hot, 0xe9), leave(thread, TO_DIRECT, pc); }

static void restore_after_lookup(struct thread *thread, uint8_t **to) {
    load(to, RAX, &thread->rax), load(to, RCX, &thread->rcx), load(to, RDX, &thread->rdx);
}

/* The code starts with the way to the dispatcher for an indirect jump, so an entry of 0 leads there. */
void reset_code(struct thread *thread) {
    thread->cold = thread->code;
    store(&thread->cold, RDX, &thread->target);
    restore_after_lookup(thread, &thread->cold);
    add_exit(thread, TO_INDIRECT, 0);
    thread->hot = thread->code + COLD_BYTES;
}

/* Jumps to the entry for the address in %rdx. */
static void look_up(struct thread *thread) {
    uint8_t **to = &thread->hot;
    store(to, RAX, &thread->rax), store(to, RCX, &thread->rcx);
    EMIT(to, 0x0f, 0xb7, 0xca, 0x48, 0x8d, 0x05), relative(to, thread->code);   /* movzwl %dx, %ecx; lea code, %rax */
    EMIT(to, 0x8b, 0x8c, 0x88), put32(to, (uint8_t *)thread->entries - thread->code); /* mov entries(,%rcx,4), %ecx */
    EMIT(to, 0x48, 0x8d, 0x04, 0x08, 0xff, 0xe0);                               /* lea (%rax,%rcx), %rax; jmp *%rax */
}

/* An entry compares %rdx with its own address, and otherwise passes on to the previous one of its bucket. */
void add_entry(struct thread *thread, const struct translation *translation) {
    uint8_t **to = &thread->hot;
    uint32_t *entry = &thread->entries[translation->pc % BUCKETS], start = *to - thread->code;
    constant(to, RCX, -translation->pc);
    EMIT(to, 0x48, 0x8d, 0x0c, 0x11, 0xe3, 5); /* lea (%rcx,%rdx), %rcx; jrcxz over the jump */
    jump(to, thread->code + *entry);
    restore_after_lookup(thread, to);
    jump(to, thread->code + translation->code);
    *entry = start;
}

/* An operand that is relative to the instruction pointer may be out of the copy's reach. It then goes
 * through %rbp, %rsi or %rdi, since no instruction with a ModRM byte uses those without naming them. */
static void copy(struct thread *thread, const struct instruction *each) {
    uint8_t **to = &thread->hot, *start = *to;
    int64_t distance = each->target - (uintptr_t)(start + each->size);
    if (!each->is_relative || distance == (int32_t)distance) {
        put(to, each->at, each->size);
        if (each->is_relative) put32(&(uint8_t *){start + each->modrm + 1}, distance);
        return;
    }
    int reg = each->at[each->modrm] >> 3 & 7, base = RBP;
    while (base == reg || base == each->vvvv) base++;
    store(to, base, &thread->scratch), constant(to, base, each->target);
    start = *to;
    put(to, each->at, each->size);
    start[each->modrm] = 0x80 | reg << 3 | base;
    put32(&(uint8_t *){start + each->modrm + 1}, 0);
    if (each->extension >= 0 && each->has_vex) start[each->extension] |= 0x20;
    else if (each->extension >= 0) start[each->extension] &= ~1;
    load(to, base, &thread->scratch);
}

/* Loads the target of an indirect jump or call into %rdx. */
static void load_target(struct thread *thread, const struct instruction *each) {
    uint8_t **to = &thread->hot;
    store(to, RDX, &thread->rdx);
    if (each->is_relative) constant(to, RDX, each->target);
    if (each->segment) EMIT(to, each->segment);
    if (each->is_short_address) EMIT(to, 0x67);
    if (each->is_relative) {
        EMIT(to, 0x48, 0x8b, 0x12);
        return;
    }
    EMIT(to, 0x48 | (each->extension < 0 ? 0 : each->at[each->extension] & 3), 0x8b, (each->at[each->modrm] & 0xc7) | RDX << 3);
    put(to, each->at + each->modrm + 1, each->size - each->modrm - 1);
}

static void push_address(struct thread *thread, uintptr_t address) {
    thread->cold += -(uintptr_t)thread->cold % 8;
    EMIT(&thread->hot, 0xff, 0x35), relative(&thread->hot, thread->cold);
    put(&thread->cold, &address, 8);
}

/* Adds %rcx to a counter, or subtracts it. A repeated instruction counts %rcx down for each element. */
static void count_elements(struct thread *thread, uint64_t *counter, int subtracts) {
    uint8_t **to = &thread->hot;
    store(to, RAX, &thread->rax), load(to, RAX, counter);
    if (subtracts) EMIT(to, 0x48, 0xf7, 0xd0); /* not %rax, since a - c is ~(~a + c) */
    EMIT(to, 0x48, 0x8d, 0x04, 0x08);
    if (subtracts) EMIT(to, 0x48, 0xf7, 0xd0);
    store(to, RAX, counter), load(to, RAX, &thread->rax);
}

/* Leaves the sum in %rcx. */
static void add_without_flags(uint8_t **to, uint64_t *counter, int8_t amount) {
    load(to, RCX, counter), EMIT(to, 0x48, 0x8d, 0x49, amount), store(to, RCX, counter);
}

/* Ends a piece of cold code that calls the simulator with `number`, and comes back to the hot code. */
static void call_hook(struct thread *thread, void *hook, uint32_t number) {
    EMIT(&thread->cold, 0xb9), put32(&thread->cold, number);
    call_out(&thread->cold, hook);
    jump(&thread->cold, thread->hot);
}

/* lea OPERAND, %rcx. The simulator adds the index of a gather. */
static void load_address(uint8_t **to, const struct access *access) {
    int has_base = access->base != NO_REGISTER, base = has_base ? access->base : RBP;
    int index = access->index == NO_REGISTER || access->lanes ? RSP : access->index;
    EMIT(to, 0x48 | (index >> 3) << 1 | base >> 3, 0x8d, has_base ? 0x8c : 0x0c,
         __builtin_ctz(access->scale) << 6 | (index & 7) << 3 | (base & 7));
    put32(to, access->displacement);
}

static void store_lanes(struct thread *thread, const struct instruction *each, const struct access *access) {
    uint8_t **to = &thread->cold;
    int bytes = access->lanes * (access->kind & WIDE_INDEX ? 8 : 4), length = bytes > 32 ? 2 : bytes > 16, reg = access->index;
    if (each->at[each->extension - 1] == 0x62) /* vmovups, in the encoding that the gather itself has */
        EMIT(to, 0x62, 0x61 | (~reg & 8) << 4 | (~reg & 16), 0x7c, 0x08 | length << 5);
    else
        EMIT(to, 0xc5, 0x78 | (~reg & 8) << 4 | length << 2);
    EMIT(to, 0x11, (reg & 7) << 3 | 5), relative(to, thread->lanes);
}

/* Calls the simulator if the filter, which bits 6 to 13 of the address index, lets the line pass. */
static void trace_access(struct thread *thread, const struct instruction *each, uint32_t number) {
    const struct access *access = &plan->accesses[number];
    uint8_t **to = &thread->hot;
    store(to, RCX, &thread->rcx);
    if (!access->lanes && !(access->kind & REPEATS)) {
        load_address(to, access);
        EMIT(to, 0x8d, 0x0c, 0x8d, 0, 0, 0, 0, 0x0f, 0xb6, 0xcd);          /* lea (,%rcx,4), %ecx; movzbl %ch, %ecx */
        EMIT(to, 0x0f, 0xb6, 0x89), put32(to, (uintptr_t)thread->filter);  /* movzbl filter(%rcx), %ecx */
        EMIT(to, 0xe3, 5);                                                 /* jrcxz over the jump */
    }
    jump(to, thread->cold);
    load(&thread->cold, RCX, &thread->rcx);
    load_address(&thread->cold, access);
    store(&thread->cold, RCX, &thread->address);
    if (access->lanes) store_lanes(thread, each, access);
    call_hook(thread, &thread->access_hook, number);
    load(to, RCX, &thread->rcx);
}

/* Code without a file lies elsewhere in each run, so its instructions are known by their bytes. */
static void trace_accesses(struct thread *thread, const struct instruction *each, const struct mapping *mapping) {
    uint64_t offset = (uintptr_t)each->at - mapping->start + mapping->offset;
    uint64_t key = mapping->salt ? mapping->salt + offset : hash_bytes(each->at, each->size);
    uint32_t low = 0, high = plan->access_count;
    while (low < high) {
        uint32_t middle = (low + high) / 2;
        if (plan->accesses[middle].key < key) low = middle + 1;
        else high = middle;
    }
    for (; low < plan->access_count && plan->accesses[low].key == key; low++) trace_access(thread, each, low);
}

static void trace_block(struct thread *thread, uint32_t number) {
    uint8_t **to = &thread->hot;
    store(to, RCX, &thread->rcx);
    add_without_flags(to, &thread->countdown, -1);
    EMIT(to, 0xe3, 2, 0xeb, 5); /* jrcxz to the jump; otherwise go over it */
    jump(to, thread->cold);
    call_hook(thread, &thread->block_hook, number);
    load(to, RCX, &thread->rcx);
}

/* The dispatcher sees each system call first, and chooses among three copies of it. */
static void end_with_syscall(struct thread *thread, uintptr_t next) {
    EMIT(&thread->hot, 0xe9);
    struct exit *exit = leave(thread, TO_SYSCALL, next);
    exit->if_thread = thread->cold - thread->code;
    EMIT(&thread->cold, 0x0f, 0x05), add_exit(thread, IN_THREAD, next);
    exit->if_process = thread->cold - thread->code;
    EMIT(&thread->cold, 0x0f, 0x05), add_exit(thread, IN_PROCESS, next);
    exit->link = thread->hot - thread->code;
    EMIT(&thread->hot, 0x0f, 0x05), go_to(thread, next);
}

static void end_block(struct thread *thread, const struct instruction *last, uint32_t number) {
    uint8_t **to = &thread->hot;
    uintptr_t next = (uintptr_t)last->at + last->size;
    switch (last->flow) {
    case NEXT:
    case TRAP:
        copy(thread, last), go_to(thread, next);
        break;
    case REPEAT:
        count_elements(thread, &thread->log.results.events[number].elements, 0);
        copy(thread, last);
        count_elements(thread, &thread->log.results.events[number].elements, 1);
        go_to(thread, next);
        break;
    case BRANCH:
        EMIT(to, 0x0f, 0x80 | (last->opcode & 15)), leave(thread, TO_DIRECT, last->target);
        go_to(thread, next);
        break;
    case SHORT_LOOP:
        put(to, last->at, last->size - 1), EMIT(to, 5);
        go_to(thread, next), go_to(thread, last->target);
        break;
    case TRANSACTION: /* It may always abort, and the program must have a way for that. */
        EMIT(to, 0xb8, 0, 0, 0, 0), go_to(thread, last->target);
        break;
    case CALL:
        push_address(thread, next), go_to(thread, last->target);
        break;
    case JUMP:
        go_to(thread, last->target);
        break;
    case CALL_INDIRECT:
        load_target(thread, last), push_address(thread, next), look_up(thread);
        break;
    case JUMP_INDIRECT:
        load_target(thread, last), look_up(thread);
        break;
    case RETURN:
        store(to, RDX, &thread->rdx), EMIT(to, 0x5a);
        if (last->opcode == 0xc2) EMIT(to, 0x48, 0x8d, 0xa4, 0x24, last->at[last->size - 2], last->at[last->size - 1], 0, 0);
        look_up(thread);
        break;
    case SYSCALL:
        end_with_syscall(thread, next);
        break;
    case REQUEST:
        EMIT(to, 0xe9), leave(thread, TO_REQUEST, next);
        break;
    }
}

/* All but the block's last instruction. Its counter is cheapest just before the flags are set anyway. */
static void copy_body(struct thread *thread, uintptr_t pc, int count, int setter, const struct mapping *mapping, uint32_t number) {
    uint8_t **to = &thread->hot;
    uint64_t *counter = &thread->log.results.counts[number];
    struct instruction each;
    if (plan->levels) trace_block(thread, number);
    if (setter < 0) store(to, RCX, &thread->rcx), add_without_flags(to, counter, 1), load(to, RCX, &thread->rcx);
    for (int i = 0; i < count; i++, pc += each.size) {
        decode((const uint8_t *)pc, &each);
        if (plan->levels) trace_accesses(thread, &each, mapping);
        if (i == setter) EMIT(to, 0x48, 0xff, 0x05), relative(to, counter);
        if (i < count - 1) copy(thread, &each);
    }
}

int has_room(const struct thread *thread) {
    return thread->hot + ROOM < thread->code + sizeof thread->code && thread->cold + ROOM < thread->code + COLD_BYTES &&
           thread->log.block_count + COPIES < MOST_BLOCKS && thread->log.text_size + ROOM < TEXT_BYTES;
}

/* Returns null if the block has an instruction that cannot be translated. */
struct translation *translate(struct thread *thread, uintptr_t pc, const struct mapping *mapping) {
    struct log *log = &thread->log;
    struct instruction last;
    int count = 0, setter = -1, size = 0;
    do {
        if (!decode((const uint8_t *)pc + size, &last)) return 0;
        if (last.sets_flags) setter = count;
        size += last.size;
    } while (++count < LONGEST_BLOCK && last.flow == NEXT && pc + size < mapping->end);

    uint32_t first = log->block_count, *bucket = &thread->buckets[pc % BUCKETS];
    struct translation *made = &thread->translations[first + 1];
    *made = (struct translation){pc, thread->hot - thread->code, *bucket, first, last.flow, mapping->is_writable};
    *bucket = first + 1;

    /* A short loop would wait for its own counter, so it is unrolled with a counter for each copy. */
    int is_loop = last.flow == BRANCH && last.target == pc;
    int copies = is_loop && count <= SHORT_BLOCK && !plan->levels ? COPIES : 1;
    for (int i = 0; i < copies; i++) {
        log->blocks[first + i] = (struct block){pc - mapping->start + mapping->offset, log->text_size, size, mapping->file};
        copy_body(thread, pc, count, setter, mapping, first + i);
        if (i < copies - 1) {
            EMIT(&thread->hot, 0x0f, 0x80 | ((last.opcode & 15) ^ 1)), leave(thread, TO_DIRECT, pc + size);
        } else if (is_loop) {
            EMIT(&thread->hot, 0x0f, 0x80 | (last.opcode & 15)), relative(&thread->hot, thread->code + made->code);
            go_to(thread, pc + size);
        } else {
            end_block(thread, &last, first);
        }
    }
    memcpy(log->text + log->text_size, (const void *)pc, size);
    log->text_size += size;
    log->block_count += copies;
    return made;
}
