# The packed matmul with its blocking and micro-kernel as tunables. packed.c explains each one.
parameters: {n: 256}
arguments:
  n: {type: int64}
  A: {shape: [n, n]}
  B: {shape: [n, n]}
  C: {shape: [n, n], intent: out}
function: matmul
flops: 2 * n**3
reference: ../matmul/reference.py
variants:
  packed:
    source: ../matmul/packed.c
    extra_flags: -ffp-contract=fast
    # These defaults are the values that packed.c takes by itself on AVX2 in fp64.
    tunables: {ROWS: 6, VECTORS: 2, KC: 256, NC: 128, MC: 1056, UNROLL: 4, PREFETCH: 0, PAD: 0}
  numpy: {source: ../matmul/blas.py}
