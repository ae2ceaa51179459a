import json

import pytest

from rooflab.core.errors import RooflabError
from rooflab.core.workspace import SHIPPED
from rooflab.spec.ert import load_ert
from rooflab.spec.hardware import load_hardware

LEAST = "peak_flops: {int32: 1 GFLOP/s, int8: 4 TOPS}\nmemory: {DRAM: {bandwidth: 1 GB/s}}\n"
PUBLISHED = {
    "crackle1": (4, 81.3e9, 162.56e9, 25.6e9),
    "epyc-7763": (64, 2.51e12, 5.02e12, 204.8e9),
    "xeon-e5-2698-v3": (16, 0.589e12, 1.178e12, 68.3e9),
    "xeon-phi-7250": (68, 3.046e12, 6.09e12, 460e9),
    "v100-sxm2": (80, 7.8e12, 15.7e12, 900e9),
    "a100-sxm-40gb": (108, 9.7e12, 19.5e12, 1555e9),
    "a100-sxm-80gb": (108, 9.7e12, 19.5e12, 2039e9),
    "h100-sxm": (132, 33.5e12, 66.9e12, 3350e9),
    "h200": (132, 33.5e12, 66.9e12, 4800e9),
    "mi250x": (220, 47.9e12, 47.9e12, 3200e9),
}


@pytest.mark.parametrize("path", sorted(SHIPPED.glob("hardware/*.yaml")), ids=lambda p: p.stem)
def test_shipped_machines_have_their_published_figures(path):
    machine = load_hardware(path)
    fastest = max(level.bandwidth or 0 for level in machine.memory.values())
    found = (machine.cores, machine.peaks["fp64"], machine.peaks["fp32"], fastest)
    assert found == pytest.approx(PUBLISHED[path.stem], rel=1e-3)
    assert machine.source


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("peak_flops: {fp64: 81.3}\nmemory: {DRAM: {bandwidth: 1 GB/s}}", ":2: .*a unit"),
        ("peak_flops: {fp64: 1 GB/s}\nmemory: {DRAM: {bandwidth: 1 GB/s}}", ":2: .*not a unit"),
        ("peak_flops: {fp46: 1 GFLOP/s}\nmemory: {DRAM: {bandwidth: 1 GB/s}}", ":2: .*fp46"),
        ("peak_flops: {fp64: 1 GFLOP/s}\nmemory: {dram: {bandwidth: 1 GB/s}}", ":3: .*'DRAM'"),
        ("peak_flops: {fp64: 1 GFLOP/s}\nmemory: {L3: {size: 1 MiB}}", ":3: .*no level has"),
        ("clock: 2 GHz\nmemory: {DRAM: {bandwidth: 1 GB/s}}", ":1: .*flops_per_cycle"),
        ("clock: 2 GHz\nmemory: {host: {bandwidth: 1 GB/s}}", ":3: .*no level has"),
        ("memory: {HBM: {bandwidth: 9 GB/s}, host: {bandwidth: 1 GB/s}}", ":2: .*'kind: gpu'"),
        (f"{LEAST}by_threads: [{{threads: 5}}]", ":4: .*more than the 4 'cores'"),
        (f"{LEAST}by_threads: [{{threads: 1}}, {{threads: 1}}]", ":4: .*listed twice"),
        (
            f"{LEAST}by_threads: [{{threads: 1, memory: {{L1: {{size: 1 KiB}}}}}}]",
            ":4: .*all cores",
        ),
        (f"{LEAST}by_size: [[1 GB/s, 1 MiB]]", ":4: .*not a unit"),
        (f"{LEAST}by_size: [1 MiB, 1 GB/s]", ":4: .*a pair"),
        ("peak_flops: {fp64: 1 GOP/s}\nmemory: {DRAM: {bandwidth: 1 GB/s}}", ":2: .*not a unit"),
    ],
)
def test_refusals(tmp_path, text, words):
    (path := tmp_path / "m.yaml").write_text(f"cores: 4\n{text}")
    with pytest.raises(RooflabError, match=f"m.yaml{words}"):
        load_hardware(path)


@pytest.mark.parametrize("threads", [12, 12.0, "12", " 12 "])
def test_the_toolkits_workers_are_read_in_any_spelling(lab, threads):
    measured = {
        "gflops": {"data": [["GFLOPs", 350]]},
        "gbytes": {"data": [["DRAM", 80]]},
        "metadata": {"MPI_PROCS": 2, "OPENMP_THREADS": threads},
    }
    assert load_ert(lab.write("roofline.json", json.dumps({"empirical": measured}))).cores == 24
