/* Reads the clock for two seconds, and prints the share of them in which it did not run. That shows
 * the time that a sampler takes away more precisely than a ratio of wall times can. */
#include <stdio.h>
#include <time.h>

static double now(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return time.tv_sec + 1e-9 * time.tv_nsec;
}

int main(void) {
    double start = now(), last = start, lost = 0;
    for (double time; (time = now()) < start + 2; last = time)
        if (time - last > 1e-6) lost += time - last;
    printf("%f\n", lost / 2);
    return 0;
}
