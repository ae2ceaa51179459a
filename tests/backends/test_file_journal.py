"""Real programs change real files, and every run must find them as the first one did."""

import os
from contextlib import closing, contextmanager

import pytest

from rooflab.backends.file_journal import FileJournal
from rooflab.backends.process import NO_LIMITS
from rooflab.backends.runtime import prepare_runtime
from rooflab.backends.watching import Watcher


def tree(folder):
    def content(path):
        if path.is_symlink():
            return path.readlink()
        return (path.read_text(), path.stat().st_mode) if path.is_file() else "folder"

    return {str(path.relative_to(folder)): content(path) for path in folder.rglob("*")}


@pytest.fixture
def home(tmp_path):
    (folder := tmp_path / "my files" / "old").mkdir(parents=True)
    (folder / "result").write_text("precious")
    (folder.parent / "log").write_text("earlier\n")
    (folder.parent / "alias").symlink_to("log")
    os.link(folder.parent / "log", tmp_path / "hard link")
    return folder.parent


@pytest.fixture
def session(lab, home):
    @contextmanager
    def start(script):
        journal = FileJournal(lab.root / "saved", [lab.root])
        watcher = Watcher(journal.before_change)
        with closing(journal), watcher.supervisor(prepare_runtime(lab.workspace.work)) as watched:

            def run(text=script, supervisor=None):
                supervisor = supervisor or watched.within(journal.repeated_run)
                return supervisor.run(["/bin/sh", "-ec", text], NO_LIMITS, os.environ, str(home))

            assert run(supervisor=watched).succeeded and watcher.is_complete
            journal.end_first_run()
            yield run

    return start


@pytest.mark.parametrize(
    "script",
    [
        "echo more >> log",
        "echo more >> alias",
        "set -C; echo new > out; mkdir made; echo new > made/file; ln -s out latest",
        "cat old/result; rm -r old",
        "mv old backup; mkdir old; echo new > old/result; echo more >> backup/result",
        "echo new > draft; mv draft log; chmod 400 log",
        'test -z "$(ls | grep checkpoint)"; echo state > checkpoint-$$',
        "cd old; truncate -s 1 ../old/result; echo seen > /dev/stdout",
    ],
)
def test_each_run_finds_the_same_files_and_the_first_run_leaves_its_own(session, home, script):
    before = tree(home)
    with session(script) as run:
        after = tree(home)
        assert run().succeeded and run().succeeded
        run("true")
        assert tree(home) == before != after
        run("echo half > log; echo temporary > unfinished; kill -9 $$")
    assert tree(home) == after


def test_a_file_keeps_its_hard_links(session, home):
    with session("echo more >> log") as run:
        run()
    assert (home.parent / "hard link").read_text() == "earlier\nmore\n"
    assert (home / "log").samefile(home.parent / "hard link")


def test_what_the_user_does_meanwhile_is_kept(session, home, lab):
    with session("mkdir -p made; echo new > out; : 3<> old/result") as run:
        for name in ("notes", "made/notes", "old/result", "out"):
            (home / name).write_text("mine")
        run("true")
    assert {(home / n).read_text() for n in ("notes", "made/notes", "old/result", "out")} == {
        "mine"
    }
    assert [path.read_text() for path in (lab.root / "saved").rglob("out")] == ["new\n"]
