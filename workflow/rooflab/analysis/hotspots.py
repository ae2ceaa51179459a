"""The wall time, rate, place under the roof and diagnosis of each function and loop.

Samples are time of single threads, and counts are summed over threads and ranks. A rate needs wall
time, so a part's time is that of its busiest thread, and its roof is that of the threads that ran
it. A serial loop in a threaded program thus gets the roof of one thread.
"""

import math
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, fields, replace
from pathlib import Path
from statistics import fmean, variance
from typing import Any

from rooflab.analysis.counted import Mix, mix_of, served_by
from rooflab.analysis.diagnosis import diagnose_part
from rooflab.analysis.profile import Breakdown, Hotspot, share_of
from rooflab.analysis.program_diagnosis import from_parts, is_support_library
from rooflab.analysis.results import Measured, Row
from rooflab.analysis.shares import Usage
from rooflab.core.groups import grouped
from rooflab.core.statistics import Estimate
from rooflab.machine.roof import Roof
from rooflab.store.counts import MPI, MPI_START, OPENMP, Counts, Part, Profile, Tally

WAITING = (OPENMP, MPI)
FEWEST_SAMPLES = 5
"""With fewer, a part's time is too uncertain for a rate."""
_TAKES_PART = 0.05
"""A thread counts for a part if it has this share of the busiest thread's samples."""
_MAJOR = 0.03
_MAKE_SYSTEM_CALLS = ("libc.", "libc-", "libpthread", "ld-")
_FEW_FLOPS = 0.02
_LEAST_SHARE = 0.002
_MOST_JUDGED = 200

RoofAt = Callable[[int], Roof | None]


@dataclass(frozen=True)
class Spread:
    """How the samples of a part fall on threads that run at the same time."""

    threads: int
    busiest: float
    """The share of the samples that the busiest thread has."""

    @property
    def imbalance(self) -> float:
        """The share of the threads' time that is lost while they wait for the busiest."""
        return max(0, 1 - 1 / (self.threads * self.busiest))


def spread_of(samples: Sequence[float], cpus: int) -> Spread:
    """`samples` are those of each thread. No more than `cpus` of them can have run at once."""
    if not (total := sum(samples)):
        return Spread(cpus, 1 / cpus)
    own = [count for count in samples if count >= _TAKES_PART * max(samples)]
    if len(own) > cpus:
        return Spread(cpus, max(1 / cpus, max(own) / total))
    # The largest of many equal threads is above their mean by chance alone. So the differences are
    # shrunk by the part of their variance that sampling explains (that of a Poisson count).
    mean, scatter = fmean(own), variance(own) if len(own) > 1 else 0
    real = math.sqrt(max(0, 1 - mean / scatter)) if scatter else 0
    return Spread(len(own), (mean + real * (max(own) - mean)) / total)


def lanes_of(profile: Profile, cpus: int) -> list[object]:
    """A value for each thread, which is equal for threads that took turns.

    If one process alone, on each rank, has enough threads for all the CPUs that the run used, then
    its other processes ran before or after that one, as the steps of a script do.
    """
    most = max((thread.working for thread in profile.threads), default=0)
    working = [thread for thread in profile.threads if thread.working >= _TAKES_PART * most]
    sizes = Counter((thread.rank, thread.process) for thread in working)
    by_rank = grouped(sizes, lambda process: process[0]).values()
    take_turns = sum(max(sizes[process] for process in own) for own in by_rank) >= cpus
    return [(t.rank, 0 if take_turns else t.process, t.number) for t in profile.threads]


