"""CSV cells that a spreadsheet will not run."""

import csv
import io
import re
from collections.abc import Iterable, Sequence

# Compiler flags start with a dash too. They stay as they are unless they could call something.
_FORMULA = re.compile(r"'*\s*([=+@]|-.*[(|!&]|-[\d.\s]+[-+*/^])|'*[\t\r]", re.DOTALL)


def escape(text: str) -> str:
    return f"'{text}" if _FORMULA.match(text) else text


def unescape(text: str) -> str:
    return text[1:] if text.startswith("'") and _FORMULA.match(text) else text


def csv_text(header: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    """None is an empty cell, and a float has every digit."""
    text = io.StringIO()
    writer = csv.writer(text, lineterminator="\n")
    writer.writerow(header)
    for row in rows:
        writer.writerow(escape(_printable(cell)) if isinstance(cell, str) else cell for cell in row)
    return text.getvalue()


def _printable(text: str) -> str:
    """What a crashing kernel prints may hold any byte."""
    return re.sub(r"[\x00-\x08\x0b-\x1f]", " ", text)
