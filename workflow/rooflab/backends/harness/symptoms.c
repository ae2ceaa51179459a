/* The mode symptoms:NANOSECONDS, which watches calls that each take so long, at full speed.
 *
 * A timer samples each thread. On x86-64, some samples also set the trap flag, so that the next few
 * hundred instructions are traced with their registers. If the samples show a reason, further calls
 * measure the system time, or the time with subnormal numbers flushed to zero.
 *
 * The records end in a null byte, and collectors/symptoms.py reads them:
 *   segment START END BIAS FILE      sample THREAD STATE IN_PARALLEL ADDRESS      trace THREAD STEPS_IN_HEX
 *   faults COUNT                     system SHARE                                 flushed RATIO */
#define _GNU_SOURCE
#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <link.h>
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <time.h>
#include <ucontext.h>
#include <unistd.h>

#include "harness.h"

enum { MOST_THREADS = 1024, ENOUGH_SAMPLES = 240, MOST_SAMPLES = 1 << 16, PAGE = 4096 };
enum { STEPS = 320, MOST_TRACES = 48, SAMPLES_A_TRACE = 10, TRAP_FLAG = 0x100 };
enum { SUBNORMAL_FLAGS = 0x12, FLUSH_TO_ZERO = 0x8040 }; /* bits of MXCSR */
enum { RUNNING, IN_SYSTEM_CALL, ASLEEP, DISTURBED = 4 };
static const double LEAST_INTERVAL = 70e-6, PATIENCE = 0.3, SLOW_CALL = 0.1;
static const double USAGE_SECONDS = 0.4; /* Linux may split CPU time only at each tick of 4 ms */
static const double LEAST_FAULT_SECONDS = 0.5e-6;
static const double SLOWEST = 1.5; /* times the timed calls. Anything slower was disturbed */

struct rooflab_step { uint64_t registers[16], address; unsigned char code[16]; };
static struct rooflab_trace { int thread, steps; struct rooflab_step each[STEPS]; } *traces;
static struct rooflab_sample { int thread, state; uintptr_t address; int is_in_parallel; } *samples;
static struct { int id, timer, samples; struct rooflab_trace *trace; } threads[MOST_THREADS];
static int thread_count, working_threads;
static double traced_seconds, trace_start;
static _Atomic int sample_count, awake_count, trace_count, tracing, is_in_call, saw_subnormals, flushes, answers;

int omp_in_parallel(void) __attribute__((weak));

static int rooflab_is_in_parallel(void) { return working_threads > 1 && omp_in_parallel && omp_in_parallel(); }

static double rooflab_seconds(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return time.tv_sec + 1e-9 * time.tv_nsec;
}

/* One stretch of calls, prepared as the timer prepares it. Returns the time of one call. */
static double rooflab_stretch(struct rooflab_job *job, int cold) {
    int is_new = job->schedule.method == ROOFLAB_NEW;
    long calls = is_new ? 1 : job->schedule.calls;
    if (is_new) rooflab_load_set(job, job->set + 1, 0);
    else rooflab_restore(job);
    if (is_new && !cold) rooflab_warm_all(job);
    rooflab_before_calls(job);
    if (cold) rooflab_flush_all(job);
    double start = rooflab_seconds();
    is_in_call = 1;
    job->kernel->rooflab_call(job->data, calls);
    is_in_call = 0;
    double seconds = rooflab_seconds() - start;
    rooflab_leave_if_forked(job);
    rooflab_after_calls(job);
    job->calls_made += calls;
    return seconds / calls;
}

#if defined(__x86_64__)
static int rooflab_is_system_call(uintptr_t address) {
    const unsigned char *code = (const unsigned char *)address;
    return code[0] == 0x0F && code[1] == 0x05;
}

/* A signal ends a sleep, and Linux then either repeats the system call or lets it fail. */
static struct rooflab_sample rooflab_sample_of(const mcontext_t *context, int thread) {
    uintptr_t at = context->gregs[REG_RIP];
    int state = RUNNING;
    if (rooflab_is_system_call(at)) state = ASLEEP;
    else if (at % PAGE >= 2 && rooflab_is_system_call(at - 2))
        state = context->gregs[REG_RAX] == -EINTR ? ASLEEP : IN_SYSTEM_CALL;
    if (context->fpregs && context->fpregs->mxcsr & SUBNORMAL_FLAGS) saw_subnormals = 1;
    return (struct rooflab_sample){thread, state, at};
}

