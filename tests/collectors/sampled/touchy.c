/* It fails if a system call is interrupted, or if its own signals and timers are disturbed. */
#include <errno.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/time.h>
#include <unistd.h>

#include "work.h"

static volatile sig_atomic_t ticks, signals;

static void count(int number) { number == SIGPROF ? ticks++ : signals++; }

static void require(int holds, const char *what) {
    if (!holds) perror(what), exit(1);
}

int main(void) {
    static char block[1 << 20];
    int ends[2], raised = 0;
    require(!pipe(ends), "pipe");
    if (!fork()) {
        for (close(ends[1]); read(ends[0], block, sizeof block) > 0;) continue;
        return 0;
    }
#if defined(__x86_64__)
    FOR_SECONDS(0.3) require(write(ends[1], block, sizeof block) == sizeof block, "write");
    sigset_t none;
    sigemptyset(&none);
    FOR_SECONDS(0.1) require(sigtimedwait(&none, 0, &(struct timespec){0, 1000}) && errno == EAGAIN, "wait");
#endif
    signal(SIGPROF, count), signal(SIGUSR1, count);
    setitimer(ITIMER_PROF, &(struct itimerval){{0, 5000}, {0, 5000}}, 0);
    FOR_SECONDS(0.15) raise(SIGUSR1), raised++;
    require(ticks > 5 && signals == raised, "signals");
    return 0;
}
