"""A library that its own CMake or Make project builds, and packages that pkg-config knows.

A project is built in a copy, because many builds write beside their sources. Its compilers are
wrappers that add the swept flags and note their arguments.
"""

import json
import os
import re
import shlex
import shutil
import stat
import subprocess
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from rooflab.backends.base import Product, Recipe, require_tunables_in_effect
from rooflab.backends.command_build import LONG_AGO, is_compiled, run_tool
from rooflab.backends.dependencies import Dependencies, Surroundings, stamp_of
from rooflab.backends.kept import build_once
from rooflab.backends.runtime import SOURCES, Runtime
from rooflab.backends.shim import C_TYPES, template
from rooflab.backends.tracing import Trace, current_trace, first_bytes, traced
from rooflab.core.digest import digest
from rooflab.core.errors import PointFailure, suggestion
from rooflab.core.types import TYPES
from rooflab.spec.axes import DEFAULT_COMPILER
from rooflab.spec.languages import LANGUAGES, is_header, language_of
from rooflab.spec.objects import Project
from rooflab.toolchain.compilers import compiler_name, find_compiler

# For each language: the variables that choose its compiler, and the names that builds call it by.
_COMPILERS = {
    "c": (("CC",), ("cc", "gcc", "clang")),
    "c++": (("CXX",), ("c++", "g++", "clang++")),
    "fortran": (("FC", "F77", "F90"), ("gfortran", "f95", "f77")),
}
_RUNTIMES = {"c++": "-lstdc++", "fortran": "-lgfortran"}
_NOT_COPIED = {".git", ".hg", ".svn", ".snakemake", "__pycache__", "CMakeFiles", "CMakeCache.txt"}
_ANCESTORS = 3
"""The copy lies below this many of the project's parents, for builds that reach up with `..`."""
_TAKES_PATH = ("-I", "-isystem", "-iquote", "-idirafter", "-include", "-L")
_FOR_USERS = re.compile(r"-D.+|-m(?!llvm).+|-fopenmp.*|-pthread|-std=(c|gnu)\+\+(17|1z|2\w)")
_CHANGES_CODE = ("-O", "-m", "-f")


@dataclass(frozen=True)
class LibraryOptions:
    """What a program needs in order to use a library."""

    compile_options: list[str] = field(default_factory=list)
    link_options: list[str] = field(default_factory=list)
    languages: list[str] = field(default_factory=list)
    """The languages that the library is written in."""
    commands: list[str] = field(default_factory=list)


class Libraries:
    """Builds a variant's project and asks for its packages. `recipe` then has what they need."""

    def __init__(self, recipe: Recipe, folder: Path, runtime: Runtime) -> None:
        variant, self._copy = recipe.variant, None
        usage, sources = _packages(variant.packages, variant.env, variant.folder), variant.sources
        if variant.project:
            build = _ProjectBuild(recipe, variant.project, folder.parent, runtime)
            built, self._copy = build.usage(), build.copy
            sources = tuple(map(build.copy.of_source, sources))
            if built.languages == ["c++"] and all(source.endswith(".h") for source in sources):
                (empty := folder / "empty.cpp").touch()  # Its header is C++ too, then.
                sources += (str(empty),)
            is_cpp = all(language_of(source, sources) == "c++" for source in sources)
            ours = tuple(f"-D{name}=" for name in (*recipe.tunables, "REAL"))
            options = [
                option
                for option in built.compile_options
                if not option.startswith(ours) and (is_cpp or not option.startswith("-std="))
            ]
            runtimes = [_RUNTIMES[each] for each in built.languages if each in _RUNTIMES]
            usage = LibraryOptions(
                [*options, *usage.compile_options],
                [*built.link_options, *usage.link_options, *runtimes],
                commands=built.commands,
            )
        flags = recipe.flags
        if usage.compile_options:  # They come first, so that the swept flags have the last word.
            flags = f"{shlex.join(usage.compile_options)} {flags or ''}"
        self.recipe = replace(recipe, flags=flags, variant=replace(variant, sources=sources))
        self.link_options, self._commands = usage.link_options, usage.commands

    def finish(self, product: Product) -> Product:
        """The product must depend on the user's files, and not on our copies of them."""
        if not self._copy:
            return product
        used = tuple(map(self._copy.original, product.used_to_build))
        return replace(product, used_to_build=used, commands=(*self._commands, *product.commands))


