arguments:
  n: {type: int64}
  x: {shape: [n]}
  z: {shape: [n]}
  y: {shape: [n], intent: out}
  sums: {shape: [n], intent: inout}
  few: {shape: [8], intent: out}
  A: {shape: [n, n]}
  B: {shape: [n, n], intent: out}
  inner: {shape: [n, n], intent: out, region: ["1:n-1", "1:n-1"]}
  index: {type: int32, shape: [n]}
cases:
  scalar_fir: {is: not_vectorized, function: fir, arguments: n x y, n: 1500, flops: 15 * n, extra_flags: -fno-tree-vectorize}
  cross_products: {is: not_vectorized, arguments: n x z y, n: 1000, flops: 14 * n}
  through_pointer: {is: not_vectorized, arguments: n x y, n: 3000, flops: 13 * n}
  prefix_sum: {is: dependency_chain, arguments: n x y, n: 1500, flops: n}
  compensated: {is: dependency_chain, arguments: n x, returns: real, n: 20000, flops: 4 * n}
  horner: {is: dependency_chain, arguments: n x, returns: real, n: 3000, flops: 2 * n, sweep: {precision: fp32}}
  unfused_sums: {is: no_fma, function: weighted_sums, arguments: n x y, n: 1024, flops: 200 * n, extra_flags: -ffp-contract=off}
  strict_c: {is: no_fma, function: rank_four, arguments: n x z y, n: 1000, flops: 27 * n, extra_flags: -std=c11}
  gravity: {is: division, arguments: n x y, n: 400, flops: 7 * n**2, extra_flags: -fno-math-errno}
  pade: {is: division, arguments: n x y, n: 30000, flops: 8 * n}
  column_stencil: {is: excess_traffic, arguments: n A inner, n: 2500, flops: 3 * n**2, extra_flags: -fno-loop-interchange}
  transposed_gemv: {is: excess_traffic, arguments: n A x y, n: 2560, flops: 2 * n**2, sweep: {flags: -O2 -march=native}}
  temporaries: {is: excess_traffic, arguments: n x y, n: 6000000, flops: 5 * n}
  searches: {is: memory_latency, arguments: n index x, inputs: cycle.py, returns: real, n: 2**24, flops: n / 64, bytes: 24 * n / 64}
  linked_list: {is: memory_latency, arguments: n index x few, inputs: cycle.py, n: 2**24, bytes: 12 * n / 32}
  scatter: {is: memory_latency, arguments: n index x sums, inputs: cycle.py, n: 2**23, flops: n}
  lopsided: {is: load_imbalance, arguments: n x y, n: 2048, flops: 6000 * n, sweep: {threads: [1, 2]}}
  false_sharing: {is: false_sharing, arguments: n x few, n: 2**16, flops: n, sweep: {threads: [1, 2]}}
  barrier_a_row: {is: poor_scaling, arguments: n A B, n: 150, flops: 2 * n**2, sweep: {threads: [1, 2]}}
  length: {is: too_small, arguments: n x, returns: real, n: 3, flops: 2 * n}
  short_update: {is: too_small, function: update, arguments: n x sums, n: 100, flops: 2 * n, sweep: {threads: 2}}
  update: {is: at_roof, arguments: n x sums, n: 10000000, flops: 2 * n, sweep: {threads: [1, 2]}}
  row_sums: {is: at_roof, arguments: n A y, n: 4500, flops: n**2}
  fused_sums: {is: at_roof, function: weighted_sums, arguments: n x y, n: 1024, flops: 200 * n}
  rank_four: {is: at_roof, arguments: n x z y, n: 1000, flops: 27 * n}
  streaming_fir: {is: at_roof, function: fir, arguments: n x y, n: 10000000, flops: 15 * n}
  fast_length: {is: at_roof, function: length, arguments: n x, returns: real, n: 20000000, flops: 2 * n, extra_flags: -ffast-math}
