import pytest

from rooflab.core.errors import RooflabError
from rooflab.pipeline.cluster import job_resources
from rooflab.pipeline.steps import request_from_yaml
from rooflab.spec.config import load_config


def resources(lab, text):
    lab.experiment(f"kernel: dot\nresources: {text}")
    return request_from_yaml(lab.workspace, load_config(lab.workspace), "e").experiment.resources


def test_resources_become_a_schedulers(lab):
    asked = resources(
        lab,
        "{nodes: 2, cpus: 2 * 32, memory: 1.5 GiB, runtime: 90 s, partition: 'a,b', constraint: avx512&ib, "
        "modules: [gcc/13 openmpi, cuda], shards: 3}",
    )
    assert (asked.modules, asked.shards) == (("gcc/13", "openmpi", "cuda"), 3)
    assert job_resources(asked) == {
        "ranks_per_node": 1,
        "nodes": 2,
        "tasks": 2,
        "cpus_per_task": 64,
        "gres": None,
        "mem_mb": 1536,
        "runtime": 2,
        "slurm_partition": "a,b",
        "constraint": "avx512&ib",
    }
    with_gpus = job_resources(resources(lab, "{nodes: 2, gpus: 4, runtime: 2 d}"))
    assert [with_gpus[key] for key in ("gres", "tasks", "runtime")] == ["gpu:4", None, 2880]


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("{runtime: 30}", "needs a number and a unit, as in 30 min"),
        ("{runtime: 1:30:00}", "as in 30 min"),
        ("{memory: 8G}", "Did you mean 'GiB'?"),
        ("{cpus: 0}", "at least 1"),
        ("{cpus: cores}", "'cores'"),
        ("{shards: 1e6}", "more than the limit of 1000"),
        ("{gpu: 1}", "Did you mean 'gpus'?"),
        ("{partition: a; reboot}", "the name of a partition"),
    ],
)
def test_bad_resources_are_named(lab, text, words):
    with pytest.raises(RooflabError, match=r"e\.yaml:2: resources") as raised:
        resources(lab, text)
    assert words in str(raised.value)
