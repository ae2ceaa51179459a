"""The modeller beside Extra-P, both with their defaults: on real data, past the last cache, on
made-up functions, and within a budget."""

import argparse
import json
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from statistics import fmean, geometric_mean, median

import numpy as np
import pandas as pd

from benchmarks import model_budgets as budgets
from benchmarks import model_cases as cases
from benchmarks.model_kernels import past_the_cache
from benchmarks.model_studies import Task, tasks
from rooflab.analysis.models import fit_together
from rooflab.importers.extrap import read_extrap_file
from rooflab.modeling.series import Measurements, Series
from rooflab.report.tables.models import extrap_text

PEER = Path(__file__).with_name("extrap_peer.py")
NAMES = ("p", "n")
PARTS = ("tuned", "held-out", "cache", "made-up", "budget")


def _measurements(task):
    series = (
        Series(region, "time", known, task.errors.get(region, {}))
        for region, known in task.known.items()
    )
    return Measurements(NAMES[: len(task.target)], tuple(series))


def ours(group, is_guided=False):
    """Value, lo and hi for each region of each task, and the seconds that it took."""
    start, found = time.process_time(), []
    for task in group:
        given = _measurements(task)
        for model in fit_together(
            given.parameters, given.series, task.demands if is_guided else {}
        ):
            (prediction,) = model.predict_all([task.target])
            found.append((prediction.value, prediction.lo, prediction.hi))
    return np.array(found).T, time.process_time() - start


def theirs(group, python):
    with tempfile.TemporaryDirectory() as folder:
        jobs = []
        for number, task in enumerate(group):
            series = (Series(str(k), "time", known) for k, known in enumerate(task.known.values()))
            path = Path(folder, f"{number}.txt")
            path.write_text(extrap_text(Measurements(NAMES[: len(task.target)], tuple(series))))
            jobs.append([str(path), [task.target]])
        done = subprocess.run(
            [python, PEER], input=json.dumps(jobs), capture_output=True, text=True, check=True
        )
    answers = json.loads(done.stdout)
    values = [own["values"][str(k)][0] for own in answers for k in range(len(own["values"]))]
    return np.array(values), sum(answer["seconds"] for answer in answers)


def compared(group, python):
    """A row for each prediction, and the seconds that we and Extra-P took."""
    table = pd.DataFrame(
        [
            (task.program, task.study, region, task.points, region in task.demands, truth)
            for task in group
            for region, truth in task.truth.items()
        ],
        columns=["program", "study", "region", "points", "is_counted", "truth"],
    )
    times = [[fmean(each) for each in own.values()] for t in group for own in t.known.values()]
    table["grows"] = [own[-1] > own[0] for own in times]
    (table["value"], table["lo"], table["hi"]), seconds = ours(group)
    table["peer"], peer_seconds = theirs(group, python)
    return table, (seconds, peer_seconds)


def line(name, table):
    """Prints the median errors and the intervals, and returns the ratio of the errors."""
    own, peer = ((table[column] / table.truth - 1).abs().median() for column in ("value", "peer"))
    print(
        f"  {name}: {len(table)} predictions, {own:.1%} against {peer:.1%}, ratio {own / peer:.2f}; "
        f"bias {(table.value / table.truth - 1).median():+.1%}; "
        f"held {coverage(table.lo, table.hi, table.truth):.0%}; "
        f"span {(table.hi / table.lo).median():.2f}",
        flush=True,
    )
    return own / peer


def coverage(lo, hi, truth):
    return np.mean((lo <= truth) & (truth <= hi))


def interval_score(lo, hi, truth):
    """Gneiting and Raftery's, for 90% intervals. Lower is better."""
    return hi - lo + 20 * (np.maximum(lo - truth, 0) + np.maximum(truth - hi, 0))


# A score that is divided by the truth rewards intervals that lie too low, and one time that is far
# below its prediction can decide the mean. The score of the logarithms has neither fault.
SCORES = {
    "of the logarithms": lambda *ends: np.mean(interval_score(*np.log(np.maximum(ends, 1e-300)))),
    "over the truth": lambda lo, hi, truth: np.mean(interval_score(lo, hi, truth) / truth),
}


def scored(table):
    """Prints our interval scores beside the best band's, and returns whether both are lower."""
    value, truth, met = table.value, table.truth, []
    # The band's width and shape are chosen in hindsight, which no user could do.
    bands = [(1 - w, 1 + w) for w in np.linspace(0.01, 1.5, 150)]
    bands += [(1 / w, w) for w in np.geomspace(1.01, 5, 150)]
    for name, score in SCORES.items():
        band = min(score(value * lo, value * hi, truth) for lo, hi in bands)
        own = score(table.lo, table.hi, truth)
        print(f"  interval score {name}: {own:.2f}, against {band:.2f} for the best constant band")
        met.append(own < band)
    return all(met)


