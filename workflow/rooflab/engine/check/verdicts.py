"""Decide whether the error of a call is rounding or a bug.

The usual bound on rounding is too tight for a less stable algorithm, and too wide for a small bug
in a long sum. So an error is also tested by what it depends on. Rounding errors shrink with the
precision, and change with the direction of rounding and with the last digits of the inputs. The
error of a bug does none of these.
"""

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property

import numpy as np

from rooflab.backends.builds import backend_of
from rooflab.backends.protocol import Arrays, DataSets
from rooflab.backends.runner import Call, Runner
from rooflab.core.errors import PointFailure
from rooflab.core.point import Point
from rooflab.core.types import TYPES
from rooflab.engine.check import accuracy
from rooflab.engine.check.accuracy import Array, Bound, distance_between, magnitude
from rooflab.engine.check.outputs import (
    Criteria,
    OutputComparison,
    by_modulus,
    compare_outputs,
    describe_excess,
    reduction_length,
)
from rooflab.engine.check.reference import checked_part
from rooflab.engine.check.trials import DECLARED, REDRAWN, Trial, Trials
from rooflab.engine.runners import Runners
from rooflab.spec.layout import Layout, lay_out, work_of
from rooflab.store.checks import LESS_STABLE

_MARGIN = 4
"""An error still counts as rounding if it is up to this many times the change that a test
causes."""
_SHRINKS = 64
_SHORT = 64
_RIGHT_ALONE = (
    " It is right on one thread, so look for a data race, or for a mistake in how the work is "
    "divided."
)
_NARROW_THE_CLAIM = " If the kernel is not meant for such inputs, declare its range with 'init'."


