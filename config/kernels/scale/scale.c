// Copy with a multiplication, which is free while memory is the limit.
#include <stdint.h>

void scale(int64_t n, REAL s, const REAL *restrict a, REAL *restrict b) {
#pragma omp parallel for simd schedule(static)
    for (int64_t i = 0; i < n; i++) b[i] = s * a[i];
}
