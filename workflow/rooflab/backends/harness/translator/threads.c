/* The memory and the log of each thread, and the executable memory that it has reached. */
#include "system.h"
#include "translator.h"

struct thread *threads[MOST_THREADS];
int thread_count;
uint64_t process_salt, generation;
static struct { uintptr_t start, end; } translated[MOST_FILES];
static int translated_count;

/* From here on the thread counts into memory that no one reads. */
void freeze(struct thread *thread) { allocate(&thread->log.results, sizeof thread->log.results, 0); }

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
struct thread *take_thread(void) {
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

struct thread *start_process(void) {
    memset(threads, 0, (thread_count < MOST_THREADS ? thread_count : MOST_THREADS) * sizeof *threads);
    thread_count = 0;
    process_salt = (uint64_t)(SYS(SYS_getpid) & 0x3ffff) << 26; /* keeps processes apart in the shared cache */
    struct thread *thread = take_thread();
    if (thread) note_end(thread, -1);
    return thread;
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

const struct mapping *mapping_at(struct thread *thread, uintptr_t pc) {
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
void forget_range(uintptr_t start, size_t size) {
    int overlaps = 0;
    for (int i = 0; i < translated_count && i < MOST_FILES; i++)
        if (start < translated[i].end && start + size > translated[i].start) overlaps = 1, translated[i].end = 0;
    if (!overlaps) return;
    __atomic_fetch_add(&generation, 1, __ATOMIC_SEQ_CST);
    FOR_EACH_THREAD(each) SYS(SYS_madvise, each->entries, sizeof each->entries, MADV_DONTNEED);
}
