/* Finds or makes the copy of each block that a thread reaches, and looks at each system call to follow
 * threads, processes and libraries.
 *
 * Signal handlers run as they are, uncounted, and return to the copy that was interrupted. If anything
 * fails, the plan gets the reason, and the thread goes on in the program's own code. */
#include "system.h"
#include "translator.h"

enum { MOST_CHECKS = 50000000, CLONE3 = 435 };
enum { DUMP = 'C' << 24 | 'T' << 16, ZERO = DUMP + 1, START = DUMP + 4 }; /* as in observe.c */

/* The copies call these three. Each saves what a C function may change, and returns over the red zone.
 * The hooks run often, so they save the flags by `lahf`, which is much faster than `pushf`. */
#define PUSH "push %rcx; push %rdx; push %rsi; push %rdi; push %r8; push %r9; push %r10; push %r11;"
#define POP "pop %r11; pop %r10; pop %r9; pop %r8; pop %rdi; pop %rsi; pop %rdx; pop %rcx;"
#define ENTRY(name) ".globl " name "; .hidden " name ";" name ":"
#define HOOK(name, function)                                                                             \
    ENTRY(name) " push %rax; lahf; seto %al; push %rax;" PUSH "mov 80(%rsp), %rdi; and $-0x10000000, %rdi;"    \
         "mov %ecx, %esi; call " function ";" POP "pop %rax; add $127, %al; sahf; pop %rax; ret $128;"
__asm__(".pushsection .text;"
        ENTRY("enter_dispatcher") "pushfq; cld; push %rax;" PUSH "mov %rsp, %rdi; call dispatch;" POP "pop %rax; popfq; ret $128;"
        HOOK("enter_access_hook", "simulate_access") HOOK("enter_block_hook", "simulate_block")
        ".popsection");
_Static_assert(THREAD_BYTES == 0x10000000, "the hooks round down to this");

uint8_t *give_up(enum failure why, uintptr_t pc) {
    plan->failure = why;
    return (uint8_t *)pc;
}

static void drop_copies(struct thread *thread) {
    while (__atomic_load_n(&thread->unborn, __ATOMIC_ACQUIRE)) SYS(SYS_sched_yield); /* They start in this code. */
    thread->generation = generation;
    thread->mapping_count = 0;
    SYS(SYS_madvise, thread->buckets, sizeof thread->buckets + sizeof thread->entries, MADV_DONTNEED);
    reset_code(thread);
}

/* The copy of the block at `pc`. `exit`, if given, is changed to go there directly from now on. Code in
 * writable memory may change at any time, so it is never linked, and is compared with its copy each time. */
uint8_t *copy_of(struct thread *thread, uintptr_t pc, const struct exit *exit) {
    if (thread->generation != generation || !has_room(thread)) drop_copies(thread), exit = 0;
    if (!has_room(thread)) return give_up(TOO_MUCH_CODE, pc);
    uint32_t number = thread->buckets[pc % BUCKETS];
    while (number && thread->translations[number].pc != pc) number = thread->translations[number].next;
    struct translation *found = number ? &thread->translations[number] : 0;
    if (found && found->is_writable) {
        const struct block *block = &thread->log.blocks[found->block];
        if (++thread->checks > MOST_CHECKS) return give_up(CHANGING_CODE, pc);
        if (!are_equal(thread->log.text + block->text, (void *)pc, block->size)) found = 0;
    }
    uint8_t *link = exit && exit->kind == TO_DIRECT ? thread->code + exit->link : 0;
    if (!found) {
        const struct mapping *mapping = mapping_at(thread, pc);
        if (!mapping) return give_up(NO_RESOURCES, pc);
        /* If the jump is the last thing in the hot code, the new copy takes its place. */
        int follows = link && link + 4 == thread->hot && !mapping->is_writable;
        thread->hot -= 5 * follows;
        if (!(found = translate(thread, pc, mapping))) return thread->hot += 5 * follows, give_up(UNKNOWN_INSTRUCTION, pc);
        if (follows) return thread->code + found->code;
    }
    uint8_t *code = thread->code + found->code;
    if (found->is_writable || !exit) return code;
    if (link) memcpy(link, &(int32_t){code - (link + 4)}, 4);
    else add_entry(thread, found);
    return code;
}

