"""All runs of an experiment: as a DataFrame, as `history.csv` and as `history.html`.

Summarising a run takes tens of milliseconds, so the rows of each are kept in the work folder.
"""

import json
import logging
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import pandas as pd

from rooflab.analysis.summary import summarize
from rooflab.analysis.trends import RunTimes, machine_histories, revision_trends, times_of
from rooflab.core.columns import giving_way
from rooflab.core.files import read_cached, write_atomically, write_json
from rooflab.core.workspace import Workspace, own_code
from rooflab.report.tables.folder import csv_text
from rooflab.report.tables.points import columns_of, stacked, summary
from rooflab.store.records import RunRecord
from rooflab.store.store import DamagedRecord, Store, read_record

_COLUMNS = ("run", "started", "commit")
_MOST_RUNS = 1000
"""The page shows this many of the last runs."""
_log = logging.getLogger(__name__)


@dataclass(frozen=True)
class _Written:
    """What `history.csv` holds, so that a new run is appended without reading the others."""

    runs: dict[int, int]
    """The time at which each run's file was last changed."""
    columns: list[str]
    size: int
    code: str
    times: list[RunTimes]


@dataclass(frozen=True)
class _Summary:
    stamp: list[object]
    """The time and size of the run's file, and a digest of the code that summarised it."""
    started: int
    commits: list[str | None]
    columns: dict[str, list[Any]]


class _History:
    def __init__(self, workspace: Workspace, name: str) -> None:
        self.paths = Store(workspace.store).run_paths(name)
        self._folder = workspace.work_file(name, "history").with_suffix("")
        self._runs: dict[int, RunRecord | None] = {}
        self._times: dict[int, RunTimes] = {}
        self._last: dict[int, _Summary] = {}

    def add_last(self, run: RunRecord, frame: pd.DataFrame) -> None:
        """Keeps the summary of the run that has just been summarised, so it is not made twice."""
        self._last = {max(self.paths): self._keep(max(self.paths), run, frame)}

    def table(self, numbers: Iterable[int]) -> pd.DataFrame:
        """One row for each point of each run. A damaged run is left out, with a warning."""
        found = {n: kept for n in numbers if (kept := self._last.get(n) or self._summary(n))}
        points = stacked([kept.columns for kept in found.values()])
        labels = [
            (number, started, commit)
            for number, kept in found.items()
            for started in [pd.Timestamp(kept.started, unit="s", tz="UTC")]
            for commit in kept.commits
        ]
        runs = pd.DataFrame(labels, columns=giving_way(_COLUMNS, list(points.columns)))
        return pd.concat([runs, points], axis="columns")

    def times(self, number: int) -> RunTimes | None:
        if number not in self._times and (run := self.run(number)):
            self._times[number] = times_of(run, number)
        return self._times.get(number)

    def run(self, number: int) -> RunRecord | None:
        """Reads a run.

        Only the last one that was read stays in memory, since a run may be large.
        """
        if number not in self._runs:
            try:
                self._runs = {number: read_record(self.paths[number], RunRecord)}
            except DamagedRecord as error:
                _log.warning("%s It is left out of the history.", error)
                self._runs = {number: None}
        return self._runs[number]

    def forget_deleted(self) -> None:
        for file in self._folder.glob("[0-9]*.json"):
            if int(file.stem) not in self.paths:
                file.unlink()

    def _summary(self, number: int) -> _Summary | None:
        with suppress(OSError, ValueError, TypeError):
            # This module's JSON, unlike msgspec's, keeps an infinite value.
            kept = _Summary(**json.loads((self._folder / f"{number}.json").read_bytes()))
            if kept.stamp == self._stamp(number):
                return kept
        if (run := self.run(number)) is None:
            return None
        return self._keep(number, run, summary(summarize(replace(run, project=()), rows_only=True)))

    def _keep(self, number: int, run: RunRecord, frame: pd.DataFrame) -> _Summary:
        revisions = run.provenance.revisions
        names = (outcome.point.revision or "" for outcome in run.outcomes)
        commits = [revisions[n].hash if n in revisions else run.provenance.commit for n in names]
        started = int(run.started or run.created)
        kept = _Summary(self._stamp(number), started, commits, columns_of(frame))
        self._times[number] = times_of(run, number)
        with suppress(OSError):  # The workspace may be somebody else's.
            write_atomically(self._folder / f"{number}.json", json.dumps(vars(kept)))
        return kept

    def _stamp(self, number: int) -> list[object]:
        found = self.paths[number].stat()
        return [found.st_mtime_ns, found.st_size, own_code()]


def history_table(workspace: Workspace, name: str) -> pd.DataFrame:
    history = _History(workspace, name)
    return history.table(history.paths)


def write_history(
    workspace: Workspace, name: str, last: tuple[RunRecord, pd.DataFrame] | None = None
) -> None:
    """`last` is the last run with its summary table, if the caller has them."""
    file, stamp = workspace.results / name / "history.csv", workspace.work_file(name, "history")
    history = _History(workspace, name)
    if last:
        history.add_last(*last)
    runs = {number: path.stat().st_mtime_ns for number, path in history.paths.items()}
    written, columns, known = read_cached(stamp, _Written), None, dict[int, RunTimes]()
    if (
        written
        and file.is_file()
        and (written.size, written.code) == (file.stat().st_size, own_code())
        and list(written.runs.items()) == list(runs.items())[: len(written.runs)]
    ):
        new = history.table(number for number in runs if number not in written.runs)
        columns, known = _append(file, written.columns, new), {t.number: t for t in written.times}
    if columns is None:
        write_atomically(file, csv_text(whole := history.table(runs)))
        columns = list(whole.columns)
        history.forget_deleted()
    times = [t for n in list(runs)[-_MOST_RUNS:] if (t := known.get(n) or history.times(n))]
    write_json(stamp, _Written(runs, columns, file.stat().st_size, own_code(), times))
    newest = last[0] if last else history.run(max(runs)) if runs else None
    _write_page(file.with_suffix(".html"), name, times, len(runs), newest)


def _write_page(
    file: Path, name: str, times: list[RunTimes], runs: int, last: RunRecord | None
) -> None:
    """A first run has no history, unless it sweeps revisions."""
    revisions = revision_trends(last) if last else ()
    if len(times) < 2 and not revisions:
        file.unlink(missing_ok=True)
        return
    from rooflab.report.pages import history_page

    machines = machine_histories(times) if len(times) > 1 else []
    write_atomically(file, history_page(name, runs, machines, revisions))


def _append(file: Path, columns: list[str], new: pd.DataFrame) -> list[str] | None:
    """Returns the file's columns, or None if the rows do not fit under them."""
    if new.empty:
        return columns
    if list(new.columns[: len(_COLUMNS)]) != columns[: len(_COLUMNS)]:
        return None
    if added := [column for column in new.columns if column not in columns]:
        columns = [*columns, *added]
        old = pd.read_csv(file, dtype=str, keep_default_na=False, header=None, skiprows=1)
        rows = old.reindex(columns=range(len(columns)))
        text = rows.to_csv(index=False, header=False, lineterminator="\n")
        write_atomically(file, csv_text(pd.DataFrame(columns=columns)) + text)
    with file.open("a", encoding="utf-8") as opened:
        opened.write(csv_text(new.reindex(columns=columns), header=False))
    return columns
