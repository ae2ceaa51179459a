void spmv(int rows, const int *start, const int *index, const double *values, const double *x,
          double *y) {
    for (int row = 0; row < rows; row++) {
        y[row] = 0;
        for (int i = start[row]; i < start[row + 1]; i++) y[row] += values[i] * x[index[i]];
    }
}
