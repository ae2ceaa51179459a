"""Expand an experiment into points for one machine, and refuse bad input before anything runs."""

import platform
import time
from collections import defaultdict
from dataclasses import dataclass, field, replace
from functools import cached_property

from rooflab.backends.base import Recipe
from rooflab.backends.builds import backend_of
from rooflab.backends.process import Limits
from rooflab.backends.revisions import Relocation
from rooflab.core.errors import RooflabError
from rooflab.core.point import Point, Value
from rooflab.core.units import show_bytes
from rooflab.engine.matrix_market import read_sizes, size_names
from rooflab.machine.card import find_card
from rooflab.spec.arguments import matrix_arguments
from rooflab.spec.axes import DEFAULT_COMPILER, DEFAULT_FLAGS, default_tunables
from rooflab.spec.baseline import find_baselines
from rooflab.spec.expression import Expression
from rooflab.spec.layout import Layout, lay_out, work_of
from rooflab.spec.modeling import Modeling, resolve_model
from rooflab.spec.objects import Experiment, Hardware, Kernel, MeasurePolicy, Variant
from rooflab.spec.policy import measure_policy
from rooflab.spec.scaling_series import scaling_bases
from rooflab.spec.sweep import default_precision, expand
from rooflab.store.machine import Host, Machine

# At its peak, a check holds the arrays twice in a scratch file and once in the kernel's process.
# In fp64 it also holds the reference's inputs, its results, its temporaries and the errors.
_STORED_COPIES, _FP64_COPIES = 3, 4
MEMORY_SHARE = 0.75


@dataclass(frozen=True)
class Request:
    """A frozen copy of what the user asked for. A later edit cannot change a job that has begun."""

    experiment: Experiment
    declared: Hardware | None
    probe: bool
    not_before: float = 0
    """Stored records that are older than this are not used."""
    token: str = ""
    """A digest of all that the results are known to depend on."""
    nonce: str = ""
    """A random value that makes each request file differ from the last, for Snakemake's sake."""
    shards: int = 0
    """The number of jobs on a cluster; 0 where there is no cluster."""
    front_end: str = ""
    """The command or function that wrote the experiment, if the user did not."""

    @property
    def is_counted(self) -> bool:
        return bool(self.experiment.count or self.experiment.profile or self.experiment.auto_count)

    @property
    def last_step_on_node(self) -> str:
        return "count" if self.is_counted else "measure"

    @property
    def last_step(self) -> str:
        """The rule after which the run is complete."""
        if self.experiment.imports:
            return "import_files"
        return "gather" if self.shards else self.last_step_on_node