def _packages(names: Sequence[str], env: Mapping[str, str], folder: str) -> LibraryOptions:
    if not names:
        return LibraryOptions()
    tool, answers = _require_tool(os.environ.get("PKG_CONFIG", "pkg-config")), []
    for question in ("--cflags", "--libs"):
        done = subprocess.run(
            traced([tool, "--print-errors", "--short-errors", question, "--", *names]),
            cwd=folder,
            env={**os.environ, **env},
            capture_output=True,
            text=True,
            errors="replace",
        )
        if done.returncode:
            why = " ".join(done.stderr.split()).rstrip(".")
            raise PointFailure(
                "skipped", f"pkg-config says: {why}. Install it, or set PKG_CONFIG_PATH."
            )
        answers.append(shlex.split(done.stdout))
    return LibraryOptions(answers[0], _with_run_paths(answers[1]))


def _with_run_paths(options: list[str]) -> list[str]:
    """A shared library must be found again when the program starts."""
    folders = [option[2:] for option in options if option.startswith("-L")]
    folders += [str(Path(each).parent) for each in options if re.fullmatch(r"/.*\.so[.\d]*", each)]
    paths = (("-Xlinker", "-rpath", "-Xlinker", folder) for folder in dict.fromkeys(folders))
    return [*options, *(word for words in paths for word in words)]


def _require_tool(name: str) -> str:
    if trace := current_trace():
        trace.add_program(name)
    if found := shutil.which(name):
        return str(Path(found).absolute())
    raise PointFailure("skipped", f"There is no program '{name}'. Install it, or put it on PATH.")


