"""Reserved names, which users cannot give to parameters and tunables."""

import keyword
from collections.abc import Sequence

from rooflab.core.errors import Location, shorten

AXES = ("kernel", "variant", "precision", "threads", "ranks", "compiler", "flags", "cache")
REVISION, WORKTREE = "revision", "worktree"
"""The axis of git revisions, which a point has only if it is swept, and its default value."""
MACHINE_NAMES = ("cores", "L1", "L2", "L3")
CONTEXT_NAMES = ("threads", "ranks", "itemsize", *MACHINE_NAMES)
"""What every expression of a kernel may use, beside the parameters."""

# Never add to these: a workspace that uses the name would stop working. A column that is added
# later takes a prefix instead, where it meets a user's name.
_COLUMNS = """
    machine status message time_s time_lo_s time_hi_s repetitions repetition calls
    flops bytes gflops gbytes_per_s intensity roof_gflops roof_fraction bound pattern_fraction
    max_abs_error max_rel_error speedup speedup_lo speedup_hi verdict place
    counted_flops bytes_L1 bytes_L2 bytes_L3 bytes_DRAM diagnosis
"""
_RESERVED = {*AXES, *CONTEXT_NAMES, *_COLUMNS.split(), "REAL", "REAL_KIND"}
_RESERVED_FOLDERS = {"store", "hardware", "logs", "index.html", "README.md"}


def require_free(name: str, location: Location) -> None:
    if name in _RESERVED or keyword.iskeyword(name):
        raise location.error(
            f"'{name}' is a reserved name, which rooflab or Python already uses. Choose another "
            "name."
        )


def require_experiment_name(name: str, location: Location) -> None:
    """An experiment's name is a folder in `results/`, and a part of Snakemake's patterns."""
    if not isinstance(name, str):
        raise location.error(f"an experiment's name must be text, and not {shorten(repr(name))}.")
    if name in _RESERVED_FOLDERS or name.startswith(".") or set(name) & set("/{}\n"):
        raise location.error(
            f"'{name}' cannot name a folder in results/. An experiment's name must not start with "
            f"'.', contain any of / {{ }}, or be one of {', '.join(sorted(_RESERVED_FOLDERS))}. "
            "Rename the experiment."
        )


def point_width(header: Sequence[object]) -> int:
    """How many leading columns name the point in one of rooflab's tables. It is 0 for others."""
    return next((i for i, name in enumerate(header) if name in ("status", "repetition")), 0)
