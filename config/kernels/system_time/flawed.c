// Each call gets fresh memory from the operating system, as malloc does for a large array. Every
// page of it costs a page fault when it is first written.
#define _DEFAULT_SOURCE
#include <stdint.h>
#include <sys/mman.h>

void system_time(int64_t n, const REAL *restrict x, REAL *restrict y) {
    REAL *squares = mmap(0, n * sizeof *x, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    for (int64_t i = 0; i < n; i++) squares[i] = x[i] * x[i];
    for (int64_t i = 0; i < n; i++) y[i] = squares[i] + squares[n - 1 - i];
    munmap(squares, n * sizeof *x);
}
