"""Histograms and averages of the values of a numeric criterion."""

import statistics
from bisect import bisect_right
from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Any, NamedTuple, TypeGuard

from reconciler.model.content import canonicalize_value, is_number
from reconciler.model.rubric import Criterion

_MAX_SINGLE_VALUE_BINS = 11  # a scale from 0 to 10
_RANGE_BIN_COUNT = 10
_MAX_SCORE = 1e100  # the sum of the squares of larger numbers could overflow


class Bin(NamedTuple):
    """The number of values in [`low`, `high`). The last bin also includes `high`."""

    low: float
    high: float  # equal to `low` if each value has its own bin
    value_count: int


@dataclass(frozen=True, kw_only=True)
class Distribution:
    """Summary statistics of the scores of one criterion."""

    name: str
    count: int
    mean: float
    median: float
    bins: Sequence[Bin]

    def to_json(self) -> dict[str, Any]:
        return {
            "name": self.name,
            "count": self.count,
            "mean": self.mean,
            "median": self.median,
            "bins": [{"low": low, "high": high, "count": size} for low, high, size in self.bins],
        }


def is_score(value: Any) -> TypeGuard[float]:
    """Return True if `value` is a number whose magnitude is below `_MAX_SCORE`."""
    return is_number(value) and abs(value) < _MAX_SCORE


class HistogramScale:
    """The bin boundaries of one criterion. All groups share them, so that groups can be compared."""

    def __init__(self, name: str, scores: Collection[float], criterion: Criterion) -> None:
        self._name = name
        scale = (value for value in criterion.values or () if not criterion.is_not_applicable(value))
        values = sorted({*scores, *filter(is_score, scale)})
        if len(values) <= _MAX_SINGLE_VALUE_BINS:
            self._bounds = [(value, value) for value in values]
        else:
            values_and_limits = [*values, *filter(is_score, (criterion.min, criterion.max))]
            self._bounds = _split_range(min(values_and_limits), max(values_and_limits))
        self._inner_edges = [low for low, _ in self._bounds[1:]]

    def compute_distribution(self, scores: Sequence[float]) -> Distribution:
        bin_sizes = Counter(bisect_right(self._inner_edges, score) for score in scores)
        return Distribution(
            name=self._name,
            count=len(scores),
            mean=statistics.fmean(scores),
            median=canonicalize_value(statistics.median(scores)),
            bins=[Bin(low, high, bin_sizes[index]) for index, (low, high) in enumerate(self._bounds)],
        )


def _split_range(low: float, high: float) -> list[tuple[float, float]]:
    """Split [`low`, `high`] into ranges of equal width.

    The edges are rounded; otherwise 0.3 would fall below an edge of 0.30000000000000004.
    """
    inner_edges = (low + (high - low) * index / _RANGE_BIN_COUNT for index in range(1, _RANGE_BIN_COUNT))
    rounded_edges = (canonicalize_value(float(f"{edge:.12g}")) for edge in inner_edges)
    return list(pairwise([low, *rounded_edges, high]))
