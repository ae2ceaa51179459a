// The echo is below the smallest normal number. Many CPUs multiply such numbers slowly.
#include <float.h>
#include <stdint.h>

REAL strength = (sizeof(REAL) == 4 ? FLT_MIN : DBL_MIN) / 16;

void denormals(int64_t n, const REAL *restrict x, REAL *restrict y) {
    REAL start = strength;
    for (int64_t i = 0; i < n; i++) {
        REAL echo = start * x[i];
        for (int k = 0; k < 15; k++) echo *= (REAL)0.999;
        y[i] = x[i] + echo;
    }
}
