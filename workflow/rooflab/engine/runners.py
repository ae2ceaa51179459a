"""Runners for the points of a plan that have been built."""

from dataclasses import dataclass, replace
from pathlib import Path

from rooflab.backends.base import Placement, Recipe
from rooflab.backends.builds import backend_of
from rooflab.backends.environment import places_threads, preloading
from rooflab.backends.process import ProcessSupervisor
from rooflab.backends.runner import Runner
from rooflab.backends.tracing import Trace
from rooflab.core.digest import digest
from rooflab.core.point import Point
from rooflab.engine.building import Builds
from rooflab.engine.plan import Plan


@dataclass(frozen=True)
class Runners:
    plan: Plan
    builds: Builds
    supervisor: ProcessSupervisor
    work: Path
    trace: Trace | None = None
    reference_trace: Trace | None = None
    """These two are set only during a check, since no other process is traced."""

    def of(self, point: Point, pinned: bool) -> Runner:
        recipe, cpus = self.plan.recipe(point), self.plan.machine.cpus
        # Threads that the user places, as with OMP_PROC_BIND=spread, need the whole machine.
        if point.threads == 1 or point.ranks > 1 or not places_threads(recipe.variant.env):
            cpus = cpus[: point.cpus]
        return self._runner(recipe, point, cpus if pinned else ())

    def of_reference(self, point: Point) -> Runner | None:
        """The runner of the point's reference, or None if that is not a variant."""
        recipe = self.plan.reference_recipe(point)
        return self._runner(recipe, self.plan.reference_point(point), ()) if recipe else None

    def build(self, point: Point) -> bool:
        """Builds a point that a check needs but the plan lacks. Returns whether it can run."""
        self.builds.extend(self.plan, [point], self.work, jobs=1)
        return not any(self.builds.of(recipe).failure for recipe in self.plan.recipes(point))

    def disturbed(self, runner: Runner, how: str) -> Runner:
        """The runner with `harness/disturb.c` preloaded. `how` is up, down or threads."""
        added = preloading(self.supervisor.runtime.disturber, runner.env)
        # Binding a function at its first call would use up the threads' turns.
        added |= {"LD_BIND_NOW": "1", "ROOFLAB_DISTURB": how}
        # It is not traced, since each of its many signals would stop it.
        return replace(
            runner, env={**runner.env, **added}, supervisor=runner.supervisor.tracing(None)
        )

    def _runner(self, recipe: Recipe, point: Point, cpus: tuple[int, ...]) -> Runner:
        plan, product = self.plan, self.builds.of(recipe).product
        assert product is not None
        folder = self.work.absolute() / "files" / digest(plan.name, recipe.name, point.coordinates)
        if trace := self.reference_trace if recipe.is_reference else self.trace:
            trace.placed |= product.placed.keys()
        supervisor = self.supervisor.tracing(trace)
        at = Placement(
            point, plan.scope(point), supervisor, plan.limits, cpus, folder, plan.machine.nodes
        )
        return backend_of(recipe.variant).runner(recipe, product, at)
