/* Chooses the one running thread that a poll stops.
 *
 * Once a thread is held up, the others soon wait for it, and a sample of them would show that wait. So
 * only the first thread that we hold up is sampled. If no CPU is free, that is the thread whose CPU we
 * wake on. We therefore sleep on the CPU of the thread whose turn is next. */
#include "sampler.h"

#include <sched.h>

enum { CPU_FIELD = 39 }; /* of /proc/PID/stat */

int queue_length;
static int active_threads;
static int awaited; /* the thread on whose CPU we sleep, or 0 */

static int cpu_of(const struct thread *thread) {
    const char *text = read_proc(thread->process->pid, thread->tid, "stat", 0);
    if (text) text = strrchr(text, ')');
    for (int field = 2; text && field < CPU_FIELD; field++) text = strchr(text + 1, ' ');
    return text ? atoi(text) : -1;
}

static int can_be_stopped(const struct thread *thread) {
    return thread->is_running && thread->process->is_stopped_to_sample && !thread->is_asked_to_stop;
}

/* A thread may have fallen asleep only because we held up the one that it waits for. */
static int wants_a_turn(const struct thread *thread) {
    return thread->process->is_stopped_to_sample && (thread->is_running || thread->ran - thread->ran_in_samples >= period);
}

static int is_displaced(const struct thread *thread) { return can_be_stopped(thread) && cpu_of(thread) == sched_getcpu(); }

static struct thread *longest_waiting(int (*qualifies)(const struct thread *)) {
    struct thread *found = 0;
    for (struct thread *each = threads; each; each = each->next)
        if ((!found || each->last_turn < found->last_turn) && qualifies(each)) found = each;
    return found;
}

static const cpu_set_t *all_cpus(void) {
    static cpu_set_t cpus;
    if (!CPU_COUNT(&cpus)) sched_getaffinity(0, sizeof cpus, &cpus);
    return &cpus;
}

static int is_crowded(void) { return active_threads > 1 && active_threads >= CPU_COUNT(all_cpus()); }

struct thread *choose_thread(void) {
    struct thread *chosen = 0, *expected = 0;
    queue_length = active_threads = 0;
    for (struct thread *each = threads; each; each = each->next) {
        queue_length += wants_a_turn(each);
        active_threads += each->is_running || wants_a_turn(each);
        if (each->tid == awaited) expected = each;
    }
    if (expected && is_displaced(expected)) chosen = expected;
    else if (awaited || is_crowded()) chosen = longest_waiting(is_displaced);
    if (!chosen) chosen = longest_waiting(can_be_stopped);
    if (expected && !can_be_stopped(expected)) expected->last_turn = now();
    if (chosen) chosen->last_turn = now();
    return chosen;
}

void await_next_thread(void) {
    struct thread *next = is_crowded() ? longest_waiting(wants_a_turn) : 0;
    int cpu = next ? cpu_of(next) : -1;
    cpu_set_t cpus = *all_cpus();
    if (cpu >= 0) {
        CPU_ZERO(&cpus);
        CPU_SET(cpu, &cpus);
    }
    if (cpu >= 0 || awaited) sched_setaffinity(0, sizeof cpus, &cpus);
    awaited = cpu >= 0 ? next->tid : 0;
}
