// The loops of the mini-application. Each has a file or a function of its own, as in a real one.
#ifndef MINIAPP_H
#define MINIAPP_H

// grid.c
void diffuse(long rows, long n, const double *restrict u, double *restrict v);
void relax(long cells, const double *restrict v, double *restrict u);
double checksum(long cells, const double *u);

// reaction.f90
void react(long cells, double *w);

// particles.c
double pair_energy(long first, long last, const double *x, const double *y);

// ranks.c. Without -DWITH_MPI, there is one rank.
void start_ranks(int *rank, int *ranks);
void exchange_rows(long rows, long n, double *u);
double sum_of_ranks(double value);
double largest_of_ranks(double value);
void stop_ranks(void);

#endif
