#include <stdint.h>

void twice(int64_t n, const double *x, double *y);
