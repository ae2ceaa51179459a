"""Inputs that are valid for factorisations, searches, gathers and sparse kernels."""

import gzip

import numpy as np
import pytest

from rooflab.core.errors import RooflabError
from rooflab.engine.inputs import make_inputs, with_structure
from rooflab.engine.plan import Plan
from rooflab.pipeline import steps
from rooflab.pipeline.handover import handed_over
from tests.backends.test_forms import FAULTS, OUT, experiment, twins
from tests.support import statuses

N = {"n": {"type": "int32"}}
# Any call on an input without its structure, in the check or in the timer, ends the process.
FACTORISATIONS = f"""{FAULTS}
#include <math.h>
void cholesky(int n, REAL a[n][n]) {{
    for (int i = 0; i < n; i++) for (int j = 0; j < i; j++) if (a[i][j] != a[j][i]) abort();
    for (int i = 0, skip = fault("short"); i < n; i++)
        for (int j = 0; j < n; j++) {{
            for (int k = skip; k < j; k++) a[i][j] -= a[i][k] * a[j][k];
            if (i == j && a[i][i] <= 0) abort();
            a[i][j] = j > i ? 0 : i == j ? sqrt(a[i][i]) : a[i][j] / a[j][j];
        }}
}}
void lu(int n, REAL a[n][n]) {{
    for (int i = 0; i < n; i++) {{
        double others = 0;
        for (int j = 0; j < n; j++) others += (i != j) * fabs(a[i][j]);
        if (others >= a[i][i]) abort();
    }}
    for (int k = 0, end = n - fault("short"); k < n; k++)
        for (int i = k + 1; i < n; i++) {{
            a[i][k] /= a[k][k];
            for (int j = k + 1; j < end; j++) a[i][j] -= a[i][k] * a[k][j];
        }}
}}"""
REFERENCES = {
    "cholesky": "import numpy\ndef reference(a):\n    return numpy.linalg.cholesky(a)\n",
    "lu": """
def reference(a):
    for k in range(len(a)):
        a[k + 1 :, k] /= a[k, k]
        a[k + 1 :, k + 1 :] -= a[k + 1 :, k, None] * a[k, k + 1 :]
    return a
""",
}


@pytest.mark.parametrize(("function", "init"), [("cholesky", "spd"), ("lu", "diagonally_dominant")])
def test_a_factorisation(lab, function, init):
    arguments = N | {"a": {"shape": ["n", "n"], "intent": "inout", "init": init}}
    variants = twins("short", function=function)
    experiment(
        lab,
        "f.c",
        FACTORISATIONS,
        arguments,
        ": 0",
        variants,
        {"n": 40},
        sweep={"precision": "fp32"},
    )
    lab.source("reference.py", REFERENCES[function])
    assert statuses(lab.run()) == {"right": "ok", "short": "wrong"}


def test_a_binary_search_and_a_gather(lab):
    source = f"""{FAULTS}
    void f(int n, const int *table, const int *keys, const int *order, int *found, int *seen) {{
        memset(seen, 0, n * sizeof *seen);
        for (int i = 0; i < n; i++) if (seen[order[i] - 1]++ || (i && table[i - 1] > table[i])) abort();
        for (int i = 0, ties = fault("ties"), scatter = fault("scatter"); i < n; i++) {{
            int low = 0, high = n, key = keys[scatter ? i : order[i] - 1];
            while (low < high) {{
                int middle = (low + high) / 2;
                if (table[middle] < key + ties) low = middle + 1; else high = middle;
            }}
            found[scatter ? order[i] - 1 : i] = low;
        }}
    }}"""
    array = {"type": "int32", "shape": ["n"]}
    arguments = N | {
        "table": array | {"init": {"sorted": [0, "4 * n"]}},
        "keys": array | {"init": {"uniform": [0, "4 * n"]}},
        "order": array | {"init": {"permutation": 1}},
        "found": array | OUT,
        "seen": array | {"intent": "scratch"},
    }
    reference = "table, keys, order: table.searchsorted(keys[order - 1])"
    experiment(lab, "f.c", source, arguments, reference, twins("ties", "scatter"), {"n": 200})
    assert statuses(lab.run()) == {"right": "ok", "ties": "wrong", "scatter": "wrong"}


