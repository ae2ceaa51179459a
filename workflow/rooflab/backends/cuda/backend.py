"""CUDA: one executable of the harness, `device.c`, a generated shim and the user's sources."""

import os
import re
import subprocess
from dataclasses import astuple, replace
from pathlib import Path
from typing import TYPE_CHECKING

from rooflab.backends.base import Backend, Placement, Product, Recipe, StaticAnalysis
from rooflab.backends.cuda.usage import read_usage
from rooflab.backends.native import NativeBuild
from rooflab.backends.runtime import SOURCES, Runtime
from rooflab.backends.shim import CUDA_SOURCES, CudaShim
from rooflab.core.errors import PointFailure
from rooflab.core.point import Point, Scope
from rooflab.machine.card import card_or_reason, find_card
from rooflab.spec.axes import DEFAULT_COMPILER
from rooflab.spec.languages import entry_source
from rooflab.spec.launch import geometry_of
from rooflab.toolchain.compilers import Compiler, compiler_name, find_compiler
from rooflab.toolchain.nvcc import NO_NVCC, find_nvcc, incompatibility, nvcc_flags

if TYPE_CHECKING:
    from rooflab.backends.runner import Runner

_METHOD = 2
"""Raise this when a change to `device.c` or to the options could change a stored result."""
_FAST_MATH = re.compile(r"--?use_fast_math")
_HEADERS = {"fp16": "cuda_fp16.h", "bf16": "cuda_bf16.h"}


class CudaBackend(Backend):
    def identify(self, recipe: Recipe) -> object:
        compilers = [each and each.identity for each in (find_nvcc(), _host_compiler(recipe))]
        added = [os.environ.get(f"NVCC_{end}_FLAGS") for end in ("PREPEND", "APPEND")]
        found, launch = card_or_reason(), recipe.variant.launch
        card = found if isinstance(found, str) else found.key
        return compilers, added, card, launch and launch.key, _METHOD

    def build(self, recipe: Recipe, folder: Path, runtime: Runtime) -> Product:
        if not (nvcc := find_nvcc()):
            raise PointFailure("skipped", NO_NVCC)
        return _CudaBuild(recipe, folder, runtime, nvcc).run()

    def validate(self, recipe: Recipe, point: Point, scope: Scope) -> None:
        """A launch that is too large is not an input error. It fails only its own point, later."""
        if launch := recipe.variant.launch:
            geometry = geometry_of(launch, scope := {**scope, **recipe.tunables})
            if launch.bounds and not geometry.obstacle:
                from rooflab.backends.cuda.divergence import try_out  # NumPy is slow to import.

                try_out(launch.bounds, geometry, scope)

    def identify_run(self, recipe: Recipe, point: Point, scope: Scope) -> object:
        launch = recipe.variant.launch
        return launch and astuple(geometry_of(launch, {**scope, **recipe.tunables}))

    def runner(self, recipe: Recipe, product: Product, at: Placement) -> "Runner":
        """The program is told its grid and block when it runs, so one build serves every size."""
        runner = super().runner(recipe, product, at)
        env = dict(runner.env)
        if launch := recipe.variant.launch:
            geometry = geometry_of(launch, {**at.scope, **recipe.tunables})
            numbers = (*geometry.grid, *geometry.block, geometry.shared)
            # What 32 bits cannot hold must not wrap round to something that launches.
            env["ROOFLAB_LAUNCH"] = " ".join(str(min(max(n, 0), 2**32 - 1)) for n in numbers)
        return replace(runner, env=env, times_transfers=True)

    def analyse(self, recipe: Recipe, product: Product, scope: Scope) -> StaticAnalysis:
        from rooflab.backends.cuda.divergence import divergence

        if (launch := recipe.variant.launch) is None:
            return StaticAnalysis(product.resources)
        geometry = geometry_of(launch, scope := {**scope, **recipe.tunables})
        used = tuple(
            replace(u, threads=geometry.threads, shared_bytes=u.shared_bytes + geometry.shared)
            for u in product.resources
            if u.function == recipe.variant.function
        )
        if geometry.obstacle:
            return StaticAnalysis(used, fault=f"The kernel cannot launch: {geometry.obstacle}")
        test = launch.bounds
        return StaticAnalysis(used, divergence(test, geometry, scope) if test else None)


