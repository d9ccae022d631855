"""Counts the outcomes of items in groups, separately for each criterion."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

from reconciler.analytics.distributions import HistogramScale, is_score
from reconciler.analytics.estimate import Estimate
from reconciler.analytics.grouping import Grouping, GroupingField
from reconciler.analytics.intervals import Proportion
from reconciler.analytics.run_index import RunIndex
from reconciler.analytics.statistics_rows import CategoryRate, StatisticsRow, Subject, group_by_subject
from reconciler.model.content import NEGATIVE, POSITIVE
from reconciler.model.entries import Entry
from reconciler.model.outcomes import ItemOutcome, compute_outcomes
from reconciler.model.reviews import RunKey, get_run_key
from reconciler.model.rubric import Rubric


@dataclass(frozen=True, kw_only=True)
class Statistics:
    """The counts of each criterion, per group and in total."""

    by: Grouping
    rows: Sequence[StatisticsRow]
    totals: Sequence[StatisticsRow]  # one for each criterion
    any_criterion: Sequence[CategoryRate] = ()  # set if the grouping is by category
    baseline: str | None = None
    estimate: Estimate | None = None
    unfiltered: int = 0  # items omitted because a filter needs their trace, which is unknown
    notices: Sequence[str] = ()
    shortfalls: Sequence[str] = ()  # one message for each reason why `fail_on_regression` fails

    @property
    def total(self) -> StatisticsRow | None:
        """Return the total of the only criterion, or None if there are several: they are never pooled."""
        return None if len(self.totals) > 1 else next(iter(self.totals), StatisticsRow())

    @property
    def without_trace(self) -> int:
        return sum(total.without_trace for total in self.totals)

    def compare_with_baseline(self, baseline: str) -> Self:
        """Return a copy that compares each other group with `baseline`, except the items with no group."""
        proportions = {row.subject: row.negative_proportion for row in self.rows if row.group == baseline}
        rows = [
            replace(row, baseline=None)
            if row.group in (baseline, None)
            else replace(row, baseline=proportions.get(row.subject, Proportion(0, 0)))
            for row in self.rows
        ]
        return replace(self, rows=rows, baseline=baseline)

    def to_json(self) -> dict[str, Any]:
        has_baseline = self.baseline is not None
        any_criterion = {"any_criterion": [rate.to_json() for rate in self.any_criterion]}
        return {
            "by": str(self.by),
            **({"baseline": self.baseline} if has_baseline else {}),
            "rows": [{"group": row.group, **row.to_json(has_baseline=has_baseline)} for row in self.rows],
            "totals": [total.to_json() for total in self.totals],
            "total": self.total.to_json() if self.total else None,
            **(any_criterion if self.by.field is GroupingField.CATEGORY else {}),
            **({"estimate": self.estimate.to_json()} if self.estimate else {}),
            "without_trace": self.without_trace,
            "unfiltered": self.unfiltered,
        }


def build_statistics(
    entries: Sequence[Entry], grouping: Grouping, *, rubric: Rubric, run_index: RunIndex | None = None
) -> Statistics:
    """Count each item of `entries` once, by its outcome. Without `run_index`, only `entries` are read."""
    run_index = run_index or RunIndex(entries)
    outcomes = [outcome for outcome in compute_outcomes(entries) if not outcome.is_expectation]
    rows, totals = [], []
    for subject, subject_outcomes in group_by_subject(outcomes).items():
        groups = _group_outcomes(subject_outcomes, grouping, run_index)
        counter = _RowCounter(subject, subject_outcomes, grouping, rubric)
        subject_rows = (counter.count_outcomes(members, group) for group, members in groups.items())
        rows += _sort_rows(subject_rows, grouping)
        ungrouped = groups.get(None, ()) if grouping.is_run_field else ()
        without_trace = sum(outcome.item.address not in run_index.runs for outcome in ungrouped)
        totals.append(replace(counter.count_outcomes(subject_outcomes), without_trace=without_trace))
    is_by_category = grouping.field is GroupingField.CATEGORY
    return Statistics(
        by=grouping,
        rows=_sort_rows(rows, grouping) if grouping.field is GroupingField.NAME else rows,
        totals=totals,
        any_criterion=list(_compute_category_rates(outcomes, run_index)) if is_by_category else (),
    )


class _RowCounter:
    """Builds the rows of one criterion. They share the histogram's bins and the number of reviewed runs."""

    def __init__(
        self, subject: Subject, outcomes: Sequence[ItemOutcome], grouping: Grouping, rubric: Rubric
    ) -> None:
        self._subject = subject
        self._scale = None
        self._reviewed_run_count = None
        all_scores = {
            entry.content.value
            for outcome in outcomes
            for entry in (*outcome.entries, *outcome.deciding_entries)
            if is_score(entry.content.value) and not entry.is_not_applicable
        }
        if subject.name and all_scores:
            self._scale = HistogramScale(subject.name, all_scores, rubric.get_criterion(subject.name))
        if grouping.field is GroupingField.CATEGORY:
            self._reviewed_run_count = _count_runs(filter(_is_reviewed, outcomes))

    def count_outcomes(self, outcomes: Sequence[ItemOutcome], group: str | None = None) -> StatisticsRow:
        applicable = [outcome for outcome in outcomes if not outcome.is_not_applicable]
        sentiments = Counter(outcome.sentiment for outcome in applicable)
        scores = list(filter(is_score, (outcome.value for outcome in applicable)))
        failing_runs = None
        if self._reviewed_run_count is not None:
            failing_run_count = _count_runs(item for item in applicable if item.sentiment == NEGATIVE)
            failing_runs = Proportion(failing_run_count, self._reviewed_run_count)
        return StatisticsRow(
            name=self._subject.name,
            whole_session=self._subject.whole_session,
            group=group,
            count=len(applicable),
            positive=sentiments[POSITIVE],
            negative=sentiments[NEGATIVE],
            disputed=sum(outcome.is_disputed for outcome in applicable),
            not_applicable=len(outcomes) - len(applicable),
            distributions=[self._scale.compute_distribution(scores)] if self._scale and scores else [],
            failing_runs=failing_runs,
        )


