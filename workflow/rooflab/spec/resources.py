"""`resources`: what an experiment's jobs ask of a cluster."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

from rooflab.core.units import BYTES, SECONDS, Dimension
from rooflab.spec.expression import Expression
from rooflab.spec.quantities import quantity

if TYPE_CHECKING:
    from rooflab.spec.document import Node

_LEAST_AND_MOST = {"nodes": (1, 10**5), "cpus": (1, 10**5), "gpus": (0, 100), "shards": (1, 1000)}
_RUNTIME = Dimension(SECONDS.units | {"d": 86400}, "30 min")
_MEMORY = Dimension(BYTES.units, "16 GiB")


@dataclass(frozen=True)
class Resources:
    """None leaves a value to the profile. CPUs, GPUs and memory are those of each node."""

    nodes: int | None = None
    cpus: int | None = None
    gpus: int | None = None
    memory: int | None = None
    runtime: float | None = None
    partition: str | None = None
    constraint: str | None = None
    modules: tuple[str, ...] = ()
    shards: int | None = None


def parse_resources(node: "Node") -> Resources:
    """The values cannot use `cores` or cache sizes, because no machine has been allocated yet."""
    given = {key: Expression(child.text, child.location) for key, child in node.items()}
    return Resources(
        nodes=_count(given, "nodes"),
        cpus=_count(given, "cpus"),
        gpus=_count(given, "gpus"),
        memory=round(quantity(given["memory"], _MEMORY, {})) if "memory" in given else None,
        runtime=quantity(given["runtime"], _RUNTIME, {}) if "runtime" in given else None,
        partition=given["partition"].text if "partition" in given else None,
        constraint=given["constraint"].text if "constraint" in given else None,
        modules=tuple(name for item in node.get("modules").as_list() for name in item.text.split()),
        shards=_count(given, "shards"),
    )


def _count(given: dict[str, Expression], key: str) -> int | None:
    if key not in given:
        return None
    least, most = _LEAST_AND_MOST[key]
    if (count := given[key].whole({}, least)) > most:
        raise given[key].location.error(f"{count} is more than the limit of {most}.")
    return count
