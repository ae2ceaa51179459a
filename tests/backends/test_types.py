"""Every element type and order, in every language. A wrong twin shares its right twin's build."""

import sys

import numpy as np
import pytest

from rooflab.core.errors import RooflabError
from tests.backends.test_forms import FAULTS, OUT, assert_only_the_twins_fail, experiment, twins
from tests.support import needs, statuses

PYTHON_FAULTS = "import os\nimport numpy as np\nfault = os.environ['FAULT'].__eq__\n"


def vector(type_name, **more):
    return {"type": type_name, "shape": ["n"]} | more


INTEGERS = {
    "n": {"type": "size_t"},
    "invert": {"type": "bool", "value": True},
    "salt": {"type": "uint64", "value": "2**64 - 3"},
    "a": vector("uint8"),
    "b": vector("int16"),
    "c": vector("uint16"),
    "d": vector("uint32", init={"uniform": [0, "2**32"]}),
    "e": vector("uint64", init={"uniform": ["2**63", "2**64"]}),
    "keep": vector("bool"),
    "order": vector("size_t", init={"uniform": [0, "n"]}),
    "bright": vector("bool", **OUT),
    "mean": vector("uint8", **OUT),
    "hashed": vector("uint64", **OUT),
}
INTEGER_REFERENCE = """invert, salt, a, b, c, d, e, keep, order: {
    "bright": ((a > 127) & keep) ^ invert,
    "mean": (a + a[(order + a) % len(a)]) // 2,
    "hashed": [(int(x) * 3 + salt) % 2**64 for x in e],
    "return": int(e[0]) // 2 + int((b + c + d).sum()) + 2**63}"""


def test_integers_in_c(lab):
    source = f"""{FAULTS}
    #include <stdbool.h>
    #include <stdint.h>
    uint64_t f(size_t n, bool invert, uint64_t salt, const uint8_t *a, const int16_t *b, const uint16_t *c,
               const uint32_t *d, const uint64_t *e, const bool *keep, const size_t *order,
               bool *bright, uint8_t *mean, unsigned long long *hashed) {{
        uint64_t sum = e[0] / 2 + (1ull << 63);
        for (size_t i = 0; i < n; i++) {{
            if (i || !fault("unwritten")) bright[i] = (a[i] > 127 && keep[i]) ^ invert;
            int pair = a[i] + a[(order[i] + a[i]) % n];
            mean[i] = (fault("overflow") ? (uint8_t)pair : pair) / 2;
            hashed[i] = (e[i] * 3 + salt) ^ (fault("last_bit") && i == 7);
            sum += (fault("sign") ? (uint16_t)b[i] : b[i]) + c[i] + (int64_t)d[i];
        }}
        return sum + fault("returned");
    }}"""
    variants = twins("unwritten", "overflow", "last_bit", "sign", "returned")
    experiment(
        lab, "f.c", source, INTEGERS, INTEGER_REFERENCE, variants, {"n": 37}, kernel={"returns": "uint64"}
    )  # fmt: skip
    words = {"unwritten": "bright[0] was never written", "last_bit": "off by 1,"}
    assert_only_the_twins_fail(lab, variants, returned="off by 1,", **words)
    row = lab.measure().set_index("variant").loc["right"]
    assert row.status == "ok" and row["bytes"] == 37 * (1 + 2 + 2 + 4 + 8 + 1 + 8 + 1 + 1 + 8)


def test_integers_in_python(lab):
    source = f"""{PYTHON_FAULTS}
def f(n, invert, salt, a, b, c, d, e, keep, order, bright, mean, hashed):
    assert [x.dtype.name for x in (a, b, keep, order)] == ["uint8", "int16", "bool", "uint64"]
    if fault("reads"):
        bright &= ((a > 127) & keep) ^ invert
    else:
        bright[:] = ((a > 127) & keep) ^ invert
    mean[:] = (a.astype(int) + a[(order + a) % n]) // 2
    hashed[:] = e * 3 + salt + fault("last_bit")
    return int(e[0]) // 2 + int((b.astype(int) + c + d).sum()) + 2**63
"""
    variants = twins("reads", "last_bit")
    experiment(
        lab, "f.py", source, INTEGERS, INTEGER_REFERENCE, variants, {"n": 37}, kernel={"returns": "uint64"}
    )  # fmt: skip
    assert_only_the_twins_fail(lab, variants)


