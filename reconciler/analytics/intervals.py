"""95% confidence intervals of a proportion, and of the difference of two proportions."""

import math
from typing import NamedTuple

Z_SCORE = 1.959963984540054  # two-sided 95% quantile of the standard normal distribution
# One-sided 95% lower bounds of a Poisson mean, by the number of events observed.
_POISSON_LOWER_BOUNDS = {1: 0.05129329438755053, 2: 0.35536151069866173}
_MIN_NEWCOMBE_SAMPLE_SIZE = 20


class Interval(NamedTuple):
    """The bounds of a 95% confidence interval."""

    low: float
    high: float


def _compute_wilson_interval(event_count: int, sample_size: int) -> Interval:
    """Return Wilson's score interval of `event_count` / `sample_size`. `sample_size` must be positive."""
    other_count = sample_size - event_count
    denominator = sample_size + Z_SCORE**2
    centre = (event_count + Z_SCORE**2 / 2) / denominator
    margin = Z_SCORE * math.sqrt(event_count * other_count / sample_size + Z_SCORE**2 / 4) / denominator
    return Interval(centre - margin if event_count else 0.0, centre + margin if other_count else 1.0)


def _compute_widened_interval(event_count: int, sample_size: int) -> Interval:
    """Return Wilson's interval, with the boundary correction of Brown, Cai and DasGupta (2001).

    Wilson's bound is too tight after 1 or 2 events, where its coverage falls to 84%.
    """
    low, high = _compute_wilson_interval(event_count, sample_size)
    if poisson_bound := _POISSON_LOWER_BOUNDS.get(event_count):
        low = poisson_bound / sample_size
    if poisson_bound := _POISSON_LOWER_BOUNDS.get(sample_size - event_count):
        high = 1 - poisson_bound / sample_size
    return Interval(low, high)


class Proportion(NamedTuple):
    """A number of events in a sample. `share` and `interval` are None if the sample is empty."""

    event_count: int
    sample_size: int

    @property
    def share(self) -> float | None:
        return self.event_count / self.sample_size if self.sample_size else None

    @property
    def interval(self) -> Interval | None:
        return _compute_widened_interval(*self) if self.sample_size else None


def compute_difference(first: Proportion, second: Proportion) -> tuple[float, Interval]:
    """Return `first` minus `second`, with Newcombe's hybrid score interval. Neither sample may be empty."""
    first_share, second_share = first.event_count / first.sample_size, second.event_count / second.sample_size
    is_small = min(first.sample_size, second.sample_size) < _MIN_NEWCOMBE_SAMPLE_SIZE
    compute_interval = _compute_widened_interval if is_small else _compute_wilson_interval
    first_low, first_high = compute_interval(*first)
    second_low, second_high = compute_interval(*second)
    difference = first_share - second_share
    return difference, Interval(
        difference - math.hypot(first_share - first_low, second_high - second_share),
        difference + math.hypot(first_high - first_share, second_share - second_low),
    )
