import gzip
import re
from dataclasses import replace

import numpy as np
import pytest
import yaml

from rooflab.core.errors import RooflabError
from rooflab.importers.imported_run import imported_run
from rooflab.spec.config import load_config
from rooflab.spec.experiment import load_experiment
from tests.support import imported, imported_notes, twice

CLEAN = """variant,n,time_s,flops
naive,1000,0.25,2000000
naive,1000,0.75,2000000
naive,1000,0.5,2000000
tiled,1000,0.125,2000000
"""
SEMICOLONS = CLEAN.replace(",", ";").replace(".", ",")


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        SEMICOLONS,
        SEMICOLONS.replace("2000000", "2.000.000").replace(";1000;", ";1.000;"),
        CLEAN.replace(",", "\t"),
        CLEAN.replace(",", ", "),
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        "Times of the week,,,\n,,,\n" + CLEAN.replace("\ntiled", "\n,,,\n\ntiled"),
        CLEAN.replace("variant,n,time_s,flops", "Variant,n,Time (s),FLOPS"),
        CLEAN.replace("\ntiled", "\nvariant,n,time_s,flops\ntiled"),
        CLEAN.replace("2000000", '"2,000,000"'),
    ],
)
def test_a_file_as_people_save_it(lab, text):
    summary = imported(lab, text, baseline={"variant": "naive"})
    found = summary[["variant", "n", "time_s", "repetitions", "flops", "speedup", "status"]]
    assert found.to_numpy().tolist() == [
        ["naive", 1000, 0.5, 3, 2e6, 1, "unchecked"],
        ["tiled", 1000, 0.125, 1, 2e6, 4, "unchecked"],
    ]


@pytest.mark.parametrize(
    ("text", "said"),
    [
        (CLEAN.replace("0.75", ""), ":3: time_s is missing"),
        (CLEAN.replace("0.75", "-0.75"), ":3: the time is -0.75 s"),
        (CLEAN.replace("0.75", "nan"), ":3: time_s is 'nan'"),
        (CLEAN.replace("0.75", "75 ms"), ":3: time_s is '75 ms'"),
        (CLEAN.replace("0.75", "0,75"), ":3: the row has 5 cells under 4 columns"),
        (SEMICOLONS.replace("0,75", "0.75"), ":3: .*Use one mark throughout"),
        (CLEAN.replace("naive,1000,0.5", "Naive,1000,0.5"), ":4: variant is 'Naive' here"),
        (CLEAN.replace("0.5,2000000", "0.5,4000000"), ":4: flops differs from that of line 2"),
        (CLEAN.replace("tiled", '"tiled'), ":5: the row cannot be read: a cell is cut short"),
        (CLEAN + "Total,,1.625,\n", ":6: the row 'Total' sums up"),
        (CLEAN + "Total,4000,1.625,8000000\n", ":6: the row 'Total' sums up"),
        (CLEAN.replace("flops", "Time_s"), ":1: two columns are named 'time_s'"),
        ('n,time_s\n1,"1,250"\n', ":2: '1,250' may hold a decimal mark or"),
        ("threads,time_s\n0,1\n", ":2: threads is '0'"),
        ("n,time_s\n", ":1: no rows follow"),
        ("n,score\n1,1\n", "needs a header with a column 'time_s'"),
        (
            "np,Time (s) of 1,000 steps\n1,8\n2,4\n",
            "header has 3 cells, but the row below it has 2",
        ),
        ("1,8.5\n2,4.5\n", "starts with a row of numbers. Add a header"),
        ("np,Time\n2,took [4.1 4.2]\n", "Time is 'took .4.1 4.2.', which is not a time"),
        ("\n", "is empty"),
        ("threads,time_ms\n", "no rows follow the header"),
    ],
)
def test_what_is_refused_is_named_with_its_line(lab, text, said):
    with pytest.raises(RooflabError, match=said):
        imported(lab, text)


def test_a_file_that_is_not_utf_8_is_told_how_to_be_saved(lab):
    path = lab.source("times.csv", "")
    path.write_text(CLEAN, "utf-16")
    with pytest.raises(RooflabError, match="CSV UTF-8"):
        imported(lab, path)


def test_files_pool_their_repetitions(lab):
    summary = imported(lab, CLEAN, "n;variant;time_s\n1000;tiled;0,375\n")
    assert (list(summary.repetitions), list(summary.time_s)) == ([3, 2], [0.5, 0.25])


