/* A dynamic binary translator for x86-64, which counts how often each basic block of a program runs.
 *
 * It is preloaded. Each thread then runs copies of the program's blocks, which it makes when it first
 * reaches them, and which have a counter added. The program's own code and stack stay as they are,
 * return addresses included, so exceptions, longjmp and jump tables need no special care.
 *
 *   decode.c     finds an instruction's length and parts
 *   translate.c  copies a block, and adds its counter and the calls to the simulator
 *   dispatch.c   links the copies, and looks at each system call
 *   threads.c    each thread's memory and log
 *   start.c      gets into a program, and into those that it starts
 *   simulate.c   the caches and the branch predictor
 *
 * It runs between any two instructions of the program. So it uses no C library, and is compiled not to
 * use vector registers. backends/translator.py writes the plan and reads the logs. */
#include <stddef.h>
#include <stdint.h>

#pragma GCC visibility push(hidden)

enum { LINE = 64, MOST_LEVELS = 4, GROUPS = 4, NO_REGISTER = 255, LONGEST_PATH = 1024 };
enum { MOST_BLOCKS = 1 << 20, MOST_ACCESSES = 1 << 18, MOST_FILES = 4096, TEXT_BYTES = 32 << 20 };
enum { THREAD_BYTES = 256 << 20, HOT_BYTES = 48 << 20, COLD_BYTES = 32 << 20, BUCKETS = 1 << 16 };
enum { MOST_THREADS = 8192 };

enum failure { NO_RESOURCES = 1, UNKNOWN_INSTRUCTION, TOO_MUCH_CODE, CHANGING_CODE, LEFT_HANDLER };
enum window { BEFORE, WARMING, OPEN, CLOSED };
enum access_kind { STORES = 1, STREAMS = 2, REPEATS = 4, UNCOUNTED = 8, WIDE_INDEX = 16 };

/* One memory operand. A gather or a scatter has `lanes`, and its index is a vector register. */
struct access {
    uint64_t key;
    int32_t displacement;
    uint16_t size;
    uint8_t base, index, scale, kind, lanes, unused[5];
};

/* The file that all processes of a run share. The lines of the last cache level follow the accesses. */
struct plan {
    uint64_t failure, unended, window, has_window, levels, access_count, sets[MOST_LEVELS], ways[MOST_LEVELS];
    uint8_t group[LINE]; /* For each line of a page: 0 if its sets are not simulated, else 1 to GROUPS. */
    struct access accesses[];
};

struct block { uint64_t offset; uint32_t text; uint16_t size, file; };
struct events { uint64_t elements, seen, taken, mispredicted; };
struct traffic { uint64_t bytes[GROUPS][MOST_LEVELS], other_accesses, other_misses; };

/* One thread's results. This is a sparse file, so they outlive exec, _exit and SIGKILL. */
struct log {
    uint64_t pid, block_count, text_size, file_count, ran_in_window, unused[507];
    char files[MOST_FILES][LONGEST_PATH];
    struct block blocks[MOST_BLOCKS];
    uint8_t text[TEXT_BYTES];
    uint64_t counts_before[MOST_BLOCKS];
    struct results {
        uint64_t counts[MOST_BLOCKS];
        struct events events[MOST_BLOCKS];
        struct traffic traffic[MOST_ACCESSES];
    } results;
};

enum flow { NEXT, BRANCH, SHORT_LOOP, JUMP, CALL, JUMP_INDIRECT, CALL_INDIRECT, RETURN, SYSCALL,
            TRANSACTION, REPEAT, REQUEST, TRAP };

/* `modrm` and `extension` (the byte with the bit that extends the base register) are positions, or -1. */
struct instruction {
    const uint8_t *at;
    int size, modrm, extension, opcode, map, vvvv, segment, has_vex, is_relative, is_short_address, sets_flags;
    enum flow flow;
    uintptr_t target;
};

