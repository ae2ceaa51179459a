"""What `rooflab prune` may delete."""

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
    held = (
        part
        for run in runs
        for o in run.outcomes
        for part in (o.timing, o.counts, o.profile, o.symptoms)
    )
    used, folder = {part.created for part in held if part}, store.folder(experiment)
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
    return [*unused, *folder.glob(f"*/{REPLACED}/*.json")]