/* A trace ends before a system call, which could block SIGTRAP or hand the flag to a new thread. */
static void rooflab_note_step(mcontext_t *context, int thread) {
    static const int ORDER[16] = {REG_RAX, REG_RCX, REG_RDX, REG_RBX, REG_RSP, REG_RBP, REG_RSI, REG_RDI,
                                  REG_R8,  REG_R9,  REG_R10, REG_R11, REG_R12, REG_R13, REG_R14, REG_R15};
    struct rooflab_trace *trace = threads[thread].trace;
    struct rooflab_step *step = &trace->each[trace->steps++];
    for (int i = 0; i < 16; i++) step->registers[i] = context->gregs[ORDER[i]];
    step->address = context->gregs[REG_RIP];
    context->gregs[REG_EFL] |= TRAP_FLAG;
    if (trace->steps < STEPS && is_in_call && !rooflab_is_system_call(step->address)) return;
    context->gregs[REG_EFL] &= ~TRAP_FLAG;
    threads[thread].trace = 0;
    if (!--tracing) traced_seconds += rooflab_seconds() - trace_start;
}

static void rooflab_on_step(int number, siginfo_t *info, void *given) {
    mcontext_t *context = &((ucontext_t *)given)->uc_mcontext;
    int id = syscall(SYS_gettid), thread = 0;
    (void)number, (void)info;
    while (thread < thread_count && threads[thread].id != id) thread++;
    if (thread < thread_count && threads[thread].trace) rooflab_note_step(context, thread);
    else context->gregs[REG_EFL] &= ~TRAP_FLAG;
}

static void rooflab_start_trace(ucontext_t *context, int thread) {
    int index = sigismember(&context->uc_sigmask, SIGTRAP) ? MOST_TRACES : trace_count++;
    if (index >= MOST_TRACES) return;
    if (!tracing++) trace_start = rooflab_seconds();
    (threads[thread].trace = &traces[index])->thread = thread;
    rooflab_note_step(&context->uc_mcontext, thread);
}

static void rooflab_on_flush(int number, siginfo_t *info, void *context) {
    fpregset_t state = ((ucontext_t *)context)->uc_mcontext.fpregs;
    (void)number;
    if (info->si_code != SI_TKILL) return;
    if (state) state->mxcsr = (state->mxcsr & ~FLUSH_TO_ZERO) | (flushes ? FLUSH_TO_ZERO : 0);
    answers++;
}

void rooflab_flush_subnormals(void) { __builtin_ia32_ldmxcsr(__builtin_ia32_stmxcsr() | FLUSH_TO_ZERO); }
#else
static struct rooflab_sample rooflab_sample_of(const mcontext_t *context, int thread) {
    const uint32_t SVC = 0xD4000001, *code = (const uint32_t *)context->pc;
    int state = RUNNING;
    if (code[0] == SVC) state = ASLEEP;
    else if (context->pc % PAGE && code[-1] == SVC) state = (long)context->regs[0] == -EINTR ? ASLEEP : IN_SYSTEM_CALL;
    return (struct rooflab_sample){thread, state, context->pc};
}

/* Arm has no trap flag for a program's own use, and its cores do not slow down for subnormals. */
static void rooflab_start_trace(ucontext_t *context, int thread) { (void)context, (void)thread; }
void rooflab_flush_subnormals(void) {}
#define rooflab_on_step 0
#define rooflab_on_flush 0
#endif

/* While one thread is traced, the others would be found waiting for it. */
static void rooflab_on_sample(int number, siginfo_t *info, void *context) {
    int thread = info->si_value.sival_int;
    (void)number;
    if (info->si_code != SI_TIMER || !is_in_call || tracing || sample_count >= MOST_SAMPLES - MOST_THREADS) return;
    struct rooflab_sample sample = rooflab_sample_of(&((ucontext_t *)context)->uc_mcontext, thread);
    sample.is_in_parallel = !thread && rooflab_is_in_parallel();
    samples[sample_count++] = sample;
    awake_count += sample.state != ASLEEP;
    /* The threads take turns, so that the traces cover the whole call however many there are. */
    int period = SAMPLES_A_TRACE * (working_threads + 1) / 2;
    if (sample.state == RUNNING && ++threads[thread].samples % period == (3 + thread * SAMPLES_A_TRACE / 2) % period)
        rooflab_start_trace(context, thread);
}

