"""Split a sweep into problems, each with the space that a search explores for it."""

import math
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property, partial
from itertools import islice
from typing import Any

from rooflab.core.groups import grouped
from rooflab.core.point import Point, Scope, Value
from rooflab.spec import axes
from rooflab.spec.expression import Expression
from rooflab.spec.objects import Experiment
from rooflab.spec.sweep import SweepBlock, bind, empty_sweep, products
from rooflab.tuning.space import Condition, Key, Settings, Space

MAX_PROBLEMS = 1000
_MOST_COMBINATIONS = 200_000
_BRANCH = "the branch"
"""The name of the axis that tells a space's branches apart. It has a space in it, so it cannot be
one of the user's names."""


class _Branch:
    """One block of the sweep for one variant, at one problem.

    A searched axis is `free` if it has a list of values to choose from. That list may depend on
    other searched axes. An axis that is a single expression of those is computed.
    """

    def __init__(self, product: SweepBlock, fixed: Scope, searched: list[str]) -> None:
        self.product, self.fixed, self.searched = product, fixed, searched
        self._needs = {key: product.inputs_of({key}) & set(searched) - {key} for key in searched}
        self._choices: dict[object, list[Value]] = {}

    @cached_property
    def free(self) -> dict[str, list[Value]]:
        """All values that each free axis can take."""
        found = {}
        for key, needs in self._needs.items():
            if needs and len(self.product.axes[key].values) == 1:
                continue
            scopes = list(
                islice(self.product.scopes({key, *needs}, self.fixed), _MOST_COMBINATIONS)
            )
            if len(scopes) == _MOST_COMBINATIONS:
                raise self.product.axes[key].location.error(
                    f"its values depend on {', '.join(sorted(needs))}, and together they have "
                    f"more than the limit of {_MOST_COMBINATIONS} combinations. Give it a fixed "
                    "range, and narrow that with 'where'."
                )
            found[key] = list(dict.fromkeys(scope[key] for scope in scopes if scope))
        return found

    def scope(self, settings: Settings) -> dict[str, Value]:
        """The values of the given free axes, of the fixed axes, and of all that follows from
        them."""
        scope = dict(self.fixed)
        for key, needs in self._needs.items():
            if key in self.free:
                if key in settings:
                    bind(scope, key, settings[key])
            elif needs <= scope.keys():
                bind(scope, key, self._values(key, scope)[0])
        return scope

    def fits(self, key: str, settings: Settings) -> bool:
        """Whether the axis has one of the values that the other axes leave it."""
        if not (key in self.free and self._needs[key]):
            return True
        return settings[key] in self._values(key, self.scope(settings))

    def reads(self, names: Collection[str]) -> set[str]:
        """The free axes that decide the values of these names."""
        return self.product.inputs_of(names) & self.free.keys()

    @property
    def dependent(self) -> list[str]:
        return [key for key in self.free if self._needs[key]]

    def default(self, baseline: Mapping[str, Expression]) -> tuple[int, dict[str, Value]] | None:
        """Returns the number of axes that could not take their default, and the default
        configuration.

        A tunable takes its default even if the sweep leaves that out, since the user wants to know
        the gain over it. Any other axis keeps to the values of the sweep.
        """
        scope, departures = dict(self.fixed), 0
        for key in self.searched:
            if not (values := self._values(key, scope)):
                return None
            value = self.product.default(key, scope, baseline.get(key))
            is_open = len(values) > 1 and key in self.product.tunables
            if value is None or not (is_open or value in values):
                value, departures = values[0], departures + 1
            bind(scope, key, value)
        return departures, scope

    def _values(self, key: str, scope: Scope) -> list[Value]:
        if (known := (key, *map(scope.get, self._needs[key]))) not in self._choices:
            self._choices[known] = self.product.values(key, scope)
        return self._choices[known]


@dataclass(frozen=True)
class Start:
    """The point from which a variant's search begins."""

    point: Point
    is_default: bool
    """False if `where` excludes the default configuration."""


