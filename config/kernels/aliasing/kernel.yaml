# Blends linear maps of points in space, as in the skinning of a mesh: (u, v, w) = Σ M (x, y, z).
parameters: {n: 296, maps: 256}
arguments:
  n: {type: int64}
  maps: {type: int64}
  M: {shape: [maps, 3, 3]}
  points: {shape: [3, n]}
  blend: {shape: [3, n], intent: out}
flops: 18 * n * maps
bytes: 9 * n * maps * itemsize   # each map is one pass over the points and the blend, in L1
reference: reference.py
variants:
  flawed: {source: [blend.c, flawed.c]}
  cured: {source: [blend.c, cured.c]}
