description: A sparse matrix times a vector, with entries near the diagonal and all over the matrix.
kernel: spmv
sweep:
  n: {from: 2**10, to: 2**19, times: 8}
  band: [100, 2**30]
  threads: [1, cores]
measure: {budget: 0.5 s}
