/* Runs a program, and logs the files that it and its descendants ask Linux for.
 *
 *     tracer LOG SKIPPED PROGRAM ARGUMENT...
 *
 * SKIPPED holds the letters of the calls that need not be logged.
 *
 * The tracer ends as the program does. A seccomp filter stops the program only at the calls in
 * CALLS, so computing runs at full speed. This needs no privilege, and covers static programs.
 *
 * Each entry of the log is a letter, then text, then a zero byte. For a file, the text is
 * "MODE SIZE MTIME CTIME PATH", as they were just before the call. `tracing.py` explains the
 * letters. `preload.c` adds what no system call shows, by asking for a path under MESSAGE. */
#define _GNU_SOURCE
#include <elf.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <linux/audit.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <netinet/in.h>
#include <signal.h>
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/ptrace.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <sys/un.h>
#include <sys/user.h>
#include <sys/wait.h>
#include <unistd.h>

#include "tracer.h"

#if defined __x86_64__
#define ARCHITECTURE AUDIT_ARCH_X86_64
#define ARGUMENTS(r) {r.rdi, r.rsi, r.rdx, r.r10}
#define RESULT(r) r.rax
#elif defined __aarch64__
#define ARCHITECTURE AUDIT_ARCH_AARCH64
#define ARGUMENTS(r) {r.regs[0], r.regs[1], r.regs[2], r.regs[3]}
#define RESULT(r) r.regs[0]
#endif

static int log_file;
static const char *skipped;

static void log_text(char letter, const char *text, size_t size) {
    struct iovec parts[] = {{&letter, 1}, {(void *)text, size}, {"", 1}};
    (void)!writev(log_file, parts, 3);
}

static void log_string(char letter, const char *text) { log_text(letter, text, strlen(text)); }

static void become(char **program) {
    execv(program[0], program);
    fprintf(stderr, "rooflab cannot start %s: %m", program[0]);
    _exit(127);
}

#ifdef ARCHITECTURE

enum { NONE = -1, FOREIGN = 0xffff, PAGE = 4096, REMEMBERED = 1 << 16, THREADS = 1 << 22 };
/* These calls are the same on every architecture, and older headers lack them. */
enum { OPENAT2 = 437, FACCESSAT2 = 439 };

/* `folder`, `path` and `flags` are positions among the arguments. Letters that are not the log's:
 * o opens with flags, O opens with a struct open_how, and R renames. */
static const struct call {
    int number;
    char letter;
    int folder, path, flags;
} CALLS[] = {
    {SYS_openat, 'o', 0, 1, 2},          {OPENAT2, 'O', 0, 1, 2},
    {SYS_newfstatat, 's', 0, 1, 3},      {SYS_faccessat, 's', 0, 1, NONE},
    {FACCESSAT2, 's', 0, 1, 3},          {SYS_chdir, 's', NONE, 0, NONE},
    {SYS_execve, 'x', NONE, 0, NONE},    {SYS_execveat, 'x', 0, 1, NONE},
    {SYS_readlinkat, 'k', 0, 1, NONE},   {SYS_getdents64, 'l', 0, NONE, NONE},
    {SYS_mkdirat, 'm', 0, 1, NONE},      {SYS_mknodat, 'w', 0, 1, NONE},
    {SYS_unlinkat, 'w', 0, 1, NONE},     {SYS_truncate, 'w', NONE, 0, NONE},
    {SYS_linkat, 'w', 2, 3, NONE},       {SYS_symlinkat, 'w', 1, 2, NONE},
    {SYS_renameat, 'R', 0, 1, NONE},     {SYS_renameat2, 'R', 0, 1, NONE},
    {SYS_connect, 'c', NONE, NONE, NONE}, {SYS_listen, 'n', NONE, NONE, NONE},
    {SYS_bind, 'b', NONE, NONE, NONE},   {SYS_flock, 'b', NONE, NONE, NONE},
    {SYS_ptrace, 'd', NONE, NONE, NONE},
#ifdef SYS_statx
    {SYS_statx, 's', 0, 1, 2},
#endif
#ifdef SYS_open
    {SYS_open, 'o', NONE, 0, 1},         {SYS_creat, 'w', NONE, 0, NONE},
    {SYS_stat, 's', NONE, 0, NONE},      {SYS_lstat, 's', NONE, 0, NONE},
    {SYS_access, 's', NONE, 0, NONE},    {SYS_readlink, 'k', NONE, 0, NONE},
    {SYS_getdents, 'l', 0, NONE, NONE},  {SYS_mkdir, 'm', NONE, 0, NONE},
    {SYS_mknod, 'w', NONE, 0, NONE},     {SYS_unlink, 'w', NONE, 0, NONE},
    {SYS_rmdir, 'w', NONE, 0, NONE},     {SYS_link, 'w', NONE, 1, NONE},
    {SYS_symlink, 'w', NONE, 1, NONE},   {SYS_rename, 'R', NONE, 0, NONE},
#endif
};
enum { COUNT = sizeof CALLS / sizeof *CALLS };

