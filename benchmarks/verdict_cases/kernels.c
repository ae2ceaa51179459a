// Three kernels that do EXTRA percent more work than they need, with the same instructions.
// MARK makes two binaries differ in nothing that matters.
#include <stdint.h>

__attribute__((used)) const int mark = MARK;
static volatile int extra = EXTRA;
static volatile double sink;

static void passes(int64_t n, const double *restrict x, double *restrict y, int count) {
    for (int pass = 0; pass < count; pass++) {
        for (int64_t i = 0; i < n; i++) {
            double value = x[i];
            for (int power = 0; power < 8; power++) value = value * x[i] + 1;
            y[i] = value;
        }
        __asm__ volatile("" ::: "memory");
    }
}

void compute(int64_t n, const double *x, double *y) { passes(n, x, y, 100 + extra); }

void threads(int64_t n, const double *x, double *y) {
#pragma omp parallel for
    for (int half = 0; half < 2; half++) passes(n / 2, x + half * n / 2, y + half * n / 2, 100 + extra);
}

static __attribute__((noinline)) double sum(int64_t n, const double *x) {
    double total = 0;
#pragma omp simd reduction(+ : total) simdlen(16)
    for (int64_t i = 0; i < n; i++) total += x[i];
    return total;
}

// The middle of the array has left the caches when it is read again, and again before its turn.
void memory(int64_t n, const double *x, double *y) {
    sink = sum(n * extra / 100, x + n / 2);
    y[0] = sum(n, x);
}
