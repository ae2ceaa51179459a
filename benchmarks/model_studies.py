"""For models.py: the real measurements, split by program, and what is held out of each series.

The split was fixed before anything was measured or read. The held-out programs have been looked at
since, so a change of the method needs new ones before it can be judged.

The two files model_measurements*.csv have our own measurements, on one thread of the machine in
model_machine.json. `size` is the parameter, and the other columns are for one run or call.

- Programs and the routines of Eigen, GSL and the C++ library: experiments with a `command` variant,
  three repetitions, `profile` and `count`, written out by model_export.py. `work` is the counted
  instructions, and the working set is the peak resident memory. The largest size, which is only
  ever predicted, was not counted, and was sampled every 0.2 ms. SQLite's rtree has no counts.
- HPGMG: the times that it prints for each level of one solve on 128**3 cells.
- NumPy and SciPy: the median of five timings of a routine.
- Shipped kernels: timed by rooflab three times, with their declared figures.

    tuned      bzip2 1.0.8, CoMD, hpcc 1.5.0, HPCG, LAMMPS 20220106, Lua 5.4.4, LULESH,
               miniMD 2662065, PENNANT d7b770e, PolyBench/C 4.1, zlib 1.3.1
    held out   AMG 3ada8a1, CloverLeaf_Serial b9a2b9c, Eigen 3.4.0, gapbs b5e3e19, GSL 2.7.1,
               libstdc++ 12, miniAMR 635fef2, miniFE c79e0f7, Quicksilver eb68bb8, SQLite 3.40.1,
               XSBench ba08e52, zstd 1.5.4
"""

import csv
import json
from collections import defaultdict
from dataclasses import dataclass, field
from pathlib import Path
from statistics import fmean

from benchmarks import model_published, model_published_held_out
from rooflab.analysis.model_guides import RegionWork
from rooflab.machine.roof import Level, Roof

MACHINE = Path(__file__).with_name("model_machine.json")
SOURCES = {
    "tuned": (model_published.published, "model_measurements.csv"),
    "held-out": (model_published_held_out.published, "model_measurements_held_out.csv"),
}
WHOLE, LEVELS = "all", ("L2", "L3", "DRAM")
_MOST_REGIONS = 40
_LEAST_SHARE, _MOST_ERROR = 0.01, 0.1
"""A sampled function is predicted if it takes that share of the largest known point's time, and if
the time to predict has been measured with at most that standard error."""


@dataclass(frozen=True)
class Task:
    """The regions of one program at the same points. Each is to be predicted at `target`."""

    program: str
    study: str
    known: dict
    target: tuple
    truth: dict
    demands: dict = field(default_factory=dict)
    errors: dict = field(default_factory=dict)

    @property
    def points(self):
        return len(next(iter(self.known.values())))


@dataclass
class _Region:
    times: dict = field(default_factory=lambda: defaultdict(list))
    errors: dict = field(default_factory=dict)
    demands: dict = field(default_factory=dict)


def tasks(folder, part):
    published, own = SOURCES[part]
    studies, roof = defaultdict(lambda: defaultdict(_Region)), _roof()
    for program, study, region, at, time in published(folder):
        studies[program, study][region].times[tuple(map(float, at))].append(time)
    with MACHINE.with_name(own).open() as file:
        for row in csv.DictReader(file):
            region, at = studies[row["program"], row["study"]][row["region"]], (float(row["size"]),)
            region.times[at].append(float(row["time_s"]))
            if row["error"]:
                region.errors[at] = float(row["error"])
            if row["work"]:
                region.demands[at] = _demand(row, roof)
    for key, regions in studies.items():
        for *points, target in _windows(sorted({at for r in regions.values() for at in r.times})):
            if task := _task(key, regions, points, target):
                yield task


def _task(key, regions, points, target):
    def last(region):
        return fmean(region.times[points[-1]])

    def is_wanted(region):
        if not all(min(region.times.get(at, [0])) > 0 for at in (*points, target)):
            return False
        return not region.errors or (
            region.errors[target] <= _MOST_ERROR
            and last(region) >= _LEAST_SHARE * last(regions[WHOLE])
        )

    names = [name for name, region in regions.items() if is_wanted(region)]
    names = sorted(names, key=lambda name: -last(regions[name]))[:_MOST_REGIONS]

    def at_points(attribute):
        every = {name: getattr(regions[name], attribute) for name in names}
        return {
            name: {at: own[at] for at in points}
            for name, own in every.items()
            if set(points) <= own.keys()
        }

    truth = {name: fmean(regions[name].times[target]) for name in names}
    return names and Task(
        *key, at_points("times"), target, truth, at_points("demands"), at_points("errors")
    )


def _roof():
    """That of one thread of the machine on which `OWN` was measured."""
    saved = json.loads(MACHINE.read_text())
    levels = tuple(Level(**level) for level in saved["levels"])
    return Roof(1, {}, levels, {int(size): rate for size, rate in saved["by_size"].items()})


def _demand(row, roof):
    work, size, moved = (float(row[name] or 0) for name in ("work", "working_set", "bytes"))
    traffic = {level: float(row[level] or 0) for level in LEVELS}
    return RegionWork({"work": work}, size, moved, row["pattern"], traffic, roof)


def _windows(points):
    """The last point of each list is predicted from the others. With one parameter, the lists are
    all points, the last five, the first five, and five that skip every other point. With two, the
    largest value of both parameters is held out, and the corner is predicted."""
    if len(points[0]) > 1:
        top = points[-1]
        return [[*(at for at in points if at[0] < top[0] and at[1] < top[1]), top]]
    found = [points, points[-5:], points[:5], points[::-2][:5][::-1]]
    return [list(each) for each in dict.fromkeys(map(tuple, found)) if len(each) >= 5]