#define LOAD(field) BPF_STMT(BPF_LD | BPF_W | BPF_ABS, field)
#define RETURN(action) BPF_STMT(BPF_RET | BPF_K, action)
#define ADD(...) filter[size++] = (struct sock_filter)__VA_ARGS__

static int install_filter(void) {
    struct sock_filter filter[5 * COUNT + 5];
    unsigned short size = 0;
    ADD(LOAD(offsetof(struct seccomp_data, arch)));
    ADD(BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, ARCHITECTURE, 1, 0));
    ADD(RETURN(SECCOMP_RET_TRACE | FOREIGN));
    ADD(LOAD(offsetof(struct seccomp_data, nr)));
    for (int i = 0; i < COUNT; i++) {
        if (strchr(skipped, CALLS[i].letter)) continue;
        /* The C library's fstat is one of these calls with an empty path, and tells nothing new. */
        int may_be_fstat = CALLS[i].letter == 's' && CALLS[i].flags != NONE;
        ADD(BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, CALLS[i].number, 0, may_be_fstat ? 4 : 1));
        if (may_be_fstat) {
            ADD(LOAD(offsetof(struct seccomp_data, args) + 8 * CALLS[i].flags));
            ADD(BPF_JUMP(BPF_JMP | BPF_JSET | BPF_K, AT_EMPTY_PATH, 0, 1));
            ADD(RETURN(SECCOMP_RET_ALLOW));
        }
        ADD(RETURN(SECCOMP_RET_TRACE | i));
    }
    ADD(RETURN(SECCOMP_RET_ALLOW));
    return prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) ||
           prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &(struct sock_fprog){size, filter});
}

/* Whether this thread has not logged the same before. Forgetting only makes the log longer. */
static int is_new(int thread, char letter, const char *text) {
    static uint64_t seen[REMEMBERED];
    uint64_t hash = (14695981039346656037u ^ ((uint64_t)thread << 8 | letter)) * 1099511628211u;
    for (; *text; text++) hash = (hash ^ (unsigned char)*text) * 1099511628211u;
    /* A short run touches few pages of the table if the table grows with use. */
    static size_t count;
    uint64_t *slot = &seen[(hash >> 32) % (count < 256 ? 512 : REMEMBERED)];
    if (*slot == hash) return 0;
    count++;
    *slot = hash;
    return 1;
}

static void log_unobservable(const char *why) {
    if (is_new(0, '!', why)) log_string('!', why);
}

/* Copies up to the end of a page at a time, since the next page may not be mapped. */
static int fetch(int thread, uint64_t address, char *into, size_t size, int is_string) {
    for (size_t done = 0; done < size;) {
        size_t part = PAGE - (address + done) % PAGE;
        if (part > size - done) part = size - done;
        struct iovec ours = {into + done, part}, theirs = {(void *)(address + done), part};
        if (process_vm_readv(thread, &ours, 1, &theirs, 1, 0) < 0) {
            if (errno != EFAULT && errno != ESRCH) log_unobservable("its memory may not be read");
            return 0;
        }
        if (is_string && memchr(into + done, 0, part)) return 1;
        done += part;
    }
    return !is_string;
}

