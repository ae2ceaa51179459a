"""A whole program's `Counts`: one run, summed over its threads, ranks and child processes."""

import tempfile
import time
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from rooflab.backends.command_runner import CommandRunner
from rooflab.backends.translator import TranslatedRun
from rooflab.collectors import callgrind, emulation, translation
from rooflab.collectors.base import Inspection
from rooflab.collectors.operations import Executions, executed
from rooflab.collectors.subject import NO_SPINNING, NO_VALGRIND, PATIENCE, Unobserved
from rooflab.collectors.tallies import CountedRun, counts_of
from rooflab.collectors.traffic import Traffic
from rooflab.core.progress import Progress
from rooflab.store.counts import Counts, Profile, Tally
from rooflab.toolchain.binary import Symbol
from rooflab.toolchain.code_map import CodeMap, Place, Site

_BUSY = 0.001
"""A function is listed by name if it has this share of the FLOPs or of the samples."""
_BUSIEST = 0.005
"""A function with this share of the instructions is listed too, and is searched for dependency
chains."""
_LARGEST_WITH_CHAINS = 1 << 15
_LONGEST_EMULATION = 60
"""If Callgrind takes more seconds than this to count, it is not asked for the caches too."""
_WHOLE_PROGRAM = ("--instr-atstart=yes", "--trace-children=yes")
# A child starts with its parent's counts, unless those were just dumped.
_AT_FORK = tuple(f"--dump-before={name}" for name in ("fork", "__fork", "__libc_fork", "_Fork"))


def count_program(inspection: Inspection) -> Counts:
    subject, profile = inspection.subject, inspection.profile or Profile(0, {})
    assert isinstance(inspection.runner, CommandRunner)
    main = (profile.sampling and profile.sampling.program) or inspection.runner.program[0]
    runs = _Runs(inspection, CodeMap(str(Path(main).resolve()), inspection.copies))
    said: list[str] = []
    try:
        if subject.machine.nodes > 1:
            raise Unobserved("Ranks on other nodes cannot be followed. Count it on one node.")
        try:
            evidence = runs.translated() if translation.is_available() else None
        except translation.Untranslatable as why:
            said, evidence = [str(why)], None
        evidence = evidence or runs.emulated(said)
    except Unobserved as why:
        note = " ".join(["Nothing was counted.", *said, str(why)])
        return Counts(time.time(), Tally(), notes=(note,), machine=subject.machine.identity)
    counts = counts_of(evidence, subject, inspection.caches, {*profile.functions, *profile.loops})
    return _beside_profile(replace(counts, is_complete=runs.is_complete), profile)


