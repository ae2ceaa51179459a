"""YAML as people type it who are used to a spreadsheet, a shell or C."""

import re

import pytest

from rooflab.core.errors import RooflabError
from tests.spec.test_experiment import KERNEL, plan


@pytest.mark.parametrize(
    ("added", "words"),
    [
        ("sweep: {n: [1,000, 2,000]}", "reads '1,000' as two numbers"),
        ("sweep: {n: [1,024]}", "reads '1,024' as two numbers"),
        ("sweep: {n: [500, 1,500, L1]}", "reads '1,500' as two numbers"),
        ("sweep: {n: [0,5, 1,5]}", "reads '0,5' as two numbers"),
        ("sweep: {n: 100, 200}", "sweep.n: YAML ends the value '100' at its comma"),
        ("measure: {threshold: 0,5%}", "measure.threshold: YAML ends the value '0'"),
        ("sweep:\n  n: 100, 200", "as a list, as in [100, 200]"),
        ("sweep: {n: [100 200]}", "as a list, as in [100, 200]"),
        ("sweep:\n  variant: naive, tiled", "write a list: [naive, tiled]"),
        ("sweep:\n  flags: -O2, -O3", "write a list: [-O2, -O3]"),
        ("sweep: {threads: 1-4}", "write {from: 1, to: 4}"),
        ("sweep: {n: 1..10}", "write a range as"),
        ("sweep: {n: {start: 1, to: 4}}", "Did you mean 'from'"),
        ("sweep: {n: 4k}", "takes no suffix"),
        ("sweep: {n: 2L1}", "Write * for a product"),
        ("sweep: {precision: double}", "Did you mean 'fp64'"),
        ("sweep:\nn: [1, 2]", "If it belongs under 'sweep', indent it"),
        ("where: n = 4", "write =="),
        ("where: n > 4 && n < 9", "Join conditions with 'and'"),
        ("where: variant == tiled", "put it in quotes: 'tiled'"),
        ("where: variant != 'tield'", "there is no variant 'tield'. Did you mean 'tiled'?"),
        ("where: n > 1 or 'Naive' == variant", "Did you mean 'naive'"),
        ("where: precision not in ('fp64', 'float')", "Did you mean 'fp32'"),
        ("where: kernel != 'twise'", "Did you mean 'twice'"),
        ("count: {where: cache == 'cool'}", "there is no cache 'cool'"),
        ("measure: {memory: 32 KB}", "Did you mean 'KiB'"),
        ("measure: {repetitions: auto}", "or 'adaptive'"),
        ("flops: n", "It belongs under 'kernel'"),
        ("    more: {source: a.c, libraries: -lm}", "write [m, fftw3]"),
        ("    more: {source: a.c, tunables: {T: [1, 2]}}", "list the values under 'sweep'"),
        ("  returns: float", "Did you mean 'fp32'"),
    ],
)
def test_the_message_shows_how_to_write_it(lab, added, words):
    with pytest.raises(RooflabError, match=rf"e\.yaml:1[34]: .*{re.escape(words)}"):
        plan(lab, KERNEL + added)


@pytest.mark.parametrize("written", ["[1,100,200]", "[200,1,100]", "[1,100, 200]", "[200, 1, 100]"])
def test_a_plain_list_needs_no_spaces(lab, written):
    made = plan(lab, f"{KERNEL}sweep: {{n: {written}}}")
    assert {point.parameters["n"] for point in made.points} == {1, 100, 200}


def test_a_text_value_may_look_like_a_range(lab):
    made = plan(lab, KERNEL.replace("n: 64", "n: 64, cpus: all") + "sweep: {cpus: 0-3}")
    assert {point.parameters["cpus"] for point in made.points} == {"0-3"}


@pytest.mark.parametrize(
    "where",
    [
        "variant != 'tiled' and precision != 'bf16' and cache != 'cold'",
        "'nai' in variant and variant in 'naive tiled' and variant < 'z'",
        "compiler != 'icx' and flags != '-O0'",
    ],
)
def test_a_condition_may_name_a_value_that_is_not_swept(lab, where):
    made = plan(lab, f'{KERNEL}sweep: {{variant: naive}}\nwhere: "{where}"')
    assert [point.variant for point in made.points] == ["naive"]