def inputs_of(lab, arguments, parameters=None, **sweep):
    arguments = arguments | {"y": {"shape": [1]} | OUT}
    experiment(lab, "f.c", "", arguments, ": 0", twins(), parameters, sweep=sweep)
    steps.plan(lab.workspace, "e", frozen=False)
    plan = handed_over(lab.workspace, "e", "plan", Plan)
    return [make_inputs(plan, point, seed) for seed, point in enumerate(plan.points)]


def test_structures_hold_in_every_size_and_type_and_after_noise(lab):
    square = {"shape": [2, "n", "n"]}
    arguments = {
        "real": square | {"init": "spd", "order": "column"},
        "hermitian": square | {"init": "spd", "type": "complex64"},
        "dominant": square | {"init": "diagonally_dominant"},
        "rising": square | {"init": "sorted"},
        "shuffled": square | {"init": "permutation", "type": "uint8"},
    }
    rng = np.random.default_rng(0)
    for inputs in inputs_of(lab, arguments, n=[1, 2, 7, 100], precision=["fp64", "bf16"]):
        declared = {name: each.astype(float) for name, each in inputs.arrays.items()}
        noisy = {
            name: each * rng.uniform(0.98, 1.02, each.shape) for name, each in declared.items()
        }
        n = inputs.scope["n"]
        assert (np.sort(declared["shuffled"]) == np.arange(n)).all()
        for arrays in (declared, with_structure(inputs.structures, inputs.layout, declared, noisy)):
            for matrix in (arrays["real"], arrays["hermitian"] @ [1, 1j]):
                assert (matrix == matrix.conj().swapaxes(1, 2)).all()
                assert np.linalg.eigvalsh(matrix).min() > 1 and np.linalg.cond(matrix).max() < 10
            sizes = np.abs(arrays["dominant"])
            assert (2 * sizes.diagonal(0, 1, 2) > np.maximum(sizes.sum(1), sizes.sum(2))).all()
            assert (np.diff(arrays["rising"]) >= 0).all()


SYMMETRIC = """%%MatrixMarket matrix coordinate real symmetric
%-------------------------------------------------------------------------------
% kind: structural problem
%-------------------------------------------------------------------------------
4 4 5
1 1 4.5
4 1 -1e-1
2 1 .25
2 2 3
4 4 2
"""
DENSE = [[4.5, 0.25, 0, -0.1], [0.25, 3, 0, 0], [0, 0, 0, 0], [-0.1, 0, 0, 2]]
PATTERN = "%%MatrixMarket matrix coordinate pattern general\r\n2 3 3\r\n2 3\r\n1 2\r\n2 1\r\n"


def part(name, shape="nnz", file="{matrix}.mtx", **more):
    kind = "real" if name == "values" else "int32"
    return {"type": kind, "shape": [shape], "init": {"file": file, "part": name} | more}


def test_spmv_over_several_files(lab):
    source = f"""{FAULTS}
    void f(int rows, const int *start, const int *index, const REAL *values, const REAL *x, REAL *y) {{
        for (int i = 0; i < rows; i++) {{
            y[i] = 0;
            for (int k = start[i] + fault("first"); k < start[i + 1]; k++) y[i] += values[k] * x[index[k]];
        }}
    }}"""
    lab.source("stiff.mtx", SYMMETRIC)
    graph = lab.source("graph.mtx", PATTERN)
    arguments = {
        "rows": {"type": "int32"},
        "start": part("row_offsets", "rows + 1"),
        "index": part("columns"),
        "values": part("values"),
        "x": {"shape": ["columns"]},
        "y": {"shape": ["rows"]} | OUT,
    }
    reference = (
        "rows, start, index, values, x: "
        "[values[a:b] @ x[index[a:b]] for a, b in zip(start, start[1 : rows + 1])]"
    )
    experiment(
        lab, "f.c", source, arguments, reference, twins("first"), {"matrix": "stiff"},
        kernel={"flops": "2 * nnz"}, sweep={"matrix": ["stiff", "graph"]},
    )  # fmt: skip
    summary = lab.run().set_index(["variant", "matrix"])
    assert set(summary.status["right"]) == {"ok"} and set(summary.status["first"]) == {"wrong"}
    assert summary.flops["right"].to_dict() == {"stiff": 14, "graph": 6}

    before = lab.records("checks")
    graph.write_text(PATTERN.replace("1 2", "1 3"))
    lab.check()
    assert len(lab.records("checks").keys() - before.keys()) == 2


