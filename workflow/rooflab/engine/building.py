"""Build the programs that some points need, each only once."""

import logging
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field, replace
from pathlib import Path

from rooflab.backends.base import Recipe
from rooflab.backends.builds import Build, obtain_build
from rooflab.backends.dependencies import Dependencies, merge
from rooflab.backends.runtime import prepare_runtime
from rooflab.core.point import Point
from rooflab.core.progress import Progress
from rooflab.engine.plan import Plan

_log = logging.getLogger(__name__)


def recipes_of(plan: Plan, points: Iterable[Point]) -> dict[str, Recipe]:
    needed = ((plan.compared(point) or plan).recipes(point) for point in points)
    return {recipe.name: recipe for recipes in needed for recipe in recipes}


@dataclass
class Builds:
    """The builds so far. The `build` step hands them to the later steps."""

    by_recipe: dict[str, Build] = field(default_factory=dict)
    dependencies: Dependencies = field(default_factory=dict)
    """The dependencies of all builds together."""

    def of(self, recipe: Recipe) -> Build:
        return self.by_recipe[recipe.name]

    def extend(self, plan: Plan, points: Iterable[Point], work: Path, jobs: int) -> None:
        recipes = [r for name, r in recipes_of(plan, points).items() if name not in self.by_recipe]
        if not recipes:
            return
        runtime = prepare_runtime(work, plan.request.not_before)
        progress = Progress(plan.name)
        with ThreadPoolExecutor(min(jobs, len(plan.machine.cpus))) as pool:
            made = pool.map(
                lambda r: obtain_build(r, plan.machine.identity, work, runtime), recipes
            )
            for count, (recipe, build) in enumerate(zip(recipes, made, strict=True), 1):
                if failure := build.failure:
                    _log.debug("%s %s: %s", recipe.variant.name, recipe.tunables, failure.message)
                # Thousands of builds name the same headers, so these are kept only once.
                merge(self.dependencies, build.dependencies)
                product = build.product and replace(build.product, used_to_build=())
                self.by_recipe[recipe.name] = replace(build, product=product, dependencies={})
                progress.update(f"building ({count} of {len(recipes)} done)", count / len(recipes))
