"""The real shim, device.c and kernels, over the stand-in runtime. Its clock is made up."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

from benchmarks import gpu as gpu_check
from rooflab.analysis.results import Results
from rooflab.backends import gpu_errors, process
from rooflab.core.errors import RooflabError
from rooflab.core.workspace import SHIPPED
from rooflab.machine import card, gpu_probe
from rooflab.machine.detect import detect
from rooflab.machine.probe import probe_key
from rooflab.machine.roof import measured_gpu_roof
from rooflab.pipeline import reporting, steps
from rooflab.pipeline.handover import handed_over
from rooflab.report.figures import figure
from rooflab.spec.hardware import load_hardware
from rooflab.store.gpu import Card
from rooflab.store.machine import Probe
from rooflab.store.store import read_record, write_record
from rooflab.toolchain.nvcc import find_nvcc, nvcc_flags
from tests.support import needs, twice

pytestmark = needs("g++")
STAND_IN = Path(__file__).with_name("stand_in")
WARM, COLD, BYTE = 100e-6, 300e-6, 1e-9
LAUNCH = {"grid": "ceil(n / BLOCK)", "block": "BLOCK"}
INDEX = "long i = blockIdx.x * blockDim.x + threadIdx.x;"
RIGHT = "if (i < n) y[i] = 2 * x[i];"


@pytest.fixture(scope="module")
def library(tmp_path_factory):
    path = tmp_path_factory.mktemp("stand_in") / "libstand_in.so"
    subprocess.run(
        ["g++", "-O1", "-shared", "-fPIC", STAND_IN / "runtime.cpp", "-o", path], check=True
    )
    return str(path)


@pytest.fixture(autouse=True)
def stand_in(library, monkeypatch):
    monkeypatch.setenv("STAND_IN_LIBRARY", library)
    monkeypatch.setenv("NVCC", f"{sys.executable} -S {STAND_IN / 'nvcc.py'}")
    monkeypatch.setattr(card, "DRIVER", library)
    card.visible_cards.cache_clear()
    yield
    card.visible_cards.cache_clear()


def launched(lab, name, body=RIGHT, x="const REAL *x", **launch):
    source = f"__global__ void twice(long n, {x}, REAL *y) {{ {INDEX} {body} }}"
    path = lab.source(f"{name}.cu", source)
    return {"source": path.name, "tunables": {"BLOCK": 32}, "launch": LAUNCH | launch}


def test_one_binary_with_two_launches_is_timed_twice(lab):
    twice(lab, {"gpu": launched(lab, "k")}, sweep={"BLOCK": [32, 64]})
    assert list(lab.run().status) == ["ok", "ok"]
    assert [each.timing.program for each in lab.store.run("e").outcomes] == ["", ""]


def test_the_card_is_read_from_its_driver():
    assert card.find_card() == Card("Stand-in", 86, 2, 2**28, 2**16, "12.4")


def test_shipped_kernels_at_sizes_that_tiles_do_not_divide(lab):
    variants = {
        "variant": ["plain", "shared", "constant", "coarsened", "im2col"],
        "precision": "fp32",
    }
    sweep = [
        variants | {"TILE_WIDTH": [8, 32], "batch": 2, "C": 2, "M": 2, "N": 17, "K": 7},
        variants | {"TILE_WIDTH": 8, "batch": 1, "C": 3, "M": 13, "N": 11, "K": 3},
        variants | {"TILE_WIDTH": 32, "batch": 1, "C": 1, "M": 1, "N": 35, "K": 2},
        {
            "variant": "im2col",
            "precision": "fp32",
            "TILE_WIDTH": 8,
            "batch": 65,
            "M": 1,
            "N": 3,
            "K": 2,
        },
        {"variant": ["cpu_plain", "cpu_im2col"], "batch": 2, "C": 3, "M": 5, "N": 11, "K": [1, 4]},
    ]
    lab.experiment({"kernel": "conv", "sweep": sweep})
    assert [(check.status, check.message) for check in lab.check()] == [("ok", "")] * 25


def test_faults_on_the_device_are_seen_and_cost_their_own_points(lab):
    staged = "extern __shared__ REAL s[]; if (i < n) s[threadIdx.x] = x[i]; BARRIER;"
    staged += "long other = i ^ 1; if (other < n) y[other] = 2 * s[threadIdx.x ^ 1];"
    variants = {
        "right": launched(lab, "a", staged.replace("BARRIER", "__syncthreads()"), shared="60000"),
        "no_barrier": launched(lab, "b", staged.replace("BARRIER", ""), shared="8 * BLOCK"),
        "no_bounds_test": launched(lab, "c", "y[i] = 2 * x[i];"),
        "changes_input": launched(lab, "d", RIGHT + "if (i == 5) x[i] = 0;", x="REAL *x"),
        "too_few_blocks": launched(lab, "e", grid="n // BLOCK"),
        "too_little_shared": launched(
            lab, "a", staged.replace("BARRIER", "__syncthreads()"), shared=8
        ),
        "too_many_threads": launched(lab, "f", block="64 * BLOCK"),
        "reads_on_the_host": {
            "source": lab.source("g.cu", "void twice(long n, REAL *x, REAL *y) { *y = *x; }").name
        },
    }
    twice(lab, variants, measure={"repetitions": 1})
    summary = lab.run().set_index("variant")
    expected = {
        "no_barrier": ("wrong", "is NaN"),
        "no_bounds_test": ("wrong", "wrote past the end of y"),
        "changes_input": ("wrong", "changed its input x"),
        "too_few_blocks": ("wrong", "y[96] was never written"),
        "too_little_shared": ("crashed", "The kernel failed: an illegal memory access"),
        "too_many_threads": ("crashed", "cannot launch: a block has 2048 threads"),
        "reads_on_the_host": ("crashed", "SIGSEGV"),
    }
    assert summary.status["right"] == "ok"
    for name, (status, words) in expected.items():
        assert (summary.status[name], words in summary.message[name]) == (status, True), name


def test_a_time_holds_every_launch_of_a_call_and_nothing_else(lab):
    host = f"""__global__ void half(long n, const REAL *x, REAL *y, int add) {{ {INDEX} if (i < n) y[i] = x[i] + (add ? y[i] : 0); }}
    void twice(long n, const REAL *x, REAL *y) {{
        half<<<n / 32 + 1, 32>>>(n, x, y, 0);
        half<<<n / 32 + 1, 32, 0, (cudaStream_t)1>>>(n, x, y, 1);
    }}"""
    variants = {"one": launched(lab, "one"), "two": {"source": lab.source("two.cu", host).name}}
    twice(lab, variants, sweep={"cache": ["warm", "cold"], "n": [40, 100]})
    summary = lab.run()
    assert set(summary.status) == {"ok"}
    expected = {"one": {"warm": WARM, "cold": COLD}, "two": {"warm": 2 * WARM, "cold": COLD + WARM}}
    assert list(summary.time_s) == pytest.approx(
        [expected[r.variant][r.cache] for r in summary.itertuples()]
    )
    transfers = lab.table(file="transfers")
    for column in ("to_device_s", "to_host_s"):
        assert list(transfers[column]) == pytest.approx(list(8 * transfers.n * BYTE), rel=1e-4)


def test_an_array_updated_in_place_is_restored_for_every_call_and_a_value_returned(lab):
    lab.source("reference.py", 'def reference(y):\n    return {"y": y + 2, "return": 7}\n')
    source = """__global__ void add(REAL *y) { y[threadIdx.x] += 2; }
    REAL bump(REAL *y) {
        REAL first;
        cudaMemcpy(&first, y, sizeof first, cudaMemcpyDeviceToHost);
        if (first > 1) __builtin_trap();
        add<<<1, 8>>>(y);
        return 7;
    }"""
    kernel = {
        "function": "bump",
        "arguments": {"y": {"shape": [8], "intent": "inout"}},
        "returns": "real",
        "reference": "reference.py",
        "variants": {"v": {"source": lab.source("bump.cu", source).name}},
    }
    lab.experiment({"kernel": kernel, "measure": {"repetitions": 1}})
    summary = lab.run()
    assert (summary.status[0], summary.time_s[0]) == ("ok", pytest.approx(WARM + 8 * BYTE))


def test_timed_launches_are_checked_and_get_new_inputs_where_repeated_ones_are_faster(lab):
    source = f"""__global__ void work(long n, const REAL *x, REAL *y) {{ {INDEX} {RIGHT} }}
    void twice(long n, const REAL *x, REAL *y) {{
        static REAL last;
        REAL first;
        cudaMemcpy(&first, x, sizeof first, cudaMemcpyDeviceToHost);
        for (int i = 0; i < (first == last ? 1 : 4); i++) work<<<1, 8>>>(n, x, y);
        last = first;
    }}"""
    variants = {
        "keeps": {"source": lab.source("keeps.cu", source).name},
        "lazy": launched(lab, "lazy", "if (i < n && y[i] != y[i]) y[i] = 2 * x[i];"),
    }
    twice(lab, variants, sweep={"n": 8}, measure={"repetitions": 1})
    summary = lab.run()
    assert list(summary.status) == ["ok", "wrong"]
    assert (summary.timed_on[0], summary.time_s[0]) == ("new", pytest.approx(4 * WARM + 8 * BYTE))


@pytest.mark.parametrize(("hardware", "judged"), [("v100-sxm2", "gpu"), ("crackle1", "cpu")])
def test_a_point_is_judged_by_its_own_kind_of_machine_only(lab, hardware, judged):
    lab.configure(hardware=hardware)
    twice(lab, {"gpu": launched(lab, "gpu"), "cpu": {}}, sweep={"cache": "cold"})
    summary = lab.run().set_index("variant")
    assert list(summary.dropna(subset="roof_gflops").index) == [judged]
    assert summary.roof_gflops[judged] == pytest.approx({"gpu": 900, "cpu": 25.6}[judged] / 16)


def test_a_probed_card_judges_and_is_reported(lab, monkeypatch):
    rates = {"HBM_load": 16e9, "HBM_copy": 32e9, "L2_load": 64e9, "L1_shared": 128e9, "fp64": 1e12}
    rates |= {"fp16_wmma": 8e12, "host_to_device": 1e9, "host_from_device": 2e9}
    said = "".join(f"{name} {rate * share}\n" for name, rate in rates.items() for share in (0.5, 1))
    monkeypatch.setattr(gpu_probe, "_run", lambda *_: said)
    cpu_probe = read_record(next((SHIPPED / "tests/store/format-1/probes").iterdir()), Probe)
    write_record(lab.store.probe_path(probe_key(detect())), cpu_probe)
    lab.configure(probe=True)
    twice(lab, {"gpu": launched(lab, "gpu"), "cpu": {}}, sweep={"n": [100, 5000]})
    summary = lab.run()
    on_gpu = summary[summary.variant == "gpu"]
    assert list(zip(on_gpu.bound, on_gpu.roof_gflops, strict=True)) == [("L2", 4), ("HBM", 2)]
    assert not set(summary[summary.variant == "cpu"].bound) & {"HBM", "host"}

    measured = load_hardware(lab.workspace.results / "hardware" / "local-gpu.yaml")
    assert (measured.kind, measured.peaks) == ("gpu", {"fp64": 1e12, "fp16_tensor": 8e12})
    assert (measured.memory["host"].bandwidth, measured.architecture) == (2e9, 86)

    results = handed_over(lab.workspace, "e", "results", Results)
    drawn = {name: figure(results, name) for name in ("roofline", "gpu_roofline")}
    names_hbm = {
        name: any("HBM" in t.get_text() for t in f.axes[0].texts) for name, f in drawn.items()
    }
    assert names_hbm == {"roofline": False, "gpu_roofline": True}
    reporting.report(lab.workspace, "e")
    page = (lab.workspace.results / "e" / "report.html").read_text()
    assert "GPU points ran on Stand-in" in page and "Inputs to the device" in page


@pytest.mark.parametrize(
    ("architecture", "multiprocessors", "declared", "tensor", "tf32"),
    [
        (90, 132, None, None, None),  # WMMA is no ceiling on Hopper.
        (90, 132, "h100-sxm", 989.4e12, 494.7e12),
        (90, 114, "h100-sxm", None, None),  # The PCIe card is another one.
        (80, 108, None, 1e12, None),
        (80, 108, "a100-sxm-40gb", 312e12, 156e12),
        (80, 108, "v100-sxm2", 1e12, None),
    ],
)
def test_declared_tensor_peaks_of_the_same_card_join_the_probe(
    architecture, multiprocessors, declared, tensor, tf32
):
    tests = ("L1_a", "L2_a", "HBM_a", "host_a", "fp32", "fp16_wmma")
    own = Card("Some", architecture, multiprocessors, 1, 1, "13.0")
    ceilings = gpu_probe.read_ceilings("".join(f"{name} 1e12\n" for name in tests), own)
    hardware = declared and load_hardware(SHIPPED / "hardware" / f"{declared}.yaml")
    peaks = measured_gpu_roof(own, Probe(0, detect(), "", 0, ceilings, (), {}), hardware).peaks
    assert [peaks.get(name) for name in ("fp32", "fp16_tensor", "tf32")] == pytest.approx(
        [1e12, tensor, tf32]
    )


def test_a_command_is_measured_again_on_other_gpus(lab, monkeypatch, tmp_path):
    variants = {"any": {"command": ["true"]}, "cpu": {"command": ["true"], "device": "cpu"}}
    lab.experiment({"kernel": {"variants": variants}, "measure": {"repetitions": 1}})
    monkeypatch.setattr(card, "RENDER_NODES", tmp_path)

    def records(**settings):
        for name, value in settings.items():
            monkeypatch.setenv(f"STAND_IN_{name}", str(value))
        card.visible_cards.cache_clear()
        lab.run()
        return len(lab.records())

    assert [records(), records(), records(SM=90), records(CARDS=2)] == [2, 2, 3, 4]
    (other := tmp_path / "renderD128" / "device").mkdir(parents=True)
    (other / "vendor").write_text("0x1002\n")
    (other / "device").write_text("0x740c\n")
    assert records() == 5


def test_a_busy_or_full_card_is_not_remembered_as_a_crash(lab, monkeypatch):
    twice(lab, {"v": launched(lab, "v")}, measure={"repetitions": 1})
    monkeypatch.setattr(process, "_GPU_PAUSES", (0,))
    monkeypatch.setenv("STAND_IN_BUSY", str(busy := lab.write("busy", "")))
    with pytest.raises(RooflabError, match="the GPU is busy"):
        lab.run()
    assert not lab.records("checks")

    busy.unlink()
    monkeypatch.setenv("STAND_IN_FULL", "1")
    assert "ran out of GPU memory" in lab.run().message[0]

    monkeypatch.delenv("STAND_IN_FULL")
    monkeypatch.setenv("STAND_IN_ONCE", "1")
    busy.touch()
    assert list(lab.run().status) == ["ok"] and not busy.exists()


@needs("nvcc")
def test_the_real_runtimes_words_are_recognised(tmp_path):
    errors = "DevicesUnavailable ECCUncorrectable InsufficientDriver UnsupportedPtxVersion"
    errors += " NoKernelImageForDevice MemoryAllocation IllegalAddress"
    lines = "".join(f"puts(cudaGetErrorString(cudaError{name}));" for name in errors.split())
    source = tmp_path / "words.c"
    source.write_text(
        f"#include <stdio.h>\n#include <cuda_runtime_api.h>\nint main() {{ {lines} }}"
    )
    subprocess.run(["nvcc", source, "-o", tmp_path / "words"], check=True)
    said = subprocess.check_output([tmp_path / "words"], text=True).splitlines()
    assert list(map(gpu_errors.is_busy, said)) == [True] * 2 + [False] * 5
    failures = [gpu_errors.gpu_failure(f"CUDA error: {line}") for line in said[2:]]
    assert [each and each.status for each in failures] == ["skipped"] * 3 + ["crashed", None]


@needs("nvcc")
@pytest.mark.parametrize(
    ("flags", "present", "absent"),
    [
        ("-O3 -march=native", ["fma.rn", "div.rn"], ["ptxas -arch=sm_80 -m64 -O"]),
        ("-Ofast -std=c11", ["div.approx"], []),
        ("-O2 -ffast-math -fno-fast-math", ["div.rn", "-m64 -O2"], []),
        ("-Os -ffp-contract=off", ["mul.rn"], ["fma."]),
        ("-O0 -Xptxas -O1 -Xcompiler -O2", ["-m64 -O1"], ["-m64 -O0"]),
    ],
)
def test_flags_reach_the_device_code(tmp_path, monkeypatch, flags, present, absent):
    monkeypatch.delenv("NVCC")
    (source := tmp_path / "k.cu").write_text(
        "__global__ void k(float *x) { x[0] = x[1] * x[2] + x[3] / x[4]; }"
    )
    command = [
        "nvcc",
        "-forward-unknown-to-host-compiler",
        *nvcc_flags(flags.split(), find_nvcc(), None),
        source,
    ]
    steps = subprocess.run([*command, "-cubin", "--dryrun"], capture_output=True, text=True).stderr
    said = steps + subprocess.check_output([*command, "-ptx", "-o", "-"], text=True)
    assert [words for words in present + absent if words in said] == present


@needs("nvcc")
@pytest.mark.parametrize(
    ("architecture", "driver", "body", "built_for", "cause"),
    [
        (70, 13000, "", 80, "CUDA 13 cannot build for the Stand-in (sm_70). Put CUDA 12 on PATH"),
        (90, 12040, 'asm volatile("wgmma.fence.sync.aligned;");', 90, "driver supports CUDA 12.4"),
    ],
)
def test_a_toolkit_that_does_not_suit_the_card_is_named(
    lab, monkeypatch, architecture, driver, body, built_for, cause
):
    """The second kernel builds only for sm_90a."""
    monkeypatch.delenv("NVCC")
    monkeypatch.setenv("STAND_IN_SM", str(architecture))
    monkeypatch.setenv("STAND_IN_DRIVER", str(driver))
    twice(lab, {"v": launched(lab, "v", body + RIGHT)})
    summary = lab.run()
    assert summary.status[0] == "skipped" and cause in summary.message[0]
    kernels = lab.table(file="gpu_kernels")
    assert list(kernels.function) == ["twice"] and str(built_for) in str(kernels.architecture[0])


def test_the_gpu_check_says_when_there_is_no_card(monkeypatch):
    monkeypatch.setattr(card, "DRIVER", "libabsent.so")
    monkeypatch.setattr(sys, "argv", ["gpu"])
    assert gpu_check.main().startswith("There is no GPU to check: no NVIDIA driver is installed.")
    assert sum(gpu_check.STEPS.values()) < 8 * 60 - 10


def test_the_gpu_check_tells_a_right_kernel_from_a_wrong_one(lab):
    assert [passed for passed, _ in gpu_check.kernels(lab)] == [True] * 4


def counted(lab, monkeypatch):
    ncu = lab.write("bin/ncu", f'#!/bin/sh\nexec "{sys.executable}" -S "{STAND_IN}/ncu.py" "$@"\n')
    ncu.chmod(0o755)
    monkeypatch.setenv("PATH", f"{ncu.parent}:{os.environ['PATH']}")
    steps.count(lab.workspace, "e")
    reporting.aggregate(lab.workspace, "e")
    return lab.table(), handed_over(lab.workspace, "e", "results", Results)


@pytest.mark.parametrize("architecture", ["86", "80"])
def test_a_count_adds_up_the_launches_of_one_call(lab, monkeypatch, architecture):
    monkeypatch.setenv("STAND_IN_SM", architecture)
    host = f"""__global__ void part(long n, const REAL *x, REAL *y) {{ {INDEX} {RIGHT} }}
    void twice(long n, const REAL *x, REAL *y) {{
        for (int i = 0; i < 3; i++) part<<<4, 32>>>(n, x, y);
        part<<<2, n == 100 ? 50 : 64>>>(n, x, y);
    }}"""
    sweep = [{"cache": ["warm", "cold"]}, {"n": 101}]
    twice(lab, {"v": {"source": lab.source("v.cu", host).name}}, sweep=sweep, count=True)
    lab.run()

    monkeypatch.setenv("STAND_IN_REFUSAL", "==ERROR== ERR_NVGPUCTRPERM - The user does not have")
    summary, results = counted(lab, monkeypatch)
    assert set(summary.status) == {"ok"} and summary.counted_flops.isna().all()
    assert "not permitted" in results.rows[0].counted.all_notes

    monkeypatch.delenv("STAND_IN_REFUSAL")
    summary, results = counted(lab, monkeypatch)
    assert list(summary.counted_flops) == [2 * 484, 2 * 484, 2 * 512 + 100 * 128]
    assert list(summary.bytes_L1) == [(32 + 128) * threads for threads in (484, 484, 512)]
    assert list(summary.bytes_DRAM) == [0, 8 * 484, 0]
    parts = results.rows[0].counted.counts.functions
    assert {name: part.flops for name, part in parts.items()} == {
        "of_32": {"fp64": 2 * 384},
        "of_50": {"fp64": 2 * 100},
    }
    assert [bool(row.counted.all_notes) for row in results.rows] == [False, True, False]


def test_complex_unsigned_and_bool_arguments(lab):
    source = f"""__global__ void twice(size_t n, double2 *x, unsigned long long *k, double2 *y, bool *odd) {{
        {INDEX} if (i < n) y[i] = {{2 * x[i].x, 2 * x[i].y}}, odd[i] = k[i] >> SHIFT & 1; }}"""
    variant = {"source": lab.source("types.cu", source).name, "launch": LAUNCH}
    arguments = {
        "n": {"type": "size_t"},
        "x": {"type": "complex", "shape": ["n"]},
        "k": {"type": "uint64", "shape": ["n"], "init": {"uniform": [0, "2**64"]}},
        "y": {"type": "complex", "shape": ["n"], "intent": "out"},
        "odd": {"type": "bool", "shape": ["n"], "intent": "out"},
    }
    variants = {"v": variant | {"tunables": {"BLOCK": 32, "SHIFT": 0}}}
    twice(lab, variants, {"arguments": arguments}, sweep={"SHIFT": [0, 1]})
    lab.source("reference.py", "def reference(x, k):\n    return 2 * x, k % 2 == 1\n")
    assert [check.status for check in lab.check()] == ["ok", "wrong"]
