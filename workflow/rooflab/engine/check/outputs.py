"""Compare the outputs of one call with the right answer."""

import math
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from rooflab.backends.protocol import poison_of
from rooflab.backends.runner import Call
from rooflab.core.types import TYPES
from rooflab.engine.check import accuracy
from rooflab.engine.check.accuracy import Array, Bound, ErrorTally, typical_size
from rooflab.engine.check.reference import checked_part
from rooflab.engine.check.trials import DECLARED, Trial, Trials
from rooflab.spec.layout import Slot
from rooflab.spec.objects import Tolerance
from rooflab.store.checks import Errors

_GROSS = 0.01
_BLOCK = 2**16


@dataclass(frozen=True)
class Criteria:
    """The declared keys that decide how much error a variant may have."""

    accumulate: str | None
    tolerance: Tolerance | None
    flops: float | None


@dataclass(frozen=True)
class OutputComparison:
    """A `fault` makes a kernel wrong even under `check: report`.

    An `excess` is a finite error beyond the bound.
    """

    fault: str | None = None
    excess: str | None = None
    errors: Errors | None = None
    idle_would_pass: bool = False
    """Whether zeros, or an in-place array left as it was, would have passed too."""
    beyond: dict[str, Bound] = field(default_factory=dict)
    """The outputs that have an element beyond its bound, with that bound."""
    is_misuse: bool = False
    """Whether the fault is a write to memory that must not change, or an output left unwritten."""
    checksum: int | None = None
    """As in `Check`. The timed calls are compared with it."""
    has_threads: bool = False


def compare_outputs(
    trials: Trials, trial: Trial, call: Call, criteria: Criteria
) -> OutputComparison:
    outputs = [(index, slot) for index, slot in enumerate(trials.layout) if slot.is_output]
    faults = [f"The kernel {words}." for words in call.damage]
    if (
        trial.kind.is_other_range
        and not faults
        and all(_is_near(trial, call, s) for _, s in outputs)
    ):
        return OutputComparison()
    for index, slot in outputs:
        faults += _faults_in(trials, trial, call.outputs[slot.name], slot, poison_of(slot, index))
    is_misuse = any(" is NaN" not in fault for fault in faults)
    if trial.expected is None:
        return OutputComparison(next(iter(faults), None))

    excesses: list[str] = []
    errors, blind, trivial, beyond = [], [], [], {}
    for _, slot in outputs:
        if trial.kind.is_for_long_sums and not TYPES[slot.type].is_float:
            continue
        found, expected = checked_part(call.outputs[slot.name], slot), trial.expected[slot.name]
        tally, bound = _tally(trials, trial, slot, criteria, found)
        if tally.beyond:
            beyond[slot.name] = bound
            words = describe_excess(slot, found, expected, tally)
            (excesses if math.isfinite(tally.absolute) else faults).append(words)
        errors.append(tally.errors(TYPES[slot.type]))
        if not trial.kind.shows_idleness:
            continue
        is_trivial = not expected.any()
        idle_passes = accuracy.is_within(np.broadcast_to(0.0, expected.shape), expected, bound)
        if slot.intent == "inout":
            before = checked_part(trials.data.arrays(trial.number)[slot.name], slot)
            is_trivial |= np.array_equal(before, expected)
            idle_passes |= accuracy.is_within(before, expected, bound)
        trivial.append(is_trivial)
        blind.append(idle_passes and not is_trivial)
    return OutputComparison(
        next(iter(faults), None),
        next(iter(excesses), None),
        accuracy.worst(errors) if errors else None,
        any(blind) or all(trivial),
        beyond,
        is_misuse,
    )


def reduction_length(trials: Trials, criteria: Criteria) -> float:
    """The number of terms in a sum, guessed as the FLOPs for each result.

    This needs no run of the reference.
    """
    return max(1, (criteria.flops or 0) / max(1, trials.results))


