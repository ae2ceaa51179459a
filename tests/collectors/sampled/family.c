/* Each way in which a program can run code, for a known time. Its argument is plugin.c's library. */
#include <dlfcn.h>
#include <pthread.h>
#include <signal.h>
#include <sys/wait.h>
#include <unistd.h>

#include "work.h"

APART void work(double seconds) { FOR_SECONDS(seconds) DIVIDE(); }

APART void on_signal(int number) { work(0.1), sink = number; }

APART void *in_thread(void *unused) { return work(0.1), sink = 1, unused; }

APART void in_child(void) { work(0.1), sink = 1; }

APART void after_exec(void) { work(0.1), sink = 1; }

APART void recurse(int depth) { depth ? recurse(depth - 1) : work(0.1), sink = 1; }

APART void large_frame(int size) {
    volatile char room[size];
    room[0] = 1, work(0.3), sink = room[0];
}

int main(int count, char **words) {
    pthread_t thread;
    if (count == 1) return after_exec(), 0;
    signal(SIGUSR1, on_signal);
    raise(SIGUSR1);
    pthread_create(&thread, 0, in_thread, 0);
    pthread_join(thread, 0);
    if (!fork()) in_child(), execl(words[0], words[0], (char *)0);
    wait(0);
    recurse(100);
    ((void (*)(double))dlsym(dlopen(words[1], RTLD_NOW), "work"))(0.2);
    usleep(100000);
    large_frame(count << 16);
    return 0;
}
