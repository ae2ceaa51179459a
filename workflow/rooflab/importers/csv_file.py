"""A CSV with one row for each repetition, like `samples.csv`, or each point, like `summary.csv`."""

import math
import re
import unicodedata
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from rooflab.core.cells import unescape
from rooflab.core.errors import Location, shorten, suggestion
from rooflab.core.names import AXES
from rooflab.core.point import Value
from rooflab.importers import tables
from rooflab.importers.base import LONGEST, SHORTEST, Entry, Reading, require_time, too_many_points
from rooflab.importers.counters import CountingTool, Sum
from rooflab.importers.headings import (
    POINT_AXES,
    Columns,
    Naming,
    columns_of,
    counts_in,
    find_header,
    unit_of,
)
from rooflab.importers.tables import AMBIGUOUS, UNCLEAR, Table, decimal_mark, number, numbers
from rooflab.spec.axes import MAX_POINTS
from rooflab.store.checks import PASSING, Errors
from rooflab.store.imported import Digest, Reported

_TEXT_AXES = set(POINT_AXES) - {"threads", "ranks"}
_STATUSES = (*PASSING, "wrong", "crashed", "timeout", "build_failed", "skipped")
_INDEPENDENT = (
    "The confidence intervals assume that each row is a separate run, and that the runs of "
    "different points were interleaved."
)
_ERROR = re.compile(r"#[A-Z/0]+[!?]|#N/A|#{3,}")
_OTHER_STATUSES = dict.fromkeys(("", "success", "completed", "done", "pass", "passed"), "unchecked")
_FAILURES = dict.fromkeys(("fail", "failed", "failure", "error", "oom", "crashed"), "crashed")
_FAILURES |= dict.fromkeys(("timeout", "timed out", "timed_out"), "timeout")
_OTHER_STATUSES |= _FAILURES
_UNKNOWN = ("", "nan", "na", "n/a", "#n/a", "null", "none", "-")
_WORK = {"flops": "flops", "bytes": "bytes", "ops": "ops", "working_set_bytes": "working_set"}
_RATES = {"gflops": "flops", "gbytes_per_s": "bytes", "gops": "ops"}
_COUNTERS = ("counted_flops", "bytes_L1", "bytes_L2", "bytes_L3", "bytes_DRAM")
_ERRORS = ("max_abs_error", "max_rel_error", "normwise_error", "max_ulp_error", "check_resolution")
_DIGEST = ("time_lo_s", "time_hi_s", "time_mean_s", "time_std_s", "time_min_s", "time_max_s")
_PROCESS = ("process_user_s", "process_system_s", "peak_memory_bytes")
_NUMERIC = (*_WORK, *_RATES, *_COUNTERS, *_ERRORS, *_DIGEST, *_PROCESS, "intensity", "repetitions")
_COUNTED = CountingTool(
    flops={"any": (Sum({"counted_flops": 1}),)},
    traffic={column.removeprefix("bytes_"): (Sum({column: 1}),) for column in _COUNTERS[1:]},
    flag="",
)


def read_csv(path: Path, naming: Naming) -> Reading:
    header, separator = find_header(path, naming)
    # Files that were joined repeat their header. Its first cell may follow a byte order mark.
    (table,) = tables.read_tables(
        path, lambda row: row[1:] == header[1:] and header[0] in "".join(row[:1]), (), separator
    )
    notes: list[str] = []
    header = [re.sub(r"^#\s*", "", header[0]), *header[1:]]
    columns = columns_of(header, _rows(table, notes), naming, table.location)
    points, figures = _long_form(table, columns)
    mark = _decimal_mark(table, points, figures)
    figures["seconds"] = _seconds(table, figures, mark, notes)
    ids = points.groupby(list(points), sort=False).ngroup() if len(points.columns) else 0
    rows = _figures(table, figures, mark).assign(point=np.asarray(ids))
    points = points[~rows["point"].duplicated().to_numpy()]
    if len(points) > MAX_POINTS:
        counts = points.nunique()
        raise too_many_points(
            table.at(points.index[MAX_POINTS]),
            f"Every column that summary.csv lacks is read as a parameter, and '{counts.idxmax()}' "
            f"has {counts.max()} values. If it is not a parameter, set it to 'ignore' under "
            "'columns'.",
        )
    values = {name: _values(table, name, points[name], mark, notes) for name in points.columns}
    _refuse_total(table, points, rows)
    ats = [{n: own[i] for n, own in values.items() if own[i] != ""} for i in range(len(points))]
    entries = _entries(table, ats, rows)
    if columns.left_out:
        names = shorten(", ".join(columns.left_out), 400)
        advice = "To keep one as a parameter, give it a name under 'columns'."
        notes.append(f"These columns of {path.name} were left out: {names}. {advice}")
    notes += [_INDEPENDENT] * any(e.reported and not e.reported.digest for e in entries)
    return Reading(tuple(entries), notes=tuple(notes), headings=tuple(header))


