/* How the translator gets into a program, and into those that the program starts.
 *
 * A dynamically linked program preloads it. A static one has no loader that could. So this library is a
 * program too, which is started in the static one's place and maps it, as the kernel would have. */
#include "system.h"

#include <elf.h>
#include <sys/stat.h>

#include "translator.h"

enum { PAGE = 4096, MOST_SEGMENTS = 32, EXECUTE_OK = 1 };

struct plan *plan;
static char folder[LONGEST_PATH];
static char static_program[LONGEST_PATH]; /* empty unless it was mapped here */
static const char OWN_PATH[] = "/proc/self/exe";

__asm__(".pushsection .text; just_return: ret;"
        ".globl start_static; .hidden start_static;"
        "start_static: mov %rsp, %rdi; call load_static; xor %edx, %edx; jmp *%rax; .popsection");
void just_return(void);

/* Compilers call these two even in a freestanding program. */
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

/* FOLDER/NAME-NUMBER, with the number in hexadecimal. */
const char *path_of(char *path, const char *name, uint64_t number) {
    char *end = path + length_of(folder);
    memcpy(path, folder, end - path);
    for (*end++ = '/'; *name;) *end++ = *name++;
    *end++ = '-';
    for (int shift = 60; shift >= 0; shift -= 4) *end++ = "0123456789abcdef"[number >> shift & 15];
    *end = 0;
    return path;
}

static const char *folder_in(char **env) {
    static const char NAME[] = "ROOFLAB_TRANSLATOR=";
    while (env && *env && !are_equal(*env, NAME, sizeof NAME - 1)) env++;
    return env && *env && length_of(*env) < LONGEST_PATH ? *env + sizeof NAME - 1 : 0;
}

static int opens_plan(char **env) {
    char path[LONGEST_PATH + 32];
    if (!folder_in(env)) return 0;
    memcpy(folder, folder_in(env), length_of(folder_in(env)));
    long file = SYS(SYS_open, path_of(path, "plan", 0), O_RDWR | O_CLOEXEC);
    plan = file < 0 ? 0 : map(0, SYS(SYS_lseek, file, 0, 2), MAP_SHARED, file);
    SYS(SYS_close, file);
    return plan != 0;
}

/* Tells whether we run translated: only the translator's copy of this instruction clears %rax. */
static int is_translated(void) {
    uint64_t code = 1;
    __asm__ volatile("nopl 0x666f6f72(%%rax)" : "+a"(code));
    return !code;
}

/* The library is linked with -z initfirst, so this runs before another library can start a thread. */
__attribute__((constructor)) static void start(int argc, char **argv, char **env) {
    char path[LONGEST_PATH + 32];
    (void)argc, (void)argv;
    if (is_translated() || !opens_plan(env)) return;
    SYS(SYS_unlink, path_of(path, "exec", SYS(SYS_getpid)));
    struct thread *thread = start_process();
    /* The copy of a lone `ret` returns to the copy of its caller, and from there on only copies run. */
    if (thread) ((void (*)(void))copy_of(thread, (uintptr_t)just_return, 0))();
    else give_up(NO_RESOURCES, 0);
}

/* A signal handler that leaves by longjmp takes its thread out of the copies. */
__attribute__((destructor)) static void finish(void) {
    if (plan && !is_translated() && !plan->failure) give_up(LEFT_HANDLER, 0);
}

/* No destructor of ours runs in a static program. Instead, the plan counts those whose end was not seen.
 * A child of vfork uses its parent's thread, and does not count. */
void note_end(struct thread *thread, int ends) {
    if (*static_program && thread->log.pid == (uint64_t)SYS(SYS_getpid)) __atomic_fetch_sub(&plan->unended, ends, __ATOMIC_RELAXED);
}

/* The number of its segments if the file is a static x86-64 program, and otherwise 0. */
static int read_static(long file, Elf64_Ehdr *head, Elf64_Phdr *segments) {
    if (SYS(SYS_pread64, file, head, sizeof *head) != sizeof *head || !are_equal(head, ELFMAG "\2", SELFMAG + 1)) return 0;
    long size = head->e_phnum * sizeof *segments;
    if (head->e_machine != EM_X86_64 || head->e_phnum > MOST_SEGMENTS) return 0;
    if (SYS(SYS_pread64, file, segments, size, head->e_phoff) != size) return 0;
    for (int i = 0; i < head->e_phnum; i++)
        if (segments[i].p_type == PT_INTERP) return 0;
    return head->e_phnum;
}

static int needs_loading(struct thread *thread, const char *program) {
    struct stat status = {0};
    Elf64_Ehdr *head = (Elf64_Ehdr *)thread->maps;
    SYS(SYS_stat, program, &status);
    if (!S_ISREG(status.st_mode) || status.st_mode & (S_ISUID | S_ISGID) || SYS(SYS_access, program, EXECUTE_OK)) return 0;
    long file = SYS(SYS_open, program, O_RDONLY | O_CLOEXEC), count = read_static(file, head, (Elf64_Phdr *)(head + 1));
    SYS(SYS_close, file);
    return count && length_of(program) < LONGEST_PATH;
}

