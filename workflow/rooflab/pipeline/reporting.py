"""The steps after the store: aggregate, draw, report and index."""

from collections.abc import Mapping, Sequence
from functools import partial
from pathlib import Path

from rooflab.analysis.results import Headline, Results
from rooflab.core.files import read_cached, write_atomically, write_json
from rooflab.core.forking import run_tasks, useful_processes
from rooflab.core.workspace import Workspace
from rooflab.machine.detect import detect
from rooflab.pipeline.handover import handed_over
from rooflab.store.store import Store


def aggregate(workspace: Workspace, name: str, jobs: int | None = None) -> None:
    from rooflab.analysis.summary import summarize
    from rooflab.pipeline.history import write_history
    from rooflab.report.tables.folder import OTHER_FILES, TABLES, csv_text, setup_json, table
    from rooflab.report.tables.points import summary

    run = Store(workspace.store).run(name)
    results, folder = summarize(run), workspace.results / name
    main_table = summary(results)

    def write_table(stem: str) -> None:
        frame = main_table if stem == "summary" else table(results, stem)
        _replace_files(folder, {f"{stem}.csv": None if frame is None else csv_text(frame)})

    def write_others() -> None:
        _replace_files(folder, {file: write(results) for file, write in OTHER_FILES.items()})
        write_atomically(folder / "setup.json", setup_json(run))
        write_json(workspace.work_file(name, "headline"), results.headline)
        write_json(workspace.work_file(name, "results"), results)

    history = partial(write_history, workspace, name, (run, main_table))
    tables = (partial(write_table, stem) for stem in TABLES)
    run_tasks([history, *tables, write_others], _processes(results, jobs))


def draw(workspace: Workspace, name: str, jobs: int | None = None) -> None:
    from rooflab.report.figures import FIGURES, figure_files

    results, folder = handed_over(workspace, name, "results", Results), workspace.results / name

    def write(figure: str) -> None:
        earlier = {path.name: None for path in folder.glob(f"{figure}.*") if path.suffix != ".csv"}
        _replace_files(folder, earlier | figure_files(results, figure))

    run_tasks([partial(write, figure) for figure in FIGURES], _processes(results, jobs))


def _processes(results: Results, jobs: int | None) -> int:
    """`jobs` is the number of cores that Snakemake has reserved for this step."""
    wanted = useful_processes(len(results.rows))
    return 1 if wanted == 1 else min(wanted, jobs or wanted, len(detect().cpus))


def report(workspace: Workspace, name: str, has_index: bool = True) -> None:
    from rooflab.report.pages import report_page

    results, folder = handed_over(workspace, name, "results", Results), workspace.results / name
    figures = {path.stem: path.read_bytes() for path in folder.glob("*.svg")}
    files = sorted(path.name for path in folder.glob("[!.]*.*") if path.name != "report.html")
    write_atomically(folder / "report.html", report_page(results, figures, files, has_index))


def index(workspace: Workspace) -> None:
    """Lists every experiment that has a report, whether or not the config names it."""
    from rooflab.report.pages import index_page

    names = sorted(path.parent.name for path in workspace.results.glob("*/report.html"))
    write_atomically(workspace.results / "index.html", index_page(headlines(workspace, names)))


def headlines(workspace: Workspace, names: Sequence[str]) -> list[Headline]:
    found = []
    for name in names:
        if headline := read_cached(workspace.work_file(name, "headline"), Headline):
            found.append(headline)
        elif Store(workspace.store).run_paths(name):
            from rooflab.analysis.summary import summarize

            found.append(summarize(Store(workspace.store).run(name)).headline)
    return found


def _replace_files(folder: Path, files: Mapping[str, str | bytes | None]) -> None:
    """Writes the files. If the content is None, it removes the file of an earlier run."""
    for file, content in files.items():
        if content is None:
            (folder / file).unlink(missing_ok=True)
        else:
            write_atomically(folder / file, content)
