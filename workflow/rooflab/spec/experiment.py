"""An experiment's file."""

import os
from collections.abc import Collection, Mapping
from typing import Any

import yaml

from rooflab.core.errors import Location, suggestion
from rooflab.core.names import AXES, CONTEXT_NAMES, REVISION, require_experiment_name, require_free
from rooflab.core.workspace import Workspace
from rooflab.spec.axes import CHOICES
from rooflab.spec.document import Node, node_of, read_document, source_text
from rooflab.spec.expression import Expression
from rooflab.spec.imports import column_names, imported_files
from rooflab.spec.kernel import load_kernel, parse_kernel
from rooflab.spec.model_key import parse_model, verifying_blocks
from rooflab.spec.objects import CONFIG_IN_FORCE, Axis, Config, Experiment, Kernel
from rooflab.spec.projection import projected_machines
from rooflab.spec.resources import parse_resources
from rooflab.spec.revisions import parse_git, with_revisions, without_revisions
from rooflab.spec.scaling import parse_scaling
from rooflab.spec.schema import validate
from rooflab.spec.search_key import parse_search
from rooflab.spec.values import expression, expressions, optional_expression


def load_experiment(
    workspace: Workspace, config: Config, name: str, with_axis: bool = True
) -> Experiment:
    """Without `with_axis`, it has only the working tree, whatever revisions it names."""
    asked_at = config.experiments.get(name, Location(""))
    path = workspace.find("experiment", name, asked_at)
    require_experiment_name(name, asked_at)
    found = _parse(workspace, config, name, read_document(path), source_text(path))
    return with_revisions(workspace, found) if with_axis else without_revisions(found)


def experiment_from(
    workspace: Workspace, config: Config, name: str, keys: Mapping[str, Any]
) -> Experiment:
    """An experiment that is given as a dict. Its paths are relative to the workspace."""
    require_experiment_name(name, Location("name"))
    node = node_of(keys, Location(str(workspace.root / f"<{name}>")))
    text = yaml.safe_dump(node.data, sort_keys=False)
    return with_revisions(workspace, _parse(workspace, config, name, node, text))


def _parse(workspace: Workspace, config: Config, name: str, node: Node, text: str) -> Experiment:
    validate(node, "experiment")
    imports = imported_files(node)
    kernels = _kernels(workspace, node.get("kernel"), name)
    parameters = {key for kernel in kernels.values() for key in kernel.parameters}
    tunables = {key for k in kernels.values() for v in k.variants.values() for key in v.tunables}
    axes = {*AXES, REVISION, *parameters, *tunables}

    derive = expressions(node.get("derive", {}))
    blocks = node.get("sweep", {}).as_list()
    where = optional_expression(node, "where")
    counts_by_default = not imports and os.environ.get("ROOFLAB_COUNT") != "false"
    counting = node.get("count", "auto" if counts_by_default else False)
    count = None if counting.data == "auto" else _choice(counting)
    profile = _choice(node.get("profile", False))
    model = parse_model(node.get("model", False), _printed_metrics(kernels))
    sweep = [{key: _axis(child) for key, child in block.items()} for block in blocks]
    if not imports:  # Else the names are known only once the files are read.
        for key, value in derive.items():
            require_free(key, value.location)
        for mapping in (*blocks, node.get("baseline", {})):
            _require_axes(mapping, axes, derive)
        variants = {key for kernel in kernels.values() for key in kernel.variants}
        for condition in filter(None, (where, count, profile)):
            condition.require_names({*axes, *derive, *CONTEXT_NAMES})
            condition.require_words({**CHOICES, "kernel": kernels, "variant": variants})
        if model and model.verify:
            _require_axes(node["model"]["predict"].as_list()[0], axes, derive)
    return Experiment(
        name=name,
        settings=tuple(sorted(parameters | tunables)),
        description=node.get("description", "").text,
        kernels=kernels,
        imports=imports,
        columns=column_names(node),
        sweep=(*sweep, *verifying_blocks(model, sweep)),
        derive=derive,
        where=where,
        baseline=expressions(node.get("baseline", {})),
        measure=config.measure | expressions(node.get("measure")),
        check=node.get("check", "require").data,
        location=node.get("sweep").location,
        yaml={
            CONFIG_IN_FORCE: config.yaml,
            f"config/experiments/{name}.yaml": text,
        },
        search=parse_search(node, kernels.values(), axes),
        scaling=parse_scaling(node.get("scaling")),
        count=count,
        auto_count=counting.data == "auto",
        profile=profile,
        resources=parse_resources(node.get("resources")),
        project=projected_machines(workspace, node),
        model=model,
        git=parse_git(node.get("git", {})),
    )


def _printed_metrics(kernels: dict[str, Kernel]) -> set[str]:
    commands = [v.command for kernel in kernels.values() for v in kernel.variants.values()]
    return {name for command in commands if command for name in command.metrics}


def _kernels(workspace: Workspace, node: Node, experiment: str) -> dict[str, Kernel]:
    kernels = {}
    for item in node.as_list():
        if isinstance(item.data, dict):
            kernel = parse_kernel(item.get("function", experiment).text, item, {})
        else:
            kernel = load_kernel(workspace.find("kernel", item.text, item.location))
        if kernel.name in kernels:
            raise item.location.error(f"two kernels are named '{kernel.name}'. Keep one.")
        kernels[kernel.name] = kernel
    return kernels


def _require_axes(node: Node, axes: Collection[str], derive: dict[str, Expression]) -> None:
    for key, child in node.items():
        if key in derive:
            raise child.location.error(f"'{key}' is under 'derive' too. Keep one of the two.")
        if key not in axes:
            raise child.location.error(
                f"'{key}' is not a parameter, a tunable or a built-in axis. {suggestion(key, axes)}"
            )


def _choice(node: Node) -> Expression | None:
    """`true`, `false` or `{where: ...}`, as a condition on points."""
    if isinstance(node.data, dict):
        return expression(node["where"])
    return expression(node) if node.data else None


def _axis(node: Node) -> Axis:
    if not isinstance(node.data, dict):
        return Axis(node.location, tuple(map(expression, node.as_list())))
    if "step" in node and "times" in node:
        raise node.location.error("a range cannot have both 'step' and 'times'. Keep one.")
    ends = (expression(node["from"]), expression(node["to"]))
    if "times" in node:
        return Axis(node.location, ends, times=expression(node["times"]))
    return Axis(node.location, ends, step=expression(node.get("step", 1)))
