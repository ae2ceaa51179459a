/* Kernels that were written without a look at the diagnosis's code, and run after it was frozen. */
#include <math.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#ifdef _OPENMP
#include <omp.h>
#endif

/* An exponential moving average: each value needs the one before. */
void smooth(int64_t n, const REAL *restrict x, REAL *restrict y) {
    REAL level = 0;
    for (int64_t i = 0; i < n; i++) y[i] = level = 0.9 * level + 0.1 * x[i];
}

/* The total is stored in every iteration, since it might be one of the inputs. */
void weighted_rows(int64_t n, const REAL *A, const REAL *x, REAL *y) {
    for (int64_t j = 0; j < n; j++) y[j] = 0;
    for (int64_t i = 0; i < n; i += 4)
        for (int64_t j = 0; j < n; j++) {
            y[j] += A[i * n + j] * x[i];
            y[j] += A[(i + 1) * n + j] * x[i + 1];
            y[j] += A[(i + 2) * n + j] * x[i + 2];
            y[j] += A[(i + 3) * n + j] * x[i + 3];
        }
}

/* Built without the vectorizer. */
void blend(int64_t n, const REAL *restrict x, const REAL *restrict z, REAL *restrict y) {
    for (int64_t i = 0; i < n; i++) {
        REAL t = x[i] * x[i] * (3 - 2 * x[i]);
        y[i] = t * z[i] + (1 - t) * x[i] + 0.25 * z[i] * z[i];
    }
}

void harmonic_means(int64_t n, const REAL *restrict x, const REAL *restrict z, REAL *restrict y) {
    for (int64_t i = 0; i < n; i++) y[i] = 2 / (1 / (2 + x[i]) + 1 / (2 + z[i]));
}

void softplus(int64_t n, const REAL *restrict x, REAL *restrict y) {
    for (int64_t i = 0; i < n; i++) y[i] = log1p(exp(x[i]));
}

/* Half of the values pass, in no pattern. */
void split_by_sign(int64_t n, const REAL *restrict x, REAL *restrict y) {
    int64_t low = 0, high = n - 1;
    for (int64_t i = 0; i < n; i++) {
        if (x[i] < 0) y[low++] = 3 * x[i];
        else y[high--] = x[i] + 1;
    }
}

/* The empty statement keeps the compiler from removing the branch. */
void interleave_smaller(int64_t n, const REAL *restrict x, const REAL *restrict z, REAL *restrict y) {
    for (int64_t i = 0; i < n; i++) {
        if (x[i] < z[i]) y[i] = x[i];
        else {
            __asm__ volatile("");
            y[i] = x[i] - z[i];
        }
    }
}

/* A signal that has decayed below the normal range. */
void fading_echo(int64_t n, const REAL *restrict x, REAL *restrict y) {
    for (int64_t i = 0; i < n; i++) {
        REAL faint = x[i] * 1e-300 * 1e-12;
        y[i] = x[i] + faint * 0.7 * (x[i] * 0.5);
    }
}

/* Its scratch array comes from the operating system in every call. */
void with_scratch(int64_t n, const REAL *restrict x, REAL *restrict y) {
    REAL *volatile held = malloc(64 << 20), *scratch = held;
    for (int64_t i = 0; i < n; i++) scratch[i * 512] = 2 * x[i];
    for (int64_t i = 0; i < n; i++) y[i] = scratch[(n - 1 - i) * 512];
    free(scratch);
}

/* Only one field of each record of 16 is used. */
REAL total_mass(int64_t n, const REAL *restrict records) {
    REAL sums[4] = {0};
    for (int64_t i = 0; i < n; i += 4)
        for (int k = 0; k < 4; k++) sums[k] += records[16 * (i + k)];
    return sums[0] + sums[1] + sums[2] + sums[3];
}

/* Follows the parents of a forest whose nodes lie at random. */
REAL walk_to_root(int64_t n, const int32_t *restrict index, const REAL *restrict x) {
    REAL sum = 0;
    for (int64_t step = 0, node = 0; step < n / 128; step++) sum += x[node = index[node]];
    return sum;
}

/* Twenty-four rows, each 4 KiB after the last, compete for one set of L1. */
void sum_planes(int64_t n, const REAL *restrict planes, REAL *restrict y) {
    for (int64_t j = 0; j < n; j++) {
        REAL sums[4] = {0};
        for (int plane = 0; plane < 24; plane += 4)
            for (int k = 0; k < 4; k++) sums[k] += planes[(plane + k) * n + j];
        y[j] = sums[0] + sums[1] + sums[2] + sums[3];
    }
}

#ifdef _OPENMP
/* The second half of the rows has three times the work of the first. */
void triangle(int64_t n, const REAL *restrict x, REAL *restrict y) {
#pragma omp parallel for schedule(static)
    for (int64_t i = 0; i < n; i++) {
        REAL sum = 0;
#pragma omp simd reduction(+ : sum)
        for (int64_t j = 0; j < i * i / n; j++) sum += x[j] * x[j];
        y[i] = sum;
    }
}

/* Each thread has its own counters, beside those of the other. */
void neighbouring_counters(int64_t n, const REAL *restrict x, REAL *few) {
    memset(few, 0, 8 * sizeof *few);
#pragma omp parallel
    {
        volatile REAL *own = few + 4 * (omp_get_thread_num() % 2);
#pragma omp for schedule(static)
        for (int64_t i = 0; i < n; i++) own[i % 4] += x[i];
    }
}
#endif

void add_vectors(int64_t n, const REAL *restrict x, const REAL *restrict z, REAL *restrict y) {
    for (int64_t i = 0; i < n; i++) y[i] = x[i] + z[i];
}

void clamp(int64_t n, const REAL *restrict x, REAL *restrict y) {
    for (int64_t i = 0; i < n; i++) y[i] = x[i] < -0.5 ? -0.5 : x[i] > 0.5 ? 0.5 : 2 * x[i];
}

void second_difference(int64_t n, const REAL *restrict x, REAL *restrict y) {
    y[0] = y[n - 1] = 0;
    for (int64_t i = 1; i < n - 1; i++) y[i] = x[i - 1] - 2 * x[i] + x[i + 1];
}

/* Forty independent iterations of a contraction, in registers. */
void contract(int64_t n, const REAL *restrict x, REAL *restrict y) {
    for (int64_t i = 0; i < n; i += 40) {
        REAL v[40];
        for (int k = 0; k < 40; k++) v[k] = x[i + k];
        for (int step = 0; step < 200; step++)
            for (int k = 0; k < 40; k++) v[k] = v[k] * 0.99 + 0.01;
        for (int k = 0; k < 40; k++) y[i + k] = v[k];
    }
}

void outer_update(int64_t n, const REAL *restrict x, const REAL *restrict z, REAL *restrict M) {
    for (int64_t i = 0; i < n; i++)
        for (int64_t j = 0; j < n; j++) M[i * n + j] += x[i] * z[j];
}
