# The right words are model-labelled, from the flaw that each kernel was written to have.
arguments:
  n: {type: int64}
  x: {shape: [n]}
  z: {shape: [n]}
  y: {shape: [n], intent: out}
  few: {shape: [8], intent: out}
  A: {shape: [n, n]}
  M: {shape: [n, n], intent: inout}
  records: {shape: [n, 16]}
  planes: {shape: [24, n]}
  index: {type: int32, shape: [n]}
cases:
  smooth: {is: dependency_chain, arguments: n x y, n: 1800, flops: 3 * n}
  weighted_rows: {is: aliasing, arguments: n A x y, n: 56, flops: 2 * n**2, sweep: {flags: -O2 -march=native}}
  blend: {is: not_vectorized, arguments: n x z y, n: 1200, flops: 11 * n, extra_flags: -fno-tree-vectorize}
  harmonic_means: {is: division, arguments: n x z y, n: 1200, flops: 6 * n}
  softplus: {is: library_calls, arguments: n x y, n: 2000}
  split_by_sign: {is: branch_misses, arguments: n x y, n: 200000, flops: n}
  interleave_smaller: {is: branch_misses, arguments: n x z y, n: 150000, flops: n / 2}
  fading_echo: {is: denormals, arguments: n x y, n: 1500, flops: 6 * n}
  with_scratch: {is: system_time, arguments: n x y, n: 2000, flops: n}
  total_mass: {is: excess_traffic, arguments: n records, returns: real, n: 1500000, flops: n, bytes: 8 * n}
  walk_to_root: {is: memory_latency, arguments: n index x, inputs: cycle.py, returns: real, n: 2**24, flops: n / 128, bytes: 12 * n / 128}
  sum_planes: {is: cache_conflicts, arguments: n planes y, n: 512, flops: 27 * n, extra_flags: -fno-tree-vectorize}
  triangle: {is: load_imbalance, arguments: n x y, n: 3000, flops: 2 * n**2 / 3, sweep: {threads: [1, 2]}}
  neighbouring_counters: {is: false_sharing, arguments: n x few, n: 50000, flops: n, sweep: {threads: 2}}
  tiny_sum: {is: too_small, function: add_vectors, arguments: n x z y, n: 5, flops: n}
  add_vectors: {is: at_roof, arguments: n x z y, n: 8000000, flops: n}
  clamp: {is: at_roof, arguments: n x y, n: 12000000, flops: n, extra_flags: -fno-trapping-math}
  second_difference: {is: at_roof, arguments: n x y, n: 12000000, flops: 3 * n}
  contract: {is: at_roof, arguments: n x y, n: 400, flops: 400 * n}
  outer_update: {is: at_roof, arguments: n x z M, n: 4000, flops: 2 * n**2}
