#include <omp.h>
#include <stdint.h>

void false_sharing(int64_t n, const int32_t *digits, int32_t *counts) {
    int threads = omp_get_max_threads();
    _Alignas(128) int32_t own[threads][SPACING];
    for (int t = 0; t < threads; t++)
        for (int k = 0; k < 4; k++) own[t][k] = 0;
#pragma omp parallel
    {
        int32_t *mine = own[omp_get_thread_num()];
#pragma omp for
        for (int64_t i = 0; i < n; i++) mine[digits[i] & 3]++;
    }
    for (int k = 0; k < 4; k++) {
        counts[k] = 0;
        for (int t = 0; t < threads; t++) counts[k] += own[t][k];
    }
}
