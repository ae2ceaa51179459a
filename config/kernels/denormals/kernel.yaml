# Adds an echo to a signal. The echo has died away almost completely.
parameters: {n: 1024}
arguments:
  n: {type: int64}
  x: {shape: [n]}
  y: {shape: [n], intent: out}
flops: 17 * n
reference: reference.py
variants:
  flawed: {source: flawed.c}
  cured: {source: cured.c}
