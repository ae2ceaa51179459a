# Copies a tile into a buffer, and then reads it by columns, several times.
parameters: {passes: 16}
arguments:
  passes: {type: int64}
  x: {type: int64, shape: [128, 16], init: {uniform: [-1000, 1000]}}
  y: {type: int64, shape: [passes, 16], intent: out}
ops: 2 * passes * 128 * 16
reference: reference.py
variants:
  flawed: {source: flawed.c, extra_flags: -fno-tree-vectorize}
  cured: {source: cured.c, extra_flags: -fno-tree-vectorize}
