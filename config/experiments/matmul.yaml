description: Dense matrix multiplication on one core, from the definition to a register-tiled kernel.
kernel: matmul
sweep:
  - precision: [fp64, fp32]
    n: [64, 256]
  - precision: [fp64, fp32]
    variant: [ikj, blocked, packed, numpy]
    n: 512
  - precision: [fp64, fp32]
    variant: [packed, numpy]
    n: 1024
baseline: {variant: numpy}
measure: {budget: 0.3 s}
