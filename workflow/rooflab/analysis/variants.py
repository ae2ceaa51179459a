"""Each variant at its best setting, against a named baseline."""

from collections.abc import Mapping, Sequence
from statistics import geometric_mean

from rooflab.analysis.best import best_rows
from rooflab.analysis.results import Row, VariantSummary
from rooflab.core.groups import grouped
from rooflab.core.point import Point
from rooflab.engine.comparison import Comparison, Timed, compare
from rooflab.spec.objects import MeasurePolicy


def variant_summaries(
    rows: Sequence[Row],
    timed: Mapping[Point, Timed],
    baselines: Mapping[Point, Point | None],
    policy: MeasurePolicy,
) -> tuple[VariantSummary, ...]:
    """Slower settings of a variant play no part, since nobody would use them."""
    rows = [row for row in rows if row.can_win]
    leaders = best_rows(rows, lambda row: (row.point.contest, row.point.variant))
    first_variant = {row.point.kernel: row.point.variant for row in reversed(rows)}

    def baseline_of(point: Point) -> Point | None:
        """Another variant is taken at its own best setting, and not at this point's."""
        declared = baselines.get(point)
        if declared is None:
            leader = leaders.get((point.contest, first_variant[point.kernel]))
        elif declared.variant != point.variant and _follows(declared, point):
            leader = leaders.get((declared.contest, declared.variant))
        else:
            return declared if declared in timed else None
        return leader.point if leader else None

    def comparison(point: Point) -> Comparison | None:
        baseline = baseline_of(point)
        return compare(timed[baseline], timed[point], policy) if baseline else None

    summaries = []
    by_variant = grouped(leaders.values(), lambda row: (row.point.kernel, row.point.variant))
    for own in by_variant.values():
        largest = max(own, key=lambda row: (bool(baseline_of(row.point)), row.size)).point
        ratios = [found.speedup.value for row in own if (found := comparison(row.point))]
        summaries.append(
            VariantSummary(
                best=largest,
                baseline=baseline_of(largest),
                comparison=None if baseline_of(largest) == largest else comparison(largest),
                problems=len(own),
                firsts=sum(row.place == 1 for row in own),
                mean_speedup=geometric_mean(ratios) if ratios else None,
            )
        )
    return tuple(summaries)


def _follows(baseline: Point, point: Point) -> bool:
    shared = baseline.tunables.keys() & point.tunables.keys()
    return bool(shared) and all(baseline.tunables[key] == point.tunables[key] for key in shared)
