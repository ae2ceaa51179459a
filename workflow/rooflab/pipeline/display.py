"""One progress display for a whole local run, in place of Snakemake's lines about each job.

Snakemake's own log file keeps those lines, and `--verbose` shows them.
"""

import logging.handlers
import os
import shutil
import threading
import time
from collections import defaultdict
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, Self

from snakemake.logging import logger as snakemake_logger

from rooflab.core.files import read_cached
from rooflab.core.progress import Status, time_left
from rooflab.core.status_line import StatusLine, clear_status_line
from rooflab.core.workspace import Workspace
from rooflab.engine.plan import Plan

_REDRAW_SECONDS = 1
_CHATTER = ("job_started", "progress", "resources_info", "run_info")
_PROBE_SECONDS, _START_SECONDS = 15.0, 0.7
_POINT_SECONDS = {"build": 0.05, "check": 0.15, "measure": 0.5, "count": 0.2, "roofline": 0.05}
"""First guesses of the seconds that a point adds to each step. Every finished step corrects the
guess for its rule."""
_ASKED_SECONDS = {"count": 2.0, "profile": 3.5}
"""What a point adds to the step `count` if the experiment asks for that by this key."""

Step = tuple[str, str]
"""The name of an experiment, and of a rule without the prefix that a module may give it."""


@dataclass(frozen=True)
class _Job:
    step: Step
    message: str
    started: float


class TimeLeft:
    """The time that the remaining steps will take, one after another."""

    def __init__(self) -> None:
        self._guesses: dict[Step, float] = {}
        self._finished: dict[str, list[tuple[float, float]]] = defaultdict(list)

    def expect(self, step: Step, seconds: float) -> None:
        self._guesses[step] = seconds

    def finish(self, step: Step, seconds: float) -> None:
        if guess := self._guesses.pop(step, None):
            self._finished[step[1]].append((seconds, guess))

    def seconds_left(self, running: dict[Step, tuple[float, float | None]]) -> float:
        """`running` has each step's seconds so far, and its own estimate of those left."""
        total = 0.0
        for step in self._guesses.keys() | running.keys():
            took, guessed = map(sum, zip((1.0, 1.0), *self._finished[step[1]], strict=True))
            so_far, own = running.get(step, (0, None))
            whole = self._guesses.get(step, 0) * took / guessed
            total += max(whole - so_far, 0) if own is None else own
        return total


class Display:
    """Learns of jobs from Snakemake's log records, and reads their progress from files that they
    write."""

    def __init__(self, workspace: Workspace) -> None:
        self._folder = workspace.progress(os.getpid())
        self._jobs: dict[int, _Job] = {}
        self._ours: set[int] = set()
        self._forecast, self._line = TimeLeft(), StatusLine()
        self._lock, self._stop = threading.Lock(), threading.Event()

    def __enter__(self) -> Self:
        shutil.rmtree(self._folder.parent, ignore_errors=True)
        self._folder.mkdir(parents=True)
        snakemake_logger.addFilter(self._watch)
        for handler in snakemake_logger.handlers:
            if not isinstance(handler, logging.FileHandler | logging.handlers.QueueHandler):
                handler.addFilter(self._is_shown)
        threading.Thread(target=self._redraw, daemon=True).start()
        return self

    def __exit__(self, *_: object) -> None:
        with self._lock:
            self._stop.set()
            clear_status_line()
        shutil.rmtree(self._folder.parent, ignore_errors=True)

    def expect_probe(self) -> None:
        self._forecast.expect(("", "probe"), _PROBE_SECONDS)

    def expect(self, plan: Plan) -> None:
        experiment, guesses = plan.request.experiment, {}
        for rule, seconds in _POINT_SECONDS.items():
            if rule != "count" or plan.request.last_step == "count":
                guesses[rule] = _START_SECONDS + seconds * len(plan.points)
        for key, condition in (("count", experiment.count), ("profile", experiment.profile)):
            if condition:
                asked = sum(plan.meets(condition, point) for point in plan.points)
                guesses["count"] += asked * _ASKED_SECONDS[key]
        if search := experiment.search:
            each = search.seconds or min(search.points or 0, 1e9) * _POINT_SECONDS["measure"]
            guesses["measure"] = each * len({point.contest for point in plan.points})
        for rule, seconds in guesses.items():
            self._forecast.expect((plan.name, rule), seconds)

    def _watch(self, record: Any) -> bool:
        event = getattr(record, "event", None)
        with self._lock:
            if event == "job_info" and "-m rooflab --parent" in (record.shellcmd or ""):
                step = record.wildcards.get("name", ""), record.rule_name.rpartition("_")[2]
                self._jobs[record.jobid] = _Job(step, record.rule_msg, time.monotonic())
                self._ours.add(record.jobid)
            elif event == "job_finished" and (job := self._jobs.pop(record.job_id, None)):
                self._forecast.finish(job.step, time.monotonic() - job.started)
            elif event == "job_error":
                self._jobs.pop(record.jobid, None)
        return True

    def _is_shown(self, record: Any) -> bool:
        """Errors are always shown, and so are the jobs of the user's own rules."""
        event, job = getattr(record, "event", None), getattr(record, "jobid", None)
        if event == "job_info" and (job in self._ours or not record.output):
            return False
        if event in (*_CHATTER, "job_finished") or record.msg == "Select jobs to execute...":
            return False
        clear_status_line()
        return True

    def _redraw(self) -> None:
        while not self._stop.wait(_REDRAW_SECONDS):
            with self._lock, suppress(OSError):
                if self._jobs and not self._stop.is_set():
                    self._line.show(self._text())

    def _text(self) -> str:
        running, texts = {}, []
        for job in self._jobs.values():
            own = read_cached(self._folder / "-".join(job.step), Status) or Status(job.message)
            running[job.step] = time.monotonic() - job.started, own.seconds_left
            texts.append(own.text)
        return f"[{time_left(self._forecast.seconds_left(running))}] {'; '.join(texts)}"
