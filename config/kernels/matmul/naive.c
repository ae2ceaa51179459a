// The definition. B is read down its columns, a cache line for each element, and every add waits
// for the one before.
#include <stdint.h>

void matmul(int64_t n, const REAL *A, const REAL *B, REAL *C) {
    for (int64_t i = 0; i < n; i++)
        for (int64_t j = 0; j < n; j++) {
            REAL dot = 0;
            for (int64_t k = 0; k < n; k++) dot += A[i * n + k] * B[k * n + j];
            C[i * n + j] = dot;
        }
}
