"""What the store holds of GPUs. These classes are under the rules of `records.py`."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Card:
    """The CUDA device that kernels run on."""

    name: str
    architecture: int
    """90 for sm_90."""
    multiprocessors: int
    memory: int
    l2: int
    driver: str
    """The newest CUDA version that the driver supports."""

    @property
    def key(self) -> str:
        """What tells one kind of card from another in a store key."""
        return (
            f"{self.name} sm_{self.architecture} {self.multiprocessors} {self.memory} {self.driver}"
        )


@dataclass(frozen=True)
class KernelUsage:
    """The resources that one `__global__` function uses, as the compiler reports them."""

    function: str
    architecture: int
    registers: int
    spilled_bytes: int
    """The bytes that a thread spills, counted in the code: a spill in a loop counts once."""
    stack_bytes: int
    shared_bytes: int
    barriers: int
    threads: int | None
    """The threads in a block, from `launch` or else from `__launch_bounds__`."""


@dataclass(frozen=True)
class Divergence:
    warps: int
    mixed: int
    """Warps in which the bounds test holds for some threads and not for others."""

    @property
    def share(self) -> float:
        return self.mixed / self.warps
