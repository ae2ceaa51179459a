parameters: {n: 2**16, data: well-conditioned}   # or ill-conditioned
inputs: inputs.py
arguments:
  n: {type: int64}
  x: {shape: [n]}
returns: real
flops: n   # the useful ones: Kahan's does four times as many
reference: reference.py
variants:
  sequential: {source: sequential.c}
  pairwise: {source: pairwise.c}
  kahan: {source: kahan.c}
  vectorized: {source: vectorized.c}
