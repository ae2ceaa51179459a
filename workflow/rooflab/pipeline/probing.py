"""The step that measures the machine's ceilings, and the files that show them."""

import math
import os
import time

from rooflab.core.files import read_cached, write_atomically, write_json
from rooflab.core.progress import Progress
from rooflab.core.workspace import Workspace
from rooflab.machine.detect import detect
from rooflab.machine.probe import measure_ceilings, probe_key
from rooflab.store.machine import Machine, Probe
from rooflab.store.store import Store, add_record, look_up

_FILES = ("local.yaml", "ceilings.csv")


def probe(workspace: Workspace, fresh: bool = False, frozen: bool = False) -> None:
    """Probes this machine.

    With `frozen`, the request that Snakemake wrote says whether to probe afresh.
    """
    asked = read_cached(workspace.probe_request, tuple[float, str]) if frozen else None
    not_before = math.inf if fresh else asked[0] if asked else 0
    publish(workspace, probed(workspace, detect(), not_before))


def submit(workspace: Workspace, fresh: bool) -> None:
    """Writes the request for a probe.

    Each one must differ from the last, because Snakemake compares the content of small inputs.
    """
    write_json(workspace.probe_request, (time.time() if fresh else 0, os.urandom(8).hex()))


def stored(workspace: Workspace, machine: Machine, not_before: float = 0) -> Probe | None:
    return look_up(Store(workspace.store).probe_path(probe_key(machine)), Probe, not_before)


def probed(workspace: Workspace, machine: Machine, not_before: float) -> Probe:
    """The ceilings of this machine, which are measured now unless the store has them."""
    if not (found := stored(workspace, machine, not_before)):
        found = measure_ceilings(machine, Progress("Probing this machine's ceilings").update)
        add_record(Store(workspace.store).probe_path(probe_key(machine)), found)
    return found


def publish(workspace: Workspace, found: Probe) -> None:
    from rooflab.machine.hardware_file import ceilings_csv, hardware_yaml

    if not is_published(workspace, found):
        for name, text in zip(_FILES, (hardware_yaml(found), ceilings_csv(found)), strict=True):
            write_atomically(workspace.results / "hardware" / name, text)
        write_json(workspace.work / "published-probe.json", found.created)


def is_published(workspace: Workspace, found: Probe | None) -> bool:
    """Whether `results/hardware` shows this probe, and not that of another machine."""
    shown = read_cached(workspace.work / "published-probe.json", float)
    exist = all((workspace.results / "hardware" / name).exists() for name in _FILES)
    return bool(found and exist and shown == found.created)