def test_a_byte_that_is_never_written_shows_when_it_equals_the_poison(lab):
    source = f"""{FAULTS}
    void f(long n, unsigned char *y) {{ memset(y, 0x82, n - fault("short")); }}"""
    variants, arguments = twins("short"), {"n": {"type": "int64"}, "y": vector("uint8", **OUT)}
    experiment(lab, "f.c", source, arguments, "n: [0x82] * n", variants)
    assert_only_the_twins_fail(lab, variants, short="y[4]")


COMPLEX = {
    "n": {"type": "int32"},
    "alpha": {"type": "complex", "value": [0.5, -2]},
    "x": vector("complex"),
    "y": vector("complex", intent="inout"),
}
COMPLEX_REFERENCE = 'alpha, x, y: {"y": y + alpha * x, "return": (x.conj() * y).sum()}'
COMPLEX_SOURCES = {
    "f.c": f"""{FAULTS}
    #include <complex.h>
    REAL complex f(int n, REAL complex alpha, const REAL complex *x, REAL complex *y) {{
        REAL complex dot = 0;
        for (int i = 0; i < n; i++) dot += (fault("no_conj") ? x[i] : conj(x[i])) * y[i], y[i] += alpha * x[i];
        return dot;
    }}""",
    "f.cpp": f"""{FAULTS}
    #include <complex>
    template <class T> std::complex<T> f(int n, std::complex<T> alpha, const std::complex<T> *x, std::complex<T> *y) {{
        std::complex<T> dot = 0;
        for (int i = 0; i < n; i++) dot += (fault("no_conj") ? x[i] : conj(x[i])) * y[i], y[i] += alpha * x[i];
        return dot;
    }}""",
    "f.f90": """
    complex(REAL_KIND) function f(n, alpha, x, y)
      integer :: n
      complex(REAL_KIND) :: alpha, x(n), y(n)
      character(9) :: fault
      call get_environment_variable("FAULT", fault)
      f = merge(sum(x * y), dot_product(x, y), fault == "no_conj")
      y = y + alpha * x
    end function""",
    "f.py": f"""{PYTHON_FAULTS}
def f(n, alpha, x, y):
    dot = x @ y if fault("no_conj") else np.vdot(x, y)
    y += alpha * x
    return dot
""",
}


@pytest.mark.parametrize(
    "file", ["f.c", "f.cpp", "f.py", pytest.param("f.f90", marks=needs("gfortran"))]
)
def test_complex_numbers_follow_the_precision(lab, file):
    experiment(
        lab, file, COMPLEX_SOURCES[file], COMPLEX, COMPLEX_REFERENCE, twins("no_conj"), {"n": 300},
        kernel={"returns": "complex"}, sweep={"precision": ["fp64", "fp32"]},
    )  # fmt: skip
    summary = lab.run().set_index(["variant", "precision"])
    assert set(summary.status["right"]) == {"ok"}, summary.message.to_list()
    assert set(summary.status["no_conj"]) == {"wrong"}
    assert summary["bytes"]["right"].to_dict() == {"fp64": 3 * 300 * 16, "fp32": 3 * 300 * 8}
    assert "part of the returned value" in summary.message["no_conj", "fp64"]


