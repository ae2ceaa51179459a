"""For models.py: the real measurements, split by program, and what is held out of each series.

The split was fixed before the method was changed. Do not tune on `HELD_OUT`.

model_measurements.csv has our own measurements, on one thread of the machine in
model_machine.json. `size` is the parameter, and the other columns are for one run or call.

- CoMD, hpcc, HPCG, LAMMPS, LULESH, PolyBench, Python and zlib: each size was sampled once with
  `perf record -e cpu-clock` at 8 kHz, and short runs were repeated for 0.4 s (PolyBench: 0.06 s).
  A region is a function with at least 1% of the time. Cachegrind counted its instructions (`work`)
  and the bytes that miss L1 (`L2`) and L2 (`L3`). The working set is the peak resident memory.
- HPGMG: the times that it prints for each level of one solve on 128**3 cells.
- NumPy and SciPy: the median of five timings of a routine.
- Kernels A and B: shipped kernels, timed by rooflab three times, with their declared figures.
"""

import csv
import json
from collections import defaultdict
from dataclasses import dataclass, field
from pathlib import Path
from statistics import fmean

from benchmarks.model_published import published
from rooflab.analysis.model_guides import RegionWork
from rooflab.machine.roof import Level, Roof

OWN = Path(__file__).with_name("model_measurements.csv")
MACHINE = Path(__file__).with_name("model_machine.json")
HELD_OUT = (
    "ASPECT",
    "AthenaK",
    "CASTEP",
    "CP2K",
    "HPCG",
    "LAMMPS",
    "PolyBench",
    "zlib",
    "Kernels B",
)
_MOST_REGIONS = 40


@dataclass(frozen=True)
class Task:
    """The regions of one program at the same points. Each is to be predicted at `target`."""

    program: str
    study: str
    known: dict
    target: tuple
    truth: dict
    demands: dict = field(default_factory=dict)

    @property
    def points(self):
        return len(next(iter(self.known.values())))


def tasks(folder):
    studies = defaultdict(lambda: defaultdict(lambda: defaultdict(list)))
    counts = defaultdict(lambda: defaultdict(dict))
    for program, study, region, at, time in published(folder):
        studies[program, study][region][tuple(map(float, at))].append(time)
    roof = _roof()
    with OWN.open() as file:
        for row in csv.DictReader(file):
            key, at = (row["program"], row["study"]), (float(row["size"]),)
            studies[key][row["region"]][at].append(float(row["time_s"]))
            if row["work"]:
                counts[key][row["region"]][at] = _demand(row, roof)
    for key, regions in studies.items():
        for *points, target in _windows(sorted(set().union(*regions.values()))):
            whole = [
                name
                for name, own in regions.items()
                if all(min(own.get(at, [0])) > 0 for at in (*points, target))
            ]
            whole = sorted(whole, key=lambda name: -fmean(regions[name][points[-1]]))[
                :_MOST_REGIONS
            ]
            known = {name: {at: regions[name][at] for at in points} for name in whole}
            truth = {name: fmean(regions[name][target]) for name in whole}
            counted = {
                name: {at: own[at] for at in points}
                for name in whole
                if set(points) <= (own := counts[key][name]).keys()
            }
            if whole:
                yield Task(*key, known, target, truth, counted)


def _roof():
    """That of one thread of the machine on which `OWN` was measured."""
    saved = json.loads(MACHINE.read_text())
    levels = tuple(Level(**level) for level in saved["levels"])
    return Roof(1, {}, levels, {int(size): rate for size, rate in saved["by_size"].items()})


def _demand(row, roof):
    work, size, moved, l2, l3 = (
        float(row[name] or 0) for name in ("work", "working_set", "bytes", "L2", "L3")
    )
    return RegionWork({"work": work}, size, moved, row["pattern"], {"L2": l2, "L3": l3}, roof)


def _windows(points):
    """The last point of each list is predicted from the others. With one parameter, the lists are
    all points, the last five, the first five, and five that skip every other point. With two, the
    largest value of both parameters is held out, and the corner is predicted."""
    if len(points[0]) > 1:
        top = points[-1]
        return [[*(at for at in points if at[0] < top[0] and at[1] < top[1]), top]]
    found = [points, points[-5:], points[:5], points[::-2][:5][::-1]]
    return [list(each) for each in dict.fromkeys(map(tuple, found)) if len(each) >= 5]
