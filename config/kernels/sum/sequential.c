// One running sum. Each add waits for the last, and rounds at the size of the whole sum so far:
// the error grows with n, and once a term is below half an ulp of the sum it is lost altogether.
#include <stdint.h>

REAL sum(int64_t n, const REAL *x) {
    REAL total = 0;
    for (int64_t i = 0; i < n; i++) total += x[i];
    return total;
}
