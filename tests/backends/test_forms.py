"""Functions with their real signatures. A twin differs in its environment, and so shares a build."""

from pathlib import Path

import pytest

from rooflab.core.errors import RooflabError
from tests.support import TWICE, needs, statuses, twice

EIGEN = Path("/usr/include/eigen3")
needs_eigen = pytest.mark.skipif(not EIGEN.is_dir(), reason="needs libeigen3-dev")
FAULTS = """
#include <stdlib.h>
#include <string.h>
static int fault(const char *name) { return getenv("FAULT") && !strcmp(getenv("FAULT"), name); }
"""
SIZE, MATRIX = {"type": "int64"}, {"shape": ["m", "n"]}
OUT = {"intent": "out"}
SIZES = {"m": SIZE, "n": SIZE}


def experiment(lab, file, text, arguments, reference, variants, parameters=None, **more):
    """`reference` is the source of a lambda. A variant's `fault` goes into its environment."""
    lab.source(file, text)
    names, _, value = reference.partition(":")
    lab.source("reference.py", f"def reference({names}):\n    return {value}\n")
    declared = {}
    for name, variant in variants.items():
        variant = dict(variant)
        declared[name] = {"source": file, "env": {"FAULT": variant.pop("fault", "no")}} | variant
    kernel = {
        "function": "f",
        "parameters": {"m": 3, "n": 5} | (parameters or {}),
        "arguments": arguments,
        "reference": "reference.py",
        "variants": declared,
    } | more.pop("kernel", {})
    sweep = {"flags": "-O1"} | more.pop("sweep", {})
    lab.experiment({"kernel": kernel, "sweep": sweep, "measure": {"repetitions": 1}} | more)


def twins(*faults, **variant):
    return {"right": variant} | {fault: variant | {"fault": fault} for fault in faults}


def assert_only_the_twins_fail(lab, variants, **words):
    checks = dict(zip(variants, lab.check(), strict=True))
    expected = {name: "wrong" if "fault" in each else "ok" for name, each in variants.items()}
    assert {name: check.status for name, check in checks.items()} == expected, checks
    for name, phrase in words.items():
        assert phrase in checks[name].message


@pytest.mark.parametrize("compiler", [pytest.param(c, marks=needs(c)) for c in ("gcc", "clang")])
def test_arrays_rows_and_integers_in_c(lab, compiler):
    source = f"""{FAULTS}
    void elsewhere(void);
    static long f(unsigned char m, size_t n, const double a[m][n], double **b, double (*c)[n], double ***d) {{
        for (size_t i = 0; i < m; i++)
            for (size_t j = 0; j < n; j++) {{
                b[i][j] = a[i][j] + fault("rows");
                c[i][j] = 2 * a[i][j] + fault("array");
                d[0][i][j] = d[1][i][j] = a[i][j];
            }}
        double *first = b[0];
        if (!fault("swap")) b[0] = b[2], b[2] = first;
        return m;
    }}
    int main(void) {{ elsewhere(); return f(0, 0, 0, 0, 0, 0); }}
    """
    arguments = SIZES | {"a": MATRIX, "b": MATRIX | OUT, "c": MATRIX | OUT}
    arguments["d"] = {"shape": [2, "m", "n"]} | OUT
    reference = 'a, m: {"b": a[::-1], "c": 2 * a, "d": [a, a], "return": m}'
    variants = twins(
        "rows", "array", "swap", extra_flags="-Wall -Wextra -Werror", tunables={"rank": 1}
    )
    more = {"kernel": {"returns": "int64"}, "sweep": {"compiler": compiler}}
    experiment(lab, "a.c", source, arguments, reference, variants, **more)
    assert_only_the_twins_fail(lab, variants)


def test_what_does_not_fit_is_refused_when_it_is_known(lab):
    source = """void f(signed char m, int n, double a[][5], double *s) { *s = a[m - 1][n - 1]; }"""
    arguments = SIZES | {"a": MATRIX, "s": {"shape": [1]} | OUT}
    sweep = {"m": [127, 128], "n": [5, 6]}
    experiment(lab, "a.c", source, arguments, "a: a[-1, -1:]", {"v": {}}, sweep=sweep)
    fits, too_wide, too_large, _ = lab.check()
    assert [c.status for c in (fits, too_wide, too_large)] == ["ok", "build_failed", "build_failed"]
    assert "[127, 6], but the function's 'double a[][5]' has an axis of 5" in too_wide.message
    assert "'m' is 128, which does not fit the function's 'signed char m'" in too_large.message


