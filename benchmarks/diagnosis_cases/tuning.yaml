arguments:
  n: {type: int64}
  x: {shape: [n]}
  z: {shape: [n]}
  y: {shape: [n], intent: out}
  A: {shape: [n, n]}
  C: {shape: [n, n]}
  B: {shape: [n, n], intent: out}
  inner: {shape: [n, n], intent: out, region: ["1:n-1", "1:n-1"]}
  records: {shape: [n, 8]}
  index: {type: int32, shape: [n]}
cases:
  scalar_poly: {is: not_vectorized, function: poly, arguments: n x y, n: L1 // 32, flops: 14 * n, extra_flags: -fno-tree-vectorize}
  scalar_triad: {is: not_vectorized, function: triad, arguments: n x z y, n: L1 // 48, flops: 2 * n, extra_flags: -fno-tree-vectorize}
  scalar_long: {is: not_vectorized, function: long_poly, arguments: n x y, n: 8192, flops: 102 * n, extra_flags: -fno-tree-vectorize}
  unoptimized: {is: not_vectorized, function: poly, arguments: n x y, n: 4096, flops: 14 * n, sweep: {flags: -O1}}
  calls: {is: not_vectorized, arguments: n x y, n: 4096, flops: 14 * n}
  early_exit: {is: not_vectorized, arguments: n x y, n: 4096, flops: 14 * n, sweep: {precision: fp32}}
  sum: {is: dependency_chain, arguments: n x, returns: real, n: 2048, flops: n}
  dot: {is: dependency_chain, arguments: n x z, returns: real, n: 8192, flops: 2 * n}
  scalar_dot: {is: dependency_chain, function: dot, arguments: n x z, returns: real, n: 1024, flops: 2 * n, sweep: {flags: -O2}}
  filter: {is: dependency_chain, arguments: n x y, n: 8192, flops: 2 * n}
  iterate: {is: dependency_chain, arguments: n x y, n: 256, flops: 1000 * n}
  through_memory: {is: dependency_chain, arguments: n x y, n: 100000, flops: 2 * n}
  unfused_wide: {is: no_fma, function: wide, arguments: n x y, n: 1024, flops: 400 * n, extra_flags: -ffp-contract=off}
  unfused_long: {is: no_fma, function: long_poly, arguments: n x y, n: 2048, flops: 102 * n, extra_flags: -ffp-contract=off}
  unfused_poly: {is: no_fma, function: poly, arguments: n x y, n: 1024, flops: 14 * n, extra_flags: -mno-fma -mno-avx512f}
  divide: {is: division, arguments: n x z y, n: 1024, flops: 2 * n}
  divide_often: {is: division, arguments: n x y, n: 8192, flops: 11 * n}
  divide_in_L2: {is: division, function: divide, arguments: n x z y, n: L2 // 64, flops: 2 * n}
  normalize: {is: division, arguments: n x y, n: 4096, flops: 4 * n}
  newton: {is: division, arguments: n x y, n: 2048, flops: 25 * n}
  modulo: {is: division, arguments: n x y, n: 2048, flops: n}
  by_column: {is: excess_traffic, arguments: n A B, n: 2000, flops: 2 * n**2, extra_flags: -fno-loop-interchange}
  transpose: {is: excess_traffic, arguments: n A B, n: 2048}
  column_sums: {is: excess_traffic, arguments: n A y, n: 3000, flops: n**2, sweep: {flags: -O2}}
  ijk: {is: excess_traffic, arguments: n A C B, n: 256, flops: 2 * n**3}
  many_passes: {is: excess_traffic, function: passes, arguments: n x y, n: 2**22, flops: 15 * n, extra_flags: -DPASSES=7}
  three_passes: {is: excess_traffic, function: passes, arguments: n x y, n: 2**23, flops: 5 * n, extra_flags: -DPASSES=2}
  one_field: {is: excess_traffic, arguments: n records y, n: 2**21, flops: n, bytes: 16 * n}
  gather: {is: memory_latency, arguments: n index x y, inputs: cycle.py, n: 2**23, flops: n}
  chase: {is: memory_latency, arguments: n index x, inputs: cycle.py, returns: real, n: 2**23, flops: n / 16, bytes: 12 * n / 16}
  hashed: {is: memory_latency, arguments: n x, returns: real, n: 2**24, flops: n / 8, bytes: n}
  locked: {is: poor_scaling, arguments: n x y, n: 2**16, flops: 28 * n, sweep: {threads: [1, 2]}}
  mostly_serial: {is: poor_scaling, arguments: n x y, n: 2**15, flops: 423 * n, sweep: {threads: [1, 2]}}
  atomic_sum: {is: poor_scaling, arguments: n x, returns: real, n: 2**16, flops: n, sweep: {threads: [1, 2]}}
  never_forks: {is: poor_scaling, function: long_poly, arguments: n x y, n: 2**14, flops: 102 * n, sweep: {threads: 2}}
  few: {is: too_small, function: triad, arguments: n x z y, n: 4, flops: 2 * n}
  few_threaded: {is: too_small, function: threaded_triad, arguments: n x z y, n: 256, flops: 2 * n, sweep: {threads: [1, 2]}}
  triad: {is: at_roof, arguments: n x z y, n: 2**23, flops: 2 * n}
  scalar_stream: {is: at_roof, function: triad, arguments: n x z y, n: 2**23, flops: 2 * n, sweep: {flags: -O2}}
  threaded_triad: {is: at_roof, arguments: n x z y, n: 2**23, flops: 2 * n, sweep: {threads: [1, 2]}}
  short_threaded: {is: at_roof, function: threaded_triad, arguments: n x z y, n: L2 // 20, flops: 2 * n, sweep: {threads: 2}}
  triad_in_L1: {is: at_roof, function: triad, arguments: n x z y, n: L1 // 48, flops: 2 * n}
  scale_in_L2: {is: at_roof, function: scale, arguments: n x y, n: L2 // 64, flops: n}
  fast_dot: {is: at_roof, function: dot, arguments: n x z, returns: real, n: 2**23, flops: 2 * n, extra_flags: -ffast-math}
  gemv: {is: at_roof, arguments: n A x y, n: 4000, flops: 2 * n**2, extra_flags: -ffast-math}
  stencil: {is: at_roof, arguments: n A inner, n: 3000, flops: 4 * n**2}
  long_poly: {is: at_roof, arguments: n x y, n: 2048, flops: 102 * n}
  poly: {is: at_roof, arguments: n x y, n: 1024, flops: 14 * n}
  threaded_wide: {is: at_roof, function: wide, arguments: n x y, n: 2**14, flops: 400 * n, sweep: {threads: [1, 2]}}
