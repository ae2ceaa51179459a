"""Extra-P's input formats: text, JSON in its old and new form, JSON Lines, and TaLPas."""

import json
import math
import re
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

import msgspec

from rooflab.core.errors import Location, shorten, suggestion
from rooflab.core.point import Value
from rooflab.core.regions import At
from rooflab.importers.base import (
    LONGEST,
    SHORTEST,
    Entry,
    Reading,
    json_of,
    lines_of,
    parameter_name,
    too_many_points,
)
from rooflab.modeling.series import Measurements, Series
from rooflab.spec.axes import MAX_POINTS
from rooflab.store.imported import Reported

_PER_LINE = r'"(params|parameters)"\s*:\s*\{'
PATTERN = rf'^[ \t]*points[ \t]*[(\d]|\A\s*\{{([^\n]*{_PER_LINE}|(?s:.*)"measurements"\s*:)'
_KEYWORDS = ("PARAMETER", "POINTS", "METRIC", "REGION", "DATA")


def read_extrap(path: Path) -> Reading:
    """For `import`: each region is a kernel, and one metric is its time."""
    found, top = read_extrap_file(path), Location(str(path))
    metrics = list(dict.fromkeys(series.metric for series in found.series))
    named = [m for m in metrics if re.sub(r"\W", "", m).lower() in ("time", "time_s", "runtime")]
    if not named and len(metrics) > 1:
        raise top.error(
            f"none of the file's metrics is named 'time': {', '.join(metrics[:20])}. Rename the "
            "metric that holds seconds to 'time', or run 'rooflab model' on the file."
        )
    time, notes, entries = (named or metrics)[0], list(found.faults), []
    notes += [f"The metric '{time}' of {path.name} is assumed to be in seconds."] * (
        time != "time_s"
    )
    if others := ", ".join(metric for metric in metrics if metric != time):
        notes.append(
            f"These other metrics of {path.name} were not imported: {others}. 'rooflab model' can "
            "model them."
        )
    names = [parameter_name(name) for name in found.parameters]
    for series in (series for series in found.series if series.metric == time):
        for point, values in series.repetitions.items():
            at: dict[str, Value] = {"kernel": series.region} if series.region else {}
            at |= {n: int(x) if x.is_integer() else x for n, x in zip(names, point, strict=True)}
            if odd := [value for value in values if not SHORTEST <= value <= LONGEST]:
                entries.append(Entry(at, top, None, "skipped", f"The file gives {odd[0]:g} s."))
            else:
                entries.append(Entry(at, top, Reported(tuple(values))))
    return Reading(tuple(entries), notes=tuple(notes))


def read_extrap_file(path: Path) -> Measurements:
    first, values = next((line for line in map(str.strip, lines_of(path)) if line), ""), _Values()
    if not first.startswith("{"):
        _read_text(path, values)
    else:
        (_read_json_lines if re.search(_PER_LINE, first) else _read_json)(path, values)
    if not (series := tuple(Series(*key, own) for key, own in values.series.items() if own)):
        raise Location(str(path)).error(
            " ".join(["the file has no usable measurement.", *values.faults[:5]])
        )
    return Measurements(tuple(values.parameters), series, tuple(values.faults))


class _Values:
    """The values of a file, by region and metric (the `key`) and by point."""

    def __init__(self) -> None:
        self.parameters: list[str] = []
        self.series: dict[tuple[str, str], dict[At, list[float]]] = {}
        self.faults: list[str] = []

    def name_parameters(self, names: Iterable[str], where: Location) -> None:
        for name in names:
            if name in self.parameters:
                raise where.error(f"two parameters are named '{shorten(name)}'. Keep one.")
            self.parameters.append(name)

    def point(self, values: Sequence[object], where: Location) -> At:
        shown = shorten(" ".join(map(str, values)))
        if len(values) != len(self.parameters):
            raise where.error(
                f"the point ({shown}) needs one value for each parameter. The parameters are: "
                f"{', '.join(self.parameters) or 'none so far'}."
            )
        if not all(map(math.isfinite, at := tuple(map(_number, values)))):
            raise where.error(f"the point ({shown}) has a value that is not a number.")
        return at

    def add(self, key: tuple[str, str], at: At, values: object, where: Location) -> None:
        own = self.series.setdefault(key, {})
        for written in _listed(values):
            if math.isfinite(value := _number(written)):
                own.setdefault(at, []).append(value)
            else:
                cause = f"'{shorten(str(written))}' is not a finite number, and was left out."
                self.fault(key, cause, where)
        if len(own) > MAX_POINTS:
            raise too_many_points(where)

    def fault(self, key: tuple[str, str], cause: str, where: Location) -> None:
        self.faults.append(str(where.error(f"{shorten(key[0], 200)} ({key[1]}): {cause}".strip())))


def _number(written: object) -> float:
    try:
        return float(str(written))
    except ValueError:
        return math.nan


def _listed(value: object) -> list[object]:
    return value if isinstance(value, list) else [value]