def _rows(table: Table, notes: list[str]) -> pd.DataFrame:
    cells, widths, width = table.cells, table.widths, len(table.header)
    starts = [cell for cell in cells[0].unique() if cell.startswith(("#", "//", "```"))]
    is_comment = cells[0].isin([cell for cell in starts if not _ERROR.fullmatch(cell)])
    # If every row starts with #, that is part of a label.
    is_comment &= (widths != width) | (not is_comment.all())
    if count := (is_comment & (widths == width)).sum():
        notes.append(
            f"Rows of {Path(table.location.file).name} that are commented out were skipped: "
            f"{count}."
        )
    for line in cells.index[(widths != width) & ~is_comment]:
        advice = "Give every row all its cells."
        if widths[line] > width:
            advice = f"Put a cell that holds '{table.separator}' in quotes."
        raise table.at(line).error(
            f"the row has {widths[line]} cells under {width} columns. {advice}"
        )
    if is_comment.all():
        raise table.location.error("no rows follow the header. Add one for each repetition.")
    return cells[~is_comment]


def _long_form(table: Table, columns: Columns) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The parameters and figures of each time. A row with several times gives several rows."""
    if not columns.times:
        raise table.location.error(
            "no column is left for the time. Name the time's column under 'columns'."
        )
    is_wide = len(columns.times) > 1
    for name in _NUMERIC:  # It is not known which of several times such a figure belongs to.
        if is_wide and columns.figures.pop(name, None) is not None:
            columns.left_out.append(name)
    units = columns.figures["unit"].map(unit_of) if "unit" in columns.figures else math.nan
    are_runs = all(re.search(r"(?i)(run|trial|rep)[\W_]*\d", heading) for heading in columns.times)
    points, figures = [], []
    names = counts_in(columns.times) or columns.times
    for name, (heading, (cells, unit)) in zip(names, columns.times.items(), strict=True):
        label = {"timing": name} if is_wide and not are_runs else {}
        points.append(pd.DataFrame({**columns.points, **label}, cells.index))
        own = {"time_s": cells, "heading": heading, "scale": unit or units}
        figures.append(pd.DataFrame({**columns.figures, **own}))
    return pd.concat(points), pd.concat(figures)


def _seconds(table: Table, cells: pd.DataFrame, mark: str, notes: list[str]) -> "pd.Series[float]":
    """NaN where a cell is no time. A cell may have its own unit, if the heading has no other."""
    values, name = numbers(cells["time_s"], mark), Path(table.location.file).name
    headings = ", ".join(f"'{shorten(heading)}'" for heading in cells["heading"].unique()[:20])
    if headings != "'time_s'":
        notes.append(f"The time in {name} is read from {headings}.")
    if len(bare := values[cells["scale"].isna()].dropna()):
        heading = shorten(cells["heading"][cells["scale"].isna()].iloc[0])
        advice = f"write 'columns: {{{heading}: time_ms}}' in the experiment, with its unit."
        # Whole numbers in the thousands are more often ticks of a fine clock than seconds.
        is_large = bare.median() > 1e5 or (bare.max() >= 1000 and (bare % 1 == 0).all())
        if is_large or heading.lower().endswith("_min"):  # That may be minutes or a minimum.
            raise table.location.error(f"'{heading}' has no unit, and may not be seconds: {advice}")
        notes.append(f"'{heading}' has no unit, so seconds were assumed. Otherwise, {advice}")
    # Dividing by 1000 rounds better than multiplying by 0.001.
    scale = cells["scale"].fillna(1)
    seconds = np.where(scale < 1, values / (1 / scale).round(), values * scale)
    odd = cells.loc[values.isna().to_numpy(), ["time_s", "scale"]].to_numpy()
    seconds[values.isna()] = [_duration(cell.strip(), scale, mark) for cell, scale in odd]
    return pd.Series(seconds, cells.index)


def _duration(cell: str, scale: float, mark: str) -> float:
    """The seconds of `75 ms`, of the shell's `1m2.5s`, or of Slurm's `1-02:03:04`."""
    if clock := re.fullmatch(r"(?:(?:(\d+)-)?(\d+)[:h])?(\d+)[:m](\d+[.,]?\d*)s?", cell):
        parts = (float(part.replace(",", ".")) for part in clock.groups("0"))
        return sum(part * unit for part, unit in zip(parts, (86400, 3600, 60, 1), strict=True))
    digits, word = cell.rstrip("abcdefghijklmnopqrstuvwxyzµμ"), re.sub(r".*[^a-zµμ]", "", cell)
    value, unit = number(digits, mark), 60 if word == "min" else unit_of(word)
    if not (value and unit and (math.isnan(scale) or scale == unit)):
        return math.nan
    return value / round(1 / unit) if unit < 1 else value * unit


def _decimal_mark(table: Table, points: pd.DataFrame, figures: pd.DataFrame) -> str:
    """One mark holds for the whole file. The times decide it if they can."""
    if mark := decimal_mark(times := figures["time_s"]):
        return mark
    others = [figures[name] for name in _NUMERIC if name in figures]
    others += [points[name] for name in points.columns if name not in _TEXT_AXES]
    cells = pd.concat([each.drop_duplicates() for each in (times, *others)])
    cells = cells.sort_index(kind="stable")
    # Spreadsheets separate cells with semicolons in countries that write decimal commas.
    usual = "," if table.separator == ";" else "."
    doubts = cells[[usual not in cell and bool(AMBIGUOUS.fullmatch(cell)) for cell in cells]]
    hint, is_marked = decimal_mark(cells), any(usual in cell for cell in times)
    if doubts.empty and is_marked:
        return usual
    if not (doubts.empty or hint or is_marked):
        # Times with three decimals are common. Whole seconds, all above a thousand, are not.
        if usual == "," and all("." in cell for cell in times):
            return "."
        table.refuse(doubts, f"{UNCLEAR} Use decimal points and no thousands separators.")
    return hint or usual


def _figures(table: Table, cells: pd.DataFrame, mark: str) -> pd.DataFrame:
    """The checked values of each row. Columns that rooflab computes itself are not read."""
    rows = pd.DataFrame({"status": "unchecked", "message": cells.get("message", "")}, cells.index)
    if "status" in cells:
        rows["status"] = cells["status"].str.strip().str.lower().str.replace(" ", "_")
        rows["status"] = rows["status"].replace(_OTHER_STATUSES)
        if len(odd := rows["status"][~rows["status"].isin(_STATUSES)]):
            hint = suggestion(odd.iloc[0], _STATUSES)
            table.refuse(
                odd,
                f"'{{}}' is not a known status. {hint} If the column means something else, rename "
                "it under 'columns'.",
            )
    times = cells["seconds"]
    rows["time_s"] = times.where(times.between(SHORTEST, LONGEST))
    # Scripts often write why a run failed in the place of its time.
    failures = cells["time_s"][times.isna()].str.strip().str.lower().map(_FAILURES)
    rows.loc[times.isna(), "status"] = np.where(
        failures.isna(), rows["status"][times.isna()], failures
    )
    # Our own format has a status for a run that failed. Other files just give it no time.
    is_bad = (rows["time_s"].isna() & rows["status"].isin(PASSING)).to_numpy()
    is_blank = is_bad & (cells["heading"] != "time_s").to_numpy()
    is_blank[is_blank] = cells["time_s"][is_blank].str.strip().str.lower().isin(_UNKNOWN)
    rows.loc[is_blank, ["status", "message"]] = "skipped", "A row of the file has no time."
    for line in cells.index[is_bad & ~is_blank]:
        row = cells[is_bad & ~is_blank].iloc[0]
        _refuse_time(row["heading"], row["time_s"].strip(), row["seconds"], mark, table.at(line))
    # A rate is only used to find the work, where the file does not give that.
    spare = {rate for rate, work in _RATES.items() if work in cells}
    spare |= {"intensity"} if "flops" in cells and "bytes" in cells else set()
    for name in (name for name in _NUMERIC if name in cells and name not in spare):
        rows[name] = numbers(cells[name], mark)
        odd = cells[name][~rows[name].between(0, math.inf if name in _ERRORS else 1e30)]
        table.refuse(
            odd[~odd.str.strip().str.lower().isin(_UNKNOWN)],
            f"{name} is '{{}}'. Give a number from 0 to 1e+30, with '{mark}' for a decimal mark "
            "as elsewhere in the file, or leave it empty.",
        )
    if "calls" in cells:
        rows["calls"] = numbers(cells["calls"], mark)
        odd = cells["calls"][~((rows["calls"] > 0) & (rows["calls"] % 1 == 0)) & times.notna()]
        table.refuse(
            odd[odd.str.strip() != ""], "calls is '{}', but it must be a whole number above 0."
        )
    return rows


def _refuse_time(heading: str, cell: str, seconds: float, mark: str, at: Location) -> None:
    if not math.isnan(seconds):
        require_time(seconds, at)
    if not cell:
        raise at.error(f"{heading} is missing. Fill it in, or remove the row.")
    cause = "which is not a number. Correct it, or remove the row."
    if decimal_mark([cell]):
        cause = f"but other cells have '{mark}' for a decimal mark. Use one mark throughout."
    raise at.error(f"{heading} is '{shorten(cell)}', {cause}")


def _values(
    table: Table, name: str, cells: "pd.Series[str]", mark: str, notes: list[str]
) -> list[Value]:
    """A parameter's value at each point: numbers if the whole column is numeric, else text."""
    texts = cells.map(lambda cell: re.sub("[\0\u200b\ufeff]", "", cell))
    texts = texts.map(lambda cell: unescape(unicodedata.normalize("NFC", cell).strip()))
    errors = texts[texts.str.fullmatch(_ERROR)]
    table.refuse(errors, f"{name} is {{}}, which is a spreadsheet's error value. Correct it.")
    distinct = texts[texts != ""].drop_duplicates()
    if name not in _TEXT_AXES:
        mark = (table.separator != "," and decimal_mark(distinct)) or mark
        known = {text: value for text in distinct if (value := number(text, mark)) is not None}
        odd = distinct[~distinct.isin(known)]
        # The versions 3.1 and 3.10 would be the same number.
        inexact = [value for value in known.values() if isinstance(value, float)]
        if name in AXES or (odd.empty and len(set(inexact)) == len(inexact)):
            return [known.get(text, text) for text in texts]
        if known:
            cause = f"line {odd.index[0]} has '{shorten(odd.iloc[0])}'" if len(odd) else ""
            notes.append(
                f"The values of '{name}' in {Path(table.location.file).name} are read as text, "
                f"not numbers: {cause or 'some differ only in trailing zeros'}."
            )
    # Names that look alike may be one name typed twice. Single letters are kept apart, as in BLAS.
    first: dict[str, tuple[int, str]] = {}
    for line, text in zip(distinct.index, distinct, strict=True):
        gist = " ".join(unicodedata.normalize("NFKC", text).casefold().split()).removesuffix(".")
        earlier, other = first.setdefault(gist, (line, text)) if len(text) > 1 else (line, text)
        if other != text and name not in ("flags", "precision", "cache"):
            raise table.at(line).error(
                f"{name} is '{shorten(text)}' here, and '{shorten(other)}' in line {earlier}. If "
                "they mean the same, spell them alike. If not, give them names that differ by "
                "more than letter case, spaces or a final dot."
            )
    return list(texts)


