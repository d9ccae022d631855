"""Fetches the minimum remote state that the planner needs."""

from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import replace
from functools import cached_property, partial
from typing import Any

from reconciler.backends.base import Backend, RecordCallback, RecordQuery, make_error_trace
from reconciler.model.addresses import Address, Identity
from reconciler.model.entries import Entry
from reconciler.model.errors import FbrError, ServiceError
from reconciler.model.markers import MARKER_VERSION
from reconciler.model.ownership import Ownership
from reconciler.model.records import Category, Record
from reconciler.model.traces import Trace
from reconciler.plan.address_resolution import TraceLookups
from reconciler.plan.matching import Matching, match_records, needs_lookup
from reconciler.plan.remote_state import RemoteState
from reconciler.runtime.threads import map_concurrently
from reconciler.workspace.state.journal import Journal

# Above this trace count, a full listing probably needs fewer requests than one request per trace.
FULL_LISTING_TRACE_THRESHOLD = 500


class RemoteStateFetcher:
    """Fetches one snapshot of one target."""

    def __init__(
        self, backend: Backend, ownership: Ownership, entries: Sequence[Entry], journal: Journal
    ) -> None:
        self._journal = journal
        self._backend = backend
        self._ownership = ownership
        self._entries = entries
        self._entries_by_identity = {entry.identity: entry for entry in entries}
        self._unmanaged_filter = _UnmanagedRecordFilter(entries, shows_only_last=backend.spec.shows_only_last)
        self._records: dict[str, Record] = {}
        self._jobs: dict[str, str | ServiceError | None] = {}

    def fetch_matched_identities(self) -> set[Identity]:
        """Return the identities of the entries that have a record, without fetching traces."""
        self._list_all_records()
        return set(self._match_records().matched)

    def fetch_full_state(self) -> RemoteState:
        self._list_all_records()
        return self._build_remote_state(self._entries)

    def resolve_parent_ids(self, entries: Sequence[Entry]) -> set[str] | None:
        """Return the parent IDs of `entries`, or None if a job cannot be resolved to a trace."""
        self._resolve_jobs(entries)
        addresses = [self._get_resolved_address(entry) for entry in entries]
        return {address.parent_id for address in addresses if address} if all(addresses) else None

    def fetch_partial_state(
        self, parent_ids: Collection[str], changed_entries: Sequence[Entry]
    ) -> RemoteState:
        """Fetch the remote state of the entries and records on `parent_ids` only."""

        def on_record(record: Record) -> None:
            if record.address.parent_id in parent_ids:
                self._collect_record(record)

        def is_on_parent(entry: Entry) -> bool:
            address = self._get_resolved_address(entry)
            return address is not None and address.parent_id in parent_ids

        is_complete = len(parent_ids) > FULL_LISTING_TRACE_THRESHOLD and self._backend.list_records(
            RecordQuery(), on_record
        )
        if not is_complete:
            self._list_records_by_entry([*changed_entries, *filter(is_on_parent, self._entries)], on_record)
        self._fetch_unlisted_records(on_record)
        identities = {entry.identity for entry in changed_entries}
        identities.update(
            record.identity for record in filter(self._ownership.is_record_owner, self._records.values())
        )

        return self._build_remote_state(
            [entry for entry in self._entries if entry.identity in identities or is_on_parent(entry)]
        )

    def _list_all_records(self) -> None:
        addresses = (entry.address for entry in self._entries)
        parent_ids = sorted({address.parent_id for address in addresses if not address.is_whole_session})
        owners = [self._ownership.owner, *sorted(self._ownership.previous_owners)]
        is_complete = self._backend.list_records(
            RecordQuery(expected_parent_ids=parent_ids, owners=owners), self._collect_record
        )
        if not is_complete:
            self._confirm_absences()
        self._fetch_unlisted_records(self._collect_record)

    def _collect_record(self, record: Record) -> None:
        """Store `record` if it is managed or relevant to a planner rule. Discard it otherwise."""
        marker = record.marker
        if marker and marker.version > MARKER_VERSION and self._ownership.is_marker_owner(marker):
            raise FbrError(f"the record {record.id} was marked by a later release of fbr: upgrade fbr")
        if self._ownership.is_record_owner(record):
            self._share_content(record)
            self._records[record.id] = record
        elif (
            self._unmanaged_filter.is_relevant(record)
            or self._ownership.has_moved_into_scope(record)
            or (marker is None and record.id in self._journal_record_ids)  # its marker was erased
        ):
            self._records[record.id] = record

    @cached_property
    def _journal_record_ids(self) -> set[str]:
        return self._journal.list_record_ids()

    def _share_content(self, record: Record) -> None:
        """Make `record` share its entry's content object if the two are equal, to save memory."""
        entry = self._entries_by_identity.get(record.identity)
        if entry and record.content == entry.content:
            # The value is unchanged, and nothing else refers to `record` yet. A copy is slow for 23 fields.
            object.__setattr__(record, "content", entry.content)

    def _match_records(self) -> Matching:
        return match_records(self._entries_by_identity, self._records.values(), self._ownership)

    def _confirm_absences(self) -> None:
        """Query the trace of each unmatched entry, because an incomplete listing may skip its record."""
        matched = self._match_records().matched
        absent = [entry for entry in self._entries if entry.identity not in matched]
        self._resolve_jobs(absent)
        self._list_records_by_entry(absent, self._collect_record)

    def _list_records_by_entry(self, entries: Iterable[Entry], on_record: RecordCallback) -> None:
        """Call `on_record` for each record on the traces and sessions of `entries`."""
        self._backend.list_records_by_address(
            filter(None, map(self._get_resolved_address, entries)), on_record
        )

    def _fetch_unlisted_records(self, on_record: RecordCallback) -> None:
        """Fetch by ID the records that an earlier run created and that the listing still omits."""

        addresses = self._journal.get_unlisted_addresses()

        def fetch_record(record_id: str) -> Record | None:
            return self._backend.get_record(record_id, addresses[record_id])

        missing_ids = [record_id for record_id in addresses if record_id not in self._records]
        records = self._backend.map_concurrently("Reading new records", fetch_record, missing_ids)
        for record in filter(None, records):
            on_record(record)

    def _fetch_imported_session_records(self, entries: Sequence[Entry]) -> None:
        """Fetch as a trace's record each session's record that version 0.2.0 imported as a trace's entry."""
        session_key = self._backend.spec.session_metadata_key
        imported_entries = [
            entry
            for entry in (entries if session_key else ())
            if entry.id and entry.address.trace and session_key in entry.content.metadata
        ]

        def fetch_record(entry: Entry) -> Record | None:
            assert entry.id
            listed_record = self._records.get(entry.id)
            is_marked = listed_record and listed_record.marker
            return None if is_marked else self._backend.get_record(entry.id, entry.address)

        for record in self._backend.map_concurrently("Reading feedback", fetch_record, imported_entries):
            if record and not record.marker:
                self._records[record.id] = record

    def _build_remote_state(self, entries: Sequence[Entry]) -> RemoteState:
        self._fetch_imported_session_records(entries)
        matching = self._match_records()
        tasks: list[Callable[[], Any]] = [
            partial(self._fetch_categories, entries, matching),
            partial(self._fetch_lookups, entries, matching),
        ]
        categories, lookups = map_concurrently(lambda task: task(), tasks, len(tasks))
        return RemoteState(
            entries=entries,
            ownership=self._ownership,
            records=self._records,
            matching=matching,
            lookups=lookups,
            categories=categories,
            unchecked_count=len(self._entries) - len(entries),
        )

    def _fetch_lookups(self, entries: Sequence[Entry], matching: Matching) -> TraceLookups | None:
        spec = self._backend.spec
        if not self._backend.has_traces:
            return None
        # If the service reuses IDs, an entry's `id` does not identify its trace.
        records_by_id = {} if spec.reuses_ids else self._records
        unresolved_entries = [entry for entry in entries if needs_lookup(entry, matching, records_by_id)]
        self._resolve_jobs(unresolved_entries)
        addresses = list(filter(None, map(self._get_resolved_address, unresolved_entries)))
        traces = self._backend.get_traces_by_address(
            [*addresses, *self._get_adoptable_addresses(addresses, matching)]
        )
        sessions = self._fetch_sessions(addresses)
        return TraceLookups(jobs=self._jobs, traces=traces, sessions=sessions, scope_noun=spec.scope_noun)

    def _fetch_sessions(self, addresses: Iterable[Address]) -> dict[str, Trace]:
        """Return whether each whole session in `addresses` exists, or why that is unknown."""
        session_ids = sorted({address.parent_id for address in addresses if address.is_whole_session})
        try:
            existing_ids = self._backend.find_existing_sessions(session_ids) if session_ids else ()
        except ServiceError as error:
            return dict.fromkeys(session_ids, make_error_trace(error))
        return {id: Trace(has_summary=id in existing_ids) for id in session_ids}

    def _get_adoptable_addresses(self, addresses: Iterable[Address], matching: Matching) -> list[Address]:
        """Return the addresses of unmatched records that an entry with no span may adopt as its root."""
        parent_ids = {address.parent_id for address in addresses if address.child_id is None}
        matched_ids = {record.id for record in matching.matched.values()}
        unmatched_records = (record for record in self._records.values() if record.id not in matched_ids)
        return [record.address for record in unmatched_records if record.address.parent_id in parent_ids]

    def _fetch_categories(
        self, entries: Sequence[Entry], matching: Matching
    ) -> dict[str, Category] | ServiceError | None:
        """Fetch the categories, but only if an entry that has categories may be written."""
        with_categories = (entry for entry in entries if entry.content.categories)
        if all(entry.identity in matching.unchanged for entry in with_categories):
            return None
        try:
            return self._backend.list_categories()
        except ServiceError as error:
            return error

    def _resolve_jobs(self, entries: Iterable[Entry]) -> None:
        def resolve_job(job: str) -> str | ServiceError | None:
            try:
                return self._backend.get_job_trace_id(job)
            except ServiceError as error:
                return error

        jobs = sorted({entry.address.job for entry in entries if entry.address.job} - self._jobs.keys())
        self._jobs.update(
            zip(jobs, self._backend.map_concurrently("Looking up jobs", resolve_job, jobs), strict=True)
        )

    def _get_resolved_address(self, entry: Entry) -> Address | None:
        """Return the address of `entry` with its job resolved to a trace, or None if that is unknown."""
        if entry.address.job is None:
            return entry.address
        trace = self._jobs.get(entry.address.job)
        return replace(entry.address, job=None, trace=trace) if isinstance(trace, str) else None


class _UnmanagedRecordFilter:
    """Selects the unmanaged records that a planner rule may need."""

    def __init__(self, entries: Sequence[Entry], *, shows_only_last: bool) -> None:
        self._ids = {id for entry in entries if entry.id for id in (entry.id, entry.id.lower())}
        self._parents_with_record_ids = {entry.address.parent_id for entry in entries if entry.id}
        self._comments = {entry.content.comment for entry in entries}
        self._parent_ids = {entry.address.parent_id for entry in entries}
        self._has_jobs = any(entry.address.job for entry in entries)  # a job could be on any trace
        self._addresses = {entry.address for entry in entries} if shows_only_last else set()

    def is_relevant(self, record: Record) -> bool:
        may_be_intended_record = (
            record.marker is None and record.address.parent_id in self._parents_with_record_ids
        )
        return (
            may_be_intended_record
            or record.id in self._ids
            or record.address in self._addresses
            or self._is_possible_duplicate(record)
        )

    def _is_possible_duplicate(self, record: Record) -> bool:
        comment = record.content.comment
        if not (comment or record.marker or record.content.value_fields):
            return False  # an end user's sentiment-only record
        return comment in self._comments and (self._has_jobs or record.address.parent_id in self._parent_ids)
