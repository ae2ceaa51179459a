"""Reasons to distrust a time, each with its remedy."""

from collections.abc import Iterator
from dataclasses import dataclass
from statistics import median

from rooflab.analysis.comparison import DRIFT, Timed, compare
from rooflab.analysis.roofline import Judgement
from rooflab.analysis.statistics import Estimate
from rooflab.store.records import Outcome, Run, Timing

_NOISY = 0.05
_DRIFTED = 0.05
_ABOVE_ROOF = 1.05
_TICKS = 50
_CALL_SECONDS = 10e-9
_ONE_CPU = 1.2

REMEDIES = {
    "one_repetition": "Ask for more repetitions, or leave them adaptive.",
    "noise": "Close other programs, fix the CPU's frequency, or raise measure.budget.",
    "drift": "The machine changed speed during the run. Comparisons of interleaved points still "
    "hold; for absolute times, let it settle and run with --config fresh=true.",
    "clock": "Much of this time may be the clock or the call itself. Give each call more work.",
    "oversubscribed": "The threads took turns. Use at most 'cores' threads.",
    "idle_threads": "The roof is that of all the threads asked for. Build with -fopenmp, or sweep "
    "'threads' for threaded variants only.",
    "above_roof": "No kernel beats a true roof. Check 'flops' and 'bytes', and that a declared "
    "machine is this one. If the probe ran on a busy machine, use --config fresh=true.",
    "unknown_level": "Declare that level's bandwidth, set 'probe: true', or use 'cache: cold'.",
    "separate_runs": f"The interval allows for {DRIFT:.0%} of drift between the runs. For a "
    "sharper one, time them together with --config fresh=true.",
}


@dataclass(frozen=True)
class Caution:
    kind: str
    finding: str

    def __str__(self) -> str:
        return f"{self.finding[0].upper()}{self.finding[1:]}. {REMEDIES[self.kind]}"


def cautions(
    run: Run, outcome: Outcome, time: Estimate, judgement: Judgement | None
) -> tuple[Caution, ...]:
    timing = outcome.timing
    assert timing is not None
    found = [
        *_of_samples(timing, time, run.policy.uncertainty),
        *_of_threads(timing, outcome.point.threads, len(run.machine.cpus)),
        *(_of_roof(judgement) if judgement else ()),
    ]
    baseline = None if outcome.baseline is None else run.outcomes[outcome.baseline].timing
    if baseline and baseline.interleaving != timing.interleaving:
        found.append(Caution("separate_runs", "its baseline was timed in another run"))
    return tuple(found)


def _of_samples(timing: Timing, time: Estimate, wanted: float) -> Iterator[Caution]:
    times = [sample.seconds for sample in timing.samples]
    if time.uncertainty is None:
        yield Caution("one_repetition", "one repetition gives no interval")
    elif time.uncertainty > max(_NOISY, wanted):
        yield Caution("noise", f"the time is uncertain by {time.uncertainty:.0%}")
    if (half := len(times) // 2) >= 5:
        halves = compare(Timed(times[:half]), Timed(times[half:]))
        change = 1 / halves.speedup.value - 1
        if halves.verdict in ("faster", "slower") and abs(change) > _DRIFTED:
            yield Caution(
                "drift", f"the time drifted by {change:+.0%} from early to late repetitions"
            )
    ticks = median(sample.stretch_seconds / sample.clock_tick for sample in timing.samples)
    if ticks < _TICKS or time.value < _CALL_SECONDS:
        yield Caution("clock", "the time is near the resolution of the clock")


def _of_threads(timing: Timing, threads: int, cpus: int) -> Iterator[Caution]:
    busy = median(sample.cpus_busy for sample in timing.samples)
    if threads > cpus:
        yield Caution("oversubscribed", f"{threads} threads ran on {cpus} CPUs")
    elif threads > 1 and busy < _ONE_CPU:
        yield Caution("idle_threads", f"{threads} threads kept only {busy:.1f} CPUs busy")


def _of_roof(judgement: Judgement) -> Iterator[Caution]:
    if judgement.holder != judgement.level and judgement.bound != "compute":
        yield Caution(
            "unknown_level",
            f"the data fits in {judgement.holder}, whose bandwidth is not known, so the "
            f"{judgement.level} roof does not limit it",
        )
    elif judgement.fraction > _ABOVE_ROOF:
        yield Caution("above_roof", f"the point is above its roof, at {judgement.fraction:.0%}")
