// Walks down each column: every load is a row away from the last, and each add waits for one.
#include <stdint.h>

void column_sums(int64_t n, const REAL *A, REAL *sums) {
    for (int64_t j = 0; j < n; j++) {
        REAL sum = 0;
        for (int64_t i = 0; i < n; i++) sum += A[i * n + j];
        sums[j] = sum;
    }
}