class _Runs:
    """The counting runs of one program. The methods raise `Unobserved`."""

    def __init__(self, inspection: Inspection, code: CodeMap) -> None:
        self._inspection, self._subject, self._code = inspection, inspection.subject, code
        assert isinstance(inspection.runner, CommandRunner)
        self._runner, self.is_complete = inspection.runner, True

    def translated(self) -> CountedRun:
        def start(run: TranslatedRun) -> None:
            program = self._runner.program[0]
            launcher = run.launcher(self._inspection.copies.get(program, program))
            self._run(launcher, run.environment(self._runner.env))

        subject, notes, traffic = self._subject, [], None
        tool = translation.Translation(
            start, subject.runtime, copies=self._inspection.copies, tell=self._inspection.tell
        )
        executions = tool.count()
        if names := ", ".join(tool.uncounted_programs):
            self.is_complete = False
            notes.append(
                f"The work of {names} is left out. Such a program is set-user-ID, or was started "
                "without the environment variables of its parent."
            )
        try:
            traffic = tool.simulate(self._inspection.caches)
        except Unobserved as why:
            notes.append(f"No caches were simulated. {why}")
        return self._evidence(executions, traffic, translation.TOOL, notes)

    def emulated(self, said: list[str]) -> CountedRun:
        if not callgrind.version():
            raise Unobserved(NO_VALGRIND)
        Progress(self._subject.point.variant).say(
            "It is counted with Callgrind, which is 10 to 500 times slower than the program."
        )
        notes = [f"Callgrind was used, because binary translation failed. {why}" for why in said]
        traffic = None
        began = time.monotonic()
        executions = emulation.executions(self._callgrind(), self._code.instruction)
        try:
            if time.monotonic() - began > _LONGEST_EMULATION:
                raise Unobserved("Callgrind would take too long. Choose a smaller input.")
            traffic = emulation.traffic(self._callgrind, self._inspection.caches)
        except Unobserved as why:
            notes.append(f"No caches were simulated. {why}")
        return self._evidence(executions, traffic, emulation.TOOL, notes)

    def _callgrind(self, first: int | None = None, last: int | None = None) -> callgrind.Dump:
        with tempfile.TemporaryDirectory(dir=self._subject.runtime.folder) as folder:
            self._run((*callgrind.command(Path(folder), first, last), *_WHOLE_PROGRAM, *_AT_FORK))
            text = "".join(path.read_text(errors="replace") for path in Path(folder).iterdir())
        return callgrind.read_dump(text, lambda file, address: (file, address))

    def _run(self, before: Sequence[str], env: Mapping[str, str] | None = None) -> None:
        limits = replace(self._runner.limits, seconds=PATIENCE * self._runner.limits.seconds)
        runner = replace(self._runner, limits=limits)
        finished, output = runner.run_under(
            self._subject.data, before, NO_SPINNING | dict(env or {})
        )
        if not finished.succeeded:
            failure = runner.failure(finished, output)
            raise Unobserved(failure.about("While it was counted, the program"))

    def _evidence(
        self, executions: Executions, traffic: Traffic[Site] | None, tool: str, notes: list[str]
    ) -> CountedRun:
        """Only the busy functions are named, since finding the loops of all would take long."""
        code, counts = self._code, executions.counts
        owners = {site: (site[0], code.module(site[0]).symbol(site[1])) for site in counts}
        instructions: Counter[tuple[str, Symbol | None]] = Counter()
        flops: Counter[tuple[str, Symbol | None]] = Counter()
        for site, count in counts.items():
            instructions[owners[site]] += count
            if instruction := executions.instructions.get(site):
                flops[owners[site]] += count * instruction.flops
        busy = {*_above(instructions, _BUSIEST), *_above(flops, _BUSY), *self._sampled()}
        places = dict.fromkeys(counts, Place(""))
        places |= code.places((site for site in counts if owners[site] in busy), with_lines=False)
        functions = [
            (file, code.module(file).code(symbol))
            for file, symbol in _above(instructions, _BUSIEST)
            if symbol and symbol.size < _LARGEST_WITH_CHAINS
        ]
        by_place = traffic.by(lambda site: places.get(site, Place(""))) if traffic else None
        return CountedRun(executed(executions, places, functions), by_place, tool, notes)

    def _sampled(self) -> list[tuple[str, Symbol | None]]:
        parts = self._inspection.profile.function_parts if self._inspection.profile else {}
        samples: Counter[tuple[str, Symbol | None]] = Counter()
        for part in parts.values():
            for extent in part.extents:
                symbol = self._code.module(part.module).symbol(extent.start)
                samples[part.module, symbol] += extent.samples
        return _above(samples, _BUSY)


def _above(
    amounts: Counter[tuple[str, Symbol | None]], share: float
) -> list[tuple[str, Symbol | None]]:
    least = share * amounts.total()
    return [key for key, amount in amounts.items() if amount > least]


def _beside_profile(counts: Counts, profile: Profile) -> Counts:
    """Gives a reason to each sampled function and loop that has no count."""
    native = [name for name in profile.functions if _has_code(profile, name)]
    absent = Tally(
        missing=(
            "Nothing was counted. This code ran too rarely, or in a process that could not be "
            "counted."
        )
    )
    return replace(
        counts,
        functions=dict.fromkeys(native, absent) | counts.functions,
        loops=dict.fromkeys(profile.loops, absent) | counts.loops,
    )


def _has_code(profile: Profile, function: str) -> bool:
    """Whether the function has machine code.

    Waiting, system time and Python functions have none.
    """
    return function in profile.function_parts and bool(profile.function_parts[function].module)
