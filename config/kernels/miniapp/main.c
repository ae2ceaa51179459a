// A small application whose work is known exactly, to learn and to test the profiler on.
//
//     miniapp [N [STEPS]]
//
// Heat spreads over a grid of N × N cells, of which each rank owns a strip of rows. A second field
// reacts in every cell, and 2 N particles repel each other. At the end it prints a line for each
// loop: the seconds on the slowest rank, and the FLOPs and bytes of all ranks together.
#include <omp.h>
#include <stdio.h>
#include <stdlib.h>

#include "miniapp.h"

enum { DIFFUSE, RELAX, REACT, PAIR_ENERGY, CHECKSUM, LOOPS };
static double seconds[LOOPS];

#define TIMED(loop, call)                         \
    do {                                          \
        double start = omp_get_wtime();           \
        call;                                     \
        seconds[loop] += omp_get_wtime() - start; \
    } while (0)

// The threads that will use the pages touch them first, and no timed loop meets a page fault.
static double *filled(long count, long offset) {
    double *values = malloc(count * sizeof *values);
    if (!values) {
        fprintf(stderr, "miniapp: there is not enough memory for this N.\n");
        exit(1);
    }
#pragma omp parallel for schedule(static)
    for (long i = 0; i < count; i++) values[i] = (int)((i + offset) & 1023) / 1024.0;
    return values;
}

static void report(int rank, double n, double steps) {
    double cells = steps * n * n, inner = steps * n * (n - 2), pairs = steps * n * (2 * n - 1);
    const struct {
        const char *name;
        double flops, bytes;
    } loops[LOOPS] = {{"diffuse", 6 * inner, 24 * cells},
                      {"relax", 3 * cells, 24 * cells},
                      {"react", 32 * cells, 16 * cells},
                      {"pair_energy", 8 * pairs, 0},
                      {"checksum", 2 * cells, 8 * cells}};
    for (int loop = 0; loop < LOOPS; loop++) {
        double slowest = largest_of_ranks(seconds[loop]);
        if (rank == 0)
            printf("%-12s %.6f s %14.0f FLOPs %14.0f bytes\n", loops[loop].name, slowest,
                   loops[loop].flops, loops[loop].bytes);
    }
}

int main(int count, char **words) {
    double begun = omp_get_wtime();
    long n = count > 1 ? atol(words[1]) : 3072, steps = count > 2 ? atol(words[2]) : 20;
    int rank, ranks;
    start_ranks(&rank, &ranks);
    if (n < ranks + 2 || steps < 1) {
        fprintf(stderr, "usage: miniapp [N [STEPS]], with N above the number of ranks + 1.\n");
        return 2;
    }
    // Rows 0 and `rows` + 1 of a strip belong to its neighbours, or are the edges of the grid.
    long top = n * rank / ranks, rows = n * (rank + 1) / ranks - top, cells = rows * n;
    double *u = filled(cells + 2 * n, top * n), *v = filled(cells + 2 * n, top * n);
    double *w = filled(cells, top * n), *x = filled(2 * n, 0), *y = filled(2 * n, 300);

    double energy = 0, sum = 0, own;
    for (long step = 0; step < steps; step++) {
        exchange_rows(rows, n, u);
        TIMED(DIFFUSE, diffuse(rows, n, u, v));
        TIMED(RELAX, relax(cells, v + n, u + n));
        TIMED(REACT, react(cells, w));
        TIMED(PAIR_ENERGY, own = pair_energy(2 * top, 2 * (top + rows), x, y));
        energy = sum_of_ranks(own);
        TIMED(CHECKSUM, sum += checksum(cells, u + n));
    }
    report(rank, n, steps);
    sum = sum_of_ranks(sum);
    stop_ranks();
    if (rank == 0)
        printf("total        %.6f s, energy %.9g, checksum %.9g\n", omp_get_wtime() - begun, energy, sum);
    return 0;
}