VECTORS = f"""{FAULTS}
#include <array>
#include <span>
#include <vector>
namespace img {{
template <class T, int K>
std::vector<T> f(const std::vector<std::vector<T>> &a, std::span<const T> x, std::vector<T> &y,
                 std::array<T, 3> &z, std::vector<std::vector<T>> &b, T &sum, int more = 0) {{
    for (size_t j = 0; j < x.size() - fault("partial"); j++) y[j] = K * x[j] + more;
    if (fault("overrun")) y.data()[y.size()] = 0;
    if (fault("input")) const_cast<T &>(a[1][1]) = 0;
    if (fault("grown")) y.push_back(0);
    for (size_t i = 0; i < a.size(); i++) z[i] = a[i][0] + fault("array");
    b = a;
    b[2][4] += fault("nested");
    sum = x[0] + fault("reference");
    return {{x.begin(), x.end() - fault("returned")}};
}}
}}
"""


@needs("g++")
def test_standard_containers_in_a_header(lab):
    vector = {"shape": ["n"]}
    arguments = SIZES | {"a": MATRIX, "x": vector, "y": vector | OUT, "z": {"shape": ["m"]} | OUT}
    arguments |= {"b": MATRIX | OUT, "sum": {"shape": [1]} | OUT, "r": vector | OUT}
    reference = 'a, x: {"y": 3 * x, "z": a[:, 0], "b": a, "sum": x[:1], "r": x}'
    faults = ("partial", "overrun", "input", "grown", "array", "nested", "reference", "returned")
    variants = twins(
        *faults, function="img::f<REAL, 3>", extra_flags="-std=c++20 -Wall -Wextra -Werror"
    )
    experiment(lab, "a.h", VECTORS, arguments, reference, variants)
    assert_only_the_twins_fail(
        lab,
        variants,
        partial="y[4] was never written",
        overrun="past the end of y",
        input="changed its input a",
        grown="left y with 6 elements",
        returned="left r with 4 elements",
    )


@needs("g++")
def test_containers_of_other_elements(lab):
    source = f"""{FAULTS}
    #include <complex>
    #include <vector>
    enum class Step : short {{ one = 1 }};
    template <class T>
    std::vector<unsigned char> f(Step step, std::complex<T> by, std::vector<std::complex<T>> &z, const std::vector<unsigned char> &p) {{
        for (auto &each : z) each *= fault("complex") ? std::conj(by) : by;
        std::vector<unsigned char> q(p);
        for (auto &each : q) each += int(step) + fault("bytes");
        return q;
    }}
    """
    pixels = {"type": "uint8", "shape": ["n"]}
    arguments = {"step": SIZE | {"value": 1}, "by": {"type": "complex", "value": [1, 2]}}
    arguments |= {
        "z": {"type": "complex", "shape": ["n"], "intent": "inout"},
        "p": pixels,
        "q": pixels | OUT,
    }
    variants, reference = twins("complex", "bytes"), 'z, p: {"z": z * (1 + 2j), "q": (p + 1) % 256}'
    experiment(lab, "a.cpp", source, arguments, reference, variants)
    assert_only_the_twins_fail(lab, variants)


@needs("g++")
def test_an_overload_that_replaces_and_swaps_its_vectors(lab):
    source = f"""{FAULTS}
    #include <vector>
    void f(std::vector<float> &, std::vector<float> &, std::vector<float> &, std::vector<float> *) {{}}
    void f(std::vector<double> &u, std::vector<double> &v, std::vector<double> &w, std::vector<double> *pk) {{
        auto &k = *pk;
        if (!fault("swap")) u.swap(v);
        w = std::vector<double>(w.rbegin(), w.rend());
        static std::vector<double> kept(k.size());
        for (size_t i = 0; i < k.size(); i++) kept[i] = k[k.size() - 1 - i] + fault("kept");
        k.swap(kept);
    }}
    """
    arguments = {"n": SIZE} | {name: {"shape": ["n"], "intent": "inout"} for name in "uvwk"}
    reference = 'u, v, w, k: {"u": v, "v": u, "w": w[::-1], "k": k[::-1]}'
    variants = twins("swap", "kept")
    experiment(
        lab, "a.cpp", source, arguments, reference, variants, sweep={"cache": ["warm", "cold"]}
    )
    summary = lab.run()
    assert list(summary.status) == ["ok"] * 2 + ["wrong"] * 4, list(summary.message)
    assert (summary.time_s[:2] > 0).all()


