import pytest
import yaml

from rooflab.core.errors import RooflabError
from rooflab.drafting import compiled
from rooflab.drafting.draft import listed
from rooflab.drafting.experiment import add_experiment
from rooflab.drafting.sources import Needs
from tests.support import needs

C = """
#define N 40
double log(double);
void product(int m, int n, int k, float alpha, const float *a, float *b, float *c, int ldc) {
    for (int i = 0; i < m; i++)
        for (int j = 0; j < n; j++) {
            float *row = b + j * k, sum = 0;
            const float *line = a + i * k;
            for (int l = 0; l < k; l++) sum += line[l] * b[j * k + l];
            c[i * ldc + j] += alpha * sum;
        }
}
void smooth(int steps, int n, double u[N][N + 2], double v[n][n], double w[n], double *total) {
    for (int t = 0; t < steps; t++)
        for (int i = 1; i < n - 1; i++)
            for (int j = 0; j < n; j++) v[i][j] = u[i - 1][0] + u[i + 1][0];
    for (int i = 0; i < n; i++) w[i] = 0, *total = 0;
}
void gather(long in, int taps, const int *index, const double *table, const double *x, double *y) {
    for (long i = 0; i < in; i++) {
        int row = index[i];
        y[i] = table[row * taps + taps - 1];
        for (int j = 0; j < taps; j++) y[i] += x[i + j];
    }
}
void solve(int n, double l[n][n], double *r, const int *start, double *x) {
    for (int i = 0; i < n; i++) {
        for (int k = start[i]; k < start[i + 1]; k++) x[i] -= log(x[k]);
        x[i] /= l[i][i] * __builtin_sqrt(r[i * n + i]);
    }
}
struct grid;
void blind(double *x) { x[(int)x[0]] = 1; }
double opaque(struct grid *g, int n) { return 0; }
"""


@pytest.fixture(scope="module")
def guessed(tmp_path_factory):
    (file := tmp_path_factory.mktemp("add") / "a.c").write_text(C)
    return lambda name: compiled.guess(Needs(file, []).signatures(name)[0], False, False).text()


def kernel_of(text):
    kernel = yaml.safe_load(text)["kernel"]
    arrays = {
        n: (a["shape"], a.get("intent", "in"))
        for n, a in kernel["arguments"].items()
        if "shape" in a
    }
    return kernel, arrays


def test_shapes_follow_the_indices_and_intents_the_writes(guessed):
    kernel, arrays = kernel_of(guessed("product"))
    assert arrays["a"] == (["m", "k"], "in")
    assert arrays["b"][0] == ["n", "k"]
    assert arrays["c"] == (["m", "ldc"], "inout")
    assert kernel["arguments"]["alpha"] == {"type": "fp32", "value": 0.5}

    kernel, arrays = kernel_of(text := guessed("smooth"))
    assert kernel["parameters"] == {"steps": 10, "n": 40}
    assert arrays["u"] == (["n", 42], "in")
    assert arrays["v"] == (["n", "n"], "inout")  # Its first and last rows are not written.
    assert arrays["w"] == (["n"], "out")
    assert arrays["total"][0] == [1]
    assert next(line for line in text.splitlines() if " w: " in line).endswith("# guess: intent")

    kernel, arrays = kernel_of(guessed("gather"))
    assert arrays["x"] == (["in_ + taps - 1"], "in")
    assert arrays["y"] == (["in_"], "out")
    assert kernel["arguments"]["index"]["init"] == {"uniform": [0, "n"]}
    assert arrays["table"] == (["n", "taps"], "in")


def test_inputs_suit_what_the_body_does_with_them(guessed):
    arguments = kernel_of(guessed("solve"))[0]["arguments"]
    inits = [arguments[name].get("init") for name in ("l", "r", "start", "x")]
    assert inits == ["diagonally_dominant", "spd", {"sorted": [0, "n"]}, {"uniform": [0.5, 1]}]


def test_it_names_the_line_that_it_cannot_guess(lab):
    lab.write("a.c", C)
    done = lab.rooflab("add", "a.c", "opaque")
    lines = (lab.root / "config/experiments/opaque.yaml").read_text().splitlines()
    (number,) = (i for i, line in enumerate(lines, 1) if "call: " in line)
    assert f"Fill in config/experiments/opaque.yaml:{number}: make struct grid *g" in done.stdout


def add(lab, file, function, name=None):
    added = add_experiment(lab.workspace, str(lab.root / file), function, name, "")
    assert not added.fault
    return yaml.safe_load(added.path.read_text())["kernel"]


def assert_right(lab, name, reference):
    path = lab.root / f"config/experiments/{name}.yaml"
    path.write_text(path.read_text().replace("# reference:", "reference:"))
    lab.source("reference.py", f"def reference{reference}")
    assert [(check.status, check.message) for check in lab.check(name)] == [("ok", "")]


