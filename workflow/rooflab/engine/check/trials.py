"""The inputs that a problem's kernels are tried on, each with its right answer.

No bound on rounding can show one missed term among a million. So if sums may be that long, two more
inputs make a single term visible. One is zero except at its ends. The other has only small whole
numbers, so its sums are exact in any order.

An array without an `init` is taken to allow any ordinary value, so it is also tried outside [-1,
1].
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import cached_property, partial
from typing import Any

import numpy as np

from rooflab.backends.protocol import Arrays, DataSets
from rooflab.core.errors import PointFailure
from rooflab.core.types import TYPES, ElementType
from rooflab.engine.check.accuracy import Array, typical_size
from rooflab.engine.check.reference import Reference, Sensitivity, measure_sensitivity
from rooflab.engine.inputs import Inputs, distribution, rounded, with_structure
from rooflab.spec.layout import Slot

_END_WIDTH = 2
_LONG = 256
_VISIBLE = 0.01
_JUMP = 1e-4
_MOST_FOR_PEAKS = 2**22
_MOST_KEPT = 2**20
_DRAWS = 7


@dataclass(frozen=True)
class Kind:
    circumstance: str
    """How a message about a fault on this input begins."""
    shows_idleness: bool = False
    """Whether a kernel that does nothing must fail on this input. If it passes, the check proves
    nothing."""
    keeps_constants: bool = True
    """If the declared inputs are constant, terms may be equal here too, and errors add up."""
    is_for_long_sums: bool = False
    """Whether the input is used only if sums are long. Integer outputs are not compared on it."""
    is_exact: bool = False
    """The right answers are whole numbers, and there is no rounding."""
    slack: float = 0
    """A share of the reference that is allowed beyond rounding."""
    needs_idle_zeros: bool = False
    """Whether the input is mostly zeros. It is then used only if zeros add nothing to the answer,
    because many equal terms would all round the same way."""
    is_other_range: bool = False
    """It replaces the arrays that have no `init`. Only gross errors are looked for."""
    may_overflow: bool = False
    """A right kernel may leave the range of its format here."""


DECLARED = Kind("When called again on the same inputs: ", shows_idleness=True)
REDRAWN = Kind("When called again on new inputs: ")
VARIED = Kind(
    "On inputs that vary, in place of the declared constant ones: ", keeps_constants=False
)
PEAKS = Kind("On inputs whose extremes are their first or last elements: ")
# On these inputs, a missed term is at least a tenth of the sum, so 1% of slack hides none.
ENDS = Kind(
    "On inputs that are zero except for their first and last elements: ",
    is_for_long_sums=True,
    slack=0.01,
    needs_idle_zeros=True,
)
WHOLE = Kind("On inputs of 1 and -1, whose sums are exact: ", is_for_long_sums=True, is_exact=True)


def _other_range(words: str, may_overflow: bool = True) -> Kind:
    return Kind(f"On {words}: ", slack=0.01, is_other_range=True, may_overflow=may_overflow)


NEGATIVE = _other_range("inputs from -20 to -3")
POSITIVE = _other_range("inputs from 3 to 20")
OPPOSED = _other_range("one input from -20 to -3 and the others from 3 to 20")
LARGE = _other_range("inputs of either sign up to 1000")
SMALL = _other_range("inputs very near zero")
SPIKES = _other_range("inputs whose rows start and end near 20")
CONSTANT_ROW = _other_range("inputs with a constant row and column", may_overflow=False)


@dataclass(eq=False)
class Trial:
    """`number` names its data set."""

    kind: Kind
    number: int
    expected: Arrays | None
    sensitivity: Sensitivity | None = field(default=None, repr=False)
    noisy: list["Trial"] | None = field(default=None, repr=False)
    is_fair: bool | None = None


class Trials:
    """The trials that the points of one problem share. Each is made when it is first needed."""

    def __init__(
        self,
        inputs: Inputs,
        data: DataSets,
        reference: Reference | None,
        roundoff: float,
        draw: Callable[[int], Inputs] | None = None,
    ) -> None:
        """`roundoff` is that of the reference's inputs, and `draw` makes inputs from a seed."""
        self.layout, self.data, self.scalars = inputs.layout, data, inputs.scalars
        self._scope, self._drawn, self._draw = inputs.scope, inputs.drawn, draw
        self._reference, self._roundoff = reference, roundoff
        self._with_structure = partial(with_structure, inputs.structures, inputs.layout)
        self._other_ranges: dict[Kind, Trial | None] = {}
        self._other_answers: list[Arrays | None] = []
        self.rounding_seen: dict[str, float] = {}
        """For each variant, the largest error so far that its fp64 build showed to be rounding."""
        self.size = sum(slot.size for slot in self.layout)
        self.noisy_draws = 3 if self.size <= _MOST_KEPT else 1
        self._floats = [s for s in self.layout if s.name in inputs.drawn and TYPES[s.type].is_float]
        self._undeclared = [s for s in self._floats if inputs.drawn[s.name].init is None and s.size]
        self._longest = max((slot.size for slot in self._floats), default=0)
        self.results = sum(slot.checked_size for slot in self.layout if slot.is_output)
        self.declared = self._add(DECLARED, inputs.arrays)
        self._declared_arrays = data.arrays(self.declared.number)
        self.is_constant = bool(self._floats) and all(
            slot.name in inputs.drawn and self._range(slot)[0] == self._range(slot)[1]
            for slot in self.layout
            if slot.is_input and slot.intent != "scalar" and TYPES[slot.type].is_float
        )

    @cached_property
    def redrawn(self) -> Trial:
        return self._add(REDRAWN, self._drawn_again(seed=1))

    def other_answers(self) -> Iterator[Arrays]:
        """The right answers for further draws of the declared inputs. The inputs are not stored."""
        if not self._draw:
            return
        assert self.redrawn.expected is not None
        yield self.redrawn.expected
        for index in range(_DRAWS):
            if index < len(self._other_answers):
                answer = self._other_answers[index]
            else:
                answer = self._answer(self._drawn_again(seed=2 + index))
                self._other_answers += [answer] * (self.size <= _MOST_KEPT)
            yield from [answer] if answer else []

    @cached_property
    def typical(self) -> dict[str, float]:
        """The median size of each output on the declared inputs."""
        return {name: typical_size(each) for name, each in (self.declared.expected or {}).items()}

    @property
    def other_ranges(self) -> list[Kind]:
        if not self._undeclared or not self._reference:
            return []
        opposed = [OPPOSED] * (len(self._undeclared) > 1)
        spikes = [SPIKES] * (self._longest >= _LONG)
        return [NEGATIVE, POSITIVE, *opposed, LARGE, SMALL, *spikes, CONSTANT_ROW]

    def in_range(self, kind: Kind) -> Trial | None:
        """The trial in another range of values, or None if the reference is not finite there."""
        if kind not in self._other_ranges:
            arrays = self._declared_arrays
            changed = {
                slot.name: rounded(_moved(kind, arrays[slot.name], slot, index == 0), slot)
                for index, slot in enumerate(self._undeclared)
            }
            self._other_ranges[kind] = self._add_made_up(kind, changed)
        return self._other_ranges[kind]

    def release(self, kind: Kind) -> None:
        """Free the memory of the trial that `in_range` made last."""
        if trial := self._other_ranges.pop(kind):
            self.data.remove_from(trial.number)

    def noisy(self, trial: Trial) -> list[Trial]:
        """The inputs with other last digits, so that every rounding differs."""
        if trial.noisy is None:
            arrays, rng = self.data.arrays(trial.number), np.random.default_rng(5)
            slots = [
                s for s in self.layout if s.is_input and s.declared_shape and TYPES[s.type].is_float
            ]

            def with_noise(slot: Slot) -> Array:
                # It stays far below the last digit of the next narrower type.
                step = max(2.0**-35, 4 * TYPES[slot.type].unit_roundoff)
                return rounded(
                    arrays[slot.name] * (1 + step * rng.uniform(-1, 1, slot.shape)), slot
                )

            draws = (
                self._add_made_up(
                    trial.kind,
                    self._with_structure(arrays, arrays | {s.name: with_noise(s) for s in slots}),
                )
                for _ in range(bool(slots) * self.noisy_draws)
            )
            trial.noisy = list(filter(None, draws))
        return trial.noisy

    def varied(self) -> list[Trial]:
        """On constants alone, a kernel that reads the wrong elements gives the right answer."""
        return [self._varied] if self.is_constant and self._varied else []

    def peaks(self) -> list[Trial]:
        """A maximum that skips its remainder is nearly always right on random inputs."""
        return self._peaks if 4 * self.results <= self._longest <= _MOST_FOR_PEAKS else []

    def for_long_sums(self, narrowest: ElementType) -> list[Trial]:
        """The further trials that long sums need, as far as this type is precise enough for
        them."""
        longest = self._longest
        if longest < _LONG or 16 * narrowest.unit_roundoff * longest**1.5 < _VISIBLE:
            return []
        found = [self._ends] if self._ends else []
        if self._whole and self._is_exact_in(narrowest, self._whole, longest):
            found.append(self._whole)
        return found

    def sensitivity(self, trial: Trial) -> Sensitivity:
        """This costs several runs of the reference, so it is asked for only if the first bound
        fails."""
        assert self._reference is not None and trial.expected is not None
        if trial.sensitivity is None:
            arrays, reference = self.data.arrays(trial.number), self._reference
            trial.sensitivity = measure_sensitivity(
                lambda noisy: reference(self._with_structure(arrays, noisy)),
                arrays,
                trial.expected,
                self._roundoff,
            )
        return trial.sensitivity

    def is_ill_conditioned(self, trial: Trial) -> bool:
        """Whether an algorithm that squares the condition number may lose all its digits here."""
        assert trial.expected is not None
        roundoff = max(TYPES[slot.type].unit_roundoff for slot in self.layout)
        if not roundoff:
            return False
        limit, spread = max(100, roundoff**-0.5 / 4), self.sensitivity(trial).spread
        return any(
            typical_size(spread[name]) > limit * max(typical_size(values), self.typical[name])
            for name, values in trial.expected.items()
        )

    def is_fair(self, trial: Trial) -> bool:
        """Whether a right kernel must pass an input that the user never declared.

        The outputs must be well-conditioned there, and continuous, since ties can be broken either
        way. The inputs that are made for long sums count only where there are such sums.
        """
        if trial.is_fair is None:
            trial.is_fair = self._is_fair(trial) and not self._is_much_harder(trial)
        return trial.is_fair

    def _is_much_harder(self, trial: Trial) -> bool:
        """Whether the input is too ill-conditioned to count.

        Three cases are exempt. A missed term does not depend on conditioning. The σ of an integer
        output shows only its jumps. A constant row is meant to be hard, since a kernel there
        divides by nothing but its epsilon.
        """
        has_integers = any(s.is_output and not TYPES[s.type].is_float for s in self.layout)
        is_exempt = trial.kind.is_for_long_sums or trial.kind is CONSTANT_ROW or has_integers
        return not is_exempt and self.is_ill_conditioned(trial)

    def _is_fair(self, trial: Trial) -> bool:
        assert trial.expected is not None
        if trial.kind.is_for_long_sums:
            lengths = self.sensitivity(self.declared).length.values()
            if max(each.max(initial=0) for each in lengths) < _LONG:
                return False
        arrays, rng = self.data.arrays(trial.number), np.random.default_rng(0)
        step = max(2.0**-45, 4 * self._roundoff)
        nudges = {
            s.name: step * _largest(arrays[s.name]) * rng.random(s.shape) for s in self._floats
        }
        for sign in (1, -1):
            near = self._answer(arrays | {n: arrays[n] + sign * by for n, by in nudges.items()})
            if near is None or any(
                _largest(near[name] - values)
                > _JUMP * max(_largest(values), self.typical[name] * trial.kind.is_other_range)
                for name, values in trial.expected.items()
            ):
                return False
        if not trial.kind.needs_idle_zeros:
            return True
        nothing = self._answer(arrays | {s.name: np.zeros(s.shape) for s in self._floats})
        return nothing is not None and not any(values.any() for values in nothing.values())

    @cached_property
    def _varied(self) -> Trial | None:
        rng = np.random.default_rng(3)
        changed = {
            slot.name: rounded(self._range(slot)[0] * rng.uniform(0.5, 1, slot.shape), slot)
            for slot in self._floats
        }
        return self._add_made_up(VARIED, changed)

    @cached_property
    def _peaks(self) -> list[Trial]:
        """Inputs whose extremes lie at the end of each row, with the largest in the last row.

        A second trial has them in reverse order.
        """
        rng, changed = np.random.default_rng(4), {}
        for slot in (slot for slot in self._floats if slot.size):
            rows = rng.uniform(-0.8, 0.8, slot.shape).reshape(-1, slot.shape[-1])
            rising = np.linspace(0.05, 0, len(rows))
            rows[:, -2:] = (rising - 0.99)[:, None]
            rows[:, -1] = 0.9 - rising
            low, high = self._range(slot)
            values = (high + low) / 2 + (high - low) / 2 * rows
            changed[slot.name] = rounded(values.reshape(slot.shape), slot)
        mirrored = {name: np.flip(values) for name, values in changed.items()}
        return list(filter(None, (self._add_made_up(PEAKS, each) for each in (changed, mirrored))))

    @cached_property
    def _ends(self) -> Trial | None:
        """Inputs that are zero except at the ends of each axis.

        An array whose range lacks zero is not changed.
        """
        rng, changed = np.random.default_rng(1), {}
        for slot in self._floats:
            low, high = self._range(slot)
            if low <= 0 <= high and low < high:
                values = max(high, low, key=abs) * rng.uniform(0.5, 0.99, slot.shape)
                if max(slot.shape) > 2 * _END_WIDTH:
                    values[tuple(map(_inner, slot.shape))] = 0
                changed[slot.name] = rounded(values, slot)
        return self._add_made_up(ENDS, changed)

    @cached_property
    def _whole(self) -> Trial | None:
        """Inputs of only 1 and -1. An array whose range has one sign gets only that sign."""
        rng, changed = np.random.default_rng(2), {}
        for slot in self._floats:
            signs = {float(np.sign(end)) for end in self._range(slot)} - {0} or {0.0}
            changed[slot.name] = rounded(rng.choice(sorted(signs), slot.shape), slot)
        return self._add_made_up(WHOLE, changed)

    def _is_exact_in(self, element: ElementType, trial: Trial, longest: int) -> bool:
        """Whether every partial sum of the trial is exact in this type.

        Partial sums stray about √n from zero. A transform of the whole array, as in a convolution
        by FFT, is not exact and needs spare bits.
        """
        assert trial.expected is not None
        exact_up_to = 1 / element.unit_roundoff
        return 8 * longest**0.5 <= exact_up_to and all(
            np.abs(values).max(initial=0)
            <= exact_up_to / (1 if 64 * values.size <= longest else 64)
            for values in trial.expected.values()
        )

    def _range(self, slot: Slot) -> tuple[float, float]:
        kind, numbers = distribution(self._drawn[slot.name], self._scope)
        if kind == "normal":
            return numbers[0] - 3 * numbers[1], numbers[0] + 3 * numbers[1]
        return numbers[0], numbers[-1]

    def _drawn_again(self, seed: int) -> Arrays:
        """New inputs from another seed.

        If `inputs.py` then gives other sizes, its arrays are kept, and only those that rooflab
        draws are new.
        """
        if not self._draw:
            return self._declared_arrays
        inputs = self._draw(seed)
        if inputs.layout == self.layout:
            return inputs.arrays
        fitting = {s.name for s in set(inputs.layout) & set(self.layout) if s.name in self._drawn}
        return self._declared_arrays | {n: inputs.arrays[n] for n in fitting}

    def _add(self, kind: Kind, arrays: Arrays) -> Trial:
        return Trial(kind, self.data.add(arrays), self._reference and self._reference(arrays))

    def _add_made_up(self, kind: Kind, changed: Arrays) -> Trial | None:
        arrays = self._declared_arrays | changed
        expected = self._answer(arrays) if changed else None
        if expected is None:
            return None
        if kind.is_exact and any(
            (values != np.round(values)).any() for values in expected.values()
        ):
            return None
        integers = (s for s in self.layout if s.is_output and not TYPES[s.type].is_float)
        if any((rounded(expected[s.name], s) != expected[s.name]).any() for s in integers):
            return None  # The answer does not fit its type.
        return Trial(kind, self.data.add(arrays), expected)

    def _answer(self, arrays: dict[str, Any]) -> Arrays | None:
        """The reference's answer, or None if it fails or is not finite.

        That is allowed on inputs that the user did not declare.
        """
        try:
            expected = self._reference(arrays) if self._reference else None
        except PointFailure:
            return None
        return (
            expected if expected and all(np.isfinite(v).all() for v in expected.values()) else None
        )


