"""The flaws that can lie behind each share of the time.

Each function looks for one kind, and says how much of the time would go if it were cured.
docs/diagnosis.md gives the reasons.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace

from rooflab.analysis import in_core
from rooflab.analysis.counted import served_by
from rooflab.analysis.evidence import LINE, NEAR_ROOF, Evidence, HotLoop
from rooflab.analysis.in_core import CHAIN, DIVIDER, clock_of
from rooflab.analysis.shares import Usage
from rooflab.core.groups import grouped
from rooflab.core.units import show_bytes
from rooflab.store.counts import Remark
from rooflab.store.symptoms import TracedLoop

EXCESS = 1.6
HALF_WIDTH = "It uses vectors of 256 bits, on a core that has 512."
_MANY_PASSES = 3
_BREAKS = 0.0025
"""Short loops, each with a chain of its own, have fewer breaks per instruction than this."""


@dataclass(frozen=True)
class Cause:
    word: str
    share: float
    """The share of the time that a cure would remove."""
    finding: str
    step: str
    """What the user can do in the source."""
    remedies: tuple[str, ...] = ()
    """What rooflab can try itself, by the names in `engine/remedies.py`."""
    loop: TracedLoop | None = None


def measured_causes(usage: Usage, threads: int) -> Iterator[Cause]:
    """The causes that were measured directly, and need no model and no roof."""
    finding = f"{usage.system:.0%} of the time is spent in the operating system"
    if usage.page_faults >= 16:
        yield Cause(
            "system_time",
            usage.system,
            f"{finding}, with {usage.page_faults:,.0f} page faults.",
            "Allocate memory once and use it again. Each new page causes a page fault.",
            ("allocator",),
        )
    else:
        step = "Make fewer and larger system calls, for example by buffering the output."
        yield Cause("system_time", usage.system, f"{finding}.", step)
    if threads == 1:
        yield Cause(
            "system_time",
            usage.waiting,
            f"It is asleep or waits for a CPU for {usage.waiting:.0%} of the time.",
            "Look for input, output and sleeps, and for other programs that use the same CPU.",
        )
    elif (usage.imbalance or 0) > usage.waiting / 2:
        yield Cause(
            "load_imbalance",
            usage.waiting,
            f"The threads wait for {usage.waiting:.0%} of their time, since some have more work "
            "than others.",
            "Split the work into smaller pieces, so that each thread gets an equal part.",
            ("schedule",),
        )
    else:
        finding = f"The threads wait for {usage.waiting:.0%} of their time."
        step = "Look for a serial part or locks, and use fewer and larger parallel regions."
        if usage.serial > usage.waiting / 2:
            finding += f" One thread works alone for {usage.serial:.0%} of the time."
            step = "Run the serial part in parallel too, or make it shorter."
        elif usage.waiting > 1.2 * (1 - 1 / threads):  # More than a serial run would lose.
            finding += " For part of it none of them runs, perhaps because other programs do."
            step = f"Make sure that the machine is idle. {step}"
        yield Cause("poor_scaling", usage.waiting, finding, step, ("one_thread",))
    yield Cause(
        "denormals",
        usage.denormals * usage.running,
        f"It computes with subnormal numbers. With those flushed to zero, it took "
        f"{usage.denormals:.0%} less time.",
        "Scale the values, or set them to zero before they become so small.",
        ("flush",),
    )
    yield _library_calls(usage.library, usage.library_name)


def modelled_causes(case: Evidence) -> Iterator[Cause]:
    """Each loop has one cause for each of its shares. Those with the same word add up."""
    shares, causes = case.shares, list[Cause]()
    finders: dict[str, Callable[[Evidence, HotLoop], Cause]] = {
        "core": _core_cause,
        "memory": _memory_cause,
        "branches": _branch_misses,
    }
    for name, find in finders.items():
        modelled = case.share(sum(getattr(loop.split, name) for loop in case.loops))
        for loop in case.loops:
            own = case.share(getattr(loop.split, name))
            if shares.source == "counters":
                part = own / modelled if modelled else case.share(loop.seconds)
                own = part * getattr(shares, name)
            if own:
                cause = find(case, loop)
                causes.append(replace(cause, share=cause.share * own, loop=loop.traced))
    for alike in grouped(causes, lambda cause: cause.word).values():
        largest = max(alike, key=lambda cause: cause.share)
        share = sum(cause.share for cause in alike)
        if largest.word == "library_calls":
            yield replace(_library_calls(share, _library_name(case)), loop=_caller(case))
        else:
            yield replace(largest, share=share)


# In what follows, a cause's share is a part of the loop's core, memory or branch time.


def _branch_misses(case: Evidence, loop: HotLoop) -> Cause:
    return Cause(
        "branch_misses",
        1,
        f"About {float(f'{case.demand.mispredictions:.2g}'):,.0f} branches that depend on the data "
        f"are mispredicted, which takes {case.shares.branches:.0%} of the time.",
        "Compute both results and select one without a branch, or sort the data so that the "
        "branch goes the same way for long runs.",
        ("optimize", "fast_math", "compiler"),
    )


def _library_calls(share: float, name: str) -> Cause:
    where = f", most of it in {name}" if name else ""
    return Cause(
        "library_calls",
        share,
        f"{share:.0%} of the time is spent in calls to libraries{where}.",
        "Call them less often: move calls out of the loop, keep their results, or write simple "
        "cases out, such as x * x for pow(x, 2).",
        ("fast_math",),
    )


def _library_name(case: Evidence) -> str:
    traced = (loop.traced for loop in case.loops if loop.is_library)
    return next((each.function.strip("()") for each in traced if each), "")


def _caller(case: Evidence) -> TracedLoop | None:
    return next((each.traced for each in case.loops if each.traced and each.traced.lines), None)


def _core_cause(case: Evidence, loop: HotLoop) -> Cause:
    demand, model = loop.demand, loop.model
    if loop.is_library:
        return _library_calls(1, "")
    if model.by_bottleneck[DIVIDER] >= 0.6 * model.seconds:
        return Cause(
            "division",
            1 - model.without(DIVIDER, CHAIN) / model.seconds,
            "Divisions and square roots keep the divider busy for "
            f"{min(1, model.by_bottleneck[DIVIDER] / loop.seconds):.0%} of the hot loop's time.",
            "Multiply by a reciprocal that is computed once, or put the terms over one "
            "denominator.",
            ("fast_math", "math_errno"),
        )
    is_scalar = demand.scalar_flops > 0.7 * demand.flops >= 0.035 * demand.instructions
    is_chained = model.seconds > 1.25 * model.without(CHAIN)
    # Short scalar loops each have a chain of their own, which is not carried between iterations.
    if is_chained and not (is_scalar and demand.chain_breaks > _BREAKS * demand.instructions):
        return _chain(case, loop, is_scalar)
    has_integer_loop = not (demand.flops or demand.vector_bytes) and _remark(case, loop)
    if is_scalar or (has_integer_loop and not demand.scattered_lines):
        return _scalar(case, loop)
    if (widest := case.roof.vector_bits or 0) > 128 and _uses_vectors_of(128, loop):
        finding = f"The hot loop uses vectors of 128 bits, on a core that has {widest}."
        step = "Compile it for this CPU, and use no types or intrinsics that fix the width."
        return Cause("not_vectorized", 0.5, finding, step, ("optimize",))
    return unfused(case, loop) or _instruction_bound(case, loop)


def _uses_vectors_of(bits: int, loop: HotLoop) -> bool:
    demand = loop.demand
    mean = 8 * demand.vector_bytes / (demand.vector_operations or 1)
    return demand.vector_operations > 0.2 * demand.instructions and 0.75 < mean / bits < 1.125


def uses_half_width(case: Evidence, loop: HotLoop) -> bool:
    """On most CPUs with AVX-512, gcc and clang leave it unused unless they are told otherwise."""
    return case.roof.vector_bits == 512 and _uses_vectors_of(256, loop)


def _chain(case: Evidence, loop: HotLoop, is_scalar: bool) -> Cause:
    demand, model = loop.demand, loop.model
    rest = model.without(CHAIN) / (2 if is_scalar else 1)
    if _chases(case, loop):
        return replace(_pointer_chase(), share=1 - rest / model.seconds)
    links = {
        "additions": 3 * demand.chain_additions,
        "multiplications or multiply-adds": 4 * demand.chain_multiplications,
        "divisions": 13 * demand.chain_divisions,
        "stores and loads of one value": 8 * demand.chain_reloads,
        "operations": demand.chain_cycles,
    }
    link = max(links, key=links.__getitem__)
    step = (
        "Work on several independent chains at once, such as those of several rows. Keep a sum in "
        "a local variable, under '#pragma omp simd reduction'."
    )
    if demand.strided_lines > 0.4 * demand.lines > 0:
        step = (
            "Swap the loops, so that the innermost one has stride 1 and its iterations do not "
            "depend on each other."
        )
    # A sum that is stored in every iteration may be kept out of a register by aliasing.
    in_place = demand.stores - 8 * demand.written_lines
    is_stored = max(demand.chain_reloads, in_place) > 0.03 * demand.instructions
    return Cause(
        "dependency_chain",
        1 - rest / model.seconds,
        f"The hot loop is bound by a chain of {link} that each wait for the one before. The chain "
        f"takes {min(1, model.seconds / loop.seconds):.0%} of its time.",
        step,
        ("restrict", "restrict_fast_math") if is_stored else ("fast_math", "optimize"),
    )


def _remark(case: Evidence, loop: HotLoop) -> Remark | None:
    """The compiler's reason for not vectorizing this loop."""
    if not loop.traced:
        return next(iter(case.remarks), None)
    near = (
        remark
        for remark in case.remarks
        for line in loop.traced.lines
        if line.file == remark.file and -1 <= line.number - remark.line <= 3
    )
    return next(near, None)


