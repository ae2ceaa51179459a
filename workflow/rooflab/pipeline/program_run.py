"""`rooflab run`: time, profile and count a command that has no workspace and no YAML."""

import logging
import os
import statistics
import time
from contextlib import ExitStack, closing, suppress
from dataclasses import dataclass, replace
from pathlib import Path

from rooflab.analysis.front_ends import RUN
from rooflab.analysis.results import Results
from rooflab.backends.command_runner import accepting, sample_of
from rooflab.backends.file_journal import FileJournal
from rooflab.backends.process import Finished, signal_ending
from rooflab.backends.runtime import prepare_runtime
from rooflab.backends.watching import Watcher
from rooflab.core.errors import MOST_EXIT_STATUS, Location, shorten
from rooflab.core.point import namer
from rooflab.core.progress import time_left
from rooflab.core.units import show_seconds
from rooflab.core.workspace import Workspace
from rooflab.engine.auto_count import collecting_seconds
from rooflab.engine.collecting import collect
from rooflab.engine.evaluator import Evaluator
from rooflab.engine.plan import Plan, Request, make_plan
from rooflab.engine.run import measure_run
from rooflab.machine.detect import detect
from rooflab.pipeline import probing, reporting
from rooflab.pipeline.first_run import FirstRun, run_first
from rooflab.pipeline.handover import handed_over
from rooflab.pipeline.lock import exclusive
from rooflab.pipeline.program_folder import ProgramFolder
from rooflab.pipeline.typed_command import NAME, TypedCommand, experiment_yaml
from rooflab.report.figures import FIGURES
from rooflab.report.tables.folder import OTHER_FILES, TABLES
from rooflab.spec.config import find_hardware, load_config
from rooflab.spec.document import node_of
from rooflab.spec.experiment import experiment_from
from rooflab.spec.objects import Config
from rooflab.store.checks import Check
from rooflab.store.counts import Counts, Profile
from rooflab.store.records import Outcome, RunRecord
from rooflab.store.store import Store

_LONG_SECONDS = 2.0
"""A program that takes this long is run fewer times, and its first run is timed too."""
_NEGLIGIBLE = 0.01
_UNLIKE, _UNLIKE_SECONDS = 1.5, 0.2
_TAIL_LINES, _TAIL_BYTES = 20, 4000
_UNCHECKED = "Only the program's exit status is checked."
_log = logging.getLogger(__name__)


class ProgramFailed(Exception):
    """The message says how the program ended, and holds the end of its output."""


@dataclass(frozen=True)
class Options:
    command: TypedCommand
    out: Path
    hardware: str | None
    repetitions: int | None


def repetitions_for(seconds: float) -> int:
    """Seven runs give the median a 95% confidence interval. A long program gets fewer."""
    return 10 if seconds < 0.5 else 7 if seconds < _LONG_SECONDS else 3 if seconds < 60 else 2


def run_program(options: Options) -> Results:
    command, folder = options.command, ProgramFolder(options.out)
    workspace, config = folder.workspace, _config(folder.workspace, options.hardware)
    command.validate()
    folder.require_room(_file_names())
    draft = command.experiment((1, 1), None, options.repetitions or 1, 0)
    make_plan(Request(experiment_from(workspace, config, NAME, draft), None, False), detect())

    with exclusive(workspace):
        cache = _cache(workspace)
        with ExitStack() as stack:
            session = _Session(options, folder, config, cache, stack)
            run = session.measure()
        Store(workspace.store).add_run(run)
        reporting.aggregate(workspace, NAME)
        reporting.draw(workspace, NAME)
        reporting.report(workspace, NAME, has_index=False)
        files = [*(workspace.results / NAME).iterdir(), *_own_files(workspace).iterdir()]
        is_input_used = session.input and session.input.resolve().parent == folder.path.resolve()
        kept = [session.input.name] if session.input and is_input_used else []
        folder.publish({path.name: path for path in files}, keep=kept)
        return handed_over(workspace, NAME, "results", Results)


