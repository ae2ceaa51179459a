"""Google Benchmark, hyperfine, likwid-perfctr and the Empirical Roofline Toolkit."""

import json

import pytest

from rooflab.core.errors import RooflabError
from rooflab.spec.ert import load_ert
from tests.support import imported, imported_notes


def benchmarks(*rows, **context):
    usual = {"run_type": "iteration", "iterations": 10, "time_unit": "us"}
    rows = [
        usual | {"run_name": row["name"], "cpu_time": row.get("real_time")} | row for row in rows
    ]
    return json.dumps({"context": context, "benchmarks": rows})


def test_google_benchmarks_own_file(lab, samples):
    summary = imported(lab, samples / "timers/gbench_fib.json")
    assert list(summary.variant) == ["fib_10", "fib_20"]
    assert list(summary.time_s) == pytest.approx([214.9898e-9, 27.4556e-6], rel=1e-5)
    assert summary.time_lo_s.isna().all()


def test_arguments_are_parameters_and_aggregates_no_repetitions(lab):
    name = "copy/rows:8/4k"
    rows = [{"name": name, "real_time": t, "bytes_per_second": 6e9 / t} for t in (1, 2, 6)]
    rows.append(
        {"name": f"{name}_mean", "run_name": name, "aggregate_name": "mean", "real_time": 3}
    )
    rows.append({"name": "bad", "error_occurred": True, "error_message": "no file"})
    good, bad = imported(lab, benchmarks(*rows)).itertuples()
    assert (good.variant, good.rows, good.arg1, good.repetitions) == ("copy", 8, 4096, 3)
    assert (good.time_s, good.bytes) == (2e-6, 6000)
    assert (bad.status, bad.message) == ("crashed", "no file")


@pytest.mark.parametrize(("version", "written"), [("v1.8.5", 2), ("v1.9.1", 8)])
def test_threads_mean_the_same_in_every_version(lab, version, written):
    row = {"name": "f/threads:4", "threads": 4, "real_time": written}
    row = imported(lab, benchmarks(row, library_version=version)).squeeze()
    assert (row.threads, row.time_s) == (4, 2e-6)


def test_hyperfines_own_file(lab, samples):
    summary = imported(lab, samples / "timers/hyperfine_1brc.json")
    assert list(summary.time_s) == pytest.approx([11.818133, 12.049233], rel=1e-5)
    assert (list(summary.repetitions), list(summary.place)) == ([3, 3], [1, 1])


def test_a_scanned_parameter_is_an_axis_and_an_exit_code_a_failure(lab):
    results = [
        {"command": f"{tool} -j {n} part1", "times": [8 / n], "parameters": {"threads": str(n)}}
        | {"exit_codes": [int(tool == "broken")]}
        for n in (1, 2, 4)
        for tool in ("make", "broken")
    ]
    summary = imported(lab, json.dumps({"results": results}))
    assert dict(zip(summary.variant, summary.status, strict=True)) == {
        "make -j {threads} part1": "unchecked",
        "broken -j {threads} part1": "crashed",
    }
    assert list(lab.table(file="scaling").parallel_speedup.dropna()) == [1, 2, 4]


@pytest.mark.parametrize(
    ("text", "said"),
    [
        (benchmarks({"name": "f", "real_time": -1}), "f: the time is -1e-06 s"),
        (benchmarks({"name": "f"}), "the time is missing"),
        (benchmarks({"name": "f", "real_time": 1, "time_unit": "min"}), "not a valid time_unit"),
        (benchmarks({"name": "f", "real_time": 1})[:-5], "Use the whole file"),
        (benchmarks(), "has no kernel, region or benchmark"),
    ],
)
def test_bad_files(lab, text, said):
    with pytest.raises(RooflabError, match=said):
        imported(lab, text)


def test_likwids_regions(lab, samples):
    summary = imported(lab, samples / "profilers/likwid_saxpy.txt")
    assert summary[["kernel", "precision", "time_s", "flops"]].to_numpy().tolist() == [
        ["saxpy_cpu", "fp32", 0.090796, 8 * 25_000_000 + 111],
        ["saxpy_gpu", "fp32", 0.010824, 200_000_000],
    ]
    assert summary.bytes.isna().all() and "-g MEM" in summary.message[0]


def test_the_toolkits_measured_figures_are_the_roof(lab, samples):
    lab.write("hardware/edison.json", (samples / "machines/ert_edison.json").read_text())
    lab.configure(hardware="edison")
    row = imported(lab, "threads,time_s,flops,bytes\n24,1,1e9,1e10\n").squeeze()
    assert (row.bound, row.roof_gflops) == ("DRAM", pytest.approx(8.30, abs=0.005))


@pytest.mark.parametrize("suffix", ["", "/real_time", "/8"])
def test_an_argument_named_threads_does_not_divide_the_time(lab, suffix):
    rows = [
        {"name": f"f/threads:{n}{suffix}", "threads": 1, "real_time": t}
        for n, t in ((1, 9), (4, 3))
    ]
    summary = imported(lab, benchmarks(*rows, library_version="v1.9.2"))
    assert list(summary.time_s) == pytest.approx([9e-6, 3e-6])
    assert lab.table(file="scaling").parallel_speedup[1] == pytest.approx(3)


