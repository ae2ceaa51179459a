# A whole program in C and Fortran, with OpenMP and MPI. Its five hot loops have known work. For
# one step on a grid that outgrows the caches:
#
#   diffuse       6 n (n - 2) FLOPs     24 n² bytes of main memory
#   relax         3 n²                  24 n²
#   react         32 n²                 16 n²
#   pair_energy   8 n (2 n - 1)         none
#   checksum      2 n²                  8 n²
parameters: {n: 3072, steps: 20}
variants:
  openmp:
    build: [make, "OUT={build}"]
    command: ["{build}/miniapp", "{n}", "{steps}"]
  mpi:
    build: [make, MPI=1, "OUT={build}"]
    command: [mpirun, -n, "{ranks}", "{build}/miniapp", "{n}", "{steps}"]
    # Open MPI declines to run as root unless told to, and in a container one often is root.
    env: {OMPI_ALLOW_RUN_AS_ROOT: 1, OMPI_ALLOW_RUN_AS_ROOT_CONFIRM: 1}
