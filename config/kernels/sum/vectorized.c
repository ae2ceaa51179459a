// Many running sums side by side. They fill the vector units, and each takes only a part of the
// terms, so this is more accurate than one sum as well as faster.
#include <stdint.h>

enum { LANES = 256 / sizeof(REAL) };

REAL sum(int64_t n, const REAL *x) {
    REAL lanes[LANES] = {0}, total = 0;
    int64_t i = 0;
    for (; i + LANES <= n; i += LANES)
        for (int j = 0; j < LANES; j++) lanes[j] += x[i + j];
    for (int j = 0; i + j < n; j++) lanes[j] += x[i + j];
    for (int j = 0; j < LANES; j++) total += lanes[j];
    return total;
}