@needs("g++")
@needs_eigen
def test_eigen_sees_the_declared_rows_and_columns(lab):
    source = f"""{FAULTS}
    #include <Eigen/Core>
    using namespace Eigen;
    template <class D>
    MatrixXd f(const MatrixXd &a, Ref<const VectorXd> x, const MatrixBase<D> &same, Map<MatrixXd> b, VectorXd &y) {{
        for (int i = 0; i < a.rows(); i++)
            for (int j = 0; j < a.cols(); j++) b(i, j) = a(i, j) + same(i, j) + j * fault("map");
        VectorXd other(x.size());
        for (int j = 0; j < x.size(); j++) other[j] = x[j] + fault("vector");
        y = std::move(other);
        MatrixXd result(a.cols(), a.rows());
        for (int i = 0; i < a.rows(); i++)
            for (int j = 0; j < a.cols(); j++) result(j, i) = a(i, j) + fault("returned");
        return result;
    }}
    """
    arguments = SIZES | {"a": MATRIX, "x": {"shape": ["n"]}, "same": MATRIX, "b": MATRIX | OUT}
    arguments["b"] |= {"order": "column"}  # Eigen's own, so this one is not transposed.
    arguments |= {"y": {"shape": ["n"]} | OUT, "t": {"shape": ["n", "m"]} | OUT}
    reference = 'a, x, same: {"b": a + same, "y": x, "t": a.T}'
    variants = twins("map", "vector", "returned", extra_flags=f"-I{EIGEN} -O0 -march=native")
    experiment(lab, "a.cpp", source, arguments, reference, variants)
    assert_only_the_twins_fail(lab, variants)
    assert statuses(lab.measure())["right"] == "ok"


FORTRAN = """
module tools
  implicit none
  private
  public :: f, fault, scale
  real(8) :: scale = 0
  interface f
    module procedure f8, f4
  end interface
contains
  integer function fault(name)
    character(*) :: name
    character(20) :: value
    call get_environment_variable("FAULT", value)
    fault = merge(1, 0, value == name)
  end function
  function f8(m, a, b, c, unused) result(r)
    integer, intent(in) :: m
    real(8), intent(in) :: a(:, :)
    real(8), intent(out) :: b(size(a, 1), m)
    real(8), allocatable, intent(out) :: c(:, :)
    logical, optional :: unused
    real(8) :: r(m)
    b(:, 1 + fault("partial"):) = 2 * a(:, 1 + fault("partial"):)
    c = a + fault("allocatable")
    r = a(2, :) + fault("returned")
  end function
  real function f4(x)
    real :: x
    f4 = x
  end function
end module
program main
end program
"""


@needs("gfortran")
def test_a_generic_fortran_function_in_a_module(lab):
    arguments = SIZES | {
        "a": MATRIX,
        "b": MATRIX | OUT,
        "c": MATRIX | OUT,
        "r": {"shape": ["m"]} | OUT,
    }
    variants = twins("partial", "allocatable", "returned")
    experiment(lab, "a.f90", FORTRAN, arguments, 'a: {"b": 2 * a, "c": a, "r": a[:, 1]}', variants)
    assert_only_the_twins_fail(lab, variants, partial="never written")


@needs("gfortran")
def test_fixed_form_fortran_outside_a_module(lab):
    source = """\
      DOUBLE PRECISION FUNCTION F(HOW, M, N, A, B)
      CHARACTER HOW, FAULT
      DOUBLE PRECISION A(N, *), B(:, :)
      CALL GETENV('FAULT', FAULT)
      B = A(:, :M)
      F = A(2, 3)
      IF (HOW .NE. 'N' .OR. FAULT .EQ. 'y') F = 0
      END
"""
    arguments = {"how": {"type": "int32", "value": 78}} | SIZES | {"a": MATRIX, "b": MATRIX | OUT}
    variants = twins("yes!")
    reference = 'a: {"b": a, "return": a[2, 1]}'
    experiment(lab, "a.f", source, arguments, reference, variants, kernel={"returns": "real"})
    assert_only_the_twins_fail(lab, variants)


@needs("gfortran")
def test_fortran_with_an_automatic_result_a_descriptor_or_a_submodule(lab):
    source = """
    function outside(x) result(y)
      real(8) :: x(:), y(size(x))
      y = 2 * x
    end function
    subroutine bound(n, x, y) bind(C)
      integer(8), value :: n
      real(8) :: x(:), y(:)
      y = 2 * x
    end subroutine
    module m
      interface
        module subroutine inside(x, y)
          real(8) :: x(:), y(:)
        end subroutine
      end interface
    end module
    submodule(m) s
    contains
      module procedure inside
        y = 2 * x
      end procedure
    end submodule
    """
    lab.source("a.f90", source)
    twice(
        lab,
        {name: {"source": "a.f90", "function": name} for name in ("outside", "bound", "inside")},
    )
    assert [(check.status, check.message) for check in lab.check()] == [("ok", "")] * 3


