"""Reading a git repository. Nothing here changes the repository or runs one of its hooks."""

import os
import shutil
import subprocess
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from rooflab.core.errors import RooflabError, shorten

WITH_CHANGES = " (with changes)"
# Without these, commands that only seem to read would refresh the index, or start a hook.
_SETTINGS = (
    "core.hooksPath=/dev/null",
    "core.fsmonitor=false",
    "core.splitIndex=false",
    "core.sparseCheckout=false",
    "diff.autoRefreshIndex=false",
    "submodule.recurse=false",
)
# Git sets these for a hook, and they would lead every command to the hook's own repository.
_INHERITED = ("GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_COMMON_DIR", "GIT_PREFIX")
_SUBMODULE = "160000 "


@dataclass(frozen=True)
class Commit:
    hash: str
    date: float
    """When it was committed, in seconds since 1970."""
    subject: str
    parents: tuple[str, ...] = ()

    @property
    def short(self) -> str:
        return self.hash[:12]


@dataclass(frozen=True)
class Repository:
    top: Path
    """The top folder of its working tree, without links."""

    @staticmethod
    def holding(path: Path) -> "Repository | None":
        """The innermost repository around `path`. In a linked worktree, `.git` is a file."""
        real = Path(os.path.realpath(path))
        tops = (each for each in (real, *real.parents) if os.path.lexists(each / ".git"))
        return next(map(Repository, tops), None)

    @property
    def is_shallow(self) -> bool:
        return self._ask("rev-parse", "--is-shallow-repository").strip() == "true"

    def hash_of(self, name: str) -> str | None:
        """The hash of the commit that a branch, a tag or any other revision names."""
        self._ask("rev-parse", "--git-dir")  # Git may refuse the repository itself, and says why.
        if name.startswith(("-", "^")) or "\0" in name:
            return None
        # This takes two steps, since a name such as ":/fix" would read the suffix as part of its
        # pattern.
        found = self._run("rev-parse", "--quiet", "--verify", name).stdout.strip()
        if found:
            found = self._run("rev-parse", "-q", "--verify", f"{found}^{{commit}}").stdout.strip()
        return found or None

    def commit(self, hash: str) -> Commit:
        return self.commits("--max-count=1", hash)[0]

    def commits(self, *selection: str) -> list[Commit]:
        """The commits that `git rev-list` selects. Each comes after its parents."""
        form = "--format=%H%x00%ct%x00%P%x00%s"
        listed = self._ask("rev-list", "--topo-order", "--reverse", form, *selection, "--")
        fields = (line.split("\0", 3) for line in listed.split("\n") if "\0" in line)
        return [
            Commit(hash, float(date or 0), subject, tuple(parents.split()))
            for hash, date, parents, subject in fields
        ]

    def is_ancestor(self, older: str, newer: str) -> bool:
        return not self._run("merge-base", "--is-ancestor", older, newer).returncode

    def has_submodule(self, folder: Path) -> bool:
        return self._ask("ls-files", "--stage", "--", str(folder)).startswith(_SUBMODULE)

    def differs_from(self, hash: str, paths: Sequence[Path] = ()) -> bool:
        """Whether the working tree differs from a commit, in these paths or in any."""
        options = ("--numstat", "--no-ext-diff", "--no-textconv")
        return bool(self._ask("diff", *options, hash, "--", *map(str, paths)))

    def state(self) -> str | None:
        """The commit that is checked out, and whether tracked files have been edited."""
        try:
            head = self.hash_of("HEAD")
            changes = head and self._ask("status", "--porcelain", "--untracked-files=no")
        except RooflabError:
            return None
        return head and head + WITH_CHANGES * bool(changes)

    def export(self, hash: str, folder: Path) -> None:
        """Write the files of a commit, and those of its submodules that have been cloned.

        `git archive` would not do, since attributes can make it leave files out.
        """
        folder.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory() as scratch:
            env = {"GIT_INDEX_FILE": f"{scratch}/index", "GIT_WORK_TREE": str(folder)}
            self._ask("read-tree", hash, **env)
            self._ask("checkout-index", "--all", "--force", **env)
        for entry in self._ask("ls-tree", "-r", "-z", hash).split("\0"):
            if entry.startswith(_SUBMODULE):
                about, _, path = entry.partition("\t")
                inner, wanted = Repository(self.top / path), about.split()[-1]
                if (inner.top / ".git").exists() and inner.hash_of(wanted):
                    inner.export(wanted, folder / path)

    def _ask(self, *words: str, **env: str) -> str:
        done = self._run(*words, **env)
        if done.returncode:
            why = shorten(" ".join(done.stderr.split()), 500)
            raise RooflabError(f"'git {words[0]}' failed in {self.top}: {why}")
        return done.stdout

    def _run(self, *words: str, **env: str) -> subprocess.CompletedProcess[str]:
        if not shutil.which("git"):
            raise RooflabError("the program 'git' was not found. Install it, or put it on PATH.")
        inherited = {name: value for name, value in os.environ.items() if name not in _INHERITED}
        settings = (word for setting in _SETTINGS for word in ("-c", setting))
        return subprocess.run(
            ["git", "--no-optional-locks", "--literal-pathspecs", *settings, *words],
            cwd=self.top,
            env=inherited | env,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            encoding="utf-8",
            errors="replace",
        )
