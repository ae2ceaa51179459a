/* Times a kernel: once for each point in a pilot run, and then in each repetition.
 *
 * A stretch is calls back to back between two readings of the clock. Before each one, outside the
 * timer, in-place arrays are restored and, for a cold run, all arrays are flushed. A batch is one
 * stretch, or several where a stretch has to stay short.
 *
 * The pilot finds how many calls warm the kernel up, how many make a stretch, and whether calls on
 * new inputs take longer than calls on repeated ones. engine/schedule.py decides from that how the
 * repetitions run. A repetition warms up, times a few batches, and gives their median.
 *
 * A repetition may take turns with those of other points (see supervisor.c). It then waits before
 * each batch, and warms the caches again when its turn has come.
 *
 * Some inputs cannot be renewed. If a kernel's time on them changes once it has seen them, each
 * repetition times only its first call on them. A pilot of its own finds that out. */
#define _GNU_SOURCE
#include <dirent.h>
#include <limits.h>
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <time.h>
#include <unistd.h>

#include "harness.h"

enum { BATCHES = 5, MORE_BATCHES = 45, MOST_CALLS = 1 << 28, EMPTY_STRETCHES = 32 };
enum { FIRST_CALLS = 32, MOST_FIRST_CALLS = 64, FEW_PAIRS = 5, MOST_PAIRS = 15, LEARNING_CALLS = 6 };
enum { MANY_CALLS = 32, SMALL_BYTES = 1 << 20 };
enum { GAUGE_STEPS = 2048, GAUGE_CHAINS = 8 };
enum { DECOY_CALLS = 12, LATER_CALLS = 3, PAGE = 4096, TRIED_PAGES = 256 };
static const double BATCH_SECONDS = 0.25e-3;
static const double BLOCK_SECONDS = 0.125e-3; /* of single calls in the pilot, with their untimed parts */
static const double SLOW_SECONDS = 1.5e-3;    /* a call with more branches than a CPU can learn */
static const double AIM = 1.1;                /* of a batch's time, so that few stretches fall short */
static const double ENOUGH_SECONDS = 25e-3;   /* slow calls get fewer batches */
static const double PATIENCE_SECONDS = 5e-3;  /* for one batch, with its untimed parts */

static struct rooflab_job *job;
static struct rooflab_results results;
static int is_cold;
static long sets_used;
static double overhead; /* the time of a stretch of no calls */
static double waited;   /* for turns, in all */

static double read_clock(clockid_t clock, time_t since) {
    struct timespec time = {0};
    clock_gettime(clock, &time);
    return (time.tv_sec - since) + 1e-9 * time.tv_nsec;
}

/* A double that counted seconds from boot would not resolve nanoseconds. */
static double now(void) {
    static time_t first_second;
    if (!first_second) first_second = (time_t)read_clock(CLOCK_MONOTONIC, 0);
    return read_clock(CLOCK_MONOTONIC, first_second);
}

/* The shortest interval that the clock can tell: its step or the cost of reading it. */
static double clock_tick(void) {
    double least = 1;
    for (int i = 0; i < 16; i++) {
        double start = now(), end;
        while ((end = now()) == start) continue;
        if (end - start < least) least = end - start;
    }
    return least;
}

/* Linux brings a running thread's CPU time up to date when its own clock is read; otherwise the
 * process's total lags by a scheduler tick, which is as long as the whole measurement. */
static double cpu_seconds(void) {
    DIR *tasks = opendir("/proc/self/task");
    for (struct dirent *task; tasks && (task = readdir(tasks));)
        if (atoi(task->d_name)) read_clock((clockid_t)(~(unsigned)atoi(task->d_name) << 3 | 6), 0);
    if (tasks) closedir(tasks);
    return read_clock(CLOCK_PROCESS_CPUTIME_ID, 0);
}

