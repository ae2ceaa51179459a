import dataclasses
import shutil

import numpy as np
import pytest

from benchmarks.checker import FAMILIES, LESS_STABLE, is_as_named, judge
from rooflab.core.workspace import SHIPPED
from tests.support import HEADERS, TWICE, statuses, twice

N = {"n": {"type": "int64"}}


# These show nothing that the others do not, and run only in the benchmark.
LEFT_OUT = {"tanh", "arcsine", "sinc", "geometric mean", "sort"}
LEFT_OUT |= LESS_STABLE.keys() - {"fft", "goertzel", "versine", "taylor"}


@pytest.mark.parametrize("name", [name for name in FAMILIES if name not in LEFT_OUT])
def test_wrong_kernels_are_rejected_and_right_ones_accepted(lab, name):
    misjudged = [
        found for found in judge(lab, FAMILIES[name]) if not is_as_named(found[0], found[2])
    ]
    assert misjudged == []


def test_half_written_after_a_right_one(lab):
    twice(lab, {"right": TWICE, "half": f"n /= 2; {TWICE}"})
    summary = lab.run()
    assert statuses(summary) == {"right": "ok", "half": "wrong"}
    assert "y[50] was never written" in summary.message[1]
    assert summary[["time_s", "place"]].iloc[1].isna().all()


def test_without_a_reference_a_point_is_unchecked_but_nan_is_still_wrong(lab):
    twice(lab, {"right": TWICE, "nan": f"{TWICE} y[3] = 0.0 / 0.0;"}, {"reference": None})
    assert [check.status for check in lab.check()] == ["unchecked", "wrong"]


def test_a_bound_that_zeros_would_pass_checks_nothing(lab):
    twice(lab, {"loose": {"tolerance": {"atol": 5}}, "tight": {"tolerance": {"rtol": "1e-9"}}})
    assert [check.status for check in lab.check()] == ["unchecked", "ok"]


def test_tolerance_and_accumulate_widen_the_bound(lab):
    lab.source(
        "a.c",
        f"{HEADERS}void twice(int64_t n, REAL *x, REAL *y) {{ while (n--) y[n] = 2 * (float)x[n]; }}",
    )
    options = [
        {},
        {"accumulate": "fp32"},
        {"tolerance": {"rtol": 1e-6}},
        {"tolerance": {"rtol": 1e-9}},
    ]
    twice(lab, {f"v{i}": {"source": "a.c"} | option for i, option in enumerate(options)})
    assert [check.status for check in lab.check()] == ["wrong", "ok", "ok", "wrong"]


def test_in_a_study_only_a_finite_error_is_a_finding(lab):
    twice(
        lab,
        {"rough": f"{TWICE} y[0] *= 1.5;", "infinite": f"{TWICE} y[0] = 1 / 0.0;"},
        check="report",
    )
    summary = lab.run()
    assert statuses(summary) == {"rough": "ok", "infinite": "wrong"}
    assert summary.max_rel_error[0] == pytest.approx(0.5)


def test_a_variant_as_the_reference_runs_in_fp64_without_fast_math(lab):
    body = "\n#ifdef __FAST_MATH__\n while (n--) y[n] = 3 * x[n];\n#else\n while (n--) y[n] = x[n] / 3;\n#endif\n"
    twice(lab, {"base": body}, {"reference": {"variant": "base"}}, sweep={"precision": "fp32"})
    (check,) = lab.check()
    assert "is the reference" in check.message
    assert 0 < check.errors.relative <= 2.0**-24
    twice(
        lab,
        {"base": {"source": "variant0.c", "extra_flags": "-ffast-math"}},
        {"reference": {"variant": "base"}},
    )
    assert lab.check()[0].status == "wrong"


@pytest.mark.parametrize(
    ("source", "status", "words"),
    [
        (
            "def reference(x):\n    return 1 / 0",
            "crashed",
            "reference.py:2 raised ZeroDivisionError",
        ),
        ("def reference(x):\n    exit(0)", "crashed", "SystemExit"),
        ("def reference(x):\n    while True: pass", "timeout", "reference.py ran for over"),
        ("def reference(x):\n    return {'Y': x}", "crashed", "returned no 'y'"),
        ("def reference(x):\n    return {'y': x[1:]}", "crashed", "the shape [99]"),
        ("def reference(x):\n    return {'y': x + 1j}", "crashed", "real numbers"),
        ("def reference(x):\n    x *= 2\n    return {'y': x}", "ok", ""),
    ],
)
def test_what_a_reference_may_do(lab, source, status, words):
    twice(lab, measure={"timeout": "1 s"})
    lab.source("reference.py", source)
    (check,) = lab.check()
    assert check.status == status
    assert words in check.message


