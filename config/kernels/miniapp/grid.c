// Three loops over the grid. The bytes are those of main memory, when the grid outgrows the caches.
#include "miniapp.h"

// 6 FLOPs and 24 bytes a cell: u is read, and v is read into the cache before it is written.
void diffuse(long rows, long n, const double *restrict u, double *restrict v) {
#pragma omp parallel for schedule(static)
    for (long j = 1; j <= rows; j++)
        for (long i = j * n + 1; i < (j + 1) * n - 1; i++)
            v[i] = 0.6 * u[i] + 0.1 * ((u[i - 1] + u[i + 1]) + (u[i - n] + u[i + n]));
}

// 3 FLOPs and 24 bytes a cell: both arrays are read, and u is written.
void relax(long cells, const double *restrict v, double *restrict u) {
#pragma omp parallel for schedule(static)
    for (long i = 0; i < cells; i++)
        u[i] = 0.25 * u[i] + 0.75 * v[i];
}

// 2 FLOPs and 8 bytes a cell. Only one thread runs it, and each step waits for the one before.
double checksum(long cells, const double *u) {
    double sum = 0;
    for (long i = 0; i < cells; i++)
        sum = 0.999 * sum + u[i];
    return sum;
}
