"""Tell `mpirun` and `srun`, within a Slurm job, which nodes the job has and where ranks go."""

import json
import math
import os

_KEPT = "ROOFLAB_SLURM_VARIABLES"
_OF_THE_BATCH_SCRIPT = (
    "SLURM_CPUS_PER_TASK",
    "SLURM_TRES_PER_TASK",
    "SLURM_NTASKS",
    "SLURM_NPROCS",
)


def remember() -> None:
    """Call this in the job's first process. Snakemake hides Slurm's variables from later ones."""
    if "SLURM_JOB_NODELIST" in os.environ:
        own = {name: value for name, value in os.environ.items() if name.startswith("SLURM_")}
        os.environ[_KEPT] = json.dumps(own)


def launcher_environment(ranks: int, threads: int, cores: int) -> dict[str, str]:
    """Ranks fill the cores of one node, and then those of the next, as the roofs assume.

    If there are more ranks than the job has cores, they are spread evenly over the nodes.
    """
    job: dict[str, str] = json.loads(os.environ.get(_KEPT, "{}"))
    if not job:
        return {}
    nodes = int(job.get("SLURM_JOB_NUM_NODES", 1))
    slots = max(cores // threads, math.ceil(ranks / nodes))
    used = str(math.ceil(ranks / slots))
    return {name: value for name, value in job.items() if name not in _OF_THE_BATCH_SCRIPT} | {
        "SLURM_TASKS_PER_NODE": f"{slots}(x{nodes})",  # Open MPI and Hydra read their slots here.
        "SLURM_JOB_NUM_NODES": used,  # These two are the defaults of `srun --nodes`.
        "SLURM_NNODES": used,
    }
