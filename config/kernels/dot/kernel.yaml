parameters: {n: 2**20}
arguments:
  n: {type: int64}
  x: {shape: [n]}
  y: {shape: [n]}
returns: real
flops: 2 * n
reference: reference.py
variants:
  # One source. Opening a parallel region takes longer than a whole pass over L1.
  serial: {source: dot.c, extra_flags: -fopenmp-simd}
  openmp: {source: dot.c, extra_flags: -fopenmp}
