/* Prints where in the program a fatal signal came from, and then lets the signal end the process. */
#define _GNU_SOURCE
#include <link.h>
#include <signal.h>
#include <stdint.h>
#include <stdio.h>
#include <unistd.h>
#include <unwind.h>

enum { STACK_BYTES = 1 << 16, MOST_FRAMES = 200 };

static uintptr_t bias, code_start, code_end;
static pid_t owner;

struct walk {
    int frames, is_past_handler;
};

/* The program itself is the first object that is listed. */
static int find_code(struct dl_phdr_info *object, size_t size, void *unused) {
    bias = object->dlpi_addr;
    for (const ElfW(Phdr) *part = object->dlpi_phdr; part < object->dlpi_phdr + object->dlpi_phnum; part++) {
        if (part->p_type != PT_LOAD || !(part->p_flags & PF_X)) continue;
        if (!code_start) code_start = bias + part->p_vaddr;
        code_end = bias + part->p_vaddr + part->p_memsz;
    }
    return 1;
}

static int is_in_program(uintptr_t address) { return address >= code_start && address < code_end; }

/* Stops at the innermost frame of the program. Any frames before it are a library's. */
static _Unwind_Reason_Code visit(struct _Unwind_Context *frame, void *state) {
    struct walk *walk = state;
    int was_interrupted;
    uintptr_t address = _Unwind_GetIPInfo(frame, &was_interrupted);
    walk->is_past_handler |= was_interrupted;
    if (!walk->is_past_handler || !is_in_program(address))
        return ++walk->frames < MOST_FRAMES ? _URC_NO_REASON : _URC_END_OF_STACK;
    char text[64];
    int length = snprintf(text, sizeof text, "\nrooflab:%s:%#lx\n", was_interrupted ? "at" : "under",
                          (unsigned long)(address - bias - !was_interrupted));
    ssize_t ignored = write(STDERR_FILENO, text, length);
    (void)ignored;
    return _URC_END_OF_STACK;
}

static void on_signal(int signal) {
    if (getpid() == owner) _Unwind_Backtrace(visit, &(struct walk){0});
    raise(signal);
}

/* An interpreter that loads the harness as a library reports its own crashes. */
__attribute__((constructor)) static void watch_for_crashes(void) {
    static char stack[STACK_BYTES]; /* The usual stack may be what has overflowed. */
    static const int fatal[] = {SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGABRT};
    dl_iterate_phdr(find_code, 0);
    if (!is_in_program((uintptr_t)on_signal)) return;
    owner = getpid();
    stack_t earlier_stack;
    if (!sigaltstack(0, &earlier_stack) && earlier_stack.ss_flags & SS_DISABLE)
        sigaltstack(&(stack_t){.ss_sp = stack, .ss_size = sizeof stack}, 0);
    for (size_t i = 0; i < sizeof fatal / sizeof *fatal; i++) {
        struct sigaction earlier, ours = {.sa_handler = on_signal, .sa_flags = SA_ONSTACK | SA_RESETHAND};
        if (!sigaction(fatal[i], 0, &earlier) && earlier.sa_handler == SIG_DFL) sigaction(fatal[i], &ours, 0);
    }
}
