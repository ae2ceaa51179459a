# Counts the values by their last two bits. Each thread has four counters of its own.
parameters: {n: 2**17}
arguments:
  n: {type: int64}
  digits: {type: int32, shape: [n], init: {uniform: [0, 1000]}}
  counts: {type: int32, shape: [4], intent: out}
ops: n
reference: reference.py
variants:
  flawed: {source: flawed.c, extra_flags: -fopenmp}
  cured: {source: cured.c, extra_flags: -fopenmp}
