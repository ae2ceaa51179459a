description: >-
  A whole program with five hot loops. As the grid outgrows the caches, and as threads or ranks are
  added, each loop moves on the roofline.
kernel: miniapp
sweep:
  - {variant: openmp, n: [192, 768, 3072]}
  - {variant: openmp, n: 3072, threads: cores}
  - {variant: mpi, n: 3072, ranks: [1, cores]}
derive:
  steps: 10 * (3072 // n)**2
count: true
profile: true
measure: {repetitions: 7}
