"""Recognises each file's format by its content, and merges several files into one run."""

import math
import re
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path
from statistics import fmean

import pandas as pd

from rooflab.core.errors import Location, shorten
from rooflab.core.point import Value
from rooflab.importers import (
    extrap,
    google_benchmark,
    hyperfine,
    likwid,
    nsight_compute,
    nsight_systems,
    nvprof,
    pytest_benchmark,
)
from rooflab.importers.base import Entry, Reading, text_of, too_many_points
from rooflab.importers.csv_file import read_csv
from rooflab.importers.headings import Naming
from rooflab.spec.axes import MAX_POINTS
from rooflab.store.checks import PASSING
from rooflab.store.imported import Activity, Reported

MAX_BYTES = 2**29
# The first format whose pattern is found in the start of the file, in lower case, reads it.
# Any other file is read as a CSV.
FORMATS: dict[str, tuple[str, Callable[[Path], Reading]]] = {
    "pytest-benchmark": (pytest_benchmark.PATTERN, pytest_benchmark.read_pytest_benchmark),
    "Google Benchmark": (google_benchmark.PATTERN, google_benchmark.read_google_benchmark),
    "hyperfine": (hyperfine.PATTERN, hyperfine.read_hyperfine),
    "Extra-P": (extrap.PATTERN, extrap.read_extrap),
    "Nsight Compute": (nsight_compute.PATTERN, nsight_compute.read_nsight_compute),
    "Nsight Systems": (nsight_systems.PATTERN, nsight_systems.read_nsight_systems),
    "nvprof": (nvprof.PATTERN, nvprof.read_nvprof),
    "likwid-perfctr": (likwid.PATTERN, likwid.read_likwid),
}
_PRECISIONS = {"double": "fp64", "single": "fp32", "float": "fp32", "half": "fp16"}
_PRECISIONS |= {"float64": "fp64", "float32": "fp32", "float16": "fp16", "bfloat16": "bf16"}


def format_of(path: Path) -> str:
    top = Location(str(path))
    with text_of(path) as file:
        head = file.read(2**23).lower()
        file.buffer.seek(MAX_BYTES)  # A compressed file counts with its unpacked size.
        if file.buffer.read(1):
            raise top.error(
                f"the file is larger than the limit of {MAX_BYTES // 2**20} MiB. Split it."
            )
    if not head.strip():
        raise top.error("the file is empty. Check that the tool that wrote it has finished.")
    found = (name for name, (pattern, _) in FORMATS.items() if re.search(pattern, head, re.M))
    return next(found, "CSV")


def read_files(
    paths: Sequence[Path], naming: Naming | None = None, labels: Sequence[dict[str, Value]] = ()
) -> tuple[Reading, list[str]]:
    """One entry for each point, in the order of first appearance; and each file's format.

    `labels` has further parameters for the points of each file.
    """
    formats = list(map(format_of, paths))
    readings = [
        FORMATS[name][1](path) if name in FORMATS else read_csv(path, naming or Naming())
        for name, path in zip(formats, paths, strict=True)
    ]
    processors = pd.Series([reading.processor or None for reading in readings])
    machines = processors.groupby(pd.Series(formats)).transform("nunique")
    parts: dict[object, list[Entry]] = defaultdict(list)
    for number, reading in enumerate(readings):
        machine: dict[str, Value] = (
            {"machine": reading.processor} if reading.processor and machines[number] > 1 else {}
        )
        for entry in reading.entries:
            at = _normalised({"threads": 1, "ranks": 1} | machine | entry.at, entry.location)
            at = (labels[number] if labels else {}) | at
            parts[frozenset(at.items())].append(replace(entry, at=at, runs=(number,)))
            if len(parts) > MAX_POINTS:
                raise too_many_points(entry.location, "Make several experiments of them.")
    _refuse_other_spellings(paths, readings)
    entries = tuple(own[0] if len(own) == 1 else _merged(own) for own in parts.values())
    notes = tuple(dict.fromkeys(note for reading in readings for note in reading.notes))
    headings = tuple(heading for reading in readings for heading in reading.headings)
    processor = ", ".join(processors.dropna().unique())
    return Reading(entries, _activities(readings), processor, notes, headings), formats


