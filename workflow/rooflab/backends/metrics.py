"""The numbers that a whole program prints."""

import math
import re
from collections import deque
from collections.abc import Mapping
from decimal import Decimal, InvalidOperation

from rooflab.core.errors import PointFailure, shorten
from rooflab.spec.command import TIME_UNITS

_TAIL = 400


def printed_time(patterns: Mapping[str, str], output: str) -> tuple[float, float] | None:
    """The printed time in seconds, and its resolution. None if no pattern is for the time."""
    if (name := next((name for name in patterns if name in TIME_UNITS), None)) is None:
        return None
    if (text := _last_match(patterns[name], output)) is None:
        said = output.strip()[-_TAIL:] or "nothing"
        why = (
            f"The program printed no match for {name}, '{shorten(patterns[name])}'. It printed: "
            f"{said}"
        )
        raise PointFailure("crashed", why)
    number = _number(text)
    if number is None or float(number) * TIME_UNITS[name] <= 0:
        why = f"The program printed '{shorten(text)}' for {name}, which is not a time above 0."
        raise PointFailure("crashed", why + " Print more digits, or do more work." * (number == 0))
    step = float(Decimal(1).scaleb(int(number.as_tuple().exponent)))
    return float(number) * TIME_UNITS[name], step * TIME_UNITS[name]


def further_metrics(patterns: Mapping[str, str], output: str) -> dict[str, float | None]:
    found = {
        name: _number(_last_match(pattern, output) or "")
        for name, pattern in patterns.items()
        if name not in TIME_UNITS
    }
    return {name: None if number is None else float(number) for name, number in found.items()}


def _last_match(pattern: str, output: str) -> str | None:
    last = deque(re.finditer(pattern, output, re.MULTILINE), maxlen=1)
    return last[0][1] if last else None


def _number(text: str) -> Decimal | None:
    try:
        number = Decimal(text.lower().replace("d", "e"))  # Fortran writes 1.5D-03.
    except InvalidOperation:
        return None
    return number if number.is_finite() and math.isfinite(number) else None
