// Loads only. With one running sum each add would wait for the last, so there are many.
#include <stdint.h>

enum { LANES = 256 / sizeof(REAL) };

REAL dot(int64_t n, const REAL *restrict x, const REAL *restrict y) {
    REAL sum = 0;
#pragma omp parallel reduction(+ : sum)
    {
        REAL lanes[LANES] = {0};
#pragma omp for schedule(static) nowait
        for (int64_t block = 0; block < n / LANES; block++)
            for (int j = 0; j < LANES; j++) lanes[j] += x[block * LANES + j] * y[block * LANES + j];
        for (int j = 0; j < LANES; j++) sum += lanes[j];
    }
    for (int64_t i = n / LANES * LANES; i < n; i++) sum += x[i] * y[i];
    return sum;
}