static size_t follow(int thread, const char *name, char *into) {
    char link[64];
    snprintf(link, sizeof link, "/proc/%d/%s", thread, name);
    ssize_t size = readlink(link, into, PATH_MAX - 1);
    if (size < 0 && errno != ENOENT) log_unobservable("its entries in /proc may not be read");
    into[size < 0 ? 0 : size] = 0;
    return size < 0 ? 0 : size;
}

static int starts_with(const char *text, const char *start) { return !strncmp(text, start, strlen(start)); }

static void log_file_use(int thread, char letter, const char *path) {
    int is_device = starts_with(path, "/dev/") && !starts_with(path, "/dev/shm/");
    if (*path != '/' || is_device || starts_with(path, "/proc/") || starts_with(path, "/sys/")) return;
    if (!is_new(thread, letter, path)) return;
    struct stat file = {0};
    if (letter == 'k' && (lstat(path, &file) || !S_ISLNK(file.st_mode))) return;
    if (stat(path, &file)) file = (struct stat){0};
    if (letter == 'x' && file.st_mode & S_ISUID && file.st_uid != geteuid()) log_string('d', "");
    static char text[2 * PATH_MAX + 100];
    int size = snprintf(text, sizeof text, "%u %lld %lld %lld %s", file.st_mode, (long long)file.st_size,
                        file.st_mtim.tv_sec * 1000000000LL + file.st_mtim.tv_nsec,
                        file.st_ctim.tv_sec * 1000000000LL + file.st_ctim.tv_nsec, path);
    log_text(letter, text, size);
}

/* For each thread, the number of files that it may open before its listings count again. */
static unsigned char importing[THREADS];

static void log_path(int thread, char letter, int folder, uint64_t address) {
    char given[PATH_MAX] = "", whole[2 * PATH_MAX + 1], name[32] = "cwd";
    if (letter != 'l' && !fetch(thread, address, given, sizeof given, 1)) return;
    if (starts_with(given, MESSAGE)) {
        const char *message = given + strlen(MESSAGE);
        if (*message == 'I') importing[thread % THREADS] = 2;
        else if (*message == 'P' || is_new(thread, 0, message)) log_string(*message, message + 1);
    } else if (*given == '/') {
        log_file_use(thread, letter, given);
    } else if (*given || letter == 'l') {
        if (folder != AT_FDCWD) snprintf(name, sizeof name, "fd/%d", folder);
        size_t size = follow(thread, name, whole);
        if (*given) sprintf(whole + size, "/%s", given);
        if (size) log_file_use(thread, letter, whole);
    }
}

static char way_of_opening(uint64_t flags) {
    if (flags & O_DIRECTORY || flags & O_PATH) return 's';
    if (flags & O_TRUNC || flags & O_EXCL) return 'w';
    return (flags & O_ACCMODE) == O_RDONLY ? 'r' : (flags & O_ACCMODE) == O_RDWR ? 'u' : 'a';
}

static int read_registers(int thread, struct user_regs_struct *into) {
    return !ptrace(PTRACE_GETREGSET, thread, (void *)NT_PRSTATUS, &(struct iovec){into, sizeof *into});
}

/* The port of a socket address on the loopback interface, or 0 for any other address. */
static int loopback_port(int thread, uint64_t address) {
    struct sockaddr_in to;
    struct in6_addr host;
    if (!fetch(thread, address, (char *)&to, offsetof(struct sockaddr_in, sin_zero), 0)) return 0;
    if (to.sin_family == AF_INET) return ntohl(to.sin_addr.s_addr) >> 24 == IN_LOOPBACKNET ? ntohs(to.sin_port) : 0;
    address += offsetof(struct sockaddr_in6, sin6_addr);
    if (to.sin_family != AF_INET6 || !fetch(thread, address, (char *)&host, sizeof host, 0)) return 0;
    return IN6_IS_ADDR_LOOPBACK(&host) ? ntohs(to.sin_port) : 0;
}

