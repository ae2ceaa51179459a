# Squares the values into a temporary array, and adds that to its mirror image.
parameters: {n: 2**17}
arguments:
  n: {type: int64}
  x: {shape: [n]}
  y: {shape: [n], intent: out}
flops: 2 * n
reference: reference.py
variants:
  flawed: {source: flawed.c}
  cured: {source: cured.c}
