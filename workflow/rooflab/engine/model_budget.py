"""Measure only what a model needs.

Each repetition is chosen from the results of the earlier ones.
"""

from collections.abc import Iterator, Mapping, Sequence

from rooflab.core.point import Point
from rooflab.core.progress import Progress
from rooflab.core.regions import At, can_be_modelled
from rooflab.engine.plan import Plan
from rooflab.engine.strategy import Batch, Evaluation, Strategy
from rooflab.spec.modeling import NOT_NEEDED


def budgeted_regions(plan: Plan) -> dict[str, dict[At, Point]]:
    """The points of each model that has a budget, by the values of its parameters."""
    if not (plan.model and plan.model.budget):
        return {}
    own = {name: plan.model.learns_from(r) for name, r in plan.model.regions(plan.points).items()}
    return {
        name: {at: plan.points[index] for at, index in region.items()}
        for name, region in own.items()
        if can_be_modelled(region)
    }


class ModelBudget(Strategy):
    skip_message = NOT_NEEDED

    def __init__(self, plan: Plan, offered: Sequence[Point]) -> None:
        free = set(offered)
        regions = {n: r for n, r in budgeted_regions(plan).items() if free.issuperset(r.values())}
        self.points = [point for region in regions.values() for point in region.values()]
        self._plan, self._progress = plan, Progress(plan.name)
        self._times: dict[Point, tuple[float, ...]] = {}
        self._failed: set[Point] = set()
        self._batches = (batch for named in regions.items() for batch in self._spend(*named))

    def ask(self) -> Batch | None:
        return next(self._batches, None)

    def tell(self, evaluations: Mapping[Point, Evaluation]) -> None:
        for point, evaluation in evaluations.items():
            if evaluation.failed:
                self._failed.add(point)
            elif evaluation.timing:
                self._times[point] = evaluation.timing.times

    def _spend(self, name: str, region: dict[At, Point]) -> Iterator[Batch]:
        from rooflab.modeling.choice import advise, design_of  # SciPy is slow to import.

        model, repetitions = self._plan.model, self._plan.policy.repetitions
        assert model is not None
        yield Batch(list(region.values()), repetitions=0)  # A killed run goes on where it was.
        while can_be_modelled(usable := self._usable(region)):
            workers = {at: point.cpus for at, point in usable.items()}
            measured = {at: self._times[p] for at, p in usable.items() if p in self._times}
            advice = advise(design_of(model, workers, repetitions), measured)
            if not advice.runs:
                self._progress.say(
                    f"{name}: {len(measured)} of {len(region)} points were measured for the model."
                )
                return
            runs = sum(map(len, measured.values()))
            self._progress.update(f"timing {name} for its model ({runs} runs so far)")
            at = advice.runs[0]
            yield Batch([usable[at]], repetitions=len(measured.get(at, ())) + 1)
        # Too many points failed for a model. Those left are measured as if there were no budget.
        yield Batch(list(usable.values()))

    def _usable(self, region: dict[At, Point]) -> dict[At, Point]:
        return {at: point for at, point in region.items() if point not in self._failed}
