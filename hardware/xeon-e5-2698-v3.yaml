kind: cpu
cores: 16
clock: 2.3 GHz
flops_per_cycle: {fp64: 16, fp32: 32}
memory:
  L3: {size: 40 MiB}
  DRAM: {bandwidth: 4 * 8 * 2133 MB/s}
source: >-
  One socket of Intel Xeon E5-2698 v3 (Haswell). NERSC's description of Cori gives 36.8 GFLOP/s a
  core in fp64, at the nominal clock, and four DDR4-2133 modules a socket. The bandwidth is derived
  from those, and fp32 as twice fp64.
