import re
import shlex

import click
import pytest
import yaml

from rooflab.cli import rooflab
from rooflab.core.columns import SUMMARY_COLUMNS
from rooflab.core.workspace import SHIPPED
from rooflab.spec.schema import SCHEMAS

PAGES = {path: path.read_text() for path in [SHIPPED / "README.md", *SHIPPED.glob("docs/*.md")]}


def keys_of(schema):
    if isinstance(schema, dict):
        yield from schema.get("properties", ())
        for child in schema.values():
            yield from keys_of(child)


def write_example(lab, page):
    """Each block of code under the name of a file."""
    text = PAGES[SHIPPED / page]
    for name, content in re.findall(r"`(config/\S+)`:\n\n```\w+\n(.*?)```", text, re.S):
        lab.write(name, content)
    lab.configure(measure={"repetitions": 2})
    return text


def test_the_example_of_the_readme_runs(lab):
    text = write_example(lab, "README.md")
    lab.write("../norm.c", re.search(r"`norm.c`:\n\n```c\n(.*?)```", text, re.S)[1])
    done = lab.rooflab(*re.search(r"^rooflab (add .*)", text, re.M)[1].split())
    assert "x: {type: fp64, shape: [n]}" in done.stdout
    (point,) = lab.run("norm").itertuples()
    assert (point.status, point.time_s > 0) == ("unchecked", True)


def test_the_first_kernel_runs(lab):
    write_example(lab, "docs/first-kernel.md")
    assert list(lab.run("blur").status) == ["ok"] * 4


def test_the_example_of_a_model_runs(lab, monkeypatch):
    text = write_example(lab, "docs/models.md")
    lab.run("growth")
    monkeypatch.chdir(lab.root)
    exec(re.search(r"```python\n(.*?)```", text, re.S)[1], names := {})
    assert names["prediction"].lo < names["prediction"].value < names["prediction"].hi


def test_the_example_of_a_search_runs():
    exec(re.search(r"```python\n(.*?)```", PAGES[SHIPPED / "docs/tuning.md"], re.S)[1], {})


def test_the_example_of_an_import_runs(lab):
    write_example(lab, "docs/imports.md")
    for step in ("import", "aggregate"):
        assert lab.rooflab(step, "theirs").returncode == 0
    assert list(lab.table("theirs").gflops) == pytest.approx([2 / 1.535, 2 / 0.305])


def test_the_example_of_scaling_gives_the_answer_that_it_shows(lab):
    text = write_example(lab, "docs/scaling.md")
    for step in ("import", "aggregate"):
        assert lab.rooflab(step, "solver").returncode == 0
    last = lab.table("solver", "scaling").iloc[-1]
    assert f"the speed-up is {last.parallel_speedup:.2f}×" in text
    assert f"serial fraction is {last.serial_fraction:.1%}" in text


def blocks_of(*languages):
    found = (re.findall(r"^```(\w*)\n(.*?)^```", text, re.S | re.M) for text in PAGES.values())
    return [code for blocks in found for language, code in blocks if language in languages]


def parse(line):
    """Reads a command line as click does, but runs nothing and looks for no file.

    In a line of usage, brackets mark optional parts, and a word in capitals stands for a value.
    """
    words = shlex.split(re.sub(r"\[(--[^]]*|[A-Z.]+)\]", r"\1", line), comments=True)[1:]
    group = click.Context(rooflab)
    _, command, arguments = rooflab.resolve_command(group, words)
    context = click.Context(command, group, **command.context_settings)
    values, extra, _ = command.make_parser(context).parse_args(arguments)
    missing = [
        each.name
        for each in command.params
        if each.required and not (isinstance(value := values.get(each.name), str | tuple) and value)
    ]
    if extra or missing:
        raise click.UsageError(f"{line}: extra {extra}, missing {missing}")


def test_every_command_line_parses():
    code = "".join(blocks_of("", "sh", "console", "yaml"))
    lines = re.findall(r"^(?:\$ | *- run: )?(rooflab .*?)(?: &&.*)?$", code, re.M)
    assert len(lines) > 15
    for line in lines:
        parse(line)


@pytest.mark.parametrize("words", ["compile a", "diff HEAD --fast", "compare a", "doctor a"])
def test_a_wrong_command_line_does_not_parse(words):
    with pytest.raises(click.UsageError):
        parse(f"rooflab {words}")


def test_every_block_of_yaml_parses():
    assert {type(yaml.safe_load(code)) for code in blocks_of("yaml")} == {dict}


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
    return {"", *(re.sub(r"[^\w -]", "", text.lower()).replace(" ", "-") for text in headings)}


def test_links_lead_somewhere():
    broken = [
        (path.name, file, anchor)
        for path, text in PAGES.items()
        for file, anchor in re.findall(r"\]\(([^)#]*)#?([^)]*)\)", text)
        if not (target := path.parent / (file or path.name)).exists()
        or anchor not in anchors(target)
    ]
    assert broken == []