def _moved(kind: Kind, values: Array, slot: Slot, is_first: bool) -> Array:
    """Values from [-1, 1), moved into another range."""
    values = values.astype(np.float64)
    if kind is LARGE:
        return np.asarray(np.copysign(1000 ** np.abs(values), values))
    if kind is SMALL:
        # Their squares stay normal. None lies much nearer to zero, where the reference's own
        # formula may cancel.
        scale = max(2.0**-20, TYPES[slot.type].smallest_normal ** 0.5)
        return np.asarray(scale / 2 * (values + np.copysign(1, values)))
    if kind in (SPIKES, CONSTANT_ROW):
        for part in np.moveaxis(values, -1, 0) if slot.is_complex else [values]:
            if kind is SPIKES:
                part[..., [0, -1]] += 20
            else:  # Only one of each, since two equal rows would make a matrix singular.
                first = (0,) * (part.ndim - 1)
                part[first] = part.T[first] = 0.5
        return values
    is_negative = kind is NEGATIVE or (kind is OPPOSED and is_first)
    return np.asarray((11.5 + 8.5 * values) * (-1 if is_negative else 1))


def _largest(values: Array) -> float:
    return float(np.abs(values).max(initial=0))


def _inner(extent: int) -> slice:
    return slice(_END_WIDTH, -_END_WIDTH) if extent > 2 * _END_WIDTH else slice(None)
