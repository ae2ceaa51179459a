// The loop calls a function through a pointer, as code with callbacks or virtual methods does. The
// compiler cannot look inside it, so it handles one value at a time.
#include <stdint.h>

static REAL polynomial(REAL x) { return (((((7 * x + 6) * x + 5) * x + 4) * x + 3) * x + 2) * x + 1; }
REAL (*function)(REAL) = polynomial;

void not_vectorized(int64_t n, const REAL *restrict x, REAL *restrict y) {
    for (int64_t i = 0; i < n; i++) y[i] = function(x[i]);
}
