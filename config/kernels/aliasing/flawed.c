// For all that the compiler knows, a store to u, v or w changes one of the other five arrays. It
// would test a few pairs at run time, but twelve are too many, and the loop stays scalar.
#include <stdint.h>

void add_map(int64_t n, const REAL *M, const REAL *x, const REAL *y, const REAL *z, REAL *u, REAL *v, REAL *w) {
    REAL a = M[0], b = M[1], c = M[2], d = M[3], e = M[4], f = M[5], g = M[6], h = M[7], k = M[8];
    for (int64_t i = 0; i < n; i++) {
        REAL p = x[i], q = y[i], r = z[i];
        u[i] = u[i] + a * p + b * q + c * r;
        v[i] = v[i] + d * p + e * q + f * r;
        w[i] = w[i] + g * p + h * q + k * r;
    }
}
