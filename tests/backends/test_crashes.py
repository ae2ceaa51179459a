from tests.support import c_source, twice

CRASHES = {
    "library": "puts((char *)(intptr_t)x[n - 1] + 8); y[0] = 0;",
    "assertion": "if (n > 5)\n  abort();\ny[0] = 0;",
}


def test_a_crash_names_its_line(lab):
    deep = "static int deep(volatile int d) {\n  volatile char pad[999] = {d};\n  return deep(d + 1) + pad[0]; }"
    lab.source("deep.c", c_source("y[0] = deep(0);", deep))
    lab.source("f.py", "import ctypes\n\ndef twice(n, x, y):\n    ctypes.memset(8, 0, 8)\n")
    twice(lab, CRASHES | {"stack": {"source": "deep.c"}, "python": {"source": "f.py"}})
    summary = lab.run().set_index("variant")
    assert set(summary.status) == {"crashed"}
    assert (
        "in a library function that was called at variant0.c:6, in twice" in summary.message.library
    )
    assert "SIGABRT" in summary.message.assertion and "variant1.c:7" in summary.message.assertion
    assert "at deep.c:" in summary.message["stack"]
    assert "at f.py:4, in twice: ctypes.memset(8, 0, 8)" in summary.message.python
    assert not summary.message.str.contains("rooflab:|address").any()
