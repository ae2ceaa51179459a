"""Advice that the users of `rooflab run` and `rooflab.bench` can follow."""

import ast
import re
from dataclasses import replace
from pathlib import Path

import pytest

import rooflab
from rooflab.analysis.front_ends import BENCH, PHRASES, RUN, reworded
from rooflab.analysis.summary import summarize
from rooflab.backends.process import timed_out
from tests.support import outcome, run_of

PACKAGE = Path(rooflab.__file__).parent
ADVISERS = (
    *("analysis/cautions.py", "analysis/diagnosis.py", "analysis/hotspots.py"),
    *("backends/process.py", "backends/command_runner.py", "collectors/profiles.py"),
    *("machine/probe.py", "machine/sweep.py"),
)
ONLY_IN_YAML = r"measure\.[a-z]|--config|'\w+: \w+'"


def texts(*paths):
    nodes = (node for path in paths for node in ast.walk(ast.parse(path.read_text())))
    return [n.value for n in nodes if isinstance(n, ast.Constant) and isinstance(n.value, str)]


def test_every_phrase_is_still_in_the_source():
    folders = ("analysis", "backends", "collectors", "engine", "machine")
    paths = (path for folder in folders for path in (PACKAGE / folder).rglob("*.py"))
    source = "\n".join(texts(*(path for path in paths if path.stem != "front_ends")))
    assert [phrase for own in PHRASES.values() for phrase in own if phrase not in source] == []


@pytest.mark.parametrize("front_end", [RUN, BENCH])
def test_no_advice_needs_a_workspace(front_end):
    said = (reworded(text, front_end) for text in texts(*(PACKAGE / name for name in ADVISERS)))
    assert [text for text in said if re.search(ONLY_IN_YAML, text)] == []


@pytest.mark.parametrize(
    ("front_end", "for_noise", "for_timeout"),
    [
        ("", "raise measure.budget", "raise measure.timeout"),
        (RUN, "raise --repetitions", "experiment.yaml"),
        (BENCH, 'measure={"budget"', 'measure={"timeout"'),
    ],
)
def test_a_run_is_advised_in_the_terms_of_its_front_end(front_end, for_noise, for_timeout):
    message = timed_out(1, "It").message
    slow = replace(outcome("slow"), status="timeout", message=message, timing=None)
    run = run_of(outcome(times=(1, 2, 3, 4, 5, 6, 7)), slow)
    results = summarize(replace(run, front_end=front_end))
    assert for_noise in results.rows[0].warnings
    assert for_timeout in results.rows[1].message
    assert for_timeout in results.headline.failures[0][2]