def with_hotspots(row: Row, roof_at: RoofAt) -> Row:
    """The row, with its functions and loops timed and judged. `roof_at` takes a number of CPUs."""
    if not (own := row.breakdown):
        return row
    counts = row.counted.counts if row.counted else None
    judge = _Judge(row, own.profile or Profile(0, {}), counts, roof_at)
    functions = tuple(judge.function(part, n) for n, part in enumerate(own.functions))
    loops = tuple(judge.loop(part, n) for n, part in enumerate(own.loops))
    own = replace(own, functions=functions, loops=loops)
    row = replace(row, breakdown=replace(own, hot=judge.hot(own)))
    if own.profile and own.profile.sampling and counts and row.measured and row.position:
        seconds, cpus = row.measured.time.value, row.point.cpus
        position, diagnosis = diagnose_part(seconds, counts.total, roof_at(cpus), cpus, _usage(row))
        diagnosis = (
            from_parts(row.breakdown.hot if row.breakdown else (), _usage(row), cpus) or diagnosis
        )
        return replace(row, diagnosis=diagnosis) if position else row
    return row


class _Judge:
    def __init__(self, row: Row, profile: Profile, counts: Counts | None, roof_at: RoofAt) -> None:
        self._profile, self._counts, self._roof_at = profile, counts, roof_at
        self._cpus, self._lanes = row.point.cpus, lanes_of(profile, row.point.cpus)
        self._total = sum(profile.functions.values())
        self._fewest = FEWEST_SAMPLES * max(1, self._total / max(1, profile.independent_samples))
        self._period = _period(row.measured, profile, self._cpus)
        self._length = run_length(profile, self._cpus)[1]

    def function(self, part: Hotspot, place: int) -> Hotspot:
        name, tallies = part.name, self._counts.functions if self._counts else {}
        where = self._profile.function_parts.get(name, Part(name))
        samples = self._profile.functions.get(name, 0)
        return self._judged(part, where, samples, tallies.get(name), place)

    def loop(self, part: Hotspot, place: int) -> Hotspot:
        name, counts = part.name, self._counts
        tallies = counts.loops | counts.inner_loops if counts else {}
        function, _, line = name.rpartition(":")
        guessed = Part(function, line=int(line) if line.isdecimal() else 0)
        where = self._profile.loop_parts.get(name, guessed)
        samples = self._profile.loops.get(name, 0)
        return self._judged(replace(part, kind="loop"), where, samples, tallies.get(name), place)

    def hot(self, own: Breakdown) -> tuple[Hotspot, ...]:
        """Parts that do not overlap, the longest first: loops, and functions for all other code."""
        nests = (loop for loop in own.loops if not (loop.where and loop.where.within))
        loops = grouped(nests, lambda loop: loop.where and loop.where.function)
        found: list[Hotspot] = []
        for function in own.functions[:_MOST_JUDGED]:
            inside = loops.get(function.name, [])
            if is_category(function.name):
                continue
            if self._is_split(function, inside):
                found += [*inside, *self._rest(function, inside)]
            else:
                found.append(function)
        found = [part for part in found if part.share and part.share.value >= _LEAST_SHARE]
        return tuple(sorted(found, key=lambda part: -(part.wall_share or 0)))

    def _is_split(self, function: Hotspot, loops: Sequence[Hotspot]) -> bool:
        """A loop with no source line says less than its function's name, unless there are more."""
        if not (sampling := self._profile.sampling):
            return sum(bool(loop.mix.flops) for loop in loops) > 1
        if any(loop.where and loop.where.line for loop in loops):
            return True
        major = [loop for loop in loops if loop.share and loop.share.value >= _MAJOR]
        return len(major) > 1 and bool(function.where and function.where.module == sampling.program)

    def _rest(self, function: Hotspot, loops: Sequence[Hotspot]) -> list[Hotspot]:
        """The code of a function that is in none of its loops."""
        profile, counts, where = self._profile, self._counts, function.where
        assert where is not None
        samples = profile.functions.get(function.name, 0)
        samples -= sum(profile.loops.get(loop.name, 0) for loop in loops)
        if samples < self._fewest:
            return []
        places = [loop.where for loop in loops if loop.where]
        threads = _minus(where.threads, [place.threads for place in places])
        where = replace(where, threads=threads, system=where.system - sum(p.system for p in places))
        tally = counts.functions.get(function.name) if counts else None
        inside = [counts.loops.get(loop.name) if counts else None for loop in loops]
        tally = tally_without(tally, [t for t in inside if t]) if tally and all(inside) else None
        part = Hotspot(function.name, share_of(samples, profile), None, mix_of(tally or Tally()))
        return [self._judged(replace(part, kind="rest"), where, samples, tally, 0)]

    def _judged(
        self, part: Hotspot, where: Part, samples: int, tally: Tally | None, place: int
    ) -> Hotspot:
        part = replace(part, where=where, note=self._missing(part, samples, tally))
        if tally:
            part = replace(part, traffic_intervals=tally.traffic_intervals)
        if not (samples and part.share and self._period):
            return part
        by_lane: Counter[object] = Counter()
        for thread, count in where.threads.items() if self._lanes else ():
            by_lane[self._lanes[thread]] += count
        # Waiting has no busiest thread that the others wait for.
        spread = spread_of([] if part.name in WAITING else list(by_lane.values()), self._cpus)
        scale = self._total * self._period * spread.busiest
        share = part.share
        time = Estimate(scale * share.value, scale * (share.low or 0), scale * (share.high or 1))
        part = replace(
            part,
            time=time,
            wall_share=min(1, samples * spread.busiest / max(self._length, 1)),
            threads=spread.threads,
            imbalance=spread.imbalance if by_lane and spread.threads > 1 else None,
        )
        if samples < self._fewest or is_category(part.name) or not tally:
            return part
        if (flops := tally.total_flops) is not None and time.low and time.high:
            rate = Estimate(flops / time.value, flops / time.high, flops / time.low)
            part = replace(part, flop_rate=rate)
        if place >= _MOST_JUDGED or not (roof := self._roof_at(spread.threads)):
            return part
        usage = Usage(
            system=(1 - spread.imbalance) * where.system / samples,
            waiting=spread.imbalance,
            imbalance=spread.imbalance,
            page_faults=self._page_faults(where),
        )
        if is_support_library(where.module):
            usage = replace(usage, library=usage.running, library_name=Path(where.module).name)
        remarks = tuple(
            remark
            for remark in (self._counts.remarks if self._counts else ())
            if Path(remark.file).name == Path(where.file).name
            and where.line <= remark.line <= max(where.line, where.last_line)
        )
        if not (flops or tally.traffic.get("DRAM")):  # Only the caches' bandwidths give it a roof.
            tally = replace(tally, traffic={k: n for k, n in tally.traffic.items() if k != "DRAM"})
        position, diagnosis = diagnose_part(time.value, tally, roof, spread.threads, usage, remarks)
        if not position:  # System time or imbalance may explain it even without a roof.
            return replace(part, diagnosis=diagnosis if diagnosis.word != "unknown" else None)
        moved, _ = served_by(roof, tally.traffic).get(position.level, (None, None))
        return replace(part, position=position, diagnosis=diagnosis, level_bytes=moved)

    def _page_faults(self, where: Part) -> float:
        """An estimate. Outside the C library, which makes the system calls, all system time is
        that of page faults. The run's faults are shared out by that time."""
        if not self._profile.sampling or Path(where.module).name.startswith(_MAKE_SYSTEM_CALLS):
            return 0
        if where.module == self._profile.sampling.program and not where.line:
            return 0  # A static program holds the C library itself.
        system = sum(each.system for each in self._profile.function_parts.values())
        return float(f"{self._profile.sampling.page_faults * where.system / max(system, 1):.2g}")

    def _missing(self, part: Hotspot, samples: int, tally: Tally | None) -> str:
        """Why some of its figures are empty."""
        if is_category(part.name):
            return "This is a kind of time, and not one function, so it has no rate."
        if not self._counts:
            return "It was not counted. Set 'count: true'."
        if tally and tally.missing:
            return tally.missing
        if not (tally and tally.flops is not None and tally.traffic):
            if is_python(self._profile, part.name):
                return "Python functions are not counted. The native code that they call is."
            return " ".join(self._counts.notes) or "It did not run in the run that was counted."
        if not self._total:
            return "It was not sampled, so it has no time."
        return "It has too few samples for a rate." * (samples < self._fewest)


