// Works through B in blocks of TILE rows, which stay in a near cache while every row of C uses
// them. Four rows of B are added at a time, so C is loaded and stored a quarter as often.
#include <stdint.h>

void matmul(int64_t n, const REAL *restrict A, const REAL *restrict B, REAL *restrict C) {
    for (int64_t i = 0; i < n * n; i++) C[i] = 0;
    for (int64_t first = 0; first < n; first += TILE) {
        int64_t end = first + TILE < n ? first + TILE : n;
        for (int64_t i = 0; i < n; i++) {
            const REAL *a = A + i * n;
            REAL *row = C + i * n;
            int64_t k = first;
            for (; k + 4 <= end; k += 4) {
                const REAL *b = B + k * n;
                for (int64_t j = 0; j < n; j++)
                    row[j] = row[j] + a[k] * b[j] + a[k + 1] * b[n + j] + a[k + 2] * b[2 * n + j] + a[k + 3] * b[3 * n + j];
            }
            for (; k < end; k++)
                for (int64_t j = 0; j < n; j++) row[j] += a[k] * B[k * n + j];
        }
    }
}
