"""What a model is given of a run's points: their values, their work and their sampled functions."""

import math
from collections.abc import Iterator, Mapping

import pandas as pd

from rooflab.analysis.counted import Mix
from rooflab.analysis.model_guides import RegionWork
from rooflab.analysis.profile import Hotspot
from rooflab.analysis.results import Row
from rooflab.analysis.roofline import nearest_pattern
from rooflab.core.columns import LEVELS
from rooflab.core.regions import At
from rooflab.machine.roof import Roof
from rooflab.modeling.series import Series
from rooflab.spec.modeling import TIME

_DEVIATIONS_IN_INTERVAL = 2 * 1.96
_LEAST_SHARE, MOST_FUNCTIONS = 0.01, 20
Region = dict[At, Row]


def demand_of(row: Row, roofs: Mapping[int, Roof], part: Mix | None = None) -> RegionWork:
    """That of a point, or of the function of it whose counts are `part`."""
    mix = part or (row.counted.mix if row.counted else None)
    work = None if part else row.declared_work
    peak = row.measured.peak_bytes if row.measured and row.is_program else None
    # With a cold cache the data come from memory at every size.
    is_cached = row.device == "cpu" and row.point.cache != "cold"
    return RegionWork(
        counts={
            "FLOPs": work.flops if work else None,
            "operations": work.ops if work else None,
            "instructions": mix.instructions if mix else None,
            "bytes": work.bytes if work else None,
        },
        working_set=(row.work.working_set if row.work else None) or peak,
        bytes=work.bytes if work else None,
        pattern=nearest_pattern(work) if work else None,
        traffic={level: getattr(mix, level) for level in LEVELS} if mix else {},
        roof=roofs.get(row.point.cpus) if is_cached else None,
    )


def series_of(name: str, metric: str, region: Region) -> Series:
    values = {at: values_of(row, metric) for at, row in region.items()}
    return Series(name, metric, {at: own for at, own in values.items() if own})


def values_of(row: Row, metric: str) -> list[float]:
    if row.measured is None:
        return []
    if metric == TIME:
        return list(row.measured.times)
    mix = row.counted.mix if row.counted else None
    figures = {
        "flops": row.work and row.work.flops,
        "bytes": row.work and row.work.bytes,
        "peak_memory_bytes": row.measured.peak_bytes,
        "counted_flops": mix and mix.flops,
        **{f"bytes_{level}": mix and getattr(mix, level) for level in LEVELS},
        **row.measured.metrics,
    }
    value = figures.get(metric)
    return [float(value)] if isinstance(value, int | float) else []


def sampled_functions(
    region: Region, roofs: Mapping[int, Roof], most: int | None = MOST_FUNCTIONS
) -> Iterator[tuple[Series, dict[At, RegionWork]]]:
    """A function's time at a point is its share of the samples times the point's median time."""
    records = [
        (part.name, at, share, share * row.measured.time.value, _error(part), demand)
        for at, row in region.items()
        if row.breakdown and row.measured
        for part in row.breakdown.functions
        if (share := part.wall_share or (part.share and part.share.value))
        for demand in [demand_of(row, roofs, part.mix)]
    ]
    if not records:
        return
    columns = ["function", "place", "share", "seconds", "error", "demand"]
    table = pd.DataFrame(records, columns=columns)
    largest = table.groupby("function", sort=False).share.max().nlargest(most or len(table))
    for function in largest.index[largest >= _LEAST_SHARE]:
        own = table[table.function == function]
        times = {at: [seconds] for at, seconds in zip(own.place, own.seconds, strict=True)}
        demands = dict(zip(own.place, own.demand, strict=True))
        errors = dict(zip(own.place, own.error, strict=True))
        yield Series(function, TIME, times, errors), demands


def _error(part: Hotspot) -> float:
    """The relative standard error of a sampled time, from the 95% interval of its share."""
    if not (part.share and part.share.low and part.share.high):
        return 0
    return math.log(part.share.high / part.share.low) / _DEVIATIONS_IN_INTERVAL
