"""Estimates a pass rate from a judge's many verdicts, corrected with a random sample of people's.

The method is PPI++ (Angelopoulos, Duchi and Zrnic, 2023).
"""

import math
from collections import Counter
from collections.abc import Iterable, Mapping
from typing import NamedTuple

from reconciler.analytics.intervals import Z_SCORE, Interval

# The normal approximation is too narrow below this count of passes, of failures, or of the judge's errors.
_MIN_EVENT_COUNT = 10
_PSEUDO_COUNTS = Counter({(0.0, 0.0): 1, (0.0, 1.0): 1, (1.0, 0.0): 1, (1.0, 1.0): 1})

type LabelCounts = Mapping[tuple[float, float], int]  # run count by (people's label, judge's label)


class PassRate(NamedTuple):
    """An estimate, with its 95% interval."""

    value: float
    interval: Interval
    judge_weight: float  # lambda: 0 ignores the judge
    is_widened: bool  # the sample is too small for the normal approximation


class _Moments(NamedTuple):
    size: int
    mean: float
    variance: float  # divided by `size`


def estimate_pass_rate(labelled: LabelCounts, unlabelled: Mapping[float, int]) -> PassRate:
    """Estimate the mean of the people's labels. `unlabelled` counts the judge's labels on all other runs.

    A label is 1 for a pass and 0 for a failure. `labelled` must not be empty.
    """
    judge_weight = _compute_judge_weight(labelled, unlabelled)
    value, low, high = _compute_normal_interval(labelled, unlabelled, judge_weight)
    is_widened = _count_rarest_event(labelled, uses_judge=judge_weight > 0) < _MIN_EVENT_COUNT
    if is_widened:  # as Agresti and Coull do for one proportion
        padded = Counter(labelled) + _PSEUDO_COUNTS
        _, padded_low, padded_high = _compute_normal_interval(padded, unlabelled, judge_weight)
        low, high = min(low, padded_low), max(high, padded_high)
    return PassRate(
        _clip_to_unit_range(value),
        Interval(_clip_to_unit_range(low), _clip_to_unit_range(high)),
        judge_weight,
        is_widened,
    )


def _compute_judge_weight(labelled: LabelCounts, unlabelled: Mapping[float, int]) -> float:
    people = _compute_moments((label, count) for (label, _), count in labelled.items())
    judge_counts = [(judge_label, count) for (_, judge_label), count in labelled.items()]
    pooled = _compute_moments([*judge_counts, *unlabelled.items()])
    unlabelled_count = pooled.size - people.size
    if not unlabelled_count or pooled.variance < 1e-12:
        return 0.0
    cross_products = ((label - people.mean) * judge * count for (label, judge), count in labelled.items())
    covariance = math.fsum(cross_products) / people.size
    pooled_variance = pooled.variance * pooled.size / (pooled.size - 1)
    return _clip_to_unit_range(covariance / ((1 + people.size / unlabelled_count) * pooled_variance))


def _compute_normal_interval(
    labelled: LabelCounts, unlabelled: Mapping[float, int], judge_weight: float
) -> tuple[float, float, float]:
    """Return the estimate, and the bounds of its interval by the normal approximation."""
    residuals = _compute_moments(
        (label - judge_weight * judge_label, count) for (label, judge_label), count in labelled.items()
    )
    value, variance = residuals.mean, residuals.variance / residuals.size
    if judge_weight:
        judge = _compute_moments(unlabelled.items())
        value += judge_weight * judge.mean
        variance += judge_weight**2 * judge.variance / judge.size
    margin = Z_SCORE * math.sqrt(variance)
    return value, value - margin, value + margin


def _count_rarest_event(labelled: LabelCounts, *, uses_judge: bool) -> int:
    """Return the smallest of the counts of passes, of failures, and of the judge's errors."""
    pass_count = sum(count for (label, _), count in labelled.items() if label >= 1)
    failure_count = sum(count for (label, _), count in labelled.items() if label <= 0)
    error_count = sum(count for (label, judge), count in labelled.items() if abs(label - judge) >= 1)
    return min(pass_count, failure_count, error_count) if uses_judge else min(pass_count, failure_count)


def _compute_moments(value_counts: Iterable[tuple[float, int]]) -> _Moments:
    pairs = list(value_counts)
    size = sum(count for _, count in pairs)
    mean = math.fsum(value * count for value, count in pairs) / size
    return _Moments(size, mean, math.fsum((value - mean) ** 2 * count for value, count in pairs) / size)


def _clip_to_unit_range(value: float) -> float:
    return min(max(value, 0.0), 1.0)
