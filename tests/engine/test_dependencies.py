"""Nobody lists dependencies, and still no old result is served after one of them has changed."""

import os
import platform
import shutil
import socket
import subprocess
import sys
import tempfile
from unittest import mock

from rooflab.backends import builds, dependencies
from rooflab.backends.runtime import SOURCES
from rooflab.backends.tracing import Trace
from tests.backends.test_commands import TIME, commands, shell
from tests.engine.test_reuse import is_current, redone
from tests.lab import Lab
from tests.support import c_source, needs, statuses, twice

PYTHON = [sys.executable, "-S"]


def timed(lab, variants, **more):
    """Each variant prints its own time, so the result tells which content it ran on."""
    declared = {k: {"command": v} if isinstance(v, list) else v for k, v in variants.items()}
    commands(lab, {name: each | {"metrics": TIME} for name, each in declared.items()}, **more)


def times(lab):
    summary = lab.run()
    assert is_current(lab)
    return dict(zip(summary.variant, summary.time_s, strict=True))


def cc(lab, name, source, *options):
    path = lab.source(f"{name}.c", source)
    subprocess.run(["cc", path.name, "-o", name, *options], cwd=path.parent, check=True)


def test_files_that_a_command_reaches(lab):
    reader = (
        'int main() { int n; fscanf(fopen("static.txt", "r"), "%d", &n); printf("took %d", n); }'
    )
    cc(lab, "static", f"#include <stdio.h>\n{reader}", "-static")
    folder = lab.source("outer.sh", "sh inner.sh").parent
    lab.source("main.py", "import helper; print('took', helper.W)")
    lab.source("v1/n", "took 1")
    lab.source("v2/n", "took 2")

    def write(n):
        lab.source("inner.sh", f"echo took {n}")
        lab.source("helper.py", f"W = {n}" + " " * n)  # Python trusts a .pyc of the same size.
        for name in ("in.txt", os.fsdecode(b"odd \xff\n|%.dat"), "both.txt"):
            lab.source(name, f"took {n}")
        lab.source("static.txt", str(n))
        (folder / "current").unlink(missing_ok=True)
        (folder / "current").symlink_to(f"v{n}")
        for name in ("many/more", "override"):
            lab.source(name, "took 2") if n == 2 else (folder / name).unlink(missing_ok=True)

    lab.source("many/one", "")
    variants = {
        "script": ["sh", "outer.sh"],
        "module": [*PYTHON, "main.py"],
        "data": ["cat", "in.txt"],
        "odd name": shell("cat odd*"),
        "opened for writing too": shell("cat <> both.txt"),
        "static": ["./static"],
        "missing": shell("cat override || echo took 1"),
        "listed": shell("set -- many/*; echo took $#"),
        "resolved link": shell('cat "$(readlink -f current)/n"'),
        "entered link": shell("cd current; cat n"),
    }
    timed(lab, variants | {"untouched": ["echo", "took 5"]})
    write(1)
    assert times(lab) == dict.fromkeys(variants, 1) | {"untouched": 5}
    write(2)
    assert not is_current(lab)
    assert times(lab) == dict.fromkeys(variants, 2) | {"untouched": 5}
    assert len(records := lab.records()) == 2 * len(variants) + 1
    write(1)
    assert times(lab) == dict.fromkeys(variants, 1) | {"untouched": 5}
    assert lab.records() == records