def _read_text(path: Path, values: _Values) -> None:
    """PARAMETER, POINTS, then METRIC, REGION and one DATA line for each point."""
    points: list[At] = []
    data: list[tuple[Location, list[str]]] = []
    key, empty = ("", "time"), None
    # The added REGION line closes the last block.
    for number, line in enumerate([*lines_of(path), "REGION"], 1):
        if not (words := line.split()) or words[0].startswith("#"):
            continue
        here, keyword, rest = Location(str(path), number), words[0].upper(), words[1:]
        if keyword == "PARAMETER":
            if points:
                raise here.error(
                    "this PARAMETER comes after the POINTS. Name every parameter first."
                )
            values.name_parameters(rest, here)
        elif keyword == "POINTS":
            points += [values.point(each, here) for each in _points(" ".join(rest), here)]
            if len(points) > MAX_POINTS:
                raise too_many_points(here)
        elif keyword == "DATA":
            data.append((here, rest))
            empty = None
        elif keyword in ("REGION", "METRIC"):
            if len(data) == len(points):
                for at, (where, own) in zip(points, data, strict=True):
                    if not own:
                        values.fault(key, "this DATA line has no value.", where)
                    values.add(key, at, own, where)
            elif data:  # It is not known which line belongs to which point.
                cause = (
                    f"there are {len(data)} DATA lines for {len(points)} POINTS, so all were left "
                    "out."
                )
                cause += " Give one line for each point."
                values.fault(key, cause, data[min(len(data) - 1, len(points))][0])
            if keyword == "REGION" and empty:
                values.fault(key, "no DATA line follows this REGION.", empty)
            name, data = " ".join(rest), []
            key, empty = ((name, key[1]), here) if keyword == "REGION" else ((key[0], name), empty)
        else:
            hint = suggestion(words[0], _KEYWORDS)
            raise here.error(
                f"'{shorten(words[0])}' is not a keyword of Extra-P's format. A comment must "
                f"start with #. {hint}"
            )


def _points(text: str, where: Location) -> list[list[str]]:
    if "(" not in text:
        return [[word] for word in text.split()]
    group = r"\(([^()]*)\)"
    if stray := re.sub(group, "", text).replace(",", "").strip():
        raise where.error(
            f"'{shorten(stray)}' is outside the parentheses. Write each point as (1 2)."
        )
    return [re.sub(r",\s", " ", each).split() for each in re.findall(group, text)]


class _Line(msgspec.Struct):
    value: Any
    params: dict[str, Any] = {}
    parameters: dict[str, Any] = {}
    callpath: str = ""
    metric: str = "time"


def _read_json_lines(path: Path, values: _Values) -> None:
    for number, text in enumerate(lines_of(path), 1):
        if not text.strip():
            continue
        here = Location(str(path), number)
        # TaLPas has semicolons where JSON has commas. Those inside strings are kept.
        text = re.sub(r'("(?:[^"\\]|\\.)*")|;', lambda found: found[1] or ",", text)
        try:
            line = msgspec.convert(json.loads(text), _Line)
        except (ValueError, msgspec.ValidationError, RecursionError) as error:
            raise here.error(
                f"the line cannot be read: {error}. Each line must hold one whole measurement in "
                "JSON."
            ) from None
        given = line.params or line.parameters
        values.parameters = values.parameters or list(given)
        if given.keys() != set(values.parameters):
            raise here.error(
                f"this line's parameters are {', '.join(given) or 'none'}, but those of the first "
                f"line are {', '.join(values.parameters)}. Give the same parameters in every line."
            )
        at = values.point([given[name] for name in values.parameters], here)
        values.add((line.callpath, line.metric), at, line.value, here)


def _read_json(path: Path, values: _Values) -> None:
    """The new form nests its measurements by name. The old form lists them, with ids."""
    file, here = json_of(path, dict[str, Any]), Location(str(path), key="parameters")
    try:
        if isinstance(file["measurements"], dict):
            values.name_parameters(msgspec.convert(file["parameters"], list[str]), here)
            for region, metrics in file["measurements"].items():
                for metric, measured in metrics.items():
                    for index, each in enumerate(measured):
                        here = Location(str(path), key=f"measurements.{region}.{metric}[{index}]")
                        at = values.point(_listed(each["point"]), here)
                        values.add((region, metric), at, each["values"], here)
            return
        parameters, regions, metrics = (
            {int(each["id"]): str(each["name"]) for each in file[key]}
            for key in ("parameters", "callpaths", "metrics")
        )
        values.name_parameters(parameters.values(), here)
        points = {}
        for index, each in enumerate(file["coordinates"]):
            here = Location(str(path), key=f"coordinates[{index}]")
            given = {
                int(p["parameter_id"]): p["parameter_value"] for p in each["parameter_value_pairs"]
            }
            points[int(each["id"])] = values.point(
                [given[k] for k in parameters if k in given], here
            )
        for index, each in enumerate(file["measurements"]):
            here = Location(str(path), key=f"measurements[{index}]")
            key = regions[int(each["callpath_id"])], metrics[int(each["metric_id"])]
            values.add(key, points[int(each["coordinate_id"])], each["value"], here)
    except KeyError as error:
        raise here.error(f"the key or id {error} is missing. Add it.") from None
    except (TypeError, ValueError, AttributeError, OverflowError, msgspec.ValidationError) as error:
        raise here.error(f"this is not in Extra-P's JSON format: {error}.") from None
