// Both loops are parallel.
#include "../chains.h"

void poor_scaling(int64_t rows, int64_t terms, const REAL *c, const REAL *x, REAL *y, REAL *z) {
#pragma omp parallel for
    for (int64_t row = 0; row < rows; row++)
        horner(terms, c, (const vector *)x + row * ROW_VECTORS, (vector *)y + row * ROW_VECTORS);
#pragma omp parallel for
    for (int64_t row = 0; row < rows; row++)
        horner(terms / 4, c + terms, (const vector *)x + row * ROW_VECTORS, (vector *)z + row * ROW_VECTORS);
}
