"""A kernel's arguments and work at one point, with every expression evaluated."""

import math
from dataclasses import dataclass

from rooflab.core.point import Scope
from rooflab.core.types import COMPLEX, TYPES, resolve
from rooflab.spec.arguments import MATRICES, STRUCTURES
from rooflab.spec.expression import Expression
from rooflab.spec.objects import RETURN, Argument, Kernel, Slice, Variant


@dataclass(frozen=True)
class Slot:
    """An argument, or the returned value. Its intent is scalar, in, out, inout or scratch.

    A complex slot holds real numbers, with a last axis of 2 in `shape` and `region`. So the check
    and the timer need no case for it. `backends/values.py` converts for the user's code.
    """

    name: str
    type: str
    intent: str
    shape: tuple[int, ...] = ()
    region: tuple[tuple[int, int], ...] = ()
    value: int | float | tuple[float, float] | None = None
    is_complex: bool = False
    is_column: bool = False
    """Whether the first axis is the fastest in memory. Indices are the same in either order."""
    has_structure: bool = False
    """Whether it has a structure, such as symmetry, that a call in place would destroy."""
    has_other_poison: bool = False
    """Fill an integer output with a second marker value, since the usual one may be the right
    result.
    """

    @property
    def declared_type(self) -> str:
        return COMPLEX[self.type] if self.is_complex else self.type

    @property
    def declared_shape(self) -> tuple[int, ...]:
        return self.shape[:-1] if self.is_complex else self.shape

    @property
    def axes(self) -> tuple[int, ...]:
        """Transposing by these gives the order in memory, and doing so again undoes it."""
        rank = len(self.declared_shape)
        return (*range(rank)[:: -1 if self.is_column else 1], *[rank] * self.is_complex)

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def nbytes(self) -> int:
        return self.size * TYPES[self.type].itemsize

    @property
    def checked_size(self) -> int:
        return math.prod(stop - start for start, stop in self.region) if self.region else self.size

    @property
    def window(self) -> tuple[slice, ...]:
        """Indexes the part that is checked."""
        return tuple(slice(start, stop) for start, stop in self.region)

    @property
    def is_input(self) -> bool:
        return self.intent in ("scalar", "in", "inout")

    @property
    def is_output(self) -> bool:
        return self.intent in ("out", "inout")


Layout = tuple[Slot, ...]


@dataclass(frozen=True, slots=True)
class Work:
    """The work of one call. `read`, `written` and `updated` are array bytes, by intent.

    For an imported point, `bytes` and `working_set` may be unknown.
    """

    flops: float | None
    ops: float | None
    bytes: float | None
    working_set: float | None
    read: int
    written: int
    updated: int


def lay_out(kernel: Kernel, precision: str, scope: Scope) -> Layout:
    arguments = list(kernel.arguments)
    if kernel.returns:
        arguments.append(Argument(RETURN, kernel.returns, kernel.location, "out"))
    slots = [_slot(argument, precision, scope) for argument in arguments]
    return tuple(slots)


def work_of(variant: Variant, layout: Layout, scope: Scope) -> Work:
    read, written, updated, scratch = (
        sum(
            slot.checked_size * TYPES[slot.type].itemsize
            for slot in layout
            if slot.intent == intent and slot.name != RETURN
        )
        for intent in ("in", "out", "inout", "scratch")
    )
    declared = _amount(variant.bytes, scope)
    moved = read + written + 2 * updated if declared is None else declared
    # A call cannot touch more than it moves, as when it gathers a few entries of a large table.
    working_set = min(read + written + updated + scratch, moved) or moved
    flops, ops = _amount(variant.flops, scope), _amount(variant.ops, scope)
    return Work(flops, ops, moved, working_set, read, written, updated)


def _amount(expression: Expression | None, scope: Scope) -> float | None:
    if expression is None:
        return None
    if (amount := expression.number(scope)) < 0:
        raise expression.location.error(
            f"'{expression.text}' gives {amount}, but an amount of work cannot be negative."
        )
    return amount


