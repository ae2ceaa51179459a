"""An experiment's `project:`: the machines that its points are projected to."""

from rooflab.core.workspace import Workspace
from rooflab.spec.document import Node
from rooflab.spec.hardware import load_hardware
from rooflab.spec.objects import Hardware


def projected_machines(workspace: Workspace, experiment: Node) -> tuple[Hardware, ...]:
    """Their figures are stored with the run, so its report can be made again without the files."""
    paths = (
        workspace.find("machine", item.text, item.location)
        for item in experiment.get("project", []).as_list()
    )
    return tuple(map(load_hardware, dict.fromkeys(paths)))
