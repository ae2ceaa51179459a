"""Reasons to distrust a time, each with its remedy."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from statistics import median

from rooflab.analysis.roofline import ABOVE_ROOF, RoofPosition
from rooflab.core.statistics import Estimate
from rooflab.engine.comparison import DRIFT, Timed, compare
from rooflab.store.checks import LESS_STABLE
from rooflab.store.machine import Machine
from rooflab.store.records import Outcome, RunRecord
from rooflab.store.timings import Timing

_NOISY = 0.05
_DRIFTED = 0.05
_TICKS = 50
_CALL_SECONDS = 10e-9
_MUCH_FASTER = 2
_ONE_CPU = 1.2
_THROTTLED = 0.01
_DECIDED = ("faster", "slower")

REMEDIES = {
    "one_repetition": "Ask for more repetitions, or leave them adaptive.",
    "noise": "Close other programs, fix the CPU's frequency, or allow more repetitions.",
    "drift": "The machine changed speed during the run. Comparisons of interleaved points still "
    "hold; for absolute times, let it settle and run with --config fresh=true.",
    "clock": "Much of this time may be the clock or the call itself. Give each call more work.",
    "new_inputs": "The time given is that on new inputs. The kernel may keep its last answer or "
    "converge in place, or the CPU may learn its branches.",
    "first_call": "The time given is that of a first call on the inputs. The kernel may keep its "
    "answer or work in place on its own copy. If it only prepares something, call it once "
    "in its 'setup'.",
    "oversubscribed": "The threads took turns. Use at most 'cores' threads.",
    "throttled": "This is not the machine's own speed. Raise the CPU limit of the container or "
    "job, or stop other programs in it, and run with --config fresh=true.",
    "idle_threads": "The roof is that of all the threads asked for. Build with -fopenmp, or sweep "
    "'threads' for threaded variants only.",
    "less_stable": "It is right, but loses more digits than the problem requires. Compare its "
    "error as well as its time with the other variants.",
    "above_roof": "No kernel beats a true roof. Check 'flops' and 'bytes', and that a declared "
    "machine is this one. If the probe ran on a busy machine, use --config fresh=true.",
    "unknown_level": "Declare that level's bandwidth, set 'probe: true', or use 'cache: cold'.",
    "declared_flops": "Rates use the declared figure. Mend it, or leave it out, unless it is "
    "meant to count only the useful work.",
    "separate_runs": f"The interval allows for {DRIFT:.0%} of drift between the runs. For a "
    "sharper one, time them together with --config fresh=true.",
    "in_turn": f"Between points that do not take turns, a machine may drift by {DRIFT:.0%}. "
    "Run them again in the other order, and import both files.",
}
_IMPORTED_REMEDIES = REMEDIES | {
    "one_repetition": "Import several runs. If a column numbers them, name it 'repetition'.",
    "noise": "Import more repetitions, or measure again on a quieter machine.",
    "drift": "Unless the rows were sorted, the machine changed speed. Let it settle first.",
    "above_roof": "Check 'flops', 'bytes', 'threads', 'precision' and the declared machine. "
    "Without 'working_set_bytes', the data is taken to lie in main memory.",
    "unknown_level": "Declare that level's bandwidth.",
    "separate_runs": f"The interval allows for {DRIFT:.0%} of drift between the files.",
}


@dataclass(frozen=True)
class Caution:
    kind: str
    finding: str
    imported: bool = False

    @property
    def remedy(self) -> str:
        return (_IMPORTED_REMEDIES if self.imported else REMEDIES)[self.kind]

    def __str__(self) -> str:
        return f"{self.finding[0].upper()}{self.finding[1:]}. {self.remedy}"


def cautions(
    run: RunRecord,
    outcome: Outcome,
    time: Estimate,
    position: RoofPosition | None,
    baseline: Timing | None,
) -> tuple[Caution, ...]:
    timing = outcome.timing
    assert timing is not None
    point = outcome.point
    found: list[Caution] = []
    if timing.stop_reason != "model":  # A model wants few repetitions, and allows for their noise.
        found += _of_times(timing, time, run.policy.uncertainty)
    if timing.samples:
        found += _of_clock(timing, time)
        found += _of_inputs(timing)
        found += _of_threads(timing, point.threads, point.ranks, run.machine)
        found += _of_quota(run, timing)
    if outcome.message.startswith(LESS_STABLE):
        found.append(Caution("less_stable", "its rounding error is beyond the usual bound"))
    found += _of_roof(position) if position else ()
    if baseline and baseline.interleaving != timing.interleaving:
        found.append(Caution("separate_runs", "its baseline was timed in another run"))
    elif baseline and baseline is not timing and timing.reported and timing.reported.in_turn:
        found += _of_order(baseline, timing)
    return tuple(replace(each, imported=timing.reported is not None) for each in found)


def _of_times(timing: Timing, time: Estimate, wanted: float) -> Iterator[Caution]:
    times = timing.times
    if time.uncertainty is None:
        lone = "a summary" if timing.reported and timing.reported.digest else "one repetition"
        yield Caution("one_repetition", f"{lone} gives no interval")
    elif time.uncertainty > max(_NOISY, wanted):
        yield Caution("noise", f"the time is uncertain by {time.uncertainty:.0%}")
    if (half := len(times) // 2) >= 5:
        early, late = times[:half], times[half:]
        change = median(late) / median(early) - 1
        if abs(change) > _DRIFTED and compare(Timed(early), Timed(late)).verdict in _DECIDED:
            yield Caution(
                "drift", f"the time drifted by {change:+.0%} from early to late repetitions"
            )


def _of_order(baseline: Timing, timing: Timing) -> Iterator[Caution]:
    """Warns of a verdict that would not hold if drift between the two points were allowed for."""
    own = Timed(timing.times)
    if compare(Timed(baseline.times, "other"), own).verdict not in _DECIDED and (
        compare(Timed(baseline.times), own).verdict in _DECIDED
    ):
        yield Caution("in_turn", "it was timed before or after its baseline, and differs little")


def _of_clock(timing: Timing, time: Estimate) -> Iterator[Caution]:
    ticks = median(sample.stretch_seconds / sample.clock_tick for sample in timing.samples)
    if ticks < _TICKS or time.value < _CALL_SECONDS:
        yield Caution("clock", "the time is near the resolution of the clock")


def _of_quota(run: RunRecord, timing: Timing) -> Iterator[Caution]:
    quota = run.machine.cpu_quota
    stopped = median(sample.throttled_seconds / sample.wall_seconds for sample in timing.samples)
    if stopped > _THROTTLED or (quota and quota < 1):
        yield Caution("throttled", "a control group's CPU quota throttled it")
    elif run.probe and run.probe.was_throttled:
        yield Caution("throttled", "a control group's CPU quota throttled the probe of its roof")


def _of_inputs(timing: Timing) -> Iterator[Caution]:
    """Smaller differences show only in the column `timed_on`."""
    if timing.schedule and timing.schedule.decoy:
        ratio = timing.schedule.ratio
        how = f"{ratio:.1f} times as fast" if ratio > 1 else f"{1 / ratio:.1f} times as slow"
        yield Caution("first_call", f"later calls on the same inputs were {how}")
    elif timing.schedule and timing.schedule.on_new_inputs and timing.schedule.ratio > _MUCH_FASTER:
        ratio = timing.schedule.ratio
        yield Caution("new_inputs", f"calls on repeated inputs were {ratio:.1f} times as fast")


def _of_threads(timing: Timing, threads: int, ranks: int, machine: Machine) -> Iterator[Caution]:
    busy = median(sample.cpus_busy for sample in timing.samples)
    cpus = len(machine.cpus) * machine.nodes
    why = ", which is all that a control group's quota allows" * bool(machine.cpu_quota)
    if threads > len(machine.cpus):
        yield Caution("oversubscribed", f"{threads} threads ran on {len(machine.cpus)} CPUs{why}")
    elif threads * ranks > cpus:
        yield Caution(
            "oversubscribed", f"{ranks} ranks asked for {threads * ranks} of {cpus} CPUs{why}"
        )
    elif threads > 1 and busy < _ONE_CPU and machine.nodes == 1:  # Other nodes' time is unseen.
        yield Caution("idle_threads", f"{threads} threads kept only {busy:.1f} CPUs busy")


def _of_roof(position: RoofPosition) -> Iterator[Caution]:
    if position.lacks_bandwidth:
        yield Caution(
            "unknown_level",
            f"the data fits in {position.holder}, whose bandwidth is not known, so the "
            f"{position.level} roof does not limit it",
        )
    elif position.fraction > ABOVE_ROOF:
        yield Caution("above_roof", f"the point is above its roof, at {position.fraction:.0%}")
