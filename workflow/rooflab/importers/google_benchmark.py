"""Google Benchmark's JSON and CSV. A benchmark is a variant, and its arguments are parameters."""

import re
import statistics
from collections import Counter, defaultdict
from dataclasses import dataclass, field, replace
from pathlib import Path

from rooflab.core.errors import Location, shorten
from rooflab.core.point import Value
from rooflab.importers.base import (
    ONE_PROCESS,
    SECONDS_IN,
    Entry,
    Reading,
    json_of,
    parameter_name,
    require_time,
)
from rooflab.importers.tables import header_pattern, records_of
from rooflab.store.imported import Digest, Reported

_HEADINGS = ["name", "iterations", "real_time", "cpu_time"]
PATTERN = r'"benchmarks"\s*:\s*\[|' + header_pattern(*_HEADINGS, "time_unit")
_OPTION = re.compile(r"(iterations|repeats|min_time|min_warmup_time):.*|(real|manual|process)_time")
_ARGUMENT = re.compile(r"(?:([^:]+):)?(-?\d{1,18})([kMG]?)")
_AGGREGATE = re.compile(r"(.*)_(mean|median|stddev|cv|BigO|RMS)")


@dataclass(frozen=True)
class _Row:
    name: str
    run_name: str = ""
    run_type: str = ""
    aggregate_name: str = ""
    repetitions: int = 0
    threads: float | None = None
    iterations: int = 0
    real_time: float | None = None
    cpu_time: float | None = None
    time_unit: str = "ns"
    bytes_per_second: float | None = None
    error_occurred: bool | None = None
    error_message: str = ""
    skipped: bool = False
    skip_message: str = ""


@dataclass(frozen=True)
class _Context:
    host_name: str = ""
    cpu_scaling_enabled: bool = False
    library_build_type: str = ""
    library_version: str = "1.8"
    """It is written from 1.8.4 on. Some builds leave it empty, and a CSV does not have it."""


@dataclass(frozen=True)
class _Benchmarks:
    benchmarks: list[_Row]
    context: _Context = field(default_factory=_Context)


def read_google_benchmark(path: Path) -> Reading:
    rows = records_of(path, _HEADINGS, _Row)
    file = (
        json_of(path, _Benchmarks)
        if rows is None
        else _Benchmarks(rows, _Context(library_version=""))
    )
    context = file.context
    runs: dict[str, dict[str, list[_Row]]] = defaultdict(lambda: defaultdict(list))
    for row in file.benchmarks:
        name, aggregate = row.run_name or row.name, row.aggregate_name
        if not row.run_name and row.run_type != "iteration" and (old := _AGGREGATE.fullmatch(name)):
            name, aggregate = old[1], old[2]
        if aggregate in ("", "mean", "median", "stddev"):
            runs[name][aggregate].append(row)
    threads = _library_threads(runs)
    version = tuple(map(int, re.findall(r"\d{1,9}", context.library_version)[:2]))
    is_summed = version >= (1, 9) if version >= (1, 8) else _seems_summed(runs, threads)
    alike = Counter(frozenset(_point(name, False).items()) for name in runs)
    entries = []
    for name, own in runs.items():
        at = _point(name, alike[frozenset(_point(name, False).items())] > 1)
        at |= {"machine": context.host_name} if context.host_name else {}
        where = Location(str(path), key=shorten(name))
        entries.append(_entry(at, name, own, threads.get(name, 1), is_summed, where))
    notes = {
        ONE_PROCESS: True,
        "Google Benchmark found that the CPU's frequency could vary.": context.cpu_scaling_enabled,
        "Google Benchmark was built for debugging.": context.library_build_type == "debug",
        "For a benchmark with threads, the time is the wall time divided by the iterations of "
        "all threads.": threads,
        f"{path.name} does not give the version of Google Benchmark. Its CPU times suggest "
        f"{'1.9 or later' if is_summed else 'one before 1.9'}. If that is wrong, the times of "
        "benchmarks with threads are off by a factor of the thread count.": threads
        and version < (1, 8),
    }
    return Reading(tuple(entries), notes=tuple(note for note, applies in notes.items() if applies))


