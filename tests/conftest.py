import os
import platform
from pathlib import Path

import pytest
from hypothesis import settings

from tests.lab import Lab

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=60, database=None)
settings.load_profile("seeded")
# The decoder that these tests import is installed on x86-64 only.
collect_ignore = [] if platform.machine() == "x86_64" else ["toolchain/test_instruction_traces.py"]


@pytest.fixture(scope="session")
def runtime_folder(tmp_path_factory):
    return tmp_path_factory.mktemp("runtime")


@pytest.fixture
def lab(tmp_path, runtime_folder):
    """Its path has a space and a quote, as a user's may. All labs share one built harness."""
    made = Lab(tmp_path / "my lab's")
    made.workspace.work.mkdir(parents=True)
    (made.workspace.work / "runtime").symlink_to(runtime_folder)
    return made


@pytest.fixture
def samples():
    """Real files of other tools, which are not ours to ship."""
    if not (folder := os.environ.get("ROOFLAB_SAMPLES")):
        pytest.skip("needs ROOFLAB_SAMPLES, a folder of other tools' files")
    return Path(folder)


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item, call):
    report = yield
    if report.skipped and os.environ.get("ROOFLAB_NO_SKIPS"):
        report.outcome = "failed"
        report.longrepr = f"may not be skipped here: {report.longrepr}"
    return report
