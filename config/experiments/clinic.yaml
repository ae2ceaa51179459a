description: >-
  Kernels that are each named after their one flaw, beside their cures. Compare the share of the time
  that the diagnosis of 'flawed' gives the flaw with the speed-up of 'cured'.
kernel: [not_vectorized, aliasing, dependency_chain, no_fma, division, instruction_bound,
         library_calls, denormals, branch_misses, excess_traffic, memory_latency, cache_conflicts,
         system_time, poor_scaling, load_imbalance, false_sharing, too_small]
sweep:
  - kernel: [not_vectorized, aliasing, dependency_chain, no_fma, division, instruction_bound,
             library_calls, denormals, branch_misses, excess_traffic, memory_latency,
             cache_conflicts, system_time]
  - kernel: [poor_scaling, load_imbalance, false_sharing, too_small]
    threads: 2
baseline: {variant: flawed}
count: true
measure: {budget: 0.5 s}
