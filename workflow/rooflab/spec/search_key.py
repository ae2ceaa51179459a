"""Reading an experiment's `search` key."""

import re
from collections.abc import Collection

from rooflab.core.errors import shorten, suggestion
from rooflab.core.units import SECONDS
from rooflab.spec.document import Node
from rooflab.spec.objects import Kernel, SearchKey
from rooflab.spec.policy import share
from rooflab.spec.quantities import quantity
from rooflab.spec.values import expression

_WITH_UNIT = re.compile(r".*[\d.)\s][^\W\d]+")


def parse_search(experiment: Node, kernels: Collection[Kernel], axes: set[str]) -> SearchKey | None:
    """`experiment` has been validated. `axes` are the names that its sweep may have."""
    node = experiment.get("search", False)
    if node.data is False:
        return None
    for other in ("import", "model"):
        if experiment.get(other).data:
            raise node.location.error(
                f"an experiment cannot have both 'search' and '{other}'. Make two experiments."
            )
    over = [_searchable(item, kernels, axes) for item in node.get("over", []).as_list()]
    limit = None
    if "max_rel_error" in node:
        limit = share(expression(node["max_rel_error"]), {})
        for kernel in (k for k in kernels if not (k.reference or k.reference_variant)):
            raise node["max_rel_error"].location.error(
                f"the kernel '{kernel.name}' has no 'reference', so its error is unknown. Add one."
            )
    budget = expression(node.get("budget", 100))
    is_time = _WITH_UNIT.fullmatch(budget.text.strip()[:100])
    if budget.text.endswith(("%", "points")):
        raise budget.location.error(
            f"'{shorten(budget.text)}' is not a valid budget for a search. Write a plain number "
            "of points, such as 100, or a time, such as 5 min."
        )
    return SearchKey(
        points=None if is_time else budget.whole({}, least=1),
        seconds=quantity(budget, SECONDS, {}) if is_time else None,
        seed=expression(node.get("seed", 0)).whole({}, least=0),
        over=(*over, *["precision"] * (limit is not None)),
        max_rel_error=limit,
    )


def _searchable(item: Node, kernels: Collection[Kernel], axes: set[str]) -> str:
    files = {a.init.parameter for kernel in kernels for a in kernel.arguments if a.init}
    if item.text in ("kernel", "revision", *files):
        raise item.location.error(
            f"'{item.text}' cannot be searched, because each of its values is a different "
            "problem. Remove it from 'over'."
        )
    if item.text not in axes:
        raise item.location.error(
            f"'{item.text}' is not a parameter, a tunable or a built-in axis. "
            f"{suggestion(item.text, axes)}"
        )
    return item.text
