"""Collects the report's data. Its figures come from the functions behind `stats` and `agreement`."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

from reconciler.analytics.agreement import (
    Agreement,
    add_trace_links,
    compute_record_agreement,
    compute_reviewer_agreement,
    list_verdicts,
)
from reconciler.analytics.grouping import Grouping, GroupingField
from reconciler.analytics.report_conversations import fetch_conversations
from reconciler.analytics.report_items import EntryStanding, Origin, ReportItem, list_target_feedback
from reconciler.analytics.report_sources import (
    OVERRULED_LABEL,
    Source,
    Sources,
    annotate_items,
    fetch_item_runs,
    index_sources,
)
from reconciler.analytics.selection import ItemSelector
from reconciler.analytics.statistics import Statistics, build_statistics
from reconciler.model.entries import Entry
from reconciler.model.errors import UsageError
from reconciler.model.queue_status import QueueStatus
from reconciler.model.records import Record, SourceType
from reconciler.model.rubric import Rubric
from reconciler.query.data_source import AnalyticsDataSource
from reconciler.query.record_filters import Filters
from reconciler.query.sync_status import Standing
from reconciler.workspace.git.working_copy import WorkingCopy

_GROUPING_FIELDS = (
    GroupingField.CATEGORY,
    GroupingField.AGENT_VERSION,
    GroupingField.REVIEWER,
    GroupingField.WEEK,
)


@dataclass(frozen=True, kw_only=True)
class Report:
    """The feedback that matches the filters, newest first, with its statistics and agreement."""

    feedback: Sequence[ReportItem]
    statistics: Mapping[Origin, Sequence[Statistics]]  # the first of each origin is by criterion
    agreement: Agreement
    judge_agreements: Sequence[Agreement]
    has_conversations: bool
    notices: Sequence[str]
    draft_count: int
    queues: Sequence[QueueStatus] = ()

    @property
    def standing_counts(self) -> dict[str, int]:
        counts = Counter(item.standing for item in self.feedback)
        return {
            standing.value: counts[standing] for standing in (*Standing, *EntryStanding) if counts[standing]
        }

    @property
    def archived_count(self) -> int:
        return self.standing_counts.get(EntryStanding.ARCHIVED, 0)

    @property
    def record_count(self) -> int:
        return sum(item.has_record for item in self.feedback)

    @property
    def recordless_count(self) -> int:
        """Return the number of entries that have no record and are not archived."""
        return len(self.feedback) - self.record_count - self.archived_count

    def to_json(self) -> dict[str, Any]:
        return {
            "records": self.record_count,
            "archived": self.archived_count,
            "standings": self.standing_counts,
            "drafts": self.draft_count,
            "statistics": {
                origin.name.lower(): [statistics.to_json() for statistics in groupings]
                for origin, groupings in self.statistics.items()
            },
            "agreement": self.agreement.to_json(),
            "judge_agreements": [agreement.to_json() for agreement in self.judge_agreements],
            "queues": [status.to_json() for status in self.queues],
        }


def build_report(
    data_source: AnalyticsDataSource,
    working_copy: WorkingCopy,
    filters: Filters,
    *,
    include_conversations: bool,
) -> Report:
    """Build the report. Raise QueryError if a target fails: the figures would appear to be complete."""
    data_source.connections.check_trace_id(filters.address.trace)
    record_service = data_source.record_service
    results = record_service.query_targets(
        lambda target: list_target_feedback(data_source, working_copy, target, filters)
    )
    record_service.raise_if_failed()
    items = [item for _, feedback in results for item in feedback.items]
    records = [record for _, feedback in results for record in feedback.records]

    sources = index_sources(data_source, records)
    needs_all_runs = include_conversations or filters.agent.version is not None
    notices = fetch_item_runs(data_source, items, sources, is_required=needs_all_runs)
    annotate_items(data_source, items, sources)
    unfiltered_counts = _count_unfiltered_items(items, sources) if filters.agent.version else Counter()
    if unfiltered_counts:
        notices.append(f"items omitted because their agent version is unknown: {unfiltered_counts.total():,}")
    items = [item for item in items if _matches_remaining_filters(item, filters)]
    items.sort(key=_get_sort_key, reverse=True)
    if include_conversations:
        _attach_conversations(data_source, items)

    entries_by_origin = {
        origin: _select_entries(source, [item for item in items if item.origin is origin], filters)
        for origin, source in sources.items()
    }
    entries = entries_by_origin[Origin.REVIEWERS]
    return Report(
        feedback=items,
        statistics={
            origin: [
                replace(statistics, unfiltered=unfiltered_counts[origin])
                for statistics in _build_groupings(
                    origin, sources[origin], origin_entries, data_source.rubric
                )
            ]
            for origin, origin_entries in entries_by_origin.items()
            if list_verdicts(origin_entries)
        },
        agreement=add_trace_links(compute_reviewer_agreement(entries, data_source.rubric), data_source),
        judge_agreements=[
            add_trace_links(agreement, data_source)
            for agreement in _compare_judges(list_verdicts(entries), records, data_source.rubric)
        ],
        draft_count=data_source.draft_count if filters == Filters() else 0,
        has_conversations=include_conversations,
        notices=[*sorted(record_service.notices), *notices],
    )


def _matches_remaining_filters(item: ReportItem, filters: Filters) -> bool:
    """Apply the filters that need the run or the outcome. An entry with no record has its trace's time."""
    if not item.has_record and (filters.after or filters.before):
        time = item.time
        if time is None or time < (filters.after or time) or (filters.before and time >= filters.before):
            return False
    is_overruled = filters.selects_outcomes and OVERRULED_LABEL in item.labels
    return not is_overruled and filters.agent.version in (None, item.agent_version)


