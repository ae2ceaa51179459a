"""The `measure` settings of an experiment."""

from dataclasses import replace

from rooflab.core.errors import RooflabError, shorten
from rooflab.core.point import Scope
from rooflab.core.units import BYTES, SECONDS
from rooflab.spec.expression import Expression
from rooflab.spec.objects import MeasurePolicy
from rooflab.spec.quantities import quantity

MAX_REPETITIONS = 1000
_LARGEST_BARE_THRESHOLD = 0.2


def measure_policy(given: dict[str, Expression], scope: Scope) -> MeasurePolicy:
    policy = MeasurePolicy()
    if (repetitions := given.get("repetitions")) and repetitions.text != "adaptive":
        if repetitions.is_text(scope):
            raise repetitions.location.error(
                f"expected a whole number or 'adaptive', found '{shorten(repetitions.text)}'."
            )
        count = repetitions.whole(scope, least=1)
        if count > MAX_REPETITIONS:
            raise repetitions.location.error(
                f"{count} is more than the limit of {MAX_REPETITIONS} repetitions."
            )
        policy = replace(policy, repetitions=count)
    if "uncertainty" in given:
        uncertainty = share(given["uncertainty"], scope)
        policy = replace(policy, uncertainty=uncertainty, is_uncertainty_given=True)
    if "threshold" in given:
        policy = replace(policy, threshold=threshold_of(given["threshold"], scope))
    if comparisons := given.get("comparisons"):
        is_all = comparisons.text == "all"
        policy = replace(policy, comparisons=None if is_all else comparisons.whole(scope, least=1))
    if "budget" in given:
        policy = replace(policy, budget=quantity(given["budget"], SECONDS, scope))
    if "timeout" in given:
        policy = replace(policy, timeout=quantity(given["timeout"], SECONDS, scope))
    if "memory" in given:
        policy = replace(policy, memory=round(quantity(given["memory"], BYTES, scope)))
    return policy


def verdict_policy(given: dict[str, Expression]) -> MeasurePolicy:
    """The policy for imported times, to which only the threshold applies."""
    return measure_policy({key: given[key] for key in given.keys() & {"threshold"}}, {})


def threshold_of(written: Expression, scope: Scope) -> float:
    """A bare 0.5 is more likely 0.5% than 50%, which would let almost any slowdown pass."""
    value = share(written, scope)
    if value > _LARGEST_BARE_THRESHOLD and not written.text.endswith("%"):
        raise written.location.error(
            f"without a percent sign, {value:g} would mean {100 * value:g}%. Write {value:g}% or "
            f"{100 * value:g}%, whichever you mean."
        )
    return value


def share(written: Expression, scope: Scope, whole: bool = False) -> float:
    """Reads a fraction or a percentage. With `whole`, 100% is allowed too."""
    try:
        number = replace(written, text=written.text.removesuffix("%")).number(scope)
    except RooflabError:
        # The error of a formula has a more exact message of its own.
        if set(written.text) & set("(*/+"):
            raise
        raise written.location.error(
            f"'{shorten(written.text)}' is not a percentage or a fraction. Write one such as 0.5% "
            "or 0.005."
        ) from None
    value = number / 100 if written.text.endswith("%") else number
    if not (0 < value < 1 or (whole and value == 1)):
        raise written.location.error(
            "the value must lie between 0 and 1, or between 0% and 100%. Write one such as 0.02 "
            "or 2%."
        )
    return value
