"""Check the points that solve one problem. They share its inputs and its reference."""

import time
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import replace
from functools import cache, partial

from rooflab.backends.protocol import DataSets, poison_of
from rooflab.backends.runner import Mark, Runner
from rooflab.backends.workload import checksum_of
from rooflab.core.errors import PointFailure, RooflabError
from rooflab.core.point import Point
from rooflab.core.types import TYPES, widest
from rooflab.engine.check.outputs import OutputComparison, element_name
from rooflab.engine.check.reference import (
    Reference,
    checked_part,
    python_reference,
    variant_reference,
)
from rooflab.engine.check.trials import Trial, Trials
from rooflab.engine.check.verdicts import Judge
from rooflab.engine.inputs import Inputs, make_inputs
from rooflab.engine.plan import Plan
from rooflab.engine.runners import Runners
from rooflab.spec.layout import lay_out
from rooflab.spec.objects import Kernel
from rooflab.store.checks import Check

_SMALL_BYTES = 2**20
_CALLS_IF_SMALL, _CALLS_IF_LARGE = 4, 2
_LARGE_ELEMENTS, _LARGE_FLOPS = 2**20, 2**28
_REDUCED_ELEMENTS = 2**16
_FEW_VALUES = ("bool", "int8", "uint8", "int16", "uint16")
_NO_OUTPUT = "The command names no output file, so only its exit status is checked."
_GUARDED = "With other values around its arrays, which suggests a read outside them: "
_RACE = "In one of several calls on the same inputs, which suggests a data race: "
_INTERLEAVED = "When two threads take turns, which shows a data race: "

_Try = tuple[Trial, Mark, str]
"""A trial, how the kernel is called on it, and how a message about a fault there begins."""
_Reduced = Callable[[], tuple[Point, Trials] | None]
"""A function that gives a smaller problem of the same kernel, if one can be made."""


def check_problem(runners: Runners, points: Sequence[Point]) -> Iterator[tuple[Point, Check]]:
    left = deque(points)
    try:
        with ExitStack() as stack:
            trials = stack.enter_context(trials_of(runners, points[0]))
            check = checker_of(runners, points[0], trials, stack)
            while left:
                yield left[0], check(left[0])
                left.popleft()
    except PointFailure as failure:
        yield from ((point, Check(time.time(), failure.status, failure.message)) for point in left)


def checker_of(
    runners: Runners, point: Point, trials: Trials, stack: ExitStack
) -> Callable[[Point], Check]:
    """Returns a function that checks any point of this point's problem.

    `stack` frees the data that those checks share.
    """
    reduced = cache(partial(_reduced_trials, runners, point, trials, stack))
    return partial(_check_point, runners, trials=trials, reduced=reduced)


@contextmanager
def trials_of(runners: Runners, point: Point) -> Iterator[Trials]:
    """The trials of the point's problem. Raises `PointFailure` if the user's Python fails."""
    plan = runners.plan
    inputs = make_inputs(plan, point)
    with DataSets(inputs.layout) as data:
        reference = reference_of(runners, point, inputs)
        roundoff = reference_roundoff(plan.kernel(point))
        trials = Trials(inputs, data, reference, roundoff, partial(make_inputs, plan, point))
        del inputs  # They are in `data` now, and may be gigabytes.
        _ = trials.redrawn  # If this fails, all points must fail, and not only the first.
        yield trials


def reference_of(runners: Runners, point: Point, inputs: Inputs) -> Reference | None:
    kernel = runners.plan.kernel(point)
    if kernel.reference:
        return python_reference(kernel.reference, inputs, runners.plan.policy.timeout)
    runner = runners.of_reference(point)
    return variant_reference(kernel, inputs, runner) if runner else None


def reference_roundoff(kernel: Kernel) -> float:
    """The unit roundoff of the reference's inputs.

    A variant that is the reference still reads an array of a fixed narrow type in that type.
    """
    narrow = [a.type for a in kernel.arguments if kernel.reference_variant]
    return max(widest(name).unit_roundoff for name in ("fp64", *narrow))


def _check_point(runners: Runners, point: Point, trials: Trials, reduced: _Reduced) -> Check:
    plan, scalars = runners.plan, trials.scalars
    try:
        judge = Judge(runners, point, trials)
    except RooflabError as error:
        return Check(time.time(), "crashed", str(error))
    try:
        if not (runner := _runner(judge)).gives_outputs:
            runner.call(trials.data, [trials.declared.number])
            return Check(time.time(), "unchecked", _NO_OUTPUT, None, scalars, checksum=0)
        comparison = run_check(judge, runner, reduced)
    except PointFailure as failure:
        return Check(time.time(), failure.status, failure.message, None, scalars, plan.asked_limits)
    kernel = plan.kernel(point)
    status, message = _status(comparison, judge)
    notes, errors = [message], comparison.errors
    if kernel.reference_variant == point.variant and not comparison.fault:
        notes.append("This variant is the reference, so it is only compared with itself.")
    if narrow := _narrow_outputs(kernel):
        errors = None
        notes.append(
            f"The reference computes {narrow[0]} in less than fp64, so the error against fp64 is "
            "not known. Use the type 'real', or a reference.py."
        )
    message = " ".join(filter(None, notes))
    return Check(time.time(), status, message, errors, scalars, checksum=comparison.checksum)


