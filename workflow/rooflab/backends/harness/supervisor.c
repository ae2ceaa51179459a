/* Runs programs within limits, one after another, and leaves nothing of them behind.
 *
 * A request on standard input is a line with its size, then these, each ended by a zero byte:
 * SECONDS, BYTES, CPUS, FOLDER, LOG, INPUT, OUTPUT_BYTES, the count of arguments, the arguments,
 * the environment. INPUT is the file that the program gets as its standard input.
 * The answer is a line "ENDING CODE WALL USER SYSTEM PEAK_BYTES SIZE", then the last SIZE bytes of
 * the program's output. All of that is copied to the file LOG, unless it is empty.
 *
 * Requests whose size is followed by a + form a party with the next one. Its programs are alive
 * together, but only one runs at a time: each runs until it stops itself with SIGSTOP, which stops
 * all of its threads. They start in the order given, and then take turns in random orders until all
 * have ended. Only a program's own turns count as its time. The answers come together at the end.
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

enum { TAIL = 1500, POLL_MS = 50, MOST_PROGRAMS = 64, MOST_CPUS = 8192 };

static const char INTERRUPTED[] = "interrupted", WAITING[] = "waiting";

struct request {
    double seconds, bytes, most_output;
    cpu_set_t cpus[MOST_CPUS / CPU_SETSIZE];
    int first_cpu;
    char *folder, *log, *input, **arguments, **environment;
};

struct program {
    struct request request;
    char *text, **words; /* the memory of the request */
    const char *ending;
    int pid, output, log, status;
    double wall, next_look; /* both count its own turns only */
    struct rusage usage;
    size_t output_bytes;
    char tail[TAIL];
};

static double now(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return time.tv_sec + 1e-9 * time.tv_nsec;
}

static double seconds(struct timeval time) { return time.tv_sec + 1e-6 * time.tv_usec; }

static ssize_t drain(struct program *program) {
    static char chunk[1 << 16];
    ssize_t got = read(program->output, chunk, sizeof chunk);
    for (ssize_t i = 0; i < got; i++) program->tail[program->output_bytes++ % TAIL] = chunk[i];
    if (got > 0 && program->log >= 0) (void)!write(program->log, chunk, got);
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

/* When a child dies, its children become ours. So this kills until there is no child left. */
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
    /* If memory runs out between two of our checks, Linux should kill this process first. */
    (void)!write(open("/proc/self/oom_score_adj", O_WRONLY | O_CLOEXEC), "1000", 4);
    dup2(output, STDOUT_FILENO);
    dup2(output, STDERR_FILENO);
    if (dup2(open(request->input, O_RDONLY | O_CLOEXEC), STDIN_FILENO) < 0) {
        dprintf(STDERR_FILENO, "rooflab cannot read %s: %m", request->input);
        _exit(127);
    }
    int is_pinned = CPU_COUNT_S(sizeof request->cpus, request->cpus);
    /* The program starts on its first CPU, since OpenMP's other threads are pinned to the rest. */
    cpu_set_t first[MOST_CPUS / CPU_SETSIZE] = {0};
    CPU_SET_S(request->first_cpu, sizeof first, first);
    if (is_pinned > 1) sched_setaffinity(0, sizeof first, first);
    if (!(is_pinned && sched_setaffinity(0, sizeof request->cpus, request->cpus)) && !chdir(request->folder))
        execve(request->arguments[0], request->arguments, request->environment);
    dprintf(STDERR_FILENO, "rooflab cannot start %s: %m", request->arguments[0]);
    _exit(127);
}

static int holds_too_much(struct program *program, double wall) {
    if (wall < program->next_look) return 0;
    program->next_look = wall + POLL_MS * 1e-3;
    return resident_bytes(program->pid) > program->request.bytes;
}

