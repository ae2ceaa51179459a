parameters: {n: 2**20}
arguments:
  n: {type: int64}
  a: {shape: [n]}
  b: {shape: [n], intent: out}
flops: 0
reference: reference.py
variants:
  # One source. Opening a parallel region takes longer than a whole pass over L1.
  serial: {source: copy.c, extra_flags: -fopenmp-simd -fno-builtin}
  openmp: {source: copy.c, extra_flags: -fopenmp -fno-builtin}
