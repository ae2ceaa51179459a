"""Choose which two commits to compare next, to find the one that made a point slower.

Plain bisection never recovers from one wrong answer. So this keeps a probability for each commit,
and compares where the result splits that probability most evenly (Horstein's probabilistic
bisection). Later comparisons can then correct a wrong one.
"""

import math
from collections.abc import Sequence

import numpy as np

from rooflab.core.git import Commit
from rooflab.core.statistics import Estimate

MAX_COMMITS = 10_000
_MISFIT = 0.15
"""The share of the slowdown by which a commit may differ from its neighbours for other reasons."""
_WILD = 0.02
"""The chance that a comparison is simply wrong."""
_LIKELY, _NAMED = 0.75, 0.95
"""A commit is put to the final test once it has the first probability. If none is confirmed, the
listed candidates together have the second."""
_MOST_CONFIRMATIONS = 3
_NORMAL_95 = 1.96


class Bisection:
    """`commits` are those of BAD that GOOD lacks, each after its parents. BAD is the last."""

    def __init__(self, good: str, commits: Sequence[Commit], slowdown: float) -> None:
        self._good, self._commits, self._step = good, commits, math.log(slowdown)
        self._index = {commit.hash: index for index, commit in enumerate(commits)}
        self._has = np.eye(len(commits), dtype=bool)
        """Row i tells which commits are commit i or its ancestors."""
        self._follows_good = [False] * len(commits)
        for index, commit in enumerate(commits):
            for parent in commit.parents:
                if (known := self._index.get(parent)) is not None:
                    self._has[index] |= self._has[known]
                follows = parent == good if known is None else self._follows_good[known]
                self._follows_good[index] |= follows
        self._chances = np.full(len(commits), 1 / len(commits))
        self._left = 10 + 3 * math.ceil(math.log2(len(commits)))
        self._asked: list[tuple[str, str]] = []
        self._confirming: list[tuple[str, str]] = []
        self._suspects: list[int] = []
        self.skipped: set[str] = set()
        self.confirmed: tuple[str, str] | None = None

    def ask(self) -> tuple[str, str] | None:
        """Returns an older and a newer commit to compare, or None when the search has ended."""
        if self.confirmed or self._left <= 0:
            return None
        if self._confirming:
            return self._confirming[0]
        usable = [i for i, commit in enumerate(self._commits) if commit.hash not in self.skipped]
        suspects = self._alike(int(self._chances.argmax()), usable)
        middle = min(usable, key=lambda i: abs(self._chances[self._has[i]].sum() - 0.5))
        pair = self._before(middle), self._commits[middle].hash
        # If asking again does not help, the slowdown may have come in several steps.
        if self._chances[suspects].sum() < _LIKELY and self._asked.count(pair) < 2:
            return pair
        newest = next(i for i in usable if self._has[i, suspects[0]])
        pairs = [(older, self._commits[newest].hash) for older in self._parents(newest)]
        if not pairs or self._asked.count(pairs[0]) >= _MOST_CONFIRMATIONS + 1:
            return None
        self._confirming = pairs
        between = np.logical_and.reduce([self._between(*each) for each in pairs])
        self._suspects = [int(i) for i in np.flatnonzero(between)]
        return pairs[0]

    def skip(self, hash: str) -> None:
        """Leaves out a commit that cannot be timed."""
        self.skipped.add(hash)
        self._confirming = []
        if hash in (self._good, self._commits[-1].hash):
            self._left = 0

    def tell(self, pair: tuple[str, str], speedup: Estimate, is_slower: bool) -> None:
        """Updates the probabilities. `speedup` is the older commit's time over the newer one's."""
        self._asked.append(pair)
        self._left -= 1
        found = -math.log(speedup.value)
        noise = self._step
        if speedup.low and speedup.high:
            noise = math.log(speedup.high / speedup.low) / (2 * _NORMAL_95)
        spread = math.hypot(noise, _MISFIT * self._step)
        # The logarithm of the odds that the slowdown lies between the two, for normal noise.
        evidence = self._step * (found - self._step / 2) / spread**2
        if self._confirming and not is_slower:
            evidence = min(evidence, 0)
        inside = _WILD + (1 - 2 * _WILD) * (1 + math.tanh(evidence / 2)) / 2
        self._chances *= np.where(self._between(*pair), inside, 1 - inside)
        self._chances /= self._chances.sum()
        if self._confirming:
            # A merge is the culprit only if it is slower than each of its parents.
            self._confirming = self._confirming[1:] if is_slower else []
            self.confirmed = pair if is_slower and not self._confirming else None

    @property
    def candidates(self) -> list[Commit]:
        """The culprit, or the commits that it is very likely among, the oldest first."""
        if self.confirmed:
            return [self._commits[index] for index in self._suspects]
        order = np.argsort(-self._chances, kind="stable")
        least = self._chances[order[int((self._chances[order].cumsum() < _NAMED).sum())]]
        return [
            c for c, chance in zip(self._commits, self._chances, strict=True) if chance >= least
        ]

    def _between(self, older: str, newer: str) -> np.ndarray:
        has: np.ndarray = self._has[self._index[newer]]
        return has & ~self._has[self._index[older]] if older in self._index else has

    def _alike(self, index: int, usable: Sequence[int]) -> list[int]:
        """The commits that cannot be told from this one, because their neighbours are skipped."""
        others = {index, *(self._index[each] for each in self.skipped if each in self._index)}
        newest = next(i for i in usable if self._has[i, index])
        column = self._has[usable, index]
        return [i for i in sorted({*others, newest}) if (self._has[usable, i] == column).all()]

    def _parents(self, index: int) -> list[str]:
        """The nearest ancestors that have not been skipped."""
        found, pending = [], list(self._commits[index].parents)
        for parent in pending:
            if parent not in self.skipped:
                found.append(parent)
            elif parent in self._index:
                pending += [
                    p for p in self._commits[self._index[parent]].parents if p not in pending
                ]
            else:
                pending += [self._good] * (self._good not in pending)
        return found

    def _before(self, index: int) -> str:
        """The commit to compare this one with, which is usually GOOD.

        A branch that began before GOOD lacks the improvements of GOOD, so it is compared with its
        own start instead.
        """
        if self._follows_good[index]:
            return self._good
        commit = self._commits[index]
        while commit.parents and commit.parents[0] in self._index:
            commit = self._commits[self._index[commit.parents[0]]]
        return next((p for p in commit.parents[:1] if p not in self.skipped), self._good)
