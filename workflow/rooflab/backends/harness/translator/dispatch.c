/* Takes over the program, finds or makes the copy of each block that it reaches, and follows its threads,
 * processes and libraries by looking at each system call.
 *
 * Signal handlers run as they are, uncounted, and return to the copy that was interrupted. If anything
 * fails, the plan gets the reason, and the thread goes on in the program's own code. */
#define _GNU_SOURCE
#include <fcntl.h>
#include <sched.h>
#include <sys/mman.h>
#include <sys/syscall.h>

#include "translator.h"

enum { MOST_THREADS = 8192, MOST_CHECKS = 50000000, CLONE3 = 435 };
enum { DUMP = 'C' << 24 | 'T' << 16, ZERO = DUMP + 1, START = DUMP + 4, PING = 1 }; /* as in observe.c */

struct registers { uint64_t r11, r10, r9, r8, rdi, rsi, rdx, rcx, rax, flags; uint8_t *next; };

struct plan *plan;
uint64_t process_salt;
static char folder[LONGEST_PATH];
static struct thread *threads[MOST_THREADS];
static struct { uintptr_t start, end; } translated[MOST_FILES];
static int thread_count, translated_count;
static uint64_t generation;

/* The copies call these three. Each saves what a C function may change, and returns over the red zone.
 * The hooks run often, so they save the flags by `lahf`, which is much faster than `pushf`. */
#define PUSH "push %rcx; push %rdx; push %rsi; push %rdi; push %r8; push %r9; push %r10; push %r11;"
#define POP "pop %r11; pop %r10; pop %r9; pop %r8; pop %rdi; pop %rsi; pop %rdx; pop %rcx;"
#define HOOK(name, function)                                                                             \
    name ": push %rax; lahf; seto %al; push %rax;" PUSH "mov 80(%rsp), %rdi; and $-0x10000000, %rdi;"    \
         "mov %ecx, %esi; call " function ";" POP "pop %rax; add $127, %al; sahf; pop %rax; ret $128;"
__asm__(".pushsection .text;"
        "enter_dispatcher: pushfq; cld; push %rax;" PUSH "mov %rsp, %rdi; call dispatch;" POP "pop %rax; popfq; ret $128;"
        HOOK("enter_access_hook", "simulate_access") HOOK("enter_block_hook", "simulate_block")
        "just_return: ret; .popsection");
_Static_assert(THREAD_BYTES == 0x10000000, "the hooks round down to this");
void enter_dispatcher(void), enter_access_hook(void), enter_block_hook(void), just_return(void);

void *memcpy(void *to, const void *from, size_t size) {
    void *start = to;
    __asm__ volatile("rep movsb" : "+D"(to), "+S"(from), "+c"(size) : : "memory");
    return start;
}

void *memset(void *to, int value, size_t size) {
    void *start = to;
    __asm__ volatile("rep stosb" : "+D"(to), "+c"(size) : "a"(value) : "memory");
    return start;
}

static int are_equal(const void *one, const void *other, size_t size) {
    for (size_t i = 0; i < size; i++)
        if (((const char *)one)[i] != ((const char *)other)[i]) return 0;
    return 1;
}

static size_t length_of(const char *text) {
    size_t size = 0;
    while (text[size]) size++;
    return size;
}

static long system_call(long number, long a, long b, long c, long d, long e) {
    register long r10 __asm__("r10") = d, r8 __asm__("r8") = e, r9 __asm__("r9") = 0;
    __asm__ volatile("syscall" : "+a"(number) : "D"(a), "S"(b), "d"(c), "r"(r10), "r"(r8), "r"(r9) : "rcx", "r11", "memory");
    return number;
}
#define CALL5(number, a, b, c, d, e, ...) system_call(number, (long)(a), (long)(b), (long)(c), (long)(d), (long)(e))
#define SYS(...) CALL5(__VA_ARGS__, 0, 0, 0, 0, 0, 0)

static void *map(void *at, size_t size, int flags, int file) {
    long found = SYS(SYS_mmap, at, size, PROT_READ | PROT_WRITE, flags | MAP_NORESERVE | (at ? MAP_FIXED : 0), file);
    return found < 0 ? 0 : (void *)found;
}

static void *allocate(void *at, size_t size, int flags) { return map(at, size, flags | MAP_PRIVATE | MAP_ANONYMOUS, -1); }

/* FOLDER/NAME-NUMBER, with the number in hexadecimal. */
static const char *path_of(char *path, const char *name, uint64_t number) {
    char *end = path + length_of(folder);
    memcpy(path, folder, end - path);
    for (*end++ = '/'; *name;) *end++ = *name++;
    *end++ = '-';
    for (int shift = 60; shift >= 0; shift -= 4) *end++ = "0123456789abcdef"[number >> shift & 15];
    *end = 0;
    return path;
}

static uint8_t *give_up(enum failure why, uintptr_t pc) {
    plan->failure = why;
    return (uint8_t *)pc;
}