def by_modulus(bound: Bound, slot: Slot) -> Bound:
    """Bounds the error of each part of a complex number by the size of the whole number."""
    return (lambda size, part: bound(accuracy.modulus(size), part)) if slot.is_complex else bound


def _is_near(trial: Trial, call: Call, slot: Slot) -> bool:
    """A quick test that nearly every right kernel passes."""
    assert trial.expected is not None
    found, expected = checked_part(call.outputs[slot.name], slot), trial.expected[slot.name]
    slack = trial.kind.slack * TYPES[slot.type].is_float
    with np.errstate(all="ignore"):
        return all(
            (np.abs(found[part] - expected[part]) <= slack * np.abs(expected[part])).all()
            for part in (slice(start, start + _BLOCK) for start in range(0, found.size, _BLOCK))
        )


def _tally(
    trials: Trials, trial: Trial, slot: Slot, criteria: Criteria, found: Array
) -> tuple[ErrorTally, Bound]:
    """Compares an output with the cheap first bound.

    Only if that fails is the reference run again to get a wider one.
    """
    assert trial.expected is not None
    expected, output, kind = trial.expected[slot.name], TYPES[slot.type], trial.kind
    tolerance, accumulator = criteria.tolerance, TYPES[criteria.accumulate or slot.type]

    def under(bound: Bound) -> tuple[ErrorTally, Bound]:
        bound = by_modulus(bound, slot)
        return accuracy.tally(found, expected, TYPES[slot.declared_type], bound), bound

    def rounding(length: Any, spread: Any = 0, typical: float | None = None) -> Bound:
        if trials.is_constant and kind.keeps_constants:
            # Equal terms all round the same way: their errors add as k, not as √k.
            length = np.maximum(length, length**2 / 64)
        floor, share = 0.0, kind.slack
        if kind.is_other_range:
            # Near zero, 1 - cos(x) has the same absolute error as on the declared inputs.
            typical = max(
                trials.typical[slot.name], *map(typical_size, (expected, np.ravel(spread)))
            )
            floor = share * typical_size(expected) + (tolerance.atol if tolerance else 0)
            share += tolerance.rtol if tolerance else 0
        bound = accuracy.rounding_bound(expected, output, accumulator, length, spread, typical)
        return (lambda size, part: bound(size, part) + share * size + floor) if share else bound

    def learnt(typical: float | None = None) -> Bound:
        known = trials.sensitivity(trial)
        return rounding(
            np.maximum(length, known.length[slot.name]), known.spread[slot.name], typical
        )

    if tolerance and not (kind.is_other_range and output.is_float):
        return under(lambda size, _: tolerance.atol + tolerance.rtol * size)
    if kind.is_exact or not output.is_float:
        return under(lambda size, _: np.full_like(size, 0.5 * output.is_float))
    length = reduction_length(trials, criteria)
    tally, bound = under(rounding(length))
    if tally.beyond and not math.isinf(tally.absolute):
        tally, bound = under(learnt())
    if kind is not DECLARED or tally.beyond or tally.relative <= _GROSS:
        return tally, bound
    if (limit := _own_scale_limit(trials, slot, found, expected)) is None:
        return tally, bound
    own = learnt(typical=0)
    return under(lambda size, part: np.minimum(bound(size, part), own(size, part) + limit[part]))


