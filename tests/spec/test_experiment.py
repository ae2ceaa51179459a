import numpy as np
import pytest

from rooflab.core.errors import RooflabError
from rooflab.core.workspace import SHIPPED
from rooflab.engine.plan import make_plan
from rooflab.pipeline.steps import request_from_yaml
from rooflab.spec.config import load_config
from tests.support import MACHINE, c_source

KERNEL = """\
kernel:
  function: twice
  parameters: {n: 64}
  arguments:
    n: {type: int64}
    x: {shape: [n]}
    y: {shape: [n], intent: out}
  flops: n
  reference: reference.py
  variants:
    naive: {source: a.c}
    tiled: {source: a.c, tunables: {TILE: 32}}
"""


def plan(lab, text):
    lab.source("a.c", c_source())
    lab.source("a.py", "")
    lab.source("reference.py", "def reference(x): ...")
    lab.experiment(text)
    return make_plan(request_from_yaml(lab.workspace, load_config(lab.workspace), "e"), MACHINE)


def values(made, *axes):
    return [tuple(point.coordinates.get(axis) for axis in axes) for point in made.points]


@pytest.mark.parametrize(
    ("axis", "expected"),
    [
        ("{from: 64, to: 1024, times: 2}", [64, 128, 256, 512, 1024]),
        ("{from: 10, to: 1000, times: 10}", [10, 100, 1000]),
        ("{from: 4, to: 16, times: 2**0.5}", [4, 6, 8, 11, 16]),
        ("{from: 1, to: 8, step: 3}", [1, 4, 7]),
        ("{from: 3, to: 1, step: -1}", [3, 2, 1]),
        ("[1e3, 2**10, L1 // itemsize, 1000]", [1000, 1024, 4096]),
        ("cores", [4]),
    ],
)
def test_axis_values(lab, axis, expected):
    made = plan(lab, KERNEL + f"sweep: {{variant: naive, n: {axis}}}")
    assert [n for (n,) in values(made, "n")] == expected


def test_a_variant_is_not_run_again_for_an_axis_that_it_lacks(lab):
    text = KERNEL + "    py: {source: a.py}\nsweep: {TILE: [8, 16], flags: [-O1, -O2]}"
    assert set(values(plan(lab, text), "variant", "TILE", "flags")) == {
        ("naive", None, "-O1"),
        ("naive", None, "-O2"),
        *(("tiled", tile, flags) for tile in (8, 16) for flags in ("-O1", "-O2")),
        ("py", None, None),
    }


def test_union_where_and_derive(lab):
    made = plan(
        lab,
        KERNEL + "sweep:\n- {n: 8, TILE: [8, 16]}\n- {n: 8, threads: [1, 2], TILE: 8}\n"
        "where: TILE <= n\nderive: {m: n * threads}",
    )
    assert values(made, "variant", "TILE", "m") == [
        ("naive", None, 8),
        ("naive", None, 16),
        ("tiled", 8, 8),
        ("tiled", 8, 16),
    ]


def test_tunables_keep_their_spelling(lab):
    made = plan(lab, KERNEL.replace("TILE: 32", "ALPHA: 2.0, HOW: row-major, WIDE: true"))
    assert repr(made.points[1].tunables) == "{'ALPHA': 2.0, 'HOW': 'row-major', 'WIDE': 1}"


@pytest.mark.parametrize(
    ("rest", "expected"),
    [
        ("sweep: {TILE: [16, 32]}\nbaseline: {variant: naive}", [0, 0, 0]),
        ("sweep: {TILE: [16, 32]}\nbaseline: {variant: tiled}", [2, 1, 2]),
        ("sweep: {TILE: [16, 32]}\nbaseline: {TILE: 16}", [0, 1, 1]),
        ("sweep: {precision: [fp64, fp32]}\nbaseline: {precision: fp64}", [0, 0, 2, 2]),
        (
            "sweep: {threads: [1, 2]}\nderive: {n: 8 * threads}\nbaseline: {threads: 1}",
            [0, 0, 2, 2],
        ),
        ("sweep: [{n: 8}, {n: 9, variant: tiled}]\nbaseline: {variant: naive}", [0, 0, None]),
    ],
)
def test_baselines(lab, rest, expected):
    made = plan(lab, KERNEL + rest)
    wanted = [None if position is None else made.points[position] for position in expected]
    assert [made.baseline_of.get(point) for point in made.points] == wanted


