"""How often the 95% intervals hold the true value, on simulated noise, with the stopping rule on."""

import argparse

import numpy as np

from rooflab.engine.comparison import DIFFERENT, compare, timed_in_rounds
from rooflab.engine.stopping import MOST_IF_OPEN, stop_reasons
from rooflab.spec.objects import MeasurePolicy
from rooflab.store.timings import Sample

TRIALS = 2000
LONGEST = MOST_IF_OPEN
# Each has its median at 1.
NOISES = {
    "log-normal 1%": lambda rng, n: rng.lognormal(0, 0.01, n),
    "log-normal 3%": lambda rng, n: rng.lognormal(0, 0.03, n),
    "log-normal 10%": lambda rng, n: rng.lognormal(0, 0.1, n),
    "skewed 3%": lambda rng, n: 1 + 0.03 * (rng.exponential(1, n) - np.log(2)),
    "heavy tails": lambda rng, n: np.exp(0.02 * rng.standard_t(2, n)),
    "two modes": lambda rng, n: np.exp(rng.normal(0, 0.02, n) + rng.choice([-0.04, 0.04], n)),
}
POLICIES = {
    "adaptive": MeasurePolicy(),
    "3 fixed": MeasurePolicy(repetitions=3),
    "10 fixed": MeasurePolicy(repetitions=10),
}


def stopped(streams, policy):
    """The samples that a run would have taken, at 20 ms a process."""
    samples = {key: [] for key in range(len(streams))}
    active = set(samples)
    while active:
        for key in active:
            seconds = streams[key][len(samples[key])]
            samples[key].append(Sample(seconds, 1, seconds, 1e-9, 1, 0.02, 0.02, 0, 0, 0))
        active -= stop_reasons(samples, active, policy, contests=[list(samples)]).keys()
    return [timed_in_rounds(own) for own in samples.values()]


def coverage(noise, policy, trials=TRIALS):
    """Of a lone point's time, and of a pair's speed-up; and the share of false verdicts."""
    rng, held = np.random.default_rng(0), []
    for _ in range(trials):
        alone, *pair = (noise(rng, LONGEST).tolist() for _ in range(3))
        time = stopped([alone], policy)[0].time
        found = compare(*stopped(pair, policy), policy)
        held.append(
            (
                time.low <= 1 <= time.high,
                found.speedup.low <= 1 <= found.speedup.high,
                found.verdict in DIFFERENT,
            )
        )
    return np.mean(held, axis=0)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--trials", type=int, default=TRIALS)
    trials = parser.parse_args().trials
    print(f"{trials} trials each\nnoise           policy      time  speed-up  false verdicts")
    for policy_name, policy in POLICIES.items():
        for name, noise in NOISES.items():
            time, speedup, false = coverage(noise, policy, trials)
            print(f"{name:15} {policy_name:9} {time:6.1%} {speedup:9.1%} {false:15.2%}")


if __name__ == "__main__":
    main()
