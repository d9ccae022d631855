"""The rows of statistics, and their JSON."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from reconciler.analytics.distributions import Distribution
from reconciler.analytics.intervals import Interval, Proportion, compute_difference
from reconciler.model.outcomes import ItemOutcome


class Subject(NamedTuple):
    """What one table counts: one criterion, either on single runs or on whole sessions."""

    name: str | None  # None for the overall verdict
    whole_session: bool = False


def group_by_subject(outcomes: Iterable[ItemOutcome]) -> dict[Subject, list[ItemOutcome]]:
    """Group `outcomes`: single runs before whole sessions, and the overall verdict before the criteria."""
    groups = defaultdict(list)
    for outcome in outcomes:
        groups[Subject(outcome.item.name, outcome.item.address.is_whole_session)].append(outcome)
    return dict(sorted(groups.items(), key=lambda pair: (pair[0].whole_session, pair[0].name or "")))


@dataclass(frozen=True, kw_only=True)
class StatisticsRow:
    """The outcomes of one criterion, in one group or in all groups."""

    name: str | None = None
    whole_session: bool = False
    group: str | None = None
    count: int = 0  # includes the disputed items and those with no sentiment, but not `not_applicable`
    positive: int = 0
    negative: int = 0
    disputed: int = 0
    not_applicable: int = 0
    without_trace: int = 0  # in a total: the items that have no group because their trace is unknown
    distributions: Sequence[Distribution] = ()  # one element if the criterion has numeric values
    failing_runs: Proportion | None = None  # of the reviewed runs; set if the grouping is by category
    baseline: Proportion | None = None  # the negative share that this row is compared with

    @property
    def subject(self) -> Subject:
        return Subject(self.name, self.whole_session)

    @property
    def negative_proportion(self) -> Proportion:
        return Proportion(self.negative, self.positive + self.negative)

    @property
    def negative_share(self) -> float | None:
        return self.negative_proportion.share

    @property
    def interval(self) -> Interval | None:
        return self.negative_proportion.interval

    @property
    def rate(self) -> float | None:
        return self.failing_runs.share if self.failing_runs else None

    @property
    def rate_interval(self) -> Interval | None:
        return self.failing_runs.interval if self.failing_runs else None

    @property
    def difference(self) -> float | None:
        return self._compare_with_baseline()[0]

    @property
    def difference_interval(self) -> Interval | None:
        return self._compare_with_baseline()[1]

    @property
    def is_regression(self) -> bool:
        return self.difference_interval is not None and self.difference_interval.low > 0

    @property
    def reasons(self) -> dict[str, str]:
        """Return, for each statistic that is None, the reason why it is undefined."""
        reasons: dict[str, str] = {}
        no_sentiment = "no verdict is positive or negative"
        if self.negative_share is None:
            reasons |= dict.fromkeys(("negative_share", "interval"), no_sentiment)
        if self.failing_runs and self.rate is None:
            reasons |= dict.fromkeys(("rate", "rate_interval"), no_sentiment)
        if self.baseline and self.difference is None:
            reason = no_sentiment if self.baseline.sample_size else f"in the baseline, {no_sentiment}"
            reasons |= dict.fromkeys(("difference", "difference_interval"), reason)
        return reasons

    def to_json(self, *, has_baseline: bool = False) -> dict[str, Any]:
        difference = {
            "difference": self.difference,
            "difference_interval": serialize_interval(self.difference_interval),
        }
        return {
            "name": self.name,
            "whole_session": self.whole_session,
            "count": self.count,
            "positive": self.positive,
            "negative": self.negative,
            "disputed": self.disputed,
            "not_applicable": self.not_applicable,
            "negative_share": self.negative_share,
            "interval": serialize_interval(self.interval),
            **(_serialize_rate(self.failing_runs) if self.failing_runs else {}),
            **(difference if has_baseline else {}),
            "reasons": self.reasons,
            "distributions": [distribution.to_json() for distribution in self.distributions],
        }

    def _compare_with_baseline(self) -> tuple[float, Interval] | tuple[None, None]:
        if self.baseline and self.baseline.sample_size and self.negative_proportion.sample_size:
            return compute_difference(self.negative_proportion, self.baseline)
        return None, None


class CategoryRate(NamedTuple):
    """The reviewed runs that have a category on a negative outcome of any criterion."""

    group: str | None  # None for the failing runs that have no category
    whole_session: bool
    failing_runs: Proportion

    def to_json(self) -> dict[str, Any]:
        return {
            "group": self.group,
            "whole_session": self.whole_session,
            **_serialize_rate(self.failing_runs),
        }


def serialize_interval(interval: Interval | None) -> list[float] | None:
    return list(interval) if interval else None


def _serialize_rate(failing_runs: Proportion) -> dict[str, Any]:
    return {
        "runs": failing_runs.event_count,
        "reviewed_runs": failing_runs.sample_size,
        "rate": failing_runs.share,
        "rate_interval": serialize_interval(failing_runs.interval),
    }
