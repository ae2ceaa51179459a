// pow() takes a logarithm and an exponential, even for a small whole exponent.
#include <math.h>
#include <stdint.h>

void library_calls(int64_t n, const REAL *restrict x, REAL *restrict y) {
    for (int64_t i = 0; i < n; i++) y[i] = pow(x[i], 3) + pow(x[i], 5);
}
