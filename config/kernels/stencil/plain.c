// Plane after plane. A value is used for three planes, and comes from a near cache the second and
// third time only while three planes fit in it: the layer condition.
#include "row.h"

void stencil(int64_t n, int64_t nz, const REAL *u, REAL *v) {
#pragma omp parallel for schedule(static)
    for (int64_t k = 1; k < nz - 1; k++)
        for (int64_t j = 1; j < n - 1; j++) update_row(n, u + (k * n + j) * n, v + (k * n + j) * n);
}
