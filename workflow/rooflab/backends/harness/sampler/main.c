/* Samples the call stacks of a command and of all that it starts, from outside their processes.
 *
 *     sampler OUTPUT NANOSECONDS SOURCE [NAME:TYPE:CONFIG:IS_MEMBER]... -- COMMAND...
 *
 * Running threads are sampled by perf_event_open (perf.c), or else stopped for a moment by ptrace
 * (polling.c), which SOURCE `ptrace` forces. Sleeping threads are found in /proc. Nothing is loaded
 * into the program, and it gets no signal. The other arguments are hardware events to count.
 *
 * Equal stacks are added up during the run. At its end, OUTPUT gets these records, each ended by a
 * zero byte, and the sampler ends as the command did:
 *
 *     module NUMBER NAME                   a Python function is "python\nFILE\nFIRST_LINE\nNAME"
 *     frame NUMBER CALLER MODULE ADDRESS   caller 0 is none and 1 is unknown; Python gives a line
 *     thread NUMBER PID TID RANK PROGRAM
 *     samples FRAME THREAD ACTIVITY COUNT
 *     weights SUM SQUARES                  of the samples that each look at a running thread gave
 *     counter NAME VALUE ENABLED RUNNING
 *     run WALL USER SYSTEM PAGE_FAULTS HAS_PERF MAY_STOP STOPS
 */
#include "sampler.h"

#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/ptrace.h>
#include <sys/resource.h>
#include <sys/signalfd.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <time.h>

/* Polling takes one part in PATIENCE of the time. Beside our own CPU time, a stop costs the nanoseconds
 * that two idle CPUs need for WAKING. It takes up to one part in SHORT_PATIENCE where enough samples matter
 * more than their cost: if a thread would wait for its turn for longer than LONGEST_INTERVAL, and with a
 * period under SHORT_PERIOD, which is asked for only on a short run of one thread. */
enum { PATIENCE = 50, SHORT_PATIENCE = 10, SHORT_PERIOD = 2000000 };
enum { WAKING = 100000, SLEEPERS_INTERVAL = 15000000, LONGEST_INTERVAL = 200000000 };

int64_t period, fixed_cost;
int has_perf, may_stop_threads;

static int64_t read_clock(clockid_t clock) {
    struct timespec time;
    clock_gettime(clock, &time);
    return time.tv_sec * 1000000000 + time.tv_nsec;
}

int64_t now(void) { return read_clock(CLOCK_MONOTONIC); }

int64_t cpu_time(void) { return read_clock(CLOCK_THREAD_CPUTIME_ID); }

static void fail(const char *what) {
    fprintf(stderr, "rooflab's sampler cannot %s: %m\n", what);
    exit(127);
}

/* New memory is zeroed. What is added to old memory is not. */
void *allocate(void *old, size_t size) {
    void *found = old ? realloc(old, size) : calloc(1, size);
    if (!found) fail("get memory");
    return found;
}

/* The child waits until the other end of the pipe is closed. */
static int start(char **command, const sigset_t *signals, int *gate) {
    int ends[2], child = pipe2(ends, O_CLOEXEC) ? -1 : fork();
    if (child < 0) fail("start a process");
    close(ends[child ? 0 : 1]);
    *gate = ends[1];
    if (child) return child;
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    (void)!read(ends[0], ends, 1);
    sigprocmask(SIG_SETMASK, signals, 0);
    execv(command[0], command);
    fprintf(stderr, "rooflab cannot start %s: %m", command[0]);
    _exit(127);
}

static int can_stop(int child) {
    if (ptrace(PTRACE_SEIZE, child, 0, 0)) return 0;
    return !ptrace(PTRACE_INTERRUPT, child, 0, 0) && waitpid(child, 0, 0) > 0 && !ptrace(PTRACE_DETACH, child, 0, 0);
}

/* A short time slice makes Linux 6.12 and later run us as soon as we wake. Without it, a sampler that
 * shares a CPU tends to get its turn when the program yields. */
static void ask_for_prompt_turns(void) {
    struct { uint32_t size, policy; uint64_t flags; int32_t nice; uint32_t priority; uint64_t slice, unused[2]; }
        wish = {sizeof wish, .nice = getpriority(PRIO_PROCESS, 0), .slice = 100000};
    syscall(SYS_sched_setattr, 0, &wish, 0);
}

