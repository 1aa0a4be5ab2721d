"""What the predictions of one board's rows say: intervals, paired differences, ties and confusions."""

import math
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cache, cached_property
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from leaderboard.errors import ResultsError
from leaderboard.records import Examples
from leaderboard.stats.intervals import LEVEL, Accuracy, Bootstrap, Estimate, holm
from leaderboard.stats.rows import Row

# Rows differ in how noisy they are, so even a long table counts as only this many pairs. It was set by simulation.
_MOST_POOLING = 5


class Difference(NamedTuple):
    estimate: Estimate
    adjusted_p: float

    @property
    def is_real(self) -> bool:
        return self.adjusted_p < LEVEL

    def __neg__(self) -> Difference:
        return self._replace(estimate=replace(self.estimate, value=0 - self.estimate.value))


def differences(own: Accuracy, others: Sequence[Accuracy], family: int = 0) -> list[Difference]:
    """Subtract each of the others from `own`. The p-values are corrected for their number, or for a larger `family`.

    Among many pairs of rows, some pair's few seeds agree by luck, and its gap would look surer than it is. So no
    pair's seed noise is taken to be less than the upper quartile of the rows at hand, each paired with the next.
    """
    variances = [(first - second).seed_variance for first, second in pairwise([own, *others])]
    floor = float(np.quantile(variances, 0.75)) if len(others) > 1 else 0.0
    estimates = [(own - other).estimate(floor, min(_MOST_POOLING, (1 + len(others)) / 2)) for other in others]
    adjusted = holm([estimate.p_value for estimate in estimates], family)
    return list(map(Difference, estimates, adjusted, strict=True))


def tie_groups[T](accuracies: Mapping[T, Accuracy]) -> dict[T, int]:
    """Group 1 is the first row and all that it does not beat. Group 2 is the same among the rest, and so on.

    The rows come best first. The same data chose that order, so any pair of rows might have been tested, and the
    p-values are corrected for all pairs.
    """
    groups, left = dict[T, int](), list(accuracies)
    while left:
        groups |= dict.fromkeys(left, max(groups.values(), default=0) + 1)
        first, *rest = (accuracies[row] for row in left)
        gaps = differences(first, rest, math.comb(len(accuracies), 2))
        left = [row for row, gap in zip(left[1:], gaps, strict=True) if gap.is_real]
    return groups


class Ranking:
    """The statistics of one board. `rows` come best first. The folds' test examples are laid end to end."""

    def __init__(self, rows: Sequence[Row], examples: Examples) -> None:
        self.rows, self.examples, folds = rows, examples, examples.folds.values()
        self.labels = np.concatenate([fold.label for fold in folds])
        self.groups = [groups for fold in folds for groups in fold.groups]
        self.bootstrap = Bootstrap(self.groups)
        self.predicted = cache(self._predicted)

    def _predicted(self, row: Row) -> np.ndarray:
        """Return each example's likeliest class, as (seeds, examples)."""
        seeds = []
        for records in row.seeds.values():
            by_fold = {record.fold: record.top_classes() for record in records}
            classes = [label for name in self.examples.folds for label in by_fold.get(name, ())]
            if len(classes) != len(self.labels) or not 0 <= min(classes) <= max(classes) < len(self.examples.classes):
                raise ResultsError(f"The predictions of {row.method} do not fit {row.first.dataset}. Run it again.")
            seeds.append(classes)
        return np.array(seeds, np.int32)

    def hits(self, row: Row) -> np.ndarray:
        """Return (seeds, examples), with 1 for each right answer."""
        return (self.predicted(row) == self.labels).astype(np.int8)

    @cached_property
    def _accuracies(self) -> dict[Row, Accuracy]:
        return {row: self.bootstrap.accuracy(self.hits(row), row.seeds) for row in self.rows}

    @property
    def has_intervals(self) -> bool:
        """A single test group says nothing of how groups vary."""
        return self.bootstrap.group_count > 1

    def interval(self, row: Row) -> tuple[float, float]:
        return self._accuracies[row].interval

    def differences(self, row: Row, others: Sequence[Row], family: int = 0) -> list[Difference]:
        return differences(self._accuracies[row], [self._accuracies[other] for other in others], family)

    @cached_property
    def behind_best(self) -> dict[Row, Difference]:
        """The best row minus each other row, corrected for all pairs as the tie groups are."""
        best, *rest = self.rows
        return dict(zip(rest, self.differences(best, rest, math.comb(len(self.rows), 2)), strict=True))

    @cached_property
    def tie_groups(self) -> dict[Row, int]:
        return tie_groups(self._accuracies)

    def tied_with_best(self, rows: Sequence[Row]) -> list[Row]:
        """Return the first tie group among these rows alone."""
        groups = tie_groups({row: self._accuracies[row] for row in self.rows if row in rows})
        return [row for row, group in groups.items() if group == 1]

    def confusions(self, row: Row) -> Counter[tuple[int, int]]:
        """Count each (true, predicted) pair of classes, over all seeds."""
        size = len(self.examples.classes)
        codes, counts = np.unique(self.labels.astype(np.int64) * size + self.predicted(row), return_counts=True)
        return Counter({divmod(code, size): count for code, count in zip(codes.tolist(), counts.tolist(), strict=True)})

    def class_accuracies(self, row: Row) -> dict[str, float]:
        totals, hits = np.bincount(self.labels), np.bincount(self.labels, self.hits(row).mean(0))
        return {self.examples.classes[label]: 100 * hits[label] / totals[label] for label in np.flatnonzero(totals)}
