"""Queries records and traces for display."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from typing import Literal, NamedTuple

from reconciler.backends.connections import MAX_CONCURRENT_TARGETS, Connections
from reconciler.model.addresses import Address, Identity
from reconciler.model.config import Target
from reconciler.model.entries import Entry
from reconciler.model.errors import FbrError, QueryError
from reconciler.model.outcomes import list_overruled_identities
from reconciler.model.records import Record
from reconciler.model.times import parse_time_sort_key
from reconciler.model.traces import Trace
from reconciler.query.indexed_entries import IndexedEntries
from reconciler.query.record_filters import Filters
from reconciler.query.sync_status import ListedRecord, classify_records
from reconciler.runtime.threads import map_concurrently
lazy from reconciler.query.trace_views import TraceView

_MAX_EXCESS_RECORDS = 1000  # Records buffered beyond a page before the excess is discarded.


@dataclass(frozen=True, kw_only=True)
class SortOrder:
    """The sort order of records."""

    time_field: Literal["created", "updated"] = "created"
    newest_first: bool = True

    def sort_records(self, records: list[Record] | list[ListedRecord]) -> None:
        records.sort(key=self._get_sort_key, reverse=self.newest_first)

    def _get_sort_key(self, record: Record) -> tuple[datetime, int, str]:
        if self.time_field == "created":
            return record.creation_order
        return parse_time_sort_key(record.updated), record.sequence_number, record.id


NEWEST_FIRST = SortOrder()


class RecordPage(NamedTuple):
    """One page of the records that match the filters, and the total match count."""

    records: list[ListedRecord]
    total_count: int


class RecordQueryService:
    """Queries the selected targets. Collects notices in `notices` and errors in `failures`."""

    def __init__(
        self, connections: Connections, entries: Mapping[str, Sequence[Entry]], *, notices: Sequence[str] = ()
    ) -> None:
        """Connect to the targets. `entries` is keyed by target name, and omits targets with unread files."""
        self.connections = connections
        self.entries = entries
        self.entry_index: dict[str, Mapping[Identity, Entry]] = {
            name: items.by_identity
            if isinstance(items, IndexedEntries)
            else {entry.identity: entry for entry in items if not entry.draft}
            for name, items in entries.items()
        }
        self._notices = list(notices)
        self.failures: list[str] = []
        connections.connect_targets()

    @property
    def notices(self) -> list[str]:
        return [*self._notices, *self.connections.list_notices()]

    def query_targets[T](self, query: Callable[[Target], T]) -> list[tuple[Target, T]]:
        """Return each target with its `query` result. A target that raises FbrError is omitted."""

        def query_target(target: Target) -> tuple[Target, T] | None:
            try:
                return target, query(target)
            except FbrError as error:
                self.failures.append(f"target `{target.name}`: {error}")
                return None

        return list(
            filter(None, map_concurrently(query_target, self.connections.targets, MAX_CONCURRENT_TARGETS))
        )

    def create_error(self, default_message: str) -> QueryError:
        """Return an error with the failures of the targets, or with `default_message` if there are none."""
        return QueryError(sorted(self.failures) or [default_message], sorted(self.notices))

    def raise_if_failed(self) -> None:
        if self.failures:
            raise QueryError(sorted(self.failures), sorted(self.notices))

    def list_page(
        self, filters: Filters, *, order: SortOrder = NEWEST_FIRST, offset: int = 0, limit: int | None = None
    ) -> RecordPage:
        """Return up to `limit` records of all targets that match `filters`, sorted, starting at `offset`."""
        self.connections.check_trace_id(filters.address.trace)
        end = None if limit is None else offset + limit
        pages = [
            page
            for _, page in self.query_targets(
                lambda target: self._list_first_page(target, filters, order, end)
            )
        ]
        records = [record for page in pages for record in page.records]
        order.sort_records(records)
        return RecordPage(records[offset:end], total_count=sum(page.total_count for page in pages))

    def list_target_records(self, target: Target, filters: Filters) -> list[ListedRecord]:
        return self._list_first_page(target, filters, NEWEST_FIRST, None).records

    def find_record(self, record_id: str) -> ListedRecord | None:
        """Return the record with `record_id`, preferring the target whose scope contains it."""

        def find_in_target(target: Target) -> list[ListedRecord]:
            backend = self.connections.get_backend(target)
            record = backend.find_record(record_id)
            if record is None:
                return []
            sibling_records = backend.get_sibling_records(record.address) if record.marker else []
            related = [record, *(other for other in sibling_records if other.id != record.id)]
            return self.classify_records(target, [record], related=related)

        matches = [record for _, records in self.query_targets(find_in_target) for record in records]
        return min(matches, key=lambda record: record.in_scope is False, default=None)

    def attach_prompt_responses(self, records: Sequence[ListedRecord]) -> list[ListedRecord]:
        """Return `records`, each with the prompt and the output at its address."""
        by_target = {}
        for target in self.connections.targets:
            if addresses := {record.address for record in records if record.target == target.name}:
                backend = self.connections.get_backend(target)
                by_address = by_target[target.name] = backend.get_prompt_responses(addresses)
                if not backend.has_traces:
                    self._add_notice(target, f"{backend.spec.title} stores no prompts or outputs")
                elif count := sum(not item.list_labeled_fields() for item in by_address.values()):
                    self._add_notice(target, f"no prompt or output could be read at {count} of the spans")
        return [replace(record, exchange=by_target[record.target].get(record.address)) for record in records]

    def fetch_trace_views(self, address: Address, *, include_payloads: bool) -> list[TraceView]:
        """Fetch the job, or the trace or session, in `address`. Each target uses the first it supports."""
        if not address.session:
            self.connections.check_trace_id(address.trace)

        def fetch_views(target: Target) -> list[TraceView]:
            view = self._fetch_trace_view(target, address, include_payloads=include_payloads)
            session_views = self._fetch_session_views(target, address, include_payloads=include_payloads)
            views = [*session_views, *filter(None, [view])]
            return list({(view.parent_id, view.is_whole_session): view for view in views}.values())

        return [view for _, views in self.query_targets(fetch_views) for view in views]

    def _list_first_page(
        self, target: Target, filters: Filters, order: SortOrder, limit: int | None
    ) -> RecordPage:
        """Return the first `limit` records of `target`, or all if None. Memory is proportional to `limit`."""
        backend, ownership = self.connections.get_backend(target), self.connections.get_ownership(target)
        if unsupported_filter := filters.find_unsupported_filter(backend.spec):
            self._add_notice(target, f"{backend.spec.title} has no {unsupported_filter}, so nothing matches")
            return RecordPage([], total_count=0)
        filters = filters.resolve_job(backend)
        if filters.address.job and not filters.address.trace:
            self._add_notice(
                target, f"the job is not found in its {backend.spec.scope_noun}, or has no trace"
            )
            return RecordPage([], total_count=0)
        entry_index = self.entry_index.get(target.name, {})
        matches: list[Record] = []
        records_with_entries: list[Record] = []  # Unfiltered: duplicate detection needs every record.
        total = 0
        overruled_identities = (
            list_overruled_identities(entry_index.values()) if filters.selects_outcomes else ()
        )

        def find_entry(record: Record) -> Entry | None:
            later_identities = ownership.renames.iterate_later_identities(record.identity)
            return entry_index.get(record.identity) or next(
                filter(None, map(entry_index.get, later_identities)), None
            )

        def on_record(record: Record) -> None:
            nonlocal total
            is_owned = ownership.is_record_owner(record)
            entry = find_entry(record) if is_owned or ownership.has_moved_into_scope(record) else None
            if entry:
                records_with_entries.append(record)
                record = record.normalize_for(entry.content)
            if entry and entry.identity in overruled_identities:
                return
            if filters.matches_record(
                record,
                spec=backend.spec,
                rubric=self.connections.config.rubric,
                managed=bool(is_owned or entry),
            ):
                total += 1
                matches.append(record)
            if limit is not None and len(matches) > 2 * limit + _MAX_EXCESS_RECORDS:
                order.sort_records(matches)
                del matches[limit:]

        self.connections.runtime.progress.start_task("Listing feedback")
        query = filters.to_record_query(backend.spec, self.connections.config.rubric)
        backend.list_filterable_records(query, on_record)
        order.sort_records(matches)
        return RecordPage(self.classify_records(target, matches[:limit], related=records_with_entries), total)

    def _fetch_trace_view(
        self, target: Target, address: Address, *, include_payloads: bool
    ) -> TraceView | None:
        backend, ids = self.connections.get_backend(target), address.to_json()
        spec = backend.spec
        if not spec.can_have_trace(address.trace):
            ids = {"session": address.parent_id}
        if "session" in ids and "event" not in spec.fields and spec.has_session_verdicts:
            del ids["session"]  # such a session consists of traces, and has no events of its own
            if not ids:
                return None
        field = next((name for name in ids if name in spec.fields), None)
        if field is None:
            self._add_notice(target, f"{spec.title} has no {next(iter(ids))}s")
            return None
        parent_id = backend.get_job_trace_id(ids[field]) if field == "job" else ids[field]
        if parent_id is None:
            self._add_notice(target, f"the job is not found in its {spec.scope_noun}, or has no trace")
            return None
        trace = backend.get_traces({parent_id: ()}, include_payloads=include_payloads)[parent_id]
        if trace.error:
            raise FbrError(trace.error)
        records = [
            record for record in backend.get_parent_records(parent_id) if not record.address.is_whole_session
        ]
        if not backend.has_traces:
            self._add_notice(target, f"{spec.title} stores no traces, only the feedback on them")
        elif not trace.complete:
            self._add_notice(target, f"the service returned only the first {len(trace.spans):,} spans")
        elif not (trace.exists or records):
            return None
        return self._build_view(target, parent_id, trace, records)

    def _fetch_session_views(
        self, target: Target, address: Address, *, include_payloads: bool
    ) -> list[TraceView]:
        """Return a view of the feedback on the whole session, and one of each of its traces, oldest first."""
        backend, session_id = self.connections.get_backend(target), address.session
        if not (session_id and backend.spec.has_session_verdicts):
            return []
        runs = backend.get_session_runs([session_id]).get(session_id, ())
        trace_ids = [run.address.trace for run in runs if run.address.trace]
        session_records = backend.get_sibling_records(Address(session=session_id))
        if not (trace_ids or session_records):
            return []
        records_by_trace: dict[str, list[Record]] = {id: [] for id in trace_ids}
        backend.list_records_by_address(
            (Address(trace=id) for id in trace_ids),
            lambda record: records_by_trace[record.address.parent_id].append(record),
        )
        traces = backend.get_traces(dict.fromkeys(trace_ids, ()), include_payloads=include_payloads)
        if error := next(filter(None, (trace.error for trace in traces.values())), None):
            raise FbrError(error)
        session_view = self._build_view(target, session_id, Trace(), session_records)
        return [
            replace(session_view, is_whole_session=True),
            *(self._build_view(target, id, traces[id], records_by_trace[id]) for id in trace_ids),
        ]

    def _build_view(
        self, target: Target, parent_id: str, trace: Trace, records: Iterable[Record]
    ) -> TraceView:
        sorted_records = sorted(records, key=lambda record: record.creation_order)
        feedback = self.classify_records(target, sorted_records, related=sorted_records)
        return TraceView(target=target.name, parent_id=parent_id, trace=trace, feedback=feedback)

    def classify_records(
        self, target: Target, records: Iterable[Record], *, related: Iterable[Record]
    ) -> list[ListedRecord]:
        ownership, entry_index = self.connections.get_ownership(target), self.entry_index.get(target.name)
        return list(
            classify_records(
                records,
                target=target.name,
                ownership=ownership,
                rubric=self.connections.config.rubric,
                entry_index=entry_index,
                related=related,
            )
        )

    def _add_notice(self, target: Target, message: str) -> None:
        self._notices.append(f"target `{target.name}`: {message}")
