"""The cells of CSV files. Text is escaped so that a spreadsheet does not run it as a formula."""

import re
from typing import Any, TypeVar

T = TypeVar("T")

# Compiler flags start with a dash too. They stay as they are unless they could call something.
_FORMULA = re.compile(r"'*\s*([=+@]|-.*[(|!&]|-[\d.\s]+[-+*/^])|'*[\t\r]", re.DOTALL)


def escape(text: str) -> str:
    return f"'{text}" if _FORMULA.match(text) else text


def unescape(text: str) -> str:
    return text[1:] if text.startswith("'") and _FORMULA.match(text) else text


def safe_cell(cell: T) -> T | str:
    """Escapes text, and blanks its control characters: a crashing kernel may print any byte."""
    return escape(re.sub(r"[\x00-\x08\x0b-\x1f]", " ", cell)) if isinstance(cell, str) else cell


def number_text(value: Any) -> str:
    """Writes every digit of a number, and a whole number without ".0"."""
    return repr(float(value)).removesuffix(".0")