@dataclass(frozen=True)
class Plan:
    request: Request
    machine: Machine
    policy: MeasurePolicy
    points: tuple[Point, ...]
    """For a search, these are only its starting points: one for each problem and variant."""
    baselines: tuple[tuple[Point, Point], ...]
    """Each point that has a baseline, with that baseline."""
    memory_needed: int
    model: Modeling | None = None
    started: float = field(default_factory=time.time)
    matrices: dict[str, tuple[int, int, int]] = field(default_factory=dict)
    """The sizes of the Matrix Market files, by path."""
    most_ranks: int = 1

    @cached_property
    def baseline_of(self) -> dict[Point, Point]:
        return dict(self.baselines)

    @cached_property
    def links(self) -> list[dict[Point, Point]]:
        """The points that each point is compared with: its baseline, and the base of its scaling
        series."""
        bases = scaling_bases(self.request.experiment.scaling, self.points)
        pairs = zip(self.points, bases, strict=True)
        return [self.baseline_of, {p: self.points[base] for p, base in pairs if base is not None}]

    def scope(self, point: Point) -> dict[str, Value]:
        scope = point.scope(self.machine.scope)
        return (
            {**size_names(self.kernel(point), scope, self.matrices), **scope}
            if self.matrices
            else scope
        )

    def meets(self, condition: Expression | None, point: Point) -> bool:
        """Whether the experiment's `count` or `profile` chooses this point."""
        return bool(condition and condition.holds(self.scope(point) | point.coordinates))

    @property
    def name(self) -> str:
        return self.request.experiment.name

    @property
    def origin(self) -> Host:
        return Host(self.machine.identity, platform.node())

    @property
    def limits(self) -> Limits:
        most = self.policy.memory or int(MEMORY_SHARE * self.machine.memory)
        return Limits(self.policy.timeout, most)

    @property
    def asked_limits(self) -> tuple[float, int | None]:
        return self.policy.timeout, self.policy.memory

    def kernel(self, point: Point) -> Kernel:
        return self.request.experiment.kernels[point.kernel]

    def variant(self, point: Point) -> Variant:
        return self.kernel(point).variants[point.variant]

    def recipe(self, point: Point) -> Recipe:
        built_with = (point.precision, point.compiler, point.flags, point.tunables)
        recipe = Recipe(self.kernel(point), self.variant(point), *built_with)
        if revision := self.request.experiment.revisions.get(point.revision or ""):
            key = point.kernel, point.variant, revision.name, point.flags
            if key not in self._relocated:
                moved = Relocation(recipe.variant, revision)
                flags = moved.flags(point.flags)
                self._relocated[key] = moved.variant(), flags
            variant, flags = self._relocated[key]
            return replace(recipe, variant=variant, flags=flags)
        return recipe

    @cached_property
    def _relocated(self) -> dict[object, tuple[Variant, str | None]]:
        return {}

    def reference_recipe(self, point: Point) -> Recipe | None:
        kernel = self.kernel(point)
        if kernel.reference_variant is None:
            return None
        variant = kernel.variants[kernel.reference_variant]
        tunables = default_tunables(variant, point.scope(self.machine.scope))
        return Recipe(kernel, variant, "fp64", DEFAULT_COMPILER, DEFAULT_FLAGS, tunables, True)

    def reference_point(self, point: Point) -> Point:
        """A variant that is the reference runs in fp64, on one thread of one rank."""
        variant = self.kernel(point).reference_variant or point.variant
        alone = replace(point, variant=variant, precision="fp64", threads=1, ranks=1, revision=None)
        return replace(alone, compiler=DEFAULT_COMPILER, flags=DEFAULT_FLAGS, tunables={})

    def compared(self, point: Point) -> "Plan | None":
        """For a kernel without a reference, returns a plan in which a variant is the reference.

        Returns None if there is nothing to compare, or if the point is that variant's plain build.
        """
        name = self._stand_ins.get((point.kernel, *point.parameters.items()))
        if name is None or not self.variant(point).gives_outputs:
            return None
        if (point.kernel, name) not in self._compared:
            experiment = self.request.experiment
            kernel = replace(self.kernel(point), reference_variant=name)
            kernels = experiment.kernels | {point.kernel: kernel}
            request = replace(
                self.request, experiment=replace(experiment, kernels=kernels, check="require")
            )
            self._compared[point.kernel, name] = replace(self, request=request)
        is_plain = point.variant == name and self._is_plain(point)
        return None if is_plain else self._compared[point.kernel, name]

    @cached_property
    def _compared(self) -> dict[tuple[str, str], "Plan"]:
        return {}

    @cached_property
    def _stand_ins(self) -> dict[tuple[object, ...], str]:
        """The variant that stands in for the reference of each problem.

        It is the baseline's variant, or else the first one that is swept at that size.
        """
        baselines = set(self.baseline_of.values())
        names: dict[tuple[object, ...], list[tuple[bool, int, str]]] = defaultdict(list)
        for point in self.points:
            kernel = self.kernel(point)
            if kernel.reference or kernel.reference_variant or not kernel.has_outputs:
                continue
            if self.variant(point).gives_outputs:
                rank = point not in baselines, list(kernel.variants).index(point.variant)
                names[point.kernel, *point.parameters.items()].append((*rank, point.variant))
        return {problem: min(ranked)[-1] for problem, ranked in names.items()}

    def _is_plain(self, point: Point) -> bool:
        variant = self.variant(point)
        return (
            (point.precision, point.cpus) == (default_precision(self.kernel(point)), 1)
            and point.revision not in self.request.experiment.revisions
            and point.compiler in (None, DEFAULT_COMPILER)
            and point.flags in (None, DEFAULT_FLAGS)
            and point.tunables == default_tunables(variant, point.scope(self.machine.scope))
            and not any("fast" in flag for flag in variant.extra_flags)
        )

    def recipes(self, point: Point) -> list[Recipe]:
        """The recipes that must be built to check the point."""
        return [recipe for recipe in (self.recipe(point), self.reference_recipe(point)) if recipe]


