// The mean of the squares less the square of the mean. It reads the data once, but subtracts two
// large numbers that are nearly equal: the error grows as mean² / variance.
#include <stdint.h>

REAL variance(int64_t n, const REAL *x) {
    REAL sum = 0, squares = 0;
    for (int64_t i = 0; i < n; i++) {
        sum += x[i];
        squares += x[i] * x[i];
    }
    REAL mean = sum / n;
    return squares / n - mean * mean;
}
