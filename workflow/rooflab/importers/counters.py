"""From a tool's counters to FLOPs by precision and bytes by level."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field

from rooflab.store.counts import Counts, Origin, Tally, WarpActivity

Counters = Mapping[str, float]

APPROXIMATE = "approximate"
"""This counter is above 0 if others were computed from rounded figures."""
UNWEIGHED = "unweighed"
"""This counter is above 0 if tensor cores ran. Their FLOPs, if known, are in `rare_flops`."""


@dataclass(frozen=True)
class Sum:
    """Weights by counter. Those that are `optional` count only if they were collected."""

    needed: dict[str, float]
    optional: dict[str, float] = field(default_factory=dict)

    def of(self, counters: Counters) -> float | None:
        if not self.needed.keys() <= counters.keys():
            return None
        return sum(w * counters.get(name, 0) for name, w in (self.needed | self.optional).items())


@dataclass(frozen=True)
class CountingTool:
    """How a tool counts. Where a figure has several formulas, messages recommend the first."""

    flops: dict[str, tuple[Sum, ...]]
    traffic: dict[str, tuple[Sum, ...]]
    flag: str
    separator: str = ","
    rare_flops: dict[str, tuple[Sum, ...]] = field(default_factory=dict)
    """These are used if they were collected, but no message asks for them."""
    fused: dict[str, Sum] = field(default_factory=dict)
    for_time: str = ""
    for_unweighed: str = ""
    caveats: dict[str, str] = field(default_factory=dict)
    """Notes on the FLOP counts, by the precision that they concern."""
    correct: Callable[[Counters], tuple[Counters, list[str]]] | None = None
    """Adjusts the counters once those of all files are together, and gives notes on what it did."""
    warps: Callable[[Counters], WarpActivity | None] | None = None

    @property
    def names(self) -> set[str]:
        """Every counter that a formula for `flops` or `traffic` uses."""
        ways = (way for own in (self.flops | self.traffic).values() for way in own)
        return {name for way in ways for name in way.needed | way.optional}


def counts_of(counters: Counters, collector: CountingTool, created: float = 0) -> Counts:
    """Computes the counts. Their notes name what is missing, and the flag that collects it."""
    counters, corrections = collector.correct(counters) if collector.correct else (counters, [])
    flops = _figures(collector.flops | collector.rare_flops, counters)
    traffic = _figures(collector.traffic, counters)
    lacking = {f"{p} FLOPs": ways for p, ways in collector.flops.items() if p not in flops}
    lacking = {} if "any" in flops else lacking  # That figure covers every precision.
    # A total would mislead if it left out work that the file shows, or rested on zeros alone.
    has_part = any(counters.get(name) for ways in lacking.values() for name in ways[0].needed)
    is_unweighed = counters.get(UNWEIGHED) and not any(map(flops.get, collector.rare_flops))
    is_whole = not (has_part or is_unweighed) and (any(flops.values()) or not lacking)
    lacking |= {f"{n} bytes": ways for n, ways in collector.traffic.items() if n not in traffic}
    notes = [collector.for_unweighed] if is_unweighed else []
    notes += corrections
    notes += [caveat for precision, caveat in collector.caveats.items() if flops.get(precision)]
    if lacking and collector.flag:
        names = [name for ways in lacking.values() for name in ways[0].needed]
        flag = collector.flag + collector.separator.join(n for n in names if n not in counters)
        notes.append(
            f"These figures were not collected: {', '.join(lacking)}. To get them, add a file "
            f"from: {flag}"
        )
    done = {precision: amount for precision, amount in flops.items() if amount}
    fused = [collector.fused[p].of(counters) if p in collector.fused else None for p in done]
    origin = Origin("hardware", approximate=bool(counters.get(APPROXIMATE)))
    has_flops = is_whole and bool(flops)
    total = Tally(
        flops=done if has_flops else None,
        fused_flops=sum(filter(None, fused)) if has_flops and None not in fused else None,
        traffic=traffic,
    )
    return Counts(
        created,
        total,
        origin if has_flops else None,
        origin if traffic else None,
        tuple(notes),
        warps=collector.warps(counters) if collector.warps else None,
    )


def _figures(recipes: dict[str, tuple[Sum, ...]], counters: Counters) -> dict[str, float]:
    # The formulas are tried in reverse, so that the first one that applies has the last word.
    found = ((name, way.of(counters)) for name, ways in recipes.items() for way in ways[::-1])
    return {name: value for name, value in found if value is not None}
