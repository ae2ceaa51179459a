"""The environment of a kernel's process, and the CPUs that its threads and ranks run on."""

import os
import re
import shutil
from collections.abc import Mapping, Sequence
from functools import cache
from pathlib import Path

# Snakemake exports these from --cores, which says nothing of what a point asks for.
THREAD_COUNTS = (
    "OMP_NUM_THREADS",
    "OPENBLAS_NUM_THREADS",
    "GOTO_NUM_THREADS",
    "MKL_NUM_THREADS",
    "BLIS_NUM_THREADS",
    "NUMEXPR_NUM_THREADS",
    "NUMBA_NUM_THREADS",
    "VECLIB_MAXIMUM_THREADS",
)
# With either, OpenMP could use fewer threads than the point is reported with.
_THREAD_LIMITS = ("OMP_DYNAMIC", "OMP_THREAD_LIMIT")
_OURS = {*THREAD_COUNTS, *_THREAD_LIMITS}
_PLACES = ("OMP_PLACES", "GOMP_CPU_AFFINITY", "KMP_AFFINITY", "KMP_HW_SUBSET")
# The parameters by which Open MPI 4 and Open MPI 5 start each rank through another program.
_RANK_AGENTS = ("OMPI_MCA_orte_fork_agent", "PRTE_MCA_odls_base_exec_agent")
_PLACES_RANKS = re.compile(
    r"--?(bind-to|rankfile|cpu-(set|list)|map-by(?![ =]slot\b)|hostfile|machinefile)\b"
    r"|(binding|mapping)_policy|(fork|exec)[_-]agent"
)
_AFFECT_SPEED = (
    *("OMP_", "GOMP_", "KMP_", "OPENBLAS_", "MKL_", "BLIS_", "LD_", "MALLOC_", "GLIBC_"),
    *("OMPI_MCA_", "OMPI_ALLOW_", "PRTE_MCA_", "MPICH_", "I_MPI_", "UCX_"),
    *("CUDA_LAUNCH_", "CUDA_DEVICE_MAX_", "CUDA_MPS_ACTIVE_", "NVIDIA_TF32_", "TORCH_CUDNN_"),
)


def inherited_settings() -> dict[str, str]:
    """The caller's variables that can change a kernel's speed, and so belong to its record."""
    return {
        name: value
        for name, value in sorted(os.environ.items())
        if name.startswith(_AFFECT_SPEED) and name not in _OURS
    }


def replaced_settings() -> list[str]:
    """The caller's variables that would have changed a point's number of threads."""
    return [name for name in _THREAD_LIMITS if os.environ.get(name, "false").lower() != "false"]


def places_threads(own: Mapping[str, str]) -> bool:
    """Whether the caller or the variant's `env` asks for another placement than ours."""
    env = os.environ | dict(own)
    return any(map(env.get, _PLACES)) or _binding(env) not in ("close", "true", "false")


def kernel_environment(threads: int, cpus: Sequence[int], own: Mapping[str, str]) -> dict[str, str]:
    """With `cpus`, OpenMP's threads are pinned to them. The variant's `env` has the last word."""
    env = {name: value for name, value in os.environ.items() if name not in _OURS}
    env |= dict.fromkeys(THREAD_COUNTS, str(threads)) | {"OMP_DYNAMIC": "false"}
    if not cpus:
        env["OMP_WAIT_POLICY"] = "passive"  # Untimed runs share the machine.
    elif not places_threads(own) and _binding(env | dict(own)) != "false":
        # OpenMP binds the initial thread to the first place, and every thread that pthread_create
        # makes inherits that. So the first place holds all the CPUs.
        places = [_listed(cpus), *map(str, cpus[1:])]
        env["OMP_PLACES"] = ",".join(f"{{{place}}}" for place in places)
        env["OMP_PROC_BIND"] = env.get("OMP_PROC_BIND") or "close"
    return env | dict(own)


def command_environment(
    threads: int, ranks: int, cpus: Sequence[int], own: Mapping[str, str]
) -> dict[str, str]:
    """MPI ranks get no OMP_PLACES from us, since all would then run on its first place."""
    env = kernel_environment(threads, cpus, own)
    unwanted = {"OMP_PLACES", "OMP_PROC_BIND"} - os.environ.keys() if ranks > 1 else ()
    return {name: value for name, value in env.items() if name not in unwanted}


def unpinned_environment() -> dict[str, str]:
    """The environment of a command that chooses its own threads.

    Only `env` may set their number.
    """
    return {name: value for name, value in os.environ.items() if name not in THREAD_COUNTS}


def rank_binding(threads: int, cpus: Sequence[int], words: Sequence[str]) -> dict[str, str]:
    """The variables that give each rank of Open MPI its own `threads` of the `cpus`.

    Open MPI binds ranks to the machine's first cores, whatever CPUs it was started on. Nothing is
    set if the caller or the command's `words` say where the ranks go.
    """
    settings = [name for name in os.environ if "_MCA_" in name]
    if not cpus or _PLACES_RANKS.search(" ".join([*words, *settings])) or not _rank_agent():
        return {}
    shares = [_listed(cpus[first : first + threads]) for first in range(0, len(cpus), threads)]
    return dict.fromkeys(_RANK_AGENTS, _rank_agent()) | {"ROOFLAB_RANK_CPUS": " ".join(shares)}


def preloading(library: str, env: Mapping[str, str]) -> dict[str, str]:
    """The variable that loads the library before those that `env` already preloads."""
    return {"LD_PRELOAD": f"{_plain_path(library)} {env.get('LD_PRELOAD', '')}".strip()}


@cache
def _plain_path(file: str) -> str:
    """LD_PRELOAD cannot hold a path with a space or a colon, and Open MPI splits one at spaces."""
    if " " not in file and ":" not in file:
        return file
    return f"/proc/{os.getpid()}/fd/{os.open(file, os.O_RDONLY)}"


@cache
def _rank_agent() -> str:
    script = _plain_path(str(Path(__file__).with_name("bind_rank.sh")))
    return f"/bin/sh {script}" if shutil.which("taskset") else ""


def _binding(env: Mapping[str, str]) -> str:
    return env.get("OMP_PROC_BIND", "").strip().lower() or "close"


def _listed(cpus: Sequence[int]) -> str:
    return ",".join(map(str, cpus))