class Judge:
    """Judges the calls of one point. It runs the kernel again only if an error is in doubt."""

    def __init__(self, runners: Runners, point: Point, trials: Trials) -> None:
        plan, variant = runners.plan, runners.plan.variant(point)
        self.runners, self.point, self.trials = runners, point, trials
        self.is_study = plan.request.experiment.check == "report"
        self._scope = plan.scope(point) | trials.scalars
        flops = work_of(variant, trials.layout, self._scope | point.tunables).flops
        self.criteria = Criteria(variant.accumulate, variant.tolerance, flops)
        self.finding = ""
        """What to tell the user about an error that was large, but only rounding."""
        self._slots = {slot.name: slot for slot in trials.layout if slot.is_output}
        self._serial = _Repeater(self, replace(point, threads=1), trials.layout)

    def judge(self, trial: Trial, call: Call) -> OutputComparison:
        """The result's `fault` is set if, and only if, the call makes the point wrong."""
        found, kind = compare_outputs(self.trials, trial, call, self.criteria), trial.kind
        if self.is_study:
            return found
        if why := found.fault or found.excess:
            if kind in (DECLARED, REDRAWN):
                is_excused = not found.fault and self._is_rounding(trial, call, found.beyond)
            else:
                is_excused = not self.trials.is_fair(trial) or (
                    not found.is_misuse
                    and (
                        (kind.may_overflow and bool(found.fault))
                        or self._is_rounding(trial, call, found.beyond)
                    )
                )
            if not is_excused:
                return replace(found, fault=why + self._advice(trial, found))
            if kind in (DECLARED, REDRAWN) and not self.finding:
                self.finding = _finding(found)
        fault = self._bug_seen_in_fp64(trial, call, found) if kind is DECLARED else None
        return replace(found, fault=fault)

    def _advice(self, trial: Trial, found: OutputComparison) -> str:
        alone = self._serial.outputs(trial) if self.point.threads > 1 and found.beyond else None
        if (
            alone
            and trial.expected
            and all(
                accuracy.is_within(alone[name], trial.expected[name], bound)
                for name, bound in found.beyond.items()
            )
        ):
            return _RIGHT_ALONE
        return _NARROW_THE_CLAIM * trial.kind.is_other_range

    def _is_rounding(self, trial: Trial, call: Call, beyond: dict[str, Bound]) -> bool:
        if trial.kind.is_exact or (self.criteria.tolerance and not trial.kind.is_other_range):
            return False
        return all(self._output_is_rounding(trial, call, n, bound) for n, bound in beyond.items())

    def _output_is_rounding(self, trial: Trial, call: Call, name: str, bound: Bound) -> bool:
        assert trial.expected is not None
        found, expected = checked_part(call.outputs[name], self._slots[name]), trial.expected[name]
        excess = _Excess(found, expected, bound)
        # After an overflow, or when no digit is right, only the fp64 build may change the error.
        is_float = TYPES[self._slots[name].type].is_float
        if self._is_narrow and (
            trial.kind.may_overflow
            or (
                is_float
                and not trial.kind.is_for_long_sums
                and self.trials.is_ill_conditioned(trial)
            )
        ):
            wide = self._twin and self._twin.outputs(trial)
            if wide and accuracy.is_within(wide[name], expected, bound):
                return True
        # The rounding mode does not affect constants that the compiler rounded, so allow for them.
        is_slight = excess.is_mostly_below(self._roundoff**0.5 / 4)
        margin = _MARGIN * (_SHRINKS if is_slight and not self._is_narrow else 1)
        # The rounding mode also changes a float accumulator in an fp64 kernel. That is a bug. On
        # the declared inputs it shows as an error that is not slight and does not shrink.
        if self._serial.moves_with_direction(trial, name, excess, margin) and (
            trial.kind not in (DECLARED, REDRAWN) or is_slight or self._shrinks(trial, name, excess)
        ):
            return True
        return self._serial.moves_with_noise(trial, name, excess) or self._scales(
            trial, name, excess
        )

    def _shrinks(self, trial: Trial, name: str, excess: "_Excess") -> bool:
        """Whether the error is much smaller in fp64 than in the narrower of the two builds."""
        if not (outputs := self._twin and self._twin.outputs(trial)):
            return self._is_narrow
        own, other = excess.largest_error(), excess.largest_error(outputs[name])
        # A larger error in fp64 means that the source is not written for fp64.
        if self._is_narrow:
            return not own / _SHRINKS < other <= _MARGIN * own
        # fp32 has 29 bits fewer, but an error stops growing once no digit is left.
        return other >= max(_SHRINKS * own, min(2**20 * own, excess.error_of_a_tenth))

    def _scales(self, trial: Trial, name: str, excess: "_Excess") -> bool:
        """Whether the error is in proportion to the unit roundoff in the two builds.

        This needs some right digits in both. An error that vanishes altogether in fp64 is a bug of
        one precision, as in the remainder of a vector loop.
        """
        ratio = TYPES["fp64" if self._is_narrow else "fp32"].unit_roundoff / self._roundoff
        own = excess.largest_error()
        if max(own, own * ratio / _MARGIN**2) > excess.error_of_a_tenth:
            return False
        if not (outputs := self._twin and self._twin.outputs(trial)):
            return False
        other = excess.largest_error(outputs[name])
        return 1 / _MARGIN**2 < other / (own * ratio) < _SHRINKS and other < excess.error_of_a_tenth

    def _bug_seen_in_fp64(self, trial: Trial, call: Call, found: OutputComparison) -> str | None:
        """Looks for a bug that the bound of a narrow type hides, by building the point in fp64.

        That build may still err by a few roundings of the narrow type, as a constant such as `0.1f`
        does.
        """
        trials, errors = self.trials, found.errors
        if self.point.precision == "fp64" or self.criteria.tolerance or not errors:
            return None
        # If another point's error of this size was rounding, a bug of this size could not be seen.
        size, cleared = errors.absolute or 0, trials.rounding_seen
        if size <= 1.5 * cleared.get(self.point.variant, 0):
            return None
        assert trial.expected is not None
        for name, slot in self._slots.items():
            own, expected = checked_part(call.outputs[name], slot), trial.expected[name]
            if not TYPES[slot.type].is_float:
                continue
            if accuracy.is_within(own, expected, bound := self._short_bound(name, expected)):
                continue
            if not (twin := self._twin) or not (wide := twin.outputs(trial)):
                return None
            if accuracy.is_within(wide[name], expected, bound):
                continue
            bound = self._short_bound(name, expected, trials.sensitivity(trial).spread[name])
            tally = accuracy.tally(wide[name], expected, TYPES["fp64"], bound)
            if not tally.beyond or tally.absolute > _MARGIN * size:
                continue
            excess = _Excess(wide[name], expected, bound)
            if not any(
                test(trial, name, excess)
                for test in (twin.moves_with_direction, twin.moves_with_noise)
            ):
                words = describe_excess(slot, wide[name], expected, tally)
                return f"The error stays when it is built in fp64, so it is not rounding: {words}"
        cleared[self.point.variant] = max(size, cleared.get(self.point.variant, 0))
        return None

    def _short_bound(self, name: str, expected: Array, spread: float | Array = 0) -> Bound:
        """The usual bound, without its growth along a sum."""
        output = TYPES[self._slots[name].type]
        accumulator = TYPES[self.criteria.accumulate or self._slots[name].type]
        length = reduction_length(self.trials, self.criteria)
        # A short formula may approximate a function. A long sum gets only about six roundings.
        if length > _SHORT or self.trials.size > _SHORT * self.trials.results:
            length = 1 / 16
        bound = accuracy.rounding_bound(expected, output, accumulator, length, spread)
        return by_modulus(bound, self._slots[name])

    @cached_property
    def _roundoff(self) -> float:
        """The unit roundoff of the narrowest type that the kernel is declared to compute in."""
        results = [s.type for s in self._slots.values() if TYPES[s.type].is_float]
        types = results or [slot.type for slot in self.trials.layout]
        return max(
            TYPES[name].unit_roundoff for name in (*types, self.criteria.accumulate or "fp64")
        )

    @property
    def _is_narrow(self) -> bool:
        return self._roundoff > TYPES["fp64"].unit_roundoff

    @cached_property
    def _twin(self) -> "_Repeater | None":
        """The same source in fp64, or in fp32 for a point in fp64, if it can be built so."""
        plan, layout = self.runners.plan, self.trials.layout
        twin = replace(self.point, precision="fp64" if self._is_narrow else "fp32", threads=1)
        laid_out = lay_out(plan.kernel(twin), twin.precision, self._scope)
        recipe = plan.recipe(self.point)
        if laid_out == layout or not backend_of(recipe.variant).follows_precision(recipe):
            return None
        return _Repeater(self, twin, laid_out) if self.runners.build(twin) else None


