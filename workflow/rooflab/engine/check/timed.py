"""Check the outputs of timed calls.

They nearly always have the same bits as the outputs that passed the check, and a checksum shows
that. The reference runs again only if they differ, as they may after a sum over threads.
"""

from contextlib import ExitStack
from dataclasses import dataclass, replace
from functools import cached_property

from rooflab.backends.protocol import Arrays, DataSets
from rooflab.backends.runner import Call
from rooflab.backends.workload import Workload, checksum_of
from rooflab.core.errors import PointFailure
from rooflab.core.point import Point
from rooflab.core.types import TYPES
from rooflab.engine.check.outputs import OutputComparison, compare_outputs
from rooflab.engine.check.reference import checked_part, widened
from rooflab.engine.check.run import reference_of, reference_roundoff
from rooflab.engine.check.trials import Trials
from rooflab.engine.check.verdicts import Judge
from rooflab.engine.inputs import Inputs
from rooflab.engine.runners import Runners
from rooflab.store.checks import Check

_ERROR_GROWTH = 4
_CAUSES = (
    "Look for a fault that shows only after many calls or only now and then, or for work that is "
    "skipped when the outputs already hold numbers."
)


@dataclass
class TimedProblem:
    """What the points of one problem share while they are timed. `stack` frees its files."""

    runners: Runners
    example: Point
    workload: Workload
    inputs: Inputs
    stack: ExitStack

    @cached_property
    def trials(self) -> Trials:
        return self.trials_on(self.inputs.arrays, self.stack)

    def trials_on(self, arrays: Arrays, stack: ExitStack) -> Trials:
        inputs, kernel = replace(self.inputs, arrays=arrays), self.runners.plan.kernel(self.example)
        data = stack.enter_context(DataSets(inputs.layout))
        reference = reference_of(self.runners, self.example, inputs)
        return Trials(inputs, data, reference, reference_roundoff(kernel))


class TimedVerifier:
    """A `Verifier` for one point. A kernel without a reference must repeat its own first answer."""

    def __init__(self, problem: TimedProblem, point: Point, check: Check) -> None:
        self.runner, self.workload = problem.runners.of(point, pinned=True), problem.workload
        self._problem, self._point, self._check = problem, point, check
        kernel = problem.runners.plan.kernel(point)
        self._has_reference = bool(kernel.reference or kernel.reference_variant)
        self.checksum: int | None = check.checksum
        if self._has_reference:
            self.checksum = check.checksum or 0
        elif not self.runner.keeps_state:
            self.checksum = None  # One run did not show whether the program draws random numbers.

    def verify(self, outputs: Arrays, when: str, inputs: Arrays | None = None) -> None:
        with ExitStack() as stack:
            if inputs:
                trials: Trials | None = self._problem.trials_on(inputs, stack)
            else:
                trials = self._problem.trials if self._has_reference else self._own_trials
            if trials is None:
                return
            judge, call = Judge(self._problem.runners, self._point, trials), Call(outputs, ())
            found = compare_outputs(trials, trials.declared, call, judge.criteria)
            why = found.fault or (not self._is_as_checked(found) and found.excess)
            # A less stable algorithm may err much more on other inputs than on the checked ones.
            if why and inputs and self._has_reference and not judge.is_study:
                why = judge.judge(trials.declared, call).fault
        if why:
            if not self._has_reference:
                why = why.replace("the reference gives", "its first call gave")
            raise PointFailure("wrong", f"The kernel gave a wrong answer {when}: {why} {_CAUSES}")
        if not inputs:
            self.checksum = checksum_of(outputs)

    def _is_as_checked(self, found: OutputComparison) -> bool:
        """Whether the error is about as large as the one that the check accepted.

        That error may be beyond the bound, as under `check: report`.
        """
        known, errors = self._check.errors, found.errors
        if not known or not errors:
            return (
                self._has_reference
                and self._problem.runners.plan.request.experiment.check == "report"
            )
        pairs = ((errors.absolute, known.absolute), (errors.normwise, known.normwise))
        return all(b is None or (a is not None and a <= _ERROR_GROWTH * b) for a, b in pairs)

    @cached_property
    def _own_trials(self) -> Trials | None:
        """Trials whose reference is the kernel's own first call.

        There are none if a new process does not repeat the check's answer, as when the kernel draws
        a random seed.
        """
        inputs = self._problem.inputs
        if checksum_of(self._first_call(inputs.arrays)) != self._check.checksum:
            return None

        def reference(arrays: Arrays) -> Arrays:
            outputs = self._first_call(arrays)
            slots = (slot for slot in inputs.layout if slot.is_output)
            return {s.name: widened(checked_part(outputs[s.name], s)) for s in slots}

        data = self._problem.stack.enter_context(DataSets(inputs.layout))
        return Trials(inputs, data, reference, TYPES[self._point.precision].unit_roundoff)

    def _first_call(self, arrays: Arrays) -> Arrays:
        with DataSets(self.workload.layout) as data:
            return self.runner.call(data, [data.add(arrays)])[0].outputs
