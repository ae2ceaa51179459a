"""The fixed programs that every build and every run needs: harness, supervisor and tracer."""

import shutil
import tempfile
import time
from dataclasses import dataclass, field
from functools import cache, cached_property
from pathlib import Path

from rooflab.backends.dependencies import Surroundings
from rooflab.core.digest import code_digest, digest
from rooflab.core.workspace import PACKAGE
from rooflab.toolchain.compilers import compile_own, system_compiler

SOURCES = Path(__file__).parent / "harness"
_PARTS = (
    "main",
    "arrays",
    "check",
    "guard",
    "crash",
    "timing",
    "workload",
    "observe",
    "symptoms",
    "last",
)
_PRELOAD = str(SOURCES / "preload.c")
HARNESS_METHOD = 4
"""Raise this when a change to the harness or to a shim could change a stored result."""


@dataclass(frozen=True)
class Runtime:
    folder: Path
    not_before: float = 0
    """Builds older than this are made again."""
    started: float = field(default_factory=time.time)

    @property
    def objects(self) -> list[str]:
        return [str(self.folder / f"{part}.o") for part in _PARTS]

    @property
    def library(self) -> str:
        return str(self.folder / "harness.so")

    @property
    def disturber(self) -> str:
        return str(self.folder / "disturb.so")

    @property
    def supervisor(self) -> str:
        return str(self.folder / "supervisor")

    @property
    def tracer(self) -> str:
        return str(self.folder / "tracer")

    @property
    def watcher(self) -> str:
        return str(self.folder / "watcher")

    @cached_property
    def surroundings(self) -> Surroundings:
        return Surroundings(self.folder.parents[1])

    @cached_property
    def own_folders(self) -> tuple[str, ...]:
        """rooflab's own folders.

        Their files are not dependencies, since `_METHOD` numbers cover them.
        """
        code = (path for path in PACKAGE.iterdir() if path.name != "shipped")
        folders = (self.surroundings.work, self.folder.parent, *code)
        return tuple({f"{form}/" for folder in folders for form in (folder, folder.resolve())})


@cache
def harness_identity() -> str:
    """Programs are built again when our own code changes. Their records stay valid."""
    return code_digest(SOURCES.parent)


def prepare_runtime(work: Path, not_before: float = 0) -> Runtime:
    """Build once for each workspace and compiler. Jobs that race to do so all succeed."""
    name = digest(harness_identity(), system_compiler().identity)
    runtime = Runtime(work.absolute() / "runtime" / name, not_before)
    if not runtime.folder.is_dir():
        runtime.folder.parent.mkdir(parents=True, exist_ok=True)
        draft = Path(tempfile.mkdtemp(dir=runtime.folder.parent))
        try:
            compile_own(["-O2", "-fPIC", "-c", *(f"{SOURCES / part}.c" for part in _PARTS)], draft)
            compile_own(["-shared", "-o", "harness.so", *(f"{part}.o" for part in _PARTS)], draft)
            for program in ("supervisor", "tracer", "watcher"):
                compile_own(["-O1", "-o", program, f"{SOURCES / program}.c"], draft)
            compile_own(["-O1", "-fPIC", "-shared", "-o", "preload.so", _PRELOAD], draft)
            shutil.copyfile(SOURCES / "python_hooks.py", draft / "python_hooks.py")
            disturb = [str(SOURCES / "disturb.c"), "-fno-builtin", "-pthread", "-ldl", "-lm"]
            compile_own(["-O1", "-fPIC", "-shared", "-o", "disturb.so", *disturb], draft)
            draft.rename(runtime.folder)
        except OSError:
            if not runtime.folder.is_dir():
                raise
        finally:
            shutil.rmtree(draft, ignore_errors=True)
    return runtime
