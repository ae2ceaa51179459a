"""Nsight Compute and nvprof. The figures of the real files are from their own cells, by hand."""

import math

import pytest

from rooflab.core.errors import RooflabError
from rooflab.pipeline import reporting
from tests.support import imported

OPS = "smsp__sass_thread_inst_executed_op_{}_pred_on.sum"
WIDE = f"""==PROF== Connected to process 7
"ID","Kernel Name","CC","gpu__time_duration.sum","dram__bytes.sum",{",".join(OPS.format(op) for op in ("fadd", "fmul", "ffma"))}
"","","","usecond","Mbyte","inst","inst","inst"
"0","axpy(float*, int)","8.0","10.00","1.50","1,000","0","2,000"
"1","axpy(float*, int)","8.0","30.00","2.50","1,000","0","2,000"
"2","fill","8.0","1.00","0.25","0","0","0"
"""
TEXT = """==9== NVPROF is profiling process 9, command: ./a.out
==9== Profiling result:
            Type  Time(%)      Time     Calls       Avg       Min       Max  Name
 GPU activities:   80.00%  800.00ms         4  200.00ms  190.00ms  210.00ms  void conv<int=16>(float*, int)
                   15.00%  150.00ms         2  75.000ms  1.0000us  149.99ms  [CUDA memcpy HtoD]
                    5.00%  50.000ms        10  5.0000ms  4.0000ms  6.0000ms  relu(float*)
      API calls:   95.00%  1.90000s         1  1.90000s  1.90000s  1.90000s  cudaDeviceSynchronize
                    5.00%  100.00ms         3  33.333ms  2.0000us  99.000ms  cudaMalloc
"""


def test_nsight_s_warp_metrics_give_a_diagnosis(lab):
    metrics = {
        "gpu__time_duration.sum": ("us", 900),
        "l1tex__t_requests_pipe_lsu_mem_global_op_ld.sum": ("request", 1000),
        "l1tex__t_sectors_pipe_lsu_mem_global_op_ld.sum": ("sector", 4000),
        "l1tex__data_pipe_lsu_wavefronts_mem_shared.sum": ("", 3200),
        "l1tex__data_bank_conflicts_pipe_lsu_mem_shared_op_ld.sum": ("", 0),
        "smsp__thread_inst_executed_per_inst_executed.ratio": ("", 32),
        "Achieved Occupancy": ("%", 80),
    }
    flaws = {
        "uncoalesced_access": {"l1tex__t_sectors_pipe_lsu_mem_global_op_ld.sum": ("sector", 32000)},
        "bank_conflicts": {"l1tex__data_bank_conflicts_pipe_lsu_mem_shared_op_ld.sum": ("", 3100)},
        "divergence": {"smsp__thread_inst_executed_per_inst_executed.ratio": ("", 11)},
        "low_occupancy": {"Achieved Occupancy": ("%", 12)},
        "unknown": {},
    }
    flaws["uncoalesced_access"]["l1tex__data_pipe_lsu_wavefronts_mem_shared.sum"] = ("", 0)
    text = "ID,Kernel Name,Metric Name,Metric Unit,Metric Value\n" + "".join(
        f"{number},{kernel},{name},{unit},{value}\n"
        for number, (kernel, changes) in enumerate(flaws.items())
        for name, (unit, value) in (metrics | changes).items()
    )
    assert list(imported(lab, text).diagnosis) == list(flaws)


def test_nsight_computes_long_form(lab, samples):
    row = imported(lab, samples / "profilers/ncu_long_gpp.csv").squeeze()
    assert (row.flops_fp64, row.flops_fp32) == (1_963_812_210_336, 49_082_724_716)
    assert (row.bytes_L1, row.bytes_L2) == (455_104_804_320, 225_714_841_568)
    assert (row.bytes_DRAM, row.time_s) == (134_957_158_144, pytest.approx(22.765, abs=5e-4))
    assert row.gflops == pytest.approx(2_012.894935052 / 22.765, rel=1e-4)


def test_a_programs_output_above_the_header(lab, samples):
    row = imported(lab, samples / "profilers/ncu_long_gpp_preamble.csv").squeeze()
    assert (row.flops_fp64, row.bytes_DRAM) == (2_596_746_282_959, 516_327_794_816)
    assert row.time_s == pytest.approx(30.4926, abs=5e-5)


def test_a_summary_in_sectors_names_what_it_lacks(lab, samples):
    summary = imported(lab, samples / "profilers/ncu_summary_a100.csv").set_index("kernel")
    assert summary.bytes_DRAM["kernel_B"] == pytest.approx(32 * 402_339.36)
    assert summary.time_s.isna().all() and summary.flops.isna().all()
    assert "--metrics gpu__time_duration.sum" in summary.message["kernel_B"]
    reporting.draw(lab.workspace, "e")
    reporting.report(lab.workspace, "e")