@pytest.mark.parametrize("counter", ["threads", "real_time", "iterations"])
@pytest.mark.parametrize("value", ["4.0", "2.5", "inf", "-nan"])
def test_a_counter_changes_no_field_of_its_name(lab, counter, value):
    text = benchmarks({"name": "f", "real_time": 3, "threads": 1}, library_version="v1.9.2")
    row = imported(lab, text.replace("}]}", f', "{counter}": {value}}}]}}')).squeeze()
    assert (row.threads, row.time_s) == (1, 3e-6)


@pytest.mark.parametrize("version", ["", "v0.0.0"])
@pytest.mark.parametrize("written", [2, 8])
def test_cpu_times_stand_in_for_an_unknown_version(lab, version, written):
    row = {"name": "f/threads:4", "threads": 4, "real_time": written, "cpu_time": 8}
    assert imported(lab, benchmarks(row, library_version=version)).time_s[0] == 2e-6
    assert "does not give the version of Google Benchmark" in imported_notes(lab)


def test_google_benchmarks_csv(lab):
    text = """Running ./bench
Load Average: 0.5, 0.4, 0.3
name,iterations,real_time,cpu_time,time_unit,bytes_per_second,items_per_second,label,error_occurred,error_message,"threads"
"sum/64",1000,1500,1490,ns,,,,,,7
"sum/64",1000,2500,2490,ns,,,,,,7
"sum/64_mean",2,2000,1990,ns,,,,,,7
"sum/64_cv",2,0.35,0.35,,,,,,,0
"sum_BigO",,31.2,31.1,N,,,,,
"pool/threads:4",2468,12,12,us,,,,,,
"omp/threads:4",1000,12,12,us,,,,,,
"bad",,,,,,,,true,"no file"
"""
    summary = imported(lab, text).set_index("variant")
    assert summary.time_s.dropna().to_dict() == pytest.approx(
        {"sum": 2e-6, "pool": 3e-6, "omp": 12e-6}
    )
    assert (summary.repetitions["sum"], summary.status["bad"]) == (2, "crashed")


@pytest.mark.parametrize("local", [{}, {ord(","): ";", ord("."): ","}])
def test_hyperfines_csv(lab, local):
    text = "command,mean,stddev,median,user,system,min,max,parameter_level\n"
    text += "zip -1,0.31,0.01,0.3,0.2,0.1,0.29,0.4,1\nzip -9,0.95,0.01,0.9,0.8,0.1,0.89,1.1,9\n"
    summary = imported(lab, text.translate(local))
    assert summary[["variant", "level", "time_s", "time_max_s"]].to_numpy().tolist() == [
        ["zip -{level}", 1, 0.3, 0.4],
        ["zip -{level}", 9, 0.9, 1.1],
    ]


def test_a_tools_csv_that_was_saved_from_a_spreadsheet(lab):
    text = "Time Unit;Real Time;CPU Time;Name;Iterations\nns;2.500,5;2.490;f/8;10\n"
    row = imported(lab, text).squeeze()
    assert (row.variant, row.arg0, row.time_s) == ("f", 8, pytest.approx(2500.5e-9))
    with pytest.raises(RooflabError, match="may hold a decimal mark or"):
        imported(lab, text.replace(",5", ""))


def test_a_zero_time_costs_only_its_own_command(lab):
    times = {"quick": [0.002, 0, 0.003], "slow": [0.4, 0.5, 0.6], "true": [0, 0, 0.001]}
    results = [{"command": command, "times": own} for command, own in times.items()]
    summary = imported(lab, json.dumps({"results": results}))
    assert list(summary.time_s[:2]) == [0.002, 0.5] and summary.status[2] == "skipped"
    assert "zero" in summary.message[0] and "-N" in summary.message[2]


def test_hyperfines_running_maximum_is_no_later_commands_memory(lab):
    results = [
        {"command": f"c{i}", "times": [1, 1], "memory_usage_byte": [peak, peak]}
        for i, peak in enumerate((500, 500, 900))
    ]
    summary = imported(lab, json.dumps({"results": results}))
    assert list(summary.peak_memory_bytes.fillna(0)) == [500, 0, 900]


def test_pytest_benchmark(lab):
    rounds = {"median": 0.2, "data": [0.1, 0.2, 0.4], "iterations": 5}
    tests = [
        {"name": "test_sum[10]", "params": {"n": 10}, "stats": rounds},
        {"name": "test_sum[20]", "params": {"n": 20}, "stats": {"median": 0.5, "rounds": 9}},
        {"name": "test_call[f0]", "params": {"f": [1]}, "stats": rounds},
    ]
    summary = imported(lab, json.dumps({"machine_info": {"node": "box"}, "benchmarks": tests}))
    assert summary[["variant", "n", "time_s", "repetitions"]].fillna(0).to_numpy().tolist() == [
        ["test_sum", 10, 0.2, 3],
        ["test_sum", 20, 0.5, 9],
        ["test_call[f0]", 0, 0.2, 3],
    ]


