// The threads take the rows in turn, so each gets long and short ones alike.
#include "../chains.h"

void load_imbalance(int64_t rows, const int64_t *terms, const REAL *c, const REAL *x, REAL *y) {
#pragma omp parallel for schedule(static, 1)
    for (int64_t row = 0; row < rows; row++)
        horner(terms[row], c, (const vector *)x + row * ROW_VECTORS, (vector *)y + row * ROW_VECTORS);
}