/* Executable memory. `salt` stands for its file's path in the key of an access, and is 0 without a file. */
struct mapping { uintptr_t start, end, offset; uint64_t salt; int file, is_writable; };

struct translation { uintptr_t pc; uint32_t code, next, block; uint8_t flow, is_writable; };

enum exit_kind { TO_DIRECT, TO_INDIRECT, TO_SYSCALL, IN_THREAD, IN_PROCESS, TO_REQUEST };

/* This follows each call of the dispatcher. `link` is the jump that can go straight to the copy of `pc`. */
struct __attribute__((packed)) exit { uintptr_t pc; uint32_t link, kind, if_thread, if_process; };

struct prediction { uint32_t next; uint16_t tag, confidence; };

/* All that a thread owns. It lies at a multiple of THREAD_BYTES, so any address in it leads to its start,
 * and the copies reach all of it relative to the instruction pointer. */
struct thread {
    uint64_t rax, rcx, rdx, scratch, target, address, countdown, lanes[8];
    void (*dispatcher)(void), (*access_hook)(void), (*block_hook)(void);
    uint8_t *hot, *cold, *filter;
    int is_taken, tid, unborn, mapping_count;
    uint64_t generation, checks, *lines[MOST_LEVELS];
    uint64_t burst, history, random, last_block;
    struct prediction predictions[4][4096];
    _Alignas(8) char maps[4 * LONGEST_PATH + 4096];
    struct mapping mappings[MOST_FILES];
    struct translation translations[MOST_BLOCKS + 1];
    _Alignas(4096) uint32_t buckets[BUCKETS];
    uint32_t entries[BUCKETS]; /* Where an indirect jump goes, by the low bits of its target. */
    uint8_t code[HOT_BYTES + COLD_BYTES];
    struct log log;
};
_Static_assert(sizeof(struct thread) <= THREAD_BYTES && offsetof(struct thread, log) % 4096 == 0, "layout");

/* As the dispatcher finds them on the stack. `next` is first the exit, and then where to go on. */
struct registers { uint64_t r11, r10, r9, r8, rdi, rsi, rdx, rcx, rax, flags; uint8_t *next; };

extern struct plan *plan;
extern struct thread *threads[MOST_THREADS];
extern int thread_count;
extern uint64_t process_salt, generation;

#define FOR_EACH_THREAD(each) \
    for (struct thread **slot = threads, *each; slot < threads + thread_count && slot < threads + MOST_THREADS; slot++) \
        if ((each = *slot))

const char *path_of(char *path, const char *name, uint64_t number);
long execute(struct thread *thread, const struct registers *in);
int reads_own_path(struct registers *in);
void note_end(struct thread *thread, int ends);

struct thread *start_process(void), *take_thread(void);
void freeze(struct thread *thread);
const struct mapping *mapping_at(struct thread *thread, uintptr_t pc);
void forget_range(uintptr_t start, size_t size);

void enter_dispatcher(void), enter_access_hook(void), enter_block_hook(void);
uint8_t *copy_of(struct thread *thread, uintptr_t pc, const struct exit *exit);
uint8_t *give_up(enum failure why, uintptr_t pc);

int decode(const uint8_t *at, struct instruction *found);

void reset_code(struct thread *thread);
int has_room(const struct thread *thread);
struct translation *translate(struct thread *thread, uintptr_t pc, const struct mapping *mapping);
void add_entry(struct thread *thread, const struct translation *translation);

void set_filter(struct thread *thread);
void simulate_access(struct thread *thread, uint32_t number);
void simulate_block(struct thread *thread, uint32_t number);

void *memcpy(void *to, const void *from, size_t size);
void *memset(void *to, int value, size_t size);

static inline uint64_t hash_bytes(const uint8_t *bytes, size_t size) {
    uint64_t hash = 0;
    while (size--) hash = (hash + *bytes++ + 1) * 0x9e3779b97f4a7c15u;
    return hash;
}
