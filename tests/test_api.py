import numpy as np
import pytest

import rooflab


def test_paths_in_a_dict_start_at_the_workspace_and_errors_of_a_step_are_raised(lab):
    api = rooflab.Lab(lab.root)
    lab.write("times.csv", "threads,time_s\n1,abc\n")
    with pytest.raises(rooflab.RooflabError, match=r"times\.csv.*abc"):
        api.run({"import": "times.csv"})
    assert not (lab.root / "config/experiments/first.yaml").exists()


@pytest.mark.parametrize(
    ("experiment", "words"),
    [
        ("strem", "Did you mean 'stream'"),
        ({"kernel": "dot", "swep": {}}, "<unnamed>: swep: unknown key 'swep'"),
        (
            {"kernel": "dot", "sweep": {"n": {1, 2}}},
            "sweep.n: a value of the Python type set cannot be used here",
        ),
        ({"kernel": "dot", "sweep": {"n": range(10**12)}}, "more than the limit"),
        ({"kernel": "dot", "sweep": {"n": np.arange(3)}, "where": "n > 5"}, "the sweep is empty"),
    ],
)
def test_bad_input(lab, experiment, words):
    with pytest.raises(rooflab.RooflabError, match=words):
        rooflab.Lab(lab.root).run(experiment)


def test_a_run_that_was_never_made(lab):
    for ask in (rooflab.Lab(lab.root).load, rooflab.Lab(lab.root).history):
        with pytest.raises(rooflab.RooflabError, match="no run of 'e'"):
            ask("e")
