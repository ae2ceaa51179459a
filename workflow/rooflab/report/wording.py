"""Results as short texts, for pages and the terminal alike."""

import math
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator

from rooflab.analysis.forecasts import FittedModel, ModelSet
from rooflab.analysis.profile import Hotspot
from rooflab.analysis.results import Headline, Row
from rooflab.analysis.scaling import ScalingSeries
from rooflab.core.errors import shorten
from rooflab.core.point import Point, namer
from rooflab.core.statistics import Estimate
from rooflab.core.units import show_bytes, show_rate, show_seconds
from rooflab.engine.comparison import Comparison
from rooflab.spec.modeling import TIME
from rooflab.store.checks import AGREES, AGREES_WITH_ITSELF
from rooflab.store.symptoms import TriedStep

Problem = tuple[tuple[str, str], ...]


RATE_UNITS = {"flops": "FLOP/s", "ops": "OP/s", "bytes": "B/s"}
_MOST_FORECASTS = 3


def rate_of(row: Row) -> str:
    """The rate that suits the point's kernel, or else the time."""
    if row.rate:
        return show_rate(row.rate, RATE_UNITS[row.rate_kind])
    return show_seconds(row.measured.time.value) if row.measured else ""


def figures(value: float | None, digits: int = 3) -> str:
    """Rounds to significant digits. Below a million it writes 1230, and not 1.23e+03."""
    if value is None:
        return ""
    text = f"{value:.{digits}g}"
    return f"{float(text):.0f}" if 1 <= abs(value) < 1e6 and "e" in text else text


def metric_value(value: float, metric: str) -> str:
    if metric == TIME and value > 0:
        return show_seconds(value)
    return show_bytes(value) if "bytes" in metric and value > 0 else figures(value)


def model_lines(modelled: ModelSet) -> Iterator[str]:
    """Each formula with its first predictions and its warnings, for the terminal."""
    for model in modelled.models:
        yield f"The model of {model.region} is {model.metric} = {model.formula}"
        for each in (shown := model.forecasts[:_MOST_FORECASTS]):
            at = zip(modelled.parameters, each.at, strict=True)
            value, lo, hi = (metric_value(v, model.metric) for v in (each.value, each.lo, each.hi))
            line = f"    At {' '.join(f'{name}={figures(v, 8)}' for name, v in at)} it predicts "
            line += f"{value} (90% interval: {lo} to {hi})."
            if each.measured:
                where = "inside" if each.holds else "outside"
                measured = metric_value(each.measured.value, model.metric)
                line += f" The measurement gave {measured}, which is {where} the interval."
            yield line
        warnings = (*model.warnings, *(warning for each in shown for warning in each.warnings))
        yield from (f"    {warning}" for warning in dict.fromkeys(warnings))
    yield from (f"No model for {fault}" for fault in modelled.faults)


def model_basis(model: FittedModel) -> str:
    """What a model's predictions rest on."""
    basis, parts = model.basis, [f"{len(model.repetitions)} measured points"]
    if basis.work:
        parts.append(f"the count of {basis.work}, which fixes the exponents")
    if basis.regions:
        parts.append(f"the growth of {basis.regions} other region{'s' * (basis.regions > 1)}")
    if basis.caches:
        parts.append(f"the machine's bandwidth beyond {' and '.join(basis.caches)}")
    return "; ".join(parts)


def model_warnings(models: Iterable[FittedModel]) -> dict[str, list[str]]:
    """Each warning, with the regions that it concerns."""
    concerned = defaultdict(list)
    for model in models:
        own = (*model.warnings, *(each for at in model.forecasts for each in at.warnings))
        for warning in dict.fromkeys(own):
            concerned[warning].append(f"{shorten(model.region, 200)} ({model.metric})".strip())
    return concerned


def problem_namer(problems: Iterable[Problem]) -> Callable[[Problem], str]:
    """Names a problem by its kernel, and by whatever differs among `problems`."""
    same = set.intersection(*map(set, problems))
    bare = ("kernel", "precision", "cache")

    def name(problem: Problem) -> str:
        own = [item for item in problem if item[0] == "kernel" or item not in same]
        own.sort(key=lambda item: item[0] not in bare)
        return " ".join(value if axis in bare else f"{axis}={value}" for axis, value in own)

    return name


def percent(share: float | None) -> str:
    if share is None:
        return ""
    return f"{share:.0%}" if abs(share) >= 0.0995 else f"{100 * share:.2g}%"


def roof_of(row: Row) -> str:
    if row.position is None:
        return ""
    share = f"{percent(row.position.fraction)} of {row.position.bound}"
    is_in_doubt = any(caution.kind in ("above_roof", "unknown_level") for caution in row.cautions)
    return share + " (see warnings)" * is_in_doubt


def caption(row: Row) -> str:
    """What pointing at a row's mark shows: its name, and its main figures."""
    if row.measured is None:
        return f"{row.label}\n{row.status}"
    flops = row.measured.flop_rate and show_rate(row.measured.flop_rate, "FLOP/s")
    parts = (show_seconds(row.measured.time.value), rate_of(row), flops or "", roof_of(row))
    return f"{row.label}\n{', '.join(filter(None, dict.fromkeys(parts)))}"


