"""The values that one axis of a sweep takes."""

import math
import re
from collections.abc import Collection

from rooflab.core.errors import Location, RooflabError, suggestion
from rooflab.core.point import Scope, Value
from rooflab.core.types import PRECISIONS
from rooflab.spec.expression import Expression
from rooflab.spec.objects import Axis, Variant

MAX_POINTS = 20_000
MAX_THREADS = 4096
MAX_RANKS = 2**24
DEFAULT_FLAGS = "-O3 -march=native"
DEFAULT_COMPILER = "cc"

CHOICES = {"precision": PRECISIONS, "cache": ("warm", "cold")}
_DECIMAL_LITERAL = re.compile(r"[-+]?\d+\.\d*")
_SPAN = re.compile(r"([0-9]{1,18})-([0-9]{1,18})")
_ROUNDING = 1e-9


def too_many_points(location: Location) -> RooflabError:
    return location.error(
        f"the sweep has more than the limit of {MAX_POINTS} points, counted before 'where' is "
        "applied. Use fewer values, or split it into several experiments."
    )


def names_used(axis: Axis) -> set[str]:
    return {name for e in (*axis.values, axis.step, axis.times) if e for name in e.names}


def text_values(name: str, axis: Axis, choices: Collection[str] | None = None) -> list[Value]:
    if axis.step or axis.times:
        raise axis.location.error(
            f"the values of '{name}' are text, so it cannot have a range. List its values."
        )
    return [text_value(name, value, choices) for value in axis.values]


def text_value(name: str, value: Expression, choices: Collection[str] | None = None) -> str:
    text = value.text.lower() if name in CHOICES else value.text
    choices = CHOICES.get(name, choices)
    if choices is not None and text not in choices:
        raise value.location.error(
            f"there is no {name} '{value.text}'. {suggestion(text, choices)}"
        )
    if name in ("compiler", "flags") and re.fullmatch(r"[^'\"]*,\s[^'\"]*", text):
        raise value.location.error(
            f"'{text}' would be one value. For several values, write a list: [{text}]."
        )
    return text


def number_values(name: str, axis: Axis, scope: Scope, is_tunable: bool) -> list[Value]:
    if axis.step or axis.times:
        values = _range(axis, scope)
    else:
        for written in axis.values:
            if (span := _SPAN.fullmatch(written.text)) and int(span[1]) < int(span[2]):
                raise written.location.error(
                    f"'{written.text}' would be a subtraction. "
                    f"For a range, write {{from: {span[1]}, to: {span[2]}}} in the sweep."
                )
        # To the preprocessor 2.0 and 2 are different things.
        values = [
            float(e.text) if is_tunable and _DECIMAL_LITERAL.fullmatch(e.text) else e.number(scope)
            for e in axis.values
        ]
    most = {"threads": MAX_THREADS, "ranks": MAX_RANKS}.get(name)
    if most and not all(isinstance(value, int) and 0 < value <= most for value in values):
        raise axis.location.error(f"the values of '{name}' must be whole numbers from 1 to {most}.")
    return list(values)


def default_tunables(variant: Variant, scope: Scope) -> dict[str, Value]:
    """The default of each tunable. One default may be computed from another."""
    found: dict[str, Value] = {}

    def value_of(name: str, depth: int) -> Value:
        setting = variant.tunables[name]
        if setting.is_text:
            return setting.default.text
        if depth > len(variant.tunables):
            raise setting.default.location.error(
                "this default is computed from itself. Give it a number."
            )
        for used in setting.default.names & variant.tunables.keys() - found.keys():
            found[used] = value_of(used, depth + 1)
        axis = Axis(setting.default.location, (setting.default,))
        return number_values(name, axis, {**scope, **found}, is_tunable=True)[0]

    return {name: value_of(name, 0) for name in variant.tunables}


def _range(axis: Axis, scope: Scope) -> list[int | float]:
    first, last = (end.number(scope) for end in axis.values)
    if axis.times:
        times = axis.times.number(scope)
        if times <= 0 or times == 1 or min(first, last) <= 0:
            raise axis.location.error(
                "in a range with 'times', the values of 'from', 'to' and 'times' must be above "
                "0, and 'times' must not be 1."
            )
        steps = _count((math.log(last) - math.log(first)) / math.log(times), axis)
        values = [first * times**index for index in steps]
        # Sizes stay whole under a factor such as sqrt(2).
        if isinstance(first, int) and isinstance(last, int):
            return [round(value) for value in values]
    else:
        assert axis.step is not None
        step = axis.step.number(scope)
        if step == 0:
            raise axis.location.error("'step' cannot be 0.")
        values = [first + step * index for index in _count((last - first) / step, axis)]
    return [value if isinstance(value, int) else _tidy(value) for value in values]


def _count(steps: float, axis: Axis) -> range:
    if steps > MAX_POINTS:
        raise too_many_points(axis.location)
    return range(math.floor(max(steps, -1) + _ROUNDING) + 1)


def _tidy(value: float) -> int | float:
    """Removes rounding error, so that 0.1 + 2 * 0.1 gives 0.3."""
    value = float(f"{value:.14g}")
    return int(value) if value.is_integer() and abs(value) < 2**63 else value
