"""Call stacks as the boxes of a flame graph (Gregg, 2016), with the callers on top."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass

from rooflab.analysis.hotspots import is_category, is_python
from rooflab.core.groups import grouped
from rooflab.store.counts import Profile

_NARROWEST = 0.002
_DEEPEST = 48

_Stack = tuple[list[str], int]


@dataclass(frozen=True)
class Box:
    """`left` and `width` are shares of all samples."""

    name: str
    kind: str
    """own, library, python or waiting."""
    depth: int
    left: float
    width: float


def flame_boxes(profile: Profile) -> list[Box]:
    folded: Counter[tuple[str, ...]] = Counter()
    for stack, samples in profile.stacks.items():
        folded[_shortened(stack.split(";"))] += samples
    total = folded.total()

    def boxes(stacks: list[_Stack], depth: int, left: float) -> Iterator[Box]:
        callees = grouped((s for s in stacks if len(s[0]) > depth), lambda s: s[0][depth])
        widths = {name: sum(n for _, n in own) / total for name, own in callees.items()}
        for name in sorted(widths, key=lambda name: -widths[name]):
            if widths[name] >= _NARROWEST:
                yield Box(name, _kind(profile, name), depth, left, widths[name])
                yield from boxes(callees[name], depth + 1, left)
            left += widths[name]

    return list(boxes([(list(stack), n) for stack, n in folded.items()], 0, 0)) if total else []


def _shortened(stack: list[str]) -> tuple[str, ...]:
    """A recursion is one box, and a very deep stack loses its middle."""
    stack = [name for name, caller in zip(stack, ["", *stack], strict=False) if name != caller]
    if len(stack) > _DEEPEST:
        stack[_DEEPEST // 2 : 1 - _DEEPEST // 2] = ["…"]
    return tuple(stack)


def _kind(profile: Profile, name: str) -> str:
    if is_category(name):
        return "waiting"
    if is_python(profile, name):
        return "python"
    return "library" if name.endswith("]") else "own"
