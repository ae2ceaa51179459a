"""The `revision` axis: which repository holds an experiment's code, and which commits are meant."""

import importlib.util
import os
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import chain
from pathlib import Path

from rooflab.core.digest import digest, file_digests
from rooflab.core.errors import Location, RooflabError
from rooflab.core.git import Commit, Repository
from rooflab.core.names import REVISION, WORKTREE
from rooflab.core.workspace import Workspace
from rooflab.spec.document import Node
from rooflab.spec.expression import Expression
from rooflab.spec.objects import Axis, Experiment, GitKey, Revision, Variant
from rooflab.spec.path_words import mentioned_paths, paths_in
from rooflab.spec.python_files import imports_of

MAX_REVISIONS = 1000
_RANGE = re.compile(r"([^:]*?)\.\.(?!\.)(.*)")
_SCANNED_BYTES = 2**20
_SHALLOW = (
    "It is a shallow clone, which lacks older commits. Run 'git fetch --unshallow' there or, in "
    "GitHub Actions, check out with 'fetch-depth: 0'."
)


class NoSuchRevision(RooflabError):
    """An experiment's code is in no repository that has the revision."""


def parse_git(node: Node) -> GitKey:
    def existing(item: Node) -> str:
        path = Path(item.location.file).parent / item.text
        if not path.exists():
            raise item.location.error(
                f"there is no '{path}'. A path is relative to the file that names it."
            )
        return os.path.realpath(path)

    named = node.get("repository")
    repository = existing(named) if "repository" in node else None
    if repository and not Repository.holding(Path(repository)):
        raise named.location.error(f"'{repository}' is not in a git repository.")
    return GitKey(repository, tuple(map(existing, node.get("keep").as_list())))


def with_revisions(workspace: Workspace, experiment: Experiment) -> Experiment:
    """Resolve the names and ranges on the axis. A baseline that the sweep lacks is added to it."""
    base, blocks = experiment.baseline.get(REVISION), experiment.sweep
    if experiment.names_revision or not (base or any(REVISION in block for block in blocks)):
        return experiment
    default = Axis(experiment.location, (Expression(WORKTREE, experiment.location),))
    axes = [block.get(REVISION, default) for block in blocks] or [default]
    for axis in (axis for axis in axes if axis.step or axis.times):
        raise axis.location.error(
            "revisions cannot have 'from' and 'to'. Write a range as git does, such as v1.0..main."
        )
    if base and _RANGE.fullmatch(base.text):
        raise base.location.error("the baseline must be one revision, and cannot be a range.")
    written = [*(value for axis in axes for value in axis.values), *filter(None, [base])]
    if not (named := [value for value in written if value.text != WORKTREE]):
        return replace(experiment, sweep=tuple(_with(b, default.values) for b in blocks or [{}]))
    names = [end or "HEAD" for value in named for end in _ends(value.text)]
    source = CodeSource(workspace, experiment, names, named[0].location)
    found = {value.text: source.select(value.text, value.location) for value in named}
    revisions = {each.name: each for selected in found.values() for each in selected}

    def values(axis: Axis) -> Iterator[Expression]:
        for value in axis.values:
            labels = [r.name for r in found[value.text]] if value.text in found else [WORKTREE]
            yield from (replace(value, text=label) for label in labels)

    swept = [tuple(values(axis)) for axis in axes]
    if base and base.text in found:  # A range names its commits by their hashes.
        labels = {value.text for value in chain(*swept)}
        alias = revisions[base.text].commit.short
        base = replace(base, text=alias) if base.text not in labels and alias in labels else base
    if base:
        swept = [own if base.text in (v.text for v in own) else (base, *own) for own in swept]
    return replace(
        experiment,
        sweep=tuple(map(_with, blocks or [{}], swept)),
        baseline=experiment.baseline | ({REVISION: base} if base else {}),
        revisions={value.text: r for value in chain(*swept) if (r := revisions.get(value.text))},
    )


def without_revisions(experiment: Experiment) -> Experiment:
    """Only its points of the working tree, for a command that chooses the revisions itself."""
    if experiment.names_revision:
        return experiment
    worktree = (Expression(WORKTREE, experiment.location),)
    sweep = tuple(_with(block, worktree) for block in experiment.sweep or [{}])
    baseline = {key: value for key, value in experiment.baseline.items() if key != REVISION}
    return replace(experiment, sweep=sweep, baseline=baseline)