class _Copy:
    """A copy of the project, and of any files beside it that its build looks for."""

    def __init__(self, project: Path, folder: Path, here: Surroundings) -> None:
        self._top = project.parents[min(_ANCESTORS, len(project.parents)) - 1]
        self._folder, self._here, self._parts = folder, here, [project]
        self._results = here.work.parent.resolve()
        self.project = self._of(project)
        self.copied: Dependencies = {}
        """A change to any of these makes the copy stale, even if the build did not use the file."""

    def of_source(self, source: str) -> str:
        """A header must find the files that the build has generated beside it."""
        path = Path(source).parent.resolve() / Path(source).name
        is_copied = path.is_relative_to(self._top) and self._of(path).is_file()
        return str(self._of(path)) if is_copied else source

    def original(self, path: str) -> str:
        plain = Path(os.path.normpath(path))
        if not plain.is_relative_to(self._folder):
            return path
        original = self._top / plain.relative_to(self._folder)
        return str(original) if original.exists() else path

    def make(self) -> None:
        shutil.rmtree(self._folder, ignore_errors=True)
        for part in self._parts:
            self._of(part).parent.mkdir(parents=True, exist_ok=True)
            self._copy(part, self._of(part), ())

    def extend(self, trace: Trace) -> bool:
        """Returns whether the build has missed something that lies beside the project."""
        missed = set()
        for use in trace.uses():
            if use.stamp[0] or use.letter not in "rsx":
                continue
            if (original := self.original(use.path)) != use.path:
                path = Path(original)
                for part in (*reversed(path.parents), path):
                    if part.is_relative_to(self._top) and not self._of(part).exists():
                        missed.add(part)
                        break
        known = self._parts
        new = [p for p in missed if self._is_copied(p) and not any(map(p.is_relative_to, known))]
        self._parts = [*known, *new]
        return bool(new)

    def report(self, trace: Trace) -> None:
        """Tell the trace that what the build used in the copy stands for the user's files."""
        trace.add(self.copied, {})
        written, start = trace.written(), f"{self._folder}/"
        for use in trace.uses():
            path = os.path.normpath(use.path)
            if use.letter not in "rsxul" or not f"{path}/".startswith(start):
                continue
            original = str(self._top / path[len(start) :])
            mode, *_ = now = stamp_of(original)
            if use.letter == "l" and mode:
                trace.add_use("l", original, now)
            elif stat.S_ISDIR(use.stamp[0] or mode) or (path in written and not mode):
                continue
            elif not use.stamp[0] and not mode:
                trace.add_use("s", original, now)
            elif use.stamp[0] and mode and not (path in written and is_compiled(original)):
                # The stamp from the copy shows an edit that came after the copying.
                is_ours = path in written or use.stamp[2] == LONG_AGO
                trace.add_use("r", original, now if is_ours else use.stamp)

    def _of(self, path: Path) -> Path:
        return self._folder / path.relative_to(self._top)

    def _is_copied(self, path: Path) -> bool:
        """The user's own builds, our results and Python environments are not copied."""
        marks = (path / "CMakeCache.txt", path / "pyvenv.cfg")
        is_build = any(map(Path.exists, marks)) and not (path / "CMakeLists.txt").exists()
        return not (path.name in _NOT_COPIED or is_build or path.resolve() == self._results)

    def _note(self, kind: str, path: Path) -> None:
        here = self._here
        if here.key("file", str(path)) not in here.outputs():
            key = here.key(kind, str(path))
            self.copied[key] = here.state(key)

    def _copy(self, source: Path, target: Path, above: tuple[Path, ...]) -> None:
        """Links are followed, since a write through one would reach the user's file."""
        if source.is_dir() and source.resolve() not in above:
            self._note("listing", source)
            target.mkdir(exist_ok=True)
            for each in filter(self._is_copied, source.iterdir()):
                self._copy(each, target / each.name, (*above, source.resolve()))
        elif source.is_file() and os.access(source, os.R_OK):
            self._note("size", source)
            shutil.copy2(source, target)
            target.chmod(source.stat().st_mode | stat.S_IWUSR)
            if is_compiled(str(target)):  # It was compiled with other flags, so must look old.
                os.utime(target, ns=(LONG_AGO, LONG_AGO))


