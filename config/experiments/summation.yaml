description: >-
  Four ways to add up numbers, in four precisions, with and without -ffast-math, on terms of one
  sign and on terms that nearly cancel.
kernel: sum
sweep:
  n: {from: 2**8, to: 2**20, times: 16}
  data: [well-conditioned, ill-conditioned]
  precision: [fp64, fp32, fp16, bf16]
  flags: [-O3 -march=native, -O3 -march=native -ffast-math]
baseline: {variant: sequential}
check: report
measure: {budget: 0.15 s}
