"""Read a quantity that a user wrote with its unit."""

import re

from rooflab.core.errors import shorten, suggestion
from rooflab.core.point import Scope
from rooflab.core.units import Dimension
from rooflab.spec.expression import Expression

_QUANTITY = re.compile(r"(.*(?:[\d.)]|\S\s))\s*([^\W\d]+(?:/[^\W\d]+)?)")


def quantity(written: Expression, dimension: Dimension, scope: Scope) -> float:
    """The positive value of an expression that is followed by a unit, such as `2 * 12.8 GB/s`."""
    match = _QUANTITY.fullmatch(" ".join(written.text[:600].split()))
    if not match:
        raise written.location.error(
            f"'{shorten(written.text)}' needs a number and a unit, as in {dimension.example}."
        )
    amount, unit = match.groups()
    if unit not in dimension.units:
        raise written.location.error(
            f"'{unit}' is not a unit for a quantity such as {dimension.example}. "
            + suggestion(unit, dimension.units)
        )
    value = Expression(amount.strip(), written.location).number(scope) * dimension.units[unit]
    if not 0 < value < 1e30:
        raise written.location.error(f"'{shorten(written.text)}' must be above 0 and below 1e30.")
    return value