static int is_own_path(uint64_t path) { return *static_program && path && are_equal((char *)path, OWN_PATH, sizeof OWN_PATH); }

/* The kernel would name this library as a static program's file. */
int reads_own_path(struct registers *in) {
    uint64_t arguments[] = {in->rdi, in->rsi, in->rdx, in->r10}, *given = arguments + (in->rax == SYS_readlinkat);
    if (!is_own_path(given[0])) return 0;
    in->rax = length_of(static_program) < given[2] ? length_of(static_program) : given[2];
    memcpy((char *)given[1], static_program, in->rax);
    return 1;
}

/* The program's path goes into a file. The file stays if the program does not load the translator, and so
 * tells that it was not counted. */
long execute(struct thread *thread, const struct registers *in) {
    int is_plain = in->rax == SYS_execve;
    const char *program = is_own_path(in->rdi) ? static_program : (const char *)(is_plain ? in->rdi : in->rsi);
    int is_static = is_plain && folder_in((char **)in->rdx) && needs_loading(thread, program);
    const char *marker = path_of(thread->maps, "exec", SYS(SYS_getpid));
    long file = SYS(SYS_open, marker, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600);
    if (program) SYS(SYS_write, file, program, length_of(program));
    SYS(SYS_close, file);
    if (is_static && file >= 0) program = path_of(thread->maps + 2 * LONGEST_PATH, "loader", 0);
    note_end(thread, 1);
    long error = SYS(in->rax, is_plain ? (uint64_t)program : in->rdi, in->rsi, in->rdx, in->r10, in->r8);
    note_end(thread, -1);
    SYS(SYS_unlink, marker);
    return error;
}

static void fail(void) {
    give_up(NO_RESOURCES, 0);
    SYS(SYS_exit_group, 127);
}

static void map_segment(long file, const Elf64_Phdr *segment, uintptr_t bias) {
    uintptr_t start = bias + segment->p_vaddr, before = start % PAGE, filled = start + segment->p_filesz;
    int flags = segment->p_flags, access = PROT_READ | (flags & PF_W ? PROT_WRITE : 0) | (flags & PF_X ? PROT_EXEC : 0);
    if (!segment->p_filesz) return;
    if (SYS(SYS_mmap, start - before, before + segment->p_filesz, access, MAP_PRIVATE | MAP_FIXED, file, segment->p_offset - before) < 0) fail();
    if (segment->p_memsz > segment->p_filesz && flags & PF_W) memset((void *)filled, 0, -filled % PAGE);
}

/* The stack holds the count of the arguments, the arguments, the environment and the auxiliary vector. */
__attribute__((used)) uint8_t *load_static(uintptr_t *stack) {
    char **env = (char **)stack + stack[0] + 2, path[LONGEST_PATH + 32], named[LONGEST_PATH] = "";
    Elf64_Ehdr head;
    Elf64_Phdr segments[MOST_SEGMENTS];
    if (!opens_plan(env)) SYS(SYS_exit_group, 127);
    long marker = SYS(SYS_open, path_of(path, "exec", SYS(SYS_getpid)), O_RDONLY);
    SYS(SYS_read, marker, named, sizeof named - 1), SYS(SYS_close, marker), SYS(SYS_unlink, path);
    long file = SYS(SYS_open, named, O_RDONLY), count = read_static(file, &head, segments);
    uintptr_t low = -1, high = 0, headers = 0;
    for (Elf64_Phdr *each = segments; each < segments + count; each++) {
        if (each->p_type != PT_LOAD) continue;
        if (each->p_vaddr < low) low = each->p_vaddr / PAGE * PAGE, headers = each->p_vaddr - each->p_offset + head.e_phoff;
        if (each->p_vaddr + each->p_memsz > high) high = each->p_vaddr + each->p_memsz;
    }
    uintptr_t base = count ? (uintptr_t)allocate(head.e_type == ET_EXEC ? (void *)low : 0, high - low, 0) : 0, bias = base - low;
    if (!base) fail();
    for (Elf64_Phdr *each = segments; each < segments + count; each++)
        if (each->p_type == PT_LOAD) map_segment(file, each, bias);
    char link[] = "/proc/self/fd/0";
    link[sizeof link - 2] += file;
    if (file > 9 || SYS(SYS_readlink, link, static_program, LONGEST_PATH - 1) < 0) memcpy(static_program, named, sizeof named);
    SYS(SYS_close, file);

    while (*env++) continue;
    for (Elf64_auxv_t *each = (Elf64_auxv_t *)env; each->a_type; each++) {
        if (each->a_type == AT_PHDR) each->a_un.a_val = bias + headers;
        if (each->a_type == AT_PHNUM) each->a_un.a_val = count;
        if (each->a_type == AT_ENTRY) each->a_un.a_val = bias + head.e_entry;
        if (each->a_type == AT_EXECFN) each->a_un.a_val = (uintptr_t)static_program;
    }
    struct thread *thread = start_process();
    if (!thread) fail();
    return copy_of(thread, bias + head.e_entry, 0);
}

/* AddressSanitizer would refuse to be loaded second. */
__attribute__((visibility("default"))) const char *__asan_default_options(void) { return "verify_asan_link_order=0"; }
