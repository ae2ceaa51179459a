import sys

import pytest

from rooflab.core.errors import RooflabError
from tests.lab import processes_under
from tests.support import c_source, needs, statuses, twice

TIME = {"time_s": r"took (\S+)"}
ONCE = {"repetitions": 1}
# Reads and writes raw values, and gets one of them wrong on request.
PROGRAM = """
#include <stdio.h>
#include <stdlib.h>
int main(int argc, char **argv) {
    FILE *in = fopen(argv[1], "rb"), *out = fopen(argv[2], "wb");
    int wrong = argc > 3 ? atoi(argv[3]) : -1;
    for (REAL x; fread(&x, sizeof x, 1, in); fwrite(&x, sizeof x, 1, out)) x *= wrong-- ? 2 : 2.001;
    return fclose(out);
}
"""
BUILD = ["cc", "-DREAL={REAL}", "program.c", "-o", "{build}/program"]


def commands(lab, variants, kernel=None, **experiment):
    """A variant is its words, or its YAML."""
    declared = {k: {"command": v} if isinstance(v, list) else v for k, v in variants.items()}
    content = {"parameters": {"n": 3}, "variants": declared} | (kernel or {})
    lab.experiment({"kernel": content, "measure": ONCE} | experiment, name="e")


def checked(lab, variants, kernel=None, **experiment):
    lab.source("program.c", PROGRAM)
    lab.source("reference.py", "def reference(x):\n    return 2 * x\n")
    arrays = {"x": {"shape": ["n"]}, "y": {"shape": ["n"], "intent": "out"}}
    shared = {"parameters": {"n": 50}, "arguments": arrays, "reference": "reference.py"}
    commands(lab, variants, shared | (kernel or {}), **experiment)


def built(*more):
    return {"build": BUILD, "command": ["{build}/program", "{x}", "{y}", *more]}


def shell(script, *words):
    return ["sh", "-c", script.replace("{", "{{").replace("}", "}}"), "sh", *words]


def test_printed_numbers_become_time_rates_columns_and_scaling(lab):
    said = "took 9 took {8 * n / ranks} steps {n * K} {precision}"
    metrics = {"time_ms": r"took (\S+)", "steps": r"steps (\S+)", "gops": r"fp(\d+)", "gap": "(no)"}
    variant = {"command": ["echo", said], "metrics": metrics, "tunables": {"K": 5}}
    commands(lab, {"v": variant}, {"flops": "n * 1e9"}, sweep={"ranks": [1, 2]})
    lab.configure(hardware="crackle1")
    summary = lab.run()
    assert list(summary.time_s) == [0.024, 0.012] and list(summary.gflops) == [125, 250]
    assert list(summary.roof_gflops) == pytest.approx([81.3 / 4, 81.3 / 2])
    assert (set(summary.steps), set(summary.gops), set(summary.status)) == (
        {15},
        {64},
        {"unchecked"},
    )
    assert summary.gap.isna().all() and "rooflab_gops" in summary
    assert list(lab.table(file="scaling").efficiency) == [1, 1]


def test_a_series_is_timed_together(lab):
    variant = {"command": ["echo", "took {2 / threads}"], "metrics": TIME}
    commands(lab, {"v": variant}, sweep={"threads": [1, 2]}, measure={"repetitions": 7})
    lab.run()
    assert list(lab.table(file="scaling").parallel_speedup_hi) == pytest.approx([1, 2])


def test_the_default_time_is_the_wall_time(lab):
    commands(lab, {"v": ["sleep", 0.05]}, measure={"repetitions": 2})
    (row,) = lab.run().itertuples()
    assert (
        row.time_s >= 0.05
        and row.repetitions == 2
        and row.time_mean_s == pytest.approx(row.process_wall_s)
    )


def test_a_metric_is_found_far_before_the_end(lab):
    commands(lab, {"v": {"command": shell("echo took 1.5D-1 >&2; seq 99999"), "metrics": TIME}})
    assert list(lab.run().time_s) == [0.15]


def test_words_and_environment_stay_text(lab):
    script = 'test "$1|$2|$3|$4" = \'$(touch x) *;||{n}|010\' && test "$SIZE" = "3 a b"'
    variant = {"command": shell(script, "{word}", "", "{{n}}", "010"), "env": {"SIZE": "{n} a b"}}
    commands(lab, {"v": variant}, {"parameters": {"n": 3, "word": "$(touch x) *;"}})
    assert list(lab.run().status) == ["unchecked"]