def _slot(argument: Argument, precision: str, scope: Scope) -> Slot:
    if argument.type == "complex" and precision not in COMPLEX:
        raise argument.location.error(
            f"there is no complex type in {precision}. Sweep 'precision' over fp64 and fp32 only."
        )
    declared = resolve(argument.type, precision)
    type_name, is_complex = TYPES[declared].part or declared, bool(TYPES[declared].part)
    if argument.value is not None:
        value = _scalar(argument.value, type_name, scope)
        if not is_complex:
            return Slot(argument.name, type_name, "scalar", value=value)
        parts = value, argument.imaginary.number(scope) if argument.imaginary else 0
        return Slot(argument.name, type_name, "scalar", (2,), value=parts, is_complex=True)
    shape = tuple(extent.whole(scope, least=0) for extent in argument.shape)
    if argument.init:
        _require_valid_init(argument, declared, shape, scope)
    region = tuple(
        _bounds(argument, part, extent, scope)
        for part, extent in zip(argument.region, shape, strict=False)
    )
    is_column = argument.is_column and len(shape) > 1
    init = argument.init
    has_structure = bool(init and (init.kind in STRUCTURES or init.is_matrix_file))
    if is_complex:
        shape, region = (*shape, 2), region and (*region, (0, 2))
    return Slot(
        argument.name,
        type_name,
        argument.intent,
        shape,
        region,
        None,
        is_complex,
        is_column,
        has_structure,
    )


def _scalar(expression: Expression, type_name: str, scope: Scope, spare: int = 0) -> int | float:
    if TYPES[type_name].is_float:
        return expression.number(scope)
    value, (least, most) = expression.whole(scope), TYPES[type_name].limits
    if not least <= value <= most + spare:
        raise expression.location.error(
            f"{value} does not fit in {type_name}, which holds {least} to {most}. Use another type."
        )
    return value


def _require_valid_init(
    argument: Argument, type_name: str, shape: tuple[int, ...], scope: Scope
) -> None:
    assert argument.init is not None
    kind, element = argument.init.kind, TYPES[type_name]
    # The upper end of `uniform` is never drawn, so it may lie one past the type's range.
    numbers = [
        _scalar(number, type_name, scope, spare=index)
        for index, number in enumerate(argument.init.numbers)
    ]
    if kind in ("uniform", "sorted") and numbers and numbers[0] >= numbers[1]:
        raise argument.location.error(
            f"'{kind}' is given {numbers}, but it needs [low, high] with low < high."
        )
    if kind == "normal" and (numbers[1] < 0 or not element.is_float):
        raise argument.location.error(
            "'normal' needs a floating-point type, and [mean, standard deviation] with a "
            "deviation of at least 0."
        )
    if kind in MATRICES and not (element.is_float and len(shape) > 1 and shape[-1] == shape[-2]):
        raise argument.location.error(
            f"'{kind}' needs a floating-point type and a square shape, but this array is "
            f"{type_name} {list(shape)}."
        )
    if kind == "sorted" and element.part:
        raise argument.location.error("complex numbers have no order, so they cannot be 'sorted'.")
    if kind == "permutation":
        most = 2**element.significand_bits if element.is_float else element.limits[1]
        if element.part or numbers[0] + shape[-1] - 1 > most:
            raise argument.location.error(
                f"{type_name} cannot hold a permutation of {shape[-1]} elements. Use int64."
            )


def _bounds(argument: Argument, part: Slice, extent: int, scope: Scope) -> tuple[int, int]:
    start = part.start.whole(scope) if part.start else 0
    stop = part.stop.whole(scope) if part.stop else extent
    start, stop = (bound + extent if bound < 0 else bound for bound in (start, stop))
    if not 0 <= start <= stop <= extent:
        raise argument.location.error(
            f"the region {start}:{stop} is not within the array's bounds, 0:{extent}."
        )
    return start, stop
