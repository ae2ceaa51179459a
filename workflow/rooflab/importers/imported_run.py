"""From other tools' files to the record of a run, as if it had been one of ours."""

import importlib.metadata
import time
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from statistics import median

from rooflab.core.digest import file_digest
from rooflab.core.errors import Location, suggestion
from rooflab.core.names import AXES, require_free
from rooflab.core.point import Point, Value
from rooflab.core.types import TYPES
from rooflab.importers.base import Entry
from rooflab.importers.counters import counts_of
from rooflab.importers.files import read_files
from rooflab.importers.headings import Naming
from rooflab.importers.launches import with_tensor_check
from rooflab.importers.nsight_compute import on_volta
from rooflab.spec.baseline import find_baselines
from rooflab.spec.layout import Work
from rooflab.spec.modeling import resolve_model
from rooflab.spec.objects import Experiment, Hardware
from rooflab.spec.policy import verdict_policy
from rooflab.spec.scaling import Scaling, require_workers
from rooflab.spec.scaling_series import named_mode, workers_parameter
from rooflab.store.counts import Counts
from rooflab.store.imported import ImportedFile, Source
from rooflab.store.machine import Machine
from rooflab.store.records import Outcome, Provenance, RunRecord
from rooflab.store.timings import Timing

_WORK = ("flops", "bytes", "ops")
_UNCHECKED = "Imported, and so not checked against a reference."


def imported_run(experiment: Experiment, declared: Hardware | None) -> RunRecord:
    paths, here = [Path(path) for path in experiment.imports.values()], Path.cwd()
    shown = [path.relative_to(here) if path.is_relative_to(here) else path for path in paths]
    reading, formats = read_files(shown, _naming(experiment), _labels(experiment))
    for old in experiment.columns:
        if not any(Naming({old: old}).of(heading) for heading in reading.headings):
            hint = suggestion(old, reading.headings)
            raise Location(experiment.location.file, key=f"columns.{old}").error(
                f"no imported CSV has such a column. {hint}"
            )
    entries = list(map(with_tensor_check, _chosen(experiment, reading.entries)))
    # Older versions of Nsight Compute do not name the GPU.
    if declared and declared.architecture in (70, 72) and not reading.processor:
        entries = [replace(entry, counters=on_volta(entry.counters)) for entry in entries]
    machines = {entry.at.get("machine", "") for entry in entries}
    outcomes = [_outcome(entry, experiment.name, declared, machines) for entry in entries]
    points = [outcome.point for outcome in outcomes]
    require_workers(experiment.scaling, points, experiment.location)
    scaling = _scaling(experiment.scaling, outcomes)
    baselines = _baselines(experiment, points)
    names = zip(experiment.imports, formats, map(file_digest, paths), strict=True)
    versions = {
        each.name: each.version for each in importlib.metadata.distributions(name="rooflab")
    }
    return RunRecord(
        created=time.time(),
        name=experiment.name,
        description=experiment.description,
        check=experiment.check,
        policy=verdict_policy(experiment.measure),
        machine=Machine("", reading.processor, "", "", "", (), 0, {}, 0),
        declared=declared,
        probe=None,
        provenance=Provenance(versions, None, {}, experiment.yaml),
        builds={},
        outcomes=tuple(replace(o, baseline=baselines.get(o.point)) for o in outcomes),
        project=experiment.project,
        scaling=scaling,
        model=resolve_model(experiment.model, points, {}),
        source=Source(
            files=tuple(ImportedFile(*each) for each in names),
            machine=str(min(machines)) if len(machines) == 1 else "",
            notes=(*reading.notes, *_notes(entries, outcomes, declared)),
            activities=reading.activities,
        ),
    )


def _naming(experiment: Experiment) -> Naming:
    expressions = [*experiment.derive.values(), *filter(None, [experiment.where])]
    used = {name for expression in expressions for name in expression.names}
    used |= {*experiment.baseline, *(experiment.model.over if experiment.model else ())}
    return Naming(experiment.columns, used | {experiment.scaling.over or ""})


def _labels(experiment: Experiment) -> list[dict[str, Value]]:
    """Files named `weak.csv` and `strong.csv` are different studies, even with the same columns."""
    modes = [named_mode(Path(name).stem) or named_mode(name) for name in experiment.imports]
    is_used = "weak" in modes and all(modes) and not experiment.scaling.mode
    return [{"scaling": str(mode)} for mode in modes] if is_used else []


def _scaling(asked: Scaling, outcomes: list[Outcome]) -> Scaling:
    """Adds the parameter that counts the workers, if the experiment names none."""
    points = [outcome.point for outcome in outcomes]
    works = [(o.work.flops or o.work.ops or o.work.bytes) if o.work else None for o in outcomes]
    times = [median(o.timing.times) if o.timing else None for o in outcomes]
    return replace(asked, over=asked.over or workers_parameter(asked, points, works, times))


def _chosen(experiment: Experiment, entries: Sequence[Entry]) -> list[Entry]:
    """The entries that are left after `derive` and `where` are applied."""
    if not entries:
        raise Location(next(iter(experiment.imports))).error(
            "the file has no kernel, region or benchmark in it. Check that the tool that wrote "
            "it has finished."
        )
    known = {*AXES, "itemsize", *(name for entry in entries for name in entry.at)}
    for name, value in experiment.derive.items():
        if name not in ("precision", "threads", "ranks", *_WORK):
            require_free(name, value.location)
        if name != "precision":
            value.require_names(known)
        known.add(name)
    derived = [_derived(experiment, entry) for entry in entries]
    if experiment.where is None:
        return derived
    experiment.where.require_names(known)
    if kept := [entry for entry in derived if experiment.where.holds(_scope(entry.at))]:
        return kept
    raise experiment.where.location.error("no imported point meets this condition.")


