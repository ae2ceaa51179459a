"""Which repository and which commits the `revision` axis means."""

import pytest

from rooflab.backends.revisions import export
from rooflab.core.errors import RooflabError
from rooflab.spec.baseline import find_baselines
from rooflab.spec.config import load_config
from rooflab.spec.experiment import load_experiment
from rooflab.spec.path_words import replace_paths
from rooflab.spec.sweep import expand
from tests.repositories import Repo
from tests.support import SCOPE, c_source, twice


def load(lab, variants=None, **keys):
    twice(lab, variants, **keys)
    return load_experiment(lab.workspace, load_config(lab.workspace), "e")


def hashes(experiment):
    return [revision.commit.hash for revision in experiment.revisions.values()]


@pytest.fixture
def home(lab):
    twice(lab)
    return Repo(lab.root)


def test_a_range_is_in_commit_order_and_gains_its_baseline(lab, home):
    made = [home.commit() for _ in range(4)]
    home.git("tag", "-a", "-m", "first", "v1.0", made[0])
    experiment = load(lab, sweep={"revision": "v1.0..main"}, baseline={"revision": "v1.0"})
    points = expand(experiment, SCOPE)
    assert hashes(experiment) == made
    assert [point.revision for point in points] == ["v1.0", *(each[:12] for each in made[1:])]
    assert set(find_baselines(experiment, points, SCOPE).values()) == {points[0]}
    tip = load(lab, sweep={"revision": "v1.0.."}, baseline={"revision": "main"})
    assert hashes(tip) == made[1:] and tip.baseline["revision"].text == made[-1][:12]


def test_a_baseline_alone_is_compared_with_the_working_tree(lab, home):
    home.commit()
    home.git("tag", "1.10")
    lab.experiment(twice(lab).read_text() + "baseline: {revision: 1.10}\n")
    experiment = load_experiment(lab.workspace, load_config(lab.workspace), "e")
    assert [point.revision for point in expand(experiment, SCOPE)] == ["1.10", "worktree"]


def test_a_parameter_called_revision_keeps_its_meaning(lab):
    kernel = {"parameters": {"n": 100, "revision": 1}}
    points = expand(load(lab, kernel=kernel, sweep={"revision": [1, 2]}), SCOPE)
    assert [(p.revision, p.coordinates["revision"]) for p in points] == [(None, 1), (None, 2)]


@pytest.mark.parametrize(
    ("revision", "said"),
    [
        ("mian", "has no revision 'mian'"),
        ("--output=x", "has no revision"),
        ("HEAD:config", "has no revision"),
        ("main..HEAD~1", "has no commit"),
        ({"from": 1, "to": 2}, "as git does"),
    ],
)
def test_a_bad_revision_is_refused_with_its_place(lab, home, revision, said):
    home.commit(), home.commit()
    with pytest.raises(RooflabError, match=rf"e\.yaml:\d+: sweep\.revision.*{said}"):
        load(lab, sweep={"revision": revision})


def test_code_outside_git_and_a_shallow_clone_are_named(lab, tmp_path):
    with pytest.raises(RooflabError, match="in no git repository"):
        load(lab, sweep={"revision": "main"})
    origin = Repo(tmp_path / "origin")
    origin.commit({"k.c": c_source()}), origin.commit()
    origin.git("clone", "-q", "--depth=1", origin.root.as_uri(), tmp_path / "clone")
    with pytest.raises(RooflabError, match=r"shallow clone.*fetch --unshallow"):
        load(lab, {"v": {"source": str(tmp_path / "clone/k.c")}}, sweep={"revision": "HEAD~1"})


def test_the_repository_is_that_of_the_code(lab, home, tmp_path):
    library = Repo(tmp_path / "library")
    first, second = library.commit({"k.c": c_source(), "inc/k.h": ""}), library.commit()
    library.git("worktree", "add", "-q", "--detach", tmp_path / "linked", first)
    home.git("submodule", "add", "-q", library.root, "sub")
    own = home.commit()

    def head(variant, **keys):
        return hashes(load(lab, {"v": variant}, sweep={"revision": "HEAD"}, **keys))

    assert head({}) == [own]
    assert head({"source": "../../../library/k.c"}) == [second]
    assert head({"source": "../../../linked/k.c"}) == [first]
    assert head({"source": "../../sub/k.c"}) == [second]
    assert head({"extra_flags": "-I../../sub/inc"}) == [own]

    flags = {"extra_flags": "-I../../../library/inc"}
    library.write({"inc/k.h": "/* edited */"})
    assert head(flags) == [second]
    lab.source("edited.c", ""), home.commit(), lab.source("edited.c", c_source())
    with pytest.raises(RooflabError, match=r"both have a revision 'HEAD'.*git: \{repository"):
        head(flags | {"source": "edited.c"})
    assert head(flags | {"source": "edited.c"}, git={"repository": "../../../library"}) == [second]


def test_an_export_has_submodules_and_changes_nothing(lab, home, tmp_path):
    library = Repo(tmp_path / "library")
    library.commit({"k.h": "old"})
    home.git("submodule", "add", "-q", library.root, "sub")
    home.commit({".gitattributes": "*.c export-ignore\n"})
    Repo(lab.root / "sub", init=False).commit({"k.h": "new"})
    hook = lab.write(".git/hooks/post-index-change", "#!/bin/sh\ntouch .git/ran\n")
    hook.chmod(0o755)
    twice(lab, sweep={"revision": "HEAD"})
    before = home.snapshot()
    revision = load_experiment(lab.workspace, load_config(lab.workspace), "e").revisions["HEAD"]
    export(revision)
    top = revision.place(lab.root.resolve())
    assert (top / "sub/k.h").read_text() == "old"
    assert (top / "config/experiments/twice.c").exists()
    assert home.snapshot() == before


@pytest.mark.parametrize(
    ("text", "marked"),
    [
        ("-Iinc", "-I<inc>"),
        ("-Imy lib", "-I<my lib>"),
        ("-O3", "-O3"),
        ("-Wl,-rpath,../lib", "-Wl,-rpath,<../lib>"),
        ("SRC=inc/new.c", "SRC=<inc/new.c>"),
        ("inc:../lib", "<inc>:<../lib>"),
        ("../a:../b", "<../a>:<../b>"),
        ("make -C inc && ./prog", "make -C <inc> && <./prog>"),
        ("x" * 5000, "x" * 5000),
    ],
    ids=range(9),
)
def test_paths_are_found_inside_words(tmp_path, text, marked):
    for folder in ("inc", "my lib"):
        (tmp_path / folder).mkdir()
    assert replace_paths(text, str(tmp_path), lambda name: f"<{name}>") == marked