def _refuse_other_spellings(paths: Sequence[Path], readings: list[Reading]) -> None:
    """One file may have both `n` and `N`. If two files have one each, they mean the same."""
    first: dict[str, tuple[Path, set[str]]] = {}
    for path, reading in zip(paths, readings, strict=True):
        names = {name for entry in reading.entries for name in entry.at}
        for name in sorted(names):
            spellings = {other for other in names if other.casefold() == name.casefold()}
            earlier, theirs = first.setdefault(name.casefold(), (path, spellings))
            if not spellings & theirs:
                raise Location(str(path)).error(
                    f"the name '{name}' is spelled '{min(theirs)}' in {earlier}. Spell it alike "
                    "in both files."
                )


def _normalised(at: dict[str, Value], where: Location) -> dict[str, Value]:
    for axis in ("threads", "ranks"):
        if not (isinstance(count := at[axis], int) and 0 < count <= 10**9):
            raise where.error(
                f"{axis} is '{shorten(str(count))}', which is not a whole number above 0."
            )
    if "precision" in at:
        at["precision"] = _PRECISIONS.get(word := str(at["precision"]).lower(), word)
    return at | ({"cache": str(at["cache"]).lower()} if "cache" in at else {})


def _merged(parts: list[Entry]) -> Entry:
    """Repetitions are pooled, and are preferred to a summary of them. Counters are averaged."""
    failed = [part for part in parts if part.status not in PASSING]
    worst = (failed or [part for part in parts if part.status == "ok"] or parts)[0]
    timed = [(part.runs[0], part.reported) for part in parts if part.reported]
    listed = [(run, reported) for run, reported in timed if not reported.digest] or timed
    names = dict.fromkeys(name for part in parts for name in part.counters)
    collectors = [part.collector for part in sorted(parts, key=lambda part: -len(part.counters))]
    return replace(
        parts[0],
        reported=None
        if failed or not timed
        else _pooled([r for _, r in listed], [r for _, r in timed]),
        runs=tuple(sorted({run for run, _ in listed})),
        status=worst.status,
        message=worst.message or next((part.message for part in parts if part.message), ""),
        work=_work(parts),
        counters={n: fmean(p.counters[n] for p in parts if n in p.counters) for n in names},
        collector=next(filter(None, collectors), None),
        errors=next((part.errors for part in parts if part.errors), None),
    )


def _pooled(listed: list[Reported], every: list[Reported]) -> Reported:
    calls = (count for each in listed for count in each.calls or (None,) * len(each.times))
    user = [each.user for each in every if each.user is not None]
    system = [each.system for each in every if each.system is not None]
    return Reported(
        times=tuple(seconds for each in listed for seconds in each.times),
        calls=tuple(calls) if any(each.calls for each in listed) else (),
        digest=listed[0].digest if len(listed) == 1 else None,
        user=fmean(user) if user else None,
        system=fmean(system) if system else None,
        peak_bytes=max(filter(None, (each.peak_bytes for each in every)), default=None),
        in_turn=any(each.in_turn for each in listed),
    )


def _work(parts: list[Entry]) -> dict[str, float]:
    first: dict[str, Entry] = {}
    for part in parts:
        for name, amount in part.work.items():
            other = first.setdefault(name, part)
            if not math.isclose(amount, other.work[name], rel_tol=0.1):
                raise part.location.error(
                    f"{name} is {amount:g}, but {other.work[name]:g} for the same point in "
                    f"{other.location.file}. Add a parameter that tells the two problems apart."
                )
    return {name: part.work[name] for name, part in first.items()}


def _activities(readings: list[Reading]) -> tuple[Activity, ...]:
    """Each file covers a whole run of the program, so their times are averaged and not added."""
    if (rows := pd.DataFrame([vars(a) for each in readings for a in each.activities])).empty:
        return ()
    # A profile of only a few launches is left out if another has more of them.
    rows = rows[rows["calls"] == rows.groupby(["kind", "name"])["calls"].transform("max")]
    means = rows.groupby(["kind", "name", "calls"], sort=False, as_index=False).mean()
    return tuple(Activity(*row) for row in means.itertuples(index=False))
