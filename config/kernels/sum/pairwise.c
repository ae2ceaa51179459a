// Sums each half, then adds the two. A term passes through log n roundings, not n, for the same
// number of adds.
#include <stdint.h>

REAL sum(int64_t n, const REAL *x) {
    if (n > 32) return sum(n / 2, x) + sum(n - n / 2, x + n / 2);
    REAL total = 0;
    for (int64_t i = 0; i < n; i++) total += x[i];
    return total;
}
