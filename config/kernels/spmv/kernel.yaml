# y = A x, with A in compressed sparse rows. Entries lie within `band` columns of the diagonal.
parameters: {n: 2**16, row_length: 16, band: 1000}
inputs: inputs.py
arguments:
  n: {type: int64}
  starts: {type: int32, shape: [n + 1]}
  columns: {type: int32, shape: [nnz]}
  values: {shape: [nnz]}
  x: {shape: [n]}
  y: {shape: [n], intent: out}
flops: 2 * nnz
reference: reference.py
variants:
  csr: {source: csr.c, extra_flags: -fopenmp}
