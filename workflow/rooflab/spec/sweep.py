"""From an experiment's sweep to its points."""

import graphlib
import math
from collections.abc import Collection, Iterator
from typing import Any

from rooflab.core.errors import RooflabError
from rooflab.core.names import AXES, REVISION
from rooflab.core.point import Point, Scope, Value
from rooflab.core.types import FOLLOW_PRECISION, TYPES
from rooflab.spec import axes
from rooflab.spec.expression import Expression
from rooflab.spec.objects import Axis, Experiment, Kernel, Variant
from rooflab.spec.scaling import require_workers
from rooflab.spec.values import words

_TEXT_AXES = {"precision", "compiler", "flags", "cache"}


def expand(experiment: Experiment, machine: Scope) -> list[Point]:
    """Every point, once. `machine` gives `cores`, `L1`, `L2` and `L3`."""
    blocks, least = [], 0
    for product in products(experiment, machine):
        blocks.append(product)
        if (least := least + max(1, product.least_size())) > axes.MAX_POINTS:
            raise axes.too_many_points(experiment.location)
    points: dict[object, Point] = {}
    seen = 0
    for product in blocks:
        for scope in product.scopes():
            if (seen := seen + 1) > axes.MAX_POINTS:
                raise axes.too_many_points(experiment.location)
            if scope and (experiment.where is None or experiment.where.holds(scope)):
                point = product.point(scope)
                points.setdefault(tuple(point.coordinates.items()), point)
    if not points and experiment.where and any(map(any, (p.scopes() for p in blocks))):
        raise experiment.where.location.error("the sweep is empty: no point meets this condition.")
    if not points:
        raise empty_sweep(experiment)
    require_workers(experiment.scaling, points.values(), experiment.location)
    return list(points.values())


def empty_sweep(experiment: Experiment) -> RooflabError:
    return experiment.location.error(
        "the sweep is empty. Check that each range runs from 'from' towards 'to', and that the "
        "kernels have the variants that the sweep names."
    )


def bind(scope: dict[str, Value], key: str, value: Value) -> dict[str, Value]:
    """Gives an axis its value in `scope`."""
    scope[key] = value
    if key == "precision":
        scope["itemsize"] = TYPES[str(value)].itemsize
    return scope


def default_precision(kernel: Kernel) -> str:
    """fp64, unless the kernel has no `real` and its arrays are all narrower."""
    if {kernel.returns, *(a.type for a in kernel.arguments)}.intersection(FOLLOW_PRECISION):
        return "fp64"
    types = {TYPES[a.type].part or a.type for a in kernel.arguments if a.value is None}
    floats = sorted(name for name in types if TYPES[name].is_float)
    return max(floats, key=lambda name: TYPES[name].itemsize, default="fp64")


def products(experiment: Experiment, machine: Scope) -> Iterator["SweepBlock"]:
    kernels = experiment.kernels
    variants = [name for kernel in kernels.values() for name in kernel.variants]
    blocks = [
        (block, _chosen(block, "kernel", kernels), _chosen(block, "variant", variants))
        for block in experiment.sweep
    ]
    for kernel in kernels.values():
        for variant in kernel.variants.values():
            for block, its_kernels, its_variants in blocks:
                if kernel.name in its_kernels and variant.name in its_variants:
                    yield SweepBlock(experiment, block, kernel, variant, machine)


def _has_commands(experiment: Experiment) -> bool:
    return any(
        v.command for kernel in experiment.kernels.values() for v in kernel.variants.values()
    )


def _chosen(block: dict[str, Axis], key: str, known: Collection[str]) -> set[Value]:
    return set(axes.text_values(key, block[key], known) if key in block else known)


def _defaults(experiment: Experiment, kernel: Kernel, variant: Variant) -> dict[str, Expression]:
    """Every axis that the variant has, with the value that it takes unless it is swept."""
    built_in = {
        "precision": default_precision(kernel),
        "threads": "1",
        "ranks": "1",
        "cache": "warm",
    }
    for key, text in {"compiler": axes.DEFAULT_COMPILER, "flags": axes.DEFAULT_FLAGS}.items():
        if variant.is_compiled or (variant.command and key in variant.command.names):
            built_in[key] = text
    defaults = {key: Expression(text, experiment.location) for key, text in built_in.items()}
    defaults |= {key: s.default for key, s in (kernel.parameters | variant.tunables).items()}
    # A derived name that nothing declares becomes a parameter. Another kernel's stays its own.
    others = set(experiment.settings) - defaults.keys()
    return defaults | {key: e for key, e in experiment.derive.items() if key not in others}