static void rooflab_handle(int number, void (*handler)(int, siginfo_t *, void *)) {
    struct sigaction action = {.sa_sigaction = handler, .sa_flags = SA_SIGINFO | SA_RESTART};
    sigaddset(&action.sa_mask, SIGPROF);
    sigaction(number, &action, 0);
}

static struct timespec rooflab_timespec(double seconds) {
    return (struct timespec){(time_t)seconds, (long)((seconds - (time_t)seconds) * 1e9)};
}

/* All timers ring at the same instants. A sample holds its thread up for some microseconds, so a
 * sample of another thread just after it would find that thread waiting. */
static void rooflab_start_timers(double interval) {
    struct itimerspec times = {rooflab_timespec(interval), rooflab_timespec(rooflab_seconds() + interval)};
    DIR *tasks = opendir("/proc/self/task");
    for (struct dirent *task; tasks && thread_count < MOST_THREADS && (task = readdir(tasks));) {
        struct sigevent event = {.sigev_notify = SIGEV_THREAD_ID, .sigev_signo = SIGPROF};
        event.sigev_value.sival_int = thread_count;
        event._sigev_un._tid = threads[thread_count].id = atoi(task->d_name);
        if (!event._sigev_un._tid || syscall(SYS_timer_create, CLOCK_MONOTONIC, &event, &threads[thread_count].timer)) continue;
        syscall(SYS_timer_settime, threads[thread_count++].timer, TIMER_ABSTIME, &times, 0);
    }
    if (tasks) closedir(tasks);
}

/* If another program takes one thread's CPU, the other threads wait for it, which they would not do
 * in a timed run. */
static void rooflab_sampled_stretch(struct rooflab_job *job, int cold, double usual) {
    int first = sample_count, awake = awake_count;
    long calls = job->calls_made;
    traced_seconds = 0;
    double seconds = rooflab_stretch(job, cold);
    seconds -= traced_seconds / (job->calls_made - calls);
    if (working_threads == 1 || seconds < SLOWEST * usual) return;
    awake_count = awake;
    for (int i = first; i < sample_count; i++) samples[i].state |= DISTURBED;
}

static int rooflab_write_segments(struct dl_phdr_info *object, size_t size, void *file) {
    (void)size;
    for (const ElfW(Phdr) *part = object->dlpi_phdr; part < object->dlpi_phdr + object->dlpi_phnum; part++) {
        size_t start = object->dlpi_addr + part->p_vaddr;
        if (part->p_type == PT_LOAD && part->p_flags & PF_X)
            fprintf(file, "segment %zu %zu %zu %s%c", start, start + (size_t)part->p_memsz, (size_t)object->dlpi_addr, object->dlpi_name, 0);
    }
    return 0;
}

/* The code comes along, since that of a JIT compiler is in no file. */
static void rooflab_write_trace(FILE *file, struct rooflab_trace *trace, int memory) {
    static char text[2 * sizeof trace->each];
    size_t bytes = trace->steps * sizeof *trace->each;
    for (struct rooflab_step *step = trace->each; step < trace->each + trace->steps; step++) {
        struct rooflab_step *same = trace->each;
        while (same->address != step->address) same++;
        if (same < step) memcpy(step->code, same->code, sizeof step->code);
        else if (pread(memory, step->code, sizeof step->code, step->address) <= 0) return;
    }
    for (size_t i = 0; i < 2 * bytes; i++) text[i] = "0123456789abcdef"[((unsigned char *)trace->each)[i / 2] >> (i % 2 ? 0 : 4) & 15];
    fprintf(file, "trace %d %.*s%c", trace->thread, (int)(2 * bytes), text, 0);
}

static struct rusage rooflab_usage(void) {
    struct rusage usage;
    getrusage(RUSAGE_SELF, &usage);
    return usage;
}

static double rooflab_between(struct timeval before, struct timeval after) {
    return after.tv_sec - before.tv_sec + 1e-6 * (after.tv_usec - before.tv_usec);
}

/* The share is of the CPU time, which other programs do not lengthen. */
static void rooflab_measure_system(struct rooflab_job *job, int cold, FILE *file) {
    struct rusage before = rooflab_usage();
    double in_calls = 0, start = rooflab_seconds(), all;
    long first = job->calls_made;
    do {
        long made = job->calls_made;
        double each = rooflab_stretch(job, cold);
        in_calls += each * (job->calls_made - made);
    } while ((all = rooflab_seconds() - start) < USAGE_SECONDS);
    struct rusage after = rooflab_usage();
    double system = rooflab_between(before.ru_stime, after.ru_stime), user = rooflab_between(before.ru_utime, after.ru_utime);
    long faults = (after.ru_minflt - before.ru_minflt) / (job->calls_made - first);
    fprintf(file, "system %d%cfaults %ld%c", (int)(1000 * system / (system + user + 1e-9) * all / in_calls), 0, faults, 0);
}

