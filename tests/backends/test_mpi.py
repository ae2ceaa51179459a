"""The shipped MPI programs under a real mpirun, through shared memory alone."""

import os
import shutil
from pathlib import Path

import pytest

from rooflab.core.workspace import SHIPPED
from tests.lab import processes_under
from tests.support import needs

ON_THIS_MACHINE = {
    "OMPI_MCA_pml": "ob1",
    "OMPI_MCA_btl": "self,vader",
    "OMPI_MCA_oob_tcp_if_include": "lo",
    "OMPI_MCA_rmaps_base_oversubscribe": "1",
}
ONCE = {"repetitions": 1}


@pytest.fixture
def mpi_lab(lab, monkeypatch):
    for name, value in ON_THIS_MACHINE.items():
        monkeypatch.setenv(name, value)
    for name in ("OMPI_ALLOW_RUN_AS_ROOT", "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM"):
        monkeypatch.delenv(name, raising=False)
    return lab


@needs("mpicc", "mpirun")
def test_pingpong_gives_latency_and_bandwidth(mpi_lab):
    sweep = {"ranks": 2, "size": [1, 2**20]}
    mpi_lab.experiment({"kernel": "mpi-pingpong", "sweep": sweep, "measure": ONCE})
    summary = mpi_lab.run()
    assert list(summary.status) == ["unchecked"] * 2, list(summary.message)
    assert list(summary.gbytes_per_s) == pytest.approx(summary["size"] / summary.time_s / 1e9)
    assert (summary.time_s < summary.process_wall_s / 10).all()


@needs("mpicc", "mpirun")
def test_jacobi_is_right_on_uneven_strips_and_wrong_without_its_exchange(mpi_lab):
    sweep = [{"ranks": [1, 3], "n": 19, "sweeps": 7}, {"ranks": 2, "n": 8, "precision": "fp32"}]
    mpi_lab.experiment({"kernel": "mpi-jacobi", "sweep": sweep, "measure": ONCE})
    summary = mpi_lab.run()
    assert list(summary.status) == ["ok"] * 3, list(summary.message)
    assert (summary.exchange_s < summary.time_s).all()
    assert list(mpi_lab.table(file="scaling").ranks) == [1, 3]

    own = mpi_lab.root / "config/kernels/mpi-jacobi"
    source = shutil.copytree(SHIPPED / "config/kernels/mpi-jacobi", own) / "jacobi.c"
    source.write_text(source.read_text().replace("        exchange(&strip, u);\n", ""))
    mpi_lab.experiment({"kernel": "mpi-jacobi", "sweep": {"ranks": 2, "n": 19}})
    assert [check.status for check in mpi_lab.check()] == ["wrong"]


@needs("mpicc", "mpirun")
def test_more_ranks_than_slots_are_skipped(mpi_lab, monkeypatch):
    monkeypatch.delenv("OMPI_MCA_rmaps_base_oversubscribe")
    mpi_lab.experiment({"kernel": "mpi-pingpong", "sweep": {"ranks": os.cpu_count() + 1}})
    (check,) = mpi_lab.check()
    assert check.status == "skipped" and "fewer slots" in check.message
    assert processes_under(mpi_lab.root) == []


@needs("mpirun")
def test_a_users_own_command_is_not_opted_in_to_run_as_root(mpi_lab):
    mpi_lab.experiment({"kernel": {"variants": {"v": {"command": ["mpirun", "-n", 1, "true"]}}}})
    (check,) = mpi_lab.check()
    is_root = os.geteuid() == 0
    assert check.status == ("skipped" if is_root else "unchecked")
    assert ("OMPI_ALLOW_RUN_AS_ROOT_CONFIRM" in check.message) == is_root


@pytest.mark.parametrize("name", ["mpi-pingpong", "mpi-jacobi"])
def test_without_mpi_every_point_is_skipped(lab, monkeypatch, name):
    which = shutil.which
    monkeypatch.setattr(
        shutil, "which", lambda n, **k: None if "mpi" in Path(n).name else which(n, **k)
    )
    summary = lab.run(name)
    assert set(summary.status) == {"skipped"}
    assert set(summary.message) == {"There is no program 'mpirun'. Install it, or put it on PATH."}