def test_a_part_is_judged_by_the_size_of_its_complex_number(lab):
    """A rotation by a right angle leaves a real part of 1e-17 in the reference, and 0 here."""
    source = f"""{PYTHON_FAULTS}
def f(x, y):
    y[:] = x * (1j + 0.01 * fault("askew"))
"""
    variants, arguments = twins("askew"), {"x": vector("fp32"), "y": vector("complex64", **OUT)}
    reference = "x: x * 2.718281828459045 ** (1.5707963267948966j)"
    experiment(
        lab, "f.py", source, arguments, reference, variants, kernel={"tolerance": {"rtol": 1e-6}}
    )
    assert_only_the_twins_fail(lab, variants, askew="the real part of y[")
    assert lab.check()[0].errors.relative < 1e-7


COLUMNS = {
    "m": {"type": "int32"},
    "n": {"type": "int32"},
    "a": {"type": "complex128", "shape": ["m", "n"], "order": "column"},
    "b": {"shape": ["m", "n"], "order": "column", "region": ["1:", ":"]} | OUT,
}
COLUMN_REFERENCE = "a: a.imag.cumsum(axis=0)"
COLUMN_SOURCES = {
    "f.c": f"""{FAULTS}
    void f(int m, int n, const _Complex double *a, double *b) {{
        for (int j = 0; j < n; j++) {{
            double sum = __imag__ a[j * m];
            for (int i = 1; i < m; i++) b[i + j * m] = sum += __imag__ a[i + j * m];
        }}
        b[2 + 3 * m] += fault("inside");
        if (fault("outside")) b[4 * m] = 0;
    }}""",
    "f.f90": """
    subroutine f(m, n, a, b)
      complex(8) :: a(m, n)
      real(8) :: b(m, n)
      character(9) :: fault
      call get_environment_variable("FAULT", fault)
      do i = 2, m
        b(i, :) = sum(aimag(a(:i, :)), 1)
      end do
      if (fault == "inside") b(3, 4) = 9
      if (fault == "outside") b(1, 5) = 0
    end subroutine""",
    "f.py": f"""{PYTHON_FAULTS}
def f(m, n, a, b):
    assert a.flags.f_contiguous and b.flags.f_contiguous
    b[1:] = a.imag.cumsum(axis=0)[1:]
    b[2, 3] += fault("inside")
    if fault("outside"):
        b[0, 4] = 0
""",
}


@pytest.mark.parametrize("file", ["f.c", "f.py", pytest.param("f.f90", marks=needs("gfortran"))])
def test_column_major_arrays_keep_their_indices(lab, file):
    variants = twins("inside", "outside")
    experiment(lab, file, COLUMN_SOURCES[file], COLUMNS, COLUMN_REFERENCE, variants)
    assert_only_the_twins_fail(lab, variants, inside="b[2, 3] is", outside="wrote b[0, 4], outside")
    assert statuses(lab.measure())["right"] == "ok"


@needs("gfortran")
def test_fortran_takes_unsigned_arrays_as_its_integers_of_that_width(lab):
    source = """
    integer(8) function f(n, order, a, odd)
      use iso_c_binding
      integer(c_size_t) :: n, order(n)
      integer(2) :: a(n)
      logical(c_bool) :: odd(n)
      character(9) :: fault
      call get_environment_variable("FAULT", fault)
      odd = btest(a(order + 1), merge(1, 0, fault == "bit"))
      f = n
    end function"""
    arguments = {name: INTEGERS[name] for name in ("n", "order")}
    arguments |= {"a": vector("uint16"), "odd": vector("bool", **OUT)}
    variants = twins("bit") | {"statements": {"call": "odd = btest(a(order + 1), 0); result = n"}}
    reference = "a, order: (a[order] % 2 == 1, len(a))"
    experiment(
        lab,
        "f.f90",
        source,
        arguments,
        reference,
        variants,
        {"n": 40},
        kernel={"returns": "size_t"},
    )
    assert_only_the_twins_fail(lab, variants)


