// Kernel Tuner has a C kernel time itself, and return milliseconds.
#include <time.h>

float add(double *c, const double *a, const double *b, int n) {
    struct timespec start, end;
    clock_gettime(CLOCK_MONOTONIC, &start);
    for (int i = 0; i < n; i++) c[i] = a[i] + b[i];
    clock_gettime(CLOCK_MONOTONIC, &end);
    return 1e3f * (end.tv_sec - start.tv_sec) + 1e-6f * (end.tv_nsec - start.tv_nsec);
}
