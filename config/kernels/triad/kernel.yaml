parameters: {n: 2**20}
arguments:
  n: {type: int64}
  s: {value: 3}
  a: {shape: [n]}
  b: {shape: [n]}
  c: {shape: [n], intent: out}
flops: 2 * n
reference: reference.py
variants:
  # One source. Opening a parallel region takes longer than a whole pass over L1.
  serial: {source: triad.c, extra_flags: -fopenmp-simd}
  openmp: {source: triad.c, extra_flags: -fopenmp}
