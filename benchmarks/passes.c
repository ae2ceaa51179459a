// The same pass over a vector, PASSES times, so that the work is known exactly.
#include <stdint.h>

void passes(int64_t n, const REAL *restrict x, REAL *restrict y) {
    for (volatile int pass = 0; pass < PASSES; pass++) {
        for (int64_t i = 0; i < n; i++) y[i] = x[i] * x[i] + 1;
        __asm__ volatile("" ::: "memory");
    }
}
