/* The modes that look inside one call, and leave its set-up out.
 *
 *   count      one call under the binary translator or Callgrind
 *   simulate   the same, with its caches as a timed call finds them
 *   sample     calls as they are timed, for some seconds, noting where the CPUs are at each tick
 *   trace      one call of a build with its region markers on
 *
 * The last two write records that end in a null byte: "COUNT ADDRESS FILE" with the address as the file
 * has it, or for a trace "SECONDS THREAD BEGINS NAME". Every function's name starts with rooflab_,
 * which keeps it out of the results. */
#define _GNU_SOURCE
#include <link.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <sys/time.h>
#include <time.h>
#include <ucontext.h>
#include <unistd.h>

#include "harness.h"

enum { DUMP = 'C' << 24 | 'T' << 16, ZERO = DUMP + 1, START = DUMP + 4, STOP = DUMP + 5 };
enum { ENOUGH_SAMPLES = 1000, MOST_SAMPLES = 1 << 20, MOST_MARKS = 1 << 20 };
static const double SAMPLE_SECONDS = 2.5;

/* Valgrind's client request, as valgrind.h defines it, and the binary translator's. On a real CPU they
 * do nothing. */
static void rooflab_request(uint64_t code) {
    volatile uint64_t words[6] = {code};
#if defined(__x86_64__)
    uint64_t answer = 0;
    __asm__ volatile("rolq $3, %%rdi; rolq $13, %%rdi; rolq $61, %%rdi; rolq $51, %%rdi; xchgq %%rbx, %%rbx"
                     : "+d"(answer) : "a"(words) : "cc", "memory");
    __asm__ volatile("nopl 0x666f6f72(%%rax)" : "+a"(code) : : "memory");
#elif defined(__aarch64__)
    __asm__ volatile("mov x4, %0; ror x12, x12, #3; ror x12, x12, #13; ror x12, x12, #51;"
                     "ror x12, x12, #61; orr x10, x10, x10" :: "r"(words) : "cc", "memory", "x3", "x4");
#endif
}

static double rooflab_now(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return time.tv_sec + 1e-9 * time.tv_nsec;
}

struct rooflab_place { uintptr_t address; const char *file; };

static int rooflab_locate(struct dl_phdr_info *object, size_t size, void *data) {
    struct rooflab_place *place = data;
    (void)size;
    for (const ElfW(Phdr) *part = object->dlpi_phdr; part < object->dlpi_phdr + object->dlpi_phnum; part++)
        if (part->p_type == PT_LOAD && place->address - object->dlpi_addr - part->p_vaddr < part->p_memsz) {
            *place = (struct rooflab_place){place->address - object->dlpi_addr, object->dlpi_name};
            return 1;
        }
    return 0;
}

/* The program's own file has the empty name. */
static void rooflab_report(struct rooflab_job *job, uintptr_t address, uint64_t count) {
    struct rooflab_place place = {address, "???"};
    dl_iterate_phdr(rooflab_locate, &place);
    dprintf(job->output, "%llu %llu %s%c", (unsigned long long)count, (unsigned long long)place.address, place.file, 0);
}

static void rooflab_call_once(struct rooflab_job *job) {
    rooflab_before_calls(job);
    job->kernel->rooflab_call(job->data, 1);
    rooflab_leave_if_forked(job);
    rooflab_after_calls(job);
}

/* The observed call has the declared inputs. If the timed calls have new ones, so do those before it. */
static void rooflab_warm_up(struct rooflab_job *job, long calls) {
    while (calls--) {
        if (job->schedule.method == ROOFLAB_FIRST) rooflab_load_set(job, ROOFLAB_DECOY, 0);
        else if (job->schedule.method == ROOFLAB_NEW) rooflab_load_set(job, job->set + 1, 0);
        else rooflab_restore(job);
        rooflab_call_once(job);
    }
    if (job->set == ROOFLAB_DECOY) rooflab_set_up(job, 0);
}

static void rooflab_count(struct rooflab_job *job, int warms_caches) {
    int is_new = job->schedule.method == ROOFLAB_NEW, is_first = job->schedule.method == ROOFLAB_FIRST;
    rooflab_warm_up(job, job->schedule.warm_up); /* binds the libraries and starts the threads */
    /* Restoring arrays goes through the caches, so it is done only where a timed call has it done. */
    int restores = warms_caches && !is_first && (is_new || rooflab_needs_restoring(job));
    rooflab_load_set(job, is_new && warms_caches ? job->set + 1 : 0, 0);
    rooflab_request(START);
    if (warms_caches && is_first) rooflab_warm_all(job);
    else if (warms_caches) rooflab_call_once(job);
    if (restores) rooflab_load_set(job, 0, 0);
    rooflab_before_calls(job);
    rooflab_request(ZERO);
    job->kernel->rooflab_call(job->data, 1);
    rooflab_request(DUMP);
    rooflab_request(STOP);
    rooflab_leave_if_forked(job);
    rooflab_after_calls(job);
}

