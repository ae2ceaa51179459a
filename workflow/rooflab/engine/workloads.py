"""The inputs of timed calls: the declared ones, and others that are drawn in the same way."""

import random
import time
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from rooflab.backends.protocol import Arrays, bytes_of
from rooflab.backends.workload import ENOUGH_SETS, Workload
from rooflab.core.errors import PointFailure
from rooflab.core.point import Point
from rooflab.core.types import TYPES
from rooflab.engine.decoys import decoy_of, nudged
from rooflab.engine.inputs import Inputs, distribution, draw, make_inputs, rounded
from rooflab.engine.plan import Plan
from rooflab.spec.arguments import STRUCTURES
from rooflab.spec.layout import Layout, Slot

_FURTHER_VALUES = 2**17
"""The number of new values for each drawn array. It is several times more than a branch predictor
can memorise."""
_MOST_SETS, _MOST_SET_BYTES = 128, 2**24
_CHEAP_SET_BYTES = 2**20
_SECONDS_FOR_ENOUGH, _SECONDS_FOR_MORE = 0.5, 0.02
_FIRST_SEED = 100
"""The check uses only smaller seeds."""
_MOST_KEPT = 16


def workload_bytes(plan: Plan, point: Point, layout: Layout) -> int:
    """About how much memory a problem holds while its points are timed."""
    arrays = [slot for slot in layout if slot.is_input and slot.intent != "scalar"]
    declared = sum(slot.nbytes for slot in arrays)
    further = sum(_FURTHER_VALUES * TYPES[slot.type].itemsize for slot in arrays)
    kernel = plan.kernel(point)
    kinds = {argument.init.kind for argument in kernel.arguments if argument.init}
    has_sets = bool(kernel.inputs or kinds - {"uniform", "normal"})
    has_decoy = has_sets or "setup" in plan.variant(point).hooks
    return declared * (1 + has_decoy) + further + max(declared, _MOST_SET_BYTES) * has_sets