PROGRAM = f"""{PYTHON_FAULTS}
import re, sys
form, alpha, z, out, flags = sys.argv[1:]
alpha = complex(*map(float, re.findall(r"[^(,)]+", alpha)))
if form == "npy":
    z = np.load(z)
else:
    numbers = np.loadtxt(z).ravel() if form == "text" else np.fromfile(z)
    z = numbers.view(complex).reshape((3, 5), order="C" if fault("order") else "F")
result = alpha * z.cumsum(axis=0) + fault("order") * (form == "npy")
if form == "npy":
    np.save(out, result)
    np.save(flags, z.real[0] > 0)
elif form == "text":
    open(out, "w").write(" ".join(f"({{v.real}},{{v.imag}})" for v in result.T.flat))
    open(flags, "w").write(" ".join("FT"[int(v > 0)] for v in z.real[0]))
else:
    result.T.tofile(out)
    (z.real[0] > 0).tofile(flags)
"""


@pytest.mark.parametrize("form", ["", "text", "npy"])
def test_the_files_of_a_program(lab, form):
    matrix = {"type": "complex", "shape": ["m", "n"], "order": "column"}
    arguments = {"alpha": COMPLEX["alpha"], "z": matrix | {"init": "normal"}, "out": matrix | OUT}
    arguments["flags"] = vector("bool", **OUT)
    files = [f"{{{name}{form and ':'}{form}}}" for name in ("z", "out", "flags")]
    variants = twins("order", command=[sys.executable, "p.py", form or "raw", "{alpha}", *files])
    reference = 'alpha, z: {"out": alpha * z.cumsum(axis=0), "flags": z.real[0] > 0}'
    experiment(lab, "p.py", PROGRAM, arguments, reference, variants)
    assert_only_the_twins_fail(lab, variants)


def test_inputs_from_python_and_files_keep_their_indices_and_parts(lab):
    z = np.arange(15).reshape(3, 5) * (1 + 2j)
    np.save(lab.source("z.npy", ""), z)
    lab.source(
        "inputs.py", "def inputs(rng):\n    return {'big': [2**64 - 1, 1, 2, 3, 2**63 + 1]}\n"
    )
    source = """void f(const _Complex float *z, const unsigned long *big, const _Complex double *one, double *y) {
        y[0] = __imag__ z[1], y[1] = big[4] % 10, y[2] = __real__ *one, y[3] = __imag__ *one; }"""
    arguments = {
        "z": {"type": "complex64", "shape": [3, 5], "order": "column", "init": {"file": "z.npy"}},
        "big": vector("uint64"),
        "one": {"type": "complex", "shape": [1], "init": {"constant": 1}},
        "y": {"shape": [4]} | OUT,
    }
    experiment(lab, "f.c", source, arguments, "z, big, one: [z[1, 0].imag, big[4] % 10, one[0].real, one[0].imag]",
               twins(), kernel={"inputs": "inputs.py"})  # fmt: skip
    assert_only_the_twins_fail(lab, twins())


@pytest.mark.parametrize(
    ("argument", "precision", "words"),
    [
        (
            {"type": "uint8", "value": 256},
            "fp64",
            "256 does not fit in uint8, which holds 0 to 255",
        ),
        ({"type": "size_t", "value": -1}, "fp64", "-1 does not fit in size_t"),
        ({"type": "bool", "value": 2}, "fp64", "2 does not fit in bool"),
        (vector("uint32"), "fp64", "an integer array needs an 'init'"),
        (vector("complex"), "fp16", "there is no complex type in fp16"),
        ({"value": [1, 2]}, "fp64", "only for a complex type"),
        ({"value": 1, "order": "column"}, "fp64", "'order' applies only to arrays"),
    ],
)
def test_what_a_type_cannot_do_is_refused(lab, argument, precision, words):
    arguments = {"x": argument, "y": vector("real", **OUT)}
    experiment(lab, "f.c", "", arguments, "x: x", twins(), sweep={"precision": precision})
    with pytest.raises(RooflabError, match=words):
        lab.check()
