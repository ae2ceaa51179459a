"""Explains why two points take different times, by what differs between their counts."""

from collections.abc import Callable, Iterator, Mapping

from rooflab.analysis.counted import mix_of
from rooflab.core.groups import grouped
from rooflab.core.units import show_bytes
from rooflab.store.counts import Counts, Tally

_EXACT, _SIMULATED = 0.005, 0.05
"""The smallest relative change that is worth a sentence, for counted and for simulated figures."""
_VECTOR_SHARE = 0.05
_OF_L1 = 0.001
"""Traffic below this share of that of L1 is too little to explain anything."""
_OF_THE_CHANGE = 0.1
_MOST_PARTS = 3
NOTHING = (
    "The counts are the same. The cause may be the order or the alignment of the instructions, "
    "branch prediction, or time in the operating system."
)


def explain(before: Counts, after: Counts) -> tuple[str, ...]:
    """Sentences on how `after` differs. They are facts about one call, and may not be the cause.

    Where a point could not be counted, the one sentence says why.
    """
    old, new = before.total, after.total
    if old.instructions is None or new.instructions is None:
        lacking = before if old.instructions is None else after
        found = (*_operations(old, new), *_traffic(old, new))
        return found or (" ".join(("The instructions were not counted.", *lacking.notes[:1])),)
    if _basis(before) != _basis(after):
        return ("The two were counted by different methods, so their counts cannot be compared.",)
    found = (*_operations(old, new), *_traffic(old, new), *_parts(before, after))
    return found or (NOTHING,)


def _basis(counts: Counts) -> object:
    return counts.operations and counts.operations.build, counts.is_complete


def _operations(old: Tally, new: Tally) -> Iterator[str]:
    a, b = mix_of(old), mix_of(new)
    yield from _changed("Instructions", a.instructions, b.instructions)
    yield from _changed("FLOPs", a.flops, b.flops)
    if a.vector_share is not None and b.vector_share is not None:
        if abs(a.vector_share - b.vector_share) >= _VECTOR_SHARE:
            way = "rose" if b.vector_share > a.vector_share else "fell"
            yield (
                f"The share of FLOPs in vector instructions {way} from {a.vector_share:.0%} "
                f"to {b.vector_share:.0%}."
            )
        elif a.vector_bits and b.vector_bits and a.vector_bits != b.vector_bits:
            yield f"The usual vector width went from {a.vector_bits} to {b.vector_bits} bits."
    yield from _changed("Divisions and square roots", old.divisions, new.divisions)
    yield from _changed("Integer divisions", old.integer_divisions, new.integer_divisions)
    if max(old.mispredictions or 0, new.mispredictions or 0) > _OF_L1 * (old.instructions or 0):
        yield from _changed(
            "Mispredicted branches", old.mispredictions, new.mispredictions, _SIMULATED
        )


def _traffic(old: Tally, new: Tally) -> Iterator[str]:
    for level in (level for level in old.traffic if level in new.traffic):
        a, b = old.traffic[level], new.traffic[level]
        (a_low, a_high), (b_low, b_high) = (
            each.traffic_intervals.get(level, (value, value))
            for each, value in ((old, a), (new, b))
        )
        if abs(a - b) > _OF_L1 * old.traffic.get("L1", 0) and (a_high < b_low or b_high < a_low):
            yield from _changed(f"The traffic of {level}", a, b, _SIMULATED, show_bytes)


def _number(value: float) -> str:
    return f"{value:,.0f}" if value < 1e7 else f"{value:.3g}"


def _changed(
    what: str,
    old: float | None,
    new: float | None,
    least: float = _EXACT,
    show: Callable[[float], str] = _number,
) -> Iterator[str]:
    if old is None or new is None or abs(new - old) <= least * max(old, new) or max(old, new) < 1:
        return
    by = f" by {abs(new / old - 1):.1%}," if old else ""
    if old and new >= 2 * old:
        by = f" {new / old:.3g}-fold,"
    yield f"{what} {'rose' if new > old else 'fell'}{by} from {show(old)} to {show(new)}."


def _parts(before: Counts, after: Counts) -> Iterator[str]:
    """The functions and loops whose instructions moved the way that the total did."""
    total = (after.total.instructions or 0) - (before.total.instructions or 0)
    if abs(total) <= _EXACT * (before.total.instructions or 0):
        return
    functions = {name: (name, name) for name in before.functions | after.functions}
    for kind, names, old, new in (
        ("function", functions, before.functions, after.functions),
        ("loop at", _matched_loops(before.loops, after.loops), before.loops, after.loops),
    ):
        counts = {
            name: (_instructions(old, earlier), _instructions(new, later))
            for name, (earlier, later) in names.items()
        }
        shares = {
            name: (b - a) / total for name, (a, b) in counts.items() if not (a is None or b is None)
        }
        for name in sorted(shares, key=shares.__getitem__, reverse=True)[:_MOST_PARTS]:
            if shares[name] >= _OF_THE_CHANGE:
                yield from _changed(f"The instructions of the {kind} {name}", *counts[name], 0)


def _instructions(parts: Mapping[str, Tally], name: str) -> float | None:
    return parts[name].instructions if name in parts else 0


def _matched_loops(
    old: Mapping[str, Tally], new: Mapping[str, Tally]
) -> dict[str, tuple[str, str]]:
    """An edit moves the lines, so the loops of a function are matched by their order.

    If their number differs, nothing tells which is which, and only the function is named.
    """

    def by_function(loops: Mapping[str, Tally]) -> dict[str, list[str]]:
        numbered = [name for name in loops if name.rpartition(":")[2].isdigit()]
        numbered.sort(key=lambda name: int(name.rpartition(":")[2]))
        return grouped(numbered, lambda name: name.rpartition(":")[0])

    earlier = by_function(old)
    return {
        later: (former, later)
        for function, own in by_function(new).items()
        if len(earlier.get(function, ())) == len(own)
        for former, later in zip(earlier[function], own, strict=True)
    }
