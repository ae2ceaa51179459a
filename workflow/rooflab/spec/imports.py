"""The `import` and `columns` keys of an experiment."""

from rooflab.core.columns import SUMMARY_COLUMNS
from rooflab.spec.document import Node

MAX_FILES = 1000
TIME_NAMES = tuple(f"time_{unit}" for unit in ("ns", "us", "ms", "s", "min", "h"))
_ONLY_FOR_KERNELS = ("kernel", "sweep", "measure", "count", "profile", "resources")


def imported_files(node: Node) -> dict[str, str]:
    """The paths of the files, by their names in the YAML. It is empty if nothing is imported."""
    if "import" not in node:
        if "kernel" not in node:
            raise node.location.error(
                "'kernel' is missing. Add it, or add 'import: FILE' to read another tool's results."
            )
        if "columns" in node:
            raise node["columns"].location.error(
                "'columns' renames the columns of imported files, but there is no 'import'. "
                "Remove it."
            )
        return {}
    for key in _ONLY_FOR_KERNELS:
        if key in node:
            raise node[key].location.error(
                f"an experiment with 'import' runs nothing, so it cannot have '{key}'. Remove one "
                "of the two."
                + " 'where' chooses among imported points."
                * (key == " To choose among imported points, use 'where'.")
            )
    items = node["import"].as_list()
    if len(items) > MAX_FILES:
        raise node["import"].location.error(f"there are more than the limit of {MAX_FILES} files.")
    files, seen = {}, set()
    for item in items:
        if (real := item.file().resolve()) in seen:
            raise item.location.error(f"'{item.text}' is listed twice. Keep one.")
        seen.add(real)
        files[item.text] = str(item.file())
    return files


def column_names(node: Node) -> dict[str, str]:
    names = {}
    for heading, name in node.get("columns", {}).items():
        if name.text.partition("_")[0] == "time" and name.text not in (
            *TIME_NAMES,
            *SUMMARY_COLUMNS,
        ):
            raise name.location.error(
                f"'{name.text}' does not give the time's unit. Use one of {', '.join(TIME_NAMES)}."
            )
        names[str(heading)] = name.text
    return names
