"""C, C++ and Fortran: one executable of the harness, a generated shim and the user's sources."""

import os
import re
import shlex
import subprocess
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import astuple
from pathlib import Path

from rooflab.backends import process
from rooflab.backends.adapter import (
    Adapter,
    Code,
    CppAdapter,
    FortranAdapter,
    adapted_shim,
    adapter_object,
    fortran_statements,
)
from rooflab.backends.base import Backend, Product, Recipe, require_tunables_in_effect
from rooflab.backends.binding import bind, declarations
from rooflab.backends.project import Libraries
from rooflab.backends.runtime import SOURCES, Runtime
from rooflab.backends.shim import C_TYPES, Shim
from rooflab.backends.tracing import traced
from rooflab.core.errors import PointFailure, suggestion
from rooflab.core.types import TYPES
from rooflab.spec.document import source_text
from rooflab.spec.languages import (
    entry_source,
    is_header,
    language_of,
    plain_name,
    without_comments,
)
from rooflab.spec.objects import RETURN, Variant
from rooflab.toolchain import fortran_signatures, remarks, rewriting
from rooflab.toolchain.alignment import LINE, align_sections
from rooflab.toolchain.compilers import Compiler, compiler_name, find_compiler

_NOT_PLAIN = re.compile(r"[<&]|\* ?\*|\] ?\[|Eigen")
_FORTRAN_PROGRAM = "IS-MAIN-PROGRAM"
_FAST_MATH = re.compile(
    r"-Ofast|-ffast-math|-funsafe-math.*|-f(associative|reciprocal|finite)-math.*"
)
_SECTIONS = "-ffunction-sections"
_INCLUDE = Path(__file__).with_name("include")
_COMPILE_SECONDS = 600
_MESSAGE_LENGTH = 1500


class NativeBackend(Backend):
    def identify(self, recipe: Recipe) -> object:
        found = [find_compiler(name) for name in _compiler_names(recipe).values()]
        slots = [astuple(slot) for slot in declarations(recipe.kernel, recipe.precision)]
        compilers = [compiler and compiler.identity for compiler in found]
        variant = recipe.variant
        project = variant.project and variant.project.key
        libraries = project, variant.packages, variant.env if variant.packages else None
        return compilers, slots, variant.call, variant.forms, libraries

    def build(self, recipe: Recipe, folder: Path, runtime: Runtime) -> Product:
        libraries = Libraries(recipe, folder, runtime)
        build = NativeBuild(libraries.recipe, folder, runtime, libraries.link_options)
        return libraries.finish(build.run())