class _Session:
    """All runs of the program. When `stack` closes, its files are as after one run."""

    def __init__(
        self,
        options: Options,
        folder: ProgramFolder,
        config: Config,
        cache: Workspace,
        stack: ExitStack,
    ) -> None:
        self._options, self._folder, self._config, self._cache = options, folder, config, cache
        self._workspace, self._stack, self._machine = folder.workspace, stack, detect()
        ours = (self._workspace.root, cache.root)
        self._journal = stack.enter_context(closing(FileJournal(ours[0] / "saved", ours)))
        self._watcher = Watcher(self._journal.before_change)
        runtime = prepare_runtime(self._workspace.work)
        self._watched = stack.enter_context(self._watcher.supervisor(runtime))
        self._notes = [_UNCHECKED]
        self.input: Path | None = None

    def measure(self) -> RunRecord:
        first, changed = self._first_run()
        wall, options = first.finished.wall, self._options
        repetitions = options.repetitions or repetitions_for(wall)
        plan = self._plan(first, repetitions, bool(changed))
        is_sample = (
            wall >= _LONG_SECONDS
            and repetitions > 1
            and not (options.command.is_swept or first.may_have_waited)
            and self._watcher.delay < _NEGLIGIBLE * wall
        )
        plan = replace(plan, policy=replace(plan.policy, repetitions=repetitions - is_sample))
        runs = len(plan.points) * (repetitions - is_sample)
        _log.info("Timing %d more run%s: %s.", runs, "s" * (runs > 1), time_left(runs * wall))

        evaluator = self._stack.enter_context(Evaluator(self._workspace, plan))
        evaluator.build(plan.points)
        for name, build in evaluator.builds.by_recipe.items():
            inputs = {f: d for f, d in build.files.items() if os.path.realpath(f) not in changed}
            evaluator.builds.by_recipe[name] = replace(build, files=inputs)
        # A check could only show that the program exits with 0, and the first run has shown that.
        passed = Check(time.time(), "unchecked", _UNCHECKED, scalars={}, checksum=0)
        evaluator.checks.update(dict.fromkeys(plan.points, passed))
        plain = evaluator.runners.supervisor.lenient()
        repeating = self._watched.within(self._journal.repeated_run).lenient()

        self._watcher.delay = 0
        evaluator.runners = replace(evaluator.runners, supervisor=repeating if changed else plain)
        run = self._noted(measure_run(evaluator, None), first, is_sample)
        _say_times(run)
        if self._config.probe:
            if not (probe := probing.stored(self._cache, self._machine)):
                _log.info("Measuring this machine's roof. This is done only once.")
                probe = probing.probed(self._cache, self._machine, 0)
            run = replace(run, probe=probe)
        Store(self._workspace.store).add_run(run, awaits_counts=True)
        evaluator.runners = replace(evaluator.runners, supervisor=repeating)
        if timed := [each for each in run.outcomes if each.timing]:
            seconds = sum(sum(collecting_seconds(each, (Profile, Counts))) for each in timed)
            _log.info("Sampling and counting it: %s.", time_left(seconds))
        return collect(evaluator, run)

    def _first_run(self) -> tuple[FirstRun, set[str]]:
        """Runs the program for the first time. Also returns the files that it changed."""
        command, files = self._options.command, _own_files(self._workspace)
        for old in files.iterdir():
            old.unlink()
        _log.info("The program will run several times, to be timed, sampled and counted.")
        words, env = command.first_run(len(self._machine.cpus))
        first = run_first(self._watched, words, env, files)
        if not accepting(command.exit_status, first.finished, first.finished.output).succeeded:
            raise ProgramFailed(_failure(command, first.finished, files / "output.txt"))
        changed = self._journal.end_first_run()
        if first.input == (copy := files / "input.txt"):
            self._folder.publish({copy.name: copy})
            first = replace(first, input=self._folder.path / copy.name)
        copy.unlink(missing_ok=True)
        self.input = first.input
        if changed:
            names = sorted(map(_shown, changed), key=lambda name: (name.startswith("/"), name))
            more = f" and {len(names) - 3} more" * (len(names) > 3)
            self._note(
                f"The program changes {', '.join(names[:3])}{more}. Every run starts with the "
                "files as they were, and in the end they are as the first run left them."
            )
        if not self._watcher.is_complete:
            self._note(
                "Linux does not let rooflab see which files this program changes, so it cannot "
                "put them back. Each run finds the files that the run before has left."
            )
        return first, set(changed)

    def _plan(self, first: FirstRun, repetitions: int, writes_files: bool) -> Plan:
        seen = first.threads, first.ranks
        keys = self._options.command.experiment(seen, first.input, repetitions, first.finished.wall)
        text = experiment_yaml(keys, writes_files)
        (_own_files(self._workspace) / "experiment.yaml").write_text(text, "utf-8")
        experiment = experiment_from(self._workspace, self._config, NAME, keys)
        request = Request(experiment, self._config.hardware, False, time.time(), front_end=RUN)
        return make_plan(request, self._machine)

    def _noted(self, run: RunRecord, first: FirstRun, is_sample: bool) -> RunRecord:
        """Adds the first run to the times if `is_sample`, and adds notes on what may have affected
        them."""
        samples = [s for each in run.outcomes if each.timing for s in each.timing.samples]
        if (delay := self._watcher.delay) > _NEGLIGIBLE * sum(s.seconds for s in samples) > 0:
            self._note(
                "Watching which files the program changes adds about "
                f"{show_seconds(delay / len(samples))} to the time of each run."
            )
        was = first.finished.user + first.finished.system
        most = max((s.user_seconds + s.system_seconds for s in samples), default=was)
        if not self._options.command.is_swept and was > _UNLIKE * most + _UNLIKE_SECONDS:
            is_sample = False
            self._note(
                f"The first run took {show_seconds(was)} of CPU time, and no later run took more "
                f"than {show_seconds(most)}. The times are those of the later runs. If the "
                "program caches its results somewhere, these times are too short."
            )

        def noted(outcome: Outcome) -> Outcome:
            if not (timing := outcome.timing):
                message = outcome.message.replace("It passed its check, but", "It ran once, but")
                return replace(outcome, message=message)
            own = (*[sample_of(first.finished)] * is_sample, *timing.samples)
            message = " ".join(self._notes)
            return replace(outcome, message=message, timing=replace(timing, samples=own))

        asked = replace(run.policy, repetitions=(run.policy.repetitions or 0) + is_sample)
        return replace(run, policy=asked, outcomes=tuple(map(noted, run.outcomes)))

    def _note(self, text: str) -> None:
        self._notes.append(text)
        _log.warning("%s", text)