/* The interval is random, so that it cannot keep step with a loop of the program. */
static int64_t next_interval(int64_t cost) {
    int64_t interval = period > SLEEPERS_INTERVAL ? period : SLEEPERS_INTERVAL;
    for (struct thread *each = threads; each; each = each->next)
        if (each->process->is_stopped_to_sample) interval = period;
    int64_t least = (period < SHORT_PERIOD ? SHORT_PATIENCE : PATIENCE) * cost;
    if (least * queue_length > LONGEST_INTERVAL) least = LONGEST_INTERVAL / queue_length;
    if (least < SHORT_PATIENCE * cost) least = SHORT_PATIENCE * cost;
    if (interval < least) interval = least;
    return (interval < LONGEST_INTERVAL ? interval : LONGEST_INTERVAL) * (0.5 + drand48());
}

static int follow(int child, struct pollfd *waiting, int rings) {
    int64_t next_poll = now() + period, spent = cpu_time(), cost = 0;
    for (;;) {
        int64_t left = next_poll > now() ? next_poll - now() : 0;
        ppoll(waiting, rings + 1, &(struct timespec){left / 1000000000, left % 1000000000}, 0);
        if (waiting[rings].revents) {
            struct signalfd_siginfo event;
            (void)!read(waiting[rings].fd, &event, sizeof event);
            for (int status, tid; (tid = waitpid(-1, &status, WNOHANG | __WALL)) > 0;)
                if (WIFSTOPPED(status)) on_stop(tid, status);
                else if (tid == child) return status;
            continue;
        }
        int64_t before = cpu_time() - fixed_cost;
        drain_rings();
        fixed_cost = cpu_time() - before;
        if (now() < next_poll) continue;
        poll_threads();
        int64_t total = cpu_time() - fixed_cost + WAKING * stop_count;
        cost += (total - spent - cost) / 8, spent = total;
        next_poll = now() + next_interval(cost);
    }
}

int main(int count, char **words) {
    int events = 4, gate;
    while (events < count && strcmp(words[events], "--")) events++;
    if (events + 1 >= count) return 127;
    FILE *output = fopen(words[1], "we");
    if (!output) fail("write its results");
    period = atoll(words[2]);

    /* A script may signal its whole process group, which holds us too. */
    sigset_t signals, original;
    sigfillset(&signals);
    sigprocmask(SIG_BLOCK, &signals, &original);
    prctl(PR_SET_CHILD_SUBREAPER, 1);
    int child = start(words + events + 1, &original, &gate);

    struct rlimit files;
    getrlimit(RLIMIT_NOFILE, &files);
    setrlimit(RLIMIT_NOFILE, &(struct rlimit){files.rlim_max, files.rlim_max});
    may_stop_threads = can_stop(child);
    struct pollfd alone, *waiting = &alone;
    int rings = strcmp(words[3], "ptrace") ? open_rings(child, &waiting) : 0;
    has_perf = rings > 0;
    open_counters(child, words + 4, events - 4);
    sigemptyset(&signals);
    sigaddset(&signals, SIGCHLD);
    waiting[rings] = (struct pollfd){signalfd(-1, &signals, SFD_CLOEXEC), POLLIN, 0};
    if (waiting[rings].fd < 0) fail("wait for the program");
    ask_for_prompt_turns();
    thread_of(child, child);

    int64_t began = now();
    close(gate);
    int status = follow(child, waiting, rings);
    double wall = 1e-9 * (now() - began);
    drain_rings();

    struct rusage used;
    getrusage(RUSAGE_CHILDREN, &used);
    write_samples(output);
    write_counters(output);
    fprintf(output, "run %.9f %ld.%06ld %ld.%06ld %ld %d %d %ld%c", wall, used.ru_utime.tv_sec, used.ru_utime.tv_usec,
            used.ru_stime.tv_sec, used.ru_stime.tv_usec, used.ru_minflt + used.ru_majflt, has_perf, may_stop_threads,
            stop_count, 0);
    if (fclose(output)) fail("write its results");
    if (WIFEXITED(status)) return WEXITSTATUS(status);
    signal(WTERMSIG(status), SIG_DFL);
    sigaddset(&signals, WTERMSIG(status));
    sigprocmask(SIG_UNBLOCK, &signals, 0);
    return raise(WTERMSIG(status));
}
