/* Runs programs within limits, one after another, and leaves nothing of them behind.
 *
 * A request on standard input is a line with its size, then these, each ended by a zero byte:
 * SECONDS, BYTES, CPUS, FOLDER, LOG, INPUT, OUTPUT_BYTES, the count of arguments, the arguments,
 * the environment. INPUT is the file that the program gets as its standard input.
 * The answer is a line "ENDING CODE WALL USER SYSTEM PEAK_BYTES SIZE", then the last SIZE bytes of
 * the program's output. All of that is copied to the file LOG, unless it is empty.
 *
 * The supervisor has a session of its own, so that it outlives whatever kills its parent for long enough
 * to clean up, and it adopts orphans, so that no descendant can get away. */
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

enum { TAIL = 1500, POLL_MS = 50, MOST_CPUS = 8192 };

static const char INTERRUPTED[] = "interrupted";
static char tail[TAIL];
static size_t output_bytes;
static int log_file;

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
    if (got > 0 && log_file >= 0) (void)!write(log_file, chunk, got);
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

struct request {
    double seconds, bytes, most_output;
    cpu_set_t cpus[MOST_CPUS / CPU_SETSIZE];
    int first_cpu;
    char *folder, *log, *input, **arguments, **environment;
};

static void parse(char *text, size_t size, char **words, struct request *request) {
    size_t count = 0;
    for (char *word = text; word < text + size; word += strlen(word) + 1) words[count++] = word;
    size_t arguments = atoi(words[7]);
    *request = (struct request){atof(words[0]), atof(words[1]), atof(words[6]),
                                .folder = words[3], .log = words[4], .input = words[5]};
    request->first_cpu = atoi(words[2]);
    for (char *cpu; (cpu = strsep(&words[2], ",")) && *cpu;)
        CPU_SET_S(atoi(cpu), sizeof request->cpus, request->cpus);
    /* The arguments move down one place, to make room for the null that ends them. */
    request->arguments = memmove(words + 7, words + 8, arguments * sizeof *words);
    request->environment = words + 8 + arguments;
    words[7 + arguments] = words[count] = 0;
}

static void become(const struct request *request, int output, const sigset_t *signals) {
    setsid();
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    sigprocmask(SIG_UNBLOCK, signals, 0);
    /* Should memory run out between two of our looks, Linux picks this process. */
    (void)!write(open("/proc/self/oom_score_adj", O_WRONLY | O_CLOEXEC), "1000", 4);
    dup2(output, STDOUT_FILENO);
    dup2(output, STDERR_FILENO);
    if (dup2(open(request->input, O_RDONLY | O_CLOEXEC), STDIN_FILENO) < 0) {
        dprintf(STDERR_FILENO, "cannot read %s: %m", request->input);
        _exit(127);
    }
    int is_pinned = CPU_COUNT_S(sizeof request->cpus, request->cpus);
    /* The program starts on its first CPU, since OpenMP's other threads are pinned to the rest. */
    cpu_set_t first[MOST_CPUS / CPU_SETSIZE] = {0};
    CPU_SET_S(request->first_cpu, sizeof first, first);
    if (is_pinned > 1) sched_setaffinity(0, sizeof first, first);
    if (!(is_pinned && sched_setaffinity(0, sizeof request->cpus, request->cpus)) && !chdir(request->folder))
        execve(request->arguments[0], request->arguments, request->environment);
    dprintf(STDERR_FILENO, "cannot start %s: %m", request->arguments[0]);
    _exit(127);
}

/* Returns why the program must end, or 0 once it has ended by itself. */
static const char *watch(const struct request *request, int child, int events, int output) {
    struct pollfd waiting[] = {{events, POLLIN, 0}, {output, POLLIN, 0}, {STDIN_FILENO, 0, 0}};
    double deadline = now() + request->seconds;
    for (double next_look = now() + POLL_MS * 1e-3; now() < deadline;) {
        poll(waiting, 3, POLL_MS);
        struct signalfd_siginfo event = {.ssi_signo = SIGCHLD};
        if (waiting[0].revents) (void)!read(events, &event, sizeof event);
        if (event.ssi_signo != SIGCHLD || waiting[2].revents) return INTERRUPTED;
        siginfo_t ended = {0};
        if (!waitid(P_PID, child, &ended, WEXITED | WNOHANG | WNOWAIT) && ended.si_pid) return 0;
        if (waiting[1].revents && drain(output) == 0) waiting[1].fd = -1;
        if (output_bytes > request->most_output) return "flood";
        if (now() < next_look) continue;
        if (resident_bytes(child) > request->bytes) return "memory";
        next_look = now() + POLL_MS * 1e-3;
    }
    return "timeout";
}

static void serve(const struct request *request, int events, const sigset_t *signals) {
    int output[2], status;
    output_bytes = 0;
    log_file = open(request->log, O_WRONLY | O_TRUNC | O_CLOEXEC);
    double start = now();
    int child = pipe2(output, O_CLOEXEC) ? -1 : vfork();
    if (child == 0) become(request, output[1], signals);
    if (child < 0) {
        perror("cannot start a process");
        exit(1);
    }
    close(output[1]);
    const char *ending = watch(request, child, events, output[0]);
    double wall = now() - start;

    struct rusage usage;
    kill(-child, SIGKILL);
    wait4(child, &status, 0, &usage);
    kill_descendants();
    while (drain(output[0]) > 0) continue;
    close(output[0]);
    if (log_file >= 0) close(log_file);
    if (ending == INTERRUPTED) exit(1);

    size_t first = output_bytes > TAIL ? output_bytes - TAIL : 0;
    if (!ending) ending = WIFEXITED(status) ? "exit" : "signal";
    printf("%s %d %.9f %.6f %.6f %ld %zu\n", ending, WIFEXITED(status) ? WEXITSTATUS(status) : WTERMSIG(status),
           wall, seconds(usage.ru_utime), seconds(usage.ru_stime), usage.ru_maxrss * 1024, output_bytes - first);
    for (size_t i = first; i < output_bytes; i++) putchar(tail[i % TAIL]);
    fflush(stdout);
}

int main(void) {
    sigset_t signals;
    sigemptyset(&signals);
    for (const int *s = (const int[]){SIGCHLD, SIGTERM, SIGINT, SIGHUP, 0}; *s; s++) sigaddset(&signals, *s);
    sigprocmask(SIG_BLOCK, &signals, 0);
    int events = signalfd(-1, &signals, SFD_CLOEXEC);
    setsid();
    prctl(PR_SET_CHILD_SUBREAPER, 1);
    setrlimit(RLIMIT_CORE, &(struct rlimit){0, 0});
    for (size_t size; scanf("%zu", &size) == 1 && getchar() == '\n';) {
        char *text = malloc(size), **words = calloc(size + 1, sizeof *words);
        if (events < 0 || !text || !words || fread(text, 1, size, stdin) != size) return 1;
        struct request request;
        parse(text, size, words, &request);
        serve(&request, events, &signals);
        free(text);
        free(words);
    }
    return 0;
}