class NativeBuild:
    def __init__(
        self, recipe: Recipe, folder: Path, runtime: Runtime, linked: Sequence[str] = ()
    ) -> None:
        self._recipe, self._folder, self._runtime = recipe, folder, runtime
        self._compilers = {
            language: _require_compiler(name) for language, name in _compiler_names(recipe).items()
        }
        self._shim = Shim(recipe)
        self._flags = [*shlex.split(recipe.flags or ""), *recipe.variant.extra_flags]
        if recipe.is_reference:
            self._flags = [flag for flag in self._flags if not _FAST_MATH.fullmatch(flag)]
        if any(flag.startswith("-flto") for flag in self._flags):  # The linker makes the sections.
            self._flags.insert(0, f"-falign-functions={LINE}")
        if not recipe.inspection:  # A profile must show the revision's own lines.
            # With these, equal code gives equal programs, whichever folder it was exported to.
            spellings = sorted(recipe.variant.spellings.items())
            self._flags += [f"-ffile-prefix-map={ours}={theirs}" for ours, theirs in spellings]
        self._commands: list[str] = []
        self._objects: list[str] = []
        self._used = list(recipe.variant.sources)
        self._main = "main"
        self._linked, self._link_options = linked, list[str]()

    def run(self) -> Product:
        self._require_types()
        variant, dump = self._recipe.variant, ""
        entry = entry_source(variant.sources, variant.function, variant.call or "")
        # In the order given, since a Fortran module must be built before it is used.
        for source in variant.sources:
            if (language := self._language(source)) == "fortran":
                dump += self._compile_fortran(source)
            elif source != entry and not is_header(source):
                self._compile(source, language)
        if _FORTRAN_PROGRAM in dump:  # No macro can rename the main() of a Fortran program.
            self._main = "__wrap_main"
            self._link_options.append("-Wl,--wrap=main")
        if self._language(entry) == "fortran":
            self._compile_fortran_shim(entry, dump)
        else:
            self._compile_shim(entry)
        program = self._link()
        tools = tuple(dict.fromkeys(compiler.version for compiler in self._compilers.values()))
        return Product((program,), tools, tuple(self._commands), tuple(dict.fromkeys(self._used)))

    def _require_types(self) -> None:
        for narrow in sorted(self._shim.types & {"fp16", "bf16"}):
            for language, compiler in self._compilers.items():
                if language == "fortran" or self._lacks(narrow, language):
                    raise PointFailure(
                        "skipped",
                        f"{compiler.version} has no {narrow} arithmetic with these flags. "
                        "On x86-64, fp16 needs gcc 12 or clang 15, and bf16 gcc 13 or clang 17.",
                    )

    def _lacks(self, narrow: str, language: str) -> bool:
        """Whether the compiler lacks the type. Any other error is left for the build to report."""
        test = ("-w", "-x", language, "-fsyntax-only", str(SOURCES / "has_type.c"))
        done = self._try(
            self._compilers[language], *self._flags, f"-DREAL={C_TYPES[narrow]}", *test
        )
        return bool(done.returncode) and "has_type.c:" in done.stderr

    def _compile_shim(self, entry: str) -> None:
        """A plain signature needs no parsing, so that is tried first if the source looks plain."""
        variant, language = self._recipe.variant, self._language(entry)
        included = _included(variant, entry)
        if variant.call:
            statements = self._shim.statements(language == "c++")
            included.append(self._write("statements.h", statements))
        options = [word for file in included for word in ("-include", file)]
        if not variant.forms and (variant.call or _may_be_plain(entry, variant.function)):
            with suppress(PointFailure):
                return self._compile_own(self._shim.source(self._main), language, *options)
        from rooflab.toolchain.c_signatures import ParsedSource  # libclang is slow to import.

        names = self._shim.functions
        compiler, every_option = self._compilers[language], [*self._options(language), *options]
        source = ParsedSource(
            compiler, language, every_option, variant.folder, list(names.values())
        )
        adapter, setup = CppAdapter if language == "c++" else Adapter, None
        try:
            overloads = {role: source.signatures(name) for role, name in names.items()}
            for role in (role for role, found in overloads.items() if not found):
                raise _no_function(names[role], entry, source.function_names(entry))
            if "setup" in names:
                arguments = [slot for slot in self._shim.slots if slot.name != RETURN]
                setup = adapter(bind(arguments, overloads["setup"], False), "setup").code
            call = adapter(bind(self._shim.slots, overloads["function"], bool(setup))).code
        except PointFailure:
            # A fault in the source itself would explain more.
            self._run(compiler, *every_option, "-fsyntax-only", "-x", language, os.devnull)
            raise
        teardown = f"{names['teardown']}(rooflab_state);" if "teardown" in names else ""
        return self._compile_adapted(language, call, setup, teardown, *options)

    def _compile_fortran(self, source: str) -> str:
        """Returns its parse tree. Some versions of gfortran fail to print that of valid code."""
        try:
            return self._compile(source, "fortran", fortran_signatures.DUMP_OPTION)
        except PointFailure:
            return self._compile(source, "fortran")

    def _compile_fortran_shim(self, entry: str, dump: str) -> None:
        variant, slots = self._recipe.variant, self._shim.slots
        found = fortran_signatures.procedures(dump, Path(entry).name)
        overloads = fortran_signatures.named(found, variant.function)
        forms = {parameter.form for each in overloads for parameter in each.parameters}
        is_bound = all(each.spelling == variant.function for each in overloads)
        # gfortran's prototypes show a dummy that needs a descriptor as a plain pointer.
        if is_bound and not variant.call and not forms & {"assumed_shape", "allocatable"}:
            with suppress(PointFailure):  # With bind(C), C may be able to call it directly.
                options = (*self._options("fortran"), "-fsyntax-only", "-fc-prototypes", entry)
                prototypes = self._run(self._compilers["fortran"], *options)
                header = self._write("prototypes.h", f"#include <stdint.h>\n{prototypes}")
                return self._compile_own(self._shim.source(self._main), "c", "-include", header)
        statements = {"call": variant.call, **variant.hooks} if variant.call else {}
        if not (statements or overloads):
            raise _no_function(variant.function, entry, [each.name for each in found])
        if variant.hooks and not statements:
            raise PointFailure(
                "build_failed",
                "In Fortran, a 'setup' procedure needs bind(C) and the declared types, with "
                "'value' on scalars. You can also write 'call' and 'setup' as statements.",
            )
        call = fortran_statements(slots) if statements else bind(slots, overloads, False)
        adapters = {role: FortranAdapter(call, role) for role in ("call", *variant.hooks)}
        text = adapters["call"].source(statements, fortran_signatures.modules(dump))
        free = ("-w", "-std=gnu", "-ffree-form", "-ffree-line-length-none")
        try:
            self._compile(self._write("adapter.f90", text), "fortran", *free)
        except PointFailure as failure:
            if not statements and "not found in module" in failure.message:
                why = (
                    f"{variant.function} is private to its module. Make it public, or measure a "
                    "public procedure."
                )
                raise PointFailure(failure.status, why) from None
            raise
        code = {role: adapter.code for role, adapter in adapters.items()}
        teardown = ""
        if ending := code.get("teardown"):
            code["call"].definitions += ending.definitions
            teardown = " ".join([*ending.scalars, ending.statement])
        return self._compile_adapted("c", code["call"], code.get("setup"), teardown)

    def _compile_adapted(
        self, language: str, call: Code, setup: Code | None, teardown: str, *options: str
    ) -> None:
        text = adapted_shim(self._shim.slots, language == "c++", call, setup, teardown, self._main)
        try:
            self._compile_own(text, language, *options)
        except PointFailure as failure:
            if "the call of the kernel" not in failure.message:
                raise
            why = self._shim.explain(failure.message, "The call does not compile.")
            raise PointFailure(failure.status, why) from None
        lends = call.lends_memory or bool(setup and setup.lends_memory)
        self._objects.append(adapter_object(self._runtime, lends))
        self._link_options += ["-ldl"] * lends

    def _compile_own(self, text: str, language: str, *options: str) -> None:
        name = "shim.c" if language == "c" else "shim.cpp"
        self._compile(self._write(name, text), language, *options)

    def _write(self, name: str, text: str) -> str:
        (path := self._folder / name).write_text(text)
        return str(path)

    def _language(self, source: str) -> str:
        return language_of(source, self._recipe.variant.sources)

    def _options(self, language: str) -> list[str]:
        precision = self._recipe.precision
        tunables = [f"-D{name}={value}" for name, value in self._recipe.tunables.items()]
        if language == "fortran":  # There REAL is a keyword.
            kind = f"-DREAL_KIND={TYPES[precision].itemsize}"
            return [*self._flags, _SECTIONS, "-cpp", kind, *tunables, "-J", str(self._folder)]
        # A source may have a main() of its own, for use without rooflab.
        return [
            *self._flags,
            _SECTIONS,
            *[f"-DREAL={C_TYPES[precision]}"] * ("-UREAL" not in self._flags),
            *tunables,
            f"-Dmain=rooflab_unused_main{len(self._objects)}",
            f"-I{_INCLUDE}",
        ]

    def _compile(self, source: str, language: str, *more: str) -> str:
        """Returns what the compiler printed."""
        target = self._folder / f"{len(self._objects)}.o"
        listing = target.with_suffix(".d")
        compiler, inspection = self._compilers[language], self._recipe.inspection
        options = [*self._options(language), *more, "-MD", "-MF", str(listing), "-MT", str(target)]
        if inspection:
            options += ["-gdwarf-4", *remarks.options(compiler)]  # Older Valgrinds fail on DWARF 5.
        starts_page = not self._objects or Path(source).stem == "shim"
        if {rewriting.RESTRICT, rewriting.DYNAMIC_SCHEDULE} & set(self._flags):
            options, source = self._rewritten(source, language, options, target)
        printed = self._run(compiler, *options, "-c", source, "-o", str(target))
        align_sections(target, starts_page=starts_page)
        self._objects.append(str(target))
        self._note_used(_prerequisites(listing))
        return printed

    def _rewritten(
        self, source: str, language: str, options: list[str], target: Path
    ) -> tuple[list[str], str]:
        """Preprocesses and rewrites a source. Returns the options and the file to compile."""
        path = target.with_suffix(".ii" if language == "c++" else ".i")
        self._run(self._compilers[language], *options, "-E", source, "-o", str(path))
        text = path.read_text(errors="surrogateescape")
        text = rewriting.rewritten(text, self._flags, language == "c++")
        path.write_text(text, errors="surrogateescape")
        return [*self._flags, _SECTIONS, "-w"], str(path)

    def _link(self) -> str:
        language = next(each for each in ("c++", "fortran", "c") if each in self._compilers)
        libraries = [*self._recipe.variant.libraries, "m"]
        if language == "c++" and "fortran" in self._compilers:
            libraries.append("gfortran")
        program = str(self._folder / "kernel")
        inputs = (*self._objects, *self._runtime.objects, *self._flags)
        named = [f"-l{library}" for library in dict.fromkeys(libraries)]
        options = (
            *inputs,
            *self._linked,
            *named,
            *self._link_options,
            "-Wl,--trace",
            "-o",
            program,
        )
        try:
            listed = self._run(self._compilers[language], *options)
        except PointFailure:
            # Code that is never called, such as the source's own main(), may need other files.
            listed = self._run(self._compilers[language], *options, "-Wl,--gc-sections")
        self._note_used(
            [line for line in listed.splitlines() if re.search(r"\.(so[.\d]*|a|o)$", line)]
        )
        return program

    def _note_used(self, files: list[str]) -> None:
        """nvcc also lists the names of `#line` directives, which need not be files."""
        paths = filter(Path.is_file, (Path(self._recipe.variant.folder, file) for file in files))
        ours = (self._folder, self._runtime.folder)
        self._used += [str(path) for path in paths if not any(map(path.is_relative_to, ours))]

    def _run(self, compiler: Compiler, *options: str) -> str:
        done = self._try(compiler, *options)
        if done.returncode:
            process.require_disk_space(done.stderr, str(self._folder))
            said = done.stderr.replace(f"{self._folder}/", "").strip()
            raise PointFailure(
                "build_failed",
                said[:_MESSAGE_LENGTH] or "The compiler failed, and printed nothing.",
            )
        self._commands.append(shlex.join([*compiler.command, *options]))
        if self._recipe.inspection:
            remarks.keep(self._folder, done.stderr)
        require_tunables_in_effect(self._recipe, done.stderr, "source")
        return done.stdout

    def _try(self, compiler: Compiler, *options: str) -> subprocess.CompletedProcess[str]:
        command = [*compiler.command, *options]
        try:
            return subprocess.run(
                traced(command),
                cwd=self._recipe.variant.folder,
                stdin=subprocess.DEVNULL,
                capture_output=True,
                text=True,
                errors="replace",
                timeout=_COMPILE_SECONDS,
            )
        except subprocess.TimeoutExpired:
            raise PointFailure(
                "build_failed", f"Compiling took longer than the limit of {_COMPILE_SECONDS} s."
            ) from None


