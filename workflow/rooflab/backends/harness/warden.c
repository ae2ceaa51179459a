/* Runs one program within limits, and leaves nothing of it behind.
 *
 *   warden PARENT SECONDS BYTES CPUS PROGRAM ARGUMENT...
 *
 * Prints "ENDING CODE WALL USER SYSTEM PEAK_BYTES" and a newline, then the end of the program's
 * output. The warden has a session of its own, so that it outlives whatever kills PARENT for long
 * enough to clean up, and it adopts orphans, so that no descendant can get away. */
#define _GNU_SOURCE
#include <dirent.h>
#include <fcntl.h>
#include <poll.h>
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/signalfd.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

enum { TAIL = 1500, MOST_OUTPUT = 16 << 20, POLL_MS = 50, MOST_CPUS = 8192 };

static char tail[TAIL];
static size_t output_bytes;

static double now(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return time.tv_sec + 1e-9 * time.tv_nsec;
}

static double seconds(struct timeval time) { return time.tv_sec + 1e-6 * time.tv_usec; }

static ssize_t drain(int pipe) {
    static char chunk[1 << 16];
    ssize_t got = read(pipe, chunk, sizeof chunk);
    for (ssize_t i = 0; i < got; i++) tail[output_bytes++ % TAIL] = chunk[i];
    return got;
}

static FILE *open_proc(int pid, const char *name) {
    char path[64];
    snprintf(path, sizeof path, "/proc/%d/%s", pid, name);
    return fopen(path, "r");
}

static int parent_of(int pid) {
    char line[512], *after_name = 0;
    FILE *file = open_proc(pid, "stat");
    if (file && fgets(line, sizeof line, file)) after_name = strrchr(line, ')');
    if (file) fclose(file);
    return after_name ? atoi(after_name + 4) : 0;
}

static double resident_bytes(int session) {
    double pages = 0, resident, shared;
    DIR *proc = opendir("/proc");
    for (struct dirent *entry; proc && (entry = readdir(proc));) {
        int pid = atoi(entry->d_name);
        FILE *file = pid && getsid(pid) == session ? open_proc(pid, "statm") : 0;
        if (file && fscanf(file, "%*s %lf %lf", &resident, &shared) == 2) pages += resident - shared;
        if (file) fclose(file);
    }
    if (proc) closedir(proc);
    return pages * sysconf(_SC_PAGESIZE);
}

/* Each death hands us the next generation, until there is no child left. */
static void kill_descendants(void) {
    for (int reaped; (reaped = waitpid(-1, 0, WNOHANG)) >= 0;) {
        if (reaped) continue;
        DIR *proc = opendir("/proc");
        for (struct dirent *entry; proc && (entry = readdir(proc));) {
            int pid = atoi(entry->d_name);
            if (!pid || parent_of(pid) != getpid()) continue;
            kill(-pid, SIGKILL);
            kill(pid, SIGKILL);
        }
        if (proc) closedir(proc);
        usleep(200);
    }
}

static void pin(char *cpus) {
    static cpu_set_t set[MOST_CPUS / CPU_SETSIZE];
    if (!*cpus) return;
    for (char *cpu; (cpu = strsep(&cpus, ","));) CPU_SET_S(atoi(cpu), sizeof set, set);
    if (sched_setaffinity(0, sizeof set, set)) {
        perror("cannot pin to the CPUs");
        exit(1);
    }
}

static void become(char **program, int output, const sigset_t *signals) {
    setsid();
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    sigprocmask(SIG_UNBLOCK, signals, 0);
    setrlimit(RLIMIT_CORE, &(struct rlimit){0, 0});
    /* Should memory run out between two of our looks, Linux picks this process. */
    int score = open("/proc/self/oom_score_adj", O_WRONLY | O_CLOEXEC);
    (void)!write(score, "1000", 4);
    dup2(output, STDOUT_FILENO);
    dup2(output, STDERR_FILENO);
    execv(program[0], program);
    perror(program[0]);
    _exit(127);
}

/* Returns why the program must end, or 0 once it has ended by itself. */
static const char *watch(int child, int events, int output, double deadline, double most_bytes) {
    struct pollfd waiting[] = {{events, POLLIN, 0}, {output, POLLIN, 0}};
    for (double next_look = now() + POLL_MS * 1e-3; now() < deadline;) {
        poll(waiting, 2, POLL_MS);
        struct signalfd_siginfo event;
        if (waiting[0].revents && read(events, &event, sizeof event) > 0 && event.ssi_signo != SIGCHLD)
            return "interrupted";
        siginfo_t ended = {0};
        if (!waitid(P_PID, child, &ended, WEXITED | WNOHANG | WNOWAIT) && ended.si_pid) return 0;
        if (waiting[1].revents && drain(output) == 0) waiting[1].fd = -1;
        if (output_bytes > MOST_OUTPUT) return "flood";
        if (now() < next_look) continue;
        if (resident_bytes(child) > most_bytes) return "memory";
        next_look = now() + POLL_MS * 1e-3;
    }
    return "timeout";
}

int main(int argc, char **argv) {
    if (argc < 6) return 2;
    sigset_t signals;
    sigemptyset(&signals);
    for (const int *s = (const int[]){SIGCHLD, SIGTERM, SIGINT, SIGHUP, 0}; *s; s++) sigaddset(&signals, *s);
    sigprocmask(SIG_BLOCK, &signals, 0);
    setsid();
    prctl(PR_SET_CHILD_SUBREAPER, 1);
    prctl(PR_SET_PDEATHSIG, SIGTERM);
    if (getppid() != atoi(argv[1])) return 1;
    pin(argv[4]);

    int output[2], events = signalfd(-1, &signals, SFD_CLOEXEC), status;
    double start = now();
    int child = events < 0 || pipe2(output, O_CLOEXEC) ? -1 : vfork();
    if (child == 0) become(argv + 5, output[1], &signals);
    if (child < 0) {
        perror("cannot start a process");
        return 1;
    }
    close(output[1]);
    const char *ending = watch(child, events, output[0], start + atof(argv[2]), atof(argv[3]));
    double wall = now() - start;

    struct rusage usage;
    kill(-child, SIGKILL);
    wait4(child, &status, 0, &usage);
    kill_descendants();
    while (drain(output[0]) > 0) continue;

    if (!ending) ending = WIFEXITED(status) ? "exit" : "signal";
    printf("%s %d %.9f %.6f %.6f %ld\n", ending, WIFEXITED(status) ? WEXITSTATUS(status) : WTERMSIG(status),
           wall, seconds(usage.ru_utime), seconds(usage.ru_stime), usage.ru_maxrss * 1024);
    for (size_t i = output_bytes > TAIL ? output_bytes - TAIL : 0; i < output_bytes; i++) putchar(tail[i % TAIL]);
    return 0;
}
