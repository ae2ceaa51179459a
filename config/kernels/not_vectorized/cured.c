// The function is called by its name, so the compiler inlines it and vectorizes the loop.
#include <stdint.h>

static REAL polynomial(REAL x) { return (((((7 * x + 6) * x + 5) * x + 4) * x + 3) * x + 2) * x + 1; }

void not_vectorized(int64_t n, const REAL *restrict x, REAL *restrict y) {
    for (int64_t i = 0; i < n; i++) y[i] = polynomial(x[i]);
}
