/* Looks at each thread in turn. One that sleeps is read without waking it. Of those that run and that
 * perf cannot serve, one is stopped for a sample, and is traced only for that moment.
 *
 * The scheduler's own account of a thread's time says how many samples each look is worth. */
#include "sampler.h"

#include <elf.h>
#include <errno.h>
#include <signal.h>
#include <sys/ptrace.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <sys/user.h>

enum { DISCOVERY_INTERVAL = 20000000, JUDGING_INTERVAL = 100000000 };

int64_t stop_count;

/* Updates the time for which it has run, and returns that for which it has run or been ready to. */
static int64_t read_times(struct thread *thread, int is_running) {
    const char *text = read_proc(thread->process->pid, thread->tid, "schedstat", &thread->times_file);
    int64_t ran = 0, waited = 0, time = now();
    if (!text || sscanf(text, "%ld %ld", &ran, &waited) != 2 || !(ran + waited)) /* Some kernels keep no account. */
        ran = thread->ran + (is_running && thread->seen ? time - thread->seen : 0);
    if (!thread->accounted) thread->accounted = time, thread->awake_in_samples = ran + waited;
    thread->ran = ran, thread->seen = time;
    return ran + waited;
}

/* `call` is the text of /proc/PID/syscall, which ends with the stack pointer and the address. */
static void on_sleep(struct thread *thread, char *call, int64_t interval) {
    struct registers registers = {.known = 1ul << SP | 1ul << PC};
    for (char *word = strtok(call, " "); word; word = strtok(0, " "))
        registers.value[SP] = registers.value[PC], registers.value[PC] = strtoull(word, 0, 0);
    if (!registers.value[PC]) return;
    int64_t awake = read_times(thread, 0), woken = awake - thread->awake_in_samples;
    if (woken || !thread->sleeping_stack) {
        struct memory memory = live_memory(thread->tid);
        thread->sleeping_stack = capture_stack(thread, &registers, &memory);
    }
    /* Time that a hypervisor took looks like sleep, and must not pile up while the thread runs. */
    int64_t slept = thread->seen - thread->accounted - woken;
    thread->sleep_owed += slept < 0 ? 0 : slept < 4 * interval ? slept : 4 * interval;
    thread->accounted = thread->seen, thread->awake_in_samples = awake;
    add_samples(thread, thread->sleeping_stack, ASLEEP, thread->sleep_owed / period);
    thread->sleep_owed %= period;
}

/* perf cannot read Python's frames, it copies only the top of a stack, and for most users it leaves out
 * the time in the system. A process for which one of these matters is stopped instead. */
static void choose_source(struct thread *thread) {
    struct process *process = thread->process;
    int is_stopped = !has_perf || process->python || process->large_stacks >= MANY_LARGE_STACKS;
    if (!is_stopped && !perf_sees_system) {
        if (now() - process->judged < JUDGING_INTERVAL) return;
        const char *text = read_proc(process->pid, thread->tid, "../../stat", 0); /* of all its threads */
        int64_t user = 0, system = 0;
        if (text && (text = strrchr(text, ')')))
            sscanf(text, ") %*c %*d %*d %*d %*d %*d %*u %*u %*u %*u %*u %ld %ld", &user, &system);
        is_stopped = 8 * (system - process->system_ticks) > user - process->user_ticks;
        process->judged = now(), process->user_ticks = user, process->system_ticks = system;
    }
    if (!may_stop_threads || is_stopped == process->is_stopped_to_sample) return;
    process->is_stopped_to_sample = is_stopped;
    for (struct thread *each = threads; has_perf && each; each = each->next)
        if (each->process == process) read_times(each, 0), each->ran_in_samples = each->ran;
}

/* Without perf, only a change of its executable shows that a process has called exec. */
static void notice_exec(struct process *process) {
    char path[64];
    struct stat status;
    snprintf(path, sizeof path, "/proc/%d/exe", process->pid);
    if (has_perf || stat(path, &status) || status.st_ino == process->program_inode) return;
    if (process->program_inode) process->python = 0, process->is_described = process->mappings_read = 0;
    process->program_inode = status.st_ino;
}

/* Returns whether the thread still exists. */
static int poll_thread(struct thread *thread, int64_t interval) {
    struct process *process = thread->process;
    char *text = read_proc(process->pid, thread->tid, "syscall", &thread->call_file);
    int is_running = text && *text == 'r';
    if (!text) {
        if (!(text = read_proc(process->pid, thread->tid, "stat", 0))) return 0;
        is_running = (text = strrchr(text, ')')) && text[2] == 'R';
    } else if (!is_running) {
        notice_exec(process);
        on_sleep(thread, text, interval);
    }
    if (!thread->accounted) read_times(thread, is_running);
    choose_source(thread);
    thread->is_running = is_running;
    return 1;
}

