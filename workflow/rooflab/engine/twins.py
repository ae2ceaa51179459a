"""Points that run identical binaries in the same way. Only one of them is timed."""

import hashlib
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from rooflab.backends.builds import backend_of
from rooflab.core.digest import digest
from rooflab.core.groups import grouped
from rooflab.core.point import Point
from rooflab.engine.records import Records
from rooflab.engine.runners import Runners


def find_twins(points: Sequence[Point], runners: Runners, records: Records) -> list[list[Point]]:
    """Splits the points into sets with the same code, libraries, arguments, environment and
    CPUs."""
    found: list[list[Point]] = []
    for alike in grouped(points, lambda point: _circumstances(point, runners, records)).values():
        if not alike[1:]:
            found.append(alike)
            continue
        # Revisions of equal files are twins even if the path of an export got into the program.
        by_files = grouped(alike, lambda point: _files(point, runners)).values()
        by_code = grouped(by_files, lambda same: _code(same[0], runners)).values()
        found += ([point for same in twins for point in same] for twins in by_code)
    return found


def _files(point: Point, runners: Runners) -> object:
    return replace(point, revision=None), runners.builds.of(runners.plan.recipe(point)).contents


def _circumstances(point: Point, runners: Runners, records: Records) -> str:
    """A digest of all but the code that affects a run, including the files that the check read."""
    plan, variant, check = runners.plan, runners.plan.variant(point), records.checks[point]
    tolerance = variant.tolerance and (variant.tolerance.rtol, variant.tolerance.atol)
    has_revisions = bool(plan.request.experiment.revisions)
    read = records.files_read(point) if has_revisions else check.dependencies[:1]
    recipe = plan.recipe(replace(point, revision=None))
    return digest(
        (records.problem(point), point.cache, point.threads, point.ranks),
        (variant.env, variant.folder, variant.device, read),
        variant.command and point.compiler,  # A command may be given it as an argument.
        (check.status, variant.accumulate, tolerance),
        backend_of(variant).identify_run(recipe, point, plan.scope(point)),
    )


def _code(point: Point, runners: Runners) -> str:
    recipe = runners.plan.recipe(point)
    build = runners.builds.of(recipe)
    assert build.product is not None
    if not recipe.variant.is_compiled:
        return build.identity
    return digest(loaded_digest(Path(build.product.program[0])), build.product.program[1:])


def loaded_digest(program: Path) -> str:
    """A digest of the sections that are loaded into memory.

    It leaves out the names of source files and the build ID.
    """
    from elftools.elf.constants import SH_FLAGS
    from elftools.elf.elffile import ELFFile  # Slow to import.

    found = hashlib.sha256()
    with program.open("rb") as file:
        for section in ELFFile(file).iter_sections():
            if section["sh_flags"] & SH_FLAGS.SHF_ALLOC and section.name != ".note.gnu.build-id":
                found.update(f"{section.name} {section['sh_addr']} {section['sh_size']}".encode())
                found.update(b"" if section["sh_type"] == "SHT_NOBITS" else section.data())
    return found.hexdigest()