def test_inputs_from_a_file(lab):
    np.save(lab.source("x.npy", ""), np.arange(100))
    arguments = N | {
        "x": {"shape": ["n"], "init": {"file": "x.npy"}},
        "y": {"shape": ["n"], "intent": "out"},
    }
    twice(lab, {"v": f"if (x[99] != 99) abort(); {TWICE}"}, {"arguments": arguments})
    assert lab.check()[0].status == "ok"


def test_ties_on_a_made_up_input_blame_no_one(lab):
    source = f"""{HEADERS}REAL pick(int64_t n, const REAL *x, const REAL *y) {{
        int64_t best = 0;
        for (int64_t i = 0; i < n; i++) if (x[i] >= x[best]) best = i;
        REAL sum = 0;
        for (int64_t i = 0; i < n; i++) sum += y[i];
        return sum + best;
    }}"""
    family = dataclasses.replace(
        FAMILIES["dot"],
        source=lab.source("pick.c", source.replace("pick", "right_pick")),
        answer="y.sum() + x.argmax()",
        variants="right_pick",
        n=5000,
    )
    assert [check.status for _, _, check in judge(lab, family)] == ["ok", "ok"]


def test_scalars_of_inputs_reach_shapes_and_work(lab):
    lab.experiment(
        {
            "kernel": "spmv",
            "sweep": {"n": 50, "row_length": 1, "band": 0},
            "measure": {"repetitions": 1},
        }
    )
    row = lab.run().iloc[0]
    assert row.status == "ok"
    assert row.bytes == 51 * 4 + row.flops / 2 * 12 + 2 * 50 * 8


# The shipped kernels that need only a C compiler. The others are tested with their backends.
AWKWARD = {
    **{name: {"n": [3, 1003]} for name in ("add", "copy", "daxpy", "dot", "scale", "sum", "triad")},
    "gpp": {"reuse": [1, 5], "bands": 3, "rows": 5, "columns": 203},
    "gpt2": {"tokens": [1, 11], "layers": 2, "width": 39, "heads": 3, "precision": "fp32"},
    "gsrb": {"n": [1, 18], "colour": [0, 1]},
    "latency": {"lines": [2, 5001], "walks": 7, "precision": "fp64", "threads": 1},
    "matmul": {"n": [1, 37, 300]},
    "spmv": {"n": [1, 500]},
    "stencil": {"n": [3, 21]},
    "variance": {"n": [3, 1003], "mean": 0},
}
CLINIC = {
    "aliasing": {"n": 37, "maps": 3},
    "dependency_chain": {"rows": 3, "terms": 7},
    "no_fma": {"rows": 3, "centres": 7},
    "excess_traffic": {"n": 1003},
    "division": {"rows": 3, "centres": 7},
    "memory_latency": {"lines": 5001},
    "load_imbalance": {"rows": 5, "longest": 1500},
    "too_small": {"n": [3, 2**14 + 3]},
    "poor_scaling": {"rows": 3, "terms": 101},
    **{name: {"n": 1003} for name in ("not_vectorized", "branch_misses", "false_sharing")},
}


def verdicts(lab):
    return {(check.status, check.message) for check in lab.check()}


@pytest.mark.parametrize("kernel", AWKWARD)
def test_shipped_kernels_at_awkward_sizes(lab, kernel):
    sweep = {"precision": ["fp64", "fp32"], "threads": [1, 2]} | AWKWARD[kernel]
    lab.experiment({"kernel": kernel, "sweep": sweep})
    assert verdicts(lab) == {("ok", "")}


def test_the_clinic_at_awkward_sizes(lab):
    sweep = [{"kernel": kernel, "threads": 2} | sizes for kernel, sizes in CLINIC.items()]
    lab.experiment({"kernel": list(CLINIC), "sweep": sweep})
    assert verdicts(lab) == {("ok", "")}


