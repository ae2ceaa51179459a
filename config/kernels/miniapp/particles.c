#include "miniapp.h"

// 8 FLOPs a pair, on data that stays in the caches. Particle i meets the i particles before it,
// so the last thread of the last rank has the most work, and the others wait for it. The
// compiler may not reorder the sum, so the loop stays scalar.
double pair_energy(long first, long last, const double *x, const double *y) {
    double energy = 0;
#pragma omp parallel for schedule(static) reduction(+ : energy)
    for (long i = first; i < last; i++)
        for (long j = 0; j < i; j++) {
            double dx = x[i] - x[j], dy = y[i] - y[j];
            energy += 1 / (dx * dx + dy * dy + 0.01);
        }
    return energy;
}
