"""A declared machine's file."""

from pathlib import Path

from rooflab.core.point import Scope
from rooflab.core.units import BANDWIDTH, BYTES, FLOP_RATE, FREQUENCY, OP_RATE, Dimension, peak_unit
from rooflab.spec.document import Node, read_document
from rooflab.spec.objects import Hardware, MemoryLevel, ThreadFigures
from rooflab.spec.quantities import quantity
from rooflab.spec.schema import validate
from rooflab.spec.values import expression, expressions

_LEVELS = ("L1", "L2", "L3", "HBM", "DRAM", "host")
# Integer peaks are often quoted in FLOP/s too.
_ANY_RATE = Dimension(OP_RATE.units | FLOP_RATE.units, OP_RATE.example)


def load_hardware(path: Path) -> Hardware:
    node = read_document(path)
    validate(node, "hardware")
    cores = expression(node["cores"]).whole({}, least=1)
    scope = {"cores": cores}
    whole = _figures(node, scope)
    if not any(level.bandwidth for name, level in whole.memory.items() if name != "host"):
        raise node["memory"].location.error("no level has a 'bandwidth'. Add one to DRAM or HBM.")
    kind, source = node.get("kind", "cpu").data, node.get("source", "").text
    if "host" in whole.memory and kind != "gpu":
        raise node["memory"]["host"].location.error(
            "only a GPU has a 'host' link. Add 'kind: gpu', or remove 'host'."
        )
    capability = node.get("compute_capability").data
    architecture = round(10 * float(capability)) if capability else None
    if "by_threads" in node and kind != "cpu":
        raise node["by_threads"].location.error(
            "only a CPU can have figures by thread count. Remove 'by_threads'."
        )
    peaks = _peaks_from_clock(node, cores) | whole.peaks
    by_threads = _by_threads(node.get("by_threads", []), cores, {*peaks, *whole.memory})
    bits = node.get("vector_bits").data
    return Hardware(
        path.stem,
        kind,
        cores,
        peaks,
        whole.memory,
        source,
        architecture,
        whole.by_size,
        by_threads,
        bits,
    )


def _peaks_from_clock(node: Node, cores: int) -> dict[str, float]:
    scope = {"cores": cores}
    if ("clock" in node) != ("flops_per_cycle" in node) or not (
        "clock" in node or "peak_flops" in node
    ):
        raise node.location.error(
            "the peak FLOP rate is not fully given. Give 'peak_flops', or both 'clock' and "
            "'flops_per_cycle'."
        )
    return {
        name: cores * _quantity(node["clock"], FREQUENCY, scope) * per_cycle.whole(scope, least=1)
        for name, per_cycle in expressions(node.get("flops_per_cycle", {})).items()
    }


def _by_threads(node: Node, cores: int, known: set[str]) -> dict[int, ThreadFigures]:
    found, scope = {}, {"cores": cores}
    for entry in node.as_list():
        threads = expression(entry["threads"]).whole(scope, least=1)
        if threads > cores or threads in found:
            why = "is listed twice" if threads in found else f"is more than the {cores} 'cores'"
            raise entry["threads"].location.error(f"the thread count {threads} {why}.")
        for name, child in (*entry.get("peak_flops", {}).items(), *entry.get("memory", {}).items()):
            if name not in known:
                raise child.location.error(
                    f"'{name}' is given only for some thread counts. Give it for all cores too, "
                    "outside 'by_threads'."
                )
        found[threads] = _figures(entry, scope)
    return found


def _figures(node: Node, scope: Scope) -> ThreadFigures:
    peaks = {
        name: _quantity(peak, FLOP_RATE if peak_unit(name) == "FLOP/s" else _ANY_RATE, scope)
        for name, peak in node.get("peak_flops", {}).items()
    }
    levels = node.get("memory", {})
    memory = {name: _level(levels[name], scope) for name in _LEVELS if name in levels}
    by_size = {
        round(_quantity(pair[0], BYTES, scope)): _quantity(pair[1], BANDWIDTH, scope)
        for pair in node.get("by_size", []).as_list()
    }
    return ThreadFigures(peaks, memory, dict(sorted(by_size.items())))


def _level(node: Node, scope: Scope) -> MemoryLevel:
    return MemoryLevel(
        round(_quantity(node["size"], BYTES, scope)) if "size" in node else None,
        _quantity(node["bandwidth"], BANDWIDTH, scope) if "bandwidth" in node else None,
        {
            name: _quantity(rate, BANDWIDTH, scope)
            for name, rate in node.get("patterns", {}).items()
        },
    )


def _quantity(node: Node, dimension: Dimension, scope: Scope) -> float:
    return quantity(expression(node), dimension, scope)
