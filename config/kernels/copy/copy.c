// One load and one store an element. -fno-builtin keeps it a loop, and not a call of memcpy.
#include <stdint.h>

void copy(int64_t n, const REAL *restrict a, REAL *restrict b) {
#pragma omp parallel for simd schedule(static)
    for (int64_t i = 0; i < n; i++) b[i] = a[i];
}
