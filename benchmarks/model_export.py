"""Prints the last runs of a workspace as rows of model_measurements.csv.

    python -m benchmarks.model_export WORKSPACE [--machine FILE] > rows.csv

Each experiment is named PROGRAM-STUDY, and sweeps one program over `n` on one thread. The region
`all` is the whole program, with a row for each repetition. A function has one row at each size at
which it was sampled, with what a model gets of it.
"""

import argparse
import csv
import json
import sys
from dataclasses import asdict
from pathlib import Path

from benchmarks.model_studies import LEVELS, WHOLE
from rooflab.analysis.model_inputs import demand_of, sampled_functions
from rooflab.analysis.summary import summarize
from rooflab.core.workspace import Workspace
from rooflab.store.store import Store

COLUMNS = ("region", "size", "time_s", "error", "work", "working_set", "bytes", "pattern", *LEVELS)


def rows_of(results):
    timed = {(row.point.coordinates["n"],): row for row in results.rows if row.measured}
    for at, row in timed.items():
        for seconds in row.measured.times:
            yield WHOLE, *at, f"{seconds:.4g}", None, *_figures(demand_of(row, {}))
    for series, demands in sampled_functions(timed, {}, most=None):
        for at, (seconds,) in series.repetitions.items():
            error = f"{series.errors[at]:.3f}"
            yield series.region, *at, f"{seconds:.4g}", error, *_figures(demands[at])


def _figures(demand):
    work = next(filter(None, demand.counts.values()), None)
    traffic = (demand.traffic.get(level) for level in LEVELS)
    figures = (work, demand.working_set, demand.bytes, demand.pattern, *traffic)
    return [f"{each:.6g}" if isinstance(each, int | float) else each for each in figures]


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("workspace", type=Path)
    parser.add_argument("--machine", type=Path, help="write the roof of one thread to this file")
    options = parser.parse_args()
    store = Store(Workspace(options.workspace).store)
    writer = csv.writer(sys.stdout, lineterminator="\n")
    writer.writerow(("program", "study", *COLUMNS))
    for name in filter(store.last_run_path, store.experiments()):
        results = summarize(store.run(name), rows_only=True)
        writer.writerows((*name.split("-", 1), *row) for row in rows_of(results))
        if options.machine:
            roof = asdict(results.roofs[1])
            options.machine.write_text(json.dumps({k: roof[k] for k in ("levels", "by_size")}))


if __name__ == "__main__":
    main()
