// Swaps the inner loops. B and C are read along their rows and the adds are independent, so the
// compiler vectorises them. All of B still passes through the cache for every row of C.
#include <stdint.h>

void matmul(int64_t n, const REAL *restrict A, const REAL *restrict B, REAL *restrict C) {
    for (int64_t i = 0; i < n; i++) {
        REAL *row = C + i * n;
        for (int64_t j = 0; j < n; j++) row[j] = 0;
        for (int64_t k = 0; k < n; k++)
            for (int64_t j = 0; j < n; j++) row[j] += A[i * n + k] * B[k * n + j];
    }
}
