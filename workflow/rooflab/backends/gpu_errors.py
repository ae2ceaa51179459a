"""Failures that come from the GPU's state or set-up, and so say nothing of the user's code.

They are recognised by the CUDA runtime's own words, which programs and frameworks pass on.
"""

import re

from rooflab.core.errors import PointFailure, RooflabError

OUT_OF_GPU_MEMORY = "ran out of GPU memory."
"""Another program may have held the memory, so a failure with these words is always tried again."""

_BUSY = re.compile(
    r"CUDA-capable device.{0,15} busy or unavailable|cudaErrorDevicesUnavailable"
    r"|CUDA_ERROR_DEVICE_UNAVAILABLE|CUDA cannot start: out of memory|cudaErrorMps"
    r"|uncorrectable ECC error|CUDA.*system not yet initialized"
)
_NO_MEMORY = re.compile(
    r"cudaErrorMemoryAllocation|CUDA_ERROR_OUT_OF_MEMORY|(?i:cuda).*out of memory"
    r"|CU[A-Z]+_STATUS_ALLOC_FAILED|RESOURCE_EXHAUSTED: Out of memory"
)
_SET_UP = {
    "CUDA driver version is insufficient": "The NVIDIA driver is missing, or older than the CUDA "
    "toolkit that built this code. Update the driver, or use an older toolkit.",
    "compiled with an unsupported toolchain": "The NVIDIA driver is too old to compile this PTX. "
    "Build for the card's own architecture, or update the driver.",
    "no kernel image is available": "The code was not built for this GPU's architecture. Remove "
    "-arch from the flags, or install a build of the library that supports this GPU.",
}


def is_busy(output: str) -> bool:
    return bool(_BUSY.search(output))


def busy_error(output: str) -> RooflabError:
    line = next(line for line in output.splitlines() if is_busy(line))
    return RooflabError(
        f"the GPU is busy or unavailable. A program printed: {line.strip()[:200]} Check "
        "nvidia-smi, and run again when the GPU is free. The points that are finished are kept."
    )


def gpu_failure(output: str) -> PointFailure | None:
    """Explain the output of a process that failed, if the GPU was the cause.

    A busy GPU stops the run, as a full disk does, so that nothing is stored about the code.
    """
    if is_busy(output):
        raise busy_error(output)
    for words, why in _SET_UP.items():
        if words in output:
            return PointFailure("skipped", f"The code could not run. {why}")
    if line := next((line for line in output.splitlines() if _NO_MEMORY.search(line)), None):
        advice = "Sweep smaller sizes, or free the GPU and run again."
        return PointFailure(
            "crashed", f"The code {OUT_OF_GPU_MEMORY} {advice} It printed: {line[:300]}"
        )
    return None