def test_l1_bytes_include_shared_memory_or_say_that_they_do_not(lab, samples):
    summary = imported(lab, samples / "profilers/ncu_summary_a100.csv").set_index("kernel")
    assert summary.bytes_L1["kernel_B"] == pytest.approx(32 * 375_000 + 128 * (83_411.23 + 82_944))
    row = imported(lab, samples / "profilers/ncu_long_gpp.csv").squeeze()
    assert "L1 bytes leave out shared memory" in row.message


def ncu_file(capability, tensor, hfma, more=()):
    """An fp32 kernel of 6400 FLOPs, with so many tensor and fp16 FMA instructions."""
    counts = {OPS.format(p + op): 0 for p in "dfh" for op in ("add", "mul", "fma")}
    counts |= {OPS.format("ffma"): 3200, OPS.format("hfma"): hfma}
    counts |= {"sm__inst_executed_pipe_tensor.sum": tensor} | dict(more)
    rows = "".join(f"0,k,{capability},{name},,{count}\n" for name, count in counts.items())
    return f"ID,Kernel Name,{'CC' if '.' in capability else 'Device Name'},Metric Name,Metric Unit,Metric Value\n{rows}"


MOVES = "sm__inst_executed_pipe_tensor_op_hmma_type_hfma2.sum"
NO_PRODUCTS = {f"sm__ops_path_tensor_src_{t}.sum": 0 for t in ("fp16", "bf16", "tf32", "fp64")}


@pytest.mark.parametrize(
    ("files", "flops"),
    [
        ([ncu_file("8.0", 100, 3200)], 6400),
        ([ncu_file("NVIDIA H100 PCIe", 100, 3200)], 6400),
        ([ncu_file("9.0", 100, 0, {MOVES: 100})], 6400),
        ([ncu_file("8.0", 100, 0), ncu_file("8.0", 100, 0, NO_PRODUCTS)], 6400),
        ([ncu_file("8.0", 100, 6400, {MOVES: 100})], 6400 + 2 * 6400),
        ([ncu_file("9.0", 100, 0, NO_PRODUCTS)], None),  # It may have multiplied in fp8.
        ([ncu_file("8.0", 100, 3200, {MOVES: 10})], None),
        ([ncu_file("8.0", 5000, 3200)], None),
        ([ncu_file("8.6", 100, 3200)], None),
        ([ncu_file("NVIDIA TITAN V", 100, 0)], 6400 + 512 * 100),
    ],
)
def test_constants_that_are_loaded_in_the_tensor_pipe_are_no_tensor_work(lab, files, flops):
    row = imported(lab, *files).squeeze()
    assert ("Tensor cores ran" in str(row.message)) == (flops is None)
    assert row.flops == pytest.approx(flops or float("nan"), nan_ok=True)


@pytest.mark.parametrize(
    ("name", "capability", "is_volta"), [("titan", 7.0, True), ("v100-successor", 8.0, False)]
)
def test_a_declared_gpu_is_volta_by_its_architecture(lab, name, capability, is_volta):
    figures = {
        "cores": 80,
        "peak_flops": {"fp32": "1 TFLOP/s"},
        "memory": {"HBM": {"bandwidth": "1 TB/s"}},
    }
    lab.write(f"hardware/{name}.yaml", {"kind": "gpu", "compute_capability": capability} | figures)
    lab.configure(hardware=name)
    assert (imported(lab, ncu_file("", 100, 0)).flops[0] == 6400 + 512 * 100) == is_volta


def test_one_run_of_nvprof_in_two_files(lab, samples):
    files = (samples / f"profilers/nvprof_{part}_transpose.csv" for part in ("metrics", "summary"))
    row = imported(lab, *files).squeeze()
    assert (row.time_s, row.bytes_DRAM) == (pytest.approx(26.445e-6, rel=1e-5), 8_715_520)


def test_nvprofs_events_and_metrics_in_one_file(lab, samples):
    summary = imported(lab, samples / "profilers/nvprof_vectoradd.csv")
    assert (list(summary.flops_fp32), list(summary.bytes_DRAM)) == ([1_048_576], [12_434_080])
    assert summary.time_s.isna().all() and summary.bytes_L2.isna().all()


def test_the_wide_form_with_scaled_units_averages_launches(lab):
    lab.configure(hardware="a100-sxm-80gb")
    row = imported(lab, WIDE).iloc[0]
    assert (row.time_s, row.bytes_DRAM, row.flops, row.fma_share) == pytest.approx(
        (20e-6, 2e6, 5000, 0.8)
    )
    assert (row.bound, row.roof_fraction) == ("HBM", pytest.approx(100 / 2039, rel=1e-4))
    assert "approximate" in row.traffic_source


