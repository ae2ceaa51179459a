"""The steps after the store: aggregate, draw, report and index."""

from collections.abc import Sequence

from rooflab.analysis.results import Headline, Results
from rooflab.pipeline.handover import handed_over
from rooflab.store.files import read_cached, write_atomically, write_json
from rooflab.store.store import Store
from rooflab.workspace import Workspace

_FIGURES = ("roofline", "rate", "accuracy", "pareto", "repetitions")


def aggregate(workspace: Workspace, name: str) -> None:
    from rooflab.analysis.summary import summarize
    from rooflab.formats.result_folder import setup_json
    from rooflab.formats.tables import samples_csv, summary_csv

    run = Store(workspace.store).run(name)
    results, folder = summarize(run), workspace.results / name
    write_atomically(folder / "samples.csv", samples_csv(results))
    write_atomically(folder / "summary.csv", summary_csv(results))
    write_atomically(folder / "setup.json", setup_json(run))
    write_json(workspace.work_file(name, "headline"), results.headline)
    write_json(workspace.work_file(name, "results"), results)


def draw(workspace: Workspace, name: str) -> None:
    from rooflab.report.figures import figure_files

    files, folder = (
        figure_files(handed_over(workspace, name, "results", Results)),
        workspace.results / name,
    )
    for outdated in {
        f"{figure}.{suffix}" for figure in _FIGURES for suffix in ("svg", "png")
    } - files.keys():
        (folder / outdated).unlink(missing_ok=True)
    for file, content in files.items():
        write_atomically(folder / file, content)


def report(workspace: Workspace, name: str) -> None:
    from rooflab.report.pages import report_page

    results, folder = handed_over(workspace, name, "results", Results), workspace.results / name
    paths = {figure: folder / f"{figure}.svg" for figure in _FIGURES}
    figures = {figure: path.read_bytes() for figure, path in paths.items() if path.exists()}
    write_atomically(folder / "report.html", report_page(results, figures))


def index(workspace: Workspace) -> None:
    """Of every experiment that has a report, listed in the config or not."""
    from rooflab.report.pages import index_page

    names = sorted(path.parent.name for path in workspace.results.glob("*/report.html"))
    write_atomically(workspace.results / "index.html", index_page(headlines(workspace, names)))


def headlines(workspace: Workspace, names: Sequence[str]) -> list[Headline]:
    found = []
    for name in names:
        if headline := read_cached(workspace.work_file(name, "headline"), Headline):
            found.append(headline)
        elif Store(workspace.store).run_path(name).exists():
            from rooflab.analysis.summary import summarize

            found.append(summarize(Store(workspace.store).run(name)).headline)
    return found
