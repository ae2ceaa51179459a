"""What the columns of a user's CSV mean: the time, the workers, parameters, and other results."""

import fnmatch
import glob
import itertools
import re
from collections.abc import Collection, Iterable
from dataclasses import dataclass, field
from functools import lru_cache
from pathlib import Path

import pandas as pd

from rooflab.core.cells import unescape
from rooflab.core.columns import PREFIX, SAMPLE_COLUMNS, SUMMARY_COLUMNS
from rooflab.core.errors import Location, shorten
from rooflab.core.names import AXES, point_width
from rooflab.importers.base import lines_of
from rooflab.importers.tables import SEPARATORS, decimal_mark, number, numbers, split_line
from rooflab.spec.imports import TIME_NAMES
from rooflab.spec.scaling_series import is_size, words_of

POINT_AXES = ("machine", *AXES)
UNITS = {
    word: seconds
    for seconds, words in {
        1e-9: "ns nsec nanos nanosec nanosecond nanoseconds",
        1e-6: "us usec usecs micros microsec microsecs microsecond microseconds",
        1e-3: "ms msec msecs milli millis millisec millisecs millisecond milliseconds",
        1.0: "s sec secs second seconds seg segundos secondes sekunden",
        60.0: "mins minute minutes",
        3600.0: "h hr hrs hour hours",
    }.items()
    for word in words.split()
}
_KNOWN = {name.lower(): name for name in (*POINT_AXES, *SAMPLE_COLUMNS, *SUMMARY_COLUMNS)}
_KNOWN |= dict.fromkeys(("gflop_s", "gflops_s"), "gflops")
_COUNT = r"((n|num|nr|nb|no|number|of|mpi|omp|openmp)_?)*({})(_?(count|num|number|used))?"
_ALIASES = {
    "threads": _COUNT.format("p?threads?|hilos|omp") + r"|(threads|cpus)_per_(rank|task|proc\w*)",
    "ranks": _COUNT.format("ranks|procs?|process|processes|procesos|np|mpi")
    + "|ntasks|mpi_(tasks|size)",
    "repetition": r"(run|rep|repeat|repetition|replicate|trial|sample|attempt|ite?r|iteration)"
    r"(_?(id|idx|index|no|num|number))?|index|idx",
}
# These are matched against a heading's words, which are joined by underscores.
_TIME = (
    "time|times|timing|runtime|elapsed|duration|latency|wall|wallclock|real|tempo|tiempo|temps|zeit"
)
_WHOLE = f"{_TIME}|exec|execution|run|running|clock|taken|used|in|of|de|t|measured"
_STATISTICS = ("", "median|med|p50", "mean|avg|average|medio", "total|overall", "min|best", "max")
_STATISTIC = "|".join(_STATISTICS)
_NEVER_A_PARAMETER = (
    r"speed_?ups?|efficiency|eff|eficiencia|karp|amdahl|gustafson|ideal|timestamp|datetime|job_?id"
    r"|std|stdev|stddev|stderr|deviation|iqr|ci|ci95"
)
_RATE = (
    r"per_(s|sec|second|day)|[mgt]flops|[kmg]bps|[mg]lups|(core|cpu|gpu|node)_hours"
    r"|([kmg]i?b|[mgt]?flop|it|iter|req|tok|img|[a-z]+[^s_]s)_s"
)
_DURATION = re.compile(r"[-+]?\.?\d[\d.,: '-]*([eE][-+]?\d+|m[\d.,]+)?\s*[a-zµμ]{0,7}")
_EXACT, _PLAIN = (-1, 0), (0, 0)
_RESULT = (
    rf"{_RATE}|throughput|bandwidth|overhead|error|err|residual|checksum|result|memory|mem|rss"
    r"|energy|cycles|misses|percent|pct|sd|cv|variance|date|notes?|remarks?|comments?"
)
_NO_DURATION = r"(?<!per_)steps?|start|end|limit|timeout|units?|num|count|ratio|fraction|dt|stamp"


@dataclass(frozen=True)
class Naming:
    """What the experiment says about columns."""

    given: dict[str, str] = field(default_factory=dict)
    """Its `columns` key: a new name for each heading, or for each pattern such as `ci_*`."""
    used: Collection[str] = ()
    """The names in its other keys. Such a column stays a parameter under its own name."""

    def of(self, heading: str) -> str | None:
        patterns = (
            new for old, new in self.given.items() if fnmatch.fnmatch(heading.lower(), old.lower())
        )
        return self.given.get(heading) or next(patterns, None)