/* Whether a `connect` may reach a server through a socket file, as a database's client does. If the file
 * is missing, the result depends on that. The system's services for names, logs, displays and drivers
 * are used by programs that do not depend on them. */
static int may_reach_local_server(int thread, uint64_t address) {
    static const char *const SERVICES[] = {"/nscd/", "/systemd/", "/sss/", "/winbindd/", "/dev/log", "/dbus/",
                                           "/run/user/", "/.X11-unix/", "/nvidia-", "/munge/"};
    char path[sizeof(struct sockaddr_un)];
    address += offsetof(struct sockaddr_un, sun_path);
    if (!fetch(thread, address, path, sizeof path, 1) || !*path) return 0;
    for (size_t index = 0; index < sizeof SERVICES / sizeof *SERVICES; index++)
        if (strstr(path, SERVICES[index])) return 0;
    if (*path != '/' || !access(path, F_OK)) return 1;
    log_path(thread, 's', AT_FDCWD, address);
    return 0;
}

/* A `connect` to this machine has returned. Unless it was refused, it may have reached a server. */
static void on_connected(int thread) {
    struct user_regs_struct registers;
    char port[16] = "";
    if (read_registers(thread, &registers) && (int64_t)RESULT(registers) == -ECONNREFUSED) {
        uint64_t arguments[] = ARGUMENTS(registers);
        int number = loopback_port(thread, arguments[1]);
        if (number) snprintf(port, sizeof port, "%d", number);
    }
    char letter = *port ? 'C' : 'c';
    if (is_new(thread, letter, port)) log_string(letter, port);
}

/* Returns whether the thread must stop again when the call returns. */
static int on_call(int thread) {
    unsigned long index;
    struct user_regs_struct registers;
    int needs_result = 0;
    if (ptrace(PTRACE_GETEVENTMSG, thread, 0, &index) || !read_registers(thread, &registers)) return 0;
    if (index >= COUNT) {
        log_unobservable("it is a program for another architecture");
        return 0;
    }
    const struct call *call = &CALLS[index];
    uint64_t arguments[] = ARGUMENTS(registers);
    int folder = call->folder == NONE ? AT_FDCWD : (int)arguments[call->folder];
    char letter = call->letter;
    if (letter == 'o' || letter == 'O') {
        uint64_t flags = arguments[call->flags];
        if (letter == 'O' && !fetch(thread, flags, (char *)&flags, sizeof flags, 0)) return 0;
        letter = way_of_opening(flags);
        if (importing[thread % THREADS]) importing[thread % THREADS]--;
    }
    if (letter == 'c') {
        struct sockaddr_in to = {0};
        fetch(thread, arguments[1], (char *)&to, offsetof(struct sockaddr_in, sin_addr), 0);
        int is_network = to.sin_family == AF_INET || to.sin_family == AF_INET6;
        /* Looking up a host's name asks port 53, and sorts the answers by connecting to port 0. */
        if (to.sin_family == AF_UNIX) letter = may_reach_local_server(thread, arguments[1]) ? 'c' : 'b';
        else if (!is_network || to.sin_port == htons(53) || !to.sin_port) letter = 'b';
        else if ((needs_result = loopback_port(thread, arguments[1]) != 0)) letter = 'b';
    }
    if (letter == 'l') {
        if (!importing[thread % THREADS]) log_path(thread, letter, folder, 0);
    } else if (letter == 'R') {
        log_path(thread, 'w', folder, arguments[call->path]);
        if (call->folder == NONE) log_path(thread, 'w', AT_FDCWD, arguments[1]);
        else log_path(thread, 'w', (int)arguments[2], arguments[3]);
    } else if (call->path != NONE) {
        log_path(thread, letter, folder, arguments[call->path]);
    } else if (is_new(thread, letter, "")) {
        log_string(letter, "");
    }
    return needs_result;
}

