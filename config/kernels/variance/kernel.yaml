# The variance of values that lie within 1 of `mean`.
parameters: {n: 2**16, mean: 1000}
arguments:
  n: {type: int64}
  x: {shape: [n], init: {uniform: [mean - 1, mean + 1]}}
returns: real
flops: 3 * n
reference: reference.py
variants:
  one_pass: {source: one_pass.c}
  two_pass: {source: two_pass.c, flops: 4 * n}
