#include <stdint.h>

void matmul(int64_t n, const REAL *A, const REAL *B, REAL *C) {
    /* Begin. */
    for (int64_t i = 0; i < n * n; i++) C[i] = 0;
    for (int64_t i = 0; i < n; i++)
        for (int64_t k = 0; k < n; k++)
            for (int64_t j = 0; j < n; j++) C[i * n + j] += A[i * n + k] * B[k * n + j];
    /* End. */
}
