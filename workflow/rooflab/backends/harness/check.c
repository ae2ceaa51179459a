/* The calls of a check. They share one process, so that state left over from a call shows.
 *
 * An offset may end with a mark:
 *   ?    The user never promised this input. A hang on it ends the process early.
 *   < >  The same, with the arrays at the start or the end of their pages (see guard.c).
 *   *    If other threads have run, call many times, and write each new answer. */
#define _GNU_SOURCE
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/time.h>
#include <time.h>

#include "harness.h"

enum { PATIENCE = 10, LEAST_CONCURRENT_CALLS = 3, MOST_ANSWERS = 16, MOST_ANSWER_BYTES = 64 << 20 };
static const double CONCURRENT_SECONDS = 5e-3, MOST_REPEAT_SECONDS = 1.5;

static size_t loaded = SIZE_MAX;
static enum rooflab_position placed = ROOFLAB_USUAL;

static double seconds_of(clockid_t clock) {
    struct timespec time;
    clock_gettime(clock, &time);
    return time.tv_sec + 1e-9 * time.tv_nsec;
}

static int is_output(const struct rooflab_slot *slot) {
    return slot->intent == ROOFLAB_OUT || slot->intent == ROOFLAB_INOUT;
}

/* For each slot: 8 bytes of damage flags, then an output's data, padded to 8 bytes. */
static void write_outputs(struct rooflab_job *job, size_t start) {
    static const char zeros[8];
    for (int i = 0; i < job->count; i++) {
        struct rooflab_slot *slot = &job->slots[i];
        uint64_t damage = rooflab_damage(job, i, start);
        rooflab_write(job, &damage, sizeof damage);
        if (!is_output(slot)) continue;
        rooflab_write(job, slot->data, slot->bytes);
        rooflab_write(job, zeros, -slot->bytes % 8);
    }
}

static void call(struct rooflab_job *job, size_t start, enum rooflab_position place) {
    const struct rooflab_kernel *kernel = job->kernel;
    int is_new = start != loaded || place != placed;
    /* With fetch, the arrays live in the state, and only setup can restore those. */
    for (int i = 0; i < job->count; i++) is_new |= kernel->rooflab_fetch && job->slots[i].intent == ROOFLAB_INOUT;
    if (is_new && loaded != SIZE_MAX && kernel->rooflab_setup && kernel->rooflab_teardown)
        kernel->rooflab_teardown(job->data);
    if (place != placed) rooflab_place(job, place);
    if (is_new) rooflab_poison_all(job, ROOFLAB_SCRATCH);
    if (is_new && kernel->rooflab_setup) {
        rooflab_load(job, start);
        rooflab_poison_all(job, ROOFLAB_OUT);
        kernel->rooflab_setup(job->data);
    }
    loaded = start, placed = place;
    rooflab_load(job, start); /* also after setup: planning an FFT overwrites its input */
    rooflab_poison_all(job, ROOFLAB_OUT);
    rooflab_before_calls(job);
    if (place == ROOFLAB_USUAL) kernel->rooflab_call(job->data, 1);
    else rooflab_call_guarded();
    rooflab_leave_if_forked(job);
    rooflab_after_calls(job);
    if (kernel->rooflab_fetch) kernel->rooflab_fetch(job->data);
}

/* Compares the CPU time of the process with that of this thread, so threads that have ended count
 * too. The order matters, since the clock that is read second is slightly ahead. */
static int have_other_threads_run(void) {
    double all = seconds_of(CLOCK_PROCESS_CPUTIME_ID);
    return all > seconds_of(CLOCK_THREAD_CPUTIME_ID);
}

static long preemptions(void) {
    struct rusage usage;
    getrusage(RUSAGE_SELF, &usage);
    return usage.ru_nivcsw;
}

/* A race shows only while threads run at the same moment, and on a busy machine they seldom do. So
 * a call counts only if no thread lost its CPU during it or during the call before it. */
static void repeat(struct rooflab_job *job, size_t start) {
    int64_t seen[MOST_ANSWERS];
    size_t written = 0;
    int answers = 0, concurrent_calls = 0, was_undisturbed = 0;
    double began = seconds_of(CLOCK_MONOTONIC), now = began, concurrent_seconds = 0;
    while (answers < MOST_ANSWERS && written < MOST_ANSWER_BYTES && now - began < MOST_REPEAT_SECONDS &&
           (concurrent_calls < LEAST_CONCURRENT_CALLS || concurrent_seconds < CONCURRENT_SECONDS)) {
        long earlier = preemptions();
        call(job, start, ROOFLAB_USUAL);
        int is_undisturbed = preemptions() == earlier, known = 0;
        double previous = now;
        now = seconds_of(CLOCK_MONOTONIC);
        if (is_undisturbed && was_undisturbed) concurrent_calls++, concurrent_seconds += now - previous;
        was_undisturbed = is_undisturbed;

        int64_t answer = rooflab_checksum(job, ROOFLAB_OUT);
        while (known < answers && seen[known] != answer) known++;
        if (known < answers) continue;
        seen[answers++] = answer, written += rooflab_bytes_of(job, ROOFLAB_OUT) + rooflab_bytes_of(job, ROOFLAB_INOUT);
        write_outputs(job, start);
    }
}

void rooflab_check(struct rooflab_job *job, char *offsets) {
    double patience = 0;
    for (char *mark; (mark = strsep(&offsets, ","));) {
        size_t start = strtoull(mark, &mark, 10);
        int is_optional = *mark && *mark != '*';
        /* The limit is on CPU time, so that a busy machine does not reach it. */
        if (is_optional && !patience) patience = PATIENCE * seconds_of(CLOCK_PROCESS_CPUTIME_ID) + 1;
        if (patience) setitimer(ITIMER_PROF, &(struct itimerval){.it_value.tv_sec = is_optional * patience}, 0);
        if (*mark == '*') {
            if (have_other_threads_run()) repeat(job, start);
            continue;
        }
        call(job, start, *mark == '<' ? ROOFLAB_AT_START : *mark == '>' ? ROOFLAB_AT_END : ROOFLAB_USUAL);
        write_outputs(job, start);
    }
}
