"""The manual names every key and column, and its links work. tests/manual runs its examples."""

import re

import pytest
import yaml

from rooflab.core.columns import SUMMARY_COLUMNS
from rooflab.spec.schema import SCHEMAS
from tests.manual.pages import PAGES, anchor


def keys_of(schema):
    if isinstance(schema, dict):
        yield from schema.get("properties", ())
        for child in schema.values():
            yield from keys_of(child)


@pytest.mark.parametrize("path", sorted(SCHEMAS.iterdir()), ids=lambda path: path.name)
def test_every_key_is_in_the_manual(path):
    manual = "".join(PAGES.values())
    words = set(re.findall(r"\w+", " ".join(re.findall(r"`+([^`]+)`+", manual))))
    assert set(keys_of(yaml.safe_load(path.read_text()))) <= words


def test_every_column_is_in_the_manual():
    manual = "".join(PAGES.values())
    assert [column for column in SUMMARY_COLUMNS if f"`{column}`" not in manual] == []


def anchors(path):
    headings = re.findall(r"^#+ (.*)", PAGES.get(path.resolve(), ""), re.M)
    return {"", *map(anchor, headings)}


def test_links_lead_somewhere():
    broken = [
        (path.name, file, section)
        for path, text in PAGES.items()
        for file, section in re.findall(r"\]\(([^)#]*)#?([^)]*)\)", text)
        if not (target := path.parent / (file or path.name)).exists()
        or section not in anchors(target)
    ]
    assert broken == []
