"""The formula that a model shows and predicts with. Its text is a valid expression in YAML."""

import itertools
import math
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from fractions import Fraction

import numpy as np

from rooflab.core.regions import At
from rooflab.modeling.observations import Array
from rooflab.modeling.series import Cliff
from rooflab.modeling.terms import Regime

Factors = tuple[tuple[Fraction | float, int], ...]
"""For each parameter: its power, and the power of its logarithm."""
_HIGHEST_DEGREE, _EXACT = 4, 2e-6


@dataclass(frozen=True)
class Term:
    coefficient: float
    factors: Factors
    regime: Regime


@dataclass(frozen=True)
class Formula:
    names: Sequence[str]
    terms: tuple[Term, ...]
    work: "Formula | None" = None
    """The counted work. It multiplies the terms whose regime is counted."""
    working_set: "Formula | None" = None
    cliffs: tuple[Cliff, ...] = ()

    def __call__(self, points: Array) -> Array:
        found = np.zeros(len(points))
        for term in self.terms:
            powers, logs = np.array(term.factors, dtype=float).T
            values = term.coefficient * (points**powers * np.log2(points) ** logs).prod(axis=1)
            if self.work and term.regime.is_counted:
                values *= self.work(points)
            along = points[:, term.regime.axis]
            found += np.where((along >= term.regime.lo) & (along < term.regime.hi), values, 0)
        return found * self.slowdown(points)

    def slowdown(self, points: Array) -> Array:
        """The factor by which the caches that give out past the data raise the time."""
        found = np.ones(len(points))
        for cliff in self.cliffs if self.working_set else ():
            assert self.working_set
            rise, start, width = _ramp(cliff)
            doublings = np.log2(np.maximum(self.working_set(points) / start, 1))
            found *= 1 + rise * np.minimum(doublings / width, 1)
        return found

    @property
    def is_counted(self) -> bool:
        return any(term.regime.is_counted for term in self.terms)

    @property
    def edges(self) -> list[float]:
        """The values of one parameter at which the regime changes."""
        ends = {end for term in self.terms for end in (term.regime.lo, term.regime.hi)}
        return sorted(ends - {0, math.inf})

    @property
    def text(self) -> str:
        name = self.names[max((term.regime.axis for term in self.terms), default=0)]
        text = " else ".join(
            self._sum(lo) + f" if {name} < {_number(hi)}" * (hi < math.inf)
            for lo, hi in itertools.pairwise([0, *self.edges, math.inf])
        )
        if not (self.working_set and self.cliffs):
            return text
        size = _grouped(self.working_set.text)
        ramps = (
            f"(1 + {rise:g} * min(1, log2(max(1, {size} / {start:g})) / {width:g}))"
            for rise, start, width in map(_ramp, self.cliffs)
        )
        return " * ".join([_grouped(text), *ramps])

    def _sum(self, at: float) -> str:
        merged: dict[str, float] = defaultdict(float)
        for term in self.terms:
            if term.regime.lo <= at < term.regime.hi:
                work = f" * ({self.work.text})" if self.work and term.regime.is_counted else ""
                merged[work + "".join(map(_factor, term.factors, self.names))] += term.coefficient
        # A text that starts with a minus is a formula to a spreadsheet.
        ordered = sorted(merged.items(), key=lambda item: (item[1] < 0, bool(item[0])))
        text = " ".join(f"{'-' if c < 0 else '+'} {abs(c):.6g}{rest}" for rest, c in ordered if c)
        text = text.replace("+ 1 * ", "+ ").replace("- 1 * ", "- ")
        return text.removeprefix("+ ") if text.startswith("+") else f"0 {text}".strip()


def exact_polynomial(names: Sequence[str], counts: Mapping[At, float]) -> Formula | None:
    """The polynomial that a count such as (n - 2)**3 follows, if a spare point confirms it."""
    points, values = np.array(list(counts)), np.array(list(counts.values()))
    for degree in range(min(_HIGHEST_DEGREE, len(values) - 2) + 1):
        shares = points ** np.arange(degree + 1) / values[:, None]
        sizes = shares.max(axis=0)
        parts = np.linalg.lstsq(shares / sizes, np.ones(len(values)))[0]
        terms = tuple(
            Term(rounded(parts[power] / sizes[power], 6), ((Fraction(power), 0),), Regime())
            for power in range(degree, -1, -1)
            if abs(parts[power]) > _EXACT
        )
        found = Formula(names, terms)
        if np.allclose(found(points), values, rtol=_EXACT, atol=0):
            return found if terms[0].coefficient > 0 else None
    return None


def rounded(value: float, digits: int = 4) -> float:
    return float(f"{value:.{digits}g}")


def _ramp(cliff: Cliff) -> tuple[float, float, float]:
    """The rise, where it starts, and the doublings that it takes, all as the text shows them."""
    width = math.log2(cliff.end / cliff.start)
    return rounded(cliff.factor - 1, 2), rounded(cliff.start, 3), rounded(width, 2)


def _number(value: float) -> str:
    return f"{value:g}" if rounded(value, 6) == value else repr(float(value))


def _grouped(text: str) -> str:
    return f"({text})" if any(word in text for word in (" + ", " - ", " if ")) else text


def _factor(factor: tuple[Fraction | float, int], name: str) -> str:
    return _raised(name, factor[0]) + _raised(f"log2({name})", factor[1])


def _raised(base: str, power: Fraction | float) -> str:
    size = power if power > 0 else -power
    is_fraction = isinstance(size, Fraction) and size.denominator > 1
    exponent = "" if size == 1 else f"**({size})" if is_fraction else f"**{float(size):g}"
    return f" {'*' if power > 0 else '/'} {base}{exponent}" if power else ""
