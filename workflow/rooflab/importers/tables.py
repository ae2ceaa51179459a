"""Delimited text as DataFrames, and numbers as they are written in any country."""

import csv
import itertools
import math
import re
import sys
import unicodedata
from array import array
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import msgspec
import numpy as np
import pandas as pd

from rooflab.core.errors import Location, shorten
from rooflab.importers.base import T, lines_of
from rooflab.spec.scaling_series import words_of

MAX_ROWS, MAX_CELLS = 2_000_000, 50_000_000
SEPARATORS = ",;\t|"
_END = "\ud800"  # No UTF-8 file contains this character.
_SPACES = " '\u2019"
_PLAIN = str.maketrans({"\u2212": "-"} | dict.fromkeys(_SPACES))
_OTHER = {".": ",", ",": "."}
_NUMBERS = {
    mark: re.compile(
        rf"[-+\u2212]?(?:(?:\d+|[1-9]\d{{0,2}}(?:[{other}{_SPACES}]\d{{2,3}})*[{other}{_SPACES}]"
        rf"\d{{3}})(?:[{mark}]\d*)?|[{mark}]\d+)(?:[eE][-+\u2212]?\d+)?",
        re.ASCII,
    )
    for mark, other in _OTHER.items()
}
_PLAIN_NUMBERS = {
    mark: re.compile(rf"\d{{1,20}}[{mark}]\d+(?:[eE][-+]?\d\d?)?", re.ASCII) for mark in _OTHER
}
"""Nearly all times are written so, and need none of the care that `number` takes."""
AMBIGUOUS = re.compile(r"\s*[-+]?[1-9]\d{0,2}[.,]\d{3}\s*")
"""1,234 is above a thousand in one country, and below 2 in another."""
UNCLEAR = "'{}' may hold a decimal mark or a thousands separator, and no other cell shows which."

IsHeader = Callable[[list[str]], bool]


@dataclass(frozen=True)
class Table:
    """A header and the rows below it. `cells` and `widths` are indexed by line number."""

    location: Location
    separator: str
    header: list[str]
    cells: pd.DataFrame
    """Text, with the columns numbered. Short rows are padded, and long ones are cut."""
    widths: "pd.Series[int]"
    """How many cells each row had in the file."""

    def at(self, line: int) -> Location:
        return Location(self.location.file, int(line))

    def refuse(self, cells: "pd.Series[str]", message: str) -> None:
        """Raises for the first of `cells`, if there is one. Its text replaces `{}`."""
        for line, cell in zip(cells.index, cells, strict=True):
            raise self.at(line).error(message.replace("{}", shorten(cell.strip())))

    def decimal_mark(self, cells: "pd.Series[str]") -> str:
        """For a tool's own file, which has decimal points unless a spreadsheet saved it again."""
        if (mark := decimal_mark(cells)) is None and self.separator == ";":
            self.refuse(
                cells[cells.str.fullmatch(AMBIGUOUS)], f"{UNCLEAR} Use the tool's own file."
            )
        return mark or "."


def read_tables(
    path: Path, is_header: IsHeader, comments: tuple[str, ...] = (), separators: str = SEPARATORS
) -> list[Table]:
    """The first header may follow a title. A repeated header is skipped; another starts a table."""
    for line, text in enumerate(lines_of(path), 1):
        if found := split_header(text, is_header, separators):
            return list(_tables(path, line, *found, is_header, comments))
    return []


def header_pattern(*headings: str) -> str:
    """A regular expression for a line with all of these headings, in any order."""
    cells = (rf"(?=.*(?<![a-z_]){heading.replace('_', '[_ ]')}(?![a-z_]))" for heading in headings)
    return "^" + "".join(cells)


def records_of(path: Path, needed: list[str], kind: type[T]) -> list[T] | None:
    """The rows of a tool's CSV, or None if it has no such header. The first `needed` is a name."""
    if next(filter(str.strip, lines_of(path))).lstrip().startswith("{"):
        return None
    records = []
    tables = read_tables(path, lambda cells: set(needed) <= set(map(words_of, cells)), ("```",))
    for table in tables:
        names = list(map(words_of, table.header))
        label, *figures = (table.cells[names.index(name)] for name in needed)
        table.refuse(label[table.widths < len(needed)], "the row is cut short. Remove it.")
        table.refuse(label[label == "Total"], "the row 'Total' is not a measurement. Remove it.")
        mark = table.decimal_mark(pd.concat(figures))
        for line, *cells in table.cells.itertuples(name=None):
            row: dict[str, Any] = {"parameters": {}}
            for heading, name, cell in zip(table.header, names, map(str.strip, cells), strict=True):
                value = None if name in (needed[0], "error_message") else number(cell, mark)
                if name.startswith("parameter_"):
                    row["parameters"][heading[10:]] = (
                        cell if value is None or mark == "." else value
                    )
                elif cell:
                    row.setdefault(name, cell if value is None else value)
            try:
                records.append(msgspec.convert(row, kind, strict=False))
            except msgspec.ValidationError as error:
                raise table.at(line).error(
                    f"the row cannot be read: {error}. Use the file as the tool wrote it."
                ) from None
    return records if tables else None


