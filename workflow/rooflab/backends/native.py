"""C, C++ and Fortran: one executable of the harness, a generated shim and the user's sources."""

import re
import shlex
import subprocess
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import jinja2

from rooflab.backends import process
from rooflab.backends.base import Product, Recipe
from rooflab.backends.runtime import SOURCES, Runtime
from rooflab.backends.toolchain import Compiler, compiler_name, find_compiler
from rooflab.errors import PointFailure
from rooflab.spec.document import source_text
from rooflab.spec.types import TYPES, resolve

LANGUAGES = {".c": "c", ".cpp": "c++", ".cc": "c++", ".cxx": "c++", ".f90": "fortran"}
_C_TYPES = {
    "fp64": "double",
    "fp32": "float",
    "fp16": "_Float16",
    "bf16": "__bf16",
    "int8": "signed char",
    "int32": "int",
    "int64": "long",
}
_SAME_IN_MEMORY = {"int8": "char", "int64": "long long"}
_FAST_MATH = re.compile(
    r"-Ofast|-ffast-math|-funsafe-math.*|-f(associative|reciprocal|finite)-math.*"
)
_COMPILE_SECONDS = 600
_MESSAGE_LENGTH = 1500


@dataclass(frozen=True)
class _ShimArgument:
    name: str
    type: str
    is_array: bool

    @property
    def c_type(self) -> str:
        return _C_TYPES[self.type]

    @property
    def alias(self) -> str:
        return _SAME_IN_MEMORY.get(self.type, self.c_type)

    @property
    def signature_type(self) -> str:
        return f"rooflab_{self.type}{'_array' * self.is_array}"

    def __str__(self) -> str:
        c_type = self.c_type if TYPES[self.type].is_float else f"{self.type}_t"
        return f"{c_type} {'*' * self.is_array}{self.name}"


class NativeBackend:
    def identify(self, recipe: Recipe) -> object:
        found = [find_compiler(name) for name in _compiler_names(recipe).values()]
        return [compiler and compiler.identity for compiler in found]

    def build(self, recipe: Recipe, folder: Path, runtime: Runtime) -> Product:
        return _Build(recipe, folder, runtime).run()


