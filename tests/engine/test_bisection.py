"""The policy of a bisection, on histories whose times are made up."""

import math
import random

from rooflab.core.git import Commit
from rooflab.core.statistics import Estimate
from rooflab.engine.bisection import Bisection


def line(count):
    return {str(n): (str(n - 1),) for n in range(1, count + 1)}


def search(parents, time, broken=(), noise=0.0, lies=(), seed=0):
    """`time` gives a commit's logarithmic time. `lies` are the steps that get the wrong answer."""
    commits = [Commit(name, 0, "", each) for name, each in parents.items()]
    step, rng = time(commits[-1].hash) - time("0"), random.Random(seed)
    found, steps = Bisection("0", commits, math.exp(step)), 0
    while pair := found.ask():
        if skipped := [each for each in pair if each in broken]:
            found.skip(skipped[0])
            continue
        change = time(pair[1]) - time(pair[0])
        change = (step - change if steps in lies else change) + rng.gauss(0, noise)
        ends = (math.exp(-change + side * 2 * noise) for side in (0, -1, 1))
        found.tell(pair, Estimate(*ends), change > max(step / 2, 3 * noise))
        steps += 1
    return [commit.hash for commit in found.candidates], bool(found.confirmed), steps


def from_on(culprit):
    return lambda name: 0.03 * (int(name) >= culprit)


def test_every_position_is_found_in_few_steps():
    for count in (1, 2, 3, 30):
        for culprit in range(1, count + 1):
            names, is_confirmed, steps = search(line(count), from_on(culprit))
            assert (names, is_confirmed) == ([str(culprit)], True) and steps <= 9


def test_a_wrong_turn_is_undone():
    for culprit in range(1, 31):
        for lie in range(4):
            assert search(line(30), from_on(culprit), lies=[lie])[:2] == ([str(culprit)], True)


def test_noise_of_a_quarter_of_the_slowdown_names_no_innocent_commit():
    found = [search(line(30), from_on(1 + n % 30), noise=0.0075, seed=n) for n in range(120)]
    confirmed = [(n, names) for n, (names, is_confirmed, _) in enumerate(found) if is_confirmed]
    assert len(confirmed) >= 114 and all(names == [str(1 + n % 30)] for n, names in confirmed)


def test_it_steps_around_broken_commits_and_names_those_that_hide_the_culprit():
    broken = {"14", "15", "16"}
    for culprit in range(1, 31):
        names, is_confirmed, _ = search(line(30), from_on(culprit), broken)
        hidden = ["14", "15", "16", "17"]
        assert is_confirmed and names == (hidden if str(culprit) in hidden else [str(culprit)])


def test_merges():
    parents = {"a": ("0",), "b": ("a",), "x": ("old",), "y": ("x",), "m": ("b", "y"), "z": ("m",)}
    # The side branch began before GOOD, and lacks an improvement that GOOD has.
    lacking = {"old": 0.1, "x": 0.1, "y": 0.1}
    for culprit, slow in {"b": "bmz", "x": "xymz", "y": "ymz", "m": "mz", "z": "z"}.items():

        def time(name, slow=slow):
            return 0.03 * (name in slow) + lacking.get(name, 0) * (slow != "mz")

        assert search(parents, time)[:2] == ([culprit], True)


def test_a_gradual_slowdown_has_no_culprit():
    names, is_confirmed, steps = search(line(30), lambda name: 0.001 * int(name))
    assert not is_confirmed and len(names) > 1 and steps <= 25
