"""Check every point against its reference, one problem at a time."""

import time
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from rooflab.backends.protocol import Call, DataSets
from rooflab.errors import PointFailure, RooflabError
from rooflab.measure.bench import Bench
from rooflab.measure.inputs import Inputs, make_inputs
from rooflab.measure.judging import Finding, Standard, examine
from rooflab.measure.progress import Progress
from rooflab.measure.reference import Reference, python_reference, variant_reference
from rooflab.measure.trials import Trial, Trials
from rooflab.spec.layout import work_of
from rooflab.spec.types import TYPES, resolve
from rooflab.store.records import Check

_SMALL_BYTES = 2**20
_CALLS_IF_SMALL, _CALLS_IF_LARGE = 4, 2
_CIRCUMSTANCES = {
    "declared": "When called again on the same inputs: ",
    "redrawn": "When called again on new inputs: ",
    "ends": "On inputs that are zero but for their first and last elements: ",
    "whole": "On inputs of 1 and -1, whose sums are exact: ",
}


def check_all(bench: Bench) -> list[Check]:
    plan, checks = bench.plan, {}
    pending: dict[str, dict[int, Path]] = defaultdict(dict)
    for index, point in enumerate(plan.points):
        build, reference = bench.builds.of(index), bench.builds.reference_of(index)
        key = bench.keys.check(point, build.identity, reference.identity if reference else None)
        path = bench.store.check_path(plan.name, key)
        if build.failure:
            checks[index] = Check(time.time(), build.failure.status, build.failure.message)
        elif reference and reference.failure:
            why = f"the reference '{plan.kernel(point).reference_variant}' was not built."
            checks[index] = Check(
                time.time(), reference.failure.status, f"{why} {reference.failure.message}"
            )
        elif kept := bench.recall(path, Check):
            checks[index] = kept
        else:
            pending[bench.keys.problem(point)][index] = path

    progress = Progress(f"{plan.name}: check")
    for paths in pending.values():
        for index, check in _check_problem(bench, list(paths)):
            checks[index] = check
            # The user's Python may have lacked a package, which no key would notice coming.
            if check.scalars is not None:
                bench.keep(index, paths[index], check)
            progress.update(f"{len(checks)} of {len(plan.points)} points")
    return [checks[index] for index in range(len(plan.points))]


def _check_problem(bench: Bench, indices: list[int]) -> Iterator[tuple[int, Check]]:
    plan, first, left = bench.plan, bench.plan.points[indices[0]], list(indices)
    try:
        inputs = make_inputs(plan, first)
        with DataSets(inputs.layout) as data:
            reference, scalars = _reference(bench, indices[0], inputs), inputs.scalars
            trials = Trials(inputs, data, reference, _reference_roundoff(bench, indices[0]))
            del inputs  # They are in `data` now, and may be gigabytes.
            redrawn = trials.redrawn(make_inputs(plan, first, seed=1))
            while left:
                yield left[0], _check_point(bench, left[0], trials, redrawn, scalars)
                left.pop(0)
    except PointFailure as failure:
        yield from ((index, Check(time.time(), failure.status, failure.message)) for index in left)


def _reference(bench: Bench, index: int, inputs: Inputs) -> Reference | None:
    kernel, build = bench.plan.kernel(bench.plan.points[index]), bench.builds.reference_of(index)
    if kernel.reference:
        return python_reference(kernel.reference, inputs, bench.plan.policy.timeout)
    if build and build.product and kernel.reference_variant:
        variant = kernel.variants[kernel.reference_variant]
        return variant_reference(kernel, inputs, bench.launcher(build.product, variant, 1, False))
    return None


def _reference_roundoff(bench: Bench, index: int) -> float:
    """A variant reads arrays of a fixed narrow type as they are, even as the reference."""
    kernel = bench.plan.kernel(bench.plan.points[index])
    narrow = [resolve(a.type, "fp64") for a in kernel.arguments if kernel.reference_variant]
    return max(TYPES[name].unit_roundoff for name in ("fp64", *narrow))


def _check_point(
    bench: Bench, index: int, trials: Trials, redrawn: Trial, scalars: dict[str, int | float]
) -> Check:
    plan = bench.plan
    point, product = plan.points[index], bench.builds.of(index).product
    variant, is_study = plan.variant(point), plan.request.experiment.check == "report"
    assert product is not None
    try:
        scope = point.scope(plan.machine.scope) | point.tunables | scalars
        flops = work_of(variant, trials.layout, scope).flops
    except RooflabError as error:
        return Check(time.time(), "crashed", str(error))

    is_small = sum(slot.nbytes for slot in trials.layout) <= _SMALL_BYTES
    order = [trials.declared] * (_CALLS_IF_SMALL if is_small else _CALLS_IF_LARGE) + [redrawn]
    floats = [s.type for s in trials.layout if s.is_output and TYPES[s.type].is_float]
    if floats and not (is_study or variant.tolerance):
        types = [TYPES[name] for name in (*floats, variant.accumulate) if name]
        order += trials.for_long_sums(max(types, key=lambda element: element.unit_roundoff))
    launcher = bench.launcher(product, variant, point.threads, pinned=False)
    try:
        calls = launcher.call(trials.data, [trial.number for trial in order])
    except PointFailure as failure:
        return Check(time.time(), failure.status, failure.message, None, scalars, plan.asked_limits)

    standard = Standard(variant.accumulate, variant.tolerance, flops)
    first = examine(trials, order[0], calls[0], standard)
    for trial, call in zip(order, calls, strict=True):
        if call is not calls[0] and trial is order[0] and _is_same(call, calls[0]):
            continue
        finding = first if call is calls[0] else examine(trials, trial, call, standard)
        why = finding.fault or (None if is_study else finding.excess)
        if why and (trial.kind in ("declared", "redrawn") or trials.is_fair(trial)):
            when = "" if call is calls[0] else _CIRCUMSTANCES[trial.kind]
            return Check(time.time(), "wrong", when + why, finding.errors, scalars)
    is_reference = plan.kernel(point).reference_variant == point.variant
    return Check(time.time(), *_passed(first, is_study, is_reference), first.errors, scalars)


def _is_same(call: Call, other: Call) -> bool:
    return call.damage == other.damage and all(
        np.array_equal(values.view(bits := f"u{values.itemsize}"), other.outputs[name].view(bits))
        for name, values in call.outputs.items()
    )


def _passed(finding: Finding, is_study: bool, is_reference: bool) -> tuple[str, str]:
    if finding.errors is None:
        return "unchecked", "The kernel has no reference."
    if finding.zeros_would_pass and not is_study:
        return "unchecked", (
            "An output of zeros would pass too. Choose inputs with a larger answer, a wider "
            "'accumulate', or a tighter 'tolerance'."
        )
    notes = [
        "This variant is the reference, so it is only compared with itself in fp64."
    ] * is_reference
    notes += [f"More error than rounding explains: {finding.excess}"] * bool(finding.excess)
    return "ok", " ".join(notes)