class _ProjectBuild:
    def __init__(self, recipe: Recipe, project: Project, builds: Path, runtime: Runtime) -> None:
        self._recipe, self._project, self._runtime = recipe, project, runtime
        names = {
            each: compiler_name(recipe.compiler or DEFAULT_COMPILER, each) for each in _COMPILERS
        }
        self._compilers = {each: found for each in names if (found := find_compiler(names[each]))}
        sources = recipe.variant.sources
        self._is_cpp = any(language_of(source, sources) == "c++" for source in sources)
        self._flags = {language: self._flags_for(language) for language in self._compilers}
        compilers = [compiler.identity for compiler in self._compilers.values()]
        key = digest(project.key, project.folder, compilers, self._flags, self._is_cpp)
        self._folder = builds.resolve() / digest(key, str(runtime.folder))
        self.copy = _Copy(
            Path(project.folder).resolve(), self._folder / "source", runtime.surroundings
        )
        self._log, self._commands = self._folder / "compiles", list[str]()
        self._printed = ""

    def usage(self) -> LibraryOptions:
        """Variants that call other functions of one library share its build."""
        return build_once(self._folder, LibraryOptions, self._build, self._runtime).result

    def _flags_for(self, language: str) -> list[str]:
        recipe, precision = self._recipe, self._recipe.precision
        extra = [flag for flag in recipe.variant.extra_flags if flag.startswith(_CHANGES_CODE)]
        flags = [*shlex.split(recipe.flags or ""), *extra, "-gdwarf-4"]
        flags += ["-fno-fast-math"] * recipe.is_reference
        if language != "c++":
            flags = [flag for flag in flags if not re.match(r"-std=\w+\+\+", flag)]
        macros: dict[str, object] = dict(recipe.tunables)
        if self._takes_precision():
            is_fortran = language == "fortran"
            macros["REAL_KIND" if is_fortran else "REAL"] = (
                TYPES[precision].itemsize if is_fortran else C_TYPES[precision]
            )
        return flags + [w for name, v in macros.items() for w in (f"-U{name}", f"-D{name}={v}")]

    def _takes_precision(self) -> bool:
        """Whether to define REAL.

        In a project that does not expect it, the name may mean something else.
        """
        variant = self._recipe.variant
        beside = {file for s in variant.sources for file in Path(s).parent.glob("*.h*")}
        asks = re.compile(rb"#\s*if.*\bREAL\b")
        return any(
            re.search(rb"\bREAL(_KIND)?\b", Path(source).read_bytes()) for source in variant.sources
        ) or any(asks.search(first_bytes(str(f), 2**20)) for f in beside if is_header(str(f)))

    def _build(self, trace: Trace) -> LibraryOptions:
        try:
            while True:
                self.copy.make()
                self._write_wrappers()
                try:
                    usage = self._cmake() if self._project.system == "cmake" else self._make()
                except PointFailure as failure:
                    if not self.copy.extend(trace):
                        said = failure.message.replace(str(self.copy.project), self._project.folder)
                        raise PointFailure(failure.status, said) from None
                else:
                    if not self.copy.extend(trace):
                        require_tunables_in_effect(self._recipe, self._printed, "project")
                        return usage
        finally:
            self.copy.report(trace)

    def _write_wrappers(self) -> None:
        for folder in (self._log, self._folder / "bin", self._folder / "build"):
            shutil.rmtree(folder, ignore_errors=True)
            folder.mkdir()
        self._commands.clear()
        for language, compiler in self._compilers.items():
            text = template("compiler.j2").render(
                language=language,
                log=shlex.quote(str(self._log)),
                path=shlex.quote(os.environ.get("PATH", os.defpath)),
                command=shlex.join(compiler.command),
                flags=shlex.join(self._flags[language]),
            )
            for name in _COMPILERS[language][1]:
                (wrapper := self._folder / "bin" / name).write_text(text)
                wrapper.chmod(0o755)

    @property
    def _chosen_compilers(self) -> dict[str, str]:
        """Builds pick their options by the compiler's name, so the wrapper's is of its family."""
        chosen: dict[str, str] = {}
        for language, compiler in self._compilers.items():
            variables, names = _COMPILERS[language]
            is_clang = "clang" in compiler.version and language != "fortran"
            name = names[0] if language == "fortran" else names[2 if is_clang else 1]
            chosen |= dict.fromkeys(variables, name)
        return chosen

    def _run(self, *words: str, cwd: Path | None = None, **more: str) -> None:
        path = f"{self._folder / 'bin'}{os.pathsep}{os.environ.get('PATH', os.defpath)}"
        env = self._chosen_compilers | {"PATH": path, "MAKEFLAGS": ""} | more
        (output := self._folder / "output.txt").write_text("")
        run_tool(list(words), env, str(cwd or self._folder), self._runtime, str(output))
        self._commands.append(shlex.join(words))
        self._printed += output.read_text(errors="replace")

    def _compiles(self) -> list[tuple[str, Path, list[str]]]:
        """The language, the folder and the arguments of each call that compiled a source."""
        calls = []
        for file in sorted(self._log.iterdir(), key=lambda each: int(each.name)):
            _, folder, *words = os.fsdecode(file.read_bytes()).split("\0")[:-1]
            for word in words:
                language = LANGUAGES.get(Path(word).suffix.lower())
                if language and not is_header(word) and "rooflab_user" not in word:
                    calls.append((language, Path(folder), words))
        return calls

    def _cmake(self) -> LibraryOptions:
        cmake, build, project = _require_tool("cmake"), self._folder / "build", self._project
        (query := build / ".cmake/api/v1/query").mkdir(parents=True)
        (query / "codemodel-v2").touch()
        settings = {
            "CMAKE_PROJECT_INCLUDE": SOURCES / "project.cmake",
            "CMAKE_BUILD_TYPE": "Release",
            **{f"CMAKE_{each}_FLAGS_RELEASE": "-DNDEBUG" for each in ("C", "CXX", "Fortran")},
            "CMAKE_EXPORT_NO_PACKAGE_REGISTRY": "ON",
            "ROOFLAB_TARGET": project.target,
            "ROOFLAB_LANGUAGE": "CXX" if self._is_cpp else "C",
            "ROOFLAB_SUFFIX": "cpp" if self._is_cpp else "c",
        }
        options = [f"-D{name}={value}" for name, value in settings.items()]
        options += ["-G", "Unix Makefiles" if shutil.which("make") else "Ninja"]
        try:
            self._run(
                *(cmake, "-S", str(self.copy.project), "-B", str(build), "--log-level=WARNING"),
                *("-Wno-dev", "--no-warn-unused-cli", *options, *project.options),
            )
        except PointFailure:
            if (listing := build / "rooflab-libraries.txt").exists():
                hint = suggestion(project.target, listing.read_text().split())
                why = f"The project has no library '{project.target}'. {hint}"
                raise PointFailure("build_failed", why) from None
            raise
        for file in self._log.iterdir():  # So far CMake has only tested the compilers.
            file.unlink()
        self._run(cmake, "--build", str(build), "--target", "rooflab_user", "-j", _jobs())
        if not any(self._log.iterdir()):
            raise _ignores_compiler()
        return self._ask_cmake(build)

    def _ask_cmake(self, build: Path) -> LibraryOptions:
        """The format is that of cmake-file-api(7)."""
        (reply,) = build.glob(".cmake/api/v1/reply/target-rooflab_user-*.json")
        user = json.loads(reply.read_bytes())
        group = user["compileGroups"][0]
        options = [f"-D{each['define']}" for each in group.get("defines", ())]
        for each in group.get("includes", ()):
            options += ["-isystem" if each.get("isSystem") else "-I", each["path"]]
        options += _words(group.get("compileCommandFragments", ()))
        fragments = user["link"].get("commandFragments", ())
        flags = _words(each for each in fragments if each["role"] == "flags")
        linked = [word for word in flags if re.match("-[lL]|-Wl,|-fopenmp|-pthread|-flto", word)]
        for word in _words(each for each in fragments if each["role"] != "flags"):
            linked.append(word if word.startswith("-") else str(build / word))
        return self._usage(list(_for_users(options, build)), linked)

    def _make(self) -> LibraryOptions:
        make, target = _require_tool("make"), self.copy.project / self._project.target
        settings = [f"{name}={value}" for name, value in self._chosen_compilers.items()]
        words = (make, *settings, *self._project.options)
        home = self._make_file(words, target)
        if not (compiles := self._compiles()):
            raise _ignores_compiler()
        each = [list(_for_users(arguments, folder)) for _, folder, arguments in compiles]
        # A definition that only some of the library's sources get is not one that a header needs.
        content = target.read_bytes()
        members = [
            own
            for own, (_, _, arguments) in zip(each, compiles, strict=True)
            if any(os.fsencode(f"{Path(word).stem}.o/") in content for word in arguments)
        ]
        shared = set.intersection(*map(set, members or each))
        options = [o for own in each for o in own if o in shared or not o.startswith("-D")]
        return self._usage(options, [str(target), *self._make_libraries(words, home)])

    def _make_file(self, words: Sequence[str], target: Path) -> Path:
        """Returns the folder of the Makefile that made it.

        If the top Makefile has no rule for `src/liba.a`, the one in `src` may have, or the file may
        come with the default goal.
        """
        target.unlink(missing_ok=True)
        top, said = self.copy.project, []
        goals = [
            (home, [str(target.relative_to(home))]) for home in dict.fromkeys((top, target.parent))
        ]
        for home, goal in (*goals, (top, ["--keep-going"])):
            # Not every Makefile is safe with several jobs, and with one its error comes last.
            for jobs in dict.fromkeys((_jobs(), "1")):
                try:
                    self._run(*words, "-j", jobs, *goal, cwd=home)
                    break
                except PointFailure as failure:
                    said.append(failure.message)
            else:
                if self._compiles() and (home, goal) in goals:
                    raise PointFailure("build_failed", said[-1])
            if target.is_file():
                return home
        why = (
            f"After running make, there is no file '{self._project.target}'. Set 'target' to the "
            "library's file."
        )
        raise PointFailure("build_failed", " ".join([why, *said[-1:]]))

    def _make_libraries(self, words: Sequence[str], home: Path) -> list[str]:
        """A Makefile may name libraries for its tests too, which need not be installed."""
        answer, extra = self._folder / "libraries.txt", self._folder / "project.mk"
        shutil.copyfile(SOURCES / "project.mk", extra)
        env = {"MAKEFILES": os.path.relpath(extra, home), "ROOFLAB_ANSWER": str(answer)}
        try:
            self._run(*words, "rooflab-libraries", cwd=home, **env)
            self._commands.pop()
            named = shlex.split(answer.read_text())
        except (PointFailure, OSError, ValueError):
            return []
        folders = [option for option in _absolute(named, home) if option.startswith("-L")]
        compiler = next(iter(self._compilers.values())).command
        test = [*compiler, "-shared", "-o", str(self._folder / "test.so"), *folders]
        libraries = [
            word
            for word in dict.fromkeys(named)
            if word.startswith("-l")
            and not subprocess.run(traced([*test, word]), capture_output=True).returncode
        ]
        return [*folders, *libraries]

    def _usage(self, options: list[str], linked: list[str]) -> LibraryOptions:
        modules = {file.parent for file in self._folder.rglob("*.mod")}
        options = list(dict.fromkeys([*options, *(f"-I{folder}" for folder in sorted(modules))]))
        compiles = self._compiles()
        threads = {w for *_, words in compiles for w in words if w in ("-fopenmp", "-pthread")}
        languages = sorted({language for language, _, _ in compiles})
        linked = _with_run_paths([*linked, *sorted(threads)])
        return LibraryOptions(options, linked, languages, list(self._commands))


def _for_users(words: Sequence[str], folder: Path) -> Iterator[str]:
    """The options that a header may depend on. Warnings and optimisation are the project's own."""
    for option in _absolute(words, folder):
        if option.startswith(_TAKES_PATH[:-1]) or _FOR_USERS.fullmatch(option):
            yield option


def _absolute(words: Sequence[str], folder: Path) -> Iterator[str]:
    """Each option joined with its value, and with a path that is right in any folder."""
    left = iter(words)
    for word in left:
        word += next(left, "") if word in (*_TAKES_PATH, "-D") else ""
        start = next((each for each in _TAKES_PATH if word.startswith(each)), None)
        yield start + os.path.normpath(folder / word[len(start) :]) if start else word


def _words(fragments: Iterable[dict[str, Any]]) -> list[str]:
    return [word for each in fragments for word in shlex.split(each["fragment"])]


def _jobs() -> str:
    return str(len(os.sched_getaffinity(0)))


def _ignores_compiler() -> PointFailure:
    return PointFailure(
        "build_failed",
        "The project compiled nothing with the compiler that it was given, so 'compiler' and "
        "'flags' would have no effect. Let it take its compiler from CC, CXX or FC.",
    )
