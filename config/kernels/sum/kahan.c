// Carries what each add rounded away into the next. The error hardly depends on n, at four
// dependent operations a term. In algebra `lost` is zero, so -ffast-math may remove it.
#include <stdint.h>

REAL sum(int64_t n, const REAL *x) {
    REAL total = 0, lost = 0;
    for (int64_t i = 0; i < n; i++) {
        REAL term = x[i] - lost;
        REAL next = total + term;
        REAL added = next - total;
        lost = added - term;
        total = next;
    }
    return total;
}