def _scalar(case: Evidence, loop: HotLoop) -> Cause:
    demand, remark = loop.demand, _remark(case, loop)
    lanes = (case.roof.vector_bits or 256) / (64 if demand.fp32_flops < demand.flops / 2 else 32)
    finding = "The hot loop works on one value at a time."
    if demand.flops:
        finding = f"{demand.scalar_flops / demand.flops:.0%} of the hot loop's FLOPs are scalar."
    if remark:
        finding += f" The compiler says of {remark.file}:{remark.line}: {remark.text}."
    # Vector code seldom gains all of its lanes.
    share = 1 - 1 / (0.75 * lanes)
    if remark and "alias" in remark.text:
        return replace(aliasing(finding), share=share)
    return Cause(
        "not_vectorized",
        share,
        finding,
        "Make the loop easy to vectorize: stride 1, no calls or early exits, and no iteration "
        "that needs the result of the one before.",
        ("optimize", "restrict", "fast_math" if demand.flops else "compiler"),
    )


def aliasing(finding: str) -> Cause:
    return Cause(
        "aliasing",
        1,
        f"The compiler must assume that the arrays overlap. {finding}".strip(),
        "If they never overlap, declare the pointers 'restrict'.",
        ("restrict",),
    )


def unfused(case: Evidence, loop: HotLoop) -> Cause | None:
    demand, model = loop.demand, loop.model
    share = demand.fusable_flops / (demand.flops or 1)
    is_busy = model.by_bottleneck[in_core.VECTOR_UNITS] >= 0.6 * model.seconds
    if share < 0.5 or demand.scalar_flops > demand.flops / 2 or not is_busy:
        return None
    if model.without(DIVIDER) < model.seconds or case.compulsory.bound != "compute":
        return None
    return Cause(
        "no_fma",
        share / 2,
        f"{share:.0%} of the FLOPs are separate multiplications and additions that could pair up.",
        "Write each product and its sum in one expression, or call fma().",
        ("contract", "optimize"),
    )


