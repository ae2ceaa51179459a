"""For models.py: published measurements of real applications. They stay outside this repository.

The folder has clones of these GitHub repositories, each under its own name:

    gassmoeller/aspect-performance-statistics    ASPECT
    hpc-uk/archer-benchmarks                     CASTEP, CP2K, GROMACS, Intel MPI Benchmarks
    felker/athenak-scaling                       AthenaK
    FEniCS/performance-test-results              FEniCS
    LLNL/hatchet-tutorial                        LULESH

It also has relearn.txt and mpi_collectives.csv, which are tests/data/text/mpa/relearn_data.txt and
tests/data/mpi_data.csv of extra-p/extrap, and lulesh.txt, the mean times of Copik and others
(doi:10.5281/zenodo.4295657) in Extra-P's text format.

Each reader yields records: the program, the study, the region, the point and the time. A study is
one program on one machine, over one set of points.
"""

import csv
import json
import re
from collections import defaultdict
from statistics import fmean

from rooflab.importers.extrap import read_extrap_file

_NUMBER = r"(\d[\d.e+-]*)"


def published(folder):
    archer = folder / "archer-benchmarks"
    yield from _extra_p(folder)
    yield from _aspect(folder / "aspect-performance-statistics/results")
    yield from _cp2k(archer / "apps/CP2K/LiH_HFX/results")
    yield from _castep(archer / "apps/CASTEP/al3x3/results")
    yield from _gromacs(archer / "apps/GROMACS")
    yield from _mpi_benchmarks(archer / "synth/IMB/results")
    yield from _athenak(folder / "athenak-scaling/results/csv_results")
    yield from _fenics(folder / "performance-test-results/results")
    yield from _caliper(folder / "hatchet-tutorial/data/lulesh-scaling")


def _text(path):
    return path.read_text(errors="replace")


def _extra_p(folder):
    """The grids of two parameters, and each of their lines as a study of one parameter."""
    for program, file in (("RELeARN", "relearn.txt"), ("LULESH", "lulesh.txt")):
        for series in read_extrap_file(folder / file).series:
            for (p, n), times in series.repetitions.items():
                for time in times:
                    yield program, "grid", series.region, (p, n), time
                    yield program, f"ranks at size {n:g}", series.region, (p,), time
                    yield program, f"sizes on {p:g} ranks", series.region, (n,), time
    with (folder / "mpi_collectives.csv").open() as file:
        for row in csv.DictReader(file):
            yield "MPI", row["mpi"], row["variable"], (float(row["Ranks"]),), float(row["median"])


def _aspect(folder):
    """Each refinement of the mesh has eight times the cells of the one before."""
    for path in sorted(folder.glob("*/*/output_*_1")):
        ranks, refinement = map(int, path.name.split("_")[1:3])
        last = _text(path).rpartition("Total wallclock")[2]
        machine = path.parent.name.split("_")[0]
        for region, time in re.findall(rf"\| (\w[\w ]+?) *\| +\d+ \| +{_NUMBER}s", last):
            yield "ASPECT", f"{machine}, {ranks} ranks", region, (8**refinement,), float(time)
            yield "ASPECT", f"{machine}, refinement {refinement}", region, (ranks,), float(time)


def _cp2k(folder):
    for path in sorted(folder.glob("ARCHER_baseline/CP2K_*")):
        nodes = int(re.search(r"CP2K_(\d+)", path.name)[1])
        table = _text(path).partition("T I M I N G")[2]
        for region, time in re.findall(rf"^ (\w+) +\d+(?: +[\d.]+){{3}} +{_NUMBER} ", table, re.M):
            yield "CP2K", "ARCHER", region, (nodes,), float(time)


def _by_nodes(folder, pattern):
    """The first log of each count of nodes."""
    found = {}
    for path in sorted(folder.glob(pattern)):
        found.setdefault(int(re.search(r"(\d+)nodes", path.name)[1]), path)
    return [(nodes, _text(path)) for nodes, path in found.items()]


def _castep(folder):
    for machine in ("ARCHER", "Athena", "Cirrus", "Tesseract", "Thomas"):
        for nodes, text in _by_nodes(folder / machine, "al3x3_*nodes*.castep"):
            times = dict(re.findall(rf"^(\w+) time += +{_NUMBER} s", text, re.M))
            for region, time in times.items():
                yield "CASTEP", machine, region, (nodes,), float(time)


def _gromacs(folder):
    for study in (
        "large/results/ARCHER",
        "large/results/Athena",
        "1400k-atoms/results/ARCHER_confout",
        "1400k-atoms/results/AMD_Naples",
        "1400k-atoms/results/Tesseract_confout",
    ):
        for nodes, text in _by_nodes(folder / study, "*nodes*.log"):
            table = text.partition("R E A L   C Y C L E")[2]
            for region, time in re.findall(rf"^ (\S.{{18}})(?: +\d+){{3}} +{_NUMBER}", table, re.M):
                yield "GROMACS", study, region.strip(), (nodes,), float(time)


def _mpi_benchmarks(folder):
    """Over the nodes, and over message sizes that are each eight times the last."""
    sizes = [8**k for k in range(1, 7)]
    for machine in ("ARCHER_CrayMPICH774", "Athena_IMPI182", "Cirrus_MPT218", "Tesseract_IMPI181"):
        for call in ("Allgather", "Allgatherv", "Allreduce", "Alltoall", "Alltoallv", "Sendrecv"):
            for nodes, text in _by_nodes(folder / machine, f"IMB_{call}_*nodes*.out"):
                table = text.rpartition("# Benchmarking")[2]
                rows = re.findall(rf"^ +(\d+) +\d+(?: +[\d.]+){{2}} +{_NUMBER}", table, re.M)
                for size, time in ((int(a), float(b)) for a, b in rows if int(a) in sizes):
                    if size in sizes[::2]:
                        yield "MPI", f"{machine}, nodes", f"{call} {size}", (nodes,), time
                    if nodes in (1, 8):
                        yield "MPI", f"{machine}, {nodes} nodes", call, (size,), time


def _athenak(folder):
    for path in sorted(folder.glob("weak*.csv")):
        with path.open() as file:
            for row in csv.DictReader(line for line in file if not line.startswith("#")):
                at = (float(row["Num MPI ranks"]),)
                yield "AthenaK", path.stem, "main", at, float(row["cpu time used"])


def _fenics(folder):
    """The first weak-scaling run of each January and July."""
    for path in sorted(folder.glob("csd3_2?0[17].json")):
        for row in json.loads(_text(path))[0]["data"]:
            study, at = f"{path.stem} {row.pop('problem')}", (row.pop("nodes"),)
            for region, time in row.items():
                yield "FEniCS", study, region, at, float(time)


def _caliper(folder):
    """Each call path's own time, as the mean over the ranks."""
    for path in sorted(folder.glob("*.json")):
        profile, times = json.loads(_text(path)), defaultdict(list)
        at = (int(re.search(r"(\d+)core", path.name)[1]),)
        for _, _, time, node in profile["data"]:
            labels = []
            while node is not None:
                labels.append(profile["nodes"][node]["label"])
                node = profile["nodes"][node].get("parent")
            times["/".join(reversed(labels))].append(time)
        for region, own in times.items():
            yield "LULESH", "Caliper", region or "outside main", at, fmean(own)