def _with(block: dict[str, Axis], values: tuple[Expression, ...]) -> dict[str, Axis]:
    return block | {REVISION: Axis(values[0].location, values)}


def _ends(text: str) -> Sequence[str]:
    return match.groups() if (match := _RANGE.fullmatch(text)) else [text]


class CodeSource:
    """The repository that holds an experiment's code, and knows the revisions `names`."""

    def __init__(
        self, workspace: Workspace, experiment: Experiment, names: Sequence[str], asked_at: Location
    ) -> None:
        self._exports, self._experiment = workspace.exports, experiment
        self._variants = [v for k in experiment.kernels.values() for v in k.variants.values()]
        self.repository = self._choose(Repository.holding(workspace.root), names, asked_at)
        self._kept = self._kept_files(workspace)
        self._key = str(self.repository.top), file_digests(self._kept)

    def select(self, text: str, asked_at: Location) -> list[Revision]:
        """One revision under the name that it was given, or each commit of a range."""
        hashes = [self.hash_of(end or "HEAD", asked_at) for end in _ends(text)]
        if len(hashes) == 1:
            return [self.revision(self.repository.commit(hashes[0]), text)]
        commits = self.between(hashes[0], hashes[1], asked_at, MAX_REVISIONS)
        if not commits:
            raise asked_at.error(f"the range '{text}' has no commit. Write the older end first.")
        return list(map(self.revision, commits))

    def between(self, older: str, newer: str, asked_at: Location, most: int) -> list[Commit]:
        """The commits that `newer` has and `older` lacks."""
        commits = self.repository.commits(f"--max-count={most + 1}", newer, f"^{older}")
        if len(commits) > most:
            raise asked_at.error(f"the range has more than the limit of {most} commits.")
        if not all(commit.parents for commit in commits) and self.repository.is_shallow:
            raise asked_at.error(
                f"the repository {self.repository.top} has only a part of the range. {_SHALLOW}"
            )
        return commits

    def hash_of(self, name: str, asked_at: Location) -> str:
        if found := self.repository.hash_of(name):
            return found
        raise asked_at.error(_unknown(self.repository, name))

    def revision(self, commit: Commit, name: str | None = None) -> Revision:
        top = self.repository.top
        root = os.path.commonpath([top.parent, *(Path(file).parent for file in self._kept)])
        folder = self._exports / f"{commit.short}-{digest(commit.hash, self._key)[:12]}"
        return Revision(name or commit.short, commit, str(top), root, str(folder), self._kept)

    def _choose(self, home: Repository | None, names: Sequence[str], at: Location) -> Repository:
        """Picks the repository. The workspace's own may hold only a wrapper around the code."""
        if named := self._experiment.git.repository:
            chosen = Repository.holding(Path(named))
            assert chosen is not None
            return chosen
        sources = [path for variant in self._variants for path in _sources(variant)]
        paths = [*sources, *(p for v in self._variants for p in self._reached(v))]
        paths = [Path(os.path.realpath(path)) for path in paths if not _is_installed(path)]
        found = list(dict.fromkeys(filter(None, map(Repository.holding, paths))))
        if not found:
            why = (
                "the code is in no git repository. If it comes from a repository that the YAML "
                "does not show, add 'git: {repository: FOLDER}' to the experiment."
            )
            raise NoSuchRevision(str(at.error(why)))

        def knows(repository: Repository) -> bool:
            return all(map(repository.hash_of, names))

        around = (Repository.holding(each.top.parent) for each in found if _is_linked(each))
        knowing = [*filter(knows, found)] or [*filter(knows, filter(None, around))]
        if not knowing:
            likely = next((each for each in found if each != home), found[0])
            why = _unknown(likely, next(name for name in names if not likely.hash_of(name)))
            raise at.error(why) if likely.is_shallow else NoSuchRevision(str(at.error(why)))
        # A commit selects those of its submodules too.
        knowing = [
            each
            for each in dict.fromkeys(knowing)
            if not (_is_linked(each) and Repository.holding(each.top.parent) in knowing)
        ]
        holding = [each for each in knowing if each in map(Repository.holding, sources)]
        if len(others := [each for each in holding if each != home]) == 1:
            return others[0]

        def varies(repository: Repository) -> bool:
            own = [path for path in paths if path.is_relative_to(repository.top)]
            hashes = filter(None, map(repository.hash_of, names))
            return any(repository.differs_from(h, own * (repository == home)) for h in hashes)

        if len(knowing) > 1 and len(varying := [*filter(varies, knowing)]) > 1:
            raise at.error(
                f"the code comes from the repositories {varying[0].top} and {varying[1].top}, and "
                f"both have a revision '{names[0]}'. Name the one that you mean in the "
                "experiment, with 'git: {repository: FOLDER}'."
            )
        return knowing[0] if len(knowing) == 1 else (varying or knowing)[0]

    def _reached(self, variant: Variant) -> Iterator[Path]:
        """The paths that the variant's flags, command, imports and source files mention."""
        texts = [*variant.extra_flags, *variant.env.values()]
        texts += [v.text for b in self._experiment.sweep if "flags" in b for v in b["flags"].values]
        if command := variant.command:
            if command.directory:
                yield Path(variant.folder)
            texts += [word.text for word in (*command.words, *command.build)]
        for text in texts:
            yield from (path for path in paths_in(text, variant.folder) if path.exists())
        for file in _own_files(variant):
            yield file
            yield from mentioned_paths(file)
        modules = {variant.python.module.partition(".")[0]} if variant.python else set()
        for source in (source for source in _own_files(variant) if source.suffix == ".py"):
            modules |= imports_of(source)[1]
        for module in sorted(modules - {"", "rooflab"}):
            with suppress(ImportError, ValueError):
                if (spec := importlib.util.find_spec(module)) and spec.has_location and spec.origin:
                    yield Path(spec.origin)

    def _kept_files(self, workspace: Workspace) -> tuple[str, ...]:
        """The files under `keep`, and a wrapper or Makefile that reaches the repository with `..`.

        Such a file is copied to the same place relative to the exported revision, so that its
        relative paths lead into the revision.
        """
        top, results = self.repository.top, workspace.results.resolve()
        named = list(map(Path, self._experiment.git.keep))
        files = [f for path in named for f in (path.rglob("*") if path.is_dir() else [path])]
        for variant in self._variants:
            for file in _own_files(variant):
                reached = (path.resolve() for path in mentioned_paths(file, relative_only=True))
                folder = file.parent.resolve()
                if not folder.is_relative_to(top) and any(p.is_relative_to(top) for p in reached):
                    files += filter(_is_small_text, folder.iterdir())
        return tuple(
            sorted({str(f) for f in files if f.is_file() and not f.is_relative_to(results)})
        )


