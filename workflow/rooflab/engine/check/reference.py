"""The right answer: from `reference.py`, or from a variant in fp64, and its sensitivity."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from rooflab.backends.protocol import Arrays, DataSets
from rooflab.backends.runner import Runner
from rooflab.backends.values import as_declared, as_held, fits_shape
from rooflab.core.errors import PointFailure
from rooflab.core.types import TYPES
from rooflab.engine.inputs import Inputs
from rooflab.engine.user_code import as_numbers, call_user, misuse, require_keys
from rooflab.engine.user_process import Converted
from rooflab.spec.layout import Slot, lay_out
from rooflab.spec.objects import Kernel, UserFunction

_DRAWS = 4
_SPARSER = 16
_NUDGE = 2.0**-12
_SLACK = 8

Reference = Callable[[Arrays], Arrays]
"""A function from the inputs to the checked part of each output, flattened. It raises
`PointFailure`."""


def python_reference(function: UserFunction, inputs: Inputs, seconds: float) -> Reference:
    return partial(_call_python, function, replace(inputs, arrays={}), seconds)


def variant_reference(kernel: Kernel, inputs: Inputs, runner: Runner) -> Reference:
    layout = lay_out(kernel, "fp64", inputs.scope)

    def reference(arrays: Arrays) -> Arrays:
        with DataSets(layout) as data:
            try:
                (call,) = runner.call(data, [data.add(arrays)])
                if call.damage:
                    raise PointFailure("wrong", f"The kernel {call.damage[0]}.")
            except PointFailure as failure:
                name = kernel.reference_variant
                raise PointFailure(
                    failure.status, failure.about(f"The reference '{name}'")
                ) from None
        return {
            s.name: widened(checked_part(call.outputs[s.name], s)) for s in layout if s.is_output
        }

    return reference


def checked_part(array: np.ndarray[Any, Any], slot: Slot) -> np.ndarray[Any, Any]:
    return np.reshape(array[slot.window], -1)


def widened(array: np.ndarray[Any, Any]) -> np.ndarray[Any, Any]:
    if array.dtype == np.uint64:
        return array
    with np.errstate(invalid="ignore"):
        return array.astype(np.int64 if array.dtype.kind in "iub" else np.float64, copy=False)


def _call_python(function: UserFunction, inputs: Inputs, seconds: float, arrays: Arrays) -> Arrays:
    """The function gets copies, so it may work in place."""
    offered: dict[str, Any] = dict(inputs.scope)
    for slot in inputs.layout:
        if function.takes_everything or slot.name in function.asks_for:
            held = arrays[slot.name] if slot.is_input else np.zeros(slot.shape)
            value, kind = as_declared(held, slot), _type_in_reference(held, slot)
            is_scalar = slot.intent == "scalar"
            offered[slot.name] = value.astype(kind).item() if is_scalar else Converted(value, kind)
    offered.pop("return", None)
    returned = call_user(function, offered, seconds)
    outputs = [slot for slot in inputs.layout if slot.is_output]
    if isinstance(returned, tuple) and len(returned) == len(outputs) > 1:
        returned = {slot.name: part for slot, part in zip(outputs, returned, strict=True)}
    if len(outputs) == 1 and returned is not None and not isinstance(returned, Mapping):
        returned = {outputs[0].name: returned}
    require_keys(function, returned, [slot.name for slot in outputs])
    return {slot.name: widened(_output(function, returned[slot.name], slot)) for slot in outputs}


def _type_in_reference(values: np.ndarray[Any, Any], slot: Slot) -> type:
    """A `size_t` is signed if it can be, since NumPy turns uint64 into floats beside an int64."""
    if TYPES[slot.type].is_float:
        return np.complex128 if slot.is_complex else np.float64
    if slot.type == "uint64" or (slot.type == "size_t" and values.max(initial=0) >= 2**63):
        return np.uint64
    return np.bool_ if slot.type == "bool" else np.int64


def _output(function: UserFunction, value: Any, slot: Slot) -> np.ndarray[Any, Any]:
    """The checked part of what the reference returned, which is the whole array or only its
    region."""
    array = as_numbers(function, slot.name, value)
    if array.dtype.kind == "c" and not slot.is_complex:
        raise misuse(function, f"gave '{slot.name}' as {array.dtype}. Return real numbers.")
    held = as_held(array, slot)
    if fits_shape(array, slot):
        return checked_part(held.reshape(slot.shape), slot)
    if slot.region and held.shape == tuple(stop - start for start, stop in slot.region):
        return held.reshape(-1)
    shapes = f"{list(array.shape)}, not {list(slot.declared_shape)}"
    raise misuse(function, f"gave '{slot.name}' the shape {shapes} as declared.")


@dataclass(frozen=True)
class Sensitivity:
    """For each element of each output: how many inputs it depends on, and its σ."""

    length: Arrays
    spread: Arrays


def measure_sensitivity(
    reference: Reference, arrays: Arrays, expected: Arrays, roundoff: float
) -> Sensitivity:
    """Runs the reference on disturbed inputs.

    `roundoff` is that of the narrowest type that it reads.
    """
    floats = {n: a.astype(np.float64) for n, a in arrays.items() if a.dtype.kind not in "iu"}
    rng = np.random.default_rng(0)

    def response(disturbed: Arrays) -> Arrays:
        try:
            found = reference(arrays | disturbed)
        except PointFailure:  # It may insist on a structure, such as symmetry, that noise breaks.
            found = expected
        with np.errstate(all="ignore"):
            changes = {name: (found[name] - expected[name]).astype(np.float64) for name in expected}
        return {n: np.nan_to_num(c, nan=0, posinf=0, neginf=0) for n, c in changes.items()}

    # Relative noise δ on every input moves a sum by δ times the root sum of squares of its terms.
    step = max(2.0**-30, 16 * roundoff)
    spread = {name: np.zeros(values.shape) for name, values in expected.items()}
    for _ in range(_DRAWS):
        noisy = {n: a * (1 + step * rng.standard_normal(a.shape)) for n, a in floats.items()}
        for name, change in response(noisy).items():
            spread[name] = np.hypot(spread[name], change / (step * _DRAWS**0.5))

    # An element that still moves when one input in m is disturbed depends on about m of them.
    count = sum(values.size for values in floats.values())
    length = {
        name: np.full(values.shape, float(min(_SLACK, count) or 1))
        for name, values in expected.items()
    }
    one_in, nudge = _SPARSER, max(_NUDGE, step)
    while one_in <= count:
        sparse = {
            n: a * (1 + nudge * (rng.random(a.shape) < 1 / one_in)) for n, a in floats.items()
        }
        for name, change in response(sparse).items():
            length[name][change != 0] = min(_SLACK * one_in, count)
        one_in *= _SPARSER
    return Sensitivity(length, spread)