class SweepBlock:
    """One block of a sweep, for one variant. An axis may be computed from the others."""

    def __init__(
        self,
        experiment: Experiment,
        block: dict[str, Axis],
        kernel: Kernel,
        variant: Variant,
        machine: Scope,
    ) -> None:
        settings, defaults = (
            kernel.parameters | variant.tunables,
            _defaults(experiment, kernel, variant),
        )
        self._defaults = defaults
        self._start = {**machine, "kernel": kernel.name, "variant": variant.name}
        self.axes = {key: block.get(key, Axis(e.location, (e,))) for key, e in defaults.items()}
        # A whole program has no cold run, and a kernel no ranks.
        fixed = "cache" if variant.command else "ranks"
        if variant.command or _has_commands(experiment):
            self.axes[fixed] = Axis(experiment.location, (defaults[fixed],))
        self._may_have_ranks = variant.command is not None
        self.tunables = list(variant.tunables)
        self._parameters = [key for key in defaults if key not in (*AXES, *variant.tunables)]
        self._text = _TEXT_AXES | {key for key, setting in settings.items() if setting.is_text}
        self._has_revision = REVISION in block and not experiment.names_revision
        if self._has_revision:
            self.axes[REVISION], self._text = block[REVISION], self._text | {REVISION}
        self._uses = {
            key: set() if key in self._text else axes.names_used(axis)
            for key, axis in self.axes.items()
        }
        self.order = self._in_order_of_use()
        self._constant = {
            key: self.values(key, self._start)
            for key, used in self._uses.items()
            if used <= self._start.keys()
        }
        for flags in self.axes["flags"].values if "flags" in self.axes else ():
            words(flags.text, flags.location)

    def least_size(self) -> int:
        """The size as far as it is known without going through the points."""
        return math.prod(len(values) for values in self._constant.values())

    def scopes(
        self, keys: Collection[str] | None = None, start: Scope | None = None
    ) -> Iterator[dict[str, Any]]:
        """Yields the scope of each point.

        A range without values yields an empty scope, which counts towards the limit of points. With
        `keys`, only those axes get values, and `start` must have all others that they use.
        """
        order = [key for key in self.order if keys is None or key in keys]
        pending: list[tuple[int, dict[str, Value]]] = [(0, dict(start or self._start))]
        while pending:
            depth, scope = pending.pop()
            if depth == len(order):
                yield scope
                continue
            key = order[depth]
            values = self._constant[key] if key in self._constant else self.values(key, scope)
            if not values:
                yield {}
            pending += [(depth + 1, bind(dict(scope), key, value)) for value in reversed(values)]

    def inputs_of(self, names: Collection[str]) -> set[str]:
        """These names, and all that their values are computed from."""
        found = set(names)
        for key in ("itemsize", *reversed(self.order)):
            if key in found:
                found |= self._uses.get(key, set())
                found |= {"precision"} if "itemsize" in found else set()
        return found

    def default(self, key: str, scope: Scope, given: Expression | None = None) -> Value | None:
        """The value that an axis would have if it were not swept, or were `given`."""
        written = given or self._defaults[key]
        if key in self._text:
            return axes.text_value(key, written)
        if not written.names <= scope.keys():
            return None
        axis = Axis(written.location, (written,))
        return axes.number_values(key, axis, scope, key in self.tunables)[0]

    def point(self, scope: dict[str, Any]) -> Point:
        return Point(
            **{axis: scope.get(axis) for axis in AXES},  # type: ignore[arg-type]
            parameters={key: scope[key] for key in self._parameters},
            tunables={key: scope[key] for key in self.tunables},
            revision=scope[REVISION] if self._has_revision else None,
        )

    def values(self, key: str, scope: Scope) -> list[Value]:
        if key in self._text:
            return list(dict.fromkeys(axes.text_values(key, self.axes[key])))
        values = axes.number_values(key, self.axes[key], scope, key in self.tunables)
        if key == "ranks" and not self._may_have_ranks and set(values) - {1}:
            raise self.axes[key].location.error(
                "a kernel runs as one rank, so 'ranks' must be 1. Sweep 'threads' instead, or "
                "use a variant with a 'command'."
            )
        return list(dict.fromkeys(values))

    def _in_order_of_use(self) -> list[str]:
        for key in self._parameters:
            for tunable in self._uses[key] & set(self.tunables):
                raise self.axes[key].location.error(
                    f"the parameter '{key}' cannot depend on the tunable '{tunable}', because a "
                    "tunable must not change the result."
                )
        graph = {
            key: sorted({"precision" if n == "itemsize" else n for n in used} & self.axes.keys())
            for key, used in self._uses.items()
        }
        sorter: graphlib.TopologicalSorter[str] = graphlib.TopologicalSorter()
        for key in graph:
            sorter.add(key)
        for key, used in graph.items():
            sorter.add(key, *used)
        try:
            return list(sorter.static_order())
        except graphlib.CycleError as error:
            cycle = error.args[1]
            raise self.axes[cycle[0]].location.error(
                f"these axes are computed from each other: {' from '.join(cycle)}. Give one of "
                "them a number."
            ) from None
