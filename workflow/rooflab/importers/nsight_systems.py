"""The CUDA summaries and GPU trace of `nsys stats`, as CSV or in its default columns."""

import itertools
import re
from collections.abc import Iterator
from pathlib import Path
from unicodedata import normalize

import pandas as pd

from rooflab.core.errors import Location
from rooflab.importers.base import SECONDS_IN, Reading, lines_of
from rooflab.importers.launches import SECONDS, Launches, profile
from rooflab.importers.nsight_compute import NSIGHT
from rooflab.importers.tables import Table, header_pattern, numbers, read_tables

PATTERN = "|".join(
    header_pattern(*headings)
    for headings in (
        (r"time ?\W%", "total time", "(name|operation|range)"),
        ("duration", "corrid", "grdx"),
    )
)
_CATEGORIES = {"CUDA_KERNEL": "kernel", "MEMORY_OPER": "copy", "CUDA_API": "api"}


def read_nsight_systems(path: Path) -> Reading:
    tables = read_tables(path, _is_header) or list(_text_tables(path))
    launches: list[Launches] = []
    # Two reports may describe the same launches, so each kind comes from the first that has it.
    for table in tables:
        known = {each.kind for each in launches}
        launches += [each for each in _launches(table) if each.kind not in known]
    if not launches:
        raise Location(str(path)).error(
            "the file has no CUDA report. Make one with: nsys stats -r cuda_gpu_kern_sum -f csv"
        )
    return profile(path, launches, NSIGHT)


def _is_header(cells: list[str]) -> bool:
    """Any report's header ends the table before it, including those that are not read."""
    return len(cells) > 3 and any(
        re.match(r"(?i)(total|duration)( time)? ?(\W|$)", cell) for cell in cells
    )


def _text_tables(path: Path) -> Iterator[Table]:
    """A row of dashes under the header shows where each column is."""
    lines = list(lines_of(path))
    for index, text in enumerate(lines):
        if index and re.fullmatch(r" *-+( +-+){3,}\s*", text):
            starts = [found.start() for found in re.finditer("-+", text)]
            spans = list(zip(starts, [*starts[1:], None], strict=True))
            body = itertools.takewhile(str.strip, itertools.islice(lines, index + 1, None))
            header, *rows = (
                [row[a:b].strip() for a, b in spans] for row in (lines[index - 1], *body)
            )
            cells = pd.DataFrame(
                rows, range(index + 2, index + 2 + len(rows)), range(len(spans)), object
            )
            yield Table(
                Location(str(path), index), " ", header, cells, pd.Series(len(spans), cells.index)
            )


def _launches(table: Table) -> Iterator[Launches]:
    headings = [normalize("NFKC", h).lower().removesuffix(")").partition("(") for h in table.header]
    # Short rows are the messages that nsys prints between its reports.
    is_short = table.widths < len(headings)
    table.refuse(
        table.cells[0][is_short & (table.widths > 2) & table.cells[0].str.match(r"\d")],
        "the row is cut short. Run nsys stats again.",
    )
    cells = {
        name.strip(): table.cells[i][~is_short].str.strip()
        for i, (name, _, _) in enumerate(headings)
    }
    time = "duration" if "grdx" in cells else "total time"
    counted = next(
        (n for n in ("instances", "num calls", "calls", "count", "operations") if n in cells), ""
    )
    if time not in cells or (names := cells.get("name", cells.get("operation"))) is None:
        return
    unit = (
        next(unit for name, _, unit in headings if name.strip() == time).removesuffix("ec") or "ns"
    )
    if unit not in SECONDS_IN:
        raise table.location.error(
            f"'{unit}' is not a unit of time. Run nsys stats with --timeunit nsec."
        )
    mark = table.decimal_mark(pd.concat([cells.get("time", cells[time]), cells[time]]))
    totals = numbers(cells[time], mark) * SECONDS_IN[unit]
    calls = numbers(cells[counted], mark) if counted else pd.Series(1.0, names.index)
    is_bad = ~(totals.between(0, 1e12) & calls.between(1, 1e18))
    table.refuse(names[is_bad], "'{}' needs a time and a number of launches. Correct the row.")
    for line, name, total, count in zip(names.index, names, totals, calls, strict=True):
        if "category" in cells:
            kind = _CATEGORIES.get(cells["category"][line], "")
        elif name.startswith("[CUDA "):
            kind = "copy" if re.search("(?i)memcpy|memset", name) else ""
        elif counted in ("num calls", "calls"):  # The report of system calls has the same header.
            kind = "api" if re.match(r"cu(da)?[A-Z]", name) else ""
        else:
            kind = "kernel" if counted in ("instances", "") else ""
        if kind:
            # Different kernels may be shortened to the same name.
            is_unclear = counted and name.endswith("…") and (names == name).sum() > 1
            device = re.sub(r" \(\d+\)$", "", cells["device"][line]) if "device" in cells else ""
            label = f"{name} (line {line})" if is_unclear else name
            yield Launches(line, kind, label, device, int(count), {SECONDS: total / count})