/* Each thread has its own MXCSR, which a signal handler can change for it. */
static void rooflab_set_flushing(int is_on) {
    flushes = is_on;
    answers = 0;
    int asked = 0;
    for (int i = 0; i < thread_count; i++) asked += !syscall(SYS_tgkill, getpid(), threads[i].id, SIGPROF);
    for (double end = rooflab_seconds() + 0.02; answers < asked && rooflab_seconds() < end;) sched_yield();
}

static void rooflab_measure_flushed(struct rooflab_job *job, int cold, FILE *file) {
    double quickest[2] = {1e30, 1e30}, end = rooflab_seconds() + PATIENCE;
    rooflab_handle(SIGPROF, rooflab_on_flush);
    for (int turn = 0; turn < 4 || (turn < 24 && rooflab_seconds() < end); turn++) {
        rooflab_set_flushing(turn % 2);
        double seconds = rooflab_stretch(job, cold);
        if (seconds < quickest[turn % 2]) quickest[turn % 2] = seconds;
    }
    fprintf(file, "flushed %d%c", (int)(1000 * quickest[1] / quickest[0]), 0);
}

/* Numbers are whole, and shares in thousandths, since a kernel may have set a locale. */
void rooflab_find_symptoms(struct rooflab_job *job, const char *mode) {
    int cold = !!strstr(mode, "-cold");
    double seconds = 1e-9 * atol(strchr(mode, ':') + 1), interval = seconds / ENOUGH_SAMPLES;
    const char *asked = getenv("OMP_NUM_THREADS");
    working_threads = asked && atoi(asked) > 0 ? atoi(asked) : 1;
    FILE *file = fdopen(dup(job->output), "w");
    traces = malloc(MOST_TRACES * sizeof *traces);
    samples = calloc(MOST_SAMPLES, sizeof *samples);
    if (!file || !traces || !samples) rooflab_fail("cannot record the traces of hot loops");
    explicit_bzero(traces, MOST_TRACES * sizeof *traces); /* so that the page faults are the kernel's */

    if (seconds < SLOW_CALL || job->schedule.warm_up > 1)
        while (job->calls_made < job->schedule.warm_up) rooflab_stretch(job, cold);
    rooflab_is_in_parallel(); /* The first call may start the runtime, which a signal handler must not do. */
    rooflab_handle(SIGPROF, rooflab_on_sample);
    rooflab_handle(SIGTRAP, rooflab_on_step);
    long faults = rooflab_usage().ru_minflt, first = job->calls_made;
    double end = rooflab_seconds() + PATIENCE;
    rooflab_start_timers(interval > LEAST_INTERVAL ? interval : LEAST_INTERVAL);
    do rooflab_sampled_stretch(job, cold, seconds);
    while (awake_count < 0.9 * ENOUGH_SAMPLES * (working_threads > 1 ? 2 : 1) && rooflab_seconds() < end);
    for (int i = 0; i < thread_count; i++) syscall(SYS_timer_delete, threads[i].timer);
    faults = rooflab_usage().ru_minflt - faults - 8; /* the samples and the signals' stack take a few */

    int in_system = 0, memory = open("/proc/self/mem", O_RDONLY | O_CLOEXEC);
    dl_iterate_phdr(rooflab_write_segments, file);
    for (struct rooflab_sample *each = samples; each < samples + sample_count; each++) {
        fprintf(file, "sample %d %d %d %zu%c", each->thread, each->state, each->is_in_parallel, (size_t)each->address, 0);
        in_system += (each->state & ~DISTURBED) == IN_SYSTEM_CALL;
    }
    for (int i = 0; i < trace_count && i < MOST_TRACES; i++) rooflab_write_trace(file, &traces[i], memory);
    if (in_system > 0.05 * awake_count || faults * LEAST_FAULT_SECONDS > 0.01 * seconds * (job->calls_made - first))
        rooflab_measure_system(job, cold, file);
    if (saw_subnormals) rooflab_measure_flushed(job, cold, file);
    fclose(file);
}