class _Excess:
    """The elements of one output that are beyond their bound."""

    def __init__(self, found: Array, expected: Array, bound: Bound) -> None:
        self.expected = expected
        with np.errstate(all="ignore"):
            self._error = distance_between(found, expected)
            # An integer may not differ at all, and 0.5 says the same without dividing by zero.
            allowed = bound(magnitude(expected), slice(None))
            self._allowed = np.where(allowed > 0, allowed, 0.5)
            self.where = np.flatnonzero(self._error > allowed)

    def largest_error(self, other: Array | None = None) -> float:
        """The largest error at these elements, in units of the bound.

        With `other`, it is that output's error.
        """
        at = self.where
        with np.errstate(all="ignore"):
            error = (
                self._error[at] if other is None else distance_between(other[at], self.expected[at])
            )
            return float((error / self._allowed[at]).max())

    @property
    def error_of_a_tenth(self) -> float:
        """What `largest_error` would be if no digit were right."""
        return 0.1 * self.largest_error(np.zeros(self.expected.shape))

    def is_mostly_below(self, share: float) -> bool:
        size = np.maximum(magnitude(self.expected), accuracy.typical_size(self.expected))
        return bool(np.mean(self._error <= share * size) >= 0.9)

    def is_matched_by(self, change: Array, margin: float = _MARGIN) -> bool:
        """Whether `change` is about as large as the error, both in its maximum and in its median.

        `change` has a value for each element of `where`. One element may stay the same by chance,
        so the two are compared as distributions.
        """
        with np.errstate(all="ignore"):
            errors, changes = (
                np.sort(each / self._allowed[self.where])[[-1, self.where.size // 2]]
                for each in (self._error[self.where], change)
            )
            return bool((errors <= 1 + margin * changes).all())

    def is_of_the_size_of(self, error: Array) -> bool:
        with np.errstate(all="ignore"):
            return bool(_MARGIN**2 * (error / self._allowed).max() >= self.largest_error())


class _Repeater:
    """Runs one build again on one thread, where a data race cannot be mistaken for rounding."""

    def __init__(self, judge: Judge, point: Point, layout: Layout) -> None:
        self._runners = replace(judge.runners, trace=None)
        self._trials, self._point, self._layout = judge.trials, point, layout
        self._known: dict[tuple[Trial, str], list[Arrays]] = {}

    def outputs(self, trial: Trial) -> Arrays | None:
        return next(iter(self._outputs(trial, "nearest")), None)

    def moves_with_direction(
        self, trial: Trial, name: str, excess: _Excess, margin: float = _MARGIN
    ) -> bool:
        if not (nearest := self.outputs(trial)):
            return False
        before, change = nearest[name][excess.where], np.zeros(excess.where.size)
        for directed in (*self._outputs(trial, "up"), *self._outputs(trial, "down")):
            after = directed[name][excess.where].astype(np.float64)
            with np.errstate(all="ignore"):
                change = np.maximum(
                    change, np.where(np.isfinite(after), distance_between(before, after), 0)
                )
        return excess.is_matched_by(change, margin) and self._is_steady(trial, name)

    def moves_with_noise(self, trial: Trial, name: str, excess: _Excess) -> bool:
        """Whether the error changes with the last digits of the inputs.

        This needs no control of the rounding mode, so it works on a GPU too.
        """
        at, noisy = excess.where, self._trials.noisy(trial)
        if not noisy or not (nearest := self.outputs(trial)):
            return False
        change, persists = np.zeros(at.size), False
        with np.errstate(all="ignore"):
            before = nearest[name][at].astype(np.float64) - excess.expected[at]
            for each, outputs in zip(noisy, self._call(self._runner, noisy), strict=False):
                assert each.expected is not None
                error = outputs[name].astype(np.float64) - each.expected[name]
                error[~np.isfinite(error)] = 0
                change = np.fmax(change, np.abs(error[at] - before))
                # Noise also breaks ties, and an error that it removes was a wrongly broken tie.
                persists |= excess.is_of_the_size_of(np.abs(error))
        return persists and excess.is_matched_by(change) and self._is_steady(trial, name)

    @cached_property
    def _runner(self) -> Runner:
        runner = self._runners.of(self._point, pinned=self._point.ranks == 1)
        return replace(runner, env={**runner.env, "OMP_THREAD_LIMIT": "1"})

    def _outputs(self, trial: Trial, how: str) -> list[Arrays]:
        """`how` is a direction of rounding, or `again` for as many calls as on noisy inputs."""
        if (trial, how) not in self._known:
            runner = (
                self._runners.disturbed(self._runner, how)
                if how in ("up", "down")
                else self._runner
            )
            count = self._trials.noisy_draws if how == "again" else 1
            self._known[trial, how] = self._call(runner, [trial] * count)
        return self._known[trial, how]

    def _is_steady(self, trial: Trial, name: str) -> bool:
        """Whether the answer repeats on the same inputs.

        If it does not, as with leftover state, its change under a test proves nothing.
        """
        assert trial.expected is not None
        first, again = self.outputs(trial), self._outputs(trial, "again")
        if not first or not again:
            return False
        with np.errstate(all="ignore"):
            error = distance_between(first[name], trial.expected[name]).max()
            return all(
                each[name].tobytes() == first[name].tobytes()
                or _SHRINKS * distance_between(each[name], first[name].astype(float)).max() < error
                for each in again
            )

    def _call(self, runner: Runner, trials: Sequence[Trial]) -> list[Arrays]:
        """The checked part of each output, or nothing if the process fails."""
        data = self._trials.data
        try:
            if self._layout == data.layout:
                calls = runner.call(data, [trial.number for trial in trials])
            else:
                with DataSets(self._layout) as other, np.errstate(all="ignore"):
                    calls = runner.call(other, [other.add(data.arrays(t.number)) for t in trials])
        except PointFailure:
            return []
        outputs = [slot for slot in self._layout if slot.is_output]
        return [{s.name: checked_part(call.outputs[s.name], s) for s in outputs} for call in calls]


def _finding(found: OutputComparison) -> str:
    normwise = found.errors and found.errors.normwise
    size = f" Its relative error is {normwise:.2g}" if normwise else ""
    loss = ", so hardly a digit is right" if normwise and normwise > 0.1 else ""
    why = "its rounding error is beyond the usual bound"
    return f"{LESS_STABLE}: {why}.{size}{loss}{'.' * bool(size)}"
