"""Find and store the records of a plan's points.

A record's file name starts with a key, which is a digest of everything that is known before the
point runs. The digests of the dependencies that were observed during its check follow. A record is
used only while all those dependencies are unchanged.
"""

import logging
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import TypeVar

from rooflab.backends.builds import backend_of
from rooflab.backends.dependencies import UNKNOWN, Dependencies, Surroundings, merge
from rooflab.backends.environment import inherited_settings
from rooflab.backends.gpu_errors import OUT_OF_GPU_MEMORY
from rooflab.backends.revisions import own_files
from rooflab.core.digest import contents_digest, digest, file_digests
from rooflab.core.errors import changed_during_run
from rooflab.core.files import read_cached, write_json
from rooflab.core.point import Point
from rooflab.engine.building import Builds
from rooflab.engine.plan import Plan
from rooflab.spec.objects import Kernel
from rooflab.store.checks import Check
from rooflab.store.counts import Counts, Profile
from rooflab.store.store import REPLACED, Store, add_record, look_up, write_record
from rooflab.store.symptoms import Symptoms
from rooflab.store.timings import Timing

PointRecord = TypeVar("PointRecord", Check, Timing)

_CHECK_METHOD = 2
"""Raise this when a change to the checker could change a verdict."""
_INPUTS_METHOD = 2
"""Raise this when a change to `inputs.py` or `timing.py` makes earlier times incomparable."""
_NONE = digest({})
_log = logging.getLogger(__name__)


def input_files(kernel: Kernel) -> list[str]:
    files = [
        a.init.file for a in kernel.arguments if a.init and a.init.file and not a.init.parameter
    ]
    return [*files, *(kernel.inputs.files if kernel.inputs else ())]


def swept_files(kernel: Kernel, point: Point) -> list[str]:
    """The input files that a parameter names."""
    return [a.init.path(point.parameters) for a in kernel.arguments if a.init and a.init.parameter]


def reference_files(kernel: Kernel) -> list[str]:
    return list(kernel.reference.files if kernel.reference else ())


def _require_unchanged(files: dict[str, str]) -> None:
    """A record made from an edited file must not be stored under the key of the old one."""
    for path, now in file_digests(files).items():
        if now != files[path]:
            raise changed_during_run(path)


