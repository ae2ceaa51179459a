// Two loads and one store an element.
#include <stdint.h>

void add(int64_t n, const REAL *restrict a, const REAL *restrict b, REAL *restrict c) {
#pragma omp parallel for simd schedule(static)
    for (int64_t i = 0; i < n; i++) c[i] = a[i] + b[i];
}