class _Build:
    def __init__(self, recipe: Recipe, folder: Path, runtime: Runtime) -> None:
        self._recipe, self._folder, self._runtime = recipe, folder, runtime
        self._compilers = {
            language: _require_compiler(name) for language, name in _compiler_names(recipe).items()
        }
        self._arguments = [
            _ShimArgument(a.name, resolve(a.type, recipe.precision), a.value is None)
            for a in recipe.kernel.arguments
        ]
        returns = recipe.kernel.returns
        self._returns = resolve(returns, recipe.precision) if returns else None
        self._flags = [*shlex.split(recipe.flags or ""), *recipe.variant.extra_flags]
        if recipe.is_reference:
            self._flags = [flag for flag in self._flags if not _FAST_MATH.fullmatch(flag)]
        self._commands: list[str] = []
        self._objects: list[str] = []
        self._used = list(recipe.variant.sources)

    def run(self) -> Product:
        self._require_types()
        sources = self._recipe.variant.sources
        entry = _entry_source(sources, self._recipe.variant.function)
        # In the order given, since a Fortran module must be built before it is used.
        for source in sources:
            if source != entry or _language(source) == "fortran":
                self._compile(source, _language(source))
        self._compile_shim(entry)
        program = self._link()
        tools = tuple(dict.fromkeys(compiler.version for compiler in self._compilers.values()))
        return Product((program,), tools, tuple(self._commands), tuple(dict.fromkeys(self._used)))

    def _require_types(self) -> None:
        used = {argument.type for argument in self._arguments} | {self._returns}
        for narrow in sorted(used & {"fp16", "bf16"}, key=str):
            assert narrow is not None
            for language, compiler in self._compilers.items():
                test = ("-x", language, "-fsyntax-only", str(SOURCES / "has_type.c"))
                options = (*self._flags, f"-DREAL={_C_TYPES[narrow]}", *test)
                if language == "fortran" or (
                    "error" in (said := self._try(compiler, *options).stderr)
                    and "has_type.c" in said
                ):
                    raise PointFailure(
                        "skipped",
                        f"{compiler.version} has no {narrow} arithmetic with these flags. "
                        "fp16 needs gcc 12 or clang 15; bf16 needs gcc 13 or clang 17.",
                    )

    def _compile_shim(self, entry: str) -> None:
        variant, language = self._recipe.variant, _language(entry)
        if language == "fortran":
            entry, language = self._fortran_prototypes(entry), "c"
        shim = self._folder / ("shim.c" if language == "c" else "shim.cpp")
        returns = _C_TYPES[self._returns] if self._returns else None
        text = _shim_template().render(
            function=variant.function, arguments=self._arguments, returns=returns, **variant.hooks
        )
        shim.write_text(text)
        try:
            self._compile(str(shim), language, "-include", entry)
        except PointFailure as failure:
            if not re.search(
                r"the kernel's arguments|the call of the kernel|shim\.c", failure.message
            ):
                raise
            arguments = ["STATE *state"] * ("setup" in variant.hooks) + list(
                map(str, self._arguments)
            )
            raise PointFailure(
                "build_failed",
                f"the YAML file declares {returns or 'void'} {variant.function}({', '.join(arguments)})"
                + (
                    "; in Fortran, with bind(C) and 'value' on scalars"
                    * ("fortran" in self._compilers)
                )
                + f". The compiler says: {failure.message}",
            ) from None

    def _fortran_prototypes(self, source: str) -> str:
        options = (*self._options("fortran"), "-fsyntax-only", "-fc-prototypes", source)
        header = self._folder / "prototypes.h"
        header.write_text("#include <stdint.h>\n" + self._run(self._compilers["fortran"], *options))
        return str(header)

    def _options(self, language: str) -> list[str]:
        precision = self._recipe.precision
        tunables = [f"-D{name}={value}" for name, value in self._recipe.tunables.items()]
        if language == "fortran":  # There REAL is a keyword.
            kind = f"-DREAL_KIND={TYPES[precision].itemsize}"
            return [*self._flags, "-cpp", kind, *tunables, "-J", str(self._folder)]
        # A source may have a main() of its own, for use without rooflab.
        return [
            *self._flags,
            f"-DREAL={_C_TYPES[precision]}",
            *tunables,
            "-Dmain=rooflab_unused_main",
        ]

    def _compile(self, source: str, language: str, *more: str) -> None:
        target = self._folder / f"{len(self._objects)}.o"
        listing = target.with_suffix(".d")
        outputs = ("-MD", "-MF", str(listing), "-c", source, "-o", str(target))
        self._run(self._compilers[language], *self._options(language), *more, *outputs)
        self._objects.append(str(target))
        self._note_used(_prerequisites(listing))

    def _link(self) -> str:
        language = next(each for each in ("c++", "fortran", "c") if each in self._compilers)
        libraries = [*self._recipe.variant.libraries, "m"]
        if language == "c++" and "fortran" in self._compilers:
            libraries.append("gfortran")
        program = str(self._folder / "kernel")
        inputs = (*self._objects, *self._runtime.objects, *self._flags)
        named = [f"-l{library}" for library in dict.fromkeys(libraries)]
        traced = self._run(self._compilers[language], *inputs, *named, "-Wl,--trace", "-o", program)
        self._note_used(
            [line for line in traced.splitlines() if re.search(r"\.(so[.\d]*|a)$", line)]
        )
        return program

    def _note_used(self, files: list[str]) -> None:
        paths = [Path(self._recipe.variant.folder, file) for file in files]
        self._used += [str(path) for path in paths if not path.is_relative_to(self._folder)]

    def _run(self, compiler: Compiler, *options: str) -> str:
        self._commands.append(shlex.join([*compiler.command, *options]))
        done = self._try(compiler, *options)
        if done.returncode:
            process.require_disk_space(done.stderr, str(self._folder))
            said = done.stderr.replace(f"{self._folder}/", "").strip()
            raise PointFailure("build_failed", said[:_MESSAGE_LENGTH] or "the compiler failed.")
        return done.stdout

    def _try(self, compiler: Compiler, *options: str) -> subprocess.CompletedProcess[str]:
        command = [*compiler.command, *options]
        try:
            return subprocess.run(
                command,
                cwd=self._recipe.variant.folder,
                stdin=subprocess.DEVNULL,
                capture_output=True,
                text=True,
                errors="replace",
                timeout=_COMPILE_SECONDS,
            )
        except subprocess.TimeoutExpired:
            raise PointFailure(
                "build_failed", f"compiling took over {_COMPILE_SECONDS} s."
            ) from None


def _language(source: str) -> str:
    return LANGUAGES[Path(source).suffix.lower()]


def _compiler_names(recipe: Recipe) -> dict[str, str]:
    languages = {_language(source) for source in recipe.variant.sources}
    if "fortran" in languages:
        languages.add("c")  # for the shim
    assert recipe.compiler is not None
    return {language: compiler_name(recipe.compiler, language) for language in sorted(languages)}


def _require_compiler(name: str) -> Compiler:
    if found := find_compiler(name):
        return found
    raise PointFailure("skipped", f"there is no compiler '{name}'. Install it, or put it on PATH.")


def _entry_source(sources: tuple[str, ...], function: str) -> str:
    """The file that defines the function, else the first."""
    definition = re.compile(
        rf"\b{function}\s*\([^;{{}}]*\)[\s\w]*\{{|(?i:(subroutine|function)\s+{function}\b)"
    )
    return next((s for s in sources if definition.search(source_text(Path(s)))), sources[0])


def _prerequisites(listing: Path) -> list[str]:
    """The files in a rule that `-MD` wrote, with make's escapes undone."""
    text = listing.read_text(errors="surrogateescape").replace("\\\n", " ")
    words = re.findall(r"(?:\\[ #]|\S)+", re.split(r"(?<=\.o):\s", text, maxsplit=1)[-1])
    return [re.sub(r"\\([ #])", r"\1", word).replace("$$", "$") for word in words]


@cache
def _shim_template() -> jinja2.Template:
    loader = jinja2.FileSystemLoader(SOURCES)
    environment = jinja2.Environment(loader=loader, trim_blocks=True, keep_trailing_newline=True)
    return environment.get_template("shim.j2")
