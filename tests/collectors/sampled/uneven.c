/* The first thread or rank works for 0.3 s and the second for 0.1 s, which then waits. */
#include "work.h"

#ifdef WITH_MPI
#include <mpi.h>

int main(void) {
    int rank;
    MPI_Init(0, 0);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    FOR_SECONDS(rank ? 0.1 : 0.3) DIVIDE();
    MPI_Barrier(MPI_COMM_WORLD);
    return MPI_Finalize();
}
#else
#include <omp.h>

APART void uneven(void) {
#pragma omp parallel num_threads(2)
    FOR_SECONDS(omp_get_thread_num() ? 0.1 : 0.3) DIVIDE();
    sink = 1;
}

int main(void) { return uneven(), 0; }
#endif