@needs("make", "awk")
def test_variables_however_they_are_read(lab, monkeypatch):
    source = '#include <stdio.h>\n#include <stdlib.h>\nint main() { char *n = getenv("AMOUNT"); printf("took %s", n ? n : "1"); }'
    cc(lab, "dynamic", source)
    cc(lab, "static", source, "-static")
    lab.source("run.sh", "echo took ${AMOUNT:-1}")
    lab.source("Makefile", "AMOUNT ?= 1\nall:\n\t@echo took $(AMOUNT)")
    variants = {
        "getenv": ["./dynamic"],
        "static": ["./static"],
        "script": ["bash", "run.sh"],
        "words": shell("echo took ${AMOUNT:-1}"),
        "indirect": shell("name=AMOUNT; eval echo took \\${$name:-1}"),
        "make": ["make"],
        "awk": ["awk", 'BEGIN {{ print "took", ENVIRON["AMOUNT"] ? ENVIRON["AMOUNT"] : 1 }}'],
        "python": [*PYTHON, "-I", "-c", "import os; print('took', os.getenv('amount'.upper(), 1))"],
    }
    timed(lab, variants)
    assert times(lab) == dict.fromkeys(variants, 1)
    monkeypatch.setenv("AMOUNT", "2.71828")
    assert not is_current(lab)
    assert times(lab) == dict.fromkeys(variants, 2.71828)
    assert not any(b"2.71828" in each for each in lab.records("dependencies").values())

    for name in ("SLURM_JOB_ID", "SSH_CONNECTION", "SHLVL", "OLDPWD", "MAKELEVEL"):
        monkeypatch.setenv(name, "7")
    monkeypatch.setenv("PATH", f"{lab.root}/empty:{os.environ['PATH']}")
    assert is_current(lab)
    monkeypatch.setenv("NOBODY_READS_THIS", "1")
    assert redone(lab) == (1, list(variants))  # What "static" reads cannot be seen.


def test_another_program_on_the_path(lab, monkeypatch):
    timed(lab, {"v": shell("helper")})
    for n in (1, 2):
        lab.write(f"bin{n}/helper", f"#!/bin/sh\necho took {n}").chmod(0o755)
        monkeypatch.setenv("PATH", f"{lab.root}/bin{n}:{os.environ['PATH']}")
        assert times(lab) == {"v": n}


def test_what_a_program_writes_or_cannot_keep_still_is_no_change(lab, tmp_path):
    lab.source("helper.py", "")
    scripts = {
        "counter": "cat count; date +%N > count",
        "log": "date +%N >> log; cat log",
        "temporary": 'd=$(mktemp -d); date +%N > $d/x; cat $d/x; ls $d $d/..; rm -r "$d"',
        "system": "cat /proc/uptime /sys/devices/system/cpu/online; head -c1 /dev/urandom",
        "lists its outputs": "ls; date > out-1$$00.txt",
        "renames": "cat state; date +%N > draft; mv draft state",
    }
    variants = {name: shell(f"{script}; echo; echo took 1") for name, script in scripts.items()}
    python = "import sys; sys.dont_write_bytecode = False; import helper; print('took 1')"
    timed(lab, variants | {"bytecode": [*PYTHON, "-c", python]}, measure={"repetitions": 2})
    times(lab)
    assert redone(lab) == (0, [])
    shutil.copytree(lab.root, tmp_path / "moved", symlinks=True, copy_function=shutil.copy)
    moved = Lab(tmp_path / "moved")
    assert redone(moved) == (0, [])
    moved.source("unrelated.py", "")
    assert redone(moved) == (1, [*variants, "bytecode"])  # Only "lists its outputs" is checked.


def test_an_input_that_the_program_rewrites_follows_the_users_edits(lab):
    script = "head -1 state; date +%N >> state"
    timed(lab, {"a": shell(script), "b": shell(script)}, measure={"repetitions": 2})
    for n in (1, 2):
        lab.source("state", f"took {n}\n")
        assert times(lab) == {"a": n, "b": n}
        assert redone(lab) == (0, [])


def test_libraries_and_variables_of_a_kernel(lab, monkeypatch):
    cc(lab, "libinner.so", "int inner() { return 2; }", "-shared", "-fPIC")
    outer = "int inner(); int outer() { return inner(); }"
    cc(lab, "libouter.so", outer, "-shared", "-fPIC", "-L.", "-linner", "-Wl,-rpath,.")
    scale = "int k = %s; for (int64_t i = 0; i < n; i++) y[i] = k * x[i];"
    lab.source("indirect.c", c_source(scale % "outer()", "int outer(void);"))
    loads = "import ctypes\ndef twice(n, x, y): y[:] = ctypes.CDLL('./libinner.so').inner() * x"
    variants = {
        "indirect": {
            "source": "indirect.c",
            "libraries": "outer",
            "extra_flags": "-L. -Wl,-rpath,.",
        },
        "loaded": {"source": lab.source("loads.py", loads).name},
        "getenv": scale % 'getenv("K") ? atoi(getenv("K")) : 2',
    }
    twice(lab, variants)
    assert [check.status for check in lab.check()] == ["ok"] * 3
    cc(lab, "libinner.so", "int inner() { return 3; }", "-shared", "-fPIC")
    monkeypatch.setenv("K", "3")
    assert [check.status for check in lab.check()] == ["wrong"] * 3