class Workloads:
    """Makes the workloads of a plan. The problems of a sweep share their further values."""

    def __init__(self, plan: Plan) -> None:
        self._plan = plan
        self._values: dict[object, NDArray[Any]] = {}

    def of(self, point: Point, varies: bool = True) -> tuple[Workload, Inputs]:
        """Makes a point's workload, and inputs that are views of it. Raises `PointFailure`."""
        inputs = make_inputs(self._plan, point)
        workload = Workload(
            inputs.layout,
            inputs.arrays,
            lambda: self._unseen(point, inputs),
            lambda kind, slots: self._decoy(point, inputs, kind, slots),
        )
        inputs = replace(inputs, arrays=workload.arrays(0))  # The first copy may be gigabytes.
        arrays = [s for s in inputs.layout if varies and s.is_input and s.declared_shape and s.size]
        for slot in arrays:
            if slot.name in inputs.drawn and (values := self._further(slot, inputs)) is not None:
                workload.add_values(slot, values)
        whole = [s for s in arrays if s.name not in inputs.drawn]
        if not self._plan.kernel(point).inputs:
            whole = [s for s in whole if inputs.structures.get(s.name) in STRUCTURES]
        self._add_sets(workload, point, inputs, whole)
        renewable = {name for unit in workload.renewable for name in unit}
        _add_nudged_sets(workload, inputs, [s for s in arrays if s.name not in renewable])
        return workload, inputs

    def _further(self, slot: Slot, inputs: Inputs) -> NDArray[Any] | None:
        argument = inputs.drawn[slot.name]
        kind, numbers = distribution(argument, inputs.scope)
        if kind == "constant":
            return None
        if (key := (slot.name, slot.type, kind, *numbers)) not in self._values:
            if len(self._values) >= _MOST_KEPT:
                self._values.clear()
            long = replace(slot, shape=(_FURTHER_VALUES,))
            self._values[key] = rounded(draw(argument, long, inputs.scope, _FIRST_SEED), long)
        return self._values[key]

    def _add_sets(
        self, workload: Workload, point: Point, inputs: Inputs, slots: list[Slot]
    ) -> None:
        """Adds other versions of the arrays that come from `inputs.py` or have a structure.

        It makes at least one set, and more while that is cheap.
        """
        sets: list[Arrays] = []
        start = time.monotonic()
        while slots and (arrays := self._other(point, inputs, _FIRST_SEED + len(sets))):
            if not sets and not _differing(slots, inputs.arrays, arrays):
                return
            sets.append({slot.name: arrays[slot.name] for slot in slots})
            held = len(sets) * sum(slot.nbytes for slot in slots)
            end = start + (_SECONDS_FOR_ENOUGH if len(sets) < ENOUGH_SETS else _SECONDS_FOR_MORE)
            if len(sets) == _MOST_SETS or held >= _MOST_SET_BYTES or time.monotonic() > end:
                break
        if sets:
            workload.add_sets(slots, sets)

    def _unseen(self, point: Point, inputs: Inputs) -> Arrays | None:
        """Inputs that no earlier run has used.

        The seed is random, since a program may cache its answers on disk.
        """
        arrays = self._other(point, inputs, random.getrandbits(63)) or inputs.arrays
        slots = [slot for slot in inputs.layout if slot.is_input]
        if not _differing(slots, inputs.arrays, arrays):
            arrays = arrays | {
                s.name: nudged(arrays[s.name], random.randrange(1, 4 ** TYPES[s.type].itemsize))
                for s in slots
                if _can_be_nudged(s)
            }
        return arrays if _differing(slots, inputs.arrays, arrays) else None

    def _decoy(self, point: Point, inputs: Inputs, kind: str, slots: list[Slot]) -> Arrays:
        """A decoy array has the values of another seed, if these differ from the declared ones."""
        if kind == "scalars":
            slots = [slot for slot in slots if slot.intent == "scalar"]
        else:
            slots = [s for s in slots if kind == "arrays" and s.intent != "scalar" and s.size]
        other = self._other(point, inputs, _FIRST_SEED) if kind == "arrays" and slots else None
        return {
            slot.name: other[slot.name]
            if other and _differing([slot], inputs.arrays, other)
            else decoy_of(inputs.arrays[slot.name], slot)
            for slot in slots
        }

    def _other(self, point: Point, inputs: Inputs, seed: int) -> Arrays | None:
        """None if `inputs.py` makes another problem from this seed, or none at all."""
        try:
            other = make_inputs(self._plan, point, seed)
        except PointFailure:
            return None
        return (
            other.arrays
            if (other.layout, other.scalars) == (inputs.layout, inputs.scalars)
            else None
        )


def _can_be_nudged(slot: Slot) -> bool:
    """A 16-bit format has too few bits to spare."""
    return slot.intent != "scalar" and slot.type in ("fp32", "fp64")


def _add_nudged_sets(workload: Workload, inputs: Inputs, slots: list[Slot]) -> None:
    """Adds nudged versions of the arrays that no seed changes, if enough of them fit in memory.

    Larger arrays are tested with a decoy instead.
    """
    slots = [s for s in slots if _can_be_nudged(s) and ENOUGH_SETS * s.nbytes <= _MOST_SET_BYTES]
    slots = [
        s
        for s in slots
        if _differing([s], inputs.arrays, {s.name: nudged(inputs.arrays[s.name], 1)})
    ]
    if 0 < (size := sum(slot.nbytes for slot in slots)) <= _MOST_SET_BYTES // ENOUGH_SETS:
        steps = range(1, 1 + min(max(_CHEAP_SET_BYTES // size, ENOUGH_SETS), _MOST_SETS))
        sets = [{s.name: nudged(inputs.arrays[s.name], step) for s in slots} for step in steps]
        workload.add_sets(slots, sets, is_nudged=True)


def _differing(slots: list[Slot], first: Arrays, second: Arrays) -> bool:
    """Compares the bits of the arrays, since a NaN does not equal itself."""
    return not all(
        np.array_equal(bytes_of(slot, first[slot.name]), bytes_of(slot, second[slot.name]))
        for slot in slots
    )
