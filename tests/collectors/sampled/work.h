#include <time.h>

/* Work is measured in CPU time, so that its shares hold on a busy machine too. */
static inline double cpu_seconds(void) {
    struct timespec time;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &time);
    return time.tv_sec + 1e-9 * time.tv_nsec;
}

#define FOR_SECONDS(seconds) for (double end = cpu_seconds() + (seconds); cpu_seconds() < end;)
#define APART __attribute__((noinline))

static volatile double sink = 1;

#define DIVIDE() for (int i = 0; i < 50000; i++) sink = 3 / sink