def test_what_a_compiler_reads_beside_headers(lab):
    source = '#if __has_include("local.h")\n#define K 3\n#else\n#define K 2\n#endif'
    scale = "for (int64_t i = 0; i < n; i++) y[i] = K * x[i];"
    lab.source("a.c", c_source(scale, source))
    lab.source("b.c", c_source(scale))
    lab.source("options", "-DK=2")
    twice(lab, {"a": {"source": "a.c"}, "b": {"source": "b.c", "extra_flags": "@options"}})
    assert [check.status for check in lab.check()] == ["ok"] * 2
    lab.source("local.h", "")
    lab.source("options", "-DK=3")
    assert [check.status for check in lab.check()] == ["wrong"] * 2


def test_each_value_of_a_tunable_has_the_dependencies_of_its_own_build(lab):
    before = "#if T == 3\n#include <k.h>\n#endif"
    lab.source("a.c", c_source("while (n--) y[n] = K * x[n];", before))
    lab.source("second/k.h", "")
    lab.source("first/other.h", "")
    lab.source("options", "-DK=2 -Ifirst -Isecond")
    variant = {"source": "a.c", "extra_flags": "@options", "tunables": {"T": 1}}
    twice(lab, {"a": variant}, sweep={"T": [1, 2, 4, 3]})
    assert [check.status for check in lab.check()] == ["ok"] * 4
    records = lab.records("checks")
    shutil.rmtree(lab.workspace.work / "builds")
    twice(lab, {"a": variant}, sweep={"T": [4, 2, 1, 3]})  # Now another of them is traced.
    with mock.patch.dict(builds._traced, clear=True):
        lab.check()
    assert lab.records("checks") == records
    lab.source("first/k.h", "#undef K\n#define K 3")
    assert [check.status for check in lab.check()] == ["ok", "ok", "ok", "wrong"]
    lab.source("options", "-DK=3 -Ifirst -Isecond")
    twice(lab, {"a": variant}, sweep={"T": [4]})
    assert [check.status for check in lab.check()] == ["wrong"]


def test_what_a_reference_and_inputs_read(lab, monkeypatch):
    twice(lab, kernel={"inputs": "inputs.py"}, measure={"repetitions": 1})
    start = "import os, sys, numpy\nhere = os.path.dirname(__file__)\n"
    lab.source(
        "inputs.py",
        f"{start}def inputs(n, rng): return {{'x': rng.random(n) + numpy.loadtxt(here + '/shift')}}",
    )
    lab.source(
        "reference.py",
        f"{start}sys.path[:0] = here + '/first', here + '/lib'\nfrom helper import K\n"
        "def reference(x): return K * x * float(os.environ.get('GAIN', 1))",
    )
    lab.source("shift", "1")
    lab.source("lib/helper.py", "K = 2")
    lab.source("first/other.py", "")
    assert statuses(lab.run()) == {"plain": "ok"} and is_current(lab)
    for edit, status in [
        (lambda: lab.source("lib/helper.py", "K = 3"), "wrong"),
        (lambda: lab.source("first/helper.py", "K = 2"), "ok"),
        (lambda: monkeypatch.setenv("GAIN", "2"), "wrong"),
        (lambda: monkeypatch.delenv("GAIN"), "ok"),
    ]:
        edit()
        assert not is_current(lab) and statuses(lab.run()) == {"plain": status}
    assert len(lab.records()) == 1
    lab.source("shift", "2")
    assert not is_current(lab) and redone(lab) == (1, ["plain"])


