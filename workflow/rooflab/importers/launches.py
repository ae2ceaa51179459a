"""What GPU profiles share: one point for each kernel, with its launches averaged."""

import re
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import pandas as pd

from rooflab.core.errors import Location
from rooflab.core.point import Value
from rooflab.importers.base import Entry, Reading, require_time
from rooflab.importers.counters import UNWEIGHED, CountingTool, counts_of
from rooflab.store.imported import Activity, Reported

SECONDS = "seconds"
# cuBLAS, cuDNN and CUTLASS put the tensor instruction's shape, or its family, in a kernel's name.
_TENSOR_KERNEL = re.compile(
    r"(?i)(?<![a-z\d])[shidcz](884|1684|1688|8816|16816|16832)|tensor_?op|tensor\d|nvjet|fmha"
    r"|flash_(fwd|bwd)|[whig]mma"
)
_AVERAGED = (
    "A kernel's figures are means over its launches. One profile is one repetition, so a "
    "confidence interval needs several files with times."
)


class Launches(NamedTuple):
    """Some launches of a `kernel`, `copy` or `api` call, with their mean `SECONDS` and counters."""

    line: int
    kind: str
    name: str
    device: str
    calls: int
    means: dict[str, float]


def profile(
    path: Path, launches: Iterable[Launches], collector: CountingTool, *notes: str
) -> Reading:
    rows = pd.DataFrame(
        [(*row[:-1], *mean) for row in launches for mean in row.means.items() or [("", 0)]],
        columns=[*Launches._fields[:-1], "figure", "mean"],
    )
    devices = sorted(set(rows["device"]) - {""})
    rows = rows.assign(total=rows["mean"] * rows["calls"])
    sums = rows.groupby(["kind", "name", "device", "figure"], sort=False, as_index=False).agg(
        line=("line", "min"), calls=("calls", "sum"), total=("total", "sum")
    )
    kernels: dict[tuple[str, str], dict[str, tuple[float, int, int]]] = defaultdict(dict)
    activities = []
    for kind, name, device, figure, line, calls, total in sums.itertuples(index=False):
        machine = device if len(devices) > 1 else ""
        if kind == "kernel":
            kernels[name, machine][figure] = total / calls, calls, line
        if figure == SECONDS:
            activities.append(
                Activity(kind, " on ".join(filter(None, [name, machine])), calls, total)
            )
    entries = []
    for (name, machine), own in kernels.items():
        where, reported = Location(str(path), min(line for _, _, line in own.values())), None
        if SECONDS in own:
            seconds, calls, _ = own.pop(SECONDS)
            reported = Reported((require_time(seconds, where),), (calls,), in_turn=True)
        at: dict[str, Value] = {"kernel": name, **({"machine": machine} if machine else {})}
        means = {figure: mean for figure, (mean, _, _) in own.items() if figure}
        entries.append(
            Entry(at, where, reported, counters=means, collector=collector, device="gpu")
        )
    return Reading(tuple(entries), tuple(activities), ", ".join(devices), (_AVERAGED, *notes))


def with_tensor_check(entry: Entry) -> Entry:
    """A kernel's scalar FLOPs are not its total if it may have used tensor cores as well."""
    if not (entry.collector and entry.collector.for_unweighed) or UNWEIGHED in entry.counters:
        return entry
    if entry.counters.keys() & entry.collector.rare_flops:
        return entry
    if _TENSOR_KERNEL.search(str(entry.at["kernel"])):
        return replace(entry, counters=entry.counters | {UNWEIGHED: 1})
    if not counts_of(entry.counters, entry.collector).operations:
        return entry
    caveat = (
        "Tensor FLOPs were not collected. If this kernel uses tensor cores, its total is too "
        "low. To find out, collect ncu's metrics sm__inst_executed_pipe_tensor.sum and "
        "sm__ops_path_tensor_*."
    )
    return replace(entry, message=caveat)