/* For a script, the program that now runs is its interpreter, which no call has named. */
static void on_new_program(int thread) {
    static char text[1 << 17];
    if (follow(thread, "exe", text)) log_file_use(thread, 'x', text);
    log_text('E', text, follow(thread, "cwd", text));
    sprintf(text, "/proc/%d/cmdline", thread);
    int words = open(text, O_RDONLY);
    ssize_t size = read(words, text, sizeof text);
    close(words);
    for (ssize_t i = 0; i < size; i++)
        if (!text[i]) text[i] = '\n';
    if (size > 0) log_text('A', text, size);
}

static int watch(int child) {
    for (int status, thread; (thread = waitpid(-1, &status, __WALL)) > 0;) {
        if (!WIFSTOPPED(status)) {
            if (thread == child) return status;
            continue;
        }
        int event = status >> 16, has_returned = WSTOPSIG(status) == (SIGTRAP | 0x80);
        long signal = WSTOPSIG(status);
        int needs_result = event == PTRACE_EVENT_SECCOMP && on_call(thread);
        if (has_returned) on_connected(thread);
        if (event == PTRACE_EVENT_EXEC) on_new_program(thread);
        if (event == PTRACE_EVENT_STOP && signal != SIGTRAP) ptrace(PTRACE_LISTEN, thread, 0, 0);
        else ptrace(needs_result ? PTRACE_SYSCALL : PTRACE_CONT, thread, 0, event || has_returned ? 0 : signal);
    }
    return W_EXITCODE(1, 0);
}

/* LD_PRELOAD cannot hold a path with a space, so the folder is named through a descriptor. */
static void ask_for_preload(char *own_path) {
    char folder[64], *value;
    const char *earlier = getenv("LD_PRELOAD");
    *strrchr(own_path, '/') = 0;
    sprintf(folder, "/proc/%d/fd/%d", getpid(), open(own_path, O_PATH | O_CLOEXEC));
    setenv(RUNTIME_VARIABLE, folder, 1);
    if (asprintf(&value, "%s %s/preload.so", earlier ? earlier : "", folder) > 0)
        setenv("LD_PRELOAD", value + !earlier, 1);
}

static int trace(char *own_path, char **program) {
    const long options = PTRACE_O_TRACESECCOMP | PTRACE_O_TRACEEXEC | PTRACE_O_TRACEFORK |
                         PTRACE_O_TRACEVFORK | PTRACE_O_TRACECLONE | PTRACE_O_TRACESYSGOOD | PTRACE_O_EXITKILL;
    sigset_t all, usual;
    int ready[2];
    char is_traced = 0;
    ask_for_preload(own_path);
    /* A signal to the whole group is the program's business. */
    sigfillset(&all);
    sigprocmask(SIG_BLOCK, &all, &usual);
    int child = pipe2(ready, O_CLOEXEC) ? -1 : fork();
    if (child == 0) {
        sigprocmask(SIG_SETMASK, &usual, 0);
        close(ready[1]);
        if (read(ready[0], &is_traced, 1) != 1) _exit(1);
        if (!is_traced || install_filter()) log_string('!', "this system does not allow ptrace or seccomp");
        become(program);
    }
    if (child < 0) {
        perror("rooflab cannot start a process");
        return 1;
    }
    is_traced = !ptrace(PTRACE_SEIZE, child, 0, options);
    (void)!write(ready[1], &is_traced, 1);
    int status = watch(child);
    if (WIFEXITED(status)) return WEXITSTATUS(status);
    setrlimit(RLIMIT_CORE, &(struct rlimit){0, 0});
    signal(WTERMSIG(status), SIG_DFL);
    sigdelset(&all, WTERMSIG(status));
    sigprocmask(SIG_SETMASK, &all, 0);
    raise(WTERMSIG(status));
    return 1;
}

#else

static int trace(char *own_path, char **program) {
    (void)own_path;
    log_string('!', "programs are traced on x86-64 and 64-bit Arm only");
    become(program);
    return 1;
}

#endif

int main(int argc, char **argv) {
    if (argc < 4 || (log_file = open(argv[1], O_WRONLY | O_APPEND | O_CLOEXEC)) < 0) {
        perror("usage: tracer LOG SKIPPED PROGRAM ARGUMENT...");
        return 2;
    }
    skipped = argv[2];
    return trace(argv[0], argv + 3);
}
