"""Reading an experiment's `model` key."""

from collections.abc import Collection
from dataclasses import replace

from rooflab.core.errors import suggestion
from rooflab.spec.document import Node
from rooflab.spec.modeling import METRICS, TIME, ModelKey
from rooflab.spec.objects import Axis
from rooflab.spec.policy import share
from rooflab.spec.values import expression, expressions


def parse_model(node: Node, printed: Collection[str]) -> ModelKey | None:
    """`node` has been validated. `printed` are the metrics of the experiment's commands."""
    if node.data in (None, False):
        return None
    if node.data is True:
        return ModelKey(node.location)
    targets = node.get("predict", []).as_list()
    over = tuple(dict.fromkeys(item.text for item in node.get("over", []).as_list()))
    over = over or (tuple(targets[0].children) if targets else ())
    for target in targets:
        if target.children.keys() != set(over):
            raise target.location.error(
                f"a predicted point must have a value for each of {', '.join(over)}, and for no "
                "other name."
            )
    metrics = node.get("metrics", []).as_list()
    for metric in metrics:
        if metric.text not in (known := {*METRICS, *printed}):
            raise metric.location.error(
                f"there is no metric '{metric.text}'. {suggestion(metric.text, known)}"
            )
    key = ModelKey(
        location=node.location,
        over=over,
        predict=tuple(map(expressions, targets)),
        metrics=tuple(dict.fromkeys(metric.text for metric in metrics)) or (TIME,),
        verify=node.get("verify", False).data,
    )
    for name in ("budget", "verify"):
        if node.get(name).data and not targets:
            raise node[name].location.error(f"'{name}' needs a point under 'predict'. Add one.")
    if "budget" in node:
        key = replace(key, budget=share(expression(node["budget"]), {}, whole=True))
    if "uncertainty" in node:
        key = replace(key, uncertainty=share(expression(node["uncertainty"]), {}))
    return key


def verifying_blocks(key: ModelKey | None, sweep: list[dict[str, Axis]]) -> list[dict[str, Axis]]:
    """Blocks that add the predicted points to a sweep."""
    return [
        block | {name: Axis(value.location, (value,)) for name, value in target.items()}
        for target in (key.predict if key and key.verify else ())
        for block in sweep
    ]
