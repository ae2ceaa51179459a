// The triad in place. The lines that it writes were read anyway, so it moves no byte for nothing.
#include <stdint.h>

void daxpy(int64_t n, REAL a, const REAL *restrict x, REAL *restrict y) {
#pragma omp parallel for simd schedule(static)
    for (int64_t i = 0; i < n; i++) y[i] += a * x[i];
}
