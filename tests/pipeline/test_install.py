import os
import subprocess
import sys

from rooflab.core.workspace import SHIPPED
from tests.lab import Lab


def test_the_wheel_runs_in_a_new_environment(tmp_path):
    """With only the dependencies that it declares, and no sight of the checkout."""
    env = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
    programs, workspace = tmp_path / "venv" / "bin", tmp_path / "workspace"

    def run(*command, cwd=tmp_path):
        done = subprocess.run(command, cwd=cwd, env=env, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
        return done.stdout

    pip = (sys.executable, "-m", "pip")
    run(*pip, "wheel", "--no-deps", SHIPPED)
    run(sys.executable, "-m", "venv", "--without-pip", "venv")
    run(*pip, "--python", programs / "python", "install", "--no-compile", *tmp_path.glob("*.whl"))
    run(programs / "rooflab", "init", workspace)
    assert os.access(workspace / "workflow/profiles/generic/cancel.sh", os.X_OK)
    assert (workspace / "workflow/profiles/slurm/config.yaml").is_file()

    settings = ("hardware=crackle1", "measure={repetitions: 1}")
    run(programs / "snakemake", "--cores", "8", "--config", *settings, cwd=workspace)
    made = Lab(workspace, keep=True)
    assert set(made.table("first").status) == {"ok"}
    assert (made.workspace.results / "first" / "report.html").is_file()
    run(programs / "rooflab", "plan", "cancellation", cwd=workspace)  # One that only ships.