def split_header(
    text: str, is_header: IsHeader, separators: str = SEPARATORS
) -> tuple[list[str], str] | None:
    """The headings and the separator of a line, if it is a header."""
    for separator in sorted(separators, key=text.count, reverse=True):
        if is_header(header := _trimmed(split_line(text, separator))):
            return header, separator
    return None


def split_line(text: str, separator: str) -> list[str]:
    text = text.removeprefix("# ") if separator == " " else text  # A header for gnuplot.
    cells = next(csv.reader([text[: 2**17]], delimiter=separator, skipinitialspace=True), [])
    return [cell.strip() for cell in cells]


def _trimmed(cells: list[str]) -> list[str]:
    return list(itertools.dropwhile(lambda cell: not cell, map(str.strip, cells[::-1])))[::-1]


def _tables(
    path: Path,
    line: int,
    header: list[str],
    separator: str,
    is_header: IsHeader,
    comments: tuple[str, ...],
) -> Iterator[Table]:
    # pandas.read_csv reports neither line numbers nor short rows, so csv.reader splits the text.
    below = itertools.islice(lines_of(path), line, None)
    lines = itertools.chain(("\n" if text.startswith(comments) else text for text in below), [_END])
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
    first, start, headings = line, line + 1, set(header) - {""}
    flat, starts, widths = list[str](), array("q"), array("q")
    try:
        for cells in reader:
            may_be_header = len(cells) != len(header) or not headings.isdisjoint(cells)
            if cells == [_END] or (may_be_header and is_header(_trimmed(cells))):
                if cells == [_END] or _trimmed(cells)[1:] != header[1:]:
                    index, grid = np.array(starts), np.array(flat, object).reshape(-1, len(header))
                    frame = pd.DataFrame(grid, index, dtype=object, copy=False)
                    where = Location(str(path), line)
                    yield Table(where, separator, header, frame, pd.Series(np.array(widths), index))
                    line, header = start, _trimmed(cells)
                    flat, starts, widths = [], array("q"), array("q")
            elif cells and cells[-1].endswith(_END):
                raise csv.Error("a cell is cut short")
            elif len(starts) == MAX_ROWS or len(flat) > MAX_CELLS:
                limit = (
                    f"the file has more than the limit of {MAX_ROWS} rows or {MAX_CELLS} cells. "
                    "Split it."
                )
                raise Location(str(path), start).error(limit)
            elif "".join(cells).strip():
                if (width := len(cells)) != len(header):
                    width = width if width < len(header) else max(len(header), len(_trimmed(cells)))
                    cells = (cells + [""] * len(header))[: len(header)]
                flat += map(sys.intern, cells)  # Most cells repeat, and so share one string.
                starts.append(start)
                widths.append(width)
            start = first + reader.line_num + 1
    except csv.Error as error:
        raise Location(str(path), start).error(
            f"the row cannot be read: {error}. Check that every quotation mark is closed."
        ) from None


def number(cell: str, mark: str = ".") -> int | float | None:
    """Reads a number with the decimal `mark` and any thousands separators, or returns None."""
    cell = cell.strip() if cell.isascii() else unicodedata.normalize("NFKC", cell).strip()
    if not _NUMBERS[mark].fullmatch(cell):
        return None
    plain = cell.replace(_OTHER[mark], "").replace(mark, ".").translate(_PLAIN)
    value = float(plain)
    if value.is_integer() and abs(value) < 2**63:
        return int(plain) if plain.isdigit() and len(plain) < 20 else int(value)
    return value if math.isfinite(value) else None


def numbers(cells: "pd.Series[str]", mark: str = ".") -> "pd.Series[float]":
    """NaN where a cell is not a number."""
    codes, distinct = pd.factorize(cells.to_numpy())
    is_plain = _PLAIN_NUMBERS[mark].fullmatch
    values = [
        float(cell.replace(mark, ".")) if is_plain(cell) else number(cell, mark)
        for cell in distinct
    ]
    return pd.Series(np.array(values, float)[codes], cells.index)


def decimal_mark(cells: Iterable[str]) -> str | None:
    """The mark of the first cell that can be read in only one way."""
    for cell in cells:
        if "." in cell or "," in cell:
            fitting = [mark for mark in _OTHER if number(cell, mark) is not None]
            if len(fitting) == 1:
                return fitting[0]
    return None
