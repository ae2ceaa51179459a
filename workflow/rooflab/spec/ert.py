"""The `roofline.json` of the Empirical Roofline Toolkit, as a declared machine."""

import json
import math
import re
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import msgspec

from rooflab.core.errors import Location
from rooflab.spec.document import MAX_BYTES, source_text
from rooflab.spec.objects import Hardware, MemoryLevel

_LEVELS = ("L1", "L2", "L3", "HBM", "DRAM")


@dataclass(frozen=True)
class _Ceilings:
    data: list[tuple[str, float]] = field(default_factory=list)
    metadata: dict[str, Any] = field(default_factory=dict)


@dataclass(frozen=True)
class _Section:
    gbytes: _Ceilings = field(default_factory=_Ceilings)
    gflops: _Ceilings = field(default_factory=_Ceilings)
    metadata: dict[str, Any] = field(default_factory=dict)


@dataclass(frozen=True)
class _ErtFile:
    empirical: _Section
    spec: _Section = field(default_factory=_Section)


def load_ert(path: Path) -> Hardware:
    """The roof is what the toolkit measured. The vendor's figures go only into `source`."""
    top = Location(str(path))
    file = _read(path, top)
    measured = file.empirical
    for name, value in (*measured.gflops.data, *measured.gbytes.data):
        if not 0 < value < 1e20:
            raise top.error(
                f"'{name}' is {value:g}, but it must be above 0. Run the Empirical Roofline "
                "Toolkit again."
            )
    config = measured.metadata.get("CONFIG")
    settings = {k: str(v).lower() for k, v in config.items()} if isinstance(config, dict) else {}
    named = set(re.findall(r"fp\d\d", settings.get("ERT_PRECISION", "")))
    usual = named.pop() if len(named) == 1 else "fp64"
    peaks = {
        (re.findall(r"fp\d\d", name.lower()) or [usual])[0]: 1e9 * value
        for name, value in sorted(measured.gflops.data, key=lambda item: item[1])
    }
    is_gpu = "GPU_BLOCKS" in measured.metadata | measured.gflops.metadata or any(
        "true" in settings.get(key, "") for key in ("ERT_GPU", "ERT_HIP")
    )
    rates = _levels(measured.gbytes.data, is_gpu)
    memory = {name: MemoryLevel(None, 1e9 * rates[name]) for name in _LEVELS if name in rates}
    if not (peaks and memory):
        raise top.error(
            "'empirical' lacks FLOP rates or bandwidths. Run the Empirical Roofline Toolkit "
            "again, and let it finish."
        )
    cores = 1 if is_gpu else _workers(measured)
    source = _source(file, cores, is_gpu)
    if unknown := ", ".join(name for name in rates if name not in _LEVELS):
        source += f" These levels are not known, and were left out: {unknown}."
    return Hardware(path.stem, "gpu" if is_gpu else "cpu", cores, peaks, memory, source)


def _levels(data: list[tuple[str, float]], is_gpu: bool) -> dict[str, float]:
    """The toolkit calls the plateaus that it finds L1, L2, ... and DRAM. People rename them."""
    rates = {name.strip().upper(): value for name, value in sorted(data, key=lambda i: i[1])}
    slowest = min(rates, key=rates.__getitem__, default="")
    names = {"LLC": "L3", "MCDRAM": "HBM", "HBM2": "HBM"}
    if not re.fullmatch(r"L\d|HBM", slowest):
        names[slowest] = "DRAM"
    if is_gpu and "L2" not in rates:  # On a GPU, the toolkit's kernel does not see the L1.
        names["L1"] = "L2"
    return {new if (new := names.get(n, n)) not in rates else n: rate for n, rate in rates.items()}


def _read(path: Path, top: Location) -> _ErtFile:
    if path.stat().st_size > MAX_BYTES:
        raise top.error(f"the file is larger than the limit of {MAX_BYTES} bytes.")
    try:
        return msgspec.convert(json.loads(source_text(path)), _ErtFile, strict=False)
    except (ValueError, msgspec.ValidationError, RecursionError) as error:
        raise top.error(
            f"the file cannot be read: {error}. A hardware file in JSON must be a complete "
            "roofline.json of the Empirical Roofline Toolkit, in UTF-8."
        ) from None


def _workers(measured: _Section) -> int:
    """How many workers reached the peak. Settings that all ceilings share are at the top level."""
    settings = measured.metadata | measured.gflops.metadata
    # A key that the toolkit's metadata repeats becomes a list.
    given = (settings.get(key) for key in ("MPI_PROCS", "OPENMP_THREADS"))
    counts = (str(each[-1] if isinstance(each, list) and each else each) for each in given)
    numbers = (re.fullmatch(r"\s*(\d{1,9})(\.0*)?\s*", count) for count in counts)
    return math.prod(max(1, int(number[1])) for number in numbers if number)


def _source(file: _ErtFile, cores: int, is_gpu: bool) -> str:
    host = file.empirical.metadata.get("HOSTNAME")
    host = host[0] if isinstance(host, list) and host else host
    quoted = [f"{value:g} GFLOP/s" for _, value in file.spec.gflops.data]
    quoted += [f"{name} {value:g} GB/s" for name, value in file.spec.gbytes.data]
    return (
        f"Measured by the Empirical Roofline Toolkit{f' on {host}' if host else ''}"
        f"{'' if is_gpu else f', with {cores} workers in all'}."
        + f" Its specified figures: {', '.join(quoted)}."
        * bool(quoted)
    )
