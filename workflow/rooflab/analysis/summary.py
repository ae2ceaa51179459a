"""Turns the record of a run into its results."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial

from rooflab.analysis import ranking
from rooflab.analysis.advice import with_advice
from rooflab.analysis.best import best_of_run, find_winners, main_series
from rooflab.analysis.cautions import machine_warnings, shared_noise
from rooflab.analysis.forecasts import ModelSet
from rooflab.analysis.front_ends import with_own_advice
from rooflab.analysis.gpu import gpu_roof, roof_for
from rooflab.analysis.hotspots import with_hotspots
from rooflab.analysis.models import study_models
from rooflab.analysis.point_diagnosis import diagnose_point, with_traced_parts
from rooflab.analysis.profile import AmdahlCheck, check_amdahl, largest_activities
from rooflab.analysis.rates import rate_kinds
from rooflab.analysis.results import Headline, Results, Row, SearchStudy, Winner
from rooflab.analysis.roofline import across_nodes
from rooflab.analysis.rows import row_of
from rooflab.analysis.scaling import asked_about, study_scaling
from rooflab.analysis.shifts import shifts_of
from rooflab.analysis.trends import revision_trends
from rooflab.analysis.variants import variant_summaries
from rooflab.core.groups import grouped
from rooflab.core.point import namer
from rooflab.engine.comparison import Comparison, compare, timed_of
from rooflab.machine.roof import Roof, declared_roof, measured_roof
from rooflab.store.records import RunRecord

_MOST_ANNOUNCED, _MOST_STUDIED, _MOST_MODELS = 6, 4, 3


def summarize(run: RunRecord, rows_only: bool = False) -> Results:
    """`rows_only` leaves out winners, means and models, which the history of runs does not show."""
    counts = sorted({outcome.point.cpus for outcome in run.outcomes})
    declared = _roofs(run, partial(declared_roof, run.declared), counts) if run.declared else {}
    roofs = _roofs(run, partial(measured_roof, run.probe), counts) if run.probe else declared
    of_gpu, label = gpu_roof(run), namer([outcome.point for outcome in run.outcomes])
    own_roofs = [roof_for(o.device, run, roofs.get(o.point.cpus), of_gpu) for o in run.outcomes]
    timings = {outcome.point: outcome.timing for outcome in run.outcomes if outcome.timing}
    timed = {point: timed_of(timing) for point, timing in timings.items()}

    noise = shared_noise(timed[p].time for p, t in timings.items() if t.stop_reason != "model")
    bases = [timings.get(o.baseline) if o.baseline else None for o in run.outcomes]
    rows = [
        row_of(run, outcome, label(outcome.point), roof, timed, base, noise)
        for outcome, roof, base in zip(run.outcomes, own_roofs, bases, strict=True)
    ]

    # What follows needs the other points of the run too.
    frame = ranking.point_frame(rows, timed, run.policy)
    kinds, baselines = rate_kinds(rows), {each.point: each.baseline for each in run.outcomes}
    crowded = {row.point for row in rows if any(c.kind == "oversubscribed" for c in row.cautions)}
    scaled, series, advice = study_scaling(_for_scaling(run), timed, crowded)
    by_point, ranks = {row.point: row for row in rows}, frame[["place", "on_front"]]
    rows = [
        replace(
            row,
            **rank,
            rate_kind=kinds.get(row.point.kernel, ""),
            scaling=scaled.get(row.point),
            amdahl=_amdahl(by_point[outcome.baseline], row) if outcome.baseline else None,
        )
        for outcome, row, rank in zip(run.outcomes, rows, ranking.records_of(ranks), strict=True)
    ]
    rows = [
        replace(row, diagnosis=diagnose_point(run, outcome, row, roof))
        for outcome, row, roof in zip(run.outcomes, rows, own_roofs, strict=True)
    ]
    if not rows_only or any(row.is_program for row in rows):
        rows = [
            with_traced_parts(with_hotspots(row, partial(_roof_at, run, roofs)), outcome, roof)
            for outcome, row, roof in zip(run.outcomes, rows, own_roofs, strict=True)
        ]

    def compared(row: Row, other: Row) -> Comparison:
        return compare(timed[row.point], timed[other.point], run.policy)

    rows = with_advice(rows, run.outcomes, compared)
    rankings = () if rows_only else ranking.rankings(frame, run.policy)
    winners = () if rows_only else find_winners(run, rows, timed)
    modelled = study_models(run, run.model, rows, roofs) if run.model and not rows_only else None
    announced = main_series(series, {row.point: row for row in rows}.__getitem__, _MOST_ANNOUNCED)
    results = Results(
        run=replace(run, outcomes=()),
        rows=tuple(rows),
        roofs=roofs,
        declared_roofs=declared,
        gpu_roof=of_gpu,
        variants=() if rows_only else variant_summaries(rows, timed, baselines, run.policy),
        headline=Headline(
            name=run.name,
            statuses=dict(Counter(row.status for row in rows)),
            best=None if rows_only else best_of_run(rows),
            failures=tuple((row.label, row.status, row.message) for row in rows if row.failed),
            warned=sum(bool(row.cautions) for row in rows),
            wins=ranking.win_counts(rankings) if rankings else (),
            agreements=dict(Counter(row.agreement for row in rows if row.agreement)),
            disagreements=tuple((row.label, row.message) for row in rows if row.disagrees),
            agreement_error=max(
                (
                    e.normwise
                    for r in rows
                    if r.agreement and (e := r.errors) and e.normwise is not None
                ),
                default=None,
            ),
            machine_warnings=tuple(machine_warnings(run, noise)),
            winners=_to_announce(winners, run),
            modelled=_first_models(modelled) if modelled else None,
            scaling_advice=" ".join(advice),
            scaling=tuple(announced[:_MOST_ANNOUNCED]) if asked_about(run, series) else (),
        ),
        rankings=rankings,
        winners=winners,
        searches=_study_searches(run, winners),
        shifts=() if rows_only else shifts_of(rows, compared),
        scaling=series,
        revisions=() if rows_only else revision_trends(run),
        activities=largest_activities(run.source.activities if run.source else ()),
        modelled=modelled,
    )
    return with_own_advice(results, run.front_end)


def _first_models(modelled: ModelSet) -> ModelSet:
    wholes = [model for model in modelled.models if not model.is_part][:_MOST_MODELS]
    brief = (replace(model, residuals=(), repetitions=(), curves=()) for model in wholes)
    return replace(modelled, models=tuple(brief), faults=modelled.faults[:_MOST_MODELS])


def _roof_at(run: RunRecord, roofs: dict[int, Roof], cpus: int) -> Roof | None:
    """A loop may run on fewer CPUs than any point has. Their roof is then added to `roofs`."""
    if cpus not in roofs and run.probe:
        roofs |= _roofs(run, partial(measured_roof, run.probe), [cpus])
    elif cpus not in roofs and run.declared:
        roofs |= _roofs(run, partial(declared_roof, run.declared), [cpus])
    return roof_for("cpu", run, roofs.get(cpus), None)


def _for_scaling(run: RunRecord) -> RunRecord:
    """A point that a search only screened has no place in a scaling series."""
    return replace(run, outcomes=tuple(o for o in run.outcomes if not o.has_rough_time))


def _to_announce(winners: Sequence[Winner], run: RunRecord) -> tuple[Winner, ...]:
    chosen = [each for each in winners if each.settings and (each.is_largest or run.searches)]
    return tuple(sorted(chosen, key=lambda each: not each.is_largest)[:_MOST_ANNOUNCED])


def _study_searches(run: RunRecord, winners: Sequence[Winner]) -> tuple[SearchStudy, ...]:
    """For each search, the fastest winner that had a choice of configurations."""
    if not run.searches:
        return ()
    from rooflab.analysis.importance import axis_effects  # SciPy is slow to import.

    numbers = {t.point: number for number, each in enumerate(run.searches) for t in each.trials}
    by_search = grouped(winners, lambda winner: numbers[winner.point])
    leaders = {n: min(own, key=lambda each: not each.settings) for n, own in by_search.items()}
    shown = sorted(leaders, key=lambda number: (not leaders[number].is_largest, -number))
    return tuple(
        SearchStudy(n, leaders[n], axis_effects(run.searches[n], leaders[n].point.variant))
        for n in sorted(shown[:_MOST_STUDIED])
    )


def _roofs(
    run: RunRecord, of_one_node: Callable[[int], Roof], counts: Sequence[int]
) -> dict[int, Roof]:
    return {n: across_nodes(of_one_node(n), run.machine.cores, run.machine.nodes) for n in counts}


def _amdahl(baseline: Row, row: Row) -> AmdahlCheck | None:
    """Shares of the CPU time are shares of the wall time only if both points use one CPU."""
    if baseline is row or max(row.point.cpus, baseline.point.cpus) > 1:
        return None
    if not (row.comparison and row.breakdown and baseline.breakdown):
        return None
    return check_amdahl(baseline.breakdown, row.breakdown, row.comparison.speedup.value)
