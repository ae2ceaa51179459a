// Swaps the loops: memory is read in order, and the adds of a row are independent, so they vectorise.
#include <stdint.h>

void column_sums(int64_t n, const REAL *restrict A, REAL *restrict sums) {
    for (int64_t j = 0; j < n; j++) sums[j] = 0;
    for (int64_t i = 0; i < n; i++)
        for (int64_t j = 0; j < n; j++) sums[j] += A[i * n + j];
}
