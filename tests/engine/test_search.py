"""Searches end to end. Most use a program that prints a time which follows from its tunables."""

import shlex
from dataclasses import replace

import pytest

from rooflab.core.errors import RooflabError
from rooflab.engine import screening
from rooflab.engine.evaluator import Evaluator
from rooflab.engine.groups import shard_of
from rooflab.engine.plan import make_plan
from rooflab.engine.search_space import search_spaces
from rooflab.pipeline import freshness, steps
from rooflab.spec.config import load_config
from rooflab.spec.sweep import expand
from rooflab.store.pruning import unused_records
from tests.support import MACHINE, SCOPE, TWICE, c_source, twice

BOWL = "echo $0 $1 $2 >> ../../calls; echo took $(($2 * (10 + ($0 - 3) * ($0 - 3) + ($1 - 2) * ($1 - 2))))"
RANGE = {"from": 1, "to": 1000}


@pytest.fixture(autouse=True)
def patient(monkeypatch):
    """On an overloaded machine, any point could be given up as too slow."""
    monkeypatch.setattr(screening, "_SLACK_SECONDS", 5)


def bowl(lab, budget, sweep, **more):
    """Its best point is A=3 B=2, which takes 10 n ms. The default takes 15 n ms."""
    variant = {"command": ["sh", "-c", BOWL, "{A}", "{B}", "{n}"], "tunables": {"A": 1, "B": 1}}
    variant["metrics"] = {"time_ms": r"took (\d+)"}
    kernel = {"parameters": {"n": 1}, "flops": "n", "variants": {"bowl": variant}}
    content = {"kernel": kernel, "sweep": sweep, "measure": {"repetitions": 3}}
    lab.experiment(content | {"search": {"budget": budget}} | more)


def request_of(lab):
    return steps.request_from_yaml(lab.workspace, load_config(lab.workspace), "e")


def settings(summary):
    return list(zip(summary.n, summary.A, summary.B, strict=True))


def test_the_best_point_is_found_raced_and_lent_to_the_next_problem(lab):
    bowl(lab, 12, [{"n": 1, "A": [1, 2, 3], "B": [1, 2]}, {"n": 2, "A": RANGE, "B": RANGE}])
    summary, best = lab.run(), lab.table(file="best")
    assert list(summary.n) == [1] * 6 + [2] * 12
    assert settings(best) == [(1, 3, 2), (2, 3, 2)]
    assert list(best.time_s) == pytest.approx([0.010, 0.020])
    assert list(best.gain) == pytest.approx([1.5, 1.5])
    assert list(best.default_settings) == ["A=1 B=1"] * 2 and list(best.tried) == [6, 12]
    stages = summary.groupby("search_stage")
    assert stages.repetitions.unique().map(list).to_dict() == {"finalist": [3], "screened": [1]}
    assert stages.place.count()["screened"] == stages.warnings.count()["screened"] == 0
    assert not unused_records(lab.store, "e", keep=1)  # A replay needs each of its timings.


def test_a_killed_search_goes_on_and_a_larger_budget_extends_it(lab, monkeypatch):
    bowl(lab, 15, {"A": RANGE, "B": RANGE}, where="(A + B) % 2 == 0")
    run, batches = Evaluator.run, []

    def killed(evaluator, batch):
        if len(batches) == 3:
            raise KeyboardInterrupt
        batches.append(batch.points)
        return run(evaluator, batch)

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(Evaluator, "run", killed)
        lab.run()
    before, begun = lab.records(), [(1, *p.tunables.values()) for b in batches for p in b]
    first = settings(lab.run())
    assert first[:9] == begun and len(set(first)) == 15
    assert all((a + b) % 2 == 0 for _, a, b in first)
    assert before.items() <= lab.records().items()

    calls = (lab.root / "calls").read_text()
    assert settings(lab.run()) == first and (lab.root / "calls").read_text() == calls
    bowl(lab, 18, {"A": RANGE, "B": RANGE}, where="(A + B) % 2 == 0")
    longer = settings(lab.run())
    assert longer[:15] == first and len(longer) == 18


def test_a_budget_in_time_is_not_spent_again(lab):
    bowl(lab, "0.2 s", {"A": RANGE, "B": RANGE})
    first = settings(lab.run())
    assert settings(lab.run()) == first
    assert sum(trial.spent for trial in lab.store.run("e").searches[0].trials) >= 0.15


def test_points_that_fail_never_win_and_do_not_repeat_the_search(lab):
    body = f"""
        _Static_assert(MODE != 1, "no");
        if (MODE == 2) abort();
        while (MODE == 3) pause();
        if (MODE == 4) n /= 2;
        {TWICE}"""
    variant = {"source": lab.source("modes.c", c_source(body)).name}
    variant |= {"tunables": {"MODE": 0, "WORD": "two words"}, "extra_flags": "-fno-math-errno"}
    twice(lab, {"modes": variant}, sweep={"MODE": [1, 2, 3, 4, 5], "flags": "-O1"}, search=True)
    summary = lab.run().sort_values("MODE")
    assert list(summary.status) == ["ok", "build_failed", "crashed", "skipped", "wrong", "ok"]
    (best,) = lab.table(file="best").itertuples()
    assert best.MODE in (0, 5)
    flags = ["-O1", "-fno-math-errno", f"-DMODE={best.MODE}", "-DWORD=two words"]
    assert shlex.split(best.compiler_flags) == flags
    assert freshness.is_current(lab.workspace, steps.submit_here(lab.workspace, request_of(lab), False))  # fmt: skip