_BY_BOTTLENECK = {
    in_core.LOADS: "Load less: keep what does not change in local variables, and work on a tile of "
    "results at once, so that each loaded value serves several.",
    in_core.STORES: "Keep results in registers until they are complete, and store each only once.",
    in_core.SHUFFLES: "Store each field in an array of its own, so that no values change lanes.",
    in_core.ATOMICS: "Let each thread collect its own result, and combine them once at the end.",
    in_core.FMA_UNITS: "Do fewer operations, or use fuller vectors or a narrower type.",
}


def _instruction_bound(case: Evidence, loop: HotLoop) -> Cause:
    model = loop.model
    bottleneck = model.bottleneck
    # Instruction issue is always nearly as busy as a unit is, and says less.
    for name in _BY_BOTTLENECK:
        if bottleneck not in _BY_BOTTLENECK and model.by_bottleneck[name] >= 0.75 * model.seconds:
            bottleneck = name
    rate = loop.demand.instructions / loop.seconds / clock_of(case.roof)
    finding = f"The hot loop is bound by {bottleneck}."
    if case.is_anchored:
        finding += f" It runs {rate:.1f} instructions per cycle."
    usual = (
        "Do the work in fewer instructions: move what does not change out of the loop, and give "
        "each iteration more elements."
    )
    remedies = ["optimize", "unroll" if loop.demand.vector_bytes else "restrict", "compiler"]
    if uses_half_width(case, loop):
        finding += f" {HALF_WIDTH}"
        remedies.insert(1, "wide")
    share = max(0, 1 - case.floor / (case.shares.core or 1))
    step = _BY_BOTTLENECK.get(bottleneck, usual)
    return Cause("instruction_bound", share, finding, step, tuple(remedies))