static uint8_t *before_syscall(struct thread *thread, struct registers *in, const struct exit *exit) {
    uint8_t *plain = thread->code + exit->link;
    uint64_t flags = in->rax == SYS_fork ? 0 : in->rdi;
    switch (in->rax) {
    case CLONE3:
        if (!flags) return plain; /* only asks whether the call exists */
        flags = *(uint64_t *)flags;
        /* fall through */
    case SYS_clone:
    case SYS_fork:
        if (!(flags & CLONE_VM)) return thread->code + exit->if_process;
        if (flags & CLONE_VFORK) return plain; /* The parent sleeps, so the child may use its copies. */
        __atomic_fetch_add(&thread->unborn, 1, __ATOMIC_RELAXED);
        return thread->code + exit->if_thread;
    case SYS_exit:
        if (thread->tid != SYS(SYS_gettid)) return plain;
        __atomic_store_n(&thread->is_taken, 0, __ATOMIC_RELEASE);
        return SYS(SYS_exit, in->rdi), plain;
    case SYS_execve:
    case SYS_execveat:
        in->rax = execute(thread, in);
        return plain + 2;
    case SYS_exit_group:
        note_end(thread, 1);
        return plain;
    case SYS_readlink:
    case SYS_readlinkat:
        return reads_own_path(in) ? plain + 2 : plain;
    case SYS_mmap:
        if (!(in->r10 & MAP_FIXED)) return plain;
        /* fall through */
    case SYS_munmap:
    case SYS_mprotect:
    case SYS_mremap:
        forget_range(in->rdi, in->rsi);
    }
    return plain;
}

/* The harness says when the caches begin to warm, and when the observed call begins and ends. */
static void on_request(uint64_t code) {
    if (!plan->has_window || (code != START && code != ZERO && code != DUMP)) return;
    plan->window = code == START ? WARMING : code == ZERO ? OPEN : CLOSED;
    FOR_EACH_THREAD(each) {
        struct log *log = &each->log;
        if (code == DUMP) {
            freeze(each);
            continue;
        }
        log->ran_in_window = code == ZERO;
        if (code == ZERO) memcpy(log->counts_before, log->results.counts, log->block_count * sizeof(uint64_t));
        memset(log->results.counts, 0, log->block_count * sizeof(uint64_t));
        memset(log->results.events, 0, log->block_count * sizeof(struct events));
        memset(log->results.traffic, 0, plan->access_count * sizeof(struct traffic));
        if (plan->levels) each->countdown = 1, set_filter(each);
    }
}

__attribute__((used)) void dispatch(struct registers *in) {
    const struct exit *exit = (const struct exit *)in->next;
    struct thread *thread = (struct thread *)((uintptr_t)exit / THREAD_BYTES * THREAD_BYTES);
    uintptr_t pc = exit->pc;
    switch (exit->kind) {
    case TO_INDIRECT:
        pc = thread->target;
        break;
    case TO_SYSCALL:
        thread->log.ran_in_window |= plan->window == OPEN;
        in->next = before_syscall(thread, in, exit);
        return;
    case IN_THREAD:
        if ((long)in->rax <= 0) __atomic_fetch_sub(&thread->unborn, 1, __ATOMIC_RELEASE);
        if (!in->rax) thread = take_thread();
        exit = 0;
        break;
    case IN_PROCESS:
        if (!in->rax) thread = start_process();
        exit = 0;
        break;
    case TO_REQUEST:
        on_request(in->rax);
        in->rax = 0, exit = 0;
    }
    in->next = thread ? copy_of(thread, pc, exit) : give_up(NO_RESOURCES, pc);
}
