// Takes TILE rows through all planes before the next TILE. Three strips fit in a cache where three
// planes do not, so the layer condition holds again. The price is the rows at a strip's edges.
#include "row.h"

void stencil(int64_t n, int64_t nz, const REAL *u, REAL *v) {
#pragma omp parallel for collapse(2) schedule(static)
    for (int64_t first = 1; first < n - 1; first += TILE)
        for (int64_t k = 1; k < nz - 1; k++)
            for (int64_t j = first; j < first + TILE && j < n - 1; j++)
                update_row(n, u + (k * n + j) * n, v + (k * n + j) * n);
}
