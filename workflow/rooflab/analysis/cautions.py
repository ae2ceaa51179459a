"""Reasons to doubt a point's answer, each with its remedy.

What holds for the whole machine is said once for the run, since nobody reads a warning that most
points carry.
"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from statistics import median

from rooflab.analysis.roofline import ABOVE_ROOF, RoofPosition
from rooflab.core.statistics import Estimate
from rooflab.engine.comparison import DIFFERENT, DRIFT, Timed, compare
from rooflab.engine.stopping import NOISY
from rooflab.spec.objects import MeasurePolicy
from rooflab.store.checks import LESS_STABLE
from rooflab.store.machine import Machine
from rooflab.store.records import Outcome, RunRecord
from rooflab.store.timings import Timing

_FEWEST_TO_SHARE = 5
_STANDS_OUT, _ALWAYS_NOISY = 2.5, 0.3
_TICKS = 50
_CALL_SECONDS = 10e-9
_MUCH_FASTER = 2
_ONE_CPU = 1.2
_THROTTLED = 0.01

_RAISE_QUOTA = (
    "Raise the CPU limit of the container or job, or stop other programs in it. Then run again "
    "with --config fresh=true."
)
REMEDIES = {
    "one_repetition": "Ask for more repetitions, or leave their number to rooflab.",
    "noise": "Close other programs, fix the CPU's frequency, or raise measure.budget.",
    "drift": "The machine or the kernel changed speed during the run. The verdicts are still "
    "valid, because compared points take turns. For a more reliable time, run again with "
    "--config fresh=true.",
    "clock": "Much of this time may be the cost of the clock or of the call itself. Give each call "
    "more work.",
    "new_inputs": "The reported time was measured on new inputs. On repeated inputs, the kernel "
    "may reuse its last answer or converge in place, or the CPU may learn its branches.",
    "first_call": "The reported time is that of the first call on the inputs. The kernel may "
    "reuse its answer or work in place on its own copy. If it only prepares something, call it "
    "once in its 'setup'.",
    "oversubscribed": "The threads had to share CPUs. Use at most 'cores' threads.",
    "throttled": f"This is not the machine's own speed. {_RAISE_QUOTA}",
    "idle_threads": "The point is compared with the roof for all of its threads. Build "
    "it with -fopenmp, or sweep 'threads' for threaded variants only.",
    "less_stable": "The answer is right, but it loses more digits than the problem requires. "
    "Compare its error as well as its time with the other variants.",
    "above_roof": "No kernel can exceed a correct roof. Check 'flops' and 'bytes', and that a "
    "declared machine is this one. If the probe ran on a busy machine, run again with "
    "--config fresh=true.",
    "unknown_level": "Declare that level's bandwidth, set 'probe: true', or use 'cache: cold'.",
    "declared_flops": "Rates use the declared figure. Correct it or leave it out, unless it is "
    "meant to count only the useful work.",
    "separate_runs": "The interval is wider, to allow for a change in the machine's speed. For a "
    "narrower one, time both in a plain sweep.",
    "in_turn": f"A machine's speed can change by {DRIFT:.0%} between two separate timings. "
    "Run both again in the other order, and import both files.",
}
_IMPORTED_REMEDIES = REMEDIES | {
    "one_repetition": "Import several runs. If a column numbers them, name it 'repetition'.",
    "noise": "Import more repetitions, or measure again on a quieter machine.",
    "drift": "The machine changed speed, unless the file was sorted by time. Measure again.",
    "above_roof": "Check 'flops', 'bytes', 'threads', 'precision' and the declared machine. "
    "Without 'working_set_bytes', the data is taken to lie in main memory.",
    "unknown_level": "Declare that level's bandwidth.",
    "separate_runs": f"The interval allows for {DRIFT:.0%} of drift between the files.",
}


@dataclass(frozen=True)
class Caution:
    kind: str
    finding: str
    remedy: str = ""

    def __str__(self) -> str:
        return f"{self.finding[0].upper()}{self.finding[1:]}. {self.remedy}"


def shared_noise(times: Iterable[Estimate]) -> float:
    """The uncertainty of a typical time, or 0 if there are too few to blame the machine for it."""
    known = [time.uncertainty for time in times if time.uncertainty is not None]
    return median(known) if len(known) >= _FEWEST_TO_SHARE else 0


def machine_warnings(run: RunRecord, noise: float) -> Iterator[str]:
    if _STANDS_OUT * noise > max(NOISY, run.policy.uncertainty):
        said = f"The machine's speed varied, so a typical time is uncertain by {noise:.0%}."
        if run.source:
            yield f"{said} {_IMPORTED_REMEDIES['noise']}"
        else:
            yield f"{said} The intervals and verdicts allow for that. {REMEDIES['noise']}"
    if run.probe and run.probe.was_throttled:
        yield (
            "A control group's CPU quota throttled the probe, so the roofs are too low. "
            + _RAISE_QUOTA
        )


def cautions(
    run: RunRecord,
    outcome: Outcome,
    time: Estimate,
    position: RoofPosition | None,
    baseline: Timing | None,
    noise: float,
) -> tuple[Caution, ...]:
    """`noise` is the run's `shared_noise`."""
    timing = outcome.timing
    assert timing is not None
    point = outcome.point
    found: list[Caution] = []
    if timing.stop_reason != "model":  # A model wants few repetitions, and allows for their noise.
        found += _of_times(timing, time, run.policy, noise)
    if timing.samples:
        found += _of_clock(timing, time)
        found += _of_inputs(timing)
        found += _of_threads(timing, point.threads, point.ranks, run.machine)
        found += _of_quota(run, timing)
    if outcome.message.startswith(LESS_STABLE):
        found.append(Caution("less_stable", "its rounding error is beyond the usual bound"))
    found += _of_roof(position) if position else ()
    if baseline and baseline.interleaving != timing.interleaving:
        found.append(Caution("separate_runs", "it was not timed together with its baseline"))
    elif baseline and baseline is not timing and timing.reported and timing.reported.in_turn:
        found += _of_order(baseline, timing)
    remedies = REMEDIES if timing.reported is None else _IMPORTED_REMEDIES
    return tuple(replace(each, remedy=remedies[each.kind]) for each in found)