def _included(variant: Variant, entry: str) -> list[str]:
    """What the shim includes. Statements may need the listed headers that the entry leaves out."""
    text = source_text(Path(entry)) if variant.call else ""
    headers = [source for source in variant.sources if is_header(source) and variant.call]
    return [entry, *(each for each in headers if each != entry and Path(each).name not in text)]


def _may_be_plain(entry: str, function: str) -> bool:
    """A guess that only saves time: compiling a file with Eigen in vain would take seconds."""
    pattern = rf"\b{plain_name(function)}\s*\(([^;{{}}]*)\{{"
    definition = re.search(pattern, without_comments(entry))
    return "<" not in function and not (definition and _NOT_PLAIN.search(definition[1]))


def _no_function(name: str, entry: str, known: list[str]) -> PointFailure:
    hint = suggestion(name, known) if known else "If it is an object or a macro, use 'call:'."
    return PointFailure("build_failed", f"{Path(entry).name} has no function '{name}'. {hint}")


def _compiler_names(recipe: Recipe) -> dict[str, str]:
    languages = {language_of(source, recipe.variant.sources) for source in recipe.variant.sources}
    if "fortran" in languages:
        languages.add("c")  # for the shim
    assert recipe.compiler is not None
    return {language: compiler_name(recipe.compiler, language) for language in sorted(languages)}


def _require_compiler(name: str) -> Compiler:
    if found := find_compiler(name):
        return found
    raise PointFailure("skipped", f"There is no compiler '{name}'. Install it, or put it on PATH.")


def _prerequisites(listing: Path) -> list[str]:
    """The files in a rule that `-MD` wrote, with make's escapes undone."""
    text = listing.read_text(errors="surrogateescape").replace("\\\n", " ")
    words = re.findall(r"(?:\\[ #]|\S)+", re.split(r"(?<=\.o) ?:\s", text, maxsplit=1)[-1])
    return [re.sub(r"\\([ #])", r"\1", word).replace("$$", "$") for word in words]