def test_derive_gives_the_work_and_a_declared_machine_the_roof(lab):
    lab.configure(hardware="crackle1")
    work = {"flops": "2 * n", "bytes": "3 * n * itemsize", "threads": 4}
    row = imported(lab, "n,time_s\n1e9,1.875\n5,1\n", derive=work, where="n > 5").squeeze()
    assert (row.roof_gflops, row.roof_fraction) == pytest.approx((2.1333, 0.5), rel=1e-4)


def test_machines_are_never_pooled_or_ranked_together(lab):
    summary = imported(lab, "machine,variant,time_s\na,v,1\nb,v,2\n")
    assert (list(summary.time_s), list(summary.place)) == ([1, 2], [1, 1])


def test_amdahls_law_is_found_again(lab):
    rng = np.random.default_rng(0)
    rows = [
        f"{2**k},{(0.05 + 0.95 / 2**k) * rng.normal(1, 0.02)}\n" for k in range(7) for _ in range(5)
    ]
    imported(lab, "threads,time_s\n" + "".join(rows))
    assert lab.table(file="scaling").serial_fraction[0] == pytest.approx(0.05, abs=0.005)


def test_our_own_tables_come_back_the_same(lab):
    twice(lab, {"a": {}, "b": {}}, sweep={"n": [10, 100]}, measure={"repetitions": 7})
    own = lab.run()
    columns = ["variant", "n", "time_s", "time_lo_s", "time_hi_s", "repetitions"]
    tables = [(lab.workspace.results / "e" / f).read_text() for f in ("samples.csv", "summary.csv")]
    for text in tables:
        assert imported(lab, text)[columns].equals(own[columns])


def test_the_same_files_give_the_same_record(lab):
    profile = "Kernel Name,Metric Name,Metric Unit,Metric Value\nk,dram__bytes.sum,byte,8\n"
    imported(lab, CLEAN, profile)
    experiment = load_experiment(lab.workspace, load_config(lab.workspace), "e")
    first, second = (replace(imported_run(experiment, None), created=0) for _ in range(2))
    assert first == second and first.outcomes[-1].counts


@pytest.mark.parametrize(
    ("heading", "cell", "seconds"),
    [
        ("time_ms", "250", 0.25),
        ("Time [µs]", "250", 250e-6),
        ("elapsed_sec", "2.5", 2.5),
        ("wallTimeNs", "2500", 2.5e-6),
        ("Walltime (min)", "2", 120),
        ("time / ms", "250", 0.25),
        ("seconds", "2.5", 2.5),
        ("median_ms", "250", 0.25),
        ("runtime", "250 ms", 0.25),
        ("real", "1m2.5s", 62.5),
        ("Elapsed", "1-01:00:02", 90_002),
    ],
)
def test_the_time_under_an_ordinary_heading(lab, heading, cell, seconds):
    row = imported(lab, f"Run time of the solver\nthreads,{heading}\n4,{cell}\n").squeeze()
    assert (row.threads, row.time_s) == (4, pytest.approx(seconds))
    assert "assumed" not in imported_notes(lab)


def test_a_time_without_a_unit(lab):
    assert imported(lab, "threads,runtime\n4,2.5\n").time_s[0] == 2.5
    assert "'runtime' has no unit, so seconds were assumed" in imported_notes(lab)
    with pytest.raises(RooflabError, match=r"columns: \{runtime: time_ms"):
        imported(lab, "threads,runtime\n4,2500\n")
    assert (
        imported(lab, "threads,runtime\n4,2500\n", columns={"runtime": "time_ms"}).time_s[0] == 2.5
    )
    assert imported(lab, "threads,runtime,unit\n4,2500,ms\n").time_s[0] == 2.5


@pytest.mark.parametrize(
    "text",
    [
        "threads,compute_ms,total_ms,time_steps\n2,700,1000,50\n2,710,3000,50\n",
        "threads,min_s,median_s,max_s,std_s\n2,1.5,2,3.5,0.4\n",
        "threads,serial_time,parallel_time\n2,3.7,2\n",
        "time,threads,elapsed\n12:00:01,2,2\n",
        "Time,threads,ElapsedTime\n0.004,2,2\n",
        "run,threads,time_s\n0,2,1\n1,2,3\n",
        "trial,threads,skew,time_s\n1,2,0.317,1\n2,2,0.294,3\n",
        "threads,time_s,throughput,timestamp\n2,1,81.25,1700000000\n2,3,27.13,1700000004\n",
        "threads,itr,time_s,user\n2,1,1,1.93\n2,2,3,5.81\n",
        "threads,run1_s,run2_s,run3_s\n2,1,2,3\n",
        "# threads   time\n  2   1.0\n  2   3.0\n",
        "threads,time_s\n2,2\n#2,9\n# slow, so left out\n// 2,8\n",
        "variant,threads,time_s\nplain,2,2\n#plain,2,0.1\n",
    ],
)
def test_other_columns_and_comments_leave_one_point(lab, text):
    assert imported(lab, text)[["threads", "time_s"]].to_numpy().tolist() == [[2, 2]]


