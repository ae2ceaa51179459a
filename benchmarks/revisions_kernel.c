/* The time is proportional to PASSES. NUMBER changes the binary, and nothing that runs. */
#include <stdint.h>

const int commit_number = NUMBER;

void relax(int64_t n, const double *x, double *y) {
    for (int pass = 0; pass < PASSES; pass++) {
        for (int64_t i = 0; i < n; i++) y[i] = 0.5 * x[i];
        __asm__ volatile("" ::: "memory");
    }
}
