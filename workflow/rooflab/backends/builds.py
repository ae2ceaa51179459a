"""The table of backends, and builds that are kept until something that they used changes."""

import re
from dataclasses import dataclass, replace
from pathlib import Path

from rooflab.backends.base import Backend, Product, Recipe
from rooflab.backends.command import CommandBackend
from rooflab.backends.cuda.backend import CudaBackend
from rooflab.backends.dependencies import Dependencies
from rooflab.backends.kept import Kept, build_once
from rooflab.backends.native import NativeBackend
from rooflab.backends.python import PythonBackend
from rooflab.backends.revisions import files_among, leak, missing_source, own_files, uses_any
from rooflab.backends.runtime import HARNESS_METHOD, Runtime
from rooflab.backends.tracing import Trace, tracing
from rooflab.core.digest import contents_digest, digest, file_digests
from rooflab.core.errors import PointFailure
from rooflab.machine.card import gpus_key
from rooflab.spec.objects import Variant
from rooflab.store.checks import Failure

_COMMANDS = CommandBackend()
_UNNAMED_FILES = re.compile(rb"__has_(include|embed)|\.inc(bin|lude)")
"""With these, code reaches files that the compiler does not name."""
_traced: dict[str | None, Kept[Product]] = {}
"""The latest build of each family, whose members differ only in the values of their tunables."""


@dataclass(frozen=True)
class Build:
    """`identity` changes with all that could change the program, but not with its path."""

    identity: str
    product: Product | None
    failure: Failure | None
    files: dict[str, str]
    """The digest of each of the user's code files that the program reads in every process."""
    dependencies: Dependencies
    contents: str = ""
    """A digest of the files that went into it.

    It is equal for revisions that did not change them.
    """
    uses_revision: bool = False


def recipe_key(recipe: Recipe, machine_identity: str) -> str:
    """All that is known of a build before it has been observed."""
    variant = recipe.variant
    if why := missing_source(variant):
        return digest(why)
    if variant.device != "cpu" and not variant.is_cuda:  # It may use any GPU that it finds.
        machine_identity = digest(machine_identity, gpus_key())
    if variant.command:
        return digest(
            _COMMANDS.identify(recipe), contents_digest(variant.sources), machine_identity
        )
    return digest(
        [(a.type, a.value is None) for a in recipe.kernel.arguments],
        (recipe.kernel.returns, variant.function, variant.hooks),
        (recipe.precision, recipe.flags, recipe.tunables, recipe.is_reference, recipe.inspection),
        (variant.extra_flags, variant.libraries, contents_digest(variant.sources)),
        (backend_of(recipe.variant).identify(recipe), HARNESS_METHOD, machine_identity),
    )


def obtain_build(recipe: Recipe, machine_identity: str, work: Path, runtime: Runtime) -> Build:
    """A failed build is not kept, because a missing library may be installed later."""
    key = recipe_key(recipe, machine_identity)
    if why := missing_source(recipe.variant):
        return Build(key, None, Failure("build_failed", why), {}, {})
    where = recipe.variant.sources, recipe.variant.folder, str(runtime.folder)
    folder = work.absolute() / "builds" / digest(key, *where)

    family = None
    if recipe.tunables and recipe.variant.is_compiled and not recipe.variant.project:
        untuned = replace(recipe, tunables=dict.fromkeys(recipe.tunables, 0))
        family = digest(recipe_key(untuned, machine_identity), where)

    def build(trace: Trace) -> Product:
        product = _build_like(_traced.get(family), recipe, folder, trace)
        product = product or backend_of(recipe.variant).build(recipe, folder, runtime)
        trace.add_files((*product.used_to_build, *product.used_to_run))
        return product

    def is_whole(product: Product) -> bool:
        return Path(product.placed.get(product.program[0], product.program[0])).exists()

    with tracing(attempt := Trace(runtime)):
        try:
            kept = build_once(folder, Product, build, runtime, is_whole)
        except PointFailure as failure:
            failed = Failure(failure.status, failure.message)
            return Build(key, None, failed, {}, attempt.dependencies())
    here, revision = runtime.surroundings, recipe.variant.revision
    used = files_among(kept.dependencies, here) if revision else []
    # Python looks at files that it does not import. The check tells those that it reads.
    if revision and not recipe.variant.python and (why := leak(revision, used, is_build=True)):
        return Build(key, None, Failure("build_failed", why), {}, kept.dependencies)
    if family:
        _traced[family] = kept
    product, files = kept.result, file_digests(kept.result.used_to_run)
    skipped = Failure("skipped", product.obstacle) if product.obstacle else None
    return Build(
        *(digest(key, kept.ingredients), product, skipped, files, kept.dependencies),
        contents=digest(own_files(kept.ingredients, here, revision)),
        uses_revision=bool(revision and uses_any(revision, used)),
    )


def _build_like(
    sibling: Kept[Product] | None, recipe: Recipe, folder: Path, trace: Trace
) -> Product | None:
    """Build untraced, if a build with other values of the tunables has shown what this one uses.

    Tracing makes a small build a third slower, and a search makes thousands. The compiler names the
    files that it includes. If those are the sibling's, then so is all else that it looks for.
    """
    here = trace.runtime.surroundings
    if sibling is None or not here.hold(sibling.dependencies):
        return None
    used = set(sibling.result.used_to_build)
    own = (path for path in used if not here.is_installed(path))
    if any(_UNNAMED_FILES.search(Path(path).read_bytes()) for path in own):
        return None
    try:
        with tracing(None):
            product = backend_of(recipe.variant).build(recipe, folder, trace.runtime)
    except PointFailure:
        trace.add(sibling.dependencies, {})
        raise
    if set(product.used_to_build) != used:
        return None
    trace.add(sibling.dependencies, sibling.ingredients)
    return product


def backend_of(variant: Variant) -> Backend:
    if variant.command:
        return _COMMANDS
    if variant.python:
        return PythonBackend()
    if variant.is_cuda:
        return CudaBackend()
    return NativeBackend()
