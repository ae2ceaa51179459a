# One Jacobi sweep of the 7-point stencil over nz planes of n × n, with a halo of one.
parameters: {n: 128, nz: n}
arguments:
  n: {type: int64}
  nz: {type: int64}
  u: {shape: [nz, n, n]}
  v: {shape: [nz, n, n], intent: out, region: ["1:nz-1", "1:n-1", "1:n-1"]}
flops: 7 * (nz - 2) * (n - 2)**2
reference: reference.py
variants:
  plain: {source: plain.c, extra_flags: -fopenmp}
  blocked: {source: blocked.c, extra_flags: -fopenmp, tunables: {TILE: 16}}
