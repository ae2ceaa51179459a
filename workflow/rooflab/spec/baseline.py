"""Which point each point is compared with."""

from collections import defaultdict

from rooflab.core.point import Point, Scope, Value
from rooflab.spec import axes
from rooflab.spec.objects import Experiment


def find_baselines(
    experiment: Experiment, points: list[Point], machine: Scope
) -> dict[Point, Point]:
    """For each point that has a baseline, the point that differs only as `baseline` says."""
    if not experiment.baseline:
        return {}
    if "kernel" in experiment.baseline:
        location = experiment.baseline["kernel"].location
        raise location.error(
            "the baseline cannot be another kernel, because only points of one kernel are "
            "compared. Declare the code that you want to compare as variants of one kernel."
        )
    following = {name: _following(experiment, name) for name in {p.kernel for p in points}}
    variants = {name for kernel in experiment.kernels.values() for name in kernel.variants}
    variants |= {point.variant for point in points}
    # The baselines of each kernel, by the axes that they have.
    families: dict[str, dict[tuple[str, ...], list[Point]]] = defaultdict(lambda: defaultdict(list))
    for point in points:
        if _is_baseline(experiment, point, machine, variants):
            held = tuple(axis for axis in point.coordinates if axis not in following[point.kernel])
            families[point.kernel][held].append(point)
    if not families:
        location = next(iter(experiment.baseline.values())).location
        raise location.error(
            "no point of the sweep has this value, so none can be the baseline. Name a value "
            "that is swept."
        )
    for members in (members for own in families.values() for members in own.values()):
        members.sort(key=lambda member: -_defaults_taken(experiment, member, machine))

    tables: dict[object, dict[tuple[Value, ...], Point]] = {}

    def baseline_of(point: Point) -> Point | None:
        at, kernel = point.coordinates, point.kernel
        for held, members in families[kernel].items():
            shared = tuple(axis for axis in held if axis in at)
            if (kernel, held, shared) not in tables:
                tables[kernel, held, shared] = {
                    tuple(member.coordinates[axis] for axis in shared): member
                    for member in reversed(members)
                }
            found = tables[kernel, held, shared].get(tuple(at[axis] for axis in shared))
            if found is not None:
                return found
        return None

    return {point: found for point in points if (found := baseline_of(point))}


def _following(experiment: Experiment, kernel: str) -> set[str]:
    """The keys of `baseline`, and the axes that are computed from them and so differ too."""
    swept = {key for block in experiment.sweep for key in block}
    parameters = {} if experiment.imports else experiment.kernels[kernel].parameters
    computed = {k: s.default for k, s in parameters.items() if not (s.is_text or k in swept)}
    computed |= {
        key: value
        for key, value in experiment.derive.items()
        if not (key in parameters and parameters[key].is_text)
    }
    following = set(experiment.baseline)
    if "precision" in following:
        following.add("itemsize")
    while more := {key for key, e in computed.items() if e.names & following} - following:
        following |= more
    return following


def _is_baseline(experiment: Experiment, point: Point, machine: Scope, variants: set[str]) -> bool:
    at = point.coordinates
    for key, wanted in experiment.baseline.items():
        if key not in at:
            continue
        if isinstance(at[key], str):
            choices = variants if key == "variant" else None
            if at[key] != axes.text_value(key, wanted, choices):
                return False
        elif at[key] != wanted.number(point.scope(machine)):
            return False
    return True


def _defaults_taken(experiment: Experiment, point: Point, machine: Scope) -> int:
    """How many axes have their default. If several points could be the baseline, the most wins."""
    if experiment.imports:
        return 0
    variant = experiment.kernels[point.kernel].variants[point.variant]
    defaults = axes.default_tunables(variant, point.scope(machine))
    defaults |= {"compiler": axes.DEFAULT_COMPILER, "flags": axes.DEFAULT_FLAGS}
    return sum(value == defaults.get(axis) for axis, value in point.coordinates.items())