static const struct rooflab_kernel *sampled;
static volatile sig_atomic_t is_in_call;
static long calls_to_warm_up;
static struct rooflab_job timed;
static uintptr_t *samples;
static _Atomic size_t sample_count;

static void rooflab_on_tick(int number, siginfo_t *info, void *context) {
    const mcontext_t *registers = &((ucontext_t *)context)->uc_mcontext;
    (void)number, (void)info;
    size_t index = is_in_call ? sample_count++ : MOST_SAMPLES;
#if defined(__x86_64__)
    if (index < MOST_SAMPLES) samples[index] = registers->gregs[REG_RIP];
#elif defined(__aarch64__)
    if (index < MOST_SAMPLES) samples[index] = registers->pc;
#endif
}

/* The first calls bind libraries and fault pages in, as no timed one does. */
static void rooflab_sampled_call(void **data, long calls) {
    is_in_call = calls_to_warm_up <= 0 && timed.set != ROOFLAB_DECOY;
    sampled->rooflab_call(data, calls);
    is_in_call = 0;
    calls_to_warm_up -= calls;
}

static void rooflab_sample(struct rooflab_job *job, int cold) {
    struct rooflab_kernel kernel = *(sampled = job->kernel);
    timed = *job;
    kernel.rooflab_call = rooflab_sampled_call;
    timed.kernel = &kernel;
    calls_to_warm_up = job->schedule.warm_up;
    if (!(samples = calloc(MOST_SAMPLES, sizeof *samples))) rooflab_fail("cannot allocate the samples");
    sigaction(SIGPROF, &(struct sigaction){.sa_sigaction = rooflab_on_tick, .sa_flags = SA_SIGINFO | SA_RESTART}, 0);
    setitimer(ITIMER_PROF, &(struct itimerval){{0, 997}, {0, 997}}, 0);
    for (double first = 0, end = rooflab_now() + SAMPLE_SECONDS; sample_count < ENOUGH_SAMPLES && rooflab_now() < end;) {
        size_t before = sample_count;
        double seconds = rooflab_measure(&timed, cold).seconds;
        if (!first) first = seconds;
        if (job->schedule.method != ROOFLAB_FIRST || seconds > first / 4) continue;
        sample_count = before; /* the kernel still knows its answer */
        break;
    }
    setitimer(ITIMER_PROF, &(struct itimerval){0}, 0);
    for (size_t i = 0; i < sample_count && i < MOST_SAMPLES; i++) rooflab_report(job, samples[i], 1);
}

static struct rooflab_mark { const char *name; double time; int thread, begins; } *marks;
static _Atomic size_t mark_count;

void rooflab_mark(const char *name, int begins) {
    static _Thread_local int thread;
    if (!thread) thread = syscall(SYS_gettid);
    size_t index = marks ? mark_count++ : MOST_MARKS;
    if (index < MOST_MARKS) marks[index] = (struct rooflab_mark){name, rooflab_now(), thread, begins};
}

/* The whole call is the region with the empty name. Its end is missing if there were too many. */
static void rooflab_trace(struct rooflab_job *job, int cold) {
    if (!(marks = calloc(MOST_MARKS, sizeof *marks))) rooflab_fail("cannot allocate the marks");
    rooflab_warm_up(job, job->schedule.warm_up);
    rooflab_load_set(job, 0, 0);
    rooflab_before_calls(job);
    if (cold) rooflab_flush_all(job);
    mark_count = 0;
    rooflab_mark("", 1);
    job->kernel->rooflab_call(job->data, 1);
    rooflab_leave_if_forked(job);
    rooflab_mark("", 0);
    rooflab_after_calls(job);
    for (struct rooflab_mark *mark = marks; mark < marks + mark_count && mark < marks + MOST_MARKS; mark++)
        dprintf(job->output, "%.9f %d %d %s%c", mark->time - marks->time, mark->thread, mark->begins, mark->name, 0);
}

void rooflab_observe(struct rooflab_job *job, const char *mode) {
    int cold = !!strstr(mode, "-cold");
    if (!strncmp(mode, "sample", 6)) rooflab_sample(job, cold);
    else if (!strncmp(mode, "trace", 5)) rooflab_trace(job, cold);
    else rooflab_count(job, !strcmp(mode, "simulate-warm"));
}
