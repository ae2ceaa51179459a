# A series at 128 places a row. The rows come sorted by how many terms they need, and a few need most.
parameters: {rows: 64, longest: 10000}
inputs: inputs.py
arguments:
  rows: {type: int64}
  terms: {type: int64, shape: [rows]}
  c: {shape: [longest]}
  x: {shape: [rows, 128], init: {uniform: [-0.9, 0.9]}}
  y: {shape: [rows, 128], intent: out}
flops: 2 * 128 * all_terms
reference: reference.py
variants:
  flawed: {source: flawed.c, extra_flags: -fopenmp -ffp-contract=fast}
  cured: {source: cured.c, extra_flags: -fopenmp -ffp-contract=fast}
