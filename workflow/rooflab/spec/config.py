"""`config/config.yaml`, with what the command line overrides."""

import difflib
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import fields
from pathlib import Path
from typing import Any

import yaml

from rooflab.core.errors import Location, RooflabError
from rooflab.core.workspace import Workspace
from rooflab.spec.document import Node, merged, node_of, read_document, without
from rooflab.spec.ert import load_ert
from rooflab.spec.hardware import load_hardware
from rooflab.spec.objects import Config, Hardware, MeasurePolicy
from rooflab.spec.schema import validate
from rooflab.spec.values import expressions


def find_hardware(workspace: Workspace, named: Node) -> Hardware:
    """A name in `hardware/`, or the path of an Empirical Roofline Toolkit's JSON file."""
    folder, name = workspace.root / "hardware", named.text.removesuffix(".json")
    is_shadowed = name == named.text and (folder / f"{name}.yaml").is_file()
    if (folder / f"{name}.json").is_file() and not is_shadowed:
        return load_ert(folder / f"{name}.json")
    if name != named.text:
        return load_ert(named.file())
    return load_hardware(workspace.find("machine", name, named.location))


def load_config(
    workspace: Workspace,
    overrides: Mapping[str, Any] | None = None,
    snakemake_files: Sequence[Path] | None = None,
) -> Config:
    """The workspace's file, and then `overrides`.

    With `snakemake_files`, the overrides are Snakemake's `config`, which it has read from those
    files and the command line. It may hold keys for the user's own rules too.
    """
    own, overrides = workspace.root / "config" / "config.yaml", dict(overrides or {})
    if not own.parent.is_dir() and "experiments" not in overrides:
        raise workspace.not_a_workspace()
    foreign = set() if snakemake_files is None else set(filter(_is_foreign, overrides))
    overrides = {key: value for key, value in overrides.items() if key not in foreign}
    layers = [without(read_document(own), foreign)] if own.exists() else []
    layers += _traced(overrides, snakemake_files or ())
    node = node_of({}, Location(str(own)))
    for layer in layers:
        validate(layer, "config")
        node = merged(node, layer)

    named = node.get("hardware", "local")
    hardware = None
    if named.text.lower() != "local":
        hardware = find_hardware(workspace, named)
    return Config(
        hardware=hardware,
        probe=node.get("probe", hardware is None).data,
        experiments={item.text: item.location for item in node.get("experiments").as_list()},
        measure=expressions(node.get("measure")),
        strict=node.get("strict", False).data,
        fresh=node.get("fresh", False).data,
        yaml=yaml.safe_dump({k: v for k, v in node.data.items() if k != "fresh"}, sort_keys=False),
    )


def _is_foreign(key: object) -> bool:
    """Whether a key belongs to the user's own rules. A key that resembles one of ours does not."""
    ours = [field.name for kind in (Config, MeasurePolicy) for field in fields(kind)]
    return not difflib.get_close_matches(str(key).lower(), ours, cutoff=0.85)


def _traced(overrides: dict[str, Any], files: Sequence[Path]) -> list[Node]:
    """Each value is read again from the file that has it, so that an error can name its line."""
    layers, left = [], dict(overrides)
    for file in reversed(files):
        with suppress(yaml.YAMLError, RooflabError):  # It may be meant for other rules alone.
            node, data = read_document(file), yaml.safe_load(file.read_bytes())
            found = {key for key in left if key in node and data[key] == left[key]}
            layers.append(without(node, node.children.keys() - found))
            left = {key: value for key, value in left.items() if key not in found}
    return [*layers, node_of(left, Location("--config"))]
