// Finds the mean first, and subtracts it before squaring. That reads the data twice, but nothing
// large is left to cancel.
#include <stdint.h>

REAL variance(int64_t n, const REAL *x) {
    REAL sum = 0, squares = 0;
    for (int64_t i = 0; i < n; i++) sum += x[i];
    REAL mean = sum / n;
    for (int64_t i = 0; i < n; i++) squares += (x[i] - mean) * (x[i] - mean);
    return squares / n;
}