def _chases(case: Evidence, loop: HotLoop) -> bool:
    seconds = in_core.LOAD_CYCLES * loop.demand.chain_loads / clock_of(case.roof)
    is_carried = loop.demand.chain_loads > 2 * loop.demand.chain_breaks
    return is_carried and seconds > 0.4 * loop.model.seconds


def _pointer_chase() -> Cause:
    finding = "Each load takes its address from the load before, so they cannot overlap."
    step = "Follow several chains at once, or store the data in the order of their use."
    return Cause("memory_latency", 1, finding, step)


def _memory_cause(case: Evidence, loop: HotLoop) -> Cause:
    demand, lines = loop.demand, loop.demand.lines or 1
    stride = loop.traced.stride if loop.traced else 0
    if case.usage.false_sharing > 0.25:
        return Cause(
            "false_sharing",
            1,
            "Threads keep writing different bytes of one cache line, which then travels between "
            "their cores.",
            f"Let each thread work on a local variable, or keep their data {LINE} bytes apart.",
            ("restrict",),
        )
    if _chases(case, loop):
        return _pointer_chase()
    if demand.scattered_lines > 0.4 * lines:
        finding = "Its loads go to scattered addresses, which the prefetcher cannot predict."
        step = "Store the data in the order of their use, or prefetch some iterations ahead."
        return Cause("memory_latency", 1, finding, step)
    if demand.conflicting_lines > 0.4 * lines:
        apart = f"{show_bytes(stride)} apart" if stride else "a large power of two apart"
        return Cause(
            "cache_conflicts",
            1,
            f"The hot loop's accesses are {apart}, so they fall into the same few cache sets and "
            "evict each other.",
            f"Pad each row or array by {LINE} bytes, or put the loop with stride 1 innermost.",
        )
    if demand.strided_lines > 0.4 * lines:
        steps = f"steps of {show_bytes(stride)}" if stride else "long steps"
        return Cause(
            "excess_traffic",
            1,
            f"The hot loop goes through memory in {steps}, so it uses little of each cache line.",
            "Put the loop with stride 1 innermost, or block the loops.",
            ("optimize",),
        )
    ratio, finding = excess_of(case)
    if ratio < EXCESS or steps_in_time(case):
        return Cause("at_roof", case.shares.limited_by == "memory", "", "")
    left = max(0, case.floor - case.shares.core) / (case.shares.memory or 1)
    step = "Fuse the passes, or block the loops, so that data are used again while in the cache."
    return Cause("excess_traffic", max(0, 1 - left), finding, step)


def excess_of(case: Evidence) -> tuple[float, str]:
    """The traffic of the busiest level beyond L1 over the compulsory traffic, and a sentence.

    Fetching a line in order to write it counts as compulsory.
    """
    work = case.work
    if case.is_part or not work.bytes or not (case.counted or case.loops):
        return 1, ""
    if case.tally.traffic.keys() - {"L1"}:
        level = case.busiest_level
        moved = served_by(case.roof, case.tally.traffic)[level][0] if level else 0
        what = f"{level} serves"
    else:
        moved = LINE * (case.demand.lines + case.demand.written_lines) * case.is_anchored
        what = "Its loops read and write about"
    ratio = moved / (work.bytes + work.written)
    return ratio, f"{what} {show_bytes(moved)}, which is {ratio:,.1f} times the compulsory traffic."


def steps_in_time(case: Evidence) -> bool:
    """Whether it rewrites most of its data in place many times, each time from the last."""
    work, demand = case.work, case.demand
    is_in_place = work.updated >= 0.45 * (work.read + work.written + work.updated) > 0
    was_traced = any(loop.traced for loop in case.loops)
    rewrites = not was_traced or demand.written_lines > 0.1 * demand.lines
    is_regular = demand.strided_lines + demand.scattered_lines <= 0.4 * demand.lines
    return is_in_place and rewrites and is_regular and excess_of(case)[0] >= _MANY_PASSES


def is_at_roof(case: Evidence) -> bool:
    position = case.compulsory
    if position.fraction >= NEAR_ROOF:
        return True
    if excess_of(case)[0] >= EXCESS and not steps_in_time(case):
        return case.floor >= 0.85
    is_streaming = position.bound != "compute" and (position.pattern_fraction or 0) >= 0.7
    is_judged = case.actual.fraction >= NEAR_ROOF and case.actual.bound != "L1"
    return is_streaming or is_judged