def _refuse_total(table: Table, points: pd.DataFrame, rows: pd.DataFrame) -> None:
    """A spreadsheet's last row often sums up the others. But a kernel may be named `sum`."""
    label = "|".join(c.strip() for c in points.iloc[-1] if c.strip() and number(c) is None)
    if re.fullmatch(r"(?i)(totals?|grand total|sum|mean|average):*", label):
        is_last = rows["point"] == len(points) - 1
        own, others = rows["time_s"][is_last].dropna(), rows["time_s"][~is_last].dropna()
        is_summary = np.isclose(own.sum(), [others.sum(), others.mean()], rtol=0.01, atol=0).any()
        if len(own) == 1 and len(others) > 1 and is_summary:
            raise table.at(points.index[-1]).error(
                f"the row '{label}' sums up the others, and is not a measurement. Remove it."
            )


def _entries(table: Table, ats: list[dict[str, Value]], rows: pd.DataFrame) -> list[Entry]:
    """As in our own runs, a point has the status of its worst repetition."""
    for name in rows.columns.intersection(list(_WORK)):
        values = rows[name].groupby(rows["point"])
        if (differs := values.transform("max") > 1.1 * values.transform("min")).any():
            own = rows[name][rows["point"] == rows["point"][differs].iloc[0]].dropna()
            raise table.at(int((own - own.iloc[0]).abs().idxmax())).error(
                f"{name} differs from that of line {own.index[0]}, which is a repetition of the "
                "same point. If these are different problems, add a column that tells them "
                "apart, such as n."
            )
    for rate in rows.columns.intersection(list(_RATES)):
        rows[_RATES[rate]] = (1e9 * rows[rate] * rows["time_s"]).replace(0, math.nan)
    rows = rows.reset_index(names="line")
    severity = rows["status"].map({s: min(i, len(PASSING)) for i, s in enumerate(_STATUSES)})
    groups = rows.assign(severity=severity).groupby("point")
    how = {name: "max" if name in _ERRORS else "median" for name in _NUMERIC if name in rows}
    summary = groups.agg({"line": "first"} | how)
    worst = rows.loc[groups["severity"].idxmax()]
    summary = summary.assign(status=list(worst["status"]), message=list(worst["message"]))
    times, calls, entries = rows["time_s"].to_numpy(), rows.get("calls"), []
    for point, (at, record) in enumerate(zip(ats, summary.to_dict("records"), strict=True)):
        known = {str(name): value for name, value in record.items() if not pd.isna(value)}
        known["times"] = times[mine := groups.indices[point]].tolist()
        known["calls"] = [] if calls is None else calls.to_numpy()[mine].tolist()
        entries.append(_entry(at, known, table.at(known["line"])))
    return entries


