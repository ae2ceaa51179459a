"""Quantities with units, to SI base units and back."""

import re
from dataclasses import dataclass

from rooflab.errors import shorten, suggestion
from rooflab.spec.expression import Expression, Scope

_DECIMAL = {"": 1.0, "k": 1e3, "M": 1e6, "G": 1e9, "T": 1e12, "P": 1e15}
_BINARY = {"Ki": 2.0**10, "Mi": 2.0**20, "Gi": 2.0**30, "Ti": 2.0**40}


@dataclass(frozen=True)
class Dimension:
    units: dict[str, float]
    example: str


def _prefixed(prefixes: dict[str, float], *units: str) -> dict[str, float]:
    return {prefix + unit: factor for unit in units for prefix, factor in prefixes.items()}


BYTES = Dimension(_prefixed(_DECIMAL | _BINARY, "B"), "12 MiB")
BANDWIDTH = Dimension(_prefixed(_DECIMAL | _BINARY, "B/s"), "25.6 GB/s")
FLOP_RATE = Dimension(
    _prefixed(_DECIMAL, "FLOP/s", "FLOPS", "FLOPs", "Flop/s", "flop/s", "flops"), "81.3 GFLOP/s"
)
FREQUENCY = Dimension(_prefixed(_DECIMAL, "Hz"), "2.3 GHz")
SECONDS = Dimension({"us": 1e-6, "µs": 1e-6, "ms": 1e-3, "s": 1, "min": 60, "h": 3600}, "60 s")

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


def show_rate(value: float, unit: str) -> str:
    """Three figures and a decimal prefix: `25.6 GB/s`."""
    return _show(value, {prefix + unit: factor for prefix, factor in _DECIMAL.items()})


def show_bytes(value: float) -> str:
    return _show(value, _prefixed({"": 1.0} | _BINARY, "B"))


def show_seconds(value: float) -> str:
    return _show(value, {"ns": 1e-9, "µs": 1e-6, "ms": 1e-3, "s": 1})


def _show(value: float, units: dict[str, float]) -> str:
    fitting = [unit for unit, factor in units.items() if value >= factor * 0.9995]
    unit = fitting[-1] if fitting else next(iter(units))
    scaled = value / units[unit]
    return f"{scaled:.3g} {unit}" if scaled < 999.5 else f"{scaled:.0f} {unit}"
