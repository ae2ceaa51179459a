// The matrix streams through once, but x is gathered. In a narrow band the part of x in use stays
// in cache; in a wide one most of each line that is fetched goes unused.
#include <stdint.h>

void spmv(int64_t n, const int32_t *starts, const int32_t *columns, const REAL *values, const REAL *x, REAL *y) {
#pragma omp parallel for schedule(static)
    for (int64_t row = 0; row < n; row++) {
        REAL sum = 0;
        for (int32_t at = starts[row]; at < starts[row + 1]; at++) sum += values[at] * x[columns[at]];
        y[row] = sum;
    }
}