class SearchSpace:
    """The points of one problem, among which one search chooses."""

    def __init__(self, experiment: Experiment, branches: list[_Branch]) -> None:
        self._experiment, self._branches = experiment, branches

    @cached_property
    def space(self) -> Space:
        branches, where = self._branches, self._experiment.where
        numbered = {f"#{number}": branch for number, branch in enumerate(branches)}

        def reads(names: Collection[str]) -> set[str]:
            return {_BRANCH}.union(*(branch.reads(names) for branch in branches))

        def fits(key: str, settings: Settings) -> bool:
            return numbered[settings[_BRANCH]].fits(key, settings)

        def holds(test: Any, settings: Settings) -> bool:
            return bool(test(numbered[settings[_BRANCH]].scope(settings)))

        dependent = dict.fromkeys(key for branch in branches for key in branch.dependent)
        conditions = [Condition(reads({key}), partial(fits, key)) for key in dependent]
        for clause in where.clauses if where else ():
            conditions.append(Condition(reads(clause.names), partial(holds, clause.as_test())))
        return Space([{_BRANCH: [name], **b.free} for name, b in numbered.items()], conditions)

    @cached_property
    def starts(self) -> list[Start]:
        """A starting point for each variant that has an allowed point."""
        by_variant = grouped(self._branches, lambda branch: branch.fixed["variant"])
        return [start for own in by_variant.values() if (start := self._start(own))]

    @property
    def axes(self) -> tuple[str, ...]:
        return ("variant", *dict.fromkeys(key for b in self._branches for key in b.searched))

    @property
    def most_ranks(self) -> int:
        own = (b.free.get("ranks", [b.fixed.get("ranks", 1)]) for b in self._branches)
        return max(int(ranks) for values in own for ranks in (1, *values))

    @property
    def identity(self) -> object:
        """Plain values that change whenever the problem or its space changes."""
        where = self._experiment.where
        return [(b.fixed, b.free) for b in self._branches], where and where.text

    def point(self, key: Key) -> Point:
        settings = self.space.settings(key)
        branch = self._branches[int(settings[_BRANCH][1:])]
        return branch.product.point(branch.scope(settings))

    def key(self, point: Point) -> Key | None:
        """The key in this space with the variant and settings of `point`, which may belong to
        another problem."""
        at = point.coordinates
        for number, branch in enumerate(self._branches):
            if (branch.fixed["kernel"], branch.fixed["variant"]) == (point.kernel, point.variant):
                settings = {name: at[name] for name in branch.free}
                if key := self.space.key({_BRANCH: f"#{number}", **settings}):
                    return key
        return None

    def _start(self, branches: list[_Branch]) -> Start | None:
        experiment, where = self._experiment, self._experiment.where
        defaults = [
            (found[0], branch.product.point(found[1]))
            for branch in branches
            if (found := branch.default(experiment.baseline))
            and all(branch.free.values())
            and (where is None or where.holds(found[1]))
        ]
        if defaults:
            return Start(min(defaults, key=lambda each: each[0])[1], True)
        from rooflab.tuning.optimiser import Optimiser  # SciPy is slow to import.

        own = SearchSpace(experiment, branches)
        keys = Optimiser(own.space, 0).ask() if own.space.size else []
        return Start(own.point(keys[0]), False) if keys else None


def search_spaces(experiment: Experiment, machine: Scope) -> list[SearchSpace]:
    """Returns a space for each combination of the axes that are not searched."""
    branches = list(islice(_branches(experiment, machine), axes.MAX_POINTS + 1))
    where = experiment.where
    allowed = [b for b in branches if b and (where is None or where.holds(b.fixed))]
    problems = grouped(allowed, _problem)
    if len(problems) > MAX_PROBLEMS or len(branches) > axes.MAX_POINTS:
        raise experiment.location.error(
            f"the axes that are not searched make more than the limit of {MAX_PROBLEMS} problems, "
            "and each gets a search of its own. Use fewer values, or name an axis in 'search.over'."
        )
    spaces = [SearchSpace(experiment, own) for own in problems.values()]
    if found := [space for space in spaces if space.starts]:
        return found
    if where and (size := sum((b and math.prod(map(len, b.free.values()))) or 0 for b in branches)):
        from rooflab.tuning.optimiser import no_point_found

        raise where.location.error(no_point_found(size))
    raise empty_sweep(experiment)


def _branches(experiment: Experiment, machine: Scope) -> Iterable[_Branch | None]:
    """None stands for a range without values, which must count against the limit too."""
    for product in products(experiment, machine):
        searched = _searched(experiment, product)
        for fixed in product.scopes(product.axes.keys() - set(searched)):
            yield _Branch(product, fixed, searched) if fixed else None


def _searched(experiment: Experiment, product: SweepBlock) -> list[str]:
    assert experiment.search is not None
    named = {*product.tunables, "compiler", "flags", *experiment.search.over}
    searched = [key for key in product.order if product.inputs_of({key}) & named & {*product.axes}]
    for key in (key for key in searched if key in experiment.settings and key not in named):
        followed = min(product.inputs_of({key}) & named)
        raise product.axes[key].location.error(
            f"the parameter '{key}' is computed from '{followed}', which is searched, so the "
            "search would compare different problems. Give it a number, or name it in "
            "'search.over'."
        )
    return searched


def _problem(branch: _Branch) -> object:
    return frozenset(item for item in branch.fixed.items() if item[0] != "variant")
