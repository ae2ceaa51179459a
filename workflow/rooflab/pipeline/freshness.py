"""Deciding, before any job runs, whether an experiment's results are current.

Snakemake cannot know the headers that a source includes, or which compiler answers to a name. So
each experiment's first input is a request file, which is written again whenever anything that its
last run depended on has changed. The steps then run, and the store spares them what it has.
"""

import os
import time
from dataclasses import dataclass, replace
from functools import cache

import msgspec

from rooflab.backends.builds import recipe_key
from rooflab.backends.environment import inherited_settings
from rooflab.digest import contents_digest, digest, file_digests
from rooflab.machine.probe import probe_key
from rooflab.measure.building import recipes_of
from rooflab.measure.keys import input_files, reference_files
from rooflab.measure.plan import Plan, Request
from rooflab.store.files import read_cached, write_json
from rooflab.store.records import Machine, Probe, Run
from rooflab.store.store import Store, look_up
from rooflab.workspace import PACKAGE, Workspace


@dataclass(frozen=True)
class Completion:
    """Left by a run that reached its end. `files` are those found while building."""

    token: str
    files: dict[str, str]
    store: str
    retry: bool
    """Something failed for a reason that may lie outside all that we watch."""


@dataclass(frozen=True)
class ProbeRequest:
    key: str
    not_before: float
    token: str


def renew_request(workspace: Workspace, plan: Plan, fresh: bool, whole: bool = True) -> Request:
    """`fresh` is remembered, so that a killed run that asked for it goes on as it began.

    `whole` says whether every output is there: Snakemake would not miss a deleted table as long as
    the page that came after it exists.
    """
    path, store = workspace.work_file(plan.name, "request"), Store(workspace.store)
    earlier = read_cached(path, Request)
    done = read_cached(workspace.work_file(plan.name, "completion"), Completion)
    fingerprint = _fingerprint(plan)
    if (
        whole
        and not fresh
        and earlier
        and done
        and not done.retry
        and earlier.token.startswith(fingerprint)
        and (done.token, done.store) == (earlier.token, store.state(plan.name))
        and file_digests(done.files) == done.files
    ):
        return earlier
    look_up(store.run_path(plan.name), Run)  # Refuses a newer format before anything replaces it.
    not_before = time.time() if fresh else earlier.not_before if earlier else 0
    request = replace(plan.request, not_before=not_before, token=fingerprint + _nonce())
    write_json(path, request)
    return request


def renew_probe_request(workspace: Workspace, machine: Machine, fresh: bool, whole: bool) -> None:
    earlier, key = read_cached(workspace.probe_request, ProbeRequest), probe_key(machine)
    not_before = time.time() if fresh else earlier.not_before if earlier else 0
    kept = look_up(Store(workspace.store).probe_path(key), Probe, not_before)
    if not (whole and kept and earlier and earlier.key == key):
        write_json(workspace.probe_request, ProbeRequest(key, not_before, _nonce()))


def _nonce() -> str:
    """Snakemake compares the content of small inputs, so a new request must differ."""
    return os.urandom(8).hex()


def _fingerprint(plan: Plan) -> str:
    kernels = plan.request.experiment.kernels.values()
    return digest(
        msgspec.json.encode(plan.request),
        (plan.machine.identity, inherited_settings(), _own_code()),
        [recipe_key(recipe, plan.machine.identity) for recipe in recipes_of(plan)[0]],
        [contents_digest(input_files(kernel) + reference_files(kernel)) for kernel in kernels],
    )


@cache
def _own_code() -> str:
    files = (path for path in PACKAGE.rglob("*.*") if path.is_file() and path.suffix != ".pyc")
    return contents_digest(sorted(files))
