"""Where things are: in a workspace, and among the files that ship."""

import os
import shutil
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from rooflab.core.digest import code_digest
from rooflab.core.errors import Location, RooflabError, suggestion

PACKAGE = Path(__file__).resolve().parents[1]
# A wheel carries the shipped files inside the package; a checkout has them at its top.
SHIPPED = PACKAGE / "shipped" if (PACKAGE / "shipped").is_dir() else PACKAGE.parents[1]

# The schemas are copied for editors. The first line of each YAML file points to its schema.
_STARTER = {
    ".": PACKAGE / "starter",
    "workflow/profiles": SHIPPED / "workflow" / "profiles",
    "workflow/schemas": SHIPPED / "workflow" / "schemas",
}
_PATTERNS = {
    "experiment": "config/experiments/{}.yaml",
    "kernel": "config/kernels/{}/kernel.yaml",
    "machine": "hardware/{}.yaml",
}


@cache
def own_code() -> str:
    """A digest of rooflab itself. After an upgrade, tables and pages are made again."""
    return code_digest(PACKAGE)


@dataclass(frozen=True)
class Workspace:
    """A folder with `config/`."""

    root: Path = Path()
    shard: tuple[str, int] | None = None
    """An experiment and a shard's number. Shards share only the store, so they need no lock."""

    @property
    def results(self) -> Path:
        return self.root / "results"

    @property
    def store(self) -> Path:
        return self.results / "store"

    @property
    def work(self) -> Path:
        """The folder for builds and for the files that steps hand to each other.

        It is safe to delete.
        """
        shared = self.results / ".work"
        return shared.joinpath("shards", *map(str, self.shard)) if self.shard else shared

    @property
    def exports(self) -> Path:
        """The files of git revisions.

        They are traced like the user's files, so they are not in `work`.
        """
        return self.results.resolve() / ".revisions"

    @property
    def probe_request(self) -> Path:
        return self.work / "probe-request.json"

    def progress(self, snakemake: int) -> Path:
        """This folder exists while the Snakemake with this process id shows its jobs' progress."""
        return self.whole.work / "progress" / str(snakemake)

    @property
    def whole(self) -> "Workspace":
        """The workspace that a shard belongs to."""
        return Workspace(self.root)

    def work_file(self, experiment: str, name: str) -> Path:
        shard = str(self.shard[1]) if self.shard else "all"
        return self.whole.work / "experiments" / experiment / shard / f"{name}.json"

    def create(self) -> list[tuple[Path, bool]]:
        """Copy the starter files, and overwrite none. Returns each, and whether it is new."""
        files = []
        for place, origin in _STARTER.items():
            for source in sorted(origin.rglob("*")):
                if source.is_dir() or "__pycache__" in source.parts:
                    continue
                name = str(source.relative_to(origin)).replace("gitignore", ".gitignore")
                target = self.root / place / name
                if is_new := not (target.exists() or target.is_symlink()):
                    target.parent.mkdir(parents=True, exist_ok=True)
                    # The mode is not copied, since an installation may be read-only.
                    target.touch(0o777 if source.suffix == ".sh" else 0o666)
                    shutil.copyfile(source, target)
                files.append((target, is_new))
        return files

    def find(self, kind: str, name: str, asked_at: Location) -> Path:
        """The file of an experiment, kernel or machine. The workspace's comes before ours."""
        known = self._files(kind)
        if name in known:
            return known[name]
        # A name is often given as its file or its folder, since a shell completes those.
        parts = (part.removesuffix(".yaml").removesuffix(".yml") for part in Path(name).parts[::-1])
        if meant := next((part for part in parts if part in known), None):
            raise asked_at.error(f"'{name}' is a path. Give the {kind}'s name, which is '{meant}'.")
        missing = _PATTERNS[kind].format(name)
        hint = suggestion(name, known)
        if os.path.lexists(self.root / f"{missing.removesuffix('.yaml')}.yml"):
            hint = "Rename the file that ends in .yml to end in .yaml."
        raise asked_at.error(
            f"there is no {kind} '{name}', because the file {missing} does not exist. {hint}"
        )

    def not_a_workspace(self) -> RooflabError:
        """The error for a command that was run in the wrong folder."""
        marks = (folder / "config" / "config.yaml" for folder in self.root.absolute().parents)
        remedy = "Change to your workspace, or make one with 'rooflab init DIR'."
        if above := next(filter(os.path.isfile, marks), None):
            remedy = f"Run the command in {above.parents[1]}."
        return RooflabError(
            f"there is no folder {self.root / 'config'}, so this is not a workspace. {remedy}"
        )

    def _files(self, kind: str) -> dict[str, Path]:
        pattern = _PATTERNS[kind]
        depth = pattern[: pattern.index("{")].count("/")
        return {
            path.relative_to(root).parts[depth].removesuffix(".yaml"): path
            for root in (SHIPPED, self.root)
            for path in root.glob(pattern.format("*"))
        }
