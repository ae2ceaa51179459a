"""hyperfine's JSON and CSV. A command is a variant, with `{n}` where a parameter stood."""

import re
from collections import Counter, defaultdict
from dataclasses import dataclass, field, replace
from pathlib import Path
from statistics import fmean, median

from rooflab.core.errors import Location, shorten
from rooflab.core.point import Value
from rooflab.importers.base import Entry, Reading, json_of, parameter_name, require_time
from rooflab.importers.tables import header_pattern, number, records_of
from rooflab.store.imported import Digest, Reported

_HEADINGS = ["command", "mean", "stddev", "median", "user", "system"]
PATTERN = r'"results"\s*:\s*\[[\s\S]*"command"\s*:|' + header_pattern(*_HEADINGS)


@dataclass(frozen=True)
class _Quantity:
    value: str | int | float
    unit: str = ""


@dataclass(frozen=True)
class _Result:
    command: str
    name: str | None = None
    measurements: list[dict[str, _Quantity | int | None]] = field(default_factory=list)
    """hyperfine 2 writes these in place of the lists and means below."""
    times: list[float] = field(default_factory=list)
    exit_codes: list[int | None] = field(default_factory=list)
    parameters: dict[str, str | int | float | _Quantity] = field(default_factory=dict)
    parameter: str | int | float | None = None
    """Older versions had one, without a name."""
    memory_usage_byte: list[float] = field(default_factory=list)
    user: float | None = None
    system: float | None = None
    median: float | None = None
    mean: float | None = None
    stddev: float | None = None
    min: float | None = None
    max: float | None = None

    @property
    def values(self) -> dict[str, str]:
        given = self.parameters if self.parameter is None else {"parameter": self.parameter}
        return {n: str(v.value if isinstance(v, _Quantity) else v) for n, v in given.items()}


@dataclass(frozen=True)
class _Export:
    results: list[_Result]


def read_hyperfine(path: Path) -> Reading:
    rows = records_of(path, _HEADINGS, _Result)
    results = [
        _flat(result, path) for result in (json_of(path, _Export).results if rows is None else rows)
    ]
    texts = {n for result in results for n, v in result.values.items() if number(v) is None}
    entries, most = [], 0
    for result, variant in zip(results, _variants(results), strict=True):
        at: dict[str, Value] = {"variant": variant}
        for name, value in result.values.items():
            at[parameter_name(name)] = value if name in texts else number(value) or 0
        # hyperfine 1.20 reports the most memory that any command has used so far.
        peak = round(max((b for b in result.memory_usage_byte if 0 < b < 2**63), default=0))
        where = Location(str(path), key=shorten(result.command))
        entries.append(_entry(at, result, None if peak in (0, most) else peak, where))
        most = max(most, peak)
    notes = [f"{e.location.key}: {e.message}" for e in entries if e.message and e.reported]
    return Reading(tuple(entries), notes=tuple(notes))


def _flat(result: _Result, path: Path) -> _Result:
    """Converts a result to the form of hyperfine 1."""
    if not (runs := result.measurements):
        return result

    def amounts(name: str, unit: str = "second") -> list[float]:
        given = [quantity for run in runs if isinstance(quantity := run.get(name), _Quantity)]
        if others := {quantity.unit for quantity in given} - {"", unit}:
            raise Location(str(path), key=name).error(
                f"the unit is '{min(others)}', but it must be {unit}s."
            )
        return [number(str(quantity.value)) or 0 for quantity in given]

    user, system = amounts("time_user"), amounts("time_system")
    return replace(
        result,
        command=result.name or result.command,
        times=amounts("time_wall_clock"),
        exit_codes=[c if isinstance(c := run.get("exit_code", 0), int) else None for run in runs],
        memory_usage_byte=amounts("memory_peak_resident", "byte"),
        user=fmean(user) if user else None,
        system=fmean(system) if system else None,
    )


def _variants(results: list[_Result]) -> list[str]:
    """The variants' names. Each set of parameter values runs the commands in the same order."""
    seen: Counter[object] = Counter()
    positions: list[tuple[bool, int]] = []
    alike = defaultdict(list)
    for result in results:
        # The command of --reference has no parameters.
        positions.append((bool(result.values), seen[key := frozenset(result.values.items())]))
        alike[positions[-1]].append(result)
        seen[key] += 1
    names, taken = {}, Counter[str]()
    for position, own in alike.items():
        taken[name := _template(own)] += 1
        names[position] = name if taken[name] == 1 else f"{name} ({taken[name]})"
    return [names[position] for position in positions]


def _template(results: list[_Result]) -> str:
    """The command with `{n}` for each parameter. A word that never changes holds no parameter."""
    first, commands = results[0], [result.command.split(" ") for result in results]
    names = {value: name for name, value in first.values.items() if value}
    if not names:
        return first.command
    values = "|".join(map(re.escape, sorted(names, key=len, reverse=True)))

    def marked(text: str) -> str:
        return re.sub(rf"(?<!\d)({values})(?!\d)", lambda found: f"{{{names[found[0]]}}}", text)

    if len(results) == 1 or len({len(words) for words in commands}) > 1:
        return marked(first.command)
    words = []
    for column in zip(*commands, strict=True):
        pairs = list(zip(column, results, strict=True))
        whole = [n for n in first.values if all(word == r.values.get(n) for word, r in pairs)]
        word = column[0] if len(set(column)) == 1 else marked(column[0])
        words.append(f"{{{whole[0]}}}" if whole else word)
    return " ".join(words)


def _entry(at: dict[str, Value], result: _Result, peak: int | None, where: Location) -> Entry:
    if failures := [code for code in result.exit_codes if code != 0]:
        how = "a signal" if failures[0] is None else f"exit code {failures[0]}"
        message = f"{len(failures)} of its {len(result.exit_codes)} runs ended with {how}."
        return Entry(at, where, status="crashed", message=message)
    times, digest, message = result.times, None, ""
    if not times:
        if result.median is None:
            raise where.error("the times are missing. Use the file as hyperfine wrote it.")
        times = [result.median]
        digest = Digest(None, None, None, result.mean, result.stddev, result.min, result.max)
    if 0 in times or result.min == 0:
        message = "A time is zero once the shell's start-up is subtracted. Run hyperfine with -N."
        if median(times) == 0:
            return Entry(at, where, status="skipped", message=message)
        # The median still holds, but no interval can be drawn from a time of zero.
        digest = digest or Digest(
            len(times), None, None, fmean(times), result.stddev, 0, max(times)
        )
        times = [median(times)]
    times = [require_time(seconds, where) for seconds in times]
    calls = () if digest else (1,) * len(times)
    reported = Reported(tuple(times), calls, digest, result.user, result.system, peak, in_turn=True)
    return Entry(at, where, reported, message=message)
