"""Finds what a source file needs in order to build: folders of headers, other files and flags.

Each remedy answers one complaint of the compiler or the linker.
"""

import itertools
import os
import re
import subprocess
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

from rooflab.core.errors import Location, RooflabError, suggestion
from rooflab.core.workspace import PACKAGE
from rooflab.spec.axes import DEFAULT_COMPILER
from rooflab.spec.document import source_text
from rooflab.spec.languages import LANGUAGES, defines, is_header, language_of
from rooflab.toolchain import fortran_signatures
from rooflab.toolchain.compilers import Compiler, compiler_name, find_compiler
from rooflab.toolchain.signature import Signature

MOST_REMEDIES = 30
_LEVELS_UP, _MOST_FILES = 4, 20_000
_MISSING_HEADER = re.compile(r"fatal error: (?:(.+): No such file|'(.+)' file not found)")
_MISSING_MODULE = re.compile(r"[Mm]odule file \W(\w+)\.s?mod")
_MISSING_SYMBOL = re.compile(r"undefined reference to \W(?:\w+::)*(\w+)")


@dataclass
class Needs:
    file: Path
    flags: list[str]
    sources: list[Path] = field(default_factory=list)
    libraries: list[str] = field(default_factory=list)

    def __post_init__(self) -> None:
        self.sources.append(self.file)
        self.language = language_of(str(self.file))
        if re.search(r"(?i)^\s*(#\s*pragma omp|[!c]\$omp)", source_text(self.file), re.M):
            self._add_flag("-fopenmp")

    @cached_property
    def _compiler(self) -> Compiler:
        name = compiler_name(DEFAULT_COMPILER, self.language)
        if not (compiler := find_compiler(name)):
            raise RooflabError(f"there is no compiler '{name}'. Install it, or put it on PATH.")
        return compiler

    def signatures(self, function: str) -> list[Signature]:
        with tempfile.TemporaryDirectory() as folder:
            printed = self._compile(folder)
            if self.language == "fortran":
                every = fortran_signatures.procedures(printed, self.file.name)
                found, known = fortran_signatures.named(every, function), [e.name for e in every]
            else:
                from rooflab.toolchain.c_signatures import ParsedSource

                options = [*self._options(folder), "-include", str(self.file)]
                source = ParsedSource(
                    self._compiler, self.language, options, folder, [function], True
                )
                found, known = source.signatures(function), source.function_names(str(self.file))
        if not found:
            raise Location(str(self.file)).error(
                f"there is no function '{function}'. {suggestion(function, known)}"
            )
        return found

    def _options(self, folder: str) -> list[str]:
        if self.language == "fortran":
            return ["-march=native", "-cpp", "-DREAL_KIND=8", "-J", folder, *self.flags]
        return ["-march=native", "-DREAL=double", f"-I{PACKAGE}/backends/include", *self.flags]

    def _compile(self, folder: str) -> str:
        for _ in range(MOST_REMEDIES):
            files = ["-x", self.language, "-include", str(self.file), os.devnull]
            if self.language == "fortran":
                files = [fortran_signatures.DUMP_OPTION, *map(str, self.sources)]
            done = subprocess.run(
                [*self._compiler.command, *self._options(folder), "-w", "-fsyntax-only", *files],
                stdin=subprocess.DEVNULL,
                capture_output=True,
                text=True,
                errors="replace",
                env=os.environ | {"LC_ALL": "C"},
            )
            if not done.returncode:
                return done.stdout
            if not self.remedy(done.stderr):
                break
        raise Location(str(self.file)).error(
            "the file does not compile. Give the flags that it needs with --flags, such as "
            f"--flags='-Iinclude -DN=100'. The compiler says:\n{done.stderr.strip()[:1500]}"
        )

    def remedy(self, complaint: str) -> bool:
        """Looks for what the compiler's message asks for. Returns whether it found anything new."""
        if header := _MISSING_HEADER.search(complaint):
            name = header[1] or header[2]
            files = itertools.chain(self._nearby, Path("/usr/include").glob(f"*/{name}"))
            folders = (
                str(f).removesuffix(f"/{name}") for f in files if str(f).endswith(f"/{name}")
            )
            return self._add_flag(next((f"-I{folder}" for folder in folders), ""))
        if module := _MISSING_MODULE.search(complaint):
            pattern = re.compile(rf"(?im)^\s*module\s+{module[1]}\b")
            found = next((f for f in self._code() if pattern.search(source_text(f))), None)
            if found is None or self.sources[0] == found:
                return False
            self.sources[:] = [found, *(each for each in self.sources if each != found)]
            return True
        if symbols := dict.fromkeys(_MISSING_SYMBOL.findall(complaint)):
            return self._add_definitions(list(symbols)) or self._add_library()
        if (
            re.search(r"\bREAL\b", complaint)
            and self.language != "fortran"
            and self._add_flag("-UREAL")
        ):
            return True  # The source has a type of that name.
        is_newer = self.language == "c++" and re.search(
            r"(?i)c\+\+2[0a]|\bspan\b|concept", complaint
        )
        return bool(is_newer) and self._add_flag("-std=c++20")

    def _add_flag(self, flag: str) -> bool:
        is_new = bool(flag) and flag not in self.flags
        self.flags += [flag] * is_new
        return is_new

    def _add_definitions(self, symbols: list[str]) -> bool:
        count = len(self.sources)
        for symbol in symbols:
            name = symbol.removesuffix("_") if self.language == "fortran" else symbol
            files = sorted(self._code(), key=lambda file: file.stem not in (name, self.file.stem))
            found = next((file for file in files if defines(str(file), [name])), None)
            self.sources += [found] if found and found not in self.sources else []
        return len(self.sources) > count

    def _add_library(self) -> bool:
        """Adds a library that is named like an included header, as fftw3 is."""
        headers = re.findall(r"#\s*include\s*<(\w+)\.h>", source_text(self.file))
        for name in [self.file.stem, *headers]:
            for library in {"cblas": ["openblas", "blas"]}.get(name, [name]):
                asked = [*self._compiler.command, f"-print-file-name=lib{library}.so"]
                is_there = subprocess.run(asked, capture_output=True).stdout.startswith(b"/")
                if is_there and library not in self.libraries:
                    self.libraries.append(library)
                    return True
        return False

    def _code(self) -> Iterator[Path]:
        for file in self._nearby:
            language = LANGUAGES.get(file.suffix.lower())
            is_akin = language and (language == "fortran") == (self.language == "fortran")
            if is_akin and not is_header(str(file)):
                yield file

    @cached_property
    def _nearby(self) -> list[Path]:
        """The files of the project around the source, the nearest first."""
        found: dict[Path, None] = {}
        for folder in self.file.parents[:_LEVELS_UP]:
            if found and (len(folder.parts) <= 2 or folder == Path.home()):
                break
            found |= dict.fromkeys(itertools.islice(_files(folder), _MOST_FILES))
            if any(folder.glob(".git")) or any(folder.glob("LICENSE*")):
                break
        return list(found)


def _files(top: Path) -> Iterator[Path]:
    for folder, inner, names in os.walk(top):
        inner[:] = sorted(name for name in inner if name[0] != "." and name != "results")
        yield from filter(Path.is_file, (Path(folder, name) for name in sorted(names)))
