"""Statistics of examples that share tasks. Intervals resample whole tasks, and shuffles stay within a task."""

from collections.abc import Hashable, Sequence

import numpy as np
from numpy.typing import NDArray
from scipy import stats

from masc.record import Record

Floats = NDArray[np.float64]
Mask = NDArray[np.bool_]
Codes = NDArray[np.int64]

RESAMPLES = 2_000
MIN_TASKS = 5
"""With fewer, a bootstrap over tasks says nothing, and no interval is given."""
LENGTH_CALIPER = 0.1


class Estimate(Record):
    value: float
    interval: tuple[float, float] | None = None
    """95%, by the percentile bootstrap over tasks."""

    def exceeds(self, level: float) -> bool:
        return self.interval is not None and self.interval[0] > level

    def __format__(self, spec: str) -> str:
        bounds = f" ({self.interval[0]:{spec}} to {self.interval[1]:{spec}})" if self.interval else ""
        return f"{self.value:{spec}}{bounds}"


def codes(labels: Sequence[Hashable]) -> Codes:
    """Labels as 0, 1, ... in order of first appearance."""
    numbers: dict[Hashable, int] = {}
    return np.array([numbers.setdefault(label, len(numbers)) for label in labels], dtype=np.int64)


def resamples(items: int, seed: int) -> Floats:
    """How often each item counts: once in the first row, and then as drawn by each bootstrap resample."""
    drawn = np.random.default_rng(seed).multinomial(items, np.full(items, 1 / items), RESAMPLES)
    return np.vstack([np.ones(items), drawn])


def percentile_interval(values: Floats) -> tuple[float, float]:
    """95%, of a statistic under `resamples`."""
    low, high = np.nanpercentile(values[1:], [2.5, 97.5])
    return float(low), float(high)


class TaskBootstrap:
    """Estimates from one set of resamples. Each method gives None where its statistic is undefined."""

    def __init__(self, tasks: Codes, seed: int) -> None:
        self._tasks, self._counts = tasks, resamples(int(tasks.max()) + 1, seed)

    def mean(self, values: Floats, among: Mask) -> Estimate | None:
        owners = self._owners(among)
        return self._estimate(_ratio(self._counts @ (owners @ values[among]), self._counts @ owners.sum(1)), among)

    def auc(self, scores: Floats, positive: Mask, negative: Mask) -> Estimate | None:
        """P(a positive scores above a negative), with ties counting half."""
        pairs = np.ones((positive.sum(), negative.sum()), dtype=bool)
        return self._estimate(self._auc(scores, positive, negative, pairs), positive, negative)

    def length_matched_auc(self, scores: Floats, positive: Mask, negative: Mask, lengths: Floats) -> Estimate | None:
        """AUC over pairs within 10% in length. Those where the positive is the longer weigh as much as those where
        it is the shorter, so a score that only rises or falls with length gets 0.5."""
        first, second = lengths[positive, None], lengths[negative]
        near = np.abs(first - second) <= LENGTH_CALIPER * np.maximum(first, second)
        longer, shorter = (near & (first > second), near & (first < second))
        equal = first == second
        # Equal lengths need no balancing, and join in with their share of the pairs.
        unequal = (self._auc(scores, positive, negative, longer) + self._auc(scores, positive, negative, shorter)) / 2
        parts = np.array([unequal, self._auc(scores, positive, negative, equal)])
        shares = np.isfinite(parts) * np.array([[2 * min(longer.sum(), shorter.sum())], [equal.sum()]])
        matched = np.zeros_like(positive)
        matched[positive] = near.any(1)
        return self._estimate(_ratio((np.nan_to_num(parts) * shares).sum(0), shares.sum(0)), matched)

    def spearman(self, first: Floats, second: Floats, among: Mask) -> Estimate | None:
        def correlation(counts: Floats) -> float:
            x, y = (np.repeat(values[among], counts[self._tasks[among]].astype(int)) for values in (first, second))
            if len(x) < 3 or not (np.ptp(x) and np.ptp(y)):
                return np.nan
            return float(np.corrcoef(stats.rankdata([x, y], axis=1))[0, 1])

        return self._estimate(np.array([correlation(counts) for counts in self._counts]), among)

    def _owners(self, among: Mask) -> Floats:
        """(tasks, examples): 1 where the example is the task's."""
        return np.asarray(np.arange(self._counts.shape[1])[:, None] == self._tasks[among], dtype=np.float64)

    def _auc(self, scores: Floats, positive: Mask, negative: Mask, pairs: Mask) -> Floats:
        wins = (np.sign(scores[positive, None] - scores[negative]) + 1) / 2
        # Summed by pair of tasks first, so that a resample is a quadratic form in its counts.
        by_tasks = (self._owners(positive) @ values @ self._owners(negative).T for values in (wins * pairs, pairs))
        return _ratio(*(np.einsum("rt,rt->r", self._counts @ table, self._counts) for table in by_tasks))

    def _estimate(self, values: Floats, *groups: Mask) -> Estimate | None:
        if np.isnan(values[0]):
            return None
        if min(len(set(self._tasks[group])) for group in groups) < MIN_TASKS:
            return Estimate(value=values[0])
        return Estimate(value=values[0], interval=percentile_interval(values))


def cohens_d(first: Floats, second: Floats) -> float | None:
    """The difference of means over the pooled standard deviation."""
    squares = sum(((values - values.mean()) ** 2).sum() for values in (first, second))
    if not squares:
        return None
    return float((first.mean() - second.mean()) / np.sqrt(squares / (len(first) + len(second) - 2)))


def mann_whitney_p(first: Floats, second: Floats) -> float:
    """Two-sided. As in the paper, it takes the examples to be independent."""
    return float(stats.mannwhitneyu(first, second).pvalue) if np.ptp([*first, *second]) else 1.0


def shuffled_within(labels: Codes, groups: Codes, count: int, rng: np.random.Generator) -> Codes:
    """(count, examples): the labels, shuffled within each group."""
    shuffled = np.tile(labels, (count, 1))
    for group in np.unique(groups):
        shuffled[:, groups == group] = rng.permuted(shuffled[:, groups == group], axis=1)
    return shuffled


def permutation_p(observed: float, null: Floats) -> float:
    return float((1 + (null >= observed - 1e-9).sum()) / (1 + len(null)))


def best_layer_p(scores: Floats, positive: Mask, groups: Codes, seed: int) -> list[float]:
    """For each layer of `scores` (examples, layers): how often shuffled labels reach its AUC at any layer."""
    ranks = stats.rankdata(scores, axis=0)  # The AUC rises with the positives' rank sum.
    rng, sums = np.random.default_rng(seed), np.zeros((RESAMPLES - 1, scores.shape[1]))
    for group in np.unique(groups):
        own = groups == group
        sums += rng.permuted(np.tile(positive[own], (len(sums), 1)), axis=1) @ ranks[own]
    null = sums.max(1)
    return [permutation_p(observed, null) for observed in positive @ ranks]


def _ratio(numerator: Floats, denominator: Floats) -> Floats:
    return np.asarray(numerator / np.where(denominator > 0, denominator, np.nan))