def test_the_parts_of_a_matrix(lab):
    as_typed = SYMMETRIC.replace("-1e-1", "-1D-1").replace("4.5", "+0.45E+1").rstrip() + " "
    lab.source("a.mtx.gz", "").write_bytes(gzip.compress(as_typed.encode("utf-8-sig")))
    lab.source("b.mtx", "%%MatrixMarket matrix array complex general\n2 1\n1 2\n3 -4\n")
    arguments = {
        "dense": {"shape": ["rows", "columns"], "init": {"file": "a.mtx.gz"}},
        "start": part("row_offsets", "rows + 1", "a.mtx.gz", base=1),
        "row": part("rows", file="a.mtx.gz"),
        "column": part("columns", file="a.mtx.gz"),
        "b": {"type": "complex", "shape": ["b_rows"], "init": {"file": "b.mtx"}},
    }
    (inputs,) = inputs_of(lab, arguments)
    assert {name: each.tolist() for name, each in inputs.arrays.items()} == {
        "dense": DENSE,
        "start": [1, 4, 6, 6, 8],
        "row": [0, 0, 0, 1, 1, 3, 3],
        "column": [0, 1, 3, 0, 1, 0, 3],
        "b": [[1, 2], [3, -4]],
    }


HEADER = "%%MatrixMarket matrix coordinate real general\n"


@pytest.mark.parametrize(
    ("argument", "text", "words"),
    [
        ({"shape": [2, 3], "init": "spd"}, "", "needs a floating-point type and a square shape"),
        ({"shape": [300], "init": "permutation", "type": "uint8"}, "", "cannot hold a permutation"),
        ({"shape": [3], "init": {"sorted": [1, 0]}}, "", "with low < high"),
        ({"shape": [3], "init": {"constant": 1, "sorted": [0, 1]}}, "", "cannot be used with"),
        (part("values", file="{name}.mtx"), "", "no parameter 'name'"),
        (part("values", file="{n}.mtx"), "", r"5\.mtx as Matrix Market: there is no such file"),
        (part("values", 3, "a.mtx"), SYMMETRIC, r"shape \[7\].*Declare 'shape: \[nnz\]'"),
        (part("values", file="a.mtx"), SYMMETRIC.replace("4.5", "4,5"), "line 6 must have 3"),
        (part("values", file="a.mtx"), SYMMETRIC.replace("real", "integer"), "line 6 must have"),
        (part("values", file="a.mtx"), SYMMETRIC.replace("2 2 3", "1 2 3"), "mirror image"),
        (part("values", file="a.mtx"), "1 2 3\n", "as Matrix Market"),
        (part("values", file="a.mtx"), HEADER + "2 2 2\n1 1 1\n", "as Matrix Market"),
        (part("values", file="a.mtx"), HEADER + "2 2 1\n3 1 1\n", "as Matrix Market"),
        (part("values", file="a.mtx"), HEADER + f"{10**13} 2 1\n1 1 1\n", "this machine's memory"),
        ({"shape": [3], "init": {"file": "a.mtx"}}, HEADER + f"9 {10**12} 1\n1 1 1\n", "has shape"),
    ],
)
def test_bad_input_names_its_cause(lab, argument, text, words):
    lab.source("a.mtx", text)
    with pytest.raises(RooflabError, match=rf"e\.yaml:\d+.*{words}"):
        inputs_of(lab, {"a": argument})