def test_a_failure_ends_with_its_cause(lab, monkeypatch):
    tool = lab.source("tool", "#!/bin/sh\n")
    variants = {
        "file": ["cat", "in.txt"],
        "folder": shell("echo > out/x"),
        "permission": shell("./tool"),
        "variable": shell('test -n "$LICENCE"'),
        "program": ["./later"],
    }
    commands(lab, variants)
    assert set(lab.run().status) == {"crashed", "skipped"} and is_current(lab)
    for name, cure in [
        ("file", lambda: lab.source("in.txt", "")),
        ("folder", (tool.parent / "out").mkdir),
        ("permission", lambda: tool.chmod(0o755)),
        ("variable", lambda: monkeypatch.setenv("LICENCE", "1")),
        ("program", lambda: shutil.copy(tool, tool.with_name("later"))),
    ]:
        cure()
        assert not is_current(lab) and statuses(lab.run())[name] == "unchecked"


def test_failures_whose_cause_cannot_be_seen_are_tried_again(lab):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        bind = f"import socket; socket.socket().bind({taken.getsockname()})"
        second = shell("echo >> runs; test $(wc -l < runs) != 2")
        commands(lab, {"port": [*PYTHON, "-c", bind], "while timed": second})
        assert list(lab.run().status) == ["crashed"] * 2
    assert not is_current(lab) and list(lab.run().status) == ["unchecked"] * 2


def test_what_cannot_be_observed_is_measured_again(lab, caplog):
    with socket.create_server(("127.0.0.1", 0)) as server:
        client = f"import socket; socket.socket().connect({server.getsockname()})"
        debugger = "import ctypes, sys; sys.exit(ctypes.CDLL(None).ptrace(0, 0, 0, 0))"
        commands(lab, {"client": [*PYTHON, "-c", client], "ptrace": [*PYTHON, "-c", debugger]})
        assert list(lab.run().status) == ["unchecked"] * 2 and not is_current(lab)
        assert redone(lab) == (2, ["client", "ptrace"])
    assert "talks to a server" in caplog.text


def test_a_server_behind_a_socket_file_is_noticed(lab, caplog):
    with tempfile.TemporaryDirectory() as folder, socket.socket(socket.AF_UNIX) as server:
        connect = f"socket.socket(socket.AF_UNIX).connect_ex('{folder}/db')"
        client = f"import socket; print('took', 1 if {connect} else 2)"
        timed(lab, {"client": [*PYTHON, "-c", client]})
        assert times(lab) == {"client": 1} and is_current(lab)
        server.bind(f"{folder}/db")
        server.listen()
        assert list(lab.run().time_s) == [2] and not is_current(lab)
    assert "talks to a server" in caplog.text


def test_a_refused_connection_counts_until_a_server_listens(lab, caplog):
    with socket.socket() as server:
        server.bind(("127.0.0.1", 0))
        connect = f"socket.socket().connect_ex({server.getsockname()})"
        client = f"import socket; print('took', 1 if {connect} else 2)"
        timed(lab, {"client": [*PYTHON, "-c", client]})
        assert times(lab) == {"client": 1} and "talks to a server" not in caplog.text
        server.listen()
        assert not is_current(lab) and list(lab.run().time_s) == [2]
        assert "talks to a server" in caplog.text


@needs("make")
def test_where_tracing_is_forbidden_every_run_measures(lab, monkeypatch):
    """A process that is traced already cannot be traced again."""
    wrap = Trace.wrap

    def nested(trace, *words, **more):
        return [trace.runtime.tracer, os.devnull, "", *wrap(trace, *words, **more)]

    monkeypatch.setattr(Trace, "wrap", nested)
    lab.source("app.c", '#include <stdio.h>\nint main() { printf("took %d", W); }')
    lab.source("Makefile", "app: app.o\n")
    timed(
        lab, {f"v{n}": {"build": ["make", f"CFLAGS=-DW={n}"], "command": ["./app"]} for n in (1, 2)}
    )
    assert list(lab.run().time_s) == [1, 2] and not is_current(lab)
    assert redone(lab) == (2, ["v1", "v2"])


def test_timed_processes_are_not_traced(lab):
    script = "awk '/TracerPid|^Seccomp:/ {s += $2} END {print \"took\", s + 1}' /proc/self/status"
    timed(lab, {"v": shell(f'test -z "$LD_PRELOAD" && {script} || echo took 99')})
    plain = subprocess.run(["sh", "-c", script], capture_output=True, text=True).stdout
    assert times(lab) == {"v": float(plain.split()[1])}


