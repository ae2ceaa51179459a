# Keeps the positive values, in their order, and fills the rest with zeros. The signs are random.
parameters: {n: 2**17}
arguments:
  n: {type: int64}
  x: {type: int32, shape: [n], init: {uniform: [-1000, 1000]}}
  kept: {type: int32, shape: [n], intent: out}
ops: n
reference: reference.py
variants:
  flawed: {source: flawed.c}
  cured: {source: cured.c}