@dataclass
class Columns:
    points: dict[str, "pd.Series[str]"] = field(default_factory=dict)
    figures: dict[str, "pd.Series[str]"] = field(default_factory=dict)
    """The columns that mean what they do in `summary.csv`, apart from the time."""
    times: dict[str, tuple["pd.Series[str]", float | None]] = field(default_factory=dict)
    """By heading, the cells and their unit in seconds, if that is known."""
    left_out: list[str] = field(default_factory=list)


def known_name(heading: str) -> str | None:
    """Our name for a heading: `Time (s)` is `time_s`."""
    return _KNOWN.get(re.sub(r"[\W_]+", "_", heading).strip("_").lower())


def _has(pattern: str, heading: str) -> bool:
    return bool(re.search(rf"(?<![^_])({pattern})(?![^_])", _words(heading)))


@lru_cache(maxsize=4096)
def _words(heading: str) -> str:
    """`Walltime(min)` is `wall_time_minutes`. Without the brackets, `min` is a minimum."""
    words = words_of(re.sub(r"(?i)[(\[]min[)\]]", " minutes", heading))
    words = re.sub(r"(?<=[a-z])(?=time(?!out|st))|(?<=time)(?=[mun]s\b|sec|\d)", "_", words)
    return re.sub(r"^(t|time)_per_(?=m?s$)", "time_", words)  # Physicists write `time / s`.


def unit_of(heading: str) -> float | None:
    return next((UNITS[word] for word in _words(heading).split("_") if word in UNITS), None)


def time_rank(heading: str) -> tuple[int, int] | None:
    """How surely a heading names the time of a whole run: lower is surer. None if it does not."""
    words = _words(heading).split("_")
    if known_name(heading) == "time_s":
        return _EXACT
    # On their own, `s`, `h` and `ns` are more often parameters than units.
    has_unit = unit_of(heading) and words not in (["s"], ["h"], ["ns"]) and "h" not in words
    if not (has_unit or _has(_TIME, heading)) or known_name(heading):
        return None
    if _has(f"{_NEVER_A_PARAMETER}|{_RESULT}|{_NO_DURATION}", heading):
        return None
    usual = "|".join([_WHOLE, *_STATISTICS, *UNITS])
    rest = {word for word in words if not re.fullmatch(usual, word)}
    kind = 1 if rest <= {"parallel", "par"} else 3 if rest <= {"user", "sys", "system"} else 2
    statistic = max(i for i, names in enumerate(_STATISTICS) if not i or _has(names, heading))
    return kind if rest else 0, statistic


def find_header(path: Path, naming: Naming) -> tuple[list[str], str]:
    """The headings and the separator. A title may mention time too, but no times follow it."""
    filled = (text for text in lines_of(path) if text.strip(SEPARATORS + ' "\n'))
    lines, found, widest = list(itertools.islice(filled, 1000)), [], list[str]()
    # Below a program's long output, only `time_s` is recognised.
    rest = itertools.islice((text for text in filled if "time" in text.lower()), 10_000)
    for index, text in enumerate(itertools.chain(lines, rest)):
        below = [line for line in lines[index + 1 : index + 9] if not line.startswith("#")]
        for separator in [*sorted(SEPARATORS, key=text.count, reverse=True), " "]:
            cells = split_line(text, separator)
            cells = cells[: max((i + 1 for i, cell in enumerate(cells) if cell), default=0)]
            if any(re.fullmatch(r"[-+]?\d*[.,]\d+", cell) for cell in cells):
                break  # This is a row of data.
            rows = [row for line in below if len(row := split_line(line, separator)) >= len(cells)]
            if rows and separator != " " and not any(map(number, cells)):
                widest = max(widest, cells, key=len)
            for place, cell in enumerate(cells[:200]):
                rank = _EXACT if naming.of(cell) in TIME_NAMES else time_rank(cell)
                if rank == _EXACT and separator != " ":
                    return cells, separator
                has_times = any(_DURATION.fullmatch(row[place]) for row in rows[:3])
                has_times |= bool(rows and "_" in cell and unit_of(cell))
                if rank and has_times and (cells[1:] or rank == _PLAIN) and not cell[0].isdigit():
                    found.append((index, cells, separator))
        if found and index > found[0][0] + 20:
            break
    if not found:
        _refuse_layout(lines[:2], Location(str(path)))
        known = f" Its columns are: {shorten(', '.join(widest), 300)}." if widest[1:] else ""
        raise Location(str(path)).error(
            "the file is in no format that can be imported. A CSV needs a header with a column "
            f"'time_s', or one like 'time_ms' or 'runtime'.{known} You can name the time's column "
            f"in the experiment, as in 'columns: {{median: time_us}}'. If another tool wrote the "
            "file, run that tool with JSON or CSV output."
        )
    # A title has fewer cells than the header, or has only spaces between them.
    return max(found, key=lambda each: (each[2] != " ", len(each[1])))[1:]