def _count_unfiltered_items(items: Iterable[ReportItem], sources: Sources) -> Counter[Origin]:
    """Count the items that have no agent version because their trace is unknown."""
    unknown_items = set()
    for item in items:
        source = sources[item.origin]
        is_known = item.agent_version or (item.run and item.entry.address not in source.unversioned_addresses)
        if not (is_known or source.get_outcome(item.entry).is_expectation):
            unknown_items.add((item.origin, item.entry.identity.item))
    return Counter(origin for origin, _ in unknown_items)


def _get_sort_key(item: ReportItem) -> tuple[Any, ...]:
    """Return a key by which an entry that is not applied yet is newer than every record."""
    return item.standing is EntryStanding.NOT_APPLIED, item.record.creation_order


def _attach_conversations(data_source: AnalyticsDataSource, items: Sequence[ReportItem]) -> None:
    for target in data_source.connections.targets:
        target_items = [item for item in items if item.record.target == target.name]
        runs = {item.record.address: item.run for item in target_items if item.run}
        conversations = fetch_conversations(data_source.get_backend(target), runs)
        for item in target_items:
            item.conversation = conversations.get(item.record.address)


def _select_entries(source: Source, items: Iterable[ReportItem], filters: Filters) -> list[Entry]:
    """Return the entries of `source` on the items that the report lists."""
    selector = ItemSelector(reviewers=filters.reviewers)
    listed_items = {item.entry.identity.item for item in items}
    return [
        entry
        for entry in source.entries
        if entry.identity.item in listed_items and selector.matches_entry(entry)
    ]


def _build_groupings(
    origin: Origin, source: Source, entries: Sequence[Entry], rubric: Rubric
) -> Iterator[Statistics]:
    """Yield the statistics by criterion, and by each other field that some item has."""
    yield build_statistics(entries, Grouping(GroupingField.NAME), rubric=rubric, run_index=source.run_index)
    for grouping in map(Grouping, _GROUPING_FIELDS):
        # Reports are shared, so they include only the reviewer names that entries specify.
        is_private = grouping.field is GroupingField.REVIEWER and origin is not Origin.REVIEWERS
        if not is_private and source.can_group_by(grouping):
            statistics = build_statistics(
                entries, grouping, rubric=rubric, run_index=source.get_run_index(grouping)
            )
            if any(row.group for row in statistics.rows):
                yield statistics


def _compare_judges(
    entries: Sequence[Entry], records: Sequence[Record], rubric: Rubric
) -> Iterator[Agreement]:
    """Yield the agreement of `entries` with each judge that has a verdict on one of their items."""
    judge_records = [record for record in records if record.source_type is not SourceType.HUMAN]
    records_by_parent = defaultdict(list)
    for record in judge_records:
        records_by_parent[record.address.session, record.address.parent_id].append(record)
    trace_ids_by_job = {
        record.identity.address.job: record.address.parent_id
        for record in records
        if record.marker and record.identity.address.job
    }
    records_by_address = {
        address: records_by_parent[
            address.session, trace_ids_by_job.get(address.parent_id, address.parent_id)
        ]
        for address in {entry.address for entry in entries}
    }
    for judge in sorted({record.name for record in judge_records if record.name}):
        with suppress(UsageError):  # the entries have neither a criterion of that name nor an overall verdict
            agreement = compute_record_agreement(entries, records_by_address, judge=judge, rubric=rubric)
            if any(comparison.items or comparison.disputed for comparison in agreement.criteria):
                yield agreement