def test_it_finds_headers_and_other_files_and_overwrites_nothing(lab):
    lab.write("code/LICENSE", "")
    lab.write("code/include/two.h", "double two(double);")
    lab.write("code/lib/two.c", "double two(double x) { return 2 * x; }")
    body = "for (int i = 0; i < n; i++) y[i] = two(x[i]);"
    source = f"#include <two.h>\ntypedef double REAL;\nstatic void f(int n, REAL *x, REAL *y) {{ {body} }}"
    lab.write("code/src/a.c", source)
    config = lab.write("config/config.yaml", "probe: false  # why\nexperiments: [e]  # mine\n")
    variant = add(lab, "code/src/a.c", "f")["variants"]["original"]
    assert variant["source"] == ["../../code/src/a.c", "../../code/lib/two.c"]
    assert variant["extra_flags"] == "-I../../code/include -UREAL"
    assert config.read_text() == "probe: false  # why\nexperiments: [e, f]  # mine\n"
    assert_right(lab, "f", "(x): return 2 * x")
    with pytest.raises(RooflabError, match=r"already\. Choose another name with --name"):
        add(lab, "code/src/a.c", "f")
    with pytest.raises(RooflabError, match="Did you mean 'f'"):
        add(lab, "code/src/a.c", "ff")


def test_the_fields_of_a_struct_become_arguments(lab):
    source = """typedef struct { int rows, cols; double *data; } Matrix;
    double corner(const Matrix *a, Matrix b, double **c) {
        for (int i = 0; i < a->rows; i++)
            for (int j = 0; j < a->cols; j++) c[i][j] = b.data[i * b.cols + j] = a->data[i * a->cols + j];
        return a->data[0];
    }"""
    lab.write("a.c", source)
    kernel = add(lab, "a.c", "corner")
    assert kernel["arguments"]["a_data"] == {"type": "fp64", "shape": ["a_rows", "a_cols"]}
    assert_right(
        lab, "corner", "(a_data): return {'b_data': a_data, 'c': a_data, 'return': a_data[0, 0]}"
    )


@needs("g++")
def test_a_template_that_returns_a_vector(lab):
    source = """#include <vector>
    namespace la { template <class T> std::vector<T> sums(const std::vector<std::vector<T>> &a) {
        std::vector<T> found(a.size());
        for (unsigned i = 0; i < a.size(); i++) for (T x : a[i]) found[i] += x;
        return found;
    } }"""
    lab.write("library.hpp", "struct Other { void sums(int); };")
    lab.write("code/a.hpp", f'#include "../library.hpp"\n{source}')
    assert add(lab, "code/a.hpp", "sums")["variants"]["original"]["function"] == "la::sums"
    assert_right(lab, "sums", "(a): return a.sum(axis=1)")


@needs("gfortran")
def test_fortran_with_a_module_in_another_file(lab):
    lab.write("code/LICENSE", "")
    lab.write("code/kinds.f90", "module kinds\ninteger, parameter :: dp = 8\nend module")
    source = """subroutine sums(m, n, a, y, info)
      use kinds
      real(dp) :: a(m, n), y(0:m - 1)
      y = sum(a, 2)
      info = 0
    end"""
    lab.write("code/a.f90", source)
    arguments = add(lab, "code/a.f90", "sums")["arguments"]
    assert [each.get("intent") for each in arguments.values()] == [None, None, None, "out", "out"]
    assert arguments["a"] == {"type": "fp64", "shape": ["m", "n"], "order": "column"}
    assert_right(lab, "sums", "(a): return {'y': a.sum(axis=1), 'info': [0]}")


def test_python_is_tried_on_small_arrays(lab):
    source = """
def step(n, A, x, y, z, alpha):
    y[:] = A @ x
    z += alpha
    return x[:n].sum()
def differences(x):
    return x[1:] - x[:-1]
"""
    lab.write("a.py", source)
    add(lab, "a.py", "step")
    assert_right(lab, "step", "(A, x, z): return {'y': A @ x, 'z': z + 0.5, 'return': x.sum()}")
    result = add(lab, "a.py", "differences")["arguments"]["result"]
    assert result == {"shape": ["n - 1"], "intent": "out"}


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ("", "experiments: [f]\n"),
        ("probe: no # ü", "probe: no # ü\nexperiments: [f]\n"),
        ("experiments: []  # none\n", "experiments: [f]  # none\n"),
        ("experiments:\nprobe: no\n", "experiments: [f]\nprobe: no\n"),
        ("\ufeff# ü\nexperiments: a # one\n", "\ufeff# ü\nexperiments: [a, f] # one\n"),
        ("experiments: [\n  a, # x\n  b,\n]\n", "experiments: [\n  a, # x\n  b, f,\n]\n"),
        ("experiments:\r\n  - a  # x\r\n  # - b\r\nprobe: no\r\n", "experiments:\r\n  - a  # x\r\n  - f\r\n  # - b\r\nprobe: no\r\n"),
        ("experiments:\n- a", "experiments:\n- a\n- f"),
        ("{probe: no}", None),
    ],
)  # fmt: skip
def test_listing_keeps_the_config_as_it_was(tmp_path, before, after):
    (config := tmp_path / "config.yaml").write_bytes(before.encode())
    assert listed(config, "f") == (after and after.encode())
