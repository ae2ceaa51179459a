// Each function does a known number of FLOPs in a way that is hard on a binary translator.
#include <csetjmp>
#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <dlfcn.h>
#include <spawn.h>
#include <stdexcept>
#include <string>
#include <sys/mman.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <thread>
#include <unistd.h>

#define COUNTED extern "C" __attribute__((noinline))
#define ADD(n) for (long i = 0; i < (n); i++) asm volatile("addsd %0, %0" : "+x"(sum))

COUNTED void in_threads() { double sum = 0; ADD(1001); }
COUNTED void in_fork() { double sum = 0; ADD(2002); }
COUNTED void in_spawned() { double sum = 0; ADD(3003); }
COUNTED void before_exec() { double sum = 0; ADD(4004); }
COUNTED void before_kill() { double sum = 0; ADD(5005); }
COUNTED void throws(int n) { double sum = 0; ADD(7); if (n % 2) throw std::runtime_error("odd"); ADD(100); }
COUNTED void under_signals() { double sum = 0; ADD(20000000); }

COUNTED int switches(int n) {
    double sum = 0;
    switch (n % 6) {
    case 0: ADD(1); return 3;
    case 1: ADD(2); return rand();
    case 2: ADD(3); return n * n;
    case 3: ADD(4); return n / 3;
    case 4: ADD(5); return getpid() > 0;
    default: return 0;
    }
}

// The carry and a value below the stack pointer must survive the counters between the blocks.
COUNTED long keeps_flags(long n) {
    long total = 0;
    asm volatile("sub $256, %%rsp; movq $41, -8(%%rsp); stc\n"
                 "1: jmp 2f\n 2: adc $0, %0; stc; loop 1b; add -8(%%rsp), %0; add $256, %%rsp"
                 : "+r"(total), "+c"(n) : : "cc", "memory");
    return total;
}

static volatile int ticks;
static sigjmp_buf back;

static double run_generated(unsigned char *page, int additions, int is_writable) {
    mprotect(page, 4096, PROT_READ | PROT_WRITE | (is_writable ? PROT_EXEC : 0));
    for (int i = 0; i < additions; i++) memcpy(page + 4 * i, "\xf2\x0f\x58\xc0\xc3", 5);
    if (!is_writable) mprotect(page, 4096, PROT_READ | PROT_EXEC);
    return ((double (*)(double))page)(1);
}

int main(int argc, char **argv) {
    std::string mode = argv[1];
    if (mode == "spawned") return in_spawned(), 0;
    if (mode == "escapes") {
        signal(SIGUSR1, [](int) { siglongjmp(back, 1); });
        if (!sigsetjmp(back, 1)) raise(SIGUSR1);
        return 0;
    }
    for (int round = 0; round < 20; round++) {
        std::thread one(in_threads), two(in_threads);
        one.join(), two.join();
    }
    if (!fork()) in_fork(), _exit(0);
    if (!fork()) before_exec(), execl("/proc/self/exe", argv[0], "spawned", nullptr);
    pid_t child;
    char *words[] = {argv[0], (char *)"spawned", nullptr};
    posix_spawn(&child, argv[0], nullptr, nullptr, words, environ);
    if (mode != "static" && !fork()) before_kill(), raise(SIGKILL);
    while (wait(nullptr) > 0) continue;

    long sum = keeps_flags(1000);
    for (int n = 0; n < 600; n++) {
        sum += switches(n);
        try { throws(n); } catch (const std::runtime_error &) { sum++; }
    }
    signal(SIGALRM, [](int) { ticks = 1; });
    itimerval often = {{0, 200}, {0, 200}}, never = {};
    setitimer(ITIMER_REAL, &often, nullptr);
    under_signals();
    setitimer(ITIMER_REAL, &never, nullptr);

    auto *page = (unsigned char *)mmap(nullptr, 4096, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    printf("%ld %d %g", sum, ticks, run_generated(page, 3, 0));
    printf(" %g", run_generated(page, 5, 0));
    printf(" %g", run_generated(page, 2, 1));
    memcpy(page, "\xf2\x0f\x58\xc0\xc3", 5);
    printf(" %g", ((double (*)(double))page)(1));
    for (int i = 2; i < argc; i++) {  // The libraries come to the same address, one after the other.
        void *library = dlopen(argv[i], RTLD_NOW);
        printf(" %g", ((double (*)(double))dlsym(library, "plugin"))(3));
        dlclose(library);
    }
    char own[4096] = "";
    printf(" %s\n", readlink("/proc/self/exe", own, sizeof own - 1) > 0 ? own : "");
    return 7;
}
