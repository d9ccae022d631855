"""Lists what the report shows of one target: its records, and the entries that have no record."""

from collections.abc import Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass, field, replace
from datetime import datetime
from enum import StrEnum
from typing import NamedTuple

from reconciler.analytics.record_entries import get_record_source
from reconciler.analytics.report_conversations import RunConversation
from reconciler.backends.base import Backend
from reconciler.engine.entry_ages import EntryAges
from reconciler.engine.plan_builder import open_journal
from reconciler.model.config import Target
from reconciler.model.entries import Entry
from reconciler.model.outcomes import convert_record_to_entry
from reconciler.model.records import SourceType
from reconciler.model.runs import Run, RunQuery, is_in_session
from reconciler.plan.drift import Drift, describe_drift
from reconciler.plan.matching import match_records
from reconciler.plan.remote_state import RemoteState
from reconciler.query.data_source import AnalyticsDataSource
from reconciler.query.record_filters import Filters
from reconciler.query.sync_status import ListedRecord, Standing
from reconciler.workspace.git.working_copy import WorkingCopy
from reconciler.workspace.history.commits import History


class Origin(StrEnum):
    """The source of feedback. Each is counted separately, because their shares are not comparable."""

    REVIEWERS = "Reviewers"  # this project's entries and records
    OTHERS = "End users and others"
    JUDGES = "Judges"
    CODE = "Code"
    PROJECTS = "Other projects"  # listed, and not counted


class EntryStanding(StrEnum):
    """The reason why an entry has no record."""

    NOT_APPLIED = "not applied"
    DELETED = "deleted in the service"
    NO_RECORD = "no record"  # an old entry that this working copy has not applied
    EXPIRED = "expired"
    ARCHIVED = "archived"


ORIGINS_BY_SOURCE = {
    SourceType.HUMAN: Origin.OTHERS,
    SourceType.JUDGE: Origin.JUDGES,
    SourceType.CODE: Origin.CODE,
}


@dataclass(slots=True, kw_only=True)
class ReportItem:
    """A record, or an entry converted to a record with no `id`."""

    record: ListedRecord
    standing: Standing | EntryStanding
    origin: Origin
    entry: Entry  # the record's entry, or else the record converted to an entry
    drift: Drift | None = None
    # Set after the runs are fetched:
    run: Run | None = None
    url: str | None = None
    time: datetime | None = None  # of the trace
    week: str | None = None
    agent_version: str | None = None
    labels: list[str] = field(default_factory=list)
    conversation: RunConversation | None = None

    @property
    def has_record(self) -> bool:
        return isinstance(self.standing, Standing)

    @property
    def session(self) -> str | None:
        return self.entry.address.session or (self.run.session if self.run else None)


class TargetFeedback(NamedTuple):
    """The items of a target, and all records on their traces."""

    items: list[ReportItem]
    records: Sequence[ListedRecord]


def list_target_feedback(
    data_source: AnalyticsDataSource, working_copy: WorkingCopy, target: Target, filters: Filters
) -> TargetFeedback:
    """List the items that match `filters`, except the filters that depend on an item's run or outcome."""
    record_service, backend = data_source.record_service, data_source.get_backend(target)
    filters = replace(filters.resolve_job(backend), agent=replace(filters.agent, version=None))
    if filters.find_unsupported_filter(backend.spec):
        return TargetFeedback([], record_service.list_target_records(target, filters))  # adds a notice
    # A narrower listing would not show whether an entry has a record, nor a judge's verdict on its trace.
    parent_address = replace(filters.address, span=None, long_span_id=None)
    records = record_service.list_target_records(
        target, Filters(address=parent_address, include_overridden=True)
    )

    def matches_record(record: ListedRecord, conditions: Filters) -> bool:
        is_managed = record.standing is not Standing.UNMANAGED
        return conditions.matches_record(
            record, spec=backend.spec, rubric=data_source.rubric, managed=is_managed
        )

    entry_filters = replace(filters, address=replace(filters.address, session=None), after=None, before=None)
    entry_items = [
        item
        for item in _build_entry_items(data_source, target, records)
        if matches_record(item.record, entry_filters)
    ]
    if filters.address.session and entry_items:
        entry_items = list(_select_session_items(backend, entry_items, filters.address.session))
    _classify_entry_items(data_source, working_copy, target, entry_items)
    record_items = [
        _build_record_item(data_source, target, record)
        for record in records
        if matches_record(record, filters)
    ]
    return TargetFeedback([*record_items, *entry_items], records)


