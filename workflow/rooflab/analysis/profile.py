"""Where the time of a call goes, and what Amdahl's law predicts from that."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field

from rooflab.analysis.counted import Mix, mix_of
from rooflab.analysis.diagnosis import Diagnosis
from rooflab.analysis.roofline import RoofPosition
from rooflab.core.statistics import Estimate
from rooflab.store.counts import Counts, Edge, Part, Profile, Tally
from rooflab.store.imported import Activity

_Z = 1.96
_LEAST_SHARE = 0.002
_MOST_NODES = 60
_DEEPEST = 12
_ACTIVITY_SHARE = 0.9


@dataclass(frozen=True)
class Hotspot:
    """A function without what it calls, or a loop. `hotspots.py` fills in the later fields."""

    name: str
    share: Estimate | None
    """Its share of the sampled CPU time, with a 95% interval."""
    calls: float | None
    mix: Mix
    gain_if_doubled: float | None = None
    gain_if_free: float | None = None
    """The speed-up of the whole call. It is None with several threads, or if it is unlimited."""
    kind: str = "function"
    """function, loop, or rest for the code of a function outside its loops."""
    where: Part | None = None
    time: Estimate | None = None
    """Its wall time in one run or call, which is the time of its busiest thread."""
    wall_share: float | None = None
    threads: int | None = None
    """How many threads, of all ranks, run it together. It gets the roof for that many."""
    imbalance: float | None = None
    flop_rate: Estimate | None = None
    position: RoofPosition | None = None
    level_bytes: float | None = None
    """The traffic of `position.level`."""
    traffic_intervals: dict[str, tuple[float, float]] = field(default_factory=dict)
    diagnosis: Diagnosis | None = None
    note: str = ""
    """Why some of these are missing."""


@dataclass(frozen=True)
class CallNode:
    """A line of the call tree. Its share includes what it calls."""

    depth: int
    function: str
    calls: float
    share: float


@dataclass(frozen=True)
class Breakdown:
    functions: tuple[Hotspot, ...]
    loops: tuple[Hotspot, ...]
    """Functions and loops are ordered by their time, largest first."""
    tree: tuple[CallNode, ...]
    profile: Profile | None
    hot: tuple[Hotspot, ...] = ()
    """The loops and functions to show. They do not overlap, and the longest is first."""

    @property
    def samples(self) -> int:
        return sum(self.profile.functions.values()) if self.profile else 0

    def share_with_callees(self, function: str) -> float:
        own = (part.share.value for part in self.functions if part.name == function and part.share)
        return max(sum(node.share for node in self.tree if node.function == function), *own, 0)


@dataclass(frozen=True)
class AmdahlCheck:
    """What making the baseline's hottest function faster should have given a point."""

    function: str
    share: float
    """Its share of the baseline's time, including the functions that it calls."""
    function_speedup: float
    predicted: float
    limit: float | None


@dataclass(frozen=True)
class ActivityShare:
    """A kernel, a copy or an API call of an imported GPU profile."""

    activity: Activity
    side: str
    """Either `gpu` or `api`. The shares are of the time of this side."""
    share: float
    running_share: float
    """The share of this activity together with all that take longer."""

    @property
    def mean(self) -> float:
        return self.activity.seconds / self.activity.calls


def largest_activities(activities: Sequence[Activity]) -> tuple[ActivityShare, ...]:
    """The fewest activities that make up 90% of each side's time.

    API calls wait for the GPU, so the times of the two sides are never added.
    """
    found = []
    for side in ("gpu", "api"):
        own = [each for each in activities if (each.kind == "api") == (side == "api")]
        total, so_far = sum(each.seconds for each in own), 0.0
        for each in sorted(own, key=lambda each: -each.seconds):
            if so_far >= _ACTIVITY_SHARE * total * (1 - 1e-12):
                break
            so_far += each.seconds
            found.append(ActivityShare(each, side, each.seconds / total, so_far / total))
    return tuple(found)


def amdahl(share: float, speedup: float) -> float:
    """The whole's speed-up when a share of its time becomes `speedup` times as fast."""
    return 1 / (1 - share + share / speedup)


