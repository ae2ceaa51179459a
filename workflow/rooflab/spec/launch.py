"""Where a variant runs, and how a `__global__` function is launched."""

import math
import re
from collections.abc import Collection
from dataclasses import dataclass

from rooflab.core.point import Scope
from rooflab.spec.document import Node
from rooflab.spec.expression import Expression
from rooflab.spec.objects import Launch
from rooflab.spec.values import expression

INDICES = tuple(f"{name}_{axis}" for name in ("blockIdx", "threadIdx") for axis in "xyz")
_EXTENTS = tuple(f"{name}_{axis}" for name in ("gridDim", "blockDim") for axis in "xyz")
_BUILT_IN = re.compile(r"\b(blockIdx|threadIdx|gridDim|blockDim)\.([xyz])\b")
_MOST_THREADS = 1024
_LIMITS = {"grid": (2**31 - 1, 65535, 65535), "block": (1024, 1024, 64)}


@dataclass(frozen=True)
class Geometry:
    """A launch at one point. `grid` and `block` are x, y and z."""

    grid: tuple[int, ...]
    block: tuple[int, ...]
    shared: int

    @property
    def threads(self) -> int:
        return math.prod(self.block)

    @property
    def extents(self) -> dict[str, int]:
        return dict(zip(_EXTENTS, (*self.grid, *self.block), strict=True))

    @property
    def obstacle(self) -> str | None:
        """Why no CUDA device can launch this."""
        if self.threads > _MOST_THREADS:
            return f"a block has {self.threads} threads, but the limit is {_MOST_THREADS}."
        for name, extents in (("grid", self.grid), ("block", self.block)):
            for axis, extent, limit in zip("xyz", extents, _LIMITS[name], strict=True):
                if not 1 <= extent <= limit:
                    return f"the {name}'s {axis} is {extent}, but it must be from 1 to {limit}."
        return None


def parse_device(variant: Node, sources: Collection[str]) -> str:
    """Returns cpu or gpu. It is empty for a command, and for Python with `synchronize`."""
    if _has_cuda(sources):
        if variant.get("device", "gpu").text != "gpu":
            raise variant["device"].location.error(
                "a .cu variant always runs on the GPU. Remove 'device'."
            )
        return "gpu"
    is_unknown = "synchronize" in variant or "command" in variant
    return variant.get("device", "" if is_unknown else "cpu").text


def parse_launch(
    variant: Node, kernel: Node, sources: Collection[str], known: Collection[str]
) -> Launch | None:
    if "launch" not in variant:
        return None
    node = variant["launch"]
    if not _has_cuda(sources):
        raise node.location.error("'launch' is for a __global__ function in a .cu file. Remove it.")
    if "returns" in kernel:
        raise node.location.error(
            "a __global__ function returns nothing. Write the result to an array of one element, "
            "or launch it from a host function and remove 'launch'."
        )
    grid, block = (tuple(map(expression, node[key].as_list())) for key in ("grid", "block"))
    shared = expression(node.get("shared", 0))
    for used in (*grid, *block, shared):
        used.require_names(known)
    return Launch(grid, block, shared, _bounds(node["bounds"], known) if "bounds" in node else None)


def geometry_of(launch: Launch, scope: Scope) -> Geometry:
    grid, block = (
        (*(extent.whole(scope) for extent in extents), 1, 1)[:3]
        for extents in (launch.grid, launch.block)
    )
    return Geometry(grid, block, launch.shared.whole(scope, least=0))


def _has_cuda(sources: Collection[str]) -> bool:
    return any(source.endswith(".cu") for source in sources)


def _bounds(node: Node, known: Collection[str]) -> Expression:
    """Reads the condition as it is written in CUDA, with `threadIdx.x` and `&&`."""
    text = _BUILT_IN.sub(r"\1_\2", node.text).replace("&&", " and ").replace("||", " or ")
    test = Expression(text, node.location)
    test.require_names({*known, *INDICES, *_EXTENTS})
    if not test.names & set(INDICES):
        raise node.location.error(
            "this condition is the same for every thread. Copy the bounds check from the kernel, "
            "such as 'blockIdx.x * blockDim.x + threadIdx.x < n'."
        )
    return test
