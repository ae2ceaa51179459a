kind: cpu
cores: 4
peak_flops: {fp64: 81.3 GFLOP/s, fp32: 162.56 GFLOP/s}
memory:
  L3: {size: 12 MiB}
  DRAM: {bandwidth: 25.6 GB/s}
source: >-
  The node crackle1 in the roofline lecture of NYU's ECE-GY 9143. These are the lecture's figures,
  not the vendor's, and are for its four cores together.