def _is_reviewed(outcome: ItemOutcome) -> bool:
    """Return True if `outcome` is positive, negative, or disputed between the two."""
    return any(entry.sentiment for entry in outcome.deciding_entries)


def _count_runs(outcomes: Iterable[ItemOutcome]) -> int:
    return len({get_run_key(outcome.item.address) for outcome in outcomes})


def _group_outcomes(
    outcomes: Iterable[ItemOutcome], grouping: Grouping, run_index: RunIndex
) -> Mapping[str | None, Sequence[ItemOutcome]]:
    if grouping.field is GroupingField.REVIEWER:
        outcomes = _split_by_reviewer(outcomes)
    groups = defaultdict(list)
    for outcome in outcomes:
        for group in grouping.get_groups(outcome, run_index):
            groups[group].append(outcome)
    return groups


def _split_by_reviewer(outcomes: Iterable[ItemOutcome]) -> Iterator[ItemOutcome]:
    """Yield the outcome of each reviewer's own verdicts. A final entry is no reviewer's own."""
    entries_by_reviewer = defaultdict(list)
    for outcome in outcomes:
        for entry in outcome.entries:
            if not entry.content.is_expectation:
                entries_by_reviewer[entry.identity.reviewer].append(entry)
    for entries in entries_by_reviewer.values():
        yield from compute_outcomes(entries)


def _compute_category_rates(outcomes: Iterable[ItemOutcome], run_index: RunIndex) -> Iterator[CategoryRate]:
    """Yield the rate of each category over all criteria, highest first. A run counts once."""
    reviewed_runs = set()
    categories_by_failing_run: dict[RunKey, set[str]] = defaultdict(set)
    for outcome in outcomes:
        run_key = get_run_key(outcome.item.address)
        if _is_reviewed(outcome):
            reviewed_runs.add(run_key)
        if outcome.sentiment == NEGATIVE:
            categories_by_failing_run[run_key].update(run_index.get_categories(outcome))
    reviewed_counts = Counter(run_key.is_whole_session for run_key in reviewed_runs)
    failing_counts = Counter(
        (run_key.is_whole_session, category)
        for run_key, categories in categories_by_failing_run.items()
        for category in categories or [None]
    )
    for key in sorted(failing_counts, key=lambda key: (key[0], not key[1], -failing_counts[key], key[1])):
        whole_session, category = key
        yield CategoryRate(
            category, whole_session, Proportion(failing_counts[key], reviewed_counts[whole_session])
        )


def _sort_rows(rows: Iterable[StatisticsRow], grouping: Grouping) -> list[StatisticsRow]:
    """Sort versions and weeks in natural order, and other groups by descending negative count."""
    sorted_rows = sorted(rows, key=lambda row: _make_natural_sort_key(row.group or ""))
    if grouping.field not in (GroupingField.AGENT_VERSION, GroupingField.WEEK):
        sorted_rows.sort(key=lambda row: (row.rate or 0, row.negative, row.negative_share or 0), reverse=True)
    if grouping.field is GroupingField.NAME:  # None is the overall verdict, which sorts like any group
        return sorted(sorted_rows, key=lambda row: row.whole_session)
    return sorted(sorted_rows, key=lambda row: row.group is None)


def _make_natural_sort_key(text: str) -> str:
    """Return a key that sorts 1.9 before 1.10."""
    return re.sub(r"[0-9]+", lambda digits: digits[0].zfill(20), text)
