"""The words of a command, in which `{...}` stands for a value of the point."""

import shlex
import string
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from functools import cache

from rooflab.core.errors import Location, shorten
from rooflab.core.point import Scope
from rooflab.spec.expression import Expression


@dataclass(frozen=True)
class Field:
    """`{text:form}`: a name or an expression and, for an array, the form of its file."""

    text: str
    form: str


@dataclass(frozen=True)
class Word:
    text: str
    location: Location = field(repr=False, compare=False)

    @property
    def fields(self) -> list[Field]:
        try:
            return [found for _, found in _parts(self.text) if found]
        except ValueError:
            raise self.location.error(
                f"the braces in '{shorten(self.text)}' hold no name or expression. To write a "
                f"literal brace, double it: {{{{ or }}}}."
            ) from None

    def is_known_in(self, scope: Scope) -> bool:
        return all(
            found.text != "return" and Expression(found.text, self.location).names <= scope.keys()
            for found in self.fields
        )

    def filled(self, scope: Scope, files: Mapping[Field, str] | None = None) -> str:
        def value(found: Field) -> object:
            if files and found in files:
                return files[found]
            if found.text in scope:
                return scope[found.text]
            return Expression(found.text, self.location).number(scope)

        return "".join(text + (str(value(f)) if f else "") for text, f in _parts(self.text))


@cache
def _parts(word: str) -> tuple[tuple[str, Field | None], ...]:
    parts = []
    for text, name, form, conversion in string.Formatter().parse(word):
        if conversion or (name is not None and not name.strip()):
            raise ValueError
        parts.append((text, Field(name.strip(), (form or "").strip()) if name else None))
    return tuple(parts)


def fill(words: Iterable[Word], scope: Scope, files: dict[Field, str] | None = None) -> list[str]:
    """`{flags}` alone is as many words as there are flags. No other value is ever split."""
    filled: list[str] = []
    for word in words:
        text = word.filled(scope, files)
        is_options = word.text == "{flags}" and Field("flags", "") not in (files or {})
        filled += shlex.split(text) if is_options else [text]
    return filled
