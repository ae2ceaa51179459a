"""The examples on the pages of the manual, and a comparison of shown and printed output."""

import re
from dataclasses import dataclass
from itertools import pairwise

import yaml

from rooflab.core.workspace import SHIPPED

PAGES = {path: path.read_text() for path in [SHIPPED / "README.md", *SHIPPED.glob("docs/*.md")]}

_BLOCK_OR_HEADING = re.compile(
    r"(?:`(?P<file>[^`\s]+)`:\n\n)?^ *```(?P<language>\w*)\n(?P<text>.*?)^ *```|^#+ (?P<heading>[^\n]*)",
    re.S | re.M,
)


@dataclass(frozen=True)
class Example:
    """One command line of an `sh` block, or a whole block of any other kind."""

    page: str
    section: str
    text: str
    file: str | None = None
    """The name of the file, if the page gives it just above the block."""

    def lies_in(self, *places):
        """A place is a page, such as `tuning.md`, or a section, such as `README.md#limits`."""
        return self.page in places or f"{self.page}#{self.section}" in places

    @property
    def command(self):
        return self.text.splitlines()[0].removeprefix("$ ")

    @property
    def output(self):
        return self.text.partition("\n")[2] if self.text.startswith("$ ") else self.text

    @property
    def keys(self):
        return yaml.safe_load(self.text)


def anchor(heading):
    return re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-")


def examples_of(page, text):
    section = ""
    for found in _BLOCK_OR_HEADING.finditer(text):
        if found["heading"]:
            section = anchor(found["heading"])
        elif found["language"] == "sh":
            lines = (line for line in found["text"].splitlines() if not line.startswith("#"))
            yield from (Example(page, section, line) for line in lines if line)
        else:
            yield Example(page, section, found["text"], found["file"])


EXAMPLES = [each for path, text in PAGES.items() for each in examples_of(path.name, text)]


class Reader:
    """Hands out examples, and remembers which ones nobody has asked for."""

    def __init__(self, examples):
        self._examples, self.unused = examples, set(examples)

    def __call__(self, start, page=None):
        """The one example that starts with this text."""
        found = {e for e in self._examples if e.text.startswith(start) and page in (None, e.page)}
        assert len(found) == 1, f"{len(found)} examples start with {start!r}"
        self.unused -= found
        return found.pop()

    def save_files(self, lab, changes=None):
        """Writes each block that has a file name above it into the workspace."""
        files = {each.file: each for each in self._examples if each.file}
        for name, each in files.items():
            lab.write(name, changed(each.text, (changes or {}).get(name, {})))
        self.unused -= set(files.values())


def changed(text, changes):
    """Makes an example smaller, or fills in its placeholders. Each old text must be in it."""
    for old, new in changes.items():
        assert old in text, f"{old!r} is no longer in {text!r}"
        text = text.replace(old, new)
    return text


def missing_from(printed, shown):
    """The table headings and sentences of `shown` that were not printed, whatever their numbers."""
    have = set(_shape(printed).values())
    return [part for part, shape in _shape(shown).items() if shape not in have]


def _shape(output):
    """Each table heading and sentence, with its numbers left out. Table rows are dropped."""
    lines, found, is_table = [*output.splitlines(), ""], {}, False
    for line, below in pairwise(lines):
        is_table = is_table and bool(line.strip())
        if below.strip().startswith("──"):
            found[line.strip()], is_table = tuple(re.split(r"\s{2,}", line.strip())), True
        elif not is_table and line.strip() not in ("", "..."):
            found |= {each: _without_numbers(each) for each in re.split(r"(?<=\.) ", line.strip())}
    return found


def _without_numbers(sentence):
    sentence = re.sub(r"\S*[\d=]\S*( ([nµm]?s|min|[kMGT]?FLOP/s)\b\S*)?", "#", sentence)
    return re.sub(r"#( #)*( \w+?)s\b", r"#\2", re.sub(r"#( #)+", "#", sentence))
