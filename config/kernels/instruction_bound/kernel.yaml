# Counts the bits that are set in each value.
parameters: {n: 2048}
arguments:
  n: {type: int64}
  x: {type: uint32, shape: [n], init: {uniform: [0, 4000000000]}}
  y: {type: uint32, shape: [n], intent: out}
ops: 12 * n
reference: reference.py
variants:
  flawed: {source: flawed.c}
  cured: {source: cured.c}