def run_check(judge: Judge, runner: Runner, reduced: _Reduced) -> OutputComparison:
    """The result's `fault` says why the variant is wrong. Raises if its process fails."""
    trials, point = judge.trials, judge.point
    is_small = sum(slot.nbytes for slot in trials.layout) <= _SMALL_BYTES
    is_large = trials.size > _LARGE_ELEMENTS or (judge.criteria.flops or 0) > _LARGE_FLOPS
    again = ((_CALLS_IF_SMALL if is_small else _CALLS_IF_LARGE) - 1) * runner.keeps_state

    required = [*[trials.declared] * again, trials.redrawn]
    tries = [(trial, Mark.REQUIRED, trial.kind.circumstance) for trial in required]
    tries += _optional(_structured(judge)) + ([] if is_large else _guarded_and_other_ranges(judge))
    # The harness sees for itself whether a kernel starts threads that its point did not ask for.
    if runner.keeps_state if point.threads == 1 else point.threads <= len(runner.cpus):
        tries.append((trials.declared, Mark.REPEATED, _RACE))
    first = _run(judge, runner, tries)
    if first.fault:
        return first
    found = _with_other_poison(trials, runner, first.checksum)
    is_on_cpu = judge.runners.plan.variant(point).device != "gpu"
    if not found and (point.threads > 1 or (first.has_threads and is_on_cpu)):
        found = _interleaved(judge, runner)
    if not found and is_large and not _passes_when_reduced(judge, reduced()):
        found = _one_at_a_time(judge, runner)
    return found or first


def _runner(judge: Judge) -> Runner:
    """Several threads are pinned, as when they are timed.

    A single thread is not, so that checks that run side by side do not share one CPU.
    """
    return judge.runners.of(judge.point, pinned=judge.point.cpus > 1)


def _run(judge: Judge, runner: Runner, tries: list[_Try]) -> OutputComparison:
    """Call the kernel on the declared inputs and then as `tries` says, in one process.

    Returns the first comparison with a fault, else that of the first call.
    """
    trials = judge.trials
    steps = [(trials.declared.number, Mark.REQUIRED), *((t.number, mark) for t, mark, _ in tries)]
    (first_call,), *others = runner.call_steps(trials.data, steps)
    if (first := judge.judge(trials.declared, first_call)).fault:
        return first
    is_repeatable = True
    for (trial, mark, circumstance), calls in zip(tries, others, strict=True):
        for call in calls:
            if trial is trials.declared:
                if call.equals(first_call):
                    continue
                is_repeatable = False
            if (found := judge.judge(trial, call)).fault:
                says_all = call.damage and mark in (Mark.AT_START, Mark.AT_END)
                return replace(found, fault=("" if says_all else circumstance) + found.fault)
    checksum = checksum_of(first_call.outputs) if is_repeatable else None
    has_threads = tries[-1][1] is Mark.REPEATED and bool(others[-1])
    return replace(first, checksum=checksum, has_threads=has_threads)


def _optional(made_up: Sequence[Trial | None]) -> list[_Try]:
    """Marks trials on which a crash or a hang is no fault.

    For example, a right quicksort may be very slow on equal keys.
    """
    return [(trial, Mark.OPTIONAL, trial.kind.circumstance) for trial in made_up if trial]


def _structured(judge: Judge) -> list[Trial]:
    """The inputs that find a missed element. What they find depends on the problem's size."""
    trials, criteria = judge.trials, judge.criteria
    if judge.is_study:
        return []
    made_up = trials.varied() + trials.peaks()
    floats = [s.type for s in trials.layout if s.is_output and TYPES[s.type].is_float]
    if floats and not criteria.tolerance:
        types = [TYPES[name] for name in (*floats, criteria.accumulate) if name]
        made_up += trials.for_long_sums(max(types, key=lambda element: element.unit_roundoff))
    return made_up


def _guarded(trials: Trials) -> list[_Try]:
    return [(trials.declared, mark, _GUARDED) for mark in (Mark.AT_END, Mark.AT_START)]


def _guarded_and_other_ranges(judge: Judge) -> list[_Try]:
    kinds = [] if judge.is_study else judge.trials.other_ranges
    return _guarded(judge.trials) + _optional([judge.trials.in_range(kind) for kind in kinds])


