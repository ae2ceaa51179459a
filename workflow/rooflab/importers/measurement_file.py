"""What `rooflab model` reads: every metric of Extra-P's formats, and the times of any other."""

from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

from rooflab.core.errors import Location, shorten, suggestion
from rooflab.core.regions import At, numeric_axes, regions, usual_parameters
from rooflab.importers import extrap
from rooflab.importers.files import format_of, read_files
from rooflab.modeling.series import Measurements, Series
from rooflab.spec.modeling import TIME


def read_measurements(path: Path, over: Sequence[str]) -> Measurements:
    """Reads them as functions of `over`, or else of all that vary.

    Other parameters name regions.
    """
    if format_of(path) == "Extra-P":
        return _over(extrap.read_extrap_file(path), over, Location(str(path)))
    return _times(path, over)


def _over(found: Measurements, over: Sequence[str], file: Location) -> Measurements:
    names = found.parameters
    _require(over, names, file)
    every = {at for series in found.series for at in series.repetitions}
    varying = [name for axis, name in enumerate(names) if len({at[axis] for at in every}) > 1]
    kept = [axis for axis, name in enumerate(names) if name in (over or varying or names)]
    rest = [axis for axis, name in enumerate(names) if axis not in kept and name in varying]
    parts: dict[tuple[str, str], dict[At, list[float]]] = defaultdict(dict)
    for series in found.series:
        for at, values in series.repetitions.items():
            region = " ".join([series.region, *(f"{names[k]}={at[k]:g}" for k in rest)]).strip()
            parts[region, series.metric][tuple(at[axis] for axis in kept)] = values
    cut = tuple(Series(*key, own) for key, own in parts.items())
    return Measurements(tuple(names[axis] for axis in kept), cut, found.faults)


def _times(path: Path, over: Sequence[str]) -> Measurements:
    file = Location(str(path))
    entries = [entry for entry in read_files([path])[0].entries if entry.reported]
    points = [entry.at for entry in entries]
    _require(over, list(numeric_axes(points)), file)
    if not (over := over or usual_parameters(points)):
        raise file.error(
            "no parameter has the 3 different values that a model needs. Measure more points."
        )
    found = []
    for name, region in regions(points, over).items():
        times = {at: list(own.times) for at, i in region.items() if (own := entries[i].reported)}
        kernel = points[min(region.values())].get("kernel")
        found.append(Series(name or str(kernel or path.stem), TIME, times))
    return Measurements(tuple(over), tuple(found))


def _require(over: Sequence[str], names: Sequence[str], file: Location) -> None:
    for name in over:
        if name not in names:
            hint = suggestion(name, names)
            raise file.error(
                f"the file has no parameter '{shorten(name)}' with numeric values. {hint}"
            )