static int ascending(const void *a, const void *b) {
    return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

static double quantile(const double *values, int count, double share) {
    double sorted[count], position = share * (count - 1);
    qsort(memcpy(sorted, values, sizeof sorted), count, sizeof *sorted, ascending);
    int below = (int)position, above = below + (below < position);
    return sorted[below] + (position - below) * (sorted[above] - sorted[below]);
}

static double smaller(double a, double b) { return a < b ? a : b; }

static double batch_seconds(void) { return rooflab_device ? rooflab_device->batch_seconds : BATCH_SECONDS; }

/* The first thread may use all of the point's CPUs, so that threads which it starts can too. It
 * belongs on the first of them: OpenMP's other threads are pinned to the rest. Returns whether it is
 * now held there, with the CPUs that it had in `own`. */
static int hold_on_first_cpu(cpu_set_t *own) {
    const char *places = getenv("OMP_PLACES");
    cpu_set_t first;
    int cpu;
    if (!places || sscanf(places, "{%d", &cpu) != 1) return 0;
    if (sched_getaffinity(0, sizeof *own, own) || !CPU_ISSET(cpu, own) || CPU_COUNT(own) == 1) return 0;
    CPU_ZERO(&first);
    CPU_SET(cpu, &first);
    return !sched_setaffinity(0, sizeof first, &first);
}

void rooflab_go_to_first_cpu(void) {
    cpu_set_t own;
    if (hold_on_first_cpu(&own)) sched_setaffinity(0, sizeof own, &own);
}

/* A signal stops every thread, also those of a pool that would spin while they wait. The supervisor
 * only continues the group of processes that it has started. */
static void wait_for_turn(void) {
    if (getpgrp() != getsid(0)) return;
    cpu_set_t own;
    int is_held = hold_on_first_cpu(&own);
    double start = now();
    kill(0, SIGSTOP);
    waited += now() - start;
    if (is_held) sched_setaffinity(0, sizeof own, &own);
}

/* Independent chains keep the core's integer units busy. So this loop slows down when the clock does,
 * and also when another program shares the core. */
static __attribute__((noinline, aligned(64))) double gauge_seconds(void) {
    uint64_t chains[GAUGE_CHAINS] = {1, 2, 3, 4, 5, 6, 7, 8};
    double start = now();
    for (int step = 0; step < GAUGE_STEPS; step++) {
#pragma GCC unroll 8
        for (int i = 0; i < GAUGE_CHAINS; i++) {
            chains[i] = (chains[i] + step) ^ i;
            __asm__ volatile("" : "+r"(chains[i]));
        }
    }
    return now() - start;
}

static __attribute__((noinline)) double time_calls(long calls) {
    double start = now();
    job->kernel->rooflab_call(job->data, calls);
    return now() - start;
}

/* The mean of the middle half, since a median would be a whole number of the clock's steps. */
static double empty_stretch_seconds(void) {
    double times[EMPTY_STRETCHES], sum = 0;
    for (int i = 0; i < EMPTY_STRETCHES; i++) times[i] = time_calls(0);
    qsort(times, EMPTY_STRETCHES, sizeof *times, ascending);
    for (int i = EMPTY_STRETCHES / 4; i < EMPTY_STRETCHES * 3 / 4; i++) sum += times[i];
    return sum / (EMPTY_STRETCHES / 2);
}

static double stretch(long calls) {
    int is_first = !job->calls_made;
    job->calls_made += calls;
    if (rooflab_device) return rooflab_device->stretch(calls);
    rooflab_before_calls(job);
    if (job->schedule.method >= ROOFLAB_FIRST) empty_stretch_seconds(); /* a setup has pushed our own code out */
    if (is_cold) rooflab_flush_all(job);
    double seconds = time_calls(calls);
    rooflab_leave_if_forked(job);
    if (is_first) {
        rooflab_go_to_first_cpu(); /* LLVM's OpenMP visits every CPU as it starts */
        overhead = empty_stretch_seconds();
    }
    rooflab_after_calls(job);
    return seconds;
}

static double restored_stretch(long calls) {
    rooflab_restore(job);
    return stretch(calls);
}

/* Whatever the set, the arrays have been written just before, so they are equally warm. */
static double single_call(long set, int keeps_in_place) {
    rooflab_load_set(job, set, keeps_in_place);
    if (!is_cold) rooflab_warm_all(job);
    return stretch(1);
}

static double new_call(void) { return single_call(++sets_used, 0); }

/* If the number of new input sets is limited, each of `parts` may use its share of them. */
static long most_new_calls(int parts) {
    long sets = job->schedule.new_sets;
    return !sets ? LONG_MAX : sets > parts ? sets / parts : 1;
}

static int works_in_place(void) { return rooflab_bytes_of(job, ROOFLAB_INOUT) > 0; }

/* With fetch, the arrays live in the kernel's state, and only its setup can restore those. */
static int needs_setup_again(void) { return job->kernel->rooflab_fetch && works_in_place(); }

/* One more call on the declared inputs, with outputs that no longer hold the answer. */
static void verify_next_call(void) {
    if (needs_setup_again()) rooflab_set_up(job, 0);
    if (job->set) rooflab_load_set(job, 0, 0);
    else rooflab_restore(job);
    rooflab_spoil_outputs(job);
    stretch(1);
    rooflab_examine(job, &results);
}

/* Whether the in-place arrays must be restored before every call. After a sort or a clamp, another
 * call would find nothing to do. The same may hold for integers, where no overflow shows it. A
 * factorisation leaves no valid input at all. */
int rooflab_needs_restoring(struct rooflab_job *job) {
    ROOFLAB_EACH_SLOT(slot) {
        if (slot->intent == ROOFLAB_INOUT && (!slot->exponent || slot->has_structure || rooflab_device)) return 1;
    }
    if (!rooflab_bytes_of(job, ROOFLAB_INOUT) || job->kernel->rooflab_fetch) return 0;
    int64_t once = rooflab_checksum(job, ROOFLAB_INOUT);
    rooflab_before_calls(job);
    job->kernel->rooflab_call(job->data, 1);
    rooflab_leave_if_forked(job);
    rooflab_after_calls(job);
    return once == rooflab_checksum(job, ROOFLAB_INOUT);
}

static size_t count_abnormal(void) {
    size_t count = 0;
    ROOFLAB_EACH_SLOT(slot) count += slot->intent == ROOFLAB_INOUT ? rooflab_count_abnormal(slot) : 0;
    return count;
}

/* The calls that fill a batch, or as many as keep in-place values from overflow and subnormals.
 * It goes by the quickest call so far, which an interruption cannot have lengthened. */
static long calls_per_stretch(double *quickest) {
    if (is_cold || *quickest >= batch_seconds() || rooflab_needs_restoring(job)) return 1;
    restored_stretch(1);
    size_t abnormal = count_abnormal();
    long calls = 1;
    while (calls * *quickest < batch_seconds() && calls < MOST_CALLS) {
        long more = (long)smaller(10.0 * calls, AIM * batch_seconds() / *quickest + 1);
        double seconds = restored_stretch(more);
        if (count_abnormal() > abnormal) break;
        calls = more;
        *quickest = smaller(*quickest, seconds / calls);
    }
    return calls;
}

/* How many of the calls so far came before their time was steady: those at the start that are
 * clearly slower than the latest of their kind, and any that paused, as to compile. */
static int unsteady_calls(const double *times, int count) {
    int unsteady = 1;
    for (int i = 1; i < count - 2; i++) {
        double steady = smaller(times[count - 2 + i % 2], times[count - 4 + i % 2]);
        if (times[i] > (i == unsteady ? 1.25 * steady + 10e-6 : 2 * steady + 20e-3)) unsteady = i + 1;
    }
    return unsteady;
}

/* Calls on new inputs and on the same again, in turn. Equally slow calls may all be warming up, so
 * there are as many as can be afforded: 32 of up to 5 ms, 16 of 50 ms, 10 of 0.2 s, 6 of 1 s. */
static int first_calls(double *times) {
    int count = 0;
    for (double start = 0; count < MOST_FIRST_CALLS;) {
        times[count++] = new_call();
        if (count == 1) start = now();
        times[count++] = single_call(job->set, 0);
        int is_enough = count >= FIRST_CALLS || count * count * (now() - start) >= 150;
        if (count >= 4 && is_enough && count >= unsteady_calls(times, count) + 3) break;
    }
    return count;
}

static double new_block(void) {
    double seconds = 0, start = now();
    long count = 0;
    do seconds += new_call();
    while (++count < most_new_calls(2 * (MOST_PAIRS + 1)) && now() - start < BLOCK_SECONDS);
    return seconds / count;
}

/* Single calls in the state that the second half of a stretch of `calls` is in. A branch predictor
 * takes several calls to learn an input. */
static double repeated_block(long calls) {
    double seconds = 0, start = 0;
    long count = 0, position = calls;
    for (long made = calls / 2; made < LEARNING_CALLS; made += calls) restored_stretch(calls);
    do {
        if (position == calls && (position = calls / 2)) restored_stretch(position);
        if (!count) start = now();
        seconds += single_call(job->set, position++ > 0);
    } while (++count < most_new_calls(2 * (MOST_PAIRS + 1)) && now() - start < BLOCK_SECONDS);
    return seconds / count;
}

static void set_ratios(const double *ratios, int count) {
    results.ratio_low = quantile(ratios, count, 0.25);
    results.ratio = quantile(ratios, count, 0.5);
    results.ratio_high = quantile(ratios, count, 0.75);
}

/* Slow calls are compared as they came, in pairs. They are often interrupted, which only adds
 * time, so the quickest of each kind must differ too. */
static void compare_calls(const double *times, int first, int count) {
    double ratios[MOST_FIRST_CALLS], new = times[count - 2], repeated = times[count - 1];
    int pairs = 0;
    for (int i = count - 2; i >= first; i -= 2) {
        ratios[pairs++] = times[i] / times[i + 1];
        new = smaller(new, times[i]);
        repeated = smaller(repeated, times[i + 1]);
    }
    set_ratios(ratios, pairs);
    results.ratio_low = smaller(results.ratio_low, new / repeated);
    if (new / repeated > results.ratio_high) results.ratio_high = new / repeated;
}

/* Returns the latest time of a call on new inputs. */
static double compare_blocks(long calls) {
    double ratios[MOST_PAIRS], start = now(), new;
    for (int pairs = 0;;) {
        new = new_block();
        /* A tick on both sides keeps a few nanoseconds from counting as a difference. */
        ratios[pairs++] = (new + results.tick) / (repeated_block(calls) + results.tick);
        set_ratios(ratios, pairs);
        int is_clear = results.ratio_low > 1.5 || (results.ratio_low > 0.95 && results.ratio_high < 1.05);
        if (pairs == MOST_PAIRS || (pairs >= FEW_PAIRS && is_clear) || (pairs >= 3 && now() - start > 1)) return new;
    }
}

static void pilot(void) {
    double times[MOST_FIRST_CALLS];
    int count = first_calls(times);
    double steady = smaller(times[count - 1], times[count - 3]), quickest = steady;
    results.warm_up = unsteady_calls(times, count);
    results.calls = calls_per_stretch(&quickest);
    results.first_seconds = times[0];
    results.later_seconds = quickest;
    if (results.calls == 1 && steady > SLOW_SECONDS) compare_calls(times, results.warm_up, count);
    else if (steady > 3 * compare_blocks(results.calls) + 10e-6) results.warm_up = job->calls_made; /* it has sped up */
    /* Several checks in a row catch a kernel that does its work only on every second or third
     * call. */
    for (int left = steady < BATCH_SECONDS ? 3 : 1; left-- && job->schedule.checksum >= 0;) verify_next_call();
}

static double scheduled_stretch(long calls) {
    return job->schedule.method == ROOFLAB_NEW ? new_call() : restored_stretch(calls);
}

/* Returns the time of one call. */
static double batch(long calls) {
    double seconds = 0, start = now();
    long count = 0, most = job->schedule.method == ROOFLAB_NEW ? most_new_calls(2 * BATCHES + 2 * job->schedule.turns) : LONG_MAX;
    do seconds += scheduled_stretch(calls) - overhead;
    while (++count < most && seconds < batch_seconds() / 2 && now() - start < PATIENCE_SECONDS);
    results.calls = count * calls;
    return seconds / results.calls;
}

/* The other processes have just used the caches and the branch predictor. */
static void warm_up_again(long calls) {
    long some = (calls + 7) / 8;
    for (long made = 0; made < job->schedule.turn_warm_up; made += some) scheduled_stretch(some);
}

static void repetition(void) {
    const struct rooflab_schedule *schedule = &job->schedule;
    int is_new = schedule->method == ROOFLAB_NEW, verifies = schedule->checksum >= 0, batches = 0;
    long calls = is_new ? 1 : schedule->calls;
    int wanted = schedule->turns ? schedule->turns : BATCHES;
    double per_call[wanted + MORE_BATCHES], gauges[wanted + MORE_BATCHES];
    double quickest = scheduled_stretch(1), *latest = per_call;
    for (long left = schedule->warm_up - 1, some; left > 0; left -= some) {
        some = left < calls ? left : calls;
        quickest = smaller(quickest, scheduled_stretch(some) / some);
    }
    double end = now() + (rooflab_device ? rooflab_device->warm_up_seconds : 0);
    if ((!schedule->turns && (calls > 1 || quickest < batch_seconds())) || now() < end)
        do quickest = smaller(quickest, batch(calls));
        while (now() < end);

    /* Whether the timed calls leave the answer to the declared inputs, and whether a look at the
     * outputs between batches is too little to disturb the next. */
    int leaves_answer = !is_new && !needs_setup_again() && (calls == 1 || !works_in_place());
    size_t output_bytes = rooflab_bytes_of(job, ROOFLAB_OUT) + rooflab_bytes_of(job, ROOFLAB_INOUT);
    int verifies_each = calls >= MANY_CALLS && output_bytes <= SMALL_BYTES && !rooflab_device && !job->kernel->rooflab_fetch;
    double wall = 0, cpu = 0;
    for (int is_last = 0; !is_last;) {
        int is_spoilt = verifies && leaves_answer && quickest >= ENOUGH_SECONDS; /* it saves a slow call */
        if (schedule->turns) {
            wait_for_turn();
            warm_up_again(calls);
        }
        if (is_spoilt) rooflab_spoil_outputs(job);
        if (!batches || is_spoilt || (schedule->turns && batches >= wanted - 1)) cpu = cpu_seconds(), wall = now();
        quickest = smaller(quickest, per_call[batches] = batch(calls));
        gauges[batches++] = gauge_seconds();
        if (batches > wanted) latest++;
        /* While the time still falls, the oldest batches count as warm-up. */
        int count = per_call + batches - latest, recent = count < BATCHES ? count : BATCHES;
        int is_enough = batches >= wanted || (!schedule->turns && batches * quickest >= ENOUGH_SECONDS);
        is_last = batches == wanted + MORE_BATCHES ||
                  (is_enough && latest[count - 1] >= 0.8 * quantile(latest + count - recent, recent, 0.5));
        if (is_last) results.cpus_busy = (cpu_seconds() - cpu) / (now() - wall);
        if (!verifies || !(is_last || is_spoilt || verifies_each)) continue;
        if (is_last && schedule->turns && !verifies_each) wait_for_turn(); /* the others' last batches come first */
        if (leaves_answer) rooflab_examine(job, &results);
        if (!is_spoilt) verify_next_call();
    }
    int first = latest - per_call;
    for (int i = first; i < batches && schedule->turns; i++) results.turns[i] = per_call[i];
    results.seconds = quantile(latest, batches - first, 0.5);
    results.stretch_seconds = results.seconds * calls;
    results.gauge_seconds = quantile(gauges, batches, 0.5);
    if (schedule->turns && (verifies_each || !verifies)) wait_for_turn();
}

static long page_faults(void) {
    struct rusage usage;
    getrusage(RUSAGE_SELF, &usage);
    return usage.ru_minflt;
}

static double page_fault_seconds(void) {
    volatile char *pages = mmap(0, TRIED_PAGES * PAGE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (pages == MAP_FAILED) return 0;
    double times[TRIED_PAGES];
    int count = 0;
    for (int page = 0; page < TRIED_PAGES; page += getpagesize() / PAGE) {
        double start = now();
        pages[page * PAGE] = 1;
        times[count++] = now() - start;
    }
    return quantile(times, count, 0.5);
}

/* The executable memory beside the program itself. It grows when a JIT compiler has worked. */
static long code_kilobytes(void) {
    FILE *status = fopen("/proc/self/status", "r");
    long size = 0;
    for (char line[256]; status && fgets(line, sizeof line, status);) sscanf(line, "VmLib: %ld", &size);
    if (status) fclose(status);
    return size;
}

/* The decoy takes what any first call costs: binding libraries, starting threads, compiling.
 * Returns the checksum of its answer. */
static int64_t warm_up_on_decoy(void) {
    if (!job->schedule.warm_up) return -1;
    if (job->calls_made) rooflab_set_up(job, ROOFLAB_DECOY); /* a profile measures many times */
    double start = now();
    for (long calls = 0; calls < job->schedule.warm_up || (calls < DECOY_CALLS && now() - start < PATIENCE_SECONDS); calls++)
        single_call(ROOFLAB_DECOY, 0);
    int64_t checksum = job->schedule.method == ROOFLAB_FIRST_PILOT ? rooflab_fetched_checksum(job) : -1;
    rooflab_set_up(job, 0);
    return checksum;
}

static void first_repetition(void) {
    warm_up_on_decoy();
    double cpu = cpu_seconds(), wall = now();
    results.seconds = results.stretch_seconds = single_call(0, 0);
    results.seconds -= overhead;
    results.cpus_busy = (cpu_seconds() - cpu) / (now() - wall);
    results.calls = 1;
    results.gauge_seconds = smaller(gauge_seconds(), gauge_seconds());
    if (job->schedule.checksum >= 0) rooflab_examine(job, &results);
}

struct watched_call { double seconds; long faults, code; int64_t checksum; };

/* The first call and the later ones follow the same steps, so that they find the same caches. */
static struct watched_call watched_call(long set) {
    rooflab_load_declared(job);
    rooflab_load_set(job, set, 0);
    long code = code_kilobytes(), faults = page_faults();
    struct watched_call call = {.seconds = single_call(set, 0)};
    call.faults = page_faults() - faults;
    call.code = code_kilobytes() - code;
    call.checksum = rooflab_fetched_checksum(job);
    return call;
}

/* Compares that call with those that an ordinary repetition would time. */
static void first_pilot(void) {
    prctl(PR_SET_THP_DISABLE, 1, 0, 0, 0); /* so that all page faults cost alike */
    int64_t decoy_answer = warm_up_on_decoy();
    struct watched_call first = watched_call(0), later;
    if (job->schedule.checksum >= 0) rooflab_examine(job, &results);

    double times[LATER_CALLS];
    for (int i = 0; i <= BATCHES && job->schedule.calls > 1; i++) restored_stretch(job->schedule.calls);
    for (int i = 0; i < LATER_CALLS; i++) {
        /* As often as rooflab_set_up did, since each load pushes the kernel's own memory further out. */
        for (int loads = job->kernel->rooflab_setup ? 2 : 1; loads--;) rooflab_load_declared(job);
        later = watched_call(2 + i); /* the decoy had set 1 */
        times[i] = later.seconds;
    }
    results.first_seconds = first.seconds;
    results.later_seconds = quantile(times, LATER_CALLS, 0.5);
    results.slack_seconds = 1e-6 + 10 * (rooflab_device ? results.tick : overhead);
    results.fault_seconds = first.faults > later.faults ? (first.faults - later.faults) * page_fault_seconds() : 0;
    results.loaded_code = first.code != 0;
    results.is_other_answer = decoy_answer >= 0 && decoy_answer != first.checksum;
}

struct rooflab_results rooflab_measure(struct rooflab_job *given, int cold) {
    job = given;
    is_cold = cold;
    results = (struct rooflab_results){.tick = rooflab_device ? rooflab_device->tick() : clock_tick(), .checksum = -1};
    double start = now();
    if (job->schedule.method == ROOFLAB_PILOT) pilot();
    else if (job->schedule.method == ROOFLAB_FIRST_PILOT) first_pilot();
    else if (job->schedule.method == ROOFLAB_FIRST) first_repetition();
    else repetition();
    results.measuring_seconds = now() - start - waited;
    return results;
}

void rooflab_time(struct rooflab_job *given, int cold) { rooflab_write_results(given, rooflab_measure(given, cold)); }
