"""What every reader returns, and what they share."""

import gzip
import json
import math
import re
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import TextIO, TypeVar

import msgspec

from rooflab.core.errors import Location, RooflabError
from rooflab.core.point import Value
from rooflab.importers.counters import CountingTool
from rooflab.spec.axes import MAX_POINTS
from rooflab.store.checks import Errors
from rooflab.store.imported import Activity, Reported

T = TypeVar("T")
ONE_PROCESS = (
    "These repetitions ran in one process, so the confidence intervals leave out the variation "
    "between processes. To include it, import the files of several runs."
)
SECONDS_IN = {"s": 1.0, "ms": 1e-3, "us": 1e-6, "µs": 1e-6, "ns": 1e-9}
SHORTEST, LONGEST = 1e-15, 1e12
"""Seconds. A time outside this range is a mistake, and would overflow a rate."""


@dataclass(frozen=True)
class Entry:
    """What one file says of one point. Entries that are `at` the same point are merged."""

    at: dict[str, Value]
    """The `machine`, built-in axes and parameters that the file names, and no others."""
    location: Location
    reported: Reported | None = None
    status: str = "unchecked"
    message: str = ""
    work: dict[str, float] = field(default_factory=dict)
    """The work of one call: `flops`, `bytes`, `ops`, `working_set`."""
    counters: dict[str, float] = field(default_factory=dict)
    """The counters of one call, by the names that the `collector` knows."""
    collector: CountingTool | None = None
    errors: Errors | None = None
    device: str = ""
    """`cpu` or `gpu`, if the file tells."""
    runs: tuple[int, ...] = ()
    """After merging: the files that its times come from."""


@dataclass(frozen=True)
class Reading:
    entries: tuple[Entry, ...]
    activities: tuple[Activity, ...] = ()
    processor: str = ""
    """The model of CPU or GPU."""
    notes: tuple[str, ...] = ()
    """What a reader of the report must know to judge the figures."""
    headings: tuple[str, ...] = ()
    """The headings of a CSV file, as they are written."""


@contextmanager
def text_of(path: Path) -> Iterator[TextIO]:
    try:
        with (gzip.open if path.suffix == ".gz" else open)(
            path, "rt", encoding="utf-8-sig"
        ) as file:
            yield file
    except (gzip.BadGzipFile, EOFError, zlib.error) as error:
        raise Location(str(path)).error(f"the file cannot be unpacked: {error}.") from None
    except UnicodeDecodeError:
        raise Location(str(path)).error(
            "the file is not UTF-8 text. Save a spreadsheet as 'CSV UTF-8'. Export a report of "
            "Nsight Compute with: ncu --import FILE --csv --page raw."
        ) from None


def lines_of(path: Path) -> Iterator[str]:
    with text_of(path) as file:
        yield from file


def json_of(path: Path, kind: type[T]) -> T:
    # Google Benchmark writes inf and nan, and repeats a key if a user's counter has its name.
    text = re.sub(r'(?<=":)\s*-?(inf|nan)(\(\w+\))?(?=\s*[,}])', "NaN", "".join(lines_of(path)))
    try:
        data = json.loads(text, object_pairs_hook=lambda pairs: dict(pairs) | dict(pairs[::-1]))
        return msgspec.convert(data, kind, strict=False)
    except (ValueError, msgspec.ValidationError, RecursionError) as error:
        raise Location(str(path)).error(
            f"the JSON cannot be read: {error}. Use the whole file, as the tool wrote it."
        ) from None


def parameter_name(name: str) -> str:
    """A parameter may have the name of an axis, but not that of a column in every table."""
    return f"{name}_" if name in ("variant", "status", "repetition", "time_s", "calls") else name


def require_time(seconds: float, location: Location) -> float:
    if not SHORTEST <= seconds <= LONGEST:
        bounds = f"from {SHORTEST:g} to {LONGEST:g}" if 0 < seconds < math.inf else "above 0"
        raise location.error(f"the time is {seconds:g} s, but it must be {bounds}. Correct it.")
    return seconds


def too_many_points(location: Location, advice: str = "Split the file.") -> RooflabError:
    return location.error(f"there are more than the limit of {MAX_POINTS} points. {advice}")
