"""The columns of `summary.csv` and `samples.csv`, which rooflab both writes and reads."""

from collections.abc import Sequence

SAMPLE_COLUMNS = ("repetition", "time_s", "calls")
PREFIX = "rooflab_"
LEVELS = ("L1", "L2", "L3", "DRAM")

# This maps each counted column, here and in `functions.csv`, to its field of `Mix`.
MIX_COLUMNS = {
    "counted_flops": "flops",
    **{f"bytes_{level}": level for level in LEVELS},
    **{f"flops_{precision}": precision for precision in ("fp64", "fp32", "fp16")},
    **{name: name for name in ("fma_share", "vector_share", "vector_bits", "divisions")},
    **{name: name for name in ("integer_ops", "instructions")},
}

# The columns of a diagnosis, here and in `functions.csv` and `loops.csv`.
DIAGNOSIS_COLUMNS = {
    "diagnosis": "diagnosis.word",
    "diagnosis_finding": "diagnosis.finding",
    "diagnosis_step": "diagnosis.step",
    "diagnosis_gain": "diagnosis.gain",
    "diagnosis_share": "diagnosis.share",
    "limited_by": "diagnosis.shares.limited_by",
    **{
        f"share_{name}": f"diagnosis.shares.{name}"
        for name in ("core", "memory", "branches", "system", "waiting")
    },
    "shares_source": "diagnosis.shares.source",
    "shares_explained": "diagnosis.shares.explained",
}

# The columns that follow those of the point, each with the attribute of `Row` that holds it.
SUMMARY_COLUMNS = {
    "status": "status",
    "message": "message",
    "time_s": "measured.time.value",
    "time_lo_s": "measured.time.low",
    "time_hi_s": "measured.time.high",
    "repetitions": "measured.repetitions",
    "flops": "work.flops",
    "bytes": "work.bytes",
    "gflops": "measured.flop_rate",
    "gbytes_per_s": "measured.byte_rate",
    "intensity": "intensity",
    "roof_gflops": "position.attainable",
    "roof_fraction": "position.fraction",
    "bound": "position.bound",
    "pattern_fraction": "position.pattern_fraction",
    "max_abs_error": "errors.absolute",
    "max_rel_error": "errors.relative",
    "speedup": "comparison.speedup.value",
    "speedup_lo": "comparison.speedup.low",
    "speedup_hi": "comparison.speedup.high",
    "verdict": "comparison.verdict",
    "same_within": "comparison.within",
    "place": "place",
    "normwise_error": "errors.normwise",
    "max_ulp_error": "errors.ulps",
    "check_resolution": "errors.resolution",
    "agreement": "agreement",
    "search_stage": "stage",
    "time_mean_s": "measured.mean",
    "time_std_s": "measured.deviation",
    "time_iqr_s": "measured.quartile_range",
    "time_min_s": "measured.least",
    "time_max_s": "measured.most",
    "gflops_mean": "measured.mean_flop_rate",
    "stop_reason": "measured.stop_reason",
    "timed_on": "measured.timed_on",
    "gauge_s": "measured.gauge",
    "process_wall_s": "measured.wall",
    "process_user_s": "measured.user",
    "process_system_s": "measured.system",
    "peak_memory_bytes": "measured.peak_bytes",
    "cpus_busy": "measured.cpus_busy",
    "ops": "work.ops",
    "gops": "measured.op_rate",
    "working_set_bytes": "work.working_set",
    "access_pattern": "position.pattern",
    "warnings": "warnings",
    **{column: f"counted.mix.{name}" for column, name in MIX_COLUMNS.items()},
    "mix_roof_gflops": "counted.mix_peak",
    "flops_source": "flops_source",
    "counts_source": "counted.operations_source",
    "traffic_source": "counted.traffic_source",
    "count_notes": "counted.all_notes",
    **DIAGNOSIS_COLUMNS,
    "tried_step": "diagnosis.tried.description",
    "tried_gain": "diagnosis.tried.gain",
    "tried_gain_lo": "diagnosis.tried.low",
    "tried_gain_hi": "diagnosis.tried.high",
    "tried_normwise_error": "diagnosis.tried.error",
}


def giving_way(columns: Sequence[str], users: Sequence[str]) -> list[str]:
    """Adds a prefix to each of our columns that has the same name as one of the user's."""
    ours = []
    for column in columns:
        while column in users:
            column = PREFIX + column
        ours.append(column)
    return ours