/* From here on the thread counts into memory that no one reads. */
static void freeze(struct thread *thread) { allocate(&thread->log.results, sizeof thread->log.results, 0); }

static int open_log(struct thread *thread) {
    long pid = SYS(SYS_getpid), file = -17;
    for (uint64_t number = pid << 32 | (uint32_t)thread_count; file == -17; number++) /* EEXIST, after an exec */
        file = SYS(SYS_open, path_of(thread->maps, "log", number), O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    if (file < 0) return 0;
    int is_open = !SYS(SYS_ftruncate, file, sizeof thread->log) && map(&thread->log, sizeof thread->log, MAP_SHARED, file);
    SYS(SYS_close, file);
    if (!is_open) return 0;
    SYS(SYS_madvise, &thread->log, sizeof thread->log, MADV_RANDOM); /* or the holes would be read ahead */
    thread->log.pid = pid;
    return 1;
}

/* A thread that has ended leaves its code and counters to the next, so short threads add no memory. */
static struct thread *take_thread(void) {
    for (int i = 0; i < thread_count && i < MOST_THREADS; i++)
        if (threads[i] && !__atomic_exchange_n(&threads[i]->is_taken, 1, __ATOMIC_ACQUIRE)) {
            threads[i]->tid = SYS(SYS_gettid);
            return threads[i];
        }
    int number = __atomic_fetch_add(&thread_count, 1, __ATOMIC_RELAXED);
    uint8_t *space = number < MOST_THREADS ? allocate(0, 2ul * THREAD_BYTES, 0) : 0;
    if (!space) return 0;
    size_t before = -(uintptr_t)space % THREAD_BYTES;
    struct thread *thread = (struct thread *)(space + before);
    SYS(SYS_munmap, space, before), SYS(SYS_munmap, space + before + THREAD_BYTES, THREAD_BYTES - before);
    SYS(SYS_madvise, thread, THREAD_BYTES, MADV_NOHUGEPAGE);
    if (SYS(SYS_mprotect, thread->code, sizeof thread->code, PROT_READ | PROT_WRITE | PROT_EXEC) || !open_log(thread)) return 0;
    for (unsigned level = 0; level < plan->levels; level++) {
        thread->lines[level] = level + 1 == plan->levels ? (void *)&plan->accesses[plan->access_count]
                                                         : allocate(0, 8 * plan->sets[level] * plan->ways[level], 0);
        if (!thread->lines[level]) return 0;
    }
    if (plan->levels && !(thread->filter = allocate(0, 256, MAP_32BIT))) return 0;
    if (plan->window == CLOSED) freeze(thread);
    thread->log.ran_in_window = plan->window == OPEN;
    thread->dispatcher = enter_dispatcher, thread->access_hook = enter_access_hook, thread->block_hook = enter_block_hook;
    thread->is_taken = thread->countdown = 1, thread->tid = SYS(SYS_gettid), thread->generation = generation;
    reset_code(thread);
    __atomic_store_n(&threads[number], thread, __ATOMIC_RELEASE);
    return thread;
}

#define FOR_EACH_THREAD(each) \
    for (struct thread **slot = threads, *each; slot < threads + thread_count && slot < threads + MOST_THREADS; slot++) \
        if ((each = *slot))

static struct thread *start_process(void) {
    memset(threads, 0, (thread_count < MOST_THREADS ? thread_count : MOST_THREADS) * sizeof *threads);
    thread_count = 0;
    process_salt = (uint64_t)(SYS(SYS_getpid) & 0x3ffff) << 26; /* keeps processes apart in the shared cache */
    return take_thread();
}

static uintptr_t parse_hex(char **text) {
    uintptr_t value = 0;
    for (char c; c = *(*text)++, (c >= '0' && c <= '9') || (c >= 'a' && c <= 'f');) value = value * 16 + (c <= '9' ? c - '0' : c - 'a' + 10);
    return value;
}

/* A line of /proc/self/maps is "START-END rwxp OFFSET DEVICE INODE PATH". */
static int parse_mapping(struct thread *thread, char *line, uintptr_t pc, struct mapping *found) {
    struct log *log = &thread->log;
    found->start = parse_hex(&line), found->end = parse_hex(&line);
    if (pc < found->start || pc >= found->end || line[0] != 'r' || line[2] != 'x') return 0;
    found->is_writable = line[1] == 'w' || line[3] == 's'; /* Shared memory may be written through another mapping. */
    line += 5;
    found->offset = parse_hex(&line);
    while (*line && *line != '/' && !are_equal(line, "[vdso]", 7)) line++;
    size_t size = length_of(line);
    if (size >= LONGEST_PATH || (size > 9 && are_equal(line + size - 9, "(deleted)", 9))) line += size, size = 0;
    if (!size) found->offset = found->start;
    found->salt = hash_bytes((uint8_t *)line, size);
    for (found->file = 0; found->file < (int)log->file_count; found->file++)
        if (are_equal(log->files[found->file], line, size + 1)) return 1;
    if (log->file_count == MOST_FILES) return 0;
    memcpy(log->files[log->file_count++], line, size);
    return 1;
}

static int read_mapping(struct thread *thread, uintptr_t pc, struct mapping *found) {
    long file = SYS(SYS_open, "/proc/thread-self/maps", O_RDONLY | O_CLOEXEC), kept = 0, size, is_found = 0;
    if (file < 0) file = SYS(SYS_open, "/proc/self/maps", O_RDONLY | O_CLOEXEC);
    while (!is_found && (size = SYS(SYS_read, file, thread->maps + kept, sizeof thread->maps - kept)) > 0) {
        char *line = thread->maps, *end = line + kept + size;
        for (char *at = line; at < end && !is_found; at++)
            if (*at == '\n') *at = 0, is_found = parse_mapping(thread, line, pc, found), line = at + 1;
        memcpy(thread->maps, line, kept = end - line);
    }
    SYS(SYS_close, file);
    return is_found;
}

static const struct mapping *mapping_at(struct thread *thread, uintptr_t pc) {
    struct mapping *each = thread->mappings;
    for (; each < thread->mappings + thread->mapping_count; each++)
        if (pc >= each->start && pc < each->end) return each;
    if (thread->mapping_count == MOST_FILES || !read_mapping(thread, pc, each)) return 0;
    thread->mapping_count++;
    for (int i = 0; i < translated_count && i < MOST_FILES; i++)
        if (translated[i].start == each->start && translated[i].end == each->end) return each;
    int number = __atomic_fetch_add(&translated_count, 1, __ATOMIC_RELAXED);
    if (number >= MOST_FILES) return 0;
    translated[number].start = each->start, translated[number].end = each->end;
    return each;
}

/* If code goes away, as at dlclose, other code may come to its address. Only an indirect jump can reach
 * that, so emptying each thread's entries sends it to the dispatcher in time to drop its copies. */
static void forget_range(uintptr_t start, size_t size) {
    int overlaps = 0;
    for (int i = 0; i < translated_count && i < MOST_FILES; i++)
        if (start < translated[i].end && start + size > translated[i].start) overlaps = 1, translated[i].end = 0;
    if (!overlaps) return;
    __atomic_fetch_add(&generation, 1, __ATOMIC_SEQ_CST);
    FOR_EACH_THREAD(each) SYS(SYS_madvise, each->entries, sizeof each->entries, MADV_DONTNEED);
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
static uint8_t *copy_of(struct thread *thread, uintptr_t pc, const struct exit *exit) {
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

/* The file stays if the new program does not load the translator, and so tells that it was not counted. */
static long execute(struct thread *thread, const struct registers *in) {
    const char *program = (const char *)(in->rax == SYS_execve ? in->rdi : in->rsi);
    long file = SYS(SYS_open, path_of(thread->maps, "exec", SYS(SYS_getpid)), O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600);
    if (program) SYS(SYS_write, file, program, length_of(program));
    SYS(SYS_close, file);
    long error = SYS(in->rax, in->rdi, in->rsi, in->rdx, in->r10, in->r8);
    SYS(SYS_unlink, thread->maps);
    return error;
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

/* The library is linked with -z initfirst, so this runs before another library can start a thread. */
__attribute__((constructor)) static void start(int argc, char **argv, char **env) {
    static const char NAME[] = "ROOFLAB_TRANSLATOR=";
    char path[LONGEST_PATH + 32];
    (void)argc, (void)argv;
    while (*env && !are_equal(*env, NAME, sizeof NAME - 1)) env++;
    if (!*env || length_of(*env) >= LONGEST_PATH) return;
    memcpy(folder, *env + sizeof NAME - 1, length_of(*env + sizeof NAME - 1));
    long file = SYS(SYS_open, path_of(path, "plan", 0), O_RDWR | O_CLOEXEC);
    if (file < 0) return;
    plan = map(0, SYS(SYS_lseek, file, 0, 2), MAP_SHARED, file);
    SYS(SYS_close, file);
    if (!plan) return;
    SYS(SYS_unlink, path_of(path, "exec", SYS(SYS_getpid)));
    struct thread *thread = start_process();
    /* The copy of a lone `ret` returns to the copy of its caller, and from there on only copies run. */
    if (thread) ((void (*)(void))copy_of(thread, (uintptr_t)just_return, 0))();
    else give_up(NO_RESOURCES, 0);
}

/* A signal handler that leaves by longjmp takes its thread out of the copies. Only a copy answers this. */
__attribute__((destructor)) static void finish(void) {
    uint64_t code = PING;
    __asm__ volatile("nopl 0x666f6f72(%%rax)" : "+a"(code));
    if (plan && code && !plan->failure) give_up(LEFT_HANDLER, 0);
}

/* AddressSanitizer would refuse to be loaded second. */
__attribute__((visibility("default"))) const char *__asan_default_options(void) { return "verify_asan_link_order=0"; }
