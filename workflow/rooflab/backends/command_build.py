"""Run a command's own build, and keep apart the programs of variants that build into one folder."""

import os
import shutil
import stat
from collections.abc import Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager, suppress
from pathlib import Path

from rooflab.backends import process
from rooflab.backends.dependencies import MISSING, stamp_of
from rooflab.backends.kept import build_once
from rooflab.backends.runtime import Runtime
from rooflab.backends.tracing import Trace, current_trace, first_bytes
from rooflab.core.digest import digest
from rooflab.core.errors import PointFailure
from rooflab.core.locks import locked

_LIMITS = process.Limits(seconds=600, bytes=2**62)
_COMPILED = (b"\x7fELF", b"!<arch>", b"!<thin>", b"BC\xc0\xde")
_INTERMEDIATE = (".o", ".a", ".d", ".mod", ".gch", ".pch")
LONG_AGO = 10**9
"""One second after 1970 began, in nanoseconds. For make, a time of 0 means a missing file."""


def run_build(
    words: list[str], env: dict[str, str], home: str, program: str, folder: Path, runtime: Runtime
) -> dict[str, str]:
    """Returns the files that it left outside `folder`, each with the path of our copy."""
    is_shared = not any(str(folder) in text for text in (*words, *env.values()))
    if is_shared:  # Variants with the same build need it only once.
        folder = folder.with_name(digest(words, env, home, str(runtime.folder)))

    def build(trace: Trace) -> dict[str, str]:
        with _build_lock(runtime):
            _build_anew(words, env, home, program, trace)
            return _copy_products(trace, program, folder)

    if not is_shared:
        trace = current_trace()
        assert trace is not None
        return build(trace)
    placed = build_once(folder, dict[str, str], build, runtime).result
    with in_place(placed, runtime):
        return placed


def run_tool(
    words: list[str], env: Mapping[str, str], home: str, runtime: Runtime, log: str = ""
) -> None:
    with process.ProcessSupervisor(runtime) as supervisor:
        finished = supervisor.run(words, _LIMITS, {**os.environ, **env}, home, log=log)
    if finished.ending == "timeout":
        raise PointFailure(
            "build_failed", f"The build took longer than the limit of {_LIMITS.seconds} s."
        )
    if not finished.succeeded:
        process.require_disk_space(finished.output, home)
        why = finished.output.strip() or f"{Path(words[0]).name} failed, and printed nothing."
        raise PointFailure("build_failed", why)


@contextmanager
def in_place(placed: Mapping[str, str], runtime: Runtime) -> Iterator[None]:
    """Within this context, the files are as this build left them, even if another build has run.

    A text file that none of our builds wrote is a user's edit, and is never overwritten.
    """
    here = runtime.surroundings
    programs = [path for path, copy in placed.items() if is_compiled(copy)]
    with _build_lock(runtime):
        for path, copy in placed.items():
            if here.content(path) != here.content(copy) and (
                path in programs or here.state(here.key("product", path)) == MISSING
            ):
                Path(path).parent.mkdir(parents=True, exist_ok=True)
                Path(shutil.copy2(copy, f"{path}.rooflab")).replace(path)
        yield
        for path in programs:
            if here.content(path) != here.content(placed[path]):
                raise PointFailure(
                    "crashed",
                    f"Another job rebuilt {path} while it was running. Write the program into the "
                    f'folder "{{build}}", which is different for each build.',
                )


def _build_lock(runtime: Runtime) -> AbstractContextManager[bool]:
    """Two runs of make in one folder would spoil each other's files."""
    return locked(runtime.folder.parents[1] / "commands.lock")


def _build_anew(
    words: list[str], env: dict[str, str], home: str, program: str, trace: Trace
) -> None:
    """Runs the build, and makes sure that it reuses no stale product.

    Make does not notice other flags, or a header that its rules do not name. So if the build has
    accepted the products of an earlier one, it runs again with their time stamps set back. If it
    asks only whether such a file exists, it runs once more without that file.
    """
    run_tool(words, env, home, trace.runtime)
    if not (accepted := _accepted_products(trace, program) | _unseen(trace, program, home)):
        return
    times = {path: stamp_of(path)[2] for path in accepted}
    try:
        for path in accepted:
            with suppress(OSError):
                os.utime(path, ns=(LONG_AGO, LONG_AGO))
        run_tool(words, env, home, trace.runtime)
    finally:
        for path, modified in times.items():
            if stamp_of(path)[2] == LONG_AGO:
                os.utime(path, ns=(modified, modified))
    here, opened = (
        trace.runtime.surroundings,
        {u.path for u in trace.own_uses() if u.letter in "rx"},
    )
    unread = [
        path
        for path in _accepted_products(trace, program) - opened
        if here.is_as_built(path) and "new" in here.outputs()[here.key("file", path)]
    ]
    for path in unread:
        Path(path).unlink()
    if unread:
        run_tool(words, env, home, trace.runtime)


def _accepted_products(trace: Trace, program: str) -> set[str]:
    """Files that some build has made, and that this one has looked at and left as they were."""
    here, uses = trace.runtime.surroundings, trace.own_uses()
    folders = tuple(f"{folder}/" for folder in trace.logged("E"))
    tools = {use.path for use in uses if use.letter == "x"}
    seen = {use.path for use in uses if use.letter == "s" and stat.S_ISREG(use.stamp[0])}
    return {
        path
        for path in seen - trace.written()
        if path == program
        or (here.key("file", path) in here.outputs() and here.is_as_built(path))
        or (path.startswith(folders) and path not in tools and is_compiled(path))
    }


def _unseen(trace: Trace, program: str, home: str) -> set[str]:
    """What a build may have accepted, if it could not be observed."""
    if not trace.logged("!"):
        return set()
    files = (program, *map(str, Path(home).rglob("*.o")))
    return {f for f in files if is_compiled(f) and not f.startswith(trace.runtime.own_folders)}


def _copy_products(trace: Trace, program: str, folder: Path) -> dict[str, str]:
    here, uses, written = trace.runtime.surroundings, trace.own_uses(), trace.written()
    made = {use.path for use in uses if use.letter in "wu"} & written
    made |= {use.path for use in uses if use.letter == "a" and _is_program(use.path)}
    made |= {program} if trace.logged("!") and is_compiled(program) else set()
    made = {p for p in made if stat.S_ISREG(stamp_of(p)[0]) and not p.startswith(f"{folder}/")}
    here.note_outputs((path, here.content(path)) for path in made)
    placed = {}
    for number, path in enumerate(sorted(p for p in made if not p.endswith(_INTERMEDIATE))):
        placed[path] = shutil.copy2(path, str(folder / f"product-{number}"))
    # A file of the user's that the build edits in place, as with `sed -i`, is an ingredient too.
    first = {use.path: use for use in reversed(uses) if use.letter != "s"}
    edited = {
        here.key("file", path): here.content(path)
        for path in placed
        if path in first
        and first[path].letter in "ru"
        and first[path].stamp[0]
        and "new" not in here.outputs()[here.key("file", path)]
        and not _is_program(path)
    }
    trace.add({here.key("product", path): MISSING for path in placed}, edited)
    return placed


def is_compiled(path: str) -> bool:
    return first_bytes(path).startswith(_COMPILED)


def _is_program(path: str) -> bool:
    return first_bytes(path).startswith((b"#!", *_COMPILED))