def counts_of(headline: Headline) -> str:
    counts = ", ".join(f"{count} {status}" for status, count in headline.statuses.items())
    differing = len(headline.disagreements)
    return counts + f" ({differing} disagree{'s' * (differing == 1)})" * bool(differing)


def agreement_of(headline: Headline) -> str:
    """What the points that agree with a plain build show, and what they do not."""
    others, own = (headline.agreements.get(each, 0) for each in (AGREES, AGREES_WITH_ITSELF))
    if not others + own:
        return ""
    builds = [
        f"{counted(count, 'point')} agree{'s' * (count == 1)} with a plain fp64 build of {whose}"
        for count, whose in ((others, "another variant"), (own, "the same code"))
        if count
    ]
    error = headline.agreement_error
    within = "" if error is None else f" The largest norm-wise error is {figures(error, 2)}."
    bug = "a bug that they share" if others else "a bug in that code"
    return f"{', and '.join(builds)}.{within} This cannot reveal {bug}. Add a 'reference' for that."


def ratio(estimate: Estimate) -> str:
    if estimate.low is None or estimate.high is None or estimate.low == estimate.high:
        return f"{figures(estimate.value)}×"
    return f"{figures(estimate.value)}× ({figures(estimate.low)}–{figures(estimate.high)})"


def tried_gain(step: TriedStep) -> str:
    return ratio(Estimate(step.gain, step.low, step.high)) if step.gain else ""


def gain_if_free(part: Hotspot) -> str:
    """A share near 100% leaves few samples for the rest, so the gain is then very uncertain."""
    if not (part.gain_if_free and (share := part.share)):
        return ""
    low, high = 1 / (1 - (share.low or 0)), 1 - (share.high or 1)
    return ratio(Estimate(part.gain_if_free, low, 1 / high)) if high else f"over {figures(low)}×"


def scaling_of(series: ScalingSeries) -> str:
    """The speed-up, the efficiency and the serial fraction of a series, in sentences."""
    over, last, fit = series.over, series.last, series.fit
    said = (
        f"From {over}={series.points[0].coordinates[over]:g} to {last.workers:g}, the "
        f"{'scaled ' * (series.mode == 'weak')}speed-up is {ratio(last.speedup)} and the parallel "
        f"efficiency is {percent(last.efficiency.value)}."
    )
    serial = fit.serial_fraction if fit else last.karp_flatt
    if last.speedup.value < 1:
        said += " It did not get faster, so there is no serial fraction to give."
    elif serial and serial.value < 0:
        said += " That is more than linear, so there is no serial fraction to give."
    elif serial:
        law = f"{fit.law}'s law" if fit else "the Karp-Flatt formula"
        doubt = ", which fits these times badly" * bool(fit and fit.is_poor)
        said += f" The serial fraction is {_share(serial)}, by {law}{doubt}."
    else:
        said += " There are too few points to estimate the serial fraction."
    if series.stops_paying and last.speedup.value >= 1:
        said += f" Beyond {over}={series.last_to_pay.value:g}, doubling gains less than 10%."
    return said


def _share(estimate: Estimate) -> str:
    if estimate.low is None or estimate.high is None or estimate.low == estimate.high:
        return percent(estimate.value)
    return f"{percent(estimate.value)} ({percent(estimate.low)} to {percent(estimate.high)})"


def counted(number: int, thing: str) -> str:
    return f"{number} {thing}{'s' * (number != 1)}"


def rightness(headline: Headline, check: str) -> str:
    statuses = headline.statuses
    if headline.disagreements and "wrong" not in statuses:
        return "The points disagree"
    if headline.failures:
        return "No" if "wrong" in statuses else "Not every point ran"
    if "ok" not in statuses:
        return "Not known"
    if check == "report":
        return "This is a study of error"
    return "Yes" if len(statuses) == 1 else "Yes, as far as it was checked"


def verdict_of(comparison: Comparison) -> str:
    """The verdict `same` comes with the largest difference that is still possible."""
    return comparison.verdict + _achieved(comparison)


def sureness(lead: Comparison) -> str:
    if lead.speedup.low is None:
        return "uncertain, since there is no confidence interval"
    words = {"faster": "a significant lead", "same": "a tie"}.get(lead.verdict, "too close to call")
    return words + _achieved(lead)


def _achieved(comparison: Comparison) -> str:
    """The bound is rounded up, so that it claims no more than the interval does."""
    if not comparison.within:
        return " (identical code)" * comparison.is_identical
    return f" (no difference larger than {math.ceil(1000 * comparison.within) / 10:g}%)"


def unlike(point: Point, other: Point) -> str:
    """Names `point` by what it does not share with `other`."""
    at = other.coordinates
    axes = [axis for axis, value in point.coordinates.items() if at.get(axis) != value]
    if point.variant != other.variant:  # It says nothing that a Python variant has no flags.
        axes = [axis for axis in axes if axis in at or axis in point.tunables]
    return namer([point, other], axes)(point)
