"""A problem's input arrays, made from a seed and rounded to the types that hold them."""

import zlib
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from rooflab.backends.protocol import Arrays, dtype_of
from rooflab.backends.values import as_held
from rooflab.core.errors import PointFailure, RooflabError
from rooflab.core.point import Point, Value
from rooflab.core.types import TYPES, needs_init, widest
from rooflab.engine.array_files import load_array, why_unfit
from rooflab.engine.plan import Plan, require_memory
from rooflab.engine.structures import make_matrix, make_permutation, restore
from rooflab.engine.user_code import as_numbers, call_user, misuse, require_keys
from rooflab.spec.arguments import STRUCTURES
from rooflab.spec.layout import Layout, Slot, lay_out
from rooflab.spec.objects import Argument, Init, Kernel, UserFunction


@dataclass(frozen=True)
class Inputs:
    layout: Layout
    arrays: Arrays
    """Every input, including the scalars."""
    scope: dict[str, Value]
    scalars: dict[str, int | float]
    """The scalars that `inputs.py` added to the scope."""
    drawn: dict[str, Argument]
    """The arrays that come from a distribution or a constant, and so may be drawn another way."""
    structures: dict[str, str] = field(default_factory=dict)
    """The arrays whose structure every further input must keep, each with its kind."""


def make_inputs(plan: Plan, point: Point, seed: int = 0) -> Inputs:
    """Makes the inputs.

    They are the same for every variant, and differ between precisions only by rounding.
    """
    kernel, scope = plan.kernel(point), plan.scope(point)
    made = _from_user(kernel, scope, seed, plan.policy.timeout)
    scalars = {name: value.item() for name, value in made.items() if value.ndim == 0}
    scalars = {name: int(v) if isinstance(v, bool) else v for name, v in scalars.items()}
    scope |= scalars
    try:
        layout = lay_out(kernel, point.precision, scope)
        require_memory(kernel, layout, plan.machine)
    except RooflabError as error:
        raise PointFailure("crashed", str(error)) from None

    arrays, drawn, structures = {}, {}, {}
    for argument, slot in zip(kernel.arguments, layout, strict=False):
        if slot.intent == "scalar":
            arrays[slot.name] = rounded(np.asarray(slot.value), slot)
        elif kernel.inputs and slot.is_input and slot.name in made:
            arrays[slot.name] = rounded(_fitted(kernel.inputs, made[slot.name], slot), slot)
        elif slot.is_input and argument.init and argument.init.file:
            arrays[slot.name] = rounded(load_array(argument, slot, scope), slot)
            if argument.init.is_matrix_file:
                structures[slot.name] = "sparse" if argument.init.part else "dense"
        elif slot.is_input and argument.init and argument.init.kind in STRUCTURES:
            arrays[slot.name] = rounded(_draw_structure(argument, slot, scope, seed), slot)
            structures[slot.name] = argument.init.kind
        elif slot.is_input:
            arrays[slot.name] = rounded(draw(argument, slot, scope, seed), slot)
            drawn[slot.name] = argument
    return Inputs(layout, arrays, scope, scalars, drawn, structures)


def with_structure(
    structures: dict[str, str], layout: Layout, declared: Arrays, disturbed: Arrays
) -> Arrays:
    """Restores any symmetry or order that was lost when noise turned `declared` into
    `disturbed`."""
    return disturbed | {
        slot.name: restore(structures[slot.name], declared[slot.name], disturbed[slot.name], slot)
        for slot in layout
        if slot.name in structures and TYPES[slot.type].is_float
    }


def rounded(values: NDArray[Any], slot: Slot) -> NDArray[Any]:
    with np.errstate(over="ignore"):
        return np.asarray(values).astype(dtype_of(slot.type), copy=False)


def distribution(argument: Argument, scope: dict[str, Value]) -> tuple[str, list[int | float]]:
    if argument.init is None:
        least, most = (element := widest(argument.type)).limits
        return "uniform", [-1, 1] if element.is_float else [least, most + 1]
    return argument.init.kind, [number.number(scope) for number in argument.init.numbers]


def _fitted(function: UserFunction, array: NDArray[Any], slot: Slot) -> NDArray[Any]:
    if problem := why_unfit(array, slot):
        raise misuse(function, f"gave a '{slot.name}' that {problem}.")
    return as_held(array, slot).reshape(slot.shape)


def _from_user(kernel: Kernel, scope: dict[str, Value], seed: int, seconds: float) -> Arrays:
    if kernel.inputs is None:
        return {}
    returned = call_user(kernel.inputs, {**scope, "rng": np.random.default_rng(seed)}, seconds)
    arrays = {
        a.name: a for a in kernel.arguments if a.value is None and a.intent in ("in", "inout")
    }
    integers = [n for n, a in arrays.items() if needs_init(a.type) and a.init is None]
    require_keys(kernel.inputs, returned, integers)
    made = {str(name): as_numbers(kernel.inputs, name, value) for name, value in returned.items()}
    for name, value in made.items():
        if value.ndim and name not in arrays:
            why = f"which is not one of the input arrays {list(arrays)}."
            raise misuse(kernel.inputs, f"returned the array '{name}', {why}")
        if not value.ndim and value.dtype.kind == "c":
            why = "Return its two parts, and give the scalar 'value: [real part, imaginary part]'."
            raise misuse(kernel.inputs, f"returned the complex number '{name}'. {why}")
        if not value.ndim and (not np.isfinite(value) or scope.get(name, value) != value):
            raise misuse(
                kernel.inputs,
                f"returned {name} = {value}. A scalar must be finite, and cannot change a "
                "parameter.",
            )
    return made


def _draw_structure(
    argument: Argument, slot: Slot, scope: dict[str, Value], seed: int
) -> NDArray[Any]:
    kind, numbers = distribution(argument, scope)
    if kind == "permutation":
        return make_permutation(int(numbers[0]), slot, _generator(slot, seed))
    assert argument.init is not None
    uniform = replace(argument, init=Init("uniform", argument.init.numbers) if numbers else None)
    noise = draw(uniform, slot, scope, seed)
    if kind == "sorted":  # NumPy cannot be relied on to sort bf16.
        return np.sort(noise.astype(np.float64) if TYPES[slot.type].is_float else noise, axis=-1)
    return make_matrix(kind, noise.astype(np.float64), slot)


def _generator(slot: Slot, seed: int) -> np.random.Generator:
    return np.random.default_rng([seed, zlib.crc32(slot.name.encode())])


def draw(argument: Argument, slot: Slot, scope: dict[str, Value], seed: int) -> NDArray[Any]:
    rng, (kind, numbers) = _generator(slot, seed), distribution(argument, scope)
    if kind == "constant":
        return np.full(slot.shape, [numbers[0], 0] if slot.is_complex else numbers[0])
    if kind == "normal":
        return rng.normal(numbers[0], numbers[1], slot.shape)
    if TYPES[slot.type].is_float:
        values = rounded(rng.uniform(numbers[0], numbers[1], slot.shape), slot)
        low, high = rounded(np.array(numbers, np.float64), slot)
        np.minimum(values, np.nextafter(high, low), out=values)  # Rounding can reach `high`.
        return values
    wide = np.uint64 if numbers[1] > 2**63 else np.int64
    return rng.integers(int(numbers[0]), int(numbers[1]), slot.shape, wide)
