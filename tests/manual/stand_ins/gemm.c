#ifndef SMALL_DATASET
#error The flag did not reach the compiler.
#endif

void kernel_gemm(int n, double C[n][n], double A[n][n], double B[n][n]) {
    for (int i = 0; i < n; i++)
        for (int k = 0; k < n; k++)
            for (int j = 0; j < n; j++) C[i][j] += A[i][k] * B[k][j];
}
