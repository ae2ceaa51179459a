"""For models.py: published measurements that the method was not tuned on. Do not tune on them.

They stay outside this repository. The folder has these GitHub repositories, each under its name:

    lanl/benchmarks                    7e0fdf9    AMG2023, SPARTA
    ddemidov/amgcl                     3f7970b    AMGCL
    bcaddy/scaling-tests               af9d92d    Cholla
    E3SM-Project/perf-data             3b5f3ec    E3SM, HOMME
    SAFRAN-LAB/HODLR                   9bf03b7    HODLRlib
    RapidsAtHKUST/ppSCAN               691b393    ppSCAN
    Ruberhauptmann/bachelorthesis      163f312    Quantum ESPRESSO
    ARCHER2-HPC/performance_ofi-ucx    0ff502e    VASP

The sources were chosen by their format and size, and no model was fitted to choose them. Where a
source has more than about 60 series, only its first studies are read.

The records are those of model_published.py. Each reader yields a time in seconds as a `Decimal`,
which keeps the number of digits that were printed.
"""

import re
from collections import defaultdict
from decimal import Decimal
from itertools import chain
from math import prod

_NUMBER = r"(\d[\d.e+-]*)"


def published(folder):
    """A point is left out if one of its times has fewer than two significant digits."""
    repetitions = defaultdict(list)
    for *key, at, time in chain(
        _amg(folder / "benchmarks/doc/sphinx/02_amg/scaling/caliper"),
        _sparta(folder / "benchmarks/doc/sphinx/08_sparta/runs--ultima02--ats3--scale"),
        _amgcl(folder / "amgcl/docs"),
        _cholla(folder / "scaling-tests/data"),
        _e3sm(folder / "perf-data/v2-overview/chrysalis-perf-study"),
        _homme(folder / "perf-data/RS-theta/blake/july2024/run1"),
        _hodlr(folder / "HODLR/docs/source/benchmarks.rst"),
        _ppscan(folder / "ppSCAN/python_experiments/case_studies"),
        _espresso(folder / "bachelorthesis/1_scf/silicon_benchmarks/si_bench_nprocs/out_files"),
        _vasp(folder / "performance_ofi-ucx/VASP"),
    ):
        repetitions[*key, (int(at),)].append(time)
    for key, times in repetitions.items():
        if all(len(time.as_tuple().digits) > 1 for time in times):
            yield from ((*key, float(time)) for time in times)


def _logs(folder, pattern):
    return [(path, path.read_text(errors="replace")) for path in sorted(folder.glob(pattern))]


def _amg(folder):
    """Weak scaling over ranks. Each call path's own time, as the mean over the ranks."""
    for _, text in _logs(folder, "*.cali"):
        problem, *grid = re.search(r"-problem\\,(\d).*-P\\,(\d+)\\,(\d+)\\,(\d+)", text).groups()
        own = re.search(r"id=(\d+),attr=8,data=avg#scale#sum#time.duration", text)[1]
        paths = {"": ""}
        for node, name, parent in re.findall(
            r"^__rec=node,id=(\d+),attr=\d+,data=([^,\n]*)(?:,parent=(\d+))?$", text, re.M
        ):
            paths[node] = f"{paths.get(parent, '')}/{name}"
        for node, metrics, values in re.findall(r"ctx,ref=(\d+)=\d+,attr=(.*),data=(.*)", text):
            time = Decimal(values.split("=")[metrics.split("=").index(own)])
            yield "AMG2023", f"problem {problem}", paths[node][1:], prod(map(int, grid)), time


def _sparta(folder):
    """Weak scaling over nodes, as the mean over the ranks. One log was cut short, and one was
    overwritten by another run. Neither has the line that ends a run on its 112 ranks per node."""
    for path, text in _logs(folder, "*/try-00/log.sparta"):
        nodes = int(path.parts[-3].split("-")[2])
        if loop := re.search(rf"^Loop time of {_NUMBER} on {112 * nodes} procs", text, re.M):
            rows = re.findall(rf"^(\w+) *\|[^|\n]*\| {_NUMBER}", text, re.M)
            for region, time in (("Loop", loop[1]), *rows):
                yield "SPARTA", "Crossroads", region, nodes, Decimal(time)


