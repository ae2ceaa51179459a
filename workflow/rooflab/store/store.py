"""Records on disk: one JSON file each, with its format and a checksum.

The store only grows. A record that is made again moves to `replaced/`, and every run has a number
of its own.
"""

import hashlib
import logging
import os
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, TypeVar

import msgspec

from rooflab.core.digest import digest
from rooflab.core.errors import RooflabError, shorten
from rooflab.core.files import write_json
from rooflab.spec.objects import CONFIG_IN_FORCE
from rooflab.store.checks import Check
from rooflab.store.counts import Counts, Profile
from rooflab.store.machine import Probe
from rooflab.store.records import FORMAT, RunRecord
from rooflab.store.symptoms import Symptoms
from rooflab.store.timings import Timing

AnyRecord = Check | Timing | Counts | Profile | Symptoms | Probe | RunRecord
Record = TypeVar("Record", bound=AnyRecord)
REPLACED = "replaced"
_log = logging.getLogger(__name__)


class DamagedRecord(RooflabError):
    pass


class _Format(msgspec.Struct):
    format: int


class _Envelope(_Format):
    sha256: str
    record: msgspec.Raw


def add_record(path: Path, record: AnyRecord) -> None:
    """Write a record, and keep the one that had its key."""
    if path.exists():
        (aside := path.parent / REPLACED).mkdir(exist_ok=True)
        with suppress(FileNotFoundError):  # Another job has just done the same.
            path.rename(aside / f"{path.stem}-{os.urandom(4).hex()}.json")
    write_record(path, record)


def write_record(path: Path, record: AnyRecord) -> None:
    body = msgspec.json.encode(record)
    write_json(path, _Envelope(FORMAT, _checksum(body), msgspec.Raw(body)))


def read_record(path: Path, kind: type[Record]) -> Record:
    content = path.read_bytes()
    try:
        if (found := msgspec.json.decode(content, type=_Format).format) > FORMAT:
            raise RooflabError(
                f"{path} is in format {found}, from a newer rooflab. This version reads formats "
                f"up to {FORMAT}, and has left the file untouched. Upgrade rooflab, or move "
                "results/ aside."
            )
        envelope = msgspec.json.decode(content, type=_Envelope)
        if envelope.sha256 == _checksum(envelope.record):
            body = envelope.record
            if found == 1 and kind is RunRecord:
                body = msgspec.Raw(msgspec.json.encode(_from_format_1(msgspec.json.decode(body))))
            return msgspec.json.decode(body, type=kind)
        why = "its checksum is wrong"
    except (msgspec.DecodeError, UnicodeDecodeError) as error:
        why = str(error)
    raise DamagedRecord(f"the record {path} is damaged ({why}).")


def _from_format_1(run: dict[str, Any]) -> dict[str, Any]:
    """Format 1 named a point's baseline by its position among the outcomes."""
    for outcome in run["outcomes"]:
        if outcome["baseline"] is not None:
            outcome["baseline"] = run["outcomes"][outcome["baseline"]]["point"]
    return run


def _checksum(body: bytes | msgspec.Raw) -> str:
    """Of the content, however a tool may have indented it."""
    return hashlib.sha256(msgspec.json.format(body, indent=-1)).hexdigest()


@dataclass(frozen=True)
class Store:
    root: Path

    def probe_path(self, key: str) -> Path:
        return self.root / "probes" / f"{key}.json"

    def experiments(self) -> list[str]:
        return sorted(path.name for path in self.root.glob("experiments/*") if path.is_dir())

    def folder(self, experiment: str) -> Path:
        return self.root / "experiments" / experiment

    def record_path(self, experiment: str, kind: str, key: str) -> Path:
        """`kind` is checks, timings, counts or profiles."""
        return self.folder(experiment) / kind / f"{key}.json"

    def run_paths(self, experiment: str) -> dict[int, Path]:
        """The path of each run by its number, the oldest first."""
        folder = self.folder(experiment)
        paths = {int(path.stem): path for path in folder.glob("runs/[0-9]*[0-9].json")}
        if (only_run_of_format_1 := folder / "run.json").exists():
            paths[0 if 1 in paths else 1] = only_run_of_format_1
        return dict(sorted(paths.items()))

    def last_run_path(self, experiment: str) -> Path | None:
        return next(reversed(self.run_paths(experiment).values()), None)

    def run(self, experiment: str, number: int | None = None) -> RunRecord:
        """The run of that number, or the last one."""
        paths = self.run_paths(experiment)
        if not paths:
            raise self.no_run(experiment)
        if number is not None and number not in paths:
            raise RooflabError(f"'{experiment}' has no run {number}. Its last is run {max(paths)}.")
        try:
            return read_record(paths[max(paths) if number is None else number], RunRecord)
        except DamagedRecord as error:
            raise RooflabError(f"{error} {_remake(experiment)}") from None

    def no_run(self, experiment: str) -> RooflabError:
        others = [name for name in self.experiments() if name != experiment]
        hint = f" The store has runs of: {shorten(', '.join(others), 300)}." * bool(others)
        return RooflabError(f"the store has no run of '{experiment}'. {_remake(experiment)}{hint}")

    def add_run(self, run: RunRecord, awaits_counts: bool = False) -> None:
        """Add a run to the history, unless it neither measured nor changed anything.

        A run is stored as soon as it is timed, with `awaits_counts`, and again once it is counted.
        """
        path = self.last_run_path(run.name)
        if path and (last := look_up(path, RunRecord)):
            timed = _content(_uncounted(last))
            if timed == _content(_uncounted(run)):
                if awaits_counts or (whole := _content(last)) == _content(run):
                    return
                if whole == timed:  # It has no counts yet, so nothing is overwritten.
                    write_record(path, replace(last, outcomes=run.outcomes))
                    return
        folder = self.folder(run.name) / "runs"
        damaged = (int(path.stem) for path in folder.glob("[0-9]*[0-9].damaged"))
        number = 1 + max((0, *self.run_paths(run.name), *damaged))
        write_record(folder / f"{number:06}.json", run)

    def state(self, experiment: str) -> str:
        """It changes when a record is added or lost, or when the last run is edited."""
        last = self.last_run_path(experiment)
        paths = [*sorted(self.folder(experiment).glob("*")), *([last] if last else [])]
        return digest([(path.name, path.stat().st_mtime_ns) for path in paths])


def _remake(experiment: str) -> str:
    return f"Run 'snakemake --cores 8 results/{experiment}/report.html' to make it."


def _uncounted(run: RunRecord) -> RunRecord:
    bare = (replace(o, counts=None, profile=None, symptoms=None, tried=()) for o in run.outcomes)
    return replace(run, outcomes=tuple(bare))


def _content(run: RunRecord) -> object:
    """The content of a run, without its times, its commit and the config."""
    yaml = {name: text for name, text in run.provenance.yaml.items() if name != CONFIG_IN_FORCE}
    provenance = replace(run.provenance, commit=None, yaml=yaml)
    timeless = replace(run, created=0, started=None, provenance=provenance)
    return msgspec.json.decode(msgspec.json.encode(timeless))


def look_up(path: Path, kind: type[Record], not_before: float = 0) -> Record | None:
    """Reads a record for reuse, if there is one. A damaged one is set aside, never deleted."""
    try:
        record = read_record(path, kind)
    except FileNotFoundError:
        return None
    except DamagedRecord as error:
        kept = path.with_suffix(".damaged")
        with suppress(FileNotFoundError):  # Another job has just done the same.
            path.replace(kept)
        _log.warning("%s It is kept as %s, and will be made again.", error, kept.name)
        return None
    return record if record.created >= not_before else None
