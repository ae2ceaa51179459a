# The sum of the third and fifth powers of each value.
parameters: {n: 1024}
arguments:
  n: {type: int64}
  x: {shape: [n], init: {uniform: [0.5, 2]}}
  y: {shape: [n], intent: out}
flops: 4 * n
reference: reference.py
variants:
  flawed: {source: flawed.c}
  cured: {source: cured.c}