def test_each_failure_costs_its_own_point(lab):
    lab.source("plain.sh", "true")
    expected = {
        "fine": (["true"], "unchecked", "exit status"),
        "exit": (shell("echo oh dear; exit 3"), "crashed", "status 3. It printed: oh dear"),
        "signal": (shell("kill -SEGV $$"), "crashed", "SIGSEGV"),
        "hang": (shell("setsid sleep 99 & sleep 99"), "timeout", "measure.timeout"),
        "flood": (["yes"], "crashed", "16 MiB"),
        "missing": (["no-such-program"], "skipped", "PATH"),
        "unmade": (["./solver"], "skipped", "'build'"),
        "unsplit": (["./solver 3"], "skipped", "each word"),
        "plain": (["./plain.sh"], "skipped", "executable"),
        "zero": (["echo", "{1 / (n - 3)}"], "crashed", "zero"),
        "mute": ({"command": ["echo", "hi"], "metrics": TIME}, "crashed", "It printed: hi"),
        "instant": ({"command": ["echo", "took 0.00"], "metrics": TIME}, "crashed", "more digits"),
        "no number": ({"command": ["echo", "took nan"], "metrics": TIME}, "crashed", "not a time"),
        "broken": ({"command": ["true"], "build": shell("echo no; false")}, "build_failed", "no"),
        "idle": ({"command": ["./solver"], "build": ["true"]}, "build_failed", "no program"),
        "toolless": ({"command": ["true"], "build": ["no-such-cc"]}, "skipped", "no-such-cc"),
    }
    variants = {name: case[0] for name, case in expected.items()}
    commands(lab, variants, measure=ONCE | {"timeout": "1 s"})
    for row in lab.run().itertuples():
        assert row.status == expected[row.variant][1], row.message
        assert expected[row.variant][2] in row.message
    assert processes_under(lab.root) == []


def test_memory_is_limited(lab):
    hog = [sys.executable, "-S", "-c", "import time; x = b'x' * 2**27; time.sleep(9)"]
    commands(lab, {"v": hog}, measure={"memory": "64 MiB"})
    assert "measure.memory" in lab.check()[0].message


def test_output_files_are_checked(lab):
    text = """awk '{printf "%.17g,\\n", 2 * $1}' "$1" > "$2" """
    npy = "import sys, numpy; numpy.save(sys.argv[2], 2 * numpy.load(sys.argv[1]))"
    cases = {
        "raw": (built(), "ok", ""),
        "text": (shell(text, "{x:text}", "{y:text}"), "ok", ""),
        "npy": ([sys.executable, "-c", npy, "{x:npy}", "{y:npy}"], "ok", ""),
        "last": (built(49), "wrong", "y[49] is"),
        "copy": (["cp", "{x}", "{y}"], "wrong", "50 of 50"),
        "none": (["echo", "{x}", "{y}"], "wrong", "no file"),
        "short": (shell('echo 1 2 > "$2"', "{x}", "{y:text}"), "wrong", "[2] values"),
        "words": (shell('echo y: > "$2"', "{x}", "{y:text}"), "wrong", "not text"),
        "not raw": (["cp", "{x:text}", "{y}"], "wrong", "{y:text}"),
        "not npy": (["cp", "{x}", "{y:npy}"], "wrong", "not npy"),
        "silent": (["cat", "{x:text}"], "unchecked", "no output file"),
    }
    checked(lab, {name: case[0] for name, case in cases.items()})
    for (_, status, words), check in zip(cases.values(), lab.check(), strict=True):
        assert check.status == status and words in check.message, check.message
    assert list((lab.workspace.work / "files").iterdir()) == []


def test_a_command_can_be_the_reference_of_any_precision(lab):
    variants = {"right": built(), "wrong": built(7)}
    checked(lab, variants, {"reference": {"variant": "right"}}, sweep={"precision": "fp32"})
    assert statuses(lab.run()) == {"right": "ok", "wrong": "wrong"}


def test_in_place_arrays_scalars_and_returned_values(lab):
    script = """awk -v a=$1 '{s += $1} END {print a * s}' "$2" > "$3"; sort -n -o "$2" "$2" """
    arguments = {
        "a": {"value": 3},
        "x": {"shape": [9], "type": "int32", "intent": "inout", "init": {"uniform": [1, 99]}},
    }
    checked(
        lab,
        {"v": shell(script, "{a}", "{x:text}", "{return:text}")},
        {"arguments": arguments, "returns": "int64"},
    )
    lab.source("reference.py", "def reference(a, x): return {'x': sorted(x), 'return': a * sum(x)}")
    assert list(lab.run().status) == ["ok"]


def test_a_kernel_and_a_command_share_a_reference_and_keep_their_own_axes(lab):
    lab.source("program.c", PROGRAM)
    lab.source("twice.c", c_source())
    sweep = {"ranks": [1, 2], "cache": ["warm", "cold"]}
    twice(lab, {"plain": {}, "app": built()}, {"reference": {"variant": "plain"}}, sweep=sweep)
    summary = lab.run()
    assert list(
        zip(summary.variant, summary.ranks, summary.cache, summary.status, strict=True)
    ) == [
        ("plain", 1, "warm", "ok"),
        ("plain", 1, "cold", "ok"),
        ("app", 1, "warm", "ok"),
        ("app", 2, "warm", "ok"),
    ]


