// The temporary array is kept from one call to the next.
#include <stdint.h>
#include <stdlib.h>

void system_time(int64_t n, const REAL *restrict x, REAL *restrict y) {
    static REAL *squares;
    static int64_t capacity;
    if (capacity < n) squares = realloc(squares, (capacity = n) * sizeof *x);
    for (int64_t i = 0; i < n; i++) squares[i] = x[i] * x[i];
    for (int64_t i = 0; i < n; i++) y[i] = squares[i] + squares[n - 1 - i];
}