class _CudaBuild(NativeBuild):
    def __init__(self, recipe: Recipe, folder: Path, runtime: Runtime, nvcc: Compiler) -> None:
        super().__init__(recipe, folder, runtime)
        self._shim, self._said = CudaShim(recipe), ""
        self._common = ["-forward-unknown-to-host-compiler"]
        if recipe.compiler != DEFAULT_COMPILER or os.environ.get("CXX"):
            self._common += ["-ccbin", self._compilers["c++"].command[0]]
        self._tools = (nvcc.version, self._compilers["c++"].version)
        self._compilers = {"cuda": nvcc}
        if recipe.is_reference:
            self._flags = [flag for flag in self._flags if not _FAST_MATH.fullmatch(flag)]
        self._flags = nvcc_flags(self._flags, nvcc, find_card())

    def run(self) -> Product:
        variant, nvcc = self._recipe.variant, self._compilers["cuda"]
        entry = entry_source(variant.sources, variant.function)
        for source in variant.sources:
            if source != entry:
                self._compile(source, "cuda")
        self._compile_shim(entry)
        device, program = str(self._folder / "device.o"), str(self._folder / "kernel")
        own = (f"-I{SOURCES}", "-c", str(CUDA_SOURCES / "device.c"), "-o", device)
        self._run(nvcc, *self._common, "-O2", *own)
        objects = (*self._objects, device, *self._runtime.objects)
        libraries = [f"-l{library}" for library in variant.libraries]
        traced = self._run(
            nvcc,
            *self._common,
            *self._flags,
            *objects,
            *libraries,
            "-Xlinker=--trace",
            "-o",
            program,
        )
        self._note_used(
            [line for line in traced.splitlines() if Path(line).suffix in (".a", ".so")]
        )
        card = card_or_reason()
        obstacle = card if isinstance(card, str) else incompatibility(nvcc, card)
        return Product(
            (program,),
            self._tools,
            tuple(self._commands),
            tuple(dict.fromkeys(self._used)),
            obstacle=obstacle and f"It was built and analysed, but not run: {obstacle}.",
            resources=read_usage(self._said, self._take_kept_ptx()),
        )

    def _compile_shim(self, entry: str) -> None:
        path = self._folder / "shim.cu"
        path.write_text(f'#include "{entry}"\n{self._shim.source()}')
        try:
            self._compile(str(path), "cuda")
        except PointFailure as failure:
            raise PointFailure(failure.status, self._shim.explain(failure.message)) from None

    def _options(self, language: str) -> list[str]:
        narrow = sorted(_HEADERS.keys() & {*self._shim.types, self._recipe.precision})
        (kept := self._folder / "kept").mkdir(exist_ok=True)
        return [
            *self._common,
            *self._flags,
            *(f"--pre-include={_HEADERS[name]}" for name in narrow),
            f"-DREAL={self._shim.c_types[self._recipe.precision]}",
            *(f"-D{name}={value}" for name, value in self._recipe.tunables.items()),
            "-Dmain=rooflab_unused_main",
            f"-I{SOURCES.with_name('include')}",
            *("--resource-usage", "--keep", "--keep-dir", str(kept)),
        ]

    def _take_kept_ptx(self) -> str:
        """The other files that nvcc kept are megabytes a build."""
        files = sorted((self._folder / "kept").iterdir())
        ptx = "".join(file.read_text(errors="replace") for file in files if file.suffix == ".ptx")
        for file in files:
            file.unlink()
        return ptx

    def _try(self, compiler: Compiler, *options: str) -> subprocess.CompletedProcess[str]:
        done = super()._try(compiler, *options)
        self._said += done.stdout + done.stderr
        return done


def _host_compiler(recipe: Recipe) -> Compiler | None:
    return find_compiler(compiler_name(recipe.compiler or DEFAULT_COMPILER, "c++"))