def real(title, group, python):
    table, _ = compared(group, python)
    series = len(table.groupby(["program", "study", "region"]))
    print(f"{title}, {series} series: median error of rooflab against Extra-P, from times alone")
    ratios = [line(program, own) for program, own in table.groupby("program")]
    print(f"  geometric mean of the programs' ratios {geometric_mean(ratios):.2f}")
    line("Times that grow", table[table.grows])
    line("Times that fall", table[~table.grows])
    line("Four points", table[table.points == 4])
    yield line("All", table) <= 0.8 and max(ratios) <= 1.2
    yield scored(table)
    yield 0.85 <= coverage(table.lo, table.hi, table.truth) <= 0.95
    yield (table.hi / table.lo).median() < 2

    print(f"{title}, with counts and the machine")
    counted = table[table.is_counted].copy()
    line("The same series from times alone", counted)
    group = [task for task in group if task.demands]
    wanted = [region in task.demands for task in group for region in task.known]
    counted["value"], counted["lo"], counted["hi"] = ours(group, is_guided=True)[0][:, wanted]
    for program, own in counted.groupby("program"):
        line(program, own)
    yield line("All", counted) <= 0.5
    scored(counted)


def beyond_cache(folder, python):
    print("Measured in cache, predicted at DRAM size")
    for name, known, target, row in past_the_cache(folder):
        (peer,), _ = theirs([Task("", "", {name: known}, target, {})], python)
        held = "inside" if row.lo <= row.measured <= row.hi else "outside"
        print(f"  {name}: {row.error:+.0%}, {held}; Extra-P {peer / row.measured - 1:+.0%}")
        yield abs(row.error) <= 0.25


def made_up(python, count):
    print("Made-up functions, each fitted alone: median error of rooflab against Extra-P")
    families = [(f"±{noise:.0%}", cases.in_normal_form, noise) for noise in (0.1, 0.2, 0.5)]
    families.append(("±10%, outside the search space", cases.outside_normal_form, 0.1))
    for parameters in (1, 2):
        seconds = []
        for name, family, noise in families:
            group = [
                Task("", "", {"f": case.known}, target, {"f": truth})
                for case in cases.made_up(family, parameters, noise, count, seed=7)
                for target, truth in case.truth.items()
            ]
            table, times = compared(group, python)
            seconds.append(times)
            yield line(f"{parameters}, {name}", table) < 1 or family is cases.outside_normal_form
        own, peer = 1000 * np.mean(seconds, axis=0) / count
        print(f"  a model takes {own:.1f} ms against {peer:.1f} ms, ratio {own / peer:.2f}")
        yield own < peer


def within_budget(relearn, count):
    print("Budgets of 15%")
    target = max(relearn)
    known = {at: times for at, times in relearn.items() if at != target}
    runs = budgets.chosen(known, target, 0.15)
    off, share = budgets.error(runs, target, fmean(relearn[target])), budgets.cost(runs) / budgets.cost(known)  # fmt: skip
    print(f"  RELeARN main(): {off:.1%} off, from {len(runs)} points and {share:.1%} of the cost")
    yield off <= 0.11 and share <= 0.155
    for name, family, noise in (
        ("±10%", cases.in_normal_form, 0.1),
        ("±50%", cases.in_normal_form, 0.5),
        ("±10%, outside the search space", cases.outside_normal_form, 0.1),
    ):
        own, rival = budgets.errors(cases.made_up(family, 2, noise, count, seed=8), 0.15)
        print(
            f"  {name}: median error {median(own):.1%} against {median(rival):.1%} for "
            f"cheapest-first; mean {fmean(own):.1%} against {fmean(rival):.1%}",
            flush=True,
        )
        yield median(own) < median(rival)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder that model_published*.py describe")
    parser.add_argument("python", help="an interpreter that has Extra-P")
    parser.add_argument("--only", nargs="+", choices=PARTS, default=PARTS)
    parser.add_argument("--cases", type=int, default=200, help="made-up functions of each kind")
    parser.add_argument("--keep", type=Path, help="a workspace that keeps the kernels' timings")
    given, met = parser.parse_args(), []
    if "tuned" in given.only:
        list(real("Tuned on", list(tasks(given.data, "tuned")), given.python))
    if "held-out" in given.only:
        met += real("Held out", list(tasks(given.data, "held-out")), given.python)
    if "cache" in given.only:
        with tempfile.TemporaryDirectory() as folder:
            met += beyond_cache(given.keep or folder, given.python)
    if "made-up" in given.only:
        met += made_up(given.python, given.cases)
    if "budget" in given.only:
        series = read_extrap_file(given.data / "relearn.txt").series
        whole = next(each.repetitions for each in series if each.region == "main()")
        met += within_budget(whole, given.cases // 4)
    return not all(met)


if __name__ == "__main__":
    sys.exit(main())