def _amgcl(folder):
    """Scaling over threads, and strong and weak scaling over ranks of one thread each."""
    rows = []
    for study in ("nstokes/amgcl", "nstokes/amgcl-schur", "poisson/amgcl"):
        for line in (folder / f"smem_data/{study}.txt").read_text().splitlines():
            threads, _, _, setup, solve = line.split()
            rows.append((f"threads, {study}", threads, setup, solve))
    for study in ("const_strong", "const_weak", "linear_strong", "linear_weak"):
        for line in (folder / f"dmem_data/mn4/{study}.dat").read_text().strip().splitlines():
            _, threads, ranks, setup, solve, _ = line.split()
            if threads == "1":
                rows.append((f"ranks, {study}", ranks, setup, solve))
    for study, at, setup, solve in rows:
        yield "AMGCL", study, "setup", at, Decimal(setup)
        yield "AMGCL", study, "solve", at, Decimal(solve)


def _cholla(folder):
    """Weak and strong scaling over ranks, each with one GPU. The logs are in milliseconds. The
    search for bad ranks is left out, because it mixes two versions of the program."""
    for path, text in _logs(folder, "**/run_timing.log"):
        study = path.relative_to(folder).parts[0]
        if not study.endswith("bad-ranks"):
            regions = re.search(r"^#n_proc.* n_steps(.*)", text, re.M)[1].split()
            for row in map(str.split, re.findall(r"^\d.*", text, re.M)):
                for region, time in zip(regions, row[6:], strict=True):
                    yield "Cholla", study, region, row[0], Decimal(time).scaleb(-3)


def _gptl(text):
    """The timers of the GPTL library that had stopped, each as the mean over its threads."""
    for region, threads, total in re.findall(rf'^"(.+)" +- +\d+ +(\d+) \S+ +{_NUMBER}', text, re.M):
        yield region, Decimal(total) / int(threads)


def _e3sm(folder):
    """Strong scaling over ranks."""
    for _, text in _logs(folder, "*-fcase-*-timers/*.F2010-CICE.*_stats"):
        ranks = re.search(r"(\d+) MPI TASKS", text)[1]
        for region, time in _gptl(text):
            yield "E3SM", "Chrysalis", region, ranks, time


def _homme(folder):
    """Growth with the number of elements on one GPU. Each face of the cube has ne**2."""
    for _, text in _logs(folder, "time-*"):
        elements = 6 * int(re.search(r"^ne = (\d+)", text, re.M)[1]) ** 2
        for region, time in _gptl(text):
            yield "HOMME", "Blake", region, elements, time


def _hodlr(path):
    """Growth with the order of the matrix, which the tables write as 5 \\times 10^{3}."""
    tables = re.findall(r"^\|:math:`N` *\|(.*)\|\s*\n((?:[+|].*\n)+)", path.read_text(), re.M)
    for number, (header, body) in enumerate(tables, 1):
        for size, cells in re.findall(r"^\|:math:`(.*)` *\|(.*)\|", body, re.M):
            factors = re.sub(r"10\^\{(\d)\}", r"1e\1", size).split(r"\times")
            for region, time in zip(header.split("|"), cells.split("|"), strict=True):
                if time.strip() not in ("", "N/A"):
                    at = prod(map(Decimal, factors))
                    yield "HODLRlib", f"table {number}", region.strip(), at, Decimal(time)


def _ppscan(folder):
    """Scaling over threads, from the first table of each graph. Its last column is a speedup."""
    for path, text in _logs(folder, "figures-case-study10-*/*_*.md"):
        header, body = re.search(r"^thread_num \| (.*)\n.*\n((?:\d.*\n)+)", text, re.M).groups()
        for threads, *times, _ in (line.split(" | ") for line in body.splitlines()):
            for region, time in zip(header.split(" | ")[:-1], times, strict=True):
                yield "ppSCAN", path.stem, region, threads, Decimal(time.removesuffix("s"))


def _espresso(folder):
    """Strong scaling over ranks. Every run takes the same number of iterations."""
    for _, text in _logs(folder, "*/silicon_bench_*"):
        ranks = re.search(r"running on +(\d+) processor", text)[1]
        for region, time in re.findall(rf"^ +(\S+) *: .* CPU +{_NUMBER}s WALL \(", text, re.M):
            yield "Quantum ESPRESSO", "silicon", region, ranks, Decimal(time)


def _vasp(folder):
    """Strong scaling over nodes, with two network libraries. A routine's calls are added up."""
    for path, text in _logs(folder, "*/TiO2MCC_*.OUTCAR"):
        nodes, times = re.search(r"(\d+)nodes", path.name)[1], defaultdict(Decimal)
        for region, time in re.findall(rf"^ *(\S+) *:  cpu time.*real time *{_NUMBER}", text, re.M):
            times[region] += Decimal(time)
        for region, time in times.items():
            yield "VASP", path.parent.name, region, nodes, time
