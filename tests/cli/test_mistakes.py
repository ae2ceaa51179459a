"""Commands and calls as a newcomer may type them."""

import shlex

import pytest
from click.testing import CliRunner

from rooflab import Lab, bench
from rooflab.cli import rooflab
from rooflab.core.errors import RooflabError, describe


def files_of(lab):
    return {path: path.is_file() and path.read_bytes() for path in lab.root.rglob("*")}


@pytest.mark.parametrize(
    ("folder", "line", "words"),
    [
        (".", "plan mine.yaml", "the experiment's name, which is 'mine'"),
        (".", "plan config/experiments/mine.yaml", "the experiment's name, which is 'mine'"),
        (".", "report results/mine/", "the experiment's name, which is 'mine'"),
        (".", "aggregate mien", "Did you mean 'mine'"),
        (".", "plan short", "Rename the file that ends in .yml"),
        (".", f"plan {'x' * 300}", "there is no experiment"),
        ("config/experiments", "plan mine", "not a workspace. Run the command in /"),
        ("config", "index", "not a workspace"),
        (".", "run mine", "snakemake --cores 8 results/mine/report.html"),
        (".", "run config/experiments/mine.yaml", "'mine' is an experiment"),
        (".", "run ./f.c", "Compile it"),
        (".", "run f.py", "rooflab run -- python f.py"),
        (".", "add f f.c", "Write: rooflab add f.c f"),
        (".", "add config f", "this is a folder"),
        (".", "add lost.c mine", "lost.c: there is no such file"),
        (".", "model config", "folder without a samples.csv"),
        (".", "model lost.csv", "lost.csv: No such file or directory. Check the path."),
        (".", "model f.c --export f.py", "f.py exists already"),
    ],
)
def test_a_mistake_is_explained_and_changes_nothing(lab, monkeypatch, folder, line, words):
    lab.experiment({"kernel": "dot"}, "mine")
    for name in ("f.c", "f.py", "config/experiments/short.yml"):
        lab.write(name, "")
    before = files_of(lab)
    monkeypatch.chdir(lab.root / folder)
    command, *arguments = shlex.split(line)
    with pytest.raises((RooflabError, OSError)) as raised:
        rooflab.commands[command].main(arguments, standalone_mode=False)
    assert words in describe(raised.value)
    assert files_of(lab) == before


def test_a_function_may_be_typed_as_a_call(lab, monkeypatch):
    lab.write("f.py", "def twice(x):\n    return 2 * x\n")
    monkeypatch.chdir(lab.root)
    rooflab.commands["add"].main(["f.py", "twice(x)"], standalone_mode=False)
    assert "function: twice\n" in (lab.root / "config/experiments/twice.yaml").read_text()


def test_the_help_lists_the_steps_apart_and_in_their_order():
    commands, _, steps = CliRunner().invoke(rooflab, ["-h"]).output.partition("\nSteps")
    assert "\n  doctor " in commands and "\n  plan " not in commands and "gather" not in steps
    assert steps.index("\n  plan ") < steps.index("\n  measure ") < steps.index("\n  aggregate ")


@pytest.mark.parametrize(
    ("call", "words"),
    [
        (lambda lab: lab.run(["mine"]), "give one experiment"),
        (lambda lab: lab.run({"kernel": "dot"}, name=3), "name must be text"),
        (lambda lab: lab.load(lab.path), "name must be text"),
        (lambda lab: lab.history("mine"), "no run of 'mine'. Run 'snakemake"),
        (lambda lab: Lab(lab.path / "Snakefile"), "is a file"),
        (lambda lab: bench(abs, (1,), [2]), "'kwargs' must be a dict"),
        (lambda lab: bench(abs, (1,), sweep=[1, 2]), "'sweep' must be a dict"),
    ],
)
def test_a_mistake_in_python_is_explained(lab, call, words):
    with pytest.raises(RooflabError, match=words):
        call(Lab(lab.root))


@pytest.mark.parametrize("shard", ["x", "", "0", "-1", "1.5", "9" * 20])
def test_a_shard_must_be_a_number(lab, monkeypatch, shard):
    lab.experiment({"kernel": "dot"})
    monkeypatch.chdir(lab.root)
    done = CliRunner().invoke(rooflab.commands["plan"], ["e", "--shard", shard])
    assert done.exit_code == 2 and "a whole number from 1 up" in done.output
