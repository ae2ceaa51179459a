// The STREAM triad. The cache also reads each line of c before it is overwritten, which is not charged.
#include <stdint.h>

void triad(int64_t n, REAL s, const REAL *restrict a, const REAL *restrict b, REAL *restrict c) {
#pragma omp parallel for simd schedule(static)
    for (int64_t i = 0; i < n; i++) c[i] = a[i] + s * b[i];
}