class Records:
    def __init__(self, store: Store, plan: Plan, builds: Builds, here: Surroundings) -> None:
        self._store, self._plan, self._builds, self._here = store, plan, builds, here
        self.checks: dict[Point, Check] = {}
        """The checks that this run has made, or has found in the store."""
        self._this_run = f"only in the run of {plan.started}"
        self._dependencies: dict[str, Dependencies | None] = {_NONE: {}}
        self._by_kind: dict[tuple[str, str], Dependencies] = {}
        self._holding: dict[str, bool] = {}
        self._names: dict[str, dict[str, set[str]]] = {}
        self._used: set[str] = set()
        self.has_timing_failure = False
        self._environment = inherited_settings()
        kernels = plan.request.experiment.kernels.values()
        self._inputs = {
            k.name: digest([a.key for a in k.arguments], k.returns, contents_digest(input_files(k)))
            for k in kernels
        }
        self._file_digest = cache(lambda file: contents_digest([file]))
        self._references = {k.name: contents_digest(reference_files(k)) for k in kernels}
        self._context = {kernel.name: _names_used(kernel) for kernel in kernels}
        self._python_files = {
            k.name: file_digests(
                f for f in input_files(k) + reference_files(k) if f.endswith(".py")
            )
            for k in kernels
        }

    def recall(self, path: Path, kind: type[PointRecord]) -> PointRecord | None:
        """Returns a stored record, if it is still valid.

        A failure is valid only under the time and memory limits that it happened under. Timed
        processes are not traced, so their failures are valid only in the run that saw them.
        """
        record = look_up(path, kind, self._plan.request.not_before)
        failure = record.failure if isinstance(record, Timing) else record
        if failure and OUT_OF_GPU_MEMORY in failure.message:
            return None
        if record and _failed_while_timed(record) and record.created < self._plan.started:
            return None
        return record if record and record.limits in (None, self._plan.asked_limits) else None

    def recall_check(self, point: Point) -> Check | None:
        return self.checks.get(point) or self._newest("checks", self._check_key(point), Check)[1]

    def adopt(self, checks: Iterable[tuple[Point, Check]]) -> None:
        """Takes over the checks of an earlier job, which may have had other variables."""
        self.checks.update(
            (point, check) for point, check in checks if all(map(self._holds, check.dependencies))
        )

    def recall_too_slow(self, point: Point, limit: float) -> Check | None:
        found = self._newest("checks", digest(self._check_key(point), "too slow"), Check)[1]
        return found if found and (found.slower_than or 0) >= limit else None

    def keep_check(self, point: Point, check: Check, observed: Sequence[Dependencies]) -> Check:
        """`observed` are the dependencies of its processes, its inputs and its reference."""
        names = tuple(map(self._keep_dependencies, observed))
        check = replace(check, origin=self._plan.origin, dependencies=names)
        key = self._check_key(point)
        key = digest(key, "too slow") if check.slower_than else key
        self.keep(point, self._path("checks", key, names), check)
        return check

    def files_read(self, point: Point) -> str:
        """A digest of the files that the point's check read, whichever revision they came from."""
        names, revision = self.checks[point].dependencies, self._plan.recipe(point).variant.revision
        found = self._load(names[0]) if names else None
        return digest(
            own_files({"unobserved:": ""} if found is None else found, self._here, revision)
        )

    def dependencies(self) -> Dependencies:
        """The dependencies of all the builds and records that this run has used."""
        found = dict(self._builds.dependencies)
        for name in self._used.union(*(check.dependencies for check in self.checks.values())):
            stored = (self._load(name) or {}).items()
            merge(found, {k: UNKNOWN if v == self._this_run else v for k, v in stored})
        return found

    def keep(
        self,
        point: Point,
        path: Path,
        record: Check | Timing | Counts | Profile | Symptoms,
        extends: bool = False,
    ) -> None:
        """Stores a record. With `extends`, it includes the stored record and overwrites it."""
        _require_unchanged(self._python_files[point.kernel])
        for recipe in (self._plan.compared(point) or self._plan).recipes(point):
            _require_unchanged(self._builds.of(recipe).files)
        self.has_timing_failure |= _failed_while_timed(record)
        key, *names = path.stem.split("-")
        for name in self.checks[point].dependencies if point in self.checks else names:
            for rewritten, origin in self._of_kind(name, "rewritten:").items():
                self._here.note_rewritten(self._here.path(rewritten) or "", origin)
        if changed := next(filter(None, map(self._changed_file, names)), None):
            _log.warning(
                "%s changed during the run, so a point that used it was not stored. The next run "
                "will measure that point again.",
                changed,
            )
            return
        (write_record if extends else add_record)(path, record)
        self._stored_names(path.parent.name)[key].add(path.stem)

    def problem(self, point: Point) -> str:
        """A digest that is equal for points with equal inputs and equal right answers."""
        scope = point.scope(self._plan.machine.scope)
        used = self._context[point.kernel]
        values = {
            k: v for k, v in scope.items() if used is None or k in used or k in point.parameters
        }
        return digest(
            point.kernel,
            self._inputs[point.kernel],
            *map(self._file_digest, swept_files(self._plan.kernel(point), point)),
            point.precision,
            sorted(values.items()),
            _INPUTS_METHOD,
        )

    def _check_key(self, point: Point) -> str:
        plan, variant = self._plan.compared(point) or self._plan, self._plan.variant(point)
        tolerance, reference = variant.tolerance, None
        if recipe := plan.reference_recipe(point):
            alone = plan.reference_point(point)
            run = backend_of(recipe.variant).identify_run(recipe, alone, plan.scope(alone))
            reference = self._builds.of(recipe).identity, alone.variant, recipe.variant.env, run
        return digest(
            self._execution(point),
            (self._references[point.kernel], reference),
            (variant.accumulate, tolerance and (tolerance.rtol, tolerance.atol)),
            (variant.flops and variant.flops.text, plan.request.experiment.check),
            (_CHECK_METHOD, plan is self._plan),
        )

    def timing_path(self, point: Point, is_partial: bool = False) -> Path:
        """A partial timing has a key of its own, so that a full sweep never takes it as done."""
        return self._timing_path(point, is_partial)

    def replaced_timings(self, path: Path) -> list[Timing]:
        """The timings that had this path before they were measured again."""
        folder = path.parent / REPLACED
        names = self._stored_names(f"timings/{REPLACED}")[path.stem.partition("-")[0]]
        paths = (folder / f"{name}.json" for name in names if name.startswith(f"{path.stem}-"))
        return [timing for each in paths if (timing := self.recall(each, Timing))]

    def race_paths(self, points: Sequence[Point], name: str) -> dict[Point, Path]:
        race = digest(name, [self._execution(point) for point in points])
        return {point: self._timing_path(point, race) for point in points}

    def _timing_path(self, point: Point, occasion: object) -> Path:
        policy = self._plan.policy
        verdicts = policy.threshold, policy.comparisons, policy.is_uncertainty_given
        key = digest(self._timing(point), occasion, not policy.repetitions and verdicts)
        return self._newest("timings", key, Timing)[0] or self._new_path(point, "timings", key)

    def collected_path(self, point: Point, folder: str, means: object) -> Path:
        key = digest(self._timing(point), means, self._plan.policy.timeout)
        return self._new_path(point, folder, key)

    def _new_path(self, point: Point, folder: str, key: str) -> Path:
        """The path of a timing or a count, which has the check's dependencies except the
        reference's."""
        check = self.recall_check(point)
        if check and check.dependencies:
            return self._path(folder, key, check.dependencies[:2])
        return self._path(folder, key, [self._keep_dependencies({"unobserved:": UNKNOWN})])

    def _path(self, folder: str, key: str, names: Sequence[str]) -> Path:
        return self._store.record_path(self._plan.name, folder, "-".join((key, *names)))

    def _newest(
        self, folder: str, key: str, kind: type[PointRecord]
    ) -> tuple[Path, PointRecord] | tuple[None, None]:
        """The newest record with this key whose dependencies are unchanged, and its path."""
        found = []
        for stem in self._stored_names(folder)[key]:
            _, *names = stem.split("-")
            if names and all(map(self._holds, names)):
                path = self._path(folder, key, names)
                if record := self.recall(path, kind):
                    found.append((path, record))
        if not found:
            return None, None
        path, record = max(found, key=lambda each: each[1].created)
        self._used.update(path.stem.split("-")[1:])
        return path, record

    def _stored_names(self, folder: str) -> dict[str, set[str]]:
        if folder not in self._names:
            self._names[folder] = defaultdict(set)
            for path in (self._store.folder(self._plan.name) / folder).glob("*.json"):
                self._names[folder][path.stem.partition("-")[0]].add(path.stem)
        return self._names[folder]

    def _keep_dependencies(self, found: Dependencies) -> str:
        """Stores dependencies once under their digest, since most points of a variant share
        them."""
        if UNKNOWN in found.values():
            found = {k: self._this_run if v == UNKNOWN else v for k, v in found.items()}
        name = digest(found)
        if self._load(name) is None:
            write_json(self._store.record_path(self._plan.name, "dependencies", name), found)
            self._dependencies[name] = found
        self._holding[name] = True
        return name

    def _load(self, name: str) -> Dependencies | None:
        if name not in self._dependencies:
            path = self._store.record_path(self._plan.name, "dependencies", name)
            found = read_cached(path, dict[str, str])
            self._dependencies[name] = found if digest(found) == name else None
        return self._dependencies[name]

    def _holds(self, name: str) -> bool:
        if name not in self._holding:
            found = self._load(name)
            self._holding[name] = found is not None and self._here.hold(
                {key: state for key, state in found.items() if state != self._this_run}
            )
        return self._holding[name]

    def _changed_file(self, name: str) -> str | None:
        watched = self._of_kind(name, "file:") | self._of_kind(name, "listener:")
        changed = (key for key, state in watched.items() if self._here.state(key) != state)
        names = (self._here.path(key) or f"Port {key.partition(':')[2]}" for key in changed)
        return next(names, None)

    def _of_kind(self, name: str, kind: str) -> Dependencies:
        """The dependencies of this kind that are the user's own files, and not installed ones."""
        if (name, kind) not in self._by_kind:
            self._by_kind[name, kind] = {
                key: state
                for key, state in (self._load(name) or {}).items()
                if key.startswith(kind)
                and not state.startswith(("folder", self._this_run))
                and not self._here.is_installed(self._here.path(key) or "")
            }
        return self._by_kind[name, kind]

    def _timing(self, point: Point) -> object:
        policy = self._plan.policy
        stopping = policy.repetitions or (policy.uncertainty, policy.budget)
        return self._execution(point), point.cache, stopping

    def _execution(self, point: Point) -> object:
        """What decides how the point runs.

        It includes the variant's name, so that two variants with the same code get separate
        records.
        """
        recipe = self._plan.recipe(point)
        return (
            (self.problem(point), self._builds.of(recipe).identity),
            (point.variant, point.compiler, point.threads, self._environment | recipe.variant.env),
            backend_of(recipe.variant).identify_run(recipe, point, self._plan.scope(point)),
            *([recipe.variant.revision.name] if recipe.variant.revision else []),
        )


def _failed_while_timed(record: object) -> bool:
    """A wrong answer does not count here.

    It shows a fault in the code even if it happens only now and then, so it is not tried again.
    """
    return isinstance(record, Timing) and bool(record.failure and record.failure.status != "wrong")


def _names_used(kernel: Kernel) -> set[str] | None:
    """The names that the inputs and the reference depend on, or None if they may use any name."""
    functions = [function for function in (kernel.inputs, kernel.reference) if function]
    if any(function.takes_everything for function in functions):
        return None
    asked = {name for function in functions for name in function.asks_for}
    return asked | {n for a in kernel.arguments for e in a.expressions for n in e.names}