def counts_in(headings: Iterable[str]) -> list[str]:
    """The numbers of headings such as `T(p=1)` and `T(p=4)`, if they differ in nothing else."""
    parts = [re.split(r"(\d+)", heading) for heading in headings]
    is_alike = len({tuple(part[::2]) for part in parts}) == 1 and len(parts[0]) == 3
    return [part[1] for part in parts] if is_alike else []


def _refuse_layout(lines: list[str], where: Location) -> None:
    """Raises if the first two lines show why no column was taken for the time."""
    separator = max(SEPARATORS, key=lines[0].count) if lines else ","
    header, row = (split_line(line, separator) for line in [*lines, "", ""][:2])
    counts = [int(count[:9]) for count in counts_in(header[-3:])]
    # The cells may be speed-ups and the headings sizes, so only the user can tell.
    if row and header[3:] and not number(header[0]) and counts and counts == sorted(set(counts)):
        pattern = glob.escape(re.split(r"\d", header[-1])[0]).replace("'", "''") + "[0-9]*"
        raise where.error(
            f"the file has a column for each of several numbers, up to '{shorten(header[-1])}'. "
            'If these are the times for that many workers, add "columns: '
            f"{{'{shorten(pattern)}': time_s}}\" (with the times' unit in place of s) and "
            f"'scaling: {{over: timing}}' to the experiment."
        )
    if header[1:] and all(number(cell) is not None for cell in header):
        raise where.error(
            "the file starts with a row of numbers. Add a header above it, such as "
            "'threads,time_s'."
        )
    if header[1:] and not row and any(map(time_rank, header[:200])):
        raise where.error("no rows follow the header. Add one for each repetition.")
    for heading, cell in zip(header[:200], row, strict=False):
        if header[1:] and time_rank(heading) == _PLAIN and not _DURATION.fullmatch(cell):
            raise where.error(
                f"{shorten(heading)} is '{shorten(cell)}', which is not a time. Give one time in "
                "each cell."
            )
    if 1 < len(row) < len(header) and all(header) and any(map(time_rank, header[:200])):
        raise where.error(
            f"the header has {len(header)} cells, but the row below it has {len(row)}. Put a "
            f"heading that holds '{separator}' in quotes, or give every row all its cells."
        )


def columns_of(header: list[str], cells: pd.DataFrame, naming: Naming, where: Location) -> Columns:
    header = [unescape(heading) for heading in header]
    # In our own files, every column before the first figure names the point, whatever its name.
    is_ours = tuple(header[: len(POINT_AXES)]) == POINT_AXES and (
        tuple(header[-3:]) == SAMPLE_COLUMNS or "time_lo_s" in header
    )
    found, open_ = Columns(), dict[str, "pd.Series[str]"]()
    for position, heading in enumerate(header):
        name, own = naming.of(heading), cells[position]
        is_users = (is_ours and position < point_width(header)) or PREFIX + heading in header
        known = known_name(name or re.sub(f"^({PREFIX})+", "", heading))
        if name == "ignore" or (not name and re.fullmatch(r"|Unnamed: \d+", heading)):
            found.left_out += [] if name else [f"column {position + 1}, which has no name"]
            continue
        if name in TIME_NAMES:
            found.times[heading] = own, unit_of(str(name).replace("min", "minutes"))
            continue
        if known and known not in POINT_AXES and not is_users:
            into, name = found.figures, known
        elif is_users or known or name or heading in naming.used:
            into, name = found.points, heading if is_users else known or name or heading
        else:
            into, name = open_, heading
        if name in into:
            raise where.error(f"two columns are named '{shorten(name)}'. Keep one.")
        into[name] = own
    if (seconds := found.figures.pop("time_s", None)) is not None and not found.times:
        found.times["time_s"] = seconds, 1.0
    found.times = found.times or _times(open_)
    _sort_out({name: own for name, own in open_.items() if name not in found.times}, found)
    found.points = dict(sorted(found.points.items(), key=lambda item: int(str(item[1].name))))
    return found