/* Returns why the program must end, WAITING once it has stopped itself, or 0 once it has ended. */
static const char *watch(struct program *program, double start, int events, int may_wait) {
    const struct request *request = &program->request;
    struct pollfd waiting[] = {{events, POLLIN, 0}, {program->output, POLLIN, 0}, {STDIN_FILENO, 0, 0}};
    while (now() - start < request->seconds) {
        poll(waiting, 3, POLL_MS);
        struct signalfd_siginfo event = {.ssi_signo = SIGCHLD};
        if (waiting[0].revents) (void)!read(events, &event, sizeof event);
        if (event.ssi_signo != SIGCHLD || waiting[2].revents) return INTERRUPTED;
        siginfo_t change = {0};
        if (!waitid(P_PID, program->pid, &change, WEXITED | WNOHANG | WNOWAIT | (may_wait ? WSTOPPED : 0)) && change.si_pid)
            return change.si_code == CLD_STOPPED ? WAITING : 0;
        if (waiting[1].revents && drain(program) == 0) waiting[1].fd = -1;
        if (program->output_bytes > request->most_output) return "flood";
        if (!waiting[0].revents && holds_too_much(program, now() - start)) return "memory";
    }
    return "timeout";
}

static void launch(struct program *program, const sigset_t *signals) {
    int output[2];
    int child = pipe2(output, O_CLOEXEC) ? -1 : vfork();
    if (child == 0) become(&program->request, output[1], signals);
    if (child < 0) {
        perror("rooflab cannot start a process");
        exit(1);
    }
    close(output[1]);
    program->pid = child;
    program->output = output[0];
    program->next_look = POLL_MS * 1e-3;
}

static void give_turn(struct program *program, int events, const sigset_t *signals, int may_wait) {
    if (!program->pid) program->log = open(program->request.log, O_WRONLY | O_TRUNC | O_CLOEXEC);
    double start = now() - program->wall;
    if (program->pid) kill(-program->pid, SIGCONT);
    else launch(program, signals);
    program->ending = watch(program, start, events, may_wait);
    program->wall = now() - start;
    if (program->ending == WAITING && holds_too_much(program, program->wall)) program->ending = "memory";
    if (program->ending == WAITING) return;
    kill(-program->pid, SIGKILL);
    wait4(program->pid, &program->status, 0, &program->usage);
    if (program->ending != INTERRUPTED) return;
    kill_descendants();
    exit(1);
}

static void answer(struct program *program) {
    while (drain(program) > 0) continue;
    close(program->output);
    if (program->log >= 0) close(program->log);
    int status = program->status;
    size_t bytes = program->output_bytes, first = bytes > TAIL ? bytes - TAIL : 0;
    printf("%s %d %.9f %.6f %.6f %ld %zu\n", program->ending ? program->ending : WIFEXITED(status) ? "exit" : "signal",
           WIFEXITED(status) ? WEXITSTATUS(status) : WTERMSIG(status), program->wall, seconds(program->usage.ru_utime),
           seconds(program->usage.ru_stime), program->usage.ru_maxrss * 1024, bytes - first);
    for (size_t i = first; i < bytes; i++) putchar(program->tail[i % TAIL]);
    free(program->text);
    free(program->words);
}

static void serve(struct program *party, int count, int events, const sigset_t *signals) {
    struct program *order[MOST_PROGRAMS];
    for (int i = 0; i < count; i++) order[i] = &party[i];
    for (int left = count; left;) {
        int waiting = 0;
        for (int i = 0; i < left; i++) {
            struct program *program = order[i];
            give_turn(program, events, signals, count > 1);
            if (program->ending != WAITING) continue;
            /* This shuffles the next order among the places that this one has passed. */
            int place = random() % (waiting + 1);
            order[waiting++] = order[place];
            order[place] = program;
        }
        left = waiting;
    }
    kill_descendants();
    for (int i = 0; i < count; i++) answer(&party[i]);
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
    srandom(getpid() ^ time(0));
    static struct program party[MOST_PROGRAMS];
    int count = 0;
    for (size_t size; count < MOST_PROGRAMS && scanf("%zu", &size) == 1;) {
        struct program *program = &party[count++];
        int has_more = getchar() == '+' && getchar() == '\n';
        *program = (struct program){.text = malloc(size), .words = calloc(size + 1, sizeof(char *))};
        if (events < 0 || !program->text || !program->words || fread(program->text, 1, size, stdin) != size) return 1;
        parse(program->text, size, program->words, &program->request);
        if (has_more) continue;
        serve(party, count, events, &signals);
        count = 0;
    }
    return 0;
}
