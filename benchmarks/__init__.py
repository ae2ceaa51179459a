"""Programs that measure rooflab itself. Run each as `python -m benchmarks.NAME`."""

import os

# As the rooflab command does: idle BLAS threads of this process would spin beside timed kernels.
os.environ["OPENBLAS_NUM_THREADS"] = "1"
