"""pytest-benchmark's JSON. A test is a variant, and its `parametrize` values are parameters."""

from collections import Counter
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from rooflab.core.errors import Location, shorten
from rooflab.importers.base import (
    ONE_PROCESS,
    Entry,
    Reading,
    json_of,
    parameter_name,
    require_time,
)
from rooflab.store.imported import Digest, Reported

PATTERN = r'"(machine_info|ld15iqr)"\s*:'


@dataclass(frozen=True)
class _Stats:
    median: float
    data: list[float] = field(default_factory=list)
    """The time of one call in each round. `--benchmark-save` leaves it out."""
    rounds: int | None = None
    iterations: int = 1
    mean: float | None = None
    stddev: float | None = None
    min: float | None = None
    max: float | None = None


@dataclass(frozen=True)
class _Test:
    name: str
    stats: _Stats
    fullname: str = ""
    params: dict[str, Any] | None = None


@dataclass(frozen=True)
class _Results:
    benchmarks: list[_Test]
    machine_info: dict[str, Any] = field(default_factory=dict)


def read_pytest_benchmark(path: Path) -> Reading:
    file, entries = json_of(path, _Results), []
    homes = Counter(
        name.rpartition("::")[2] for name in {t.fullname.partition("[")[0] for t in file.benchmarks}
    )
    for test in file.benchmarks:
        where, stats, given = (
            Location(str(path), key=shorten(test.name)),
            test.stats,
            test.params or {},
        )
        plain = {
            parameter_name(name): str(value) if isinstance(value, bool) else value
            for name, value in given.items()
            if isinstance(value, str | int | float) and "UNSERIALIZABLE[" not in str(value)
        }
        # A test's id stays in its name if some of its parameters are objects.
        name = test.fullname if homes[test.name.partition("[")[0]] > 1 else test.name
        at = {
            "variant": name.partition("[")[0] if given and len(plain) == len(given) else name
        } | plain
        at |= {"machine": str(node)} if (node := file.machine_info.get("node")) else {}
        times = tuple(require_time(seconds, where) for seconds in stats.data or [stats.median])
        digest = Digest(stats.rounds, None, None, stats.mean, stats.stddev, stats.min, stats.max)
        calls = (stats.iterations,) * len(stats.data)
        entries.append(
            Entry(at, where, Reported(times, calls, None if calls else digest, in_turn=True))
        )
    return Reading(tuple(entries), notes=(ONE_PROCESS,))