def _config(workspace: Workspace, hardware: str | None) -> Config:
    config = load_config(workspace, {"experiments": [NAME]})
    if hardware is None or hardware.lower() == "local":
        return config
    found = find_hardware(Workspace(), node_of(hardware, Location("--hardware")))
    return replace(config, hardware=found, probe=False, yaml=f"hardware: {hardware}\n")


def _cache(workspace: Workspace) -> Workspace:
    """The user's cache folder holds the probe, and rooflab's own compiled programs."""
    named = Path(os.environ.get("XDG_CACHE_HOME", ""))
    cache = Workspace((named if named.is_absolute() else Path.home() / ".cache") / "rooflab")
    shared, link = cache.work / "runtime", workspace.work / "runtime"
    if link.is_symlink():
        link.unlink()
    with suppress(OSError):
        shared.mkdir(parents=True, exist_ok=True)
    if not os.access(shared, os.W_OK):
        return workspace
    if not link.exists():
        link.symlink_to(shared)
    return cache


def _own_files(workspace: Workspace) -> Path:
    """The folder of the program's input and output, and of the YAML."""
    (folder := workspace.work / "program").mkdir(exist_ok=True)
    return folder


def _file_names() -> list[str]:
    names = ["report.html", "history.csv", "history.html", "setup.json", *OTHER_FILES]
    names += ["experiment.yaml", "output.txt", "input.txt", *(f"{name}.csv" for name in TABLES)]
    return names + [f"{name}.{suffix}" for name in FIGURES for suffix in ("svg", "pdf", "png")]


def _shown(path: str) -> str:
    return shorten(path.removeprefix(f"{Path.cwd()}/"), 80).encode(errors="replace").decode()


def _failure(command: TypedCommand, finished: Finished, log: Path) -> str:
    ending = f"exited with status {finished.code}."
    if finished.ending != "exit":
        ending = signal_ending(finished.code % 128)
    with log.open("rb") as file:
        file.seek(max(0, log.stat().st_size - _TAIL_BYTES))
        lines = file.read().decode(errors="replace").rstrip().splitlines()[-_TAIL_LINES:]
    said = (
        f"Its output is in {_shown(str(log))}, and ends with:" if lines else "It printed nothing."
    )
    message = "\n  ".join((f"{shorten(command.words[0], 200)} {ending} {said}", *lines))
    if finished.ending == "exit" and command.exit_status != finished.code <= MOST_EXIT_STATUS:
        message += f"\nIf that status is no failure, add --exit-status {finished.code}."
    return message


def _say_times(run: RunRecord) -> None:
    name = namer([outcome.point for outcome in run.outcomes], ["threads", "ranks"])
    for outcome in run.outcomes:
        if outcome.timing:
            times = outcome.timing.times
            spread = f", from {show_seconds(min(times))} to {show_seconds(max(times))}"
            runs = f"median of {len(times)} runs{spread}" if len(times) > 1 else "one run"
            median = show_seconds(statistics.median(times))
            _log.info("Time with %s: %s (%s).", name(outcome.point), median, runs)
