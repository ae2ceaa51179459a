"""`rooflab diff` and `rooflab bisect` on one small history. Its slowdown is too large to miss."""

import pytest
from click.testing import CliRunner

from rooflab.cli.bisect import bisect
from rooflab.cli.diff import diff
from rooflab.core.errors import RooflabError
from rooflab.engine.plan import Request
from rooflab.pipeline import freshness
from rooflab.pipeline.handover import handed_over
from tests.lab import Lab
from tests.repositories import Repo
from tests.support import TWICE, c_source, twice

SOURCE = "config/experiments/twice.c"
SLOW = f'for (int r = 0; r < 200; r++) {{ {TWICE} __asm__ volatile("" ::: "memory"); }}'


@pytest.fixture(scope="module")
def history(tmp_path_factory, runtime_folder):
    """The kernel has a parameter called `revision`, which must not get in the way."""
    lab = Lab(tmp_path_factory.mktemp("diff") / "my lab's")
    lab.workspace.work.mkdir(parents=True)
    (lab.workspace.work / "runtime").symlink_to(runtime_folder)
    kernel = {"parameters": {"n": 100, "revision": 3}}
    twice(lab, kernel=kernel, measure={"budget": "0.1 s"})
    repo = Repo(lab.root)
    made = {
        "good": repo.commit(),
        "broken": repo.commit({SOURCE: "#error broken"}),
        "mended": repo.commit({SOURCE: c_source(before="/* A comment. */")}),
        "culprit": repo.commit({SOURCE: c_source(SLOW)}, "Repeat the work"),
        "bad": repo.commit({"README": "text"}),
    }
    return lab, repo, made


@pytest.fixture
def run(history, monkeypatch):
    monkeypatch.chdir(history[0].root)
    return lambda command, *words: CliRunner().invoke(command, words, catch_exceptions=False)


def test_a_slowdown_fails_is_explained_and_leaves_all_else_alone(history, run, tmp_path):
    lab, repo, made = history
    lab.run()
    before, summary = repo.snapshot(), (lab.workspace.results / "e/summary.csv").read_bytes()
    done = run(diff, made["good"], "--markdown", str(tmp_path / "out.md"))
    assert done.exit_code == 1 and done.stdout.endswith("Failed: 1 point got slower.\n")
    assert "Instructions rose" in done.stdout
    assert "| slower |" in (tmp_path / "out.md").read_text()
    assert repo.snapshot() == before
    assert (lab.workspace.results / "e/summary.csv").read_bytes() == summary
    assert freshness.is_current(lab.workspace, handed_over(lab.workspace, "e", "request", Request))


def test_equal_code_passes_and_code_that_stopped_building_fails(history, run):
    made = history[2]
    done = run(diff, made["good"], "e", "--to", made["mended"], "--threshold", "0.5%")
    assert done.exit_code == 0 and "identical code" in done.stdout and "0.5%" in done.stdout
    done = run(diff, made["good"], "--to", made["broken"])
    assert done.exit_code == 1 and "#error broken" in done.stdout
    done = run(diff, made["broken"], "--to", made["good"])
    assert done.exit_code == 0 and "No point could be compared." in done.stdout


def test_bisect_ends_with_the_culprit(history, run):
    made = history[2]
    done = run(bisect, made["good"], "main", "e", "--no-explain")
    assert done.exit_code == 0
    assert done.stdout.splitlines()[-1] == f"{made['culprit']} Repeat the work"
    done = run(bisect, made["good"], made["mended"], "e")
    assert done.exit_code == 1 and "nothing to bisect" in done.stdout


@pytest.mark.parametrize(
    ("command", "words", "said"),
    [
        (diff, ["nowhere"], "has no revision 'nowhere'"),
        (diff, ["HEAD", "f"], "no experiment 'f'"),
        (diff, ["HEAD", "--threshold", "5"], "--threshold: the value must lie between 0 and 1"),
        (diff, ["HEAD", "--threshold", "0.5"], "0.5 would mean 50%. Write 0.5% or 50%"),
        (diff, ["HEAD", "--threshold", "0,5%"], "'0,5%' is not a percentage"),
        (
            diff,
            ["HEAD", "config/experiments/e.yaml"],
            "the experiment's name, which is 'e'",
        ),
        (diff, ["HEAD~1..HEAD"], "is a range"),
        (diff, ["HEAD", "--markdown", "no/such.md"], "there is no folder"),
        (bisect, ["HEAD", "HEAD~2", "e"], "is not an ancestor"),
    ],
)
def test_bad_input_is_refused(run, command, words, said):
    with pytest.raises(RooflabError, match=said):
        run(command, *words)
