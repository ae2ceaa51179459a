// The same powers, by multiplication.
#include <stdint.h>

void library_calls(int64_t n, const REAL *restrict x, REAL *restrict y) {
    for (int64_t i = 0; i < n; i++) {
        REAL square = x[i] * x[i], cube = square * x[i];
        y[i] = cube + cube * square;
    }
}