def _own_scale_limit(trials: Trials, slot: Slot, found: Array, expected: Array) -> Array | None:
    """A tighter limit for elements that are small on every draw of the inputs, if one exceeds it.

    The usual bound is never below a share of the output's median, so it would allow any value for
    such elements.
    """
    with np.errstate(all="ignore"):
        suspects = np.concatenate(
            [
                start
                + np.flatnonzero(
                    np.abs(found[part] - expected[part]) > _GROSS * np.abs(expected[part])
                )
                for start in range(0, found.size, _BLOCK)
                for part in [slice(start, start + _BLOCK)]
            ]
        )
    error, scale = np.abs(found[suspects] - expected[suspects]), np.abs(expected[suspects])
    varies = np.zeros(suspects.size, bool)
    for answer in trials.other_answers():
        other = answer[slot.name][suspects]
        scale, varies = np.maximum(scale, np.abs(other)), varies | (other != expected[suspects])
        if not (error > _GROSS * scale).any():
            return None
    # What should be zero may be the reference's own rounding error.
    is_small = varies & (error > _GROSS * scale) & (scale > 2.0**-44 * trials.typical[slot.name])
    if not is_small.any():
        return None
    limit = np.full(found.size, np.inf)
    limit[suspects[is_small]] = _GROSS * scale[is_small]
    return limit


def _faults_in(trials: Trials, trial: Trial, array: Array, slot: Slot, poison: int) -> list[str]:
    bits, faults = array.view(f"u{array.itemsize}"), []
    if slot.region:
        before = poison
        if slot.intent == "inout":
            before = trials.data.arrays(trial.number)[slot.name].view(bits.dtype)  # type: ignore[assignment]
        changed = bits != before
        changed[slot.window] = False
        if changed.any():
            index = np.unravel_index(changed.argmax(), slot.shape)[: len(slot.declared_shape)]
            faults.append(
                f"The kernel wrote {slot.name}[{', '.join(map(str, index))}], outside its region."
            )
    if slot.type == "bool" and (invalid := checked_part(array, slot) > 1).any():
        byte = checked_part(array, slot)[first := int(invalid.argmax())]
        why = (
            "was never written" if byte == poison else f"is {byte}, which is neither true nor false"
        )
        faults.append(f"{element_name(slot, first)} {why}.")
    if TYPES[slot.type].is_float:
        with np.errstate(invalid="ignore"):
            missing = np.isnan(checked_part(array, slot))
        if missing.any():
            first = int(missing.argmax())
            if checked_part(bits, slot)[first] == poison:
                why = "was never written"
            elif trial.expected and np.isnan(trial.expected[slot.name][first]):
                why = (
                    "is NaN, and so is the reference. Choose an 'init' within the function's domain"
                )
            else:
                why = (
                    "is NaN. The cause is invalid arithmetic, a read of an output before it is "
                    "written, or a read outside an array"
                )
            faults.append(
                f"{element_name(slot, first)} {why} ({missing.sum()} of {missing.size} are NaN)."
            )
    return faults


def describe_excess(slot: Slot, found: Array, expected: Array, tally: ErrorTally) -> str:
    error, bound, at = tally.worst
    element, advice = TYPES[slot.type], ""
    digits = 17 if element.itemsize == 8 else 10
    own, right = (
        each[at] if each.dtype.kind in "iu" else f"{float(each[at]):.{digits}g}"
        for each in (found, expected)
    )
    if not element.is_float and not element.limits[0] <= expected[at].item() <= element.limits[1]:
        advice = f" {slot.type} cannot hold that. If it should wrap around, so must the reference."
    return (
        f"{element_name(slot, at)} is {own}, and the reference gives {right}. It is off by "
        f"{error:.3g}, but only {bound:.3g} is allowed ({tally.beyond} of {found.size} "
        f"{'parts' if slot.is_complex else 'elements'} are beyond their bound).{advice}"
    )


def element_name(slot: Slot, position: int) -> str:
    """The name of an element of the checked part."""
    region = slot.region or tuple((0, extent) for extent in slot.shape)
    part = f"the {('real', 'imaginary')[position % 2]} part of " * slot.is_complex
    if not (rank := len(slot.declared_shape)):
        return f"{part}the returned value"
    index = np.unravel_index(position, [stop - start for start, stop in region])[:rank]
    where = ", ".join(str(i + start) for i, (start, _) in zip(index, region, strict=False))
    return f"{part}{slot.name}[{where}]"
