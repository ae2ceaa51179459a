// add_map() stands in a file of its own, as a library's would, and cannot see how it is called.
#include <stdint.h>

void add_map(int64_t n, const REAL *M, const REAL *x, const REAL *y, const REAL *z, REAL *u, REAL *v, REAL *w);

void aliasing(int64_t n, int64_t maps, const REAL *M, const REAL *points, REAL *blend) {
    for (int64_t i = 0; i < 3 * n; i++) blend[i] = 0;
    for (int64_t map = 0; map < maps; map++)
        add_map(n, M + 9 * map, points, points + n, points + 2 * n, blend, blend + n, blend + 2 * n);
}
