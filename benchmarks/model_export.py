"""Prints the last runs of a workspace as rows of model_measurements.csv.

    python -m benchmarks.model_export WORKSPACE [--machine FILE] > rows.csv

Each experiment is named PROGRAM-STUDY, and sweeps one program over `n` on one thread. The region
`all` is the whole program, with a row for each repetition. A function has one row at each size at
which it was sampled, with the time that a model gets and the 95% interval of its samples.
"""

import argparse
import csv
import json
import sys
from dataclasses import asdict
from pathlib import Path

from rooflab.analysis.models import _demand
from rooflab.analysis.summary import summarize
from rooflab.core.columns import LEVELS
from rooflab.core.workspace import Workspace
from rooflab.store.store import Store

TIMES = ("time_s", "time_lo", "time_hi")
COUNTS = ("instructions", "flops", *LEVELS, "working_set")
_LEAST_SHARE = 0.01


def rows_of(results):
    """The region, size, times and counts of each row."""
    timed = [row for row in results.rows if row.measured]
    for row in timed:
        counts = _counts(row, row.counted and row.counted.mix)
        for seconds in row.measured.times:
            yield "all", row.point.coordinates["n"], (seconds, None, None), counts
    parts = [
        (row, part, part.wall_share or part.share.value)
        for row in timed
        if row.breakdown
        for part in row.breakdown.functions
        if part.share and part.share.value
    ]
    for name in dict.fromkeys(part.name for _, part, share in parts if share >= _LEAST_SHARE):
        for row, part, share in parts:
            if part.name == name:
                scale = share * row.measured.time.value / part.share.value
                times = [scale * x for x in (part.share.value, part.share.low, part.share.high)]
                yield name, row.point.coordinates["n"], times, _counts(row, part.mix)


def _counts(row, mix):
    figures = [getattr(mix, name) if mix else None for name in COUNTS[:-1]]
    return [*figures, _demand(row, {}).working_set]


def _rounded(values, digits):
    return ["" if value is None else f"{value:.{digits}g}" for value in values]


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("workspace", type=Path)
    parser.add_argument("--machine", type=Path, help="write the roof of one thread to this file")
    options = parser.parse_args()
    store = Store(Workspace(options.workspace).store)
    writer = csv.writer(sys.stdout, lineterminator="\n")
    writer.writerow(("program", "study", "region", "size", *TIMES, *COUNTS))
    for name in store.experiments():
        if not store.last_run_path(name):
            continue
        results = summarize(store.run(name), rows_only=True)
        for region, size, times, counts in rows_of(results):
            figures = *_rounded(times, 4), *_rounded(counts, 6)
            writer.writerow((*name.split("-", 1), region, size, *figures))
        if options.machine:
            roof = asdict(results.roofs[1])
            options.machine.write_text(json.dumps({k: roof[k] for k in ("levels", "by_size")}))


if __name__ == "__main__":
    main()