def _scope(at: dict[str, Value]) -> dict[str, Value]:
    element = TYPES.get(str(at.get("precision", "fp64")))
    return {"itemsize": element.itemsize, **at} if element else at


def _derived(experiment: Experiment, entry: Entry) -> Entry:
    """The file's own values win. An expression is skipped where a point lacks one of its names."""
    at, work = dict(entry.at), dict(entry.work)
    for name, value in experiment.derive.items():
        scope = _scope(at) | work
        if name == "precision":
            if value.text.lower() not in TYPES:
                raise value.location.error(
                    f"there is no precision '{value.text}'. {suggestion(value.text, TYPES)}"
                )
            at.setdefault(name, value.text.lower())
        elif not value.names <= scope.keys():
            continue
        elif name in _WORK:
            if not 0 <= work.setdefault(name, value.number(scope)) <= 1e30:
                raise value.location.error(f"'{name}' must be from 0 to 1e30 at every point.")
        elif name in ("threads", "ranks"):
            at[name] = value.whole(scope, least=1) if at[name] == 1 else at[name]
        else:
            at.setdefault(name, value.number(scope))
    return replace(entry, at=at, work=work)


def _outcome(entry: Entry, name: str, declared: Hardware | None, machines: set[Value]) -> Outcome:
    """It holds no clock time, so that the same files always give the same outcome."""
    counts = counts_of(entry.counters, entry.collector) if entry.collector else None
    peak = _main_peak(entry, counts)
    timing = None
    if reported := entry.reported:
        reported = replace(reported, elsewhere=_is_elsewhere(entry, declared, machines))
        timing = Timing(0, str(entry.runs), (), "", reported=reported)
    advice = [*counts.notes] if counts else []
    if entry.collector and not timing and entry.collector.for_time:
        advice.insert(0, entry.collector.for_time)
    message = entry.message or _UNCHECKED * (entry.status == "unchecked")
    flops, traffic, ops, size = (entry.work.get(key) for key in (*_WORK, "working_set"))
    return Outcome(
        point=_point(entry, name, peak, len(machines) > 1),
        status=entry.status,
        message=" ".join([message, *advice]).strip(),
        build="",
        baseline=None,
        peaks=(peak or "fp64",),
        work=Work(flops, ops, traffic, size, 0, 0, 0),
        errors=entry.errors,
        timing=timing,
        counts=counts if counts and (counts.operations or counts.traffic or counts.warps) else None,
    )


def _main_peak(entry: Entry, counts: Counts | None) -> str:
    """The precision that is named, or else that of most FLOPs."""
    flops = (counts and counts.total.flops) or {}
    main = max(flops.keys() - {"any"}, key=flops.__getitem__, default="")
    named = str(entry.at.get("precision", ""))
    return main if main.startswith(named) else named


def _point(entry: Entry, kernel: str, peak: str, is_one_of_many: bool) -> Point:
    at = entry.at
    # The machine becomes a parameter, so that its points are not ranked with another machine's.
    parameters = {"machine": at.get("machine", "")} if is_one_of_many else {}
    parameters |= {name: value for name, value in at.items() if name not in ("machine", *AXES)}
    return Point(
        kernel=str(at.get("kernel", kernel)),
        variant=str(at.get("variant", "")),
        precision=str(at.get("precision", peak.removesuffix("_tensor"))),
        threads=int(at["threads"]),
        ranks=int(at["ranks"]),
        compiler=str(at["compiler"]) if "compiler" in at else None,
        flags=str(at["flags"]) if "flags" in at else None,
        cache=str(at.get("cache", "")),
        parameters=parameters,
        tunables={},
    )


def _is_elsewhere(entry: Entry, declared: Hardware | None, machines: set[Value]) -> bool:
    if declared is None:
        return False
    is_another = declared.name in machines and entry.at.get("machine") != declared.name
    return is_another or entry.device not in ("", declared.kind)


def _baselines(experiment: Experiment, points: list[Point]) -> dict[Point, Point]:
    axes = {axis for point in points for axis in point.coordinates}
    for key, value in experiment.baseline.items():
        if key not in axes:
            raise value.location.error(f"no imported point has a '{key}'. {suggestion(key, axes)}")
    return find_baselines(experiment, points, {})


def _notes(
    entries: list[Entry], outcomes: list[Outcome], declared: Hardware | None
) -> Iterator[str]:
    if declared is None:
        return
    reports = [outcome.timing.reported for outcome in outcomes if outcome.timing]
    if count := sum(reported.elsewhere for reported in reports if reported):
        yield f"Points that did not run on {declared.name} have no roof: {count}."
    if any(o.work and o.work.flops and not o.point.precision for o in outcomes):
        yield (
            "Points without a precision are compared with the fp64 peak. To change that, set "
            "'precision' under 'derive'."
        )
    if declared.kind == "cpu" and all(
        entry.at["threads"] == entry.at["ranks"] == 1 for entry in entries
    ):
        yield (
            "All points are compared with the roof for one thread. If they used more, add a "
            "column 'threads', or set 'threads' under 'derive'."
        )
