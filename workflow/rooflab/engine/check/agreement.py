"""Compare the points of a kernel that has no reference with a plain build of one of its variants.

Either side may be the wrong one, so this never changes a status. It only adds to the result of the
check, and if the comparison fails, that result stays as it was.
"""

from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack
from dataclasses import replace

import numpy as np

from rooflab.backends.protocol import DataSets
from rooflab.core.errors import PointFailure, RooflabError, shorten
from rooflab.core.point import Point, Scope
from rooflab.engine.check.reference import checked_part
from rooflab.engine.check.run import check_problem, checker_of, trials_of
from rooflab.engine.check.trials import Trials
from rooflab.engine.plan import Plan, require_memory
from rooflab.engine.runners import Runners
from rooflab.spec.layout import Layout, lay_out
from rooflab.store.checks import AGREES, AGREES_WITH_ITSELF, DISAGREES, Check

_STEADY = 1e-4
"""The share by which an answer may change from call to call, as a parallel sum in fp32 does."""


def check_and_compare(runners: Runners, points: Sequence[Point]) -> Iterator[tuple[Point, Check]]:
    """Runs `check_problem`, and adds an `agreement` to the checks that had no reference."""
    checker: Callable[[Point], Check] | str | None = None
    with ExitStack() as stack:
        for point, check in check_problem(runners, points):
            if check.status != "unchecked" or not (plan := runners.plan.compared(point)):
                yield point, check
                continue
            try:
                checker = checker or _prepare(
                    replace(runners, plan=plan), point, check.scalars or {}, stack
                )
            except (PointFailure, RooflabError) as failure:
                checker = str(failure)
            found = checker if isinstance(checker, str) else checker(point)
            yield point, _joined(plan, point, check, found)


def _prepare(
    runners: Runners, point: Point, scalars: Scope, stack: ExitStack
) -> Callable[[Point], Check]:
    plan, recipe = runners.plan, runners.plan.reference_recipe(point)
    assert recipe is not None
    if failure := runners.builds.of(recipe).failure:
        raise PointFailure(failure.status, f"that build failed. {failure.message}")
    # The problem's own check still holds its inputs, so this takes more than a reference does.
    layout = lay_out(plan.kernel(point), "fp64", {**plan.scope(point), **scalars})
    if 2 * require_memory(plan.kernel(point), layout, plan.machine) > plan.machine.memory:
        raise PointFailure("skipped", "the comparison would take too much memory.")
    trials = stack.enter_context(trials_of(runners, point))
    _require_steady_answer(runners, point, trials, layout)
    return checker_of(runners, point, trials, stack)


def _require_steady_answer(runners: Runners, point: Point, trials: Trials, layout: Layout) -> None:
    """Refuses a plain build that gives NaN or random answers, since every point would disagree with
    it."""
    runner, expected = runners.of_reference(point), trials.declared.expected
    assert runner is not None and expected is not None
    if any(np.isnan(values).any() for values in expected.values()):
        raise PointFailure(
            "wrong", "that build gives NaN, or leaves a part of its output unwritten."
        )
    with DataSets(layout) as data:
        calls = runner.call(data, [data.add(trials.data.arrays(trials.declared.number))] * 2)
    for slot in (slot for slot in layout if slot.is_output):
        first = expected[slot.name].astype(np.float64)
        allowed = _STEADY * np.abs(first).max(where=np.isfinite(first), initial=0)
        for call in calls:
            again = checked_part(call.outputs[slot.name], slot).astype(np.float64)
            if not np.allclose(again, first, rtol=0, atol=allowed):
                raise PointFailure("wrong", "that build gives a different answer in every call.")


def _joined(plan: Plan, point: Point, own: Check, found: Check | str) -> Check:
    """`found` is the check against the plain build, or the reason why there is none."""
    name = plan.kernel(point).reference_variant
    plain = f"a plain fp64 build of '{name}'"
    if isinstance(found, str) or found.status not in ("ok", "wrong"):
        why = shorten(found if isinstance(found, str) else found.message, 600)
        message = f"{own.message} It was not compared with {plain}: {why}"
        return replace(own, message=message, limits=plan.asked_limits)
    if found.status == "wrong":
        why = found.message.replace("the reference gives", "that build gives")
        message = (
            f"It disagrees with {plain}: {why} "
            "Add a 'reference' to learn which is right, or a 'tolerance' if both are."
        )
        return replace(own, message=message, agreement=DISAGREES)
    if name == point.variant:
        agreement = AGREES_WITH_ITSELF
        meaning = (
            "That is the same code, so this shows only that the precision, flags, tunables and "
            "threads do not change its answer."
        )
    else:
        agreement, meaning = AGREES, "With no reference, both could be wrong in the same way."
    message = f"It agrees with {plain}. {meaning}"
    return replace(own, message=message, errors=found.errors, agreement=agreement)