@pytest.mark.parametrize(
    "text",
    [
        "delay_ms,time_s\n10,1\n20,2\n",
        "run,time_s\nold,1\nnew,2\n",
        "variant,density,time_s\na,0.12345,1\na,0.23456,2\nb,0.12345,1\nb,0.23456,2\nb,0.34567,2\n",
        "variant,error,time_s\na,0.1,1\na,0.01,2\nb,0.1,1\nb,0.001,2\n",
        "label,time_s\n#1,1\n#2,2\n",
    ],
)
def test_parameters_that_look_like_results_are_not_pooled(lab, text):
    assert set(imported(lab, text).repetitions) == {1}


@pytest.mark.parametrize(
    "heading", ["frames_s", "it/s", "GB_s", "core_hours", "time_steps", "time_min"]
)
def test_what_only_looks_like_seconds_is_refused(lab, heading):
    with pytest.raises(RooflabError, match=heading):
        imported(lab, f"threads,{heading}\n1,2.5\n2,4.5\n")


def test_equally_good_times_are_a_point_each(lab):
    summary = imported(lab, "n,cpu_ms,gpu_ms\n5,800,50\n")
    assert dict(zip(summary.timing, summary.time_s, strict=True)) == {"cpu_ms": 0.8, "gpu_ms": 0.05}


def test_the_experiment_names_the_columns(lab):
    text = "op,W,median,ci_a,ci_b\nsum,2,50,x,y\n"
    with pytest.raises(RooflabError, match="Its columns are: op, W, median, ci_a, ci_b"):
        imported(lab, text)
    names = {"op": "kernel", "w": "ranks", "median": "time_us", "ci_*": "ignore"}
    row = imported(lab, text, columns=names).squeeze()
    assert (row.kernel, row.ranks, row.time_s) == ("sum", 2, pytest.approx(50e-6))
    assert "ci_a" not in row
    with pytest.raises(RooflabError, match=r"columns.medain: .*Did you mean 'median'"):
        imported(lab, text, columns=names | {"medain": "time_s"})
    with pytest.raises(RooflabError, match="time_ns"):
        imported(lab, text, columns={"median": "time_fortnights"})


def test_a_compressed_file_in_which_a_run_has_no_time(lab):
    path = lab.source("times.csv.gz", "")
    path.write_bytes(packed := gzip.compress(b"tile,time_ms\n8,250\n16,\n"))
    summary = imported(lab, path)
    assert (summary.time_s[0], list(summary.status)) == (0.25, ["unchecked", "skipped"])
    path.write_bytes(packed[:-12])
    with pytest.raises(RooflabError, match="cannot be unpacked"):
        imported(lab, path)


@pytest.mark.parametrize("heading", ["{}", "T(p = {})", "{} threads", "[np]{}"])
def test_the_advice_for_a_column_for_each_count_of_workers_works(lab, heading):
    text = ";".join(["n", *map(heading.format, (1, 2, 16))]) + "\n100;8.0;4.0;1.0\n"
    with pytest.raises(RooflabError, match="a column for each of several numbers") as refusal:
        imported(lab, text)
    advice = yaml.safe_load(re.search('"(columns.*)"', str(refusal.value))[1])
    summary = imported(lab, text, **advice, scaling={"over": "timing"})
    assert summary[["timing", "time_s"]].to_numpy().tolist() == [[1, 8], [2, 4], [16, 1]]


def test_a_word_in_the_place_of_a_time_says_why_the_run_failed(lab):
    summary = imported(lab, "np,cpu_ms,gpu_ms\n1,TIMEOUT,8\n2,4,OOM\n")
    found = summary.set_index(["ranks", "timing"])
    assert found["status"].to_dict() == {
        (1, "cpu_ms"): "timeout",
        (2, "cpu_ms"): "unchecked",
        (1, "gpu_ms"): "unchecked",
        (2, "gpu_ms"): "crashed",
    }
    assert found["time_s"].dropna().to_dict() == {(2, "cpu_ms"): 0.004, (1, "gpu_ms"): 0.008}