def _library_threads(runs: dict[str, dict[str, list[_Row]]]) -> dict[str, int]:
    """The runs that `Threads()` made, as opposed to those with a user's argument `threads`.

    The library puts its count last in the name. Where no field confirms it, the iterations must:
    they are the sum over the threads, each of which does the same number.
    """
    found, refuted = {}, set()
    for name, own in runs.items():
        if (last := re.search(r"/threads:(\d{1,9})$", name)) and (count := int(last[1])) > 1:
            field, totals = (
                next(iter(own.values()))[0].threads,
                [r.iterations for r in own.get("", [])],
            )
            if field is None and any(
                n % count or (count != 10 and str(n).rstrip("0") == "1") for n in totals
            ):
                refuted.add(name.partition("/")[0])
            if field in (None, count):
                found[name] = count
    return {name: count for name, count in found.items() if name.partition("/")[0] not in refuted}


def _seems_summed(runs: dict[str, dict[str, list[_Row]]], threads: dict[str, int]) -> bool:
    """From 1.9 on, real time is summed over the threads as CPU time is, so it is never less."""
    return not any(
        row.real_time and row.cpu_time and row.real_time < 0.8 * row.cpu_time
        for name in threads
        if not re.search("/(manual|process)_time", name)
        for row in runs[name].get("") or runs[name].get("median", [])
    )


def _point(name: str, with_options: bool) -> dict[str, Value]:
    """`BM_copy/rows:8/64/threads:2`. Options such as `real_time` count only to tell two apart."""
    first, *parts = name.split("/")
    words, at = [first], dict[str, Value]()
    for part in parts:
        if _OPTION.fullmatch(part):
            words += [part] * with_options
        elif found := _ARGUMENT.fullmatch(part):
            if (key := parameter_name(found[1] or f"arg{len(at)}")) in at:
                at[f"{key}_"] = at[key]
            # Old versions shortened 8192 to 8k.
            at[key] = int(found[2]) * 1024 ** " kMG".index(found[3] or " ")
        else:
            words.append(part)
    return {"variant": "/".join(words)} | at


def _entry(
    at: dict[str, Value],
    name: str,
    rows: dict[str, list[_Row]],
    threads: int,
    is_summed: bool,
    where: Location,
) -> Entry:
    def seconds(row: _Row, time: float | None) -> float:
        if time is None:
            raise where.error("the time is missing. Use the file as the benchmark wrote it.")
        if row.time_unit not in SECONDS_IN:
            raise where.error(
                f"'{shorten(row.time_unit)}' is not a valid time_unit. Use ns, us, ms or s."
            )
        return time * SECONDS_IN[row.time_unit] / (threads if is_summed else 1)

    if not (own := rows.get("") or rows.get("median") or rows.get("mean")):
        raise where.error(
            "this benchmark has neither repetitions nor their median. Use the whole file, as the "
            "benchmark wrote it."
        )
    for row in own:
        if row.error_occurred or row.skipped or row.error_message:
            status = "crashed" if row.error_occurred else "skipped"
            return Entry(at, where, status=status, message=row.error_message or row.skip_message)
    times = tuple(require_time(seconds(row, row.real_time), where) for row in own)
    reported = Reported(times, tuple(max(row.iterations, 0) or None for row in own), in_turn=True)
    if "" not in rows:
        mean, deviation = (
            seconds(r[0], r[0].real_time) if (r := rows.get(k)) else None
            for k in ("mean", "stddev")
        )
        digest = Digest(own[0].repetitions or None, mean=mean, deviation=deviation)
        reported = replace(reported, times=times[:1], calls=(), digest=digest)
    # The rate is over CPU time unless the name says otherwise. With threads, its meaning changed
    # within version 1.9.
    is_real = re.search(r"/(real|manual)_time", name)
    amounts = [
        row.bytes_per_second * seconds(row, row.real_time if is_real else row.cpu_time)
        for row in own
        if row.bytes_per_second and (threads == 1 or (is_real and not is_summed))
    ]
    moved = float(f"{statistics.median(amounts or [0]):.10g}")
    return Entry(at, where, reported, work={"bytes": moved} if 0 < moved < 1e30 else {})
