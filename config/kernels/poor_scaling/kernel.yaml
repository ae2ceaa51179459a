# Two long series at 128 places a row.
parameters: {rows: 32, terms: 2000}
arguments:
  rows: {type: int64}
  terms: {type: int64}
  c: {shape: [2, terms]}
  x: {shape: [rows, 128], init: {uniform: [-0.9, 0.9]}}
  y: {shape: [rows, 128], intent: out}
  z: {shape: [rows, 128], intent: out}
flops: 2 * rows * 128 * (terms + terms // 4)
reference: reference.py
variants:
  flawed: {source: flawed.c, extra_flags: -fopenmp -ffp-contract=fast}
  cured: {source: cured.c, extra_flags: -fopenmp -ffp-contract=fast}