@pytest.mark.parametrize(
    ("kernel", "variant", "file", "right", "wrong"),
    [
        ("gpt2", "naive", "stages.c", "attend_once(t + 1,", "attend_once(tokens,"),
        ("gpp", "fma", "gpp.c", "d + turned_im[c]", "d - turned_im[c]"),
        ("gsrb", "stride2", "stride2.c", "at <= start + n; at += 2", "at < start + n; at += 2"),
        ("latency", "serial", "serial.c", "step = 0", "step = 1"),
    ],
)
def test_a_bug_in_a_shipped_kernel_shows(lab, kernel, variant, file, right, wrong):
    copy = shutil.copytree(
        SHIPPED / "config/kernels" / kernel, lab.root / "config/kernels" / kernel
    )
    (copy / file).write_text((copy / file).read_text().replace(right, wrong))
    sweep = {"variant": variant, "precision": "fp32"} | AWKWARD[kernel]
    lab.experiment({"kernel": kernel, "sweep": sweep})
    assert lab.check()[-1].status == "wrong"


def with_arrays(x=None, y=None):
    return {
        "arguments": N
        | {"x": {"shape": ["n"]} | (x or {}), "y": {"shape": ["n"], "intent": "out"} | (y or {})}
    }


def test_constant_inputs_do_not_hide_a_wrong_index(lab):
    twice(
        lab,
        {"right": TWICE, "first": "while (n--) y[n] = 2 * x[0];"},
        with_arrays({"init": {"constant": 1}}),
    )
    assert [check.status for check in lab.check()] == ["ok", "wrong"]


def test_an_update_too_small_to_see_checks_nothing(lab):
    twice(
        lab, {"idle": ""}, with_arrays(y={"intent": "inout"}), sweep={"precision": ["fp64", "fp32"]}
    )
    lab.source("reference.py", "def reference(x, y): return y + 1e-9 * x")
    assert [check.status for check in lab.check()] == ["wrong", "unchecked"]


def test_a_crash_on_a_made_up_input_blames_no_one(lab):
    twice(
        lab, {"v": f"if (x[n / 2] == 0) abort(); {TWICE}"}, sweep={"n": 5000, "precision": "fp32"}
    )
    assert lab.check()[0].status == "ok"


def test_a_reference_that_refuses_disturbed_inputs(lab):
    twice(lab, {"wrong": f"{TWICE} y[0] += 1;", "right": TWICE}, sweep={"precision": "fp32"})
    lab.source(
        "reference.py",
        "def reference(x):\n    assert (x == x.astype('f4')).all()\n    return 2 * x",
    )
    assert [check.status for check in lab.check()] == ["wrong", "ok"]


def test_a_narrow_reference_variant_claims_no_error_against_fp64(lab):
    lab.source("a.c", "void twice(long n, float *x, float *y) { while (n--) y[n] = x[n] / 3; }")
    narrow = with_arrays({"type": "fp32"}, {"type": "fp32"}) | {"reference": {"variant": "v"}}
    twice(lab, {"v": {"source": "a.c"}}, narrow)
    row = lab.run().iloc[0]
    assert (row.precision, row.status, np.isnan(row.max_rel_error)) == ("fp32", "ok", True)
    assert "less than fp64" in row.message


def test_uniform_never_reaches_its_upper_end(lab):
    lab.source("a.py", "def twice(n, x, y):\n    assert x.max() < 1\n    y[:] = x + x")
    twice(lab, {"v": {"source": "a.py"}}, sweep={"n": 50_000, "precision": ["fp16", "bf16"]})
    assert [check.status for check in lab.check()] == ["ok", "ok"]


def test_scratch_counts_in_the_working_set_if_it_is_charged(lab):
    arrays = with_arrays()["arguments"] | {"table": {"shape": [10_000], "intent": "scratch"}}
    lab.source("a.py", "def twice(n, x, y, table): y[:] = 2 * x")
    twice(
        lab,
        {"a": {"source": "a.py"}, "b": {"source": "a.py", "bytes": 10**6}},
        {"arguments": arrays},
    )
    assert list(lab.run().working_set_bytes) == [1600, 81_600]


def test_an_ill_conditioned_made_up_input_blames_no_one(lab):
    """With their extremes in two columns, these matrices are nearly singular."""
    family = dataclasses.replace(FAMILIES["elimination"], variants="right_normal_equations", n=43)
    assert [check.status for _, _, check in judge(lab, family)] == ["ok", "ok"]