def test_a_build_follows_its_headers_and_fresh_builds_again(lab):
    lab.source(
        "app.c", '#include <stdio.h>\n#include "app.h"\nint main() { printf("took %d", W); }'
    )
    build = shell('cc app.c -o "$1" && echo >> builds', "{build}/app")
    timed(lab, {"v": {"build": build, "command": ["{build}/app"]}})
    for n in (1, 2):
        header = lab.source("app.h", f"#define W {n}")
        assert times(lab) == times(lab) == {"v": n}
    lab.configure(fresh=True)
    lab.run()
    assert header.with_name("builds").read_text() == "\n" * 3


@needs("make")
def test_variants_that_build_into_one_folder_time_their_own_programs(lab):
    lab.source(
        "app.c", '#include <stdio.h>\n#include "k.h"\nint main() { printf("took %d", K * W); }'
    )
    folder = lab.source("Makefile", "app: app.o\n").parent
    lab.source("k.h", "#define K 1")
    subprocess.run(["make", "CFLAGS=-DW=9"], cwd=folder, check=True)  # As its author left it.
    steps = {
        "make": ["make", "CFLAGS=-DW=1"],
        "other flags": ["make", "CFLAGS=-DW=2"],
        "compiler": ["cc", "-DW=3", "app.c", "-o", "app"],
    }
    variants = {name: {"build": build, "command": ["./app"]} for name, build in steps.items()}
    for n in (4, 5):
        lazy = shell(f"test -f lazy || cc -DW={n} app.c -o lazy")
        variants[f"lazy {n}"] = {"build": lazy, "command": shell("./lazy")}
    timed(lab, variants, measure={"repetitions": 2})
    assert list(times(lab).values()) == [1, 2, 3, 4, 5]
    lab.source("k.h", "#define K 10")  # The Makefile does not know of it.
    assert list(times(lab).values()) == [10, 20, 30, 40, 50]


def test_a_file_that_a_build_edits_is_still_the_users(lab):
    variants = {
        f"a{n}": {"build": ["sed", "-i", f"s/^A=.*/A={n}/", "run.sh"], "command": ["sh", "run.sh"]}
        for n in (1, 2)
    }
    timed(lab, variants)
    for factor in (1, 10):
        script = lab.source("run.sh", f"A=0\necho took $((A * {factor}))\n")
        assert times(lab) == {"a1": factor, "a2": 2 * factor}
        assert f"* {factor})" in script.read_text()


def test_a_large_file_is_read_once(lab, monkeypatch):
    data = lab.source("large", "x" * 2**21)
    monkeypatch.setattr(dependencies, "_is_settled", lambda _: True)
    first = dependencies.Surroundings(lab.workspace.work).content(str(data))
    dependencies._content.cache_clear()
    with monkeypatch.context() as patch:
        patch.delattr(dependencies, "file_digest")
        assert dependencies.Surroundings(lab.workspace.work).content(str(data)) == first
    data.write_text("y" * (2**21 + 1))
    assert dependencies.Surroundings(lab.workspace.work).content(str(data)) != first


OTHER = "x86_64-linux-gnu-gcc" if platform.machine() == "aarch64" else "aarch64-linux-gnu-gcc"


@needs(OTHER)
def test_the_tracer_compiles_for_the_other_architecture():
    sources = [SOURCES / "tracer.c", SOURCES / "preload.c"]
    subprocess.run([OTHER, "-Wall", "-Wextra", "-Werror", "-fsyntax-only", *sources], check=True)


def test_a_time_is_stored_under_the_variables_of_the_job_that_measured_it(lab, monkeypatch):
    variant = {"command": ["sh", "-c", "echo took $AMOUNT"], "metrics": {"time_s": r"took (\S+)"}}
    lab.experiment({"kernel": {"variants": {"app": variant}}, "measure": {"repetitions": 1}})
    monkeypatch.setenv("AMOUNT", "1")
    lab.check()
    monkeypatch.setenv("AMOUNT", "2")
    assert lab.measure().time_s[0] == 2
    monkeypatch.setenv("AMOUNT", "1")
    assert lab.run().time_s[0] == 1
