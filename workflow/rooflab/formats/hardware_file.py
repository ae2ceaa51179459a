"""A probed machine as a file that can stand in `hardware/`."""

import time

import yaml

from rooflab.analysis.roofline import measured_roof
from rooflab.store.records import Probe


def hardware_yaml(probe: Probe) -> str:
    machine = probe.machine
    roof = measured_roof(probe, machine.cores)
    memory: dict[str, dict[str, str]] = {level.name: {} for level in roof.levels}
    for level in roof.levels:
        if level.capacity:
            size = level.capacity if level.name == "L3" else machine.caches[level.name]
            memory[level.name]["size"] = f"{size / 2**10:.0f} KiB"
        memory[level.name]["bandwidth"] = f"{(level.bandwidth or 0) / 1e9:.5g} GB/s"
    content = {
        "kind": "cpu",
        "cores": machine.cores,
        "peak_flops": {name: f"{peak / 1e9:.5g} GFLOP/s" for name, peak in roof.peaks.items()},
        "memory": memory,
        "source": (
            f"Measured by rooflab on {time.strftime('%Y-%m-%d', time.gmtime(probe.created))}: "
            f"{machine.cpu}, {probe.vector_bits}-bit vectors, {probe.compiler}. Rates are for all "
            f"{machine.cores} cores together and do not count write-allocate traffic. L1 and L2 "
            "sizes are for one core; that of L3 is the working set up to which it still helped."
        ),
    }
    return yaml.safe_dump(content, sort_keys=False, width=100)