def is_integer_work(mix: Mix) -> bool:
    """Whether its FLOPs are so few that they say nothing of its speed."""
    return mix.flops is not None and mix.flops < _FEW_FLOPS * (mix.integer_ops or 0)


def is_category(name: str) -> bool:
    """Names such as (MPI) stand for a kind of time. A C++ name may start with a bracket too."""
    return name.startswith("(") and name.endswith(")") and "::" not in name


def is_python(profile: Profile, function: str) -> bool:
    part = profile.function_parts.get(function)
    return bool(part and part.file and not part.module and profile.sampling)


def run_length(profile: Profile, cpus: int) -> tuple[float, float]:
    """The run's length in samples of one thread: without its sleep, and with it.

    Unlike the wall time, this does not grow when other programs take turns on the CPUs.
    """
    lanes: Counter[object] = Counter()
    for thread, lane in zip(profile.threads, lanes_of(profile, cpus), strict=True):
        lanes[lane] += thread.working + thread.openmp + thread.mpi
    lives = (t.working + t.openmp + t.mpi + t.other for t in profile.threads)
    working = sum(n for name, n in profile.functions.items() if name not in (*WAITING, MPI_START))
    awake = max((working / cpus, *lanes.values()))
    return awake, max((awake, *lives))


def _period(measured: Measured | None, profile: Profile, cpus: int) -> float:
    """The time that one sample stands for in a timed run or call."""
    if not (measured and (total := sum(profile.functions.values()))):
        return 0
    if not (sampling := profile.sampling):
        return measured.time.value * cpus / total
    # The sampled run was a little slower or faster than the timed ones. Their CPU times tell by
    # how much, even if the sampler or another program made it wait.
    timed = (measured.user or 0) + (measured.system or 0)
    sampled = sampling.user_seconds + sampling.system_seconds
    return sampling.period * (timed / sampled if timed and sampled else 1)