def _entry(at: dict[str, Value], row: dict[str, Any], where: Location) -> Entry:
    work = {name: row[column] for column, name in _WORK.items() if column in row}
    if (intensity := row.get("intensity")) and "flops" in work:
        work.setdefault("bytes", work["flops"] / intensity)
    elif intensity and "bytes" in work:
        work["flops"] = work["bytes"] * intensity
    reported, times = None, row["times"]
    if row["status"] in PASSING:
        user, system, peak = map(row.get, _PROCESS)
        counts = tuple(None if math.isnan(count) else int(count) for count in row["calls"])
        digest = _digest(row, times[0], where) if len(times) == 1 else None
        reported = Reported(tuple(times), counts, digest, user, system, peak and round(peak))
    counters = {name: row[name] for name in _COUNTERS if name in row}
    errors = Errors(*map(row.get, _ERRORS)) if row.keys() & _ERRORS else None
    status, message = row["status"], unescape(row["message"].strip())
    return Entry(
        at, where, reported, status, message, work, counters, _COUNTED if counters else None, errors
    )


def _digest(row: dict[str, Any], median: float, where: Location) -> Digest | None:
    low, high, *others = map(row.get, _DIGEST)
    repetitions = round(row.get("repetitions", 0)) or None
    if low is None or high is None:
        return Digest(repetitions, None, None, *others) if repetitions not in (None, 1) else None
    if not 0 < low <= median <= high:
        raise where.error(
            "time_s must lie between time_lo_s and time_hi_s, and all three must be above 0."
        )
    return Digest(repetitions, low, high, *others)
