description: Six loops that only move data, with working sets from L1 out to DRAM.
kernel: [copy, scale, add, triad, dot, daxpy]
# A virtual machine on a few cores gets little of the L3 that it is told of: hence the cap on DRAM.
sweep:
  - kernel: [copy, scale, dot, daxpy]   # 16 bytes an element
    threads: [1, cores]
    n:
      - threads * L1 // 2 // 16
      - threads * L2 // 3 // 16
      - threads * L2 * 3 // 16
      - min(4 * L3, (cores + 2) * 2**26) // 16
  - kernel: [add, triad]                # 24 bytes an element
    threads: [1, cores]
    n:
      - threads * L1 // 2 // 24
      - threads * L2 // 3 // 24
      - threads * L2 * 3 // 24
      - min(4 * L3, (cores + 2) * 2**26) // 24
where: (variant == "serial") == (threads == 1)
measure: {budget: 0.15 s}