def tally_without(whole: Tally, parts: Sequence[Tally]) -> Tally:
    """An amount stays known only if it is known of every part."""
    left: dict[str, Any] = {}
    for name in (field.name for field in fields(Tally) if field.name != "traffic_intervals"):
        amount, amounts = getattr(whole, name), [getattr(part, name) for part in parts]
        if isinstance(amount, dict) and None not in amounts:
            left[name] = _minus(amount, amounts)
        elif isinstance(amount, int | float) and None not in amounts:
            left[name] = max(0, amount - sum(amounts))
    if left.get("widths"):
        left["widths"] = {bits: flops for bits, flops in left["widths"].items() if flops}
    return Tally(**left)


def _minus(whole: Mapping[Any, Any], parts: Sequence[Mapping[Any, Any]]) -> dict[Any, Any]:
    return {key: max(0, n - sum(part.get(key, 0) for part in parts)) for key, n in whole.items()}


def _usage(row: Row) -> Usage:
    """The usage of a whole program. The shares are of its wall time multiplied by its CPUs."""
    profile, measured = row.breakdown and row.breakdown.profile, row.measured
    if not (profile and profile.sampling and measured):
        return Usage()
    period = _period(measured, profile, row.point.cpus)
    if not (whole := (measured.wall or 0) * row.point.cpus):
        return Usage()
    working = sum(n for name, n in profile.functions.items() if name not in (*WAITING, MPI_START))
    system = min(1, (measured.system or 0) / whole)
    waiting = min(1 - system, max(0, 1 - working * period / whole))
    topdown = profile.hardware.topdown if profile.hardware else None
    return Usage(system, waiting, page_faults=profile.sampling.page_faults, topdown=topdown)
