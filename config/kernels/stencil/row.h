#include <stdint.h>

// One row of the sweep: the sum of the six neighbours, less six times the centre.
static inline void update_row(int64_t n, const REAL *restrict u, REAL *restrict v) {
    for (int64_t i = 1; i < n - 1; i++)
        v[i] = (u[i - 1] + u[i + 1]) + (u[i - n] + u[i + n]) + (u[i - n * n] + u[i + n * n]) - 6 * u[i];
}