def test_nvprofs_text_lists_what_makes_up_nine_tenths(lab):
    summary = imported(lab, TEXT)
    assert list(summary.time_s) == [0.2, 0.005]
    listed = lab.table(file="activities")
    assert list(zip(listed.kind, listed.name, listed.time_share, strict=True)) == [
        ("kernel", "void conv<int=16>(float*, int)", 0.8),
        ("copy", "[CUDA memcpy HtoD]", 0.15),
        ("api", "cudaDeviceSynchronize", 0.95),
    ]


@pytest.mark.parametrize(
    ("text", "said"),
    [
        (WIDE.replace("usecond", "Mbyte"), "'Mbyte' is not a unit of gpu__time_duration"),
        (WIDE.replace("30.00", "-30.00"), ":5: gpu__time_duration.sum is '-30.00'"),
        (WIDE.rpartition(',"0.25"')[0], ":6: the row is cut short"),
    ],
)
def test_bad_files(lab, text, said):
    with pytest.raises(RooflabError, match=said):
        imported(lab, text)


@pytest.mark.parametrize(
    "kernel",
    [
        "volta_h884gemm_64x64_nn",
        "cutlass_80_tensorop_d884gemm",
        "nvjet_tst_128x8",
        "flash_fwd_kernel",
    ],
)
def test_a_tensor_kernels_scalar_flops_are_no_total(lab, kernel):
    row = imported(lab, WIDE.replace("axpy(float*, int)", kernel)).iloc[0]
    assert math.isnan(row.flops) and "sm__ops_path_tensor" in row.message


def test_a_total_says_whether_tensor_cores_were_watched(lab):
    row = imported(lab, WIDE).iloc[0]
    assert row.flops == 5000 and "Tensor FLOPs were not collected" in row.message
    idle = "Kernel Name,CC,sm__inst_executed_pipe_tensor.sum\nx_s1688gemm,8.0,0\n"
    row = imported(lab, WIDE.replace("axpy(float*, int)", "x_s1688gemm"), idle).iloc[0]
    assert row.flops == 5000 and "Tensor" not in row.message


NSYS = [
    [
        ["Time (%)", "Total Time (ns)", "Num Calls", "Avg (ns)", "Name"],
        ["100.0", "9,000,000", "3", "3,000,000.0", "poll"],
    ],
    [
        ["Time (%)", "Total Time (ns)", "Num Calls", "Avg (ns)", "Name"],
        ["100.0", "5,000,000", "2", "2,500,000.0", "cudaMalloc"],
    ],
    [
        ["Time (%)", "Total Time (us)", "Instances", "Avg (us)", "Name"],
        ["75.0", "1,200", "4", "300.0", "blur(float *, int)"],
        ["25.0", "400", "10", "40.0", "edge"],
    ],
    [
        ["Time (%)", "Total Time (ns)", "Instances", "Avg (ns)", "Style", "Range"],
        ["100.0", "7,000,000", "1", "7,000,000.0", "PushPop", "step"],
    ],
    [
        ["Time (%)", "Total Time (ns)", "Count", "Avg (ns)", "Operation"],
        ["100.0", "600,000", "2", "300,000.0", "[CUDA memcpy Host-to-Device]"],
    ],
]


def as_csv(rows):
    return "".join(",".join(f'"{cell}"' for cell in row) + "\n" for row in rows)


def as_columns(rows):
    header, *body = ("  ".join(f"{cell:>28}" for cell in row) for row in rows)
    return "\n".join([header, "  ".join(["-" * 28] * len(rows[0])), *body]) + "\n"


@pytest.mark.parametrize("form", [as_csv, as_columns])
def test_nsys_stats(lab, form):
    summary = imported(lab, "".join(f"Processing [a.sqlite]...\n{form(rows)}\n" for rows in NSYS))
    assert dict(zip(summary.kernel, summary.time_s, strict=True)) == pytest.approx(
        {"blur(float *, int)": 300e-6, "edge": 40e-6}
    )
    assert set(lab.table(file="activities").name) == {
        *summary.kernel,
        "cudaMalloc",
        "[CUDA memcpy Host-to-Device]",
    }


def test_a_trace_of_nsys_is_not_added_to_its_summary(lab):
    trace = "Start (ns),Duration (ns),CorrId,GrdX,Device,Name\n"
    trace += "".join(f"{t},{t},1,8,Some GPU (0),edge\n" for t in (1000, 3000))
    assert imported(lab, trace).time_s[0] == pytest.approx(2e-6)
    assert imported(lab, as_csv(NSYS[2]) + trace).time_s[1] == pytest.approx(40e-6)
