"""Sorts points into regions, which are the sets of points that one performance model describes."""

from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from itertools import chain
from statistics import median

from rooflab.core.groups import grouped
from rooflab.core.point import Value

At = tuple[float, ...]
"""A value for each parameter."""
Coordinates = Mapping[str, Value]
FEWEST_VALUES = 3


def can_be_modelled(points: Collection[At]) -> bool:
    columns = list(zip(*points, strict=True))
    return bool(columns) and all(len(set(own)) >= FEWEST_VALUES and min(own) > 0 for own in columns)


def numeric_axes(points: Sequence[Coordinates]) -> dict[str, int]:
    """The axes whose values are all numbers, each with its count of distinct values."""
    values = _values(points)
    return {a: len(own) for a, own in values.items() if not any(isinstance(v, str) for v in own)}


def usual_parameters(points: Sequence[Coordinates], ignored: Collection[str] = ()) -> list[str]:
    """The numeric axes with enough values, except those that follow from earlier axes."""
    found: list[str] = []
    for axis, count in numeric_axes(points).items():
        if count >= FEWEST_VALUES and axis not in ignored and not follows(points, axis, found):
            found.append(axis)
    return found


def regions(points: Sequence[Coordinates], over: Sequence[str]) -> dict[str, dict[At, int]]:
    """Named groups of the points that differ only in `over` and in what follows from it."""
    indices = [i for i, at in enumerate(points) if all(axis in at for axis in over)]
    having, numeric = [points[index] for index in indices], numeric_axes(points)
    naming = [a for a, own in _values(having).items() if len(own) > 1 and a not in over]
    for axis in sorted(numeric.keys() & set(naming), key=lambda a: (-numeric[a], a)):
        others = [other for other in naming if other != axis]
        are_groups_small = median(map(len, _grouped(having, naming))) < FEWEST_VALUES
        if are_groups_small and follows(having, axis, [*over, *others]):
            naming = others
    found: dict[str, dict[At, int]] = defaultdict(dict)
    for index, at in zip(indices, having, strict=True):
        words = (f"{a}={at[a]}" if a in numeric else str(at[a]) for a in naming if a in at)
        found[" ".join(filter(None, words))][tuple(float(at[a]) for a in over)] = index
    return found


def _values(points: Sequence[Coordinates]) -> dict[str, set[Value]]:
    found = defaultdict(set)
    for axis, value in dict.fromkeys(chain.from_iterable(at.items() for at in points)):
        found[axis].add(value)
    return found


def follows(points: Sequence[Coordinates], axis: str, others: Sequence[str]) -> bool:
    """Whether the values of `others` determine the value of `axis`."""
    groups = _grouped(points, others)
    return all(len({at.get(axis) for at in group} - {None}) <= 1 for group in groups)


def _grouped(points: Sequence[Coordinates], axes: Sequence[str]) -> list[list[Coordinates]]:
    return list(grouped(points, lambda at: tuple(map(at.get, axes))).values())
