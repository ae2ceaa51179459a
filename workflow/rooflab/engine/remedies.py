"""Steps that rooflab can take itself. Each is built, checked, and timed against the original."""

import platform
import shlex
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace

from rooflab.core.errors import shorten
from rooflab.core.point import Point
from rooflab.core.user_text import for_users
from rooflab.engine.evaluator import Evaluator
from rooflab.engine.plan import Plan
from rooflab.engine.strategy import Batch, Evaluation
from rooflab.spec.objects import Variant
from rooflab.store.checks import AGREES
from rooflab.store.symptoms import TriedStep
from rooflab.toolchain.compilers import find_compiler
from rooflab.toolchain.rewriting import DYNAMIC_SCHEDULE, RESTRICT

_BUDGET = 0.1
"""The seconds of timing for each side of a trial. That is enough to show a gain that matters."""
_NATIVE = "-mcpu=native" if platform.machine() == "aarch64" else "-march=native"
_KEEP_MEMORY = {"MALLOC_MMAP_MAX_": "0", "MALLOC_TRIM_THRESHOLD_": str(2**40)}


@dataclass(frozen=True)
class Remedy:
    description: str
    """A sentence that tells the user to take the step, without its full stop."""
    flags: tuple[str, ...] = ()
    env: dict[str, str] = field(default_factory=dict)
    axes: dict[str, str | int] = field(default_factory=dict)


def _flags(point: Point, variant: Variant) -> list[str]:
    return [*shlex.split(point.flags or ""), *variant.extra_flags]


def _with_flags(*flags: str) -> Callable[[Point, Variant], Remedy | None]:
    def remedy(point: Point, variant: Variant) -> Remedy | None:
        given = _flags(point, variant)
        if "-Ofast" in given:
            given += ["-O3", "-ffast-math"]
        if "-ffast-math" in given:
            given += ["-fno-math-errno"]
        new = tuple(flag for flag in flags if flag not in given)
        return Remedy(f"Compile with {' '.join(new)}", new) if new else None

    return remedy


def _other_compiler(point: Point, variant: Variant) -> Remedy | None:
    used = find_compiler(point.compiler or "")
    other = "gcc" if used and "clang" in used.version else "clang"
    is_usable = find_compiler(other) and not _has_fortran(variant)
    return Remedy(f"Compile with {other}", axes={"compiler": other}) if is_usable else None


def _has_fortran(variant: Variant) -> bool:
    return any(source.lower().rpartition(".")[2].startswith("f") for source in variant.sources)


def _rewritten(description: str, *flags: str) -> Callable[[Point, Variant], Remedy | None]:
    def remedy(point: Point, variant: Variant) -> Remedy | None:
        is_ours = not (variant.project or _has_fortran(variant))
        return Remedy(description, flags) if is_ours else None

    return remedy


_REMEDIES: dict[str, Callable[[Point, Variant], Remedy | None]] = {
    "optimize": _with_flags("-O3", _NATIVE),
    "contract": _with_flags("-ffp-contract=fast"),
    "math_errno": _with_flags("-fno-math-errno"),
    "fast_math": _with_flags("-ffast-math"),
    "unroll": _with_flags("-funroll-loops"),
    "wide": _with_flags("-mprefer-vector-width=512"),
    "compiler": _other_compiler,
    "restrict": _rewritten("Declare the pointer parameters 'restrict'", RESTRICT),
    "restrict_fast_math": _rewritten(
        "Declare the pointer parameters 'restrict', and compile with -ffast-math",
        RESTRICT,
        "-ffast-math",
    ),
    "schedule": _rewritten("Give the OpenMP loops 'schedule(dynamic)'", DYNAMIC_SCHEDULE),
    "flush": lambda *_: Remedy(
        "Flush subnormal numbers to zero (set FTZ and DAZ in each thread)",
        env={"ROOFLAB_FLUSH_SUBNORMALS": "1"},
    ),
    "allocator": lambda *_: Remedy(
        "Let malloc keep its memory: set " + " and ".join(map("=".join, _KEEP_MEMORY.items())),
        env=_KEEP_MEMORY,
    ),
    "one_thread": lambda point, _: (
        Remedy("Use one thread", axes={"threads": 1}) if point.threads > 1 else None
    ),
}


def remedies_for(plan: Plan, point: Point, names: Sequence[str]) -> dict[str, Remedy]:
    """Returns those of the named remedies that would change this point, in the order given."""
    variant, kernel = plan.variant(point), plan.kernel(point)
    found = {name: remedy for name in names if (remedy := _REMEDIES[name](point, variant))}
    if variant.device == "gpu" or not (kernel.has_outputs and variant.gives_outputs):
        return {}  # No check could show that a step keeps the answer.
    if not variant.is_compiled:
        return {name: each for name, each in found.items() if name == "allocator"}
    return found


def try_remedies(
    evaluator: Evaluator, point: Point, remedies: Mapping[str, Remedy]
) -> tuple[TriedStep, ...]:
    """Each remedy becomes a variant of its own, which races against the point."""
    plan, kernel = evaluator.plan, evaluator.plan.kernel(point)
    variants, changed = dict(kernel.variants), {}
    for name, remedy in remedies.items():
        original, label = variants[point.variant], f"{point.variant}+{name}"
        variants[label] = replace(
            original,
            name=label,
            extra_flags=(*original.extra_flags, *remedy.flags),
            env=original.env | remedy.env,
        )
        changed[name] = replace(point, variant=label, **remedy.axes)  # type: ignore[arg-type]
    kernels = {kernel.name: replace(kernel, variants=variants)}
    experiment = replace(plan.request.experiment, kernels=kernels, check="require")
    points = (point, *changed.values())
    derived = replace(
        plan,
        request=replace(plan.request, experiment=experiment),
        policy=replace(plan.policy, budget=min(_BUDGET, plan.policy.budget), comparisons=1),
        points=points,
        baselines=tuple((each, point) for each in points),
    )
    with Evaluator(evaluator.workspace, derived, evaluator.builds) as own:
        found = own.run(Batch(points, race="advice"))
    if found[point].failed:
        return ()
    return tuple(
        _result(name, remedies[name], found[point], found[each]) for name, each in changed.items()
    )


def _result(name: str, remedy: Remedy, original: Evaluation, found: Evaluation) -> TriedStep:
    check, raced = found.check, (each.timing for each in (original, found) if not each.failed)
    step = TriedStep(name, remedy.description, timings=tuple(t.created for t in raced if t))
    is_right = check.status == "ok" or check.agreement == AGREES
    if found.failed or not is_right or not found.comparison:
        why = (found.timing and found.timing.failure) or check
        failure = shorten(for_users(why.message), 200) or "Its outputs could not be checked."
        return replace(step, failure=failure)
    gain, error = found.comparison.speedup, check.errors.normwise if check.errors else None
    return replace(step, gain=gain.value, low=gain.low, high=gain.high, error=error)
