description: >-
  The 3-D 7-point stencil, plain and blocked, on planes of which three fit in L2 and on planes of
  which one does not.
kernel: stencil
sweep:
  n:
    - int(sqrt(L2 / 8 / 64))
    - int(sqrt(L2 / 8 / 16))
    - int(sqrt(L2 / 8 * 4))
  TILE: [4, 16, 64]
  threads: [1, cores]
derive:
  nz: max(8, min(n, min(4 * L3, cores * 2**26) // 16 // n**2))
baseline: {variant: plain}
measure: {budget: 0.3 s}