def test_statements_may_not_pass_an_array_of_another_type(lab):
    lab.source("a.c", "void twice(int n, const float *x, float *y) {}")
    twice(lab, {"v": {"source": "a.c", "call": "twice(n, x, y)"}})
    (check,) = lab.check()
    assert (check.status, "incompatible" in check.message) == ("build_failed", True)


STATEMENTS = {
    "a.c": (
        f"""{FAULTS}
        typedef struct {{ double *data; int size; }} Tensor;
        double *target;
        static double *plan(double factor) {{ double *p = malloc(8); *p = factor + fault("yes!"); return p; }}
        double scale(const Tensor *t, double by) {{
            for (int i = 0; i < t->size; i++) target[i] = by * t->data[i];
            return *target;
        }}""",
        {"setup": "plan(2 + 0 * n)", "call": "Tensor t = {x, n}; target = y; scale(&t, *state)", "teardown": "free"},
    ),
    "a.cpp": (
        f"""{FAULTS}
        #include <vector>
        struct Scaler {{
            double by;
            double apply(const std::vector<double> &x, double *y) {{
                for (size_t i = 0; i < x.size(); i++) y[i] = by * x[i] + fault("yes!");
                return *y;
            }}
        }};""",
        {"setup": "Scaler{2}", "call": "return state.apply(x, y);", "forms": {"x": "std::vector<REAL>"}},
    ),
    "a.f90": (
        FORTRAN,
        {"setup": "scale = 2 + fault('yes!')", "call": "y = scale * x; result = y(1)", "teardown": "scale = 0"},
    ),
}  # fmt: skip


@needs("g++", "gfortran")
@pytest.mark.parametrize("file", STATEMENTS)
def test_statements_reach_structs_globals_and_methods(lab, file):
    source, variant = STATEMENTS[file]
    arguments = {"n": SIZE, "x": {"shape": ["n"]}, "y": {"shape": ["n"]} | OUT}
    variants, reference = twins("yes!", **variant), 'x: {"y": 2 * x, "return": 2 * x[0]}'
    experiment(lab, file, source, arguments, reference, variants, kernel={"returns": "real"})
    assert_only_the_twins_fail(lab, variants)


def test_a_plain_signature_is_not_parsed(lab, monkeypatch):
    monkeypatch.setattr("rooflab.toolchain.c_signatures.ParsedSource", None)
    twice(lab)
    assert [check.status for check in lab.check()] == ["ok"]


@needs("g++")
def test_overloads_that_fit_equally_well_are_not_guessed_between(lab):
    lab.source(
        "a.cpp",
        "void twice(int n, double *x, double *y) {}\nvoid twice(short n, double *x, double *y) {}",
    )
    twice(lab, {"v": {"source": "a.cpp"}})
    (check,) = lab.check()
    assert check.status == "build_failed"
    assert (
        "fit both void twice(int n, double *x, double *y) and void twice(short n" in check.message
    )


def test_a_setup_function_is_adapted_too(lab):
    source = """
    static double two = 2;
    double *prepare(int n, double *x, double *y) { return &two; }
    void release(double *factor) {}
    void twice(const double *factor, short n, double *x, double *y) { while (n--) y[n] = *factor * x[n]; }
    """
    lab.source("a.c", source)
    twice(lab, {"v": {"source": "a.c", "setup": "prepare", "teardown": "release"}})
    assert [(check.status, check.message) for check in lab.check()] == [("ok", "")]


def test_a_header_declares_what_another_file_defines(lab):
    lab.source("a.h", "void twice(int n, const double *x, double *y);")
    lab.source(
        "a.c",
        f'#include <stdint.h>\n#include "a.h"\nvoid twice(int n, const double *x, double *y) {{ {TWICE} }}',
    )
    twice(
        lab,
        {
            "v": {"source": ["a.h", "a.c"]},
            "c": {"source": ["a.h", "a.c"], "call": "twice(n, x, y)"},
        },
    )
    assert [(check.status, check.message) for check in lab.check()] == [("ok", "")] * 2


@pytest.mark.parametrize(
    ("variant", "words"),
    [
        ({"function": "twice(n, x, y)"}, "write statements with 'call:'"),
        ({"forms": {"x": "double **"}}, "only to a variant with a 'call'"),
        ({"call": "f()", "forms": {"z": "double **"}}, "no array 'z'"),
    ],
)
def test_keys_that_cannot_work_are_refused(lab, variant, words):
    twice(lab, {"v": variant})
    with pytest.raises(RooflabError, match=words):
        lab.check()
