"""Exhaustively measured tuning spaces, replayed in the same way for rooflab and for its peers.

A file has a column for each axis and a last one for the time. A row is an allowed point, and an
empty time is a point that failed.
"""

import csv
import gzip
from pathlib import Path

import numpy as np

CONDITIONS = ((100, 0.0), (100, 0.05), (50, 0.0), (200, 0.0))
"""Evaluations, and the standard deviation of the noise as a share of the time."""


class Recorded:
    def __init__(self, path):
        with gzip.open(path, "rt") as file:
            header, *rows = csv.reader(file)
        self.name = Path(path).name.removesuffix(".csv.gz")
        self.times = {tuple(map(int, row[:-1])): float(row[-1] or "nan") for row in rows}
        columns = zip(*self.times, strict=True)
        self.axes = {n: sorted(set(values)) for n, values in zip(header, columns, strict=False)}
        self.optimum = np.nanmin(list(self.times.values()))

    def observed(self, seed, noise):
        """What a tuner sees of each point, None for a failure. A seed gives all tuners the same."""
        factors = np.exp(np.random.default_rng(seed).normal(0, noise, len(self.times)))
        times = (np.array(list(self.times.values())) * factors).tolist()
        return {key: t if t == t else None for key, t in zip(self.times, times, strict=True)}

    def share(self, key):
        """The optimum's time over the true time of the chosen point."""
        return float(np.nan_to_num(self.optimum / self.times[key]))


def recorded_spaces(folder):
    return [Recorded(path) for path in sorted(Path(folder).glob("*.csv.gz"))]