void poll_threads(void) {
    static int64_t polled, discovered;
    int64_t time = now(), interval = polled ? time - polled : period;
    polled = time;
    if (!has_perf && time - discovered > DISCOVERY_INTERVAL) discover_threads(), discovered = time;
    for (struct thread **link = &threads; *link;) {
        struct thread *thread = *link;
        if (poll_thread(thread, interval)) {
            link = &thread->next;
            continue;
        }
        drain_rings(); /* Its last samples need its process's mappings. This may add threads in front. */
        while (*link != thread) link = &(*link)->next;
        forget_thread(link);
    }
    struct thread *chosen = choose_thread();
    if (chosen && !ptrace(PTRACE_SEIZE, chosen->tid, 0, PTRACE_O_TRACESYSGOOD))
        chosen->is_asked_to_stop = !ptrace(PTRACE_INTERRUPT, chosen->tid, 0, 0);
    await_next_thread();
}

static int transfer(int request, int tid, int kind, void *to, size_t size) {
    return !ptrace(request, tid, kind, &(struct iovec){to, size});
}

#if defined(__x86_64__)
enum { RESTART_UNLESS_HANDLED = 514, RESUME_FLAG = 1 << 16 }; /* The first is Linux's ERESTARTNOHAND. */

static struct registers registers_of(int tid, const struct user_regs_struct *r) {
    (void)tid;
    return (struct registers){{r->rax, r->rdx, r->rcx, r->rbx, r->rsi, r->rdi, r->rbp, r->rsp, r->r8, r->r9, r->r10,
                               r->r11, r->r12, r->r13, r->r14, r->r15, r->rip}, ~0ul, r->fs_base};
}

/* The CPU sets the resume flag at a page fault, and when it interrupts an instruction with `rep`. */
static int was_in_system(const struct user_regs_struct *raw, struct memory *memory) {
    uint8_t first;
    if ((long)raw->orig_rax >= 0) return 1;
    return raw->eflags & RESUME_FLAG && read_memory(memory, raw->rip, &first, 1) && first != 0xf3;
}

struct unfinished_write { struct user_regs_struct registers; int has_entered; };

/* A thread may enter a system call just as it is asked to stop. Linux resumes most calls by itself, but a
 * few, such as epoll_wait, fail with EINTR, and a write to a pipe or a socket returns early. The first
 * kind is started again, and the second is finished under our eyes. Returns whether it may be let go. */
static int hide_stop(struct thread *thread, struct user_regs_struct *raw, int signal) {
    long call = raw->orig_rax, result = raw->rax;
    if (thread->write) {
        int is_call = signal == (SIGTRAP | 0x80);
        if (is_call && !thread->write->has_entered++) return 0;
        *raw = thread->write->registers;
        if (is_call && result > 0) raw->rax += result;
        free(thread->write);
        thread->write = 0;
    } else if (call >= 0 && call != SYS_close && result == -EINTR) {
        raw->rax = -RESTART_UNLESS_HANDLED;
    } else if (!signal && (call == SYS_write || call == SYS_sendto) && result > 0 && (uint64_t)result < raw->rdx) {
        thread->write = allocate(0, sizeof *thread->write);
        thread->write->registers = *raw;
        raw->rsi += result, raw->rdx -= result, raw->rax = call, raw->rip -= 2;
    } else {
        return 1;
    }
    transfer(PTRACE_SETREGSET, thread->tid, NT_PRSTATUS, raw, sizeof *raw);
    return !thread->write;
}
#else
static struct registers registers_of(int tid, const struct user_regs_struct *raw) {
    struct registers found = {.known = ~0ul};
    memcpy(found.value, raw->regs, sizeof raw->regs);
    found.value[SP] = raw->sp, found.value[PC] = raw->pc;
    transfer(PTRACE_GETREGSET, tid, NT_ARM_TLS, &found.thread_pointer, sizeof found.thread_pointer);
    return found;
}

static int was_in_system(const struct user_regs_struct *raw, struct memory *memory) {
    uint32_t before;
    return read_memory(memory, raw->pc - 4, &before, 4) && before == 0xd4000001; /* svc #0 */
}

static int hide_stop(struct thread *thread, struct user_regs_struct *raw, int signal) {
    return (void)thread, (void)raw, (void)signal, 1;
}
#endif

void on_stop(int tid, int status) {
    int signal = status >> 16 ? 0 : WSTOPSIG(status); /* A signal of the program's own may come first. */
    struct thread *thread = threads;
    struct user_regs_struct raw;
    while (thread && thread->tid != tid) thread = thread->next;
    if (thread && transfer(PTRACE_GETREGSET, tid, NT_PRSTATUS, &raw, sizeof raw)) {
        read_times(thread, 1);
        int64_t count = (thread->ran - thread->ran_in_samples + period / 2) / period;
        if (count > 0 && !thread->write && thread->process->is_stopped_to_sample) {
            struct registers registers = registers_of(tid, &raw);
            struct memory memory = live_memory(tid);
            notice_exec(thread->process);
            uint32_t stack = capture_stack(thread, &registers, &memory);
            add_samples(thread, stack, was_in_system(&raw, &memory) ? IN_SYSTEM : IN_USER_CODE, count);
            thread->ran_in_samples += count * period;
            stop_count++;
        }
        if (!hide_stop(thread, &raw, signal) && !ptrace(PTRACE_SYSCALL, tid, 0, 0)) return;
    }
    if (thread) thread->is_asked_to_stop = 0;
    ptrace(PTRACE_DETACH, tid, 0, signal & 0x80 ? 0 : signal);
}
