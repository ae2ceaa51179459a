parameters: {n: 2**20}
arguments:
  n: {type: int64}
  s: {value: 3}
  a: {shape: [n]}
  b: {shape: [n], intent: out}
flops: n
reference: reference.py
variants:
  # One source. Opening a parallel region takes longer than a whole pass over L1.
  serial: {source: scale.c, extra_flags: -fopenmp-simd}
  openmp: {source: scale.c, extra_flags: -fopenmp}