def breakdown(profile: Profile | None, counts: Counts | None, threads: int) -> Breakdown | None:
    """A share of CPU time is a share of the wall time only with one thread."""
    if not profile and not (counts and counts.functions):
        return None
    total = sum(profile.functions.values()) if profile else 0
    calls: dict[str, float] = defaultdict(float)
    for edge in profile.edges if profile else ():
        calls[edge.callee] += edge.calls

    def parts(samples: Mapping[str, int], tallies: Mapping[str, Tally]) -> tuple[Hotspot, ...]:
        found = []
        for name in sorted({**tallies, **samples}, key=lambda name: -samples.get(name, 0)):
            share = share_of(samples.get(name, 0), profile) if profile and total else None
            gains = _gains(share.value) if share and threads == 1 else ()
            found.append(
                Hotspot(name, share, calls.get(name), mix_of(tallies.get(name, Tally())), *gains)
            )
        return tuple(found)

    sampled, inner = profile.loops if profile else {}, counts.inner_loops if counts else {}
    loops = (counts.loops if counts else {}) | {n: inner[n] for n in sampled if n in inner}
    return Breakdown(
        functions=parts(profile.functions if profile else {}, counts.functions if counts else {}),
        loops=parts(sampled, loops),
        tree=call_tree(profile.edges, profile.functions) if profile and total else (),
        profile=profile,
    )


def check_amdahl(before: Breakdown, after: Breakdown, speedup: float) -> AmdahlCheck | None:
    """The function's own speed-up follows from its two shares. The prediction assumes that the
    rest of the call is unchanged, so it misses the measured `speedup` if the rest did change."""
    if not (before.samples and after.samples):
        return None
    function = before.functions[0].name
    was, now = (min(1, each.share_with_callees(function)) for each in (before, after))
    if not now:
        return None
    own = speedup * was / now
    return AmdahlCheck(function, was, own, amdahl(was, own), _gains(was)[1])


def call_tree(edges: Sequence[Edge], samples: Mapping[str, int]) -> tuple[CallNode, ...]:
    """A function's time is split among its callers by the instructions that their calls took, as
    gprof splits it by their number. Recursion is folded into the outermost call."""
    callees: dict[str, list[Edge]] = defaultdict(list)
    received: dict[str, float] = defaultdict(float)
    finished: list[str] = []

    def explore(function: str, path: tuple[str, ...]) -> None:
        for edge in (e for e in edges if e.caller == function and e.callee not in path):
            callees[function].append(edge)
            received[edge.callee] += edge.instructions
            if edge.callee not in finished:
                explore(edge.callee, (*path, edge.callee))
        finished.append(function)

    def part_of(edge: Edge) -> float:
        return edge.instructions / (received[edge.callee] or 1)

    explore("", ("",))
    total = sum(samples.values())
    whole: dict[str, float] = {}
    for function in finished:
        below = (part_of(edge) * whole[edge.callee] for edge in callees[function])
        whole[function] = samples.get(function, 0) / total + sum(below)

    def nodes(function: str, weight: float, depth: int) -> Iterator[CallNode]:
        shares = {edge: weight * part_of(edge) * whole[edge.callee] for edge in callees[function]}
        for edge in sorted(shares, key=lambda edge: -shares[edge]):
            if shares[edge] >= _LEAST_SHARE and depth < _DEEPEST:
                yield CallNode(depth, edge.callee, weight * edge.calls, shares[edge])
                yield from nodes(edge.callee, weight * part_of(edge), depth + 1)

    return tuple(nodes("", 1, 0))[:_MOST_NODES]


def share_of(samples: int, profile: Profile) -> Estimate:
    """The share of the samples, with Wilson's score interval."""
    share, spread = samples / sum(profile.functions.values()), _Z**2 / profile.independent_samples
    middle = (share + spread / 2) / (1 + spread)
    arm = (spread * share * (1 - share) + spread**2 / 4) ** 0.5 / (1 + spread)
    return Estimate(share, max(0, min(share, middle - arm)), min(1, max(share, middle + arm)))


def _gains(share: float) -> tuple[float, float | None]:
    return amdahl(share, 2), 1 / (1 - share) if share < 1 else None