def make_plan(request: Request, machine: Machine) -> Plan:
    experiment = request.experiment
    if experiment.imports:
        raise RooflabError(
            f"'{experiment.name}' imports its times, so it has no kernel to run. Run 'rooflab "
            f"import {experiment.name}', and then the steps aggregate, draw and report."
        )
    policy = measure_policy(experiment.measure, machine.scope)
    if experiment.search:
        from rooflab.engine.search_space import search_spaces  # NumPy is slow to import.

        spaces = search_spaces(experiment, machine.scope)
        points = [start.point for space in spaces for start in space.starts]
        ranks = max(space.most_ranks for space in spaces)
    else:
        points = expand(experiment, machine.scope)
        ranks = max(point.ranks for point in points)
    baselines = find_baselines(experiment, points, machine.scope)
    if policy.comparisons is None:
        policy = replace(policy, comparisons=sum(p != base for p, base in baselines.items()) or 1)
    plan = Plan(request, machine, policy, tuple(points), tuple(baselines.items()), 0)
    plan = replace(plan, matrices=_matrix_sizes(plan))
    needed = max(validate(plan, point) for point in points)
    model = resolve_model(experiment.model, points, machine.scope)
    return replace(plan, memory_needed=needed, model=model, most_ranks=ranks)


def _matrix_sizes(plan: Plan) -> dict[str, tuple[int, int, int]]:
    users = {
        argument.init.path(point.parameters): argument
        for point in plan.points
        for argument in matrix_arguments(plan.kernel(point).arguments)
        if argument.init
    }
    return {path: read_sizes(user, path, plan.machine.memory) for path, user in users.items()}


def require_memory(kernel: Kernel, layout: Layout, machine: Machine) -> int:
    """Returns the memory that checking a point takes, or raises if the machine lacks it."""
    stored = sum(slot.nbytes for slot in layout)
    needed = _STORED_COPIES * stored
    if kernel.reference or kernel.reference_variant:
        needed += _FP64_COPIES * 8 * sum(slot.size for slot in layout if slot.intent != "scratch")
    if needed > machine.memory:
        largest = max(layout, key=lambda slot: slot.nbytes)
        argument = next(a for a in kernel.arguments if a.name == largest.name)
        why = " (set by the cgroup of its container or job)" * machine.is_memory_limited
        raise argument.location.error(
            f"with shape {list(largest.declared_shape)}, the arrays hold {show_bytes(stored)}. "
            f"Checking and timing them takes {show_bytes(needed)}, which is over the limit of "
            f"this machine's {show_bytes(machine.memory)} of memory{why}. Sweep smaller sizes."
        )
    return needed


def validate(plan: Plan, point: Point) -> int:
    """Evaluates the point's expressions that do not need `inputs.py`.

    Returns the memory that the point needs.
    """
    kernel, variant, scope = plan.kernel(point), plan.variant(point), plan.scope(point)
    if kernel.inputs:
        known = [a for a in kernel.arguments if all(e.names <= scope.keys() for e in a.expressions)]
        kernel = replace(kernel, arguments=tuple(known))
    layout = lay_out(kernel, point.precision, scope)
    backend_of(variant).validate(plan.recipe(point), point, scope)
    will_be_skipped = variant.device == "gpu" and find_card() is None
    needed = 0 if will_be_skipped else require_memory(kernel, layout, plan.machine)
    if not kernel.inputs:
        work_of(variant, layout, scope | point.tunables)
    for argument, slot in zip(kernel.arguments, layout, strict=False):
        if argument.init and argument.init.file:
            from rooflab.engine.array_files import load_array  # NumPy is slow to import.

            load_array(argument, slot, scope)
    return needed
