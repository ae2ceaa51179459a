"""`rooflab.search`: the optimiser, for any cost function."""

import math
from collections.abc import Callable, Iterable, Mapping
from itertools import islice
from numbers import Integral
from typing import Any

from rooflab.core.errors import Location, RooflabError, shorten
from rooflab.spec.expression import Expression
from rooflab.tuning.optimiser import Optimiser, no_point_found
from rooflab.tuning.space import Condition, Settings, Space

_MOST_VALUES = 1_000_000


def search(
    cost: Callable[[Settings], float | None],
    axes: Mapping[str, Iterable[Any]],
    *,
    where: str | Callable[[Settings], object] | None = None,
    budget: int = 100,
    seed: int = 0,
) -> Settings:
    """Returns the point with the lowest cost among at most `budget` that it tries.

    `cost` takes a dict with a value for each axis. It returns a number, or None for a failure.
    `where` is an expression such as "MC % MR == 0", or a function of the same dict.
    """
    if not callable(cost):
        raise Location("cost").error(
            "this must be a function that takes a dict and returns a number."
        )
    for name, number, least in (("budget", budget, 1), ("seed", seed, 0)):
        if isinstance(number, bool) or not isinstance(number, Integral) or number < least:
            raise Location(name).error(f"this must be a whole number of at least {least}.")
    if not (isinstance(axes, Mapping) and axes):
        raise Location("axes").error("this must be a dict such as {'TILE': [16, 32, 64]}.")
    space = Space([{n: _values(n, own) for n, own in axes.items()}], _conditions(where, axes))
    optimiser = Optimiser(space, int(seed))
    while len(optimiser.costs) < budget and (keys := optimiser.ask()):
        point = space.settings(keys[0])
        optimiser.tell(keys[0], _number(cost(dict(point)), point))
    if not optimiser.costs:
        raise Location("where").error(no_point_found(space.size))
    if not (ranked := optimiser.ranked()):
        raise RooflabError(
            f"all {len(optimiser.costs)} points that were tried failed: "
            "'cost' never returned a finite number."
        )
    return space.settings(ranked[0])


def _values(name: str, given: Iterable[Any]) -> list[Any]:
    at = Location("axes", key=str(name))
    if isinstance(given, str | bytes | Mapping) or not isinstance(given, Iterable):
        raise at.error(
            f"this must be a list of values. Write [{shorten(repr(given))}] for one value."
        )
    values = list(islice(given, _MOST_VALUES + 1))
    if not 0 < len(values) <= _MOST_VALUES:
        raise at.error(f"an axis must have from 1 to {_MOST_VALUES} values.")
    try:
        distinct = list(dict.fromkeys(values))
    except TypeError:
        raise at.error(
            "a value of an axis cannot be a list or a dict. Use a tuple or a string."
        ) from None
    # The order of a set of words changes from one process to the next.
    return sorted(distinct, key=repr) if isinstance(given, set | frozenset) else distinct


def _conditions(where: object, axes: Mapping[str, object]) -> list[Condition]:
    if where is None:
        return []
    if callable(where):
        return [Condition(axes, where)]
    if not isinstance(where, str):
        raise Location("where").error("this must be an expression, or a function of the point.")
    (condition := Expression(where, Location("where"))).require_names(axes)
    return [Condition(clause.names, clause.as_test()) for clause in condition.clauses]


def _number(found: Any, point: Settings) -> float | None:
    try:
        return float(found) if found is not None and math.isfinite(found) else None
    except TypeError:
        raise RooflabError(
            f"'cost' returned {shorten(repr(found))} for {point}. "
            "It must return a number, or None for a failure."
        ) from None
