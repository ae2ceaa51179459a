/* Times the loops of probe_kernels.h on pinned threads.
 *
 *   probe CPUS BYTES BALANCE
 *
 * Prints the vector width in bits. Then, for each line "TEST BYTES SECONDS" that it reads, it runs
 * the test for about that long, in slices, and prints the rate of each slice on one line. BYTES is
 * the working set of all threads together.
 *
 * With BALANCE 1, each thread does as many passes as its core manages in a slice. Otherwise the
 * fast cores of a hybrid CPU would wait for the slow ones, and its ceilings would be too low. */
#define _GNU_SOURCE
#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <time.h>

#include "probe_kernels.h"

enum { MOST_CPUS = 8192, HUGE_PAGE = 2 << 20 };
static const double SLICE_SECONDS = 2e-3;

typedef double loop(vector *, size_t, long);
#define TEST(name) {#name, name}
static const struct { const char *name; loop *run; } TESTS[] = {
    TEST(fp64_fma), TEST(fp64_no_fma), TEST(fp64_scalar_fma), TEST(fp64_scalar_no_fma),
    TEST(fp32_fma), TEST(fp32_no_fma), TEST(fp32_scalar_fma), TEST(fp32_scalar_no_fma),
    TEST(fp64_division), TEST(fp64_scalar_division), TEST(fp64_chain), TEST(int32_add),
    TEST(fp32_division), TEST(fp32_scalar_division), TEST(fp32_chain),
    TEST(fp64_add_chain), TEST(int64_chain), TEST(int64_issue), TEST(int64_misprediction),
    TEST(load), TEST(load2), TEST(load4), TEST(store), TEST(copy), TEST(triad),
    TEST(update), TEST(update2), TEST(daxpy), TEST(rolled_triad), TEST(rolled_daxpy),
    TEST(streaming_store), TEST(streaming_copy), TEST(streaming_triad), {0, 0}};

static int threads, balances, cpus[MOST_CPUS];
static size_t most_bytes;
static struct { loop *run; size_t count; long passes; double seconds; } task;
static struct { _Alignas(128) long passes; double seconds; } shares[MOST_CPUS];

static void fail(const char *what) {
    perror(what);
    exit(1);
}

static double now(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return time.tv_sec + 1e-9 * time.tv_nsec;
}

/* Spins: a sleeping thread would start its share of a slice late. */
static void barrier(void) {
    static atomic_int arrived, generation;
    int mine = generation;
    if (++arrived == threads) {
        arrived = 0;
        generation++;
    }
    for (long spins = 0; generation == mine; spins++)
        if (spins > 1 << 20) sched_yield();
}

/* Each thread touches its own memory first, so that it lies on the thread's NUMA node. */
static vector *settle(int thread) {
    static _Thread_local cpu_set_t set[MOST_CPUS / CPU_SETSIZE];
    CPU_SET_S(cpus[thread], sizeof set, set);
    if (sched_setaffinity(0, sizeof set, set)) fail("cannot pin a thread");
    size_t count = most_bytes / threads / VECTOR_BYTES + SPARE;
    size_t bytes = (count * VECTOR_BYTES / HUGE_PAGE + 1) * HUGE_PAGE;
    vector *memory = aligned_alloc(HUGE_PAGE, bytes);
    if (!memory) fail("cannot allocate the probe's memory");
    madvise(memory, bytes, MADV_HUGEPAGE);
    for (size_t i = 0; i < count; i++) memory[i] = (vector){0} + 1;
    return memory;
}

/* Returns the work of one pass. */
static double run_share(int thread, vector *memory) {
    if (!balances) return task.run(memory, task.count, task.passes);
    double start = now(), work = task.run(memory, task.count, shares[thread].passes);
    shares[thread].seconds = now() - start;
    return work;
}

/* Sets each thread's passes so that it takes task.seconds, and returns the sum of them. */
static double share_out(void) {
    if (!balances) return (double)task.passes * threads;
    double sum = 0;
    for (int i = 0; i < threads; i++) {
        long passes = task.seconds ? shares[i].passes * task.seconds / shares[i].seconds + 0.5 : task.passes;
        sum += shares[i].passes = passes > 1 ? passes : 1;
    }
    return sum;
}

static void *worker(void *thread) {
    for (vector *memory = settle((int)(size_t)thread);;) {
        barrier();
        run_share((int)(size_t)thread, memory);
        barrier();
    }
    return 0;
}

/* The time until the last thread is done, and the work of all. */
static double slice(vector *memory, double *work) {
    double passes = share_out(), start = now();
    barrier();
    *work = run_share(0, memory) * passes;
    barrier();
    return now() - start;
}

static void measure(vector *memory, double seconds) {
    double work, taken, end = now() + seconds;
    task.seconds = 0;
    /* Finding the length of a slice warms the caches, too. */
    for (task.passes = 1; (taken = slice(memory, &work)) < SLICE_SECONDS / 2;)
        task.passes *= taken < SLICE_SECONDS / 16 ? 8 : 2;
    task.seconds = taken;
    /* A pass over far more than the caches needs no warm-up. */
    if (task.passes == 1 && now() > end) printf("%.6g ", work / taken);
    else do {
        taken = slice(memory, &work);
        printf("%.6g ", work / taken);
    } while (now() < end);
    puts("");
}

int main(int argc, char **argv) {
    if (argc != 4) return 2;
    for (char *cpu; threads < MOST_CPUS && (cpu = strsep(&argv[1], ","));) cpus[threads++] = atoi(cpu);
    most_bytes = strtoull(argv[2], 0, 10);
    balances = atoi(argv[3]);
    pthread_t id;
    for (size_t thread = 1; thread < (size_t)threads; thread++)
        if (pthread_create(&id, 0, worker, (void *)thread)) fail("cannot start a thread");
    vector *memory = settle(0);
    task.run = fp64_fma;
    double work, seconds;
    slice(memory, &work); /* This one only waits until every thread has settled. */

    printf("%d\n", 8 * VECTOR_BYTES);
    char name[64];
    for (size_t bytes; scanf("%63s %zu %lf", name, &bytes, &seconds) == 3;) {
        int i = 0;
        while (TESTS[i].name && strcmp(TESTS[i].name, name)) i++;
        if (!TESTS[i].name || bytes > most_bytes) return 2;
        task.run = TESTS[i].run;
        task.count = bytes / threads / VECTOR_BYTES;
        measure(memory, seconds);
        fflush(stdout);
    }
    return 0;
}
