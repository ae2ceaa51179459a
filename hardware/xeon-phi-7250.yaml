kind: cpu
cores: 68
clock: 1.4 GHz
flops_per_cycle: {fp64: 32, fp32: 64}
memory:
  L1: {size: 32 KiB}
  L2: {size: 512 KiB}
  HBM: {size: 16 GiB, bandwidth: 460 GB/s}
  DRAM: {bandwidth: 102 GiB/s}
source: >-
  One Intel Xeon Phi 7250 (Knights Landing), which is one node. NERSC's description of Cori gives
  44.8 GFLOP/s a core in fp64, at the nominal clock, and both bandwidths; HBM is its MCDRAM, and two
  cores share 1 MiB of L2. fp32 is derived, as twice fp64.