@pytest.mark.parametrize(
    ("text", "words"),
    [
        (KERNEL + "swep: {}", r":13: swep: unknown key 'swep'. Did you mean 'sweep'"),
        (KERNEL.replace("source: a.c}", "sorce: a.c}"), r":11: .*Did you mean 'source'"),
        (KERNEL.replace("intent: out", "intent: output"), r":7: .*Did you mean 'out'"),
        (KERNEL.replace("source: a.c}", "source: b.c}"), r":11: .*there is no file .*b\.c"),
        (KERNEL.replace("flops: n", "flops: 2 * m"), r":8: kernel.flops: .*unknown name 'm'"),
        (KERNEL.replace("[n]}", "[min(n, 4), n]}"), r":6: .*reads 3 items"),
        (KERNEL.replace("[n]}", "[n / 3]}"), r":6: .*not a whole number"),
        (KERNEL.replace("{n: 64}", "{n: 64, flops: 1}"), r":3: .*reserved name"),
        (KERNEL.replace("{n: 64}", "{m: 64}"), r":5: .*'n' has no value"),
        (KERNEL.replace("x: {", "x: {type: int32, "), r":6: .*needs an 'init'"),
        (KERNEL.replace("int64", "int8") + "sweep: {n: 200}", r":5: .*does not fit in int8"),
        (
            KERNEL.replace("out}", 'out, region: ["1:99"]}'),
            r":7: .*not within the array's bounds, 0:64",
        ),
        (KERNEL.replace("reference.py", "{variant: niave}"), r":9: .*Did you mean 'naive'"),
        (KERNEL + "sweep: {tile: 8}", r":13: .*Did you mean 'TILE'"),
        (KERNEL + "sweep: {variant: tield}", r":13: .*Did you mean 'tiled'"),
        (KERNEL + "sweep: {precision: fp23}", r":13: .*no precision 'fp23'"),
        (KERNEL + "sweep: {n: []}", r":13: sweep.n: the value is empty"),
        (KERNEL + "sweep: {n: {from: 8, to: 4}}", r":13: .*the sweep is empty"),
        (KERNEL + "sweep: {n: {from: 1, to: 4, times: 1}}", r":13: .*'times' must not be 1"),
        (KERNEL + "sweep: {threads: 0}", r":13: .*'threads' must be"),
        (KERNEL + "sweep: {n: 2 * TILE}", r":13: .*'TILE'"),
        (KERNEL + "sweep: {n: threads, threads: n}", r":13: .*computed from each other"),
        (KERNEL + 'sweep: {flags: "-DX=\'"}', r":13: .*cannot be split"),
        (KERNEL + "where: n > 1000", r":13: where: the sweep is empty"),
        (KERNEL + "where: m > 1000", r":13: where: .*unknown name 'm'"),
        (KERNEL + "baseline: {TILE: 7, variant: tiled}", r":13: .*none can be the baseline"),
        (KERNEL + "measure: {timeout: 60}", r":13: measure.timeout: .*as in 60 s"),
        (KERNEL + "measure: {repetitions: 0}", r":13: .*at least 1"),
        (KERNEL + "sweep: {n: 2**40}", r":6: .*over the limit of this machine's 16 GiB"),
        (KERNEL + "sweep: {n: {from: 1, to: 1e12}}", r":13: .*limit of 20000 points"),
        (
            KERNEL + "sweep: {n: &r {from: 1, to: 4000}, TILE: *r, threads: *r}",
            r":13: .*limit of 20000 points",
        ),
        (
            KERNEL + "sweep: {n: {from: 1, to: 4000}, threads: {from: 1, to: n}}",
            r":13: .*limit of 20000 points",
        ),
        ("kernel: matmull", r":1: kernel: there is no kernel 'matmull'.*Did you mean 'matmul'"),
        ("", r":1: 'kernel' is missing"),
    ],
)
def test_bad_input_is_named_by_file_and_line(lab, text, words):
    with pytest.raises(RooflabError, match=rf"e\.yaml{words}"):
        plan(lab, text)


def test_a_reference_that_asks_for_the_unknown(lab):
    lab.source("other.py", "\ndef reference(X): ...")
    with pytest.raises(RooflabError, match=r"other\.py:2: .*Did you mean 'x'"):
        plan(lab, KERNEL.replace("reference.py", "other.py"))


def test_an_input_file_of_the_wrong_shape(lab):
    np.save(lab.source("x.npy", ""), np.zeros(3))
    with pytest.raises(RooflabError, match=r"e\.yaml:6: .*has shape \[3\]"):
        plan(lab, KERNEL.replace("x: {", "x: {init: {file: x.npy}, "))


def test_the_workspace_comes_before_what_ships(lab):
    lab.write("config/kernels/dot/a.c", "")
    lab.write("config/kernels/dot/kernel.yaml", "arguments: {}\nvariants: {mine: {source: a.c}}")
    assert values(plan(lab, "kernel: [dot, copy]"), "variant") == [
        ("mine",),
        ("serial",),
        ("openmp",),
    ]


def test_overrides_are_merged_and_validated(lab):
    lab.configure(measure={"repetitions": 3, "timeout": "5 s"})
    other = lab.write("other.yaml", keys := {"hardware": "crackle1", "experiments": ["a", "b"]})
    overrides = keys | {"measure": {"repetitions": "4"}, "strict": "true"}
    config = load_config(lab.workspace, overrides, [other])
    assert config.experiments["b"].file == str(other)
    assert (config.hardware.name, list(config.experiments), config.strict) == (
        "crackle1",
        ["a", "b"],
        True,
    )
    assert {key: e.text for key, e in config.measure.items()} == {
        "repetitions": "4",
        "timeout": "5 s",
    }
    with pytest.raises(RooflabError, match=r"--config: hardwre: .*'hardware'"):
        load_config(lab.workspace, {"hardwre": "x"}, [])


@pytest.mark.parametrize(
    "path", sorted(SHIPPED.glob("config/experiments/*.yaml")), ids=lambda p: p.stem
)
def test_shipped_experiments_plan(lab, path):
    assert make_plan(
        request_from_yaml(lab.workspace, load_config(lab.workspace), path.stem), MACHINE
    ).points
