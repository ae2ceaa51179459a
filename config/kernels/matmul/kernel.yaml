parameters: {n: 256}
arguments:
  n: {type: int64}
  A: {shape: [n, n]}
  B: {shape: [n, n]}
  C: {shape: [n, n], intent: out}
flops: 2 * n**3
reference: reference.py
variants:
  naive: {source: naive.c}
  ikj: {source: ikj.c}
  blocked: {source: blocked.c, tunables: {TILE: 64}}
  packed: {source: packed.c, extra_flags: -ffp-contract=fast}
  numpy: {source: blas.py}
