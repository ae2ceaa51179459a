"""What `rooflab prune` may delete."""

from collections.abc import Iterator
from pathlib import Path

from rooflab.store.counts import Counts, Profile
from rooflab.store.records import RunRecord
from rooflab.store.store import REPLACED, Store, look_up, read_record
from rooflab.store.symptoms import Symptoms
from rooflab.store.timings import Timing


def old_runs(store: Store, experiment: str, keep: int) -> dict[int, Path]:
    return dict(list(store.run_paths(experiment).items())[:-keep])


def unused_records(store: Store, experiment: str, keep: int) -> list[Path]:
    """The measurements that are in none of the last `keep` runs.

    Those that are newer than the last run stay: they belong to a run that has not finished.
    """
    runs = [
        read_record(path, RunRecord) for path in [*store.run_paths(experiment).values()][-keep:]
    ]
    if not runs:
        return []
    used, folder = {created for run in runs for created in _used(run)}, store.folder(experiment)
    kinds: dict[str, type[Timing | Counts | Profile | Symptoms]]
    kinds = {"timings": Timing, "counts": Counts, "profiles": Profile, "symptoms": Symptoms}
    unused = [
        path
        for name, kind in kinds.items()
        for path in sorted(folder.glob(f"{name}/*.json"))
        if (record := look_up(path, kind))
        and record.created < runs[-1].created
        and record.created not in used
    ]
    # After an edit is undone, a run uses replaced timings. It finds them by their successors.
    needed = {
        path
        for path in folder.glob(f"timings/{REPLACED}/*.json")
        if (timing := look_up(path, Timing)) and timing.created in used
    }
    needed |= {folder / "timings" / f"{path.stem.rpartition('-')[0]}.json" for path in needed}
    return [path for path in (*unused, *folder.glob(f"*/{REPLACED}/*.json")) if path not in needed]


def _used(run: RunRecord) -> Iterator[float]:
    """When each record was made that the run holds, or that is needed to make it again."""
    for each in run.outcomes:
        held = each.timing, each.counts, each.profile, each.symptoms
        yield from (record.created for record in held if record)
        yield from (created for step in each.tried for created in step.timings)
    yield from (created for search in run.searches for created in search.timings)