def _sources(variant: Variant) -> list[Path]:
    return list(
        map(Path, (*variant.sources, *([variant.project.folder] if variant.project else ())))
    )


def _own_files(variant: Variant) -> list[Path]:
    """Its sources and, for a command, the Makefile and the scripts that it starts."""
    files = list(map(Path, variant.sources))
    if command := variant.command:
        words = [word.text for word in (*command.words, *command.build)]
        if any(re.search(r"\bg?make\b", word) for word in words):
            words += ["Makefile", "makefile", "GNUmakefile"]
        files += (path for word in words for path in paths_in(word, variant.folder))
    return [file for file in dict.fromkeys(files) if _is_small_text(file)]


def _is_small_text(path: Path) -> bool:
    """The experiment's own file is left out, so that an edit of it builds nothing again."""
    is_small = os.access(path, os.R_OK) and path.is_file() and path.stat().st_size < _SCANNED_BYTES
    return is_small and path.suffix != ".yaml" and b"\0" not in path.read_bytes()


def _is_installed(path: Path) -> bool:
    return bool({"site-packages", "dist-packages"} & set(path.parts))


def _is_linked(repository: Repository) -> bool:
    """Whether it is a submodule of the repository around it."""
    around = Repository.holding(repository.top.parent)
    return bool(around and around != repository and around.has_submodule(repository.top))


def _unknown(repository: Repository, name: str) -> str:
    hint = "To list its revisions, run 'git branch --all' and 'git tag' there."
    if repository.hash_of(f"origin/{name}"):
        hint = f"Did you mean 'origin/{name}'?"
    elif repository.is_shallow:
        hint = _SHALLOW
    return f"the repository {repository.top} has no revision '{name}'. {hint}"