def test_flags_and_tunables_get_builds_of_their_own(lab):
    lab.source("say.c", '#include <stdio.h>\nint main() { printf("took %d", A * B); }')
    variant = {
        "build": ["{compiler}", "{flags}", "-DB={B}", "say.c", "-o", "{build}/say"],
        "command": ["{build}/say"],
        "tunables": {"B": "n"},
        "metrics": TIME,
    }
    commands(lab, {"v": variant}, sweep={"flags": ["-O1 -DA=1", "-O1 -DA=10"], "n": [2, 3]})
    assert sorted(lab.run().time_s) == [2, 3, 20, 30]


@needs("make")
def test_only_a_change_builds_and_measures_again(lab):
    recipe = (
        "solver: value\n\techo >> builds; printf '#!/bin/sh\\necho took %s' `cat value` > solver"
    )
    folder = lab.source("Makefile", f"{recipe}; chmod +x solver\n").parent
    lab.source("value", "1")
    shared = {"build": ["make", "solver"], "source": "value", "metrics": TIME}
    variants = {name: shared | {"command": ["./solver", name, "{n}"]} for name in "ab"}
    commands(lab, variants, sweep={"n": [1, 2]})
    assert list(lab.run().time_s) == [1] * 4
    before = lab.records()
    lab.run()
    assert lab.records() == before and (folder / "builds").read_text() == "\n"
    lab.source("value", "2")
    assert list(lab.run().time_s) == [2] * 4
    (folder / "solver").unlink()
    assert list(lab.run().time_s) == [2] * 4


def test_an_edited_script_or_argument_is_measured_again(lab):
    for script, word, seconds in [("$1", 1, 1), ("$1", 2, 2), ("3$1", 2, 32)]:
        lab.source("run.sh", f"echo took {script}; date +%N > $2")
        commands(lab, {"v": {"command": ["sh", "run.sh", word, "out.txt"], "metrics": TIME}})
        assert list(lab.run().time_s) == [seconds]


@pytest.mark.parametrize(
    ("variant", "words"),
    [
        ({"command": "./a 1"}, "a list of words"),
        ({"command": ["a", {"n": None}]}, "in quotes"),
        ({"command": ["a", "{m}"]}, "unknown name 'm'"),
        ({"command": ["awk", "{print $1}"]}, "double it"),
        ({"command": ["a", "{"]}, "double it"),
        ({"command": ["a", "{}"]}, "double it"),
        ({"command": ["a", "{n.__class__}"]}, "double it"),
        ({"command": ["a", "{n:text}"]}, "only an array"),
        ({"command": ["a", "{x}", "{y:txt}"]}, "Did you mean 'text'"),
        ({"command": ["a", "{x}", "{x:text}"]}, "two forms"),
        ({"command": ["a", "{y}"]}, "lacks 'x'"),
        ({"command": ["a"], "build": ["make", "N={n}"]}, "Add a tunable"),
        ({"command": ["a"], "build": ["make", "P={precision}"]}, "overwrite each other"),
        ({"command": ["a"], "metrics": {"time_s": "("}}, "not a valid regular expression"),
        ({"command": ["a"], "metrics": {"time_s": "took .*"}}, "in parentheses"),
        ({"command": ["a"], "metrics": {"time_s": "(.)", "time_ms": "(.)"}}, "Keep one"),
        ({"command": ["a"], "metrics": {"n": "(.)"}}, "Rename one"),
        ({"command": ["a"], "metrics": {"status": "(.)"}}, "another name"),
        ({"command": ["a"], "setup": "s"}, "cannot be used in a variant with"),
        ({"source": "program.c", "build": ["make"]}, "applies only to a variant with"),
        ({"env": {"A": 1}}, "'source' is missing"),
    ],
)
def test_faults_name_their_line_and_remedy(lab, variant, words):
    checked(lab, {"v": variant})
    with pytest.raises(RooflabError, match=rf"e\.yaml:\d+: kernel.variants.v.*{words}"):
        lab.check()


@pytest.mark.parametrize(
    ("more", "words"),
    [
        ({"scaling": {"over": "rank"}}, "Did you mean 'ranks'"),
        ({"scaling": {"over": "variant"}}, "cannot be a number of workers"),
        ({"scaling": {"over": "n"}, "sweep": {"n": [0, 1]}}, "cannot be a number of workers"),
        ({"scaling": {"mode": "week"}}, "Did you mean 'weak'"),
        ({"sweep": {"ranks": 0}}, "whole numbers"),
    ],
)
def test_faults_of_scaling(lab, more, words):
    commands(lab, {"v": ["true"]}, **more)
    with pytest.raises(RooflabError, match=words):
        lab.check()
