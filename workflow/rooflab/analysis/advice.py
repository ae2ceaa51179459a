"""Corrects a diagnosis by the steps that were tried, and by the faster variants of its problem."""

from collections.abc import Sequence
from dataclasses import replace

from rooflab.analysis.causes import aliasing
from rooflab.analysis.diagnosis import RAISE_THE_PEAK, Diagnosis
from rooflab.analysis.explanation import NOTHING, explain
from rooflab.analysis.results import Compared, Row
from rooflab.core.groups import grouped
from rooflab.store.counts import Counts
from rooflab.store.records import Outcome
from rooflab.store.symptoms import TriedStep

_LEAST_GAIN = 1.05
_CLEAR_GAIN = 1.2
_MOST_DIFFERENCES = 3
_NEARLY_AS_GOOD = 0.9
_CHANGE_ANSWERS = ("fast_math", "restrict_fast_math", "flush")
_AFTER_NO_GAIN = {
    ("too_small", "one_thread"): ("too_small", "Give each call more work."),
    ("at_roof", "wide"): ("at_roof", RAISE_THE_PEAK),
    ("aliasing", "restrict"): (
        "not_vectorized",
        "Put '#pragma omp simd' before the loop, or read the compiler's remaining remarks.",
    ),
    ("load_imbalance", "schedule"): (
        "load_imbalance",
        "Split the work so that each thread gets an equal part. A dynamic schedule is not enough.",
    ),
}
"""For a word and a step that did not help: the word and the advice that then hold."""
_UNTRIED = {
    "allocator": "Setting MALLOC_MMAP_MAX_=0 and a large MALLOC_TRIM_THRESHOLD_ may do that too.",
    "flush": "Or flush them to zero, by setting FTZ and DAZ in each thread.",
    "wide": "The compiler uses 512 bits with -march=native -mprefer-vector-width=512.",
    "contract": "The compiler does that with -march=native -ffp-contract=fast.",
}


def with_advice(rows: Sequence[Row], outcomes: Sequence[Outcome], compared: Compared) -> list[Row]:
    def tried(row: Row, steps: Sequence[TriedStep]) -> Row:
        if not (row.diagnosis and (steps or row.diagnosis.remedies)):
            return row
        error = row.errors.normwise if row.errors else None
        found = with_trials(row.diagnosis, steps, error, row.status == "ok")
        return replace(row, diagnosis=found)

    rows = [tried(row, outcome.tried) for row, outcome in zip(rows, outcomes, strict=True)]
    placed = (row for row in rows if row.place and row.measured)
    winners = {
        contest: min(own, key=lambda row: (row.place, _seconds(row)))
        for contest, own in grouped(placed, lambda row: row.point.contest).items()
    }
    return [_beside(row, winners.get(row.point.contest), compared) for row in rows]


def with_trials(
    found: Diagnosis, tried: Sequence[TriedStep], error: float | None, has_reference: bool = True
) -> Diagnosis:
    """A step that gained comes first. One that did not is not advised. `error` is the point's."""
    gained = [each for each in tried if _gain(each) >= _LEAST_GAIN and (each.low or 0) > 1]
    found = replace(found, tried_in_vain=tuple(each for each in tried if each not in gained))
    if not gained:
        names = {each.name for each in tried}
        for each in tried:  # A step that could not be timed has refuted nothing.
            if each.gain and (instead := _AFTER_NO_GAIN.get((found.word, each.name))):
                found = replace(found, word=instead[0], step=instead[1])
        hints = (_UNTRIED.get(name, "") for name in found.remedies if name not in names)
        return replace(found, step=" ".join([found.step, *filter(None, hints)]))
    # Of two steps that gain alike, the one that keeps the arithmetic is the better advice.
    best = max(gained, key=lambda e: _gain(e) * _NEARLY_AS_GOOD ** (e.name in _CHANGE_ANSWERS))
    is_clear = _gain(best) >= _CLEAR_GAIN
    if best.name == "restrict" and is_clear and found.word not in ("aliasing", "false_sharing"):
        cause = aliasing(found.finding)
        found = replace(found, word=cause.word, finding=cause.finding, step=cause.step)
    checked = "passed the check" if has_reference else "agreed with the plain build"
    said = f"{best.description}. That {checked} and was {_gain(best):.2f} times as fast"
    if error and best.error and not 0.5 < best.error / error < 2:
        said += f", and the error went from {error:.1e} to {best.error:.1e}"
    elif best.error and not error:
        said += f", with a relative difference of {best.error:.1e}"
    if best.name.startswith("restrict"):
        rest = "It is right only if the arrays never overlap."
    else:
        rest = f"To gain more, {found.step[0].lower()}{found.step[1:]}"
        if 1 - 1 / _gain(best) >= 0.8 * (found.share or 1):
            rest = ""
    gain = found.gain and max(found.gain, best.high or _gain(best))
    return replace(found, step=f"{said}. {rest}".strip(), tried=best, gain=gain)


def _gain(step: TriedStep) -> float:
    return step.gain or 0


def _seconds(row: Row) -> float:
    assert row.measured
    return row.measured.time.value


def _beside(row: Row, rival: Row | None, compared: Compared) -> Row:
    """A point that solves the same problem clearly faster is named first."""
    if not (rival and (found := row.diagnosis) and row.place and row.place != rival.place):
        return row
    if _seconds(row) < 1.05 * _seconds(rival):
        return row
    if (ratio := compared(row, rival).speedup.value) < 1.1:
        return row
    first = f"'{rival.label}' is {ratio:.3g} times as fast{_differences(row, rival)}"
    if found.word == "at_roof":
        found = replace(found, step=f"See what '{rival.label}' does differently.")
    gain = found.gain and max(found.gain, ratio)
    return replace(row, diagnosis=replace(found, finding=f"{first} {found.finding}", gain=gain))


def _differences(row: Row, rival: Row) -> str:
    if not (row.counted and rival.counted):
        return "."
    counts = row.counted.counts, rival.counted.counts
    if not all(each.total.instructions for each in counts):
        return "."
    said = explain(*map(_essentials, counts))
    if said == (NOTHING,):
        return ", although its counts are the same."
    return f". From this point to that one: {' '.join(said[:_MOST_DIFFERENCES])}"


def _essentials(counts: Counts) -> Counts:
    """Two variants share no functions, and a few divisions or branches explain nothing."""
    total = counts.total
    few = 0.001 * (total.instructions or 0)
    total = replace(
        total,
        divisions=(total.divisions or 0) * ((total.divisions or 0) > few),
        integer_divisions=(total.integer_divisions or 0) * ((total.integer_divisions or 0) > few),
    )
    return replace(counts, total=total, functions={}, loops={})