def _of_times(
    timing: Timing, time: Estimate, policy: MeasurePolicy, noise: float
) -> Iterator[Caution]:
    times, usual = timing.times, min(_STANDS_OUT * noise, _ALWAYS_NOISY)
    if time.uncertainty is None:
        lone = "a summary" if timing.reported and timing.reported.digest else "one repetition"
        yield Caution("one_repetition", f"{lone} gives no interval")
    elif time.uncertainty > max(NOISY, policy.uncertainty, usual):
        yield Caution("noise", f"the time is uncertain by {time.uncertainty:.0%}")
    if (half := len(times) // 2) >= 5:
        early, late = times[:half], times[half:]
        change = median(late) / median(early) - 1
        is_large = abs(change) > max(NOISY, usual)
        if is_large and compare(Timed(early), Timed(late)).verdict in DIFFERENT:
            yield Caution(
                "drift", f"the time drifted by {change:+.0%} from early to late repetitions"
            )


def _of_order(baseline: Timing, timing: Timing) -> Iterator[Caution]:
    """Warns of a verdict that would not hold if drift between the two points were allowed for."""
    own = Timed(timing.times)
    if compare(Timed(baseline.times, "other"), own).verdict not in DIFFERENT and (
        compare(Timed(baseline.times), own).verdict in DIFFERENT
    ):
        yield Caution("in_turn", "it differs little from its baseline, and was timed separately")


def _of_clock(timing: Timing, time: Estimate) -> Iterator[Caution]:
    ticks = median(sample.stretch_seconds / sample.clock_tick for sample in timing.samples)
    if ticks < _TICKS or time.value < _CALL_SECONDS:
        yield Caution("clock", "the time is near the resolution of the clock")


def _of_quota(run: RunRecord, timing: Timing) -> Iterator[Caution]:
    quota = run.machine.cpu_quota
    stopped = median(sample.throttled_seconds / sample.wall_seconds for sample in timing.samples)
    if stopped > _THROTTLED or (quota and quota < 1):
        yield Caution("throttled", "a control group's CPU quota throttled it")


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