def _times(
    columns: dict[str, "pd.Series[str]"],
) -> dict[str, tuple["pd.Series[str]", float | None]]:
    """The best candidate. If several parts or variants are equally good, all of them."""
    ranks = {}
    for heading, cells in columns.items():
        if rank := time_rank(heading):
            # A column `time` may hold the time of day, or seconds since 1970.
            is_clock = not unit_of(heading) and re.search(r":|^\s*1\d{9}(\.|$)", cells.iloc[0])
            ranks[heading] = (4, 0) if is_clock else rank
    best = [heading for heading, rank in ranks.items() if rank == min(ranks.values())]
    if best and ranks[best[0]][0] == 2:  # `avg_comm_time` and `compute_time` are both parts.
        best = [h for h, rank in ranks.items() if rank[0] == 2 and (h in best or rank[1] < 4)]
    elif best:  # Beside `elapsed`, a bare `time` is likely to be the simulated one.
        best = [min(best, key=lambda h: (_words(h) == "time", not unit_of(h)))]
    return {heading: (columns[heading], unit_of(heading)) for heading in best}


def _sort_out(columns: dict[str, "pd.Series[str]"], found: Columns) -> None:
    """Sorts the remaining columns into workers, repetition numbers, results and parameters."""
    results, fractions, numbering = {}, [], []
    for heading, cells in columns.items():
        words, distinct = _words(heading), cells.drop_duplicates().head(10_000)
        values = numbers(distinct, decimal_mark(distinct) or ".")
        alias = next((name for name, regex in _ALIASES.items() if re.fullmatch(regex, words)), "")
        is_whole, low, high = (values % 1 == 0).all(), values.min(), values.max()
        # `np` is also a common name for the number of particles.
        is_count = is_whole and 1 <= low <= (512 if words == "np" else 1e9)
        if alias == "repetition" and is_whole and low <= 1 and high <= len(values):
            numbering.append(cells)
        elif alias in ("threads", "ranks") and is_count and alias not in found.points:
            found.points[alias] = cells
        elif words in ("unit", "units", "time_unit") and distinct.map(unit_of).notna().all():
            found.figures["unit"] = cells
        elif _has(_NEVER_A_PARAMETER, heading):
            found.left_out.append(heading)
        elif time_rank(heading) or _has(_RESULT, heading) or re.fullmatch(_STATISTIC, words):
            # People choose values of one or two digits that are far apart.
            is_round = all(float(f"{value:.2g}") == value for value in values.dropna())
            results[heading] = is_round and (len(values) == 1 or not high < 1.5 * low)
        elif (values % 1 > 0).any() and not is_size(heading):
            fractions.append(heading)
        else:
            found.points[heading] = cells
    keys = [*found.points.values()] or [pd.Series(0, own.index) for own in columns.values()][:1]
    for heading in (*results, *fractions):
        cells = columns[heading]
        counts, total = cells.groupby(keys, sort=False).nunique(), cells.nunique()
        # If the runs are numbered, what changes from run to run was measured.
        is_measured = bool(numbering) and cells.groupby([*keys, *numbering]).nunique().max() == 1
        if heading in fractions:
            is_kept = not is_measured or counts.max() == 1
        else:
            # A column like `delay_ms` was swept if it has round values, or the same at each point.
            split = counts[counts > 1]
            is_swept = len(split) > 1 and bool((split == total).all())
            is_swept |= results[heading] and len(split) > 0 and total <= 2 * split.max()
            is_kept = (is_swept and not is_measured) or (results[heading] and total == 1)
        if is_kept:
            found.points[heading] = cells
        else:
            found.left_out.append(heading)
