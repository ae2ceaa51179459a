/* Two threads do equal work between barriers that are some 20 microseconds apart. The program writes the
 * share of its CPU time that was not that work to the file that it is given. */
#include <omp.h>
#include <stdio.h>
#include <time.h>

int main(int count, char **words) {
    double working = 0;
    for (double end = omp_get_wtime() + 1; omp_get_wtime() < end;) {
#pragma omp parallel num_threads(2) reduction(+ : working)
        {
            double start = omp_get_wtime(), value = start;
            for (int i = 0; i < 8000; i++) value = value * 0.5 + 1;
            volatile double kept = value;
            double seconds = omp_get_wtime() - start;
            working += seconds < 1e-4 ? seconds : 1e-4; /* For the rest, it did not have its CPU. */
        }
    }
    return fprintf(fopen(words[count - 1], "w"), "%f", 1 - working * CLOCKS_PER_SEC / clock()) < 0;
}
