"""A folder that is built once, and again only when something that its build used has changed."""

import shutil
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Generic, TypeVar

from rooflab.backends.dependencies import UNKNOWN, Dependencies
from rooflab.backends.runtime import Runtime
from rooflab.backends.tracing import Trace, current_trace, tracing
from rooflab.core.files import read_cached, write_json
from rooflab.core.locks import locked

T = TypeVar("T")


@dataclass(frozen=True)
class Kept(Generic[T]):
    created: float
    result: T
    dependencies: Dependencies
    ingredients: Dependencies
    """The dependencies that went into the result. The others only tell when to build again."""


def build_once(
    folder: Path,
    kind: type[T],
    build: Callable[[Trace], T],
    runtime: Runtime,
    is_whole: Callable[[T], bool] = lambda _: True,
) -> Kept[T]:
    """If `build` raises, nothing is kept. A build that is in progress inherits the dependencies."""
    outer, trace = current_trace(), Trace(runtime, is_build=True)
    with locked(folder.with_suffix(".lock")):  # Two experiments may want the same build.
        kept: Kept[T] | None = read_cached(folder / "build.json", Kept[kind])  # type: ignore[valid-type]
        if not (kept and _holds(kept, runtime) and is_whole(kept.result)):
            shutil.rmtree(folder, ignore_errors=True)
            folder.mkdir()
            try:
                with tracing(trace):
                    result = build(trace)
            except Exception:
                if outer:
                    outer.add(trace.dependencies(), {})
                raise
            found = trace.dependencies()
            kept = Kept(time.time(), result, found, trace.ingredients(found))
            write_json(folder / "build.json", kept)
    assert kept is not None
    if outer:
        outer.add(kept.dependencies, kept.ingredients)
    return kept


def _holds(kept: Kept[T], runtime: Runtime) -> bool:
    """Whether a build is still valid. One that could not be traced is valid for one run only."""
    if kept.created < runtime.not_before:
        return False
    is_of_this_run = kept.created >= runtime.started
    known = {k: v for k, v in kept.dependencies.items() if v != UNKNOWN or not is_of_this_run}
    return runtime.surroundings.hold(known)
