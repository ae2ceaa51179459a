"""The interface of a backend: all that differs between one kind of variant and another."""

import re
from abc import ABC, abstractmethod
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING

from rooflab.backends.environment import kernel_environment
from rooflab.backends.process import Limits, ProcessSupervisor
from rooflab.backends.runtime import Runtime
from rooflab.core.digest import digest
from rooflab.core.errors import PointFailure
from rooflab.core.point import Point, Scope, Value
from rooflab.spec.objects import Kernel, Variant
from rooflab.store.gpu import Divergence, KernelUsage

if TYPE_CHECKING:
    from rooflab.backends.runner import Runner


@dataclass(frozen=True)
class Recipe:
    """One variant with all that is fixed when it is built."""

    kernel: Kernel
    variant: Variant
    precision: str
    compiler: str | None
    flags: str | None
    tunables: dict[str, Value]
    is_reference: bool = False
    """Whether it is built to be the reference, and so without fast-math."""
    inspection: str | None = None
    """`lines` adds source lines and the vectorizer's remarks."""

    @property
    def name(self) -> str:
        """A digest that is different for each recipe of an experiment."""
        built_with = self.precision, self.compiler, self.flags, self.tunables
        tree = [self.variant.revision.folder] if self.variant.revision else []
        return digest(self.kernel.name, self.variant.name, self.is_reference, built_with, *tree)


@dataclass(frozen=True)
class Product:
    """A program that speaks the harness's protocol or, for a command, its first word."""

    program: tuple[str, ...]
    tools: tuple[str, ...]
    """Compilers or interpreters, with their versions."""
    commands: tuple[str, ...] = ()
    used_to_build: tuple[str, ...] = ()
    used_to_run: tuple[str, ...] = ()
    """Files that the program reads anew in every process."""
    folder: str = ""
    """The folder that `{build}` stands for in a command."""
    obstacle: str = ""
    """Why it cannot run here, so that its points are skipped."""
    resources: tuple[KernelUsage, ...] = ()
    placed: dict[str, str] = field(default_factory=dict)
    """The files that a command's build left outside its folder, each with the path of our copy."""


@dataclass(frozen=True)
class Placement:
    """Where, and under which limits, the processes of one point run."""

    point: Point
    scope: Scope
    supervisor: ProcessSupervisor
    limits: Limits
    cpus: tuple[int, ...]
    """The CPUs that it is pinned to. It is not pinned if there are none."""
    folder: Path
    """A folder of its own for temporary files. It does not exist yet."""
    nodes: int = 1


@dataclass(frozen=True)
class StaticAnalysis:
    """What is known of a point without running it."""

    resources: tuple[KernelUsage, ...] = ()
    divergence: Divergence | None = None
    fault: str = ""
    """Why it could not run on any machine."""


def require_tunables_in_effect(recipe: Recipe, printed: str, owner: str) -> None:
    """A compiler only warns if the code redefines a macro, and every point would be the same."""
    for name in recipe.tunables:
        if re.search(rf"\W{name}\W (macro )?redefined", printed):
            raise PointFailure(
                "build_failed",
                f"The {owner} defines {name} itself, so the tunable would have no effect. "
                f"Put its #define inside '#ifndef {name}'.",
            )


class Backend(ABC):
    """A backend builds a variant and gives a `Runner` for it.

    The defaults suit any program that is linked with the harness.
    """

    is_program = False
    """Whether a whole process is timed, and not a call inside it."""

    @abstractmethod
    def identify(self, recipe: Recipe) -> object:
        """Plain values for whatever could change the product, besides the recipe and its files."""

    @abstractmethod
    def build(self, recipe: Recipe, folder: Path, runtime: Runtime) -> Product:
        """Build in `folder`, or raise `PointFailure`."""

    def validate(self, recipe: Recipe, point: Point, scope: Scope) -> None:
        """Raise `RooflabError` for a fault of the input, before anything is built."""
        if recipe.variant.device == "gpu" and point.cache == "cold":
            raise recipe.kernel.location.error(
                "'cache: cold' can empty the GPU's L2 for .cu variants only, and "
                f"'{point.variant}' is not one. Sweep 'cache: cold' in a block without this "
                "variant."
            )

    def follows_precision(self, recipe: Recipe) -> bool:
        """Whether the variant can also be built in another precision, next to this build."""
        return True

    def identify_run(self, recipe: Recipe, point: Point, scope: Scope) -> object:
        """Plain values for whatever could change a run, besides the build and the inputs."""
        return None

    def runner(self, recipe: Recipe, product: Product, at: Placement) -> "Runner":
        from rooflab.backends.runner import Runner  # NumPy is slow to import.

        env = kernel_environment(at.point.threads, at.cpus, recipe.variant.env)
        folder = recipe.variant.folder
        return Runner(at.supervisor, product.program, at.limits, at.cpus, env, folder)

    def analyse(self, recipe: Recipe, product: Product, scope: Scope) -> StaticAnalysis:
        return StaticAnalysis()