def likwid(group, events, metrics, region="0.250000", runtime="0.2500"):
    rows = [("Region Info", "HWThread 0"), ("RDTSC Runtime [s]", region), ("call count", 1)]
    rows += [("Event", "Counter", "HWThread 0"), *((e, "PMC0", n) for e, n in events.items())]
    rows += [("Metric", "HWThread 0"), ("Runtime (RDTSC) [s]", runtime), *metrics.items()]
    table = "".join(f"| {' | '.join(map(str, row))} |\n" for row in rows)
    return f"CPU name:\tSome CPU\nRegion r, Group 1: {group}\n{table}"


def test_zen_counts_both_precisions_in_one_event(lab):
    event = {"RETIRED_SSE_AVX_FLOPS_ALL": 750_000_000}
    files = [likwid(f"FLOPS_{p}", event, {f"{p} [MFLOP/s]": 3000}) for p in ("DP", "SP")]
    row = imported(lab, *files).squeeze()
    assert (row.flops, row.gflops) == (7.5e8, 3)
    assert "precision of these FLOPs is not known" in row.message and "FLOPS_" not in row.message


def test_arm_groups(lab):
    widths = {"FP": 100, "FP+SVE128": 300, "FP+SVE256": 500, "FP+SVE512": 900}
    rates = {f"SP ({name}) [MFLOP/s]": rate for name, rate in widths.items()}
    traffic = likwid("L2", {}, {"L1<->L2 bandwidth [MBytes/s]": 40})
    row = imported(lab, likwid("FLOPS_SP", {}, rates), traffic).squeeze()
    assert (row.precision, row.flops, row.bytes_L2) == ("fp32", 2.25e8, 1e7)
    assert imported(lab, likwid("FLOPS", {}, {"FP rate [MFLOP/s]": 8})).flops[0] == 2e6


@pytest.mark.parametrize(("region", "seconds"), [("0.000002", 2.4e-6), ("0.000000", 4e-7)])
def test_a_short_region_has_all_its_digits(lab, region, seconds):
    text = likwid("FLOPS_DP", {}, {"DP [MFLOP/s]": 1000}, region, f"{seconds:e}")
    row = imported(lab, text).squeeze()
    assert (row.time_s, row.flops) == pytest.approx((seconds, 1e9 * seconds))


def test_likwids_csv_with_several_regions(lab):
    text = "".join(
        f"STRUCT,Info,3\nCPU name:,Some CPU,\nCPU type:,Some type,\nCPU clock:,2 GHz,\n"
        f"TABLE,Region {region},Group 1 Raw,FLOPS_DP,1\nRegion Info,HWThread 0,\n"
        f"RDTSC Runtime [s],{seconds},\ncall count,1,\n"
        f"TABLE,Region {region},Group 1 Metric,FLOPS_DP,1\nMetric,HWThread 0,\nDP [MFLOP/s],10,\n"
        for region, seconds in (("a", 1), ("b", 3))
    )
    found = imported(lab, text)[["kernel", "time_s", "flops"]]
    assert found.to_numpy().tolist() == [["a", 1, 1e7], ["b", 3, 3e7]]


def toolkit(lab, levels, **metadata):
    empirical = {"gbytes": {"data": list(levels.items())}, "metadata": metadata}
    empirical["gflops"] = {"data": [["GFLOPs", 640]]}
    return load_ert(lab.write("hardware/ert.json", json.dumps({"empirical": empirical})))


def test_the_toolkits_repeated_keys(lab):
    assert toolkit(lab, {"DRAM": 9}, OPENMP_THREADS=[4, 4], MPI_PROCS=[3, 3]).cores == 12


@pytest.mark.parametrize(
    ("levels", "is_gpu", "names"),
    [
        ("L1 L2 MCDRAM", False, "L1 L2 DRAM"),
        ("L1 LLC DDR4", False, "L1 L3 DRAM"),
        ("L1 MCDRAM DDR", False, "L1 HBM DRAM"),
        ("L1 DRAM", False, "L1 DRAM"),
        ("L1 DRAM", True, "L2 DRAM"),
        ("L1 L2 HBM", True, "L1 L2 HBM"),
    ],
)
def test_the_toolkits_levels(lab, levels, is_gpu, names):
    rates = dict(zip(levels.split(), (900, 300, 100), strict=False))
    memory = toolkit(lab, rates, CONFIG={"ERT_GPU": [str(is_gpu)]}).memory
    found = {name: level.bandwidth / 1e9 for name, level in memory.items()}
    assert found == dict(zip(names.split(), rates.values(), strict=True))


def test_a_level_that_is_left_out_is_named(lab):
    assert "left out: SCRATCH" in toolkit(lab, {"L1": 900, "scratch": 300, "DRAM": 100}).source