def _with_other_poison(
    trials: Trials, runner: Runner, checksum: int | None
) -> OutputComparison | None:
    """Calls the kernel again with another pattern in its narrow outputs.

    In 8 or 16 bits, the pattern that marks an unwritten element is often the right answer too.
    """
    layout = tuple(
        replace(s, has_other_poison=s.intent == "out" and s.type in _FEW_VALUES)
        for s in trials.layout
    )
    if layout == trials.layout or checksum is None or not runner.keeps_state:
        return None
    with DataSets(layout) as data:
        (other,) = runner.call(data, [data.add(trials.data.arrays(trials.declared.number))])
    if checksum_of(other.outputs) == checksum:
        return None
    (usual,) = runner.call(trials.data, [trials.declared.number])
    for index, slot in enumerate(layout):
        if slot.has_other_poison:
            found, first = (checked_part(call.outputs[slot.name], slot) for call in (other, usual))
            if (kept := (found == poison_of(slot, index)) & (found != first)).any():
                why = "was never written, or depends on what it held before the call"
                return OutputComparison(f"{element_name(slot, int(kept.argmax()))} {why}.")
    return None


def _interleaved(judge: Judge, runner: Runner) -> OutputComparison | None:
    """Calls the kernel with two threads that take turns.

    If it does not run with our library preloaded, that is no fault of the kernel.
    """
    trials, runner = judge.trials, judge.runners.disturbed(runner, "threads")
    try:
        (call,) = runner.call(trials.data, [trials.declared.number])
    except PointFailure:
        return None
    found = judge.judge(trials.declared, call)
    return replace(found, fault=_INTERLEAVED + found.fault) if found.fault else None


def _passes_when_reduced(judge: Judge, reduced: tuple[Point, Trials] | None) -> bool:
    """Tries the guard pages and the other ranges on a smaller problem, where they cost less.

    A failure there decides nothing, since the kernel need not be right at that size.
    """
    with suppress(PointFailure, RooflabError):
        if reduced:
            point = replace(judge.point, parameters=reduced[0].parameters)
            small = Judge(judge.runners, point, reduced[1])
            return not _run(small, _runner(small), _guarded_and_other_ranges(small)).fault
    return False


def _one_at_a_time(judge: Judge, runner: Runner) -> OutputComparison | None:
    """Tries the guard pages and the other ranges at full size, with one data set at a time."""
    trials = judge.trials
    found = _run(judge, runner, _guarded(trials))
    for kind in [] if judge.is_study else trials.other_ranges:
        if not found.fault:
            if tries := _optional([trials.in_range(kind)]):
                found = _run(judge, runner, tries)
            trials.release(kind)
    return found if found.fault else None


def _reduced_trials(
    runners: Runners, point: Point, trials: Trials, stack: ExitStack
) -> tuple[Point, Trials] | None:
    with suppress(PointFailure, RooflabError):
        if (smaller := _reduced(runners.plan, point, trials)) and runners.build(smaller):
            return smaller, stack.enter_context(trials_of(runners, smaller))
    return None


def _reduced(plan: Plan, point: Point, trials: Trials) -> Point | None:
    """Halve the largest parameter of the shapes, again and again.

    A parameter keeps its remainder by 64, which decides how a vector loop ends.
    """
    kernel, parameters = plan.kernel(point), dict(point.parameters)
    names = {name for a in kernel.arguments for extent in a.shape for name in extent.names}
    share = min(1 / 8, _REDUCED_ELEMENTS / trials.size)
    while sizes := {
        n: v for n, v in parameters.items() if n in names and isinstance(v, int) and v >= 8
    }:
        name, size = max(sizes.items(), key=lambda each: each[1])
        parameters[name] = size // 128 * 64 + size % 64 if size >= 256 else size // 2
        smaller = replace(point, parameters=dict(parameters))
        layout = lay_out(kernel, point.precision, plan.scope(smaller) | trials.scalars)
        # A size that `inputs.py` returns is not known yet, and is taken to shrink like the others.
        known = [
            (new.size, old.size)
            for argument, new, old in zip(kernel.arguments, layout, trials.layout, strict=False)
            if not any(extent.names & trials.scalars.keys() for extent in argument.shape)
        ]
        if sum(new for new, _ in known) <= share * sum(old for _, old in known):
            return smaller
    return None


def _narrow_outputs(kernel: Kernel) -> list[str]:
    """The outputs that a variant cannot give in fp64, even when it is the reference."""
    types = {a.name: a.type for a in kernel.arguments if a.intent in ("out", "inout")}
    types["its returned value"] = kernel.returns or "real"
    narrow = [
        name for name, type_name in types.items() if 0 < widest(type_name).significand_bits < 53
    ]
    return narrow if kernel.reference_variant else []


def _status(comparison: OutputComparison, judge: Judge) -> tuple[str, str]:
    if comparison.fault:
        return "wrong", comparison.fault
    if comparison.errors is None:
        return "unchecked", "The kernel has no reference."
    if comparison.idle_would_pass and not judge.is_study:
        return "unchecked", (
            "The check proves nothing, because an output of zeros, or an array left as it was, "
            "would pass too. Choose inputs with a larger effect, a wider 'accumulate', or a "
            "tighter 'tolerance'."
        )
    if judge.is_study and comparison.excess:
        return "ok", f"The error is larger than rounding explains: {comparison.excess}"
    return "ok", judge.finding
