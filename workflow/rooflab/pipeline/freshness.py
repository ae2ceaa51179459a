"""Decide, before any job runs, whether an experiment's results are current.

Snakemake cannot know which headers a source includes, or which compiler a name leads to. So a
request carries a token, which is a digest of everything that is known before the run. The last step
of the run saves that token, together with the dependencies that the run turned out to have.
"""

import os
import platform
import shutil
import time
from dataclasses import dataclass, field, replace
from pathlib import Path

import msgspec

from rooflab.backends.builds import recipe_key
from rooflab.backends.dependencies import Dependencies, Surroundings
from rooflab.backends.environment import inherited_settings
from rooflab.core.digest import contents_digest, digest
from rooflab.core.files import read_cached, write_json
from rooflab.core.workspace import Workspace, own_code
from rooflab.engine.building import recipes_of
from rooflab.engine.plan import Plan, Request
from rooflab.engine.records import input_files, reference_files
from rooflab.store.records import RunRecord
from rooflab.store.store import Store, look_up


@dataclass(frozen=True)
class Completion:
    """The file that a step leaves once it has written the run.

    `files` are the run's dependencies.
    """

    token: str
    files: Dependencies
    store: str
    retry: bool
    """Whether a point failed for a reason that its dependencies may not show."""
    work: str
    """The work folder, from which the workspace's own paths are found."""
    host: str = field(default_factory=platform.node)

    @property
    def holds(self) -> bool:
        return not self.retry and Surroundings(Path(self.work)).hold(self.files)


def conclude(
    workspace: Workspace,
    request: Request,
    step: str,
    run: RunRecord,
    files: Dependencies,
    retry: bool,
) -> None:
    """Write the run, and then what it depended on, as the output of the rule `step`."""
    store, state = Store(workspace.store), ""
    write_json(workspace.work_file(run.name, "run"), run)
    if not workspace.shard:  # A shard's run is only a part of the experiment's.
        store.add_run(run, awaits_counts=step != request.last_step)
        state = store.state(run.name)
    done = Completion(request.token, files, state, retry, str(workspace.work.absolute()))
    write_json(workspace.work_file(run.name, step), done)


def submit(
    workspace: Workspace, request: Request, plan: Plan | None, fresh: bool, watched: object = None
) -> Request:
    """Give the request its token, and write it for the first step.

    That changes no result, so a dry run may do it. `plan` is for this machine, where one can be
    made, and `watched` is whatever else the results depend on.
    """
    name = request.experiment.name
    if last := Store(workspace.store).last_run_path(name):
        look_up(last, RunRecord)  # A newer format is refused before anything is measured.
    earlier = read_cached(workspace.work_file(name, "not-before"), float) or 0.0
    request = replace(request, not_before=time.time() if fresh else earlier)
    request = replace(request, token=digest(_fingerprint(request, plan), watched))
    # Snakemake compares the content of small inputs, so each request must differ from the last.
    write_json(workspace.work_file(name, "request"), replace(request, nonce=os.urandom(8).hex()))
    return request


def accept(workspace: Workspace, request: Request) -> None:
    """Records that the first step has begun.

    If a `fresh` run is killed, the next run goes on with it, and still ignores the older records.
    """
    name = request.experiment.name
    write_json(workspace.whole.work_file(name, "not-before"), request.not_before)
    for later in ("builds", "checks", "measure", "count"):
        workspace.work_file(name, later).unlink(missing_ok=True)


def completion(workspace: Workspace, request: Request) -> Completion | None:
    """What the last step left in this workspace or shard, if it was for this request."""
    step = request.last_step_on_node if workspace.shard else request.last_step
    done = read_cached(workspace.work_file(request.experiment.name, step), Completion)
    return done if done and done.token == request.token else None


def is_current(workspace: Workspace, request: Request) -> bool:
    done = completion(workspace, request)
    state = Store(workspace.store).state(request.experiment.name)
    return bool(done and done.store == state and done.holds)


def _fingerprint(request: Request, plan: Plan | None) -> object:
    """Everything that the results are known to depend on before the run.

    On a cluster the compute nodes cannot be seen, but their jobs inherit this PATH and its
    compilers.
    """
    experiment, recipes = request.experiment, []
    if plan:
        identity = plan.machine.identity
        recipes = [recipe_key(r, identity) for r in recipes_of(plan, plan.points).values()]
    files = [*experiment.imports.values(), *(plan.matrices if plan else ())]
    for kernel in experiment.kernels.values():
        files += input_files(kernel) + reference_files(kernel)
        files += [source for variant in kernel.variants.values() for source in variant.sources]
    return (
        msgspec.json.encode(request).decode(),
        (recipes, contents_digest(files), inherited_settings(), own_code()),
        request.is_counted and _counting_tools(),
    )


def _counting_tools() -> object:
    from rooflab.collectors import callgrind

    return callgrind.version(), shutil.which("ncu")
