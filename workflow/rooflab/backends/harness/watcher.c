/* Starts a program that waits for rooflab before each call that could change a file.
 *
 *     watcher SOCKET PROGRAM ARGUMENT...
 *
 * It sends the names and numbers of those calls to the descriptor SOCKET, with the descriptor on
 * which Linux reports them (see seccomp_unotify(2)). Where Linux cannot do that, it sends nothing,
 * and starts the program all the same. Unlike tracer.c it does not use ptrace, so a profiler can. */
#define _GNU_SOURCE
#include <fcntl.h>
#include <linux/audit.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <stddef.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <unistd.h>

#if defined __x86_64__
#define ARCHITECTURE AUDIT_ARCH_X86_64
#elif defined __aarch64__
#define ARCHITECTURE AUDIT_ARCH_AARCH64
#endif

#if defined ARCHITECTURE && defined SECCOMP_USER_NOTIF_FLAG_CONTINUE

/* `flags` is the argument that says whether a file is opened for writing, or 0. */
#define CALL(name, flags) {#name, SYS_##name, flags}
static const struct {
    const char *name;
    unsigned number, flags;
} CALLS[] = {
#ifdef SYS_open
    CALL(open, 1), CALL(creat, 0), CALL(unlink, 0), CALL(rename, 0), CALL(mkdir, 0),
    CALL(rmdir, 0), CALL(link, 0), CALL(symlink, 0), CALL(mknod, 0),
#endif
#ifdef SYS_openat2
    CALL(openat2, 0),
#endif
    CALL(openat, 2), CALL(truncate, 0), CALL(unlinkat, 0), CALL(renameat, 0), CALL(renameat2, 0),
    CALL(mkdirat, 0), CALL(linkat, 0), CALL(symlinkat, 0), CALL(mknodat, 0),
};
enum { COUNT = sizeof CALLS / sizeof *CALLS, WAIT_KILLABLE = 1 << 5 };

#define ADD(instruction) (code[length++] = (struct sock_filter)instruction)
#define LOAD(field) BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, field))
#define RETURN(action) BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_##action)
#define IF(test, value, yes, no) BPF_JUMP(BPF_JMP | test | BPF_K, value, yes, no)

static int install_filter(void) {
    struct sock_filter code[5 * COUNT + 5];
    unsigned short length = 0;
    ADD(LOAD(arch));
    ADD(IF(BPF_JEQ, ARCHITECTURE, 1, 0));
    ADD(RETURN(ALLOW));
    ADD(LOAD(nr));
    for (int i = 0; i < COUNT; i++) {
        ADD(IF(BPF_JEQ, CALLS[i].number, 0, CALLS[i].flags ? 4 : 1));
        if (CALLS[i].flags) {
            ADD(LOAD(args[CALLS[i].flags]));
            ADD(IF(BPF_JSET, O_WRONLY | O_RDWR | O_CREAT | O_TRUNC, 1, 0));
            ADD(RETURN(ALLOW));
        }
        ADD(RETURN(USER_NOTIF));
    }
    ADD(RETURN(ALLOW));
    struct sock_fprog program = {length, code};
    /* Without SPEC_ALLOW, older kernels turn off speculative store bypass, which slows the program. */
    unsigned flags = SECCOMP_FILTER_FLAG_NEW_LISTENER | SECCOMP_FILTER_FLAG_SPEC_ALLOW;
    prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0);
    int listener = syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, flags | WAIT_KILLABLE, &program);
    return listener >= 0 ? listener : syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, flags, &program);
}

static void watch(int socket) {
    int listener = install_filter();
    if (listener < 0) return;
    char text[32 * COUNT], *end = text;
    for (int i = 0; i < COUNT; i++) end += sprintf(end, "%u %s\n", CALLS[i].number, CALLS[i].name);
    _Alignas(struct cmsghdr) char control[CMSG_SPACE(sizeof listener)] = {0};
    struct msghdr message = {.msg_iov = &(struct iovec){text, end - text}, .msg_iovlen = 1,
                             .msg_control = control, .msg_controllen = sizeof control};
    struct cmsghdr *header = CMSG_FIRSTHDR(&message);
    header->cmsg_len = CMSG_LEN(sizeof listener);
    header->cmsg_level = SOL_SOCKET;
    header->cmsg_type = SCM_RIGHTS;
    memcpy(CMSG_DATA(header), &listener, sizeof listener);
    if (sendmsg(socket, &message, 0) < 0) exit(127);
    close(listener);
}

#else
static void watch(int socket) { (void)socket; }
#endif

int main(int count, char **words) {
    if (count < 3) return 127;
    watch(atoi(words[1]));
    close(atoi(words[1]));
    execv(words[2], words + 2);
    perror(words[2]);
    return 127;
}
