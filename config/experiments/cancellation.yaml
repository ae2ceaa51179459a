description: The variance in one pass and in two, as the mean grows against the spread.
kernel: variance
sweep:
  n: {from: 2**8, to: 2**20, times: 8}
  mean: [0, 100, 10000]
  precision: [fp64, fp32]
baseline: {variant: one_pass}
check: report
measure: {budget: 0.2 s}