def test_a_point_that_disagrees_is_not_raced(lab):
    source = lab.source("scaled.c", c_source(TWICE.replace("2 *", "BY *"))).name
    variants = {"scaled": {"source": source, "tunables": {"BY": 2}}}
    twice(lab, variants, {"reference": None}, sweep={"BY": [2, 3]}, search=True)
    summary = lab.run()
    assert (summary.agreement[1], summary.search_stage[1]) == ("disagrees", "screened")
    assert list(lab.table(file="best").BY) == [2]


def test_only_a_point_within_the_limit_on_error_wins(lab):
    body = "for (int64_t i = 0; i < n; i++) y[i] = x[i] / 3;"
    twice(lab, {"third": body}, sweep={"precision": ["fp32", "fp64"]}, search={"max_rel_error": 1e-12})  # fmt: skip
    lab.source("reference.py", 'def reference(x):\n    return {"y": x / 3}\n')
    summary = lab.run()
    stages = dict(zip(summary.precision, summary.search_stage, strict=True))
    assert stages == {"fp64": "finalist", "fp32": "too_inaccurate"}
    (best,) = lab.table(file="best").itertuples()
    assert best.precision == "fp64" and best.compiler_flags.endswith("-DREAL=double")


def test_a_plain_sweep_names_its_best_point_and_the_ties(lab):
    bowl(lab, 1, {"A": [1, 2, 4], "B": [1, 2]}, search=False, measure={"repetitions": 7})
    lab.run()
    (best,) = lab.table(file="best").itertuples()
    assert (best.A, best.B, best.ties, best.tied_with) == (2, 2, 1, "A=4 B=2")
    assert (best.gain, best.gain_verdict) == (pytest.approx(15 / 11), "faster")


VARIANTS = {
    "tiled": {"tunables": {"A": 2, "B": 1, "C": "A * 2"}},
    "other": {"tunables": {"D": "x"}},
}


@pytest.mark.parametrize(
    "keys",
    [
        {"sweep": {"n": [4, 8], "A": [1, 2, 8], "D": ["x", "y"], "flags": ["-O2", "-O3"]}},
        {"sweep": {"n": [4, 8], "A": {"from": 1, "to": "n"}}, "where": "C < n and D == 'x'"},
        {"sweep": {"A": [1, 2, 3], "B": {"from": "A", "to": "C"}}, "where": "B != 4"},
        {"sweep": [{"A": [1, 2]}, {"A": [2, 3], "compiler": ["cc", "gcc"]}]},
        {"sweep": {"A": [1, 2, 3]}, "derive": {"B": "A + n"}, "where": "B % 2 == 1"},
        {"sweep": {"threads": [1, 2], "A": ["threads", 7]}, "search": {"over": "threads"}},
    ],
)
def test_the_spaces_hold_exactly_the_points_of_the_sweep(lab, keys):
    twice(lab, VARIANTS, **{"search": True} | keys)
    experiment = request_of(lab).experiment
    spaces = search_spaces(experiment, SCOPE)
    found = {each.point(key) for each in spaces for key in each.space.walk(10**6)}
    swept = expand(experiment, SCOPE)
    assert found == set(swept)
    assert len(spaces) == len({point.parameters["n"] for point in swept})
    assert all(any(each.key(point) for each in spaces) for point in swept)


def test_a_huge_space_is_planned_from_its_defaults_and_shared_by_problem(lab):
    sweep = {"n": [4, 8, 16], "A": RANGE, "B": RANGE, "C": RANGE}
    twice(lab, VARIANTS, sweep=sweep, where="n == 4 or A * B % 1000 == 7", search=True)
    plan = make_plan(replace(request_of(lab), shards=3), MACHINE)
    assert plan.points[0].tunables == {"A": 2, "B": 1, "C": 4}
    others = [p.tunables for p in plan.points[1:] if p.variant == "tiled"]
    assert [each["A"] * each["B"] % 1000 for each in others] == [7, 7]
    shards = [[p.parameters["n"] for p in shard_of(plan, n, 3).points] for n in (1, 2, 3)]
    assert sorted(shards) == [[4, 4], [8, 8], [16, 16]]


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"search": {"budget": 0}}, "search.budget: .*at least 1"),
        ({"search": {"budget": "5 fortnights"}}, "search.budget: 'fortnights' is not a unit"),
        ({"search": {"budget": "5m"}}, "search.budget: .*Did you mean 'min'"),
        ({"search": {"budget": "20 points"}}, "search.budget: .*a plain number of points"),
        ({"search": True, "seed": 1}, "seed: .*belongs under 'search'"),
        ({"search": True, "threshold": "1%"}, "threshold: .*belongs under 'measure'"),
        ({"search": True, "revision": "main"}, "revision: .*belongs under 'sweep'"),
        ({"search.budget": 5}, "Write it as 'search: {budget: ...}'"),
        ({"search": {"over": ["thread"]}}, "Did you mean 'threads'"),
        ({"search": {"over": "kernel"}}, "a different problem"),
        ({"search": True, "model": True}, "both 'search' and 'model'"),
        ({"search": {"over": "threads"}, "sweep": {"n": "9 * threads"}}, "'n' is computed from 'threads'"),
        ({"search": True, "sweep": {"variant": "tiled", "A": RANGE}, "where": "A < 0"}, "where: the search is empty"),
        ({"search": True, "sweep": {"n": {"from": 1, "to": 2000}}}, "limit of 1000 problems"),
        ({"search": {"max_rel_error": 1e-3}, "kernel": {"reference": None}}, "has no 'reference'"),
    ],
)  # fmt: skip
def test_a_bad_search_is_refused_with_its_cause(lab, keys, message):
    twice(lab, VARIANTS, **keys)
    with pytest.raises(RooflabError, match=message):
        make_plan(request_of(lab), MACHINE)
