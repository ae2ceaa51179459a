"""From YAML to checked, timed roofline reports. `docs/architecture.md` explains the layers.

Nothing heavy is imported here, since every job pays for it.
"""

from importlib import import_module
from typing import TYPE_CHECKING

from rooflab.core.errors import RooflabError
from rooflab.core.workspace import SHIPPED

if TYPE_CHECKING:
    from rooflab.api import Lab, Run
    from rooflab.bench_api import bench
    from rooflab.search_api import search

__all__ = ["RULES", "Lab", "RooflabError", "Run", "bench", "search"]

RULES = str(SHIPPED / "workflow" / "rules" / "all.smk")
"""The file that a workspace's Snakefile includes."""


def __getattr__(name: str) -> object:
    if name not in __all__:
        raise AttributeError(f"module 'rooflab' has no attribute '{name}'")
    module = {"bench": "bench_api", "search": "search_api"}.get(name, "api")
    return getattr(import_module(f"rooflab.{module}"), name)


def __dir__() -> list[str]:
    return __all__
