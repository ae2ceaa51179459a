parameters: {n: 2**20}
arguments:
  n: {type: int64}
  a: {value: 3}
  x: {shape: [n]}
  y: {shape: [n], intent: inout}
flops: 2 * n
reference: reference.py
variants:
  # One source. Opening a parallel region takes longer than a whole pass over L1.
  serial: {source: daxpy.c, extra_flags: -fopenmp-simd}
  openmp: {source: daxpy.c, extra_flags: -fopenmp}
