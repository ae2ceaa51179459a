# A short polynomial at many places.
parameters: {n: 1024}
arguments:
  n: {type: int64}
  x: {shape: [n]}
  y: {shape: [n], intent: out}
flops: 12 * n
reference: reference.py
variants:
  flawed: {source: flawed.c, extra_flags: -ffp-contract=fast}
  cured: {source: cured.c, extra_flags: -ffp-contract=fast}