def _select_session_items(
    backend: Backend, items: Sequence[ReportItem], session: str
) -> Iterator[ReportItem]:
    """Yield those of `items` that are on `session` or on one of its traces."""
    query = RunQuery(session=session)
    runs = filter(query.matches_run, backend.list_runs(query))
    parent_ids = {parent_id for run in runs for parent_id in run.parent_ids}
    for item in items:
        address = item.entry.address
        if is_in_session(address.session, session) if address.session else address.parent_id in parent_ids:
            yield item


def _build_record_item(data_source: AnalyticsDataSource, target: Target, record: ListedRecord) -> ReportItem:
    drift = None
    if record.standing is Standing.DRIFTED:
        ownership = data_source.connections.get_ownership(target)
        drift = describe_drift(
            record, record.entry, ownership, target=target.name, is_duplicate=record.is_duplicate
        )
    if record.standing is not Standing.UNMANAGED:
        origin = Origin.REVIEWERS
    else:
        source = get_record_source(record)
        origin = ORIGINS_BY_SOURCE[source] if source else Origin.PROJECTS
    entry = record.entry if origin is Origin.REVIEWERS else None
    if entry is None:
        entry = convert_record_to_entry(record, data_source.rubric)
    if origin is Origin.REVIEWERS and record.entry is None:  # an archived entry may have this identity
        entry = replace(entry, identity=record.identity)
    return ReportItem(record=record, standing=record.standing, origin=origin, entry=entry, drift=drift)


def _build_entry_items(
    data_source: AnalyticsDataSource, target: Target, records: Sequence[ListedRecord]
) -> Iterator[ReportItem]:
    identities = {
        (record.entry or record).identity for record in records if record.standing is not Standing.UNMANAGED
    }
    for standing, entries in (
        (EntryStanding.NOT_APPLIED, data_source.active_entries[target.name]),
        (EntryStanding.ARCHIVED, data_source.archived_entries[target.name]),
    ):
        for entry in entries:
            if entry.identity not in identities:
                record = _convert_entry_to_record(entry, target)
                yield ReportItem(record=record, standing=standing, origin=Origin.REVIEWERS, entry=entry)


def _classify_entry_items(
    data_source: AnalyticsDataSource, working_copy: WorkingCopy, target: Target, items: Sequence[ReportItem]
) -> None:
    """Set the standing of each of `items` whose entry the plan would not consider new."""
    active_items = [item for item in items if item.standing is EntryStanding.NOT_APPLIED]
    entries = [item.entry for item in active_items]
    ownership = data_source.connections.get_ownership(target)
    state = RemoteState(
        entries=entries,
        ownership=ownership,
        records={},
        matching=match_records({}, (), ownership),
        lookups=None,
        categories=None,
        unchecked_count=0,
    )
    with closing(open_journal(data_source.connections, target)) as journal:
        history = History(working_copy, target, entries)
        state = EntryAges(journal, history, base=None).annotate_remote_state(state)
    for item in active_items:
        if item.entry.identity in state.previously_applied:
            had_record = item.entry.identity in state.applied_record_ids
            item.standing = EntryStanding.DELETED if had_record else EntryStanding.NO_RECORD


def _convert_entry_to_record(entry: Entry, target: Target) -> ListedRecord:
    return ListedRecord(
        id="",
        address=entry.address,
        content=entry.content,
        name=entry.identity.name,
        reviewer=entry.identity.reviewer,
        agent=entry.agent,
        target=target.name,
        standing=Standing.MANAGED,
        sentiment=entry.sentiment,
        entry=entry,
    )
