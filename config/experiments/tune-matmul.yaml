description: The best blocking and micro-kernel of the packed matrix multiplication, on one core.
kernel: tuned_matmul
sweep:
  variant: packed
  n: 1024
  ROWS: {from: 2, to: 14}
  VECTORS: {from: 1, to: 4}
  KC: {from: 64, to: 1024, step: 32}
  NC: {from: 16, to: 512, step: 16}
  MC: [132, 264, 528, 1056]
  UNROLL: [1, 2, 4, 8]
  PREFETCH: [0, 4, 8, 16, 32]
  PAD: [0, 8, 24]
# The tile must fill the FMA units and fit in 32 registers, and a block of B must fit in L2.
where: 8 <= ROWS * VECTORS <= 28 and KC * NC * itemsize <= L2
search: {budget: 5 min}
