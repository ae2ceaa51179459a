// All that the ranks say to each other.
#include "miniapp.h"

#ifdef WITH_MPI
#include <mpi.h>

static int above, below;

void start_ranks(int *rank, int *ranks) {
    int provided;
    MPI_Init_thread(0, 0, MPI_THREAD_FUNNELED, &provided);
    MPI_Comm_rank(MPI_COMM_WORLD, rank);
    MPI_Comm_size(MPI_COMM_WORLD, ranks);
    above = *rank > 0 ? *rank - 1 : MPI_PROC_NULL;
    below = *rank + 1 < *ranks ? *rank + 1 : MPI_PROC_NULL;
}

void exchange_rows(long rows, long n, double *u) {
    double *first = u + n, *last = u + rows * n;
    MPI_Sendrecv(first, n, MPI_DOUBLE, above, 0, last + n, n, MPI_DOUBLE, below, 0, MPI_COMM_WORLD,
                 MPI_STATUS_IGNORE);
    MPI_Sendrecv(last, n, MPI_DOUBLE, below, 1, u, n, MPI_DOUBLE, above, 1, MPI_COMM_WORLD,
                 MPI_STATUS_IGNORE);
}

static double reduced(double value, MPI_Op operation) {
    MPI_Allreduce(MPI_IN_PLACE, &value, 1, MPI_DOUBLE, operation, MPI_COMM_WORLD);
    return value;
}

double sum_of_ranks(double value) { return reduced(value, MPI_SUM); }
double largest_of_ranks(double value) { return reduced(value, MPI_MAX); }
void stop_ranks(void) { MPI_Finalize(); }

#else

void start_ranks(int *rank, int *ranks) { *rank = 0, *ranks = 1; }
void exchange_rows(long rows, long n, double *u) { (void)rows, (void)n, (void)u; }
double sum_of_ranks(double value) { return value; }
double largest_of_ranks(double value) { return value; }
void stop_ranks(void) {}

#endif
