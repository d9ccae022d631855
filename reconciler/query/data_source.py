"""The data source for analytics and exports: active and archived entries, and service data."""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from copy import copy
from dataclasses import replace
from functools import cached_property
from itertools import batched
from operator import attrgetter
from typing import Self

from reconciler.backends.base import Backend
from reconciler.backends.connections import Connections
from reconciler.backends.spec import BackendSpec, get_backend_specs
from reconciler.model.addresses import Address
from reconciler.model.config import Target
from reconciler.model.entries import Entry
from reconciler.model.errors import FbrError
from reconciler.model.queues import Queue
from reconciler.model.records import Record
from reconciler.model.runs import Run
from reconciler.query.record_filters import Filters
from reconciler.query.records import RecordQueryService
from reconciler.query.run_lookup import fetch_runs_by_address
from reconciler.workspace.feedback.repository import FeedbackFiles

_RUN_BATCH_SIZE = 5000  # A run may include its spans, which are discarded after each batch.

BackendPredicate = Callable[[BackendSpec], bool]  # Returns True if a back end provides the requested data.


class AnalyticsDataSource:
    """The entries of the selected targets, without drafts. Connects only when service data is requested."""

    def __init__(self, files: FeedbackFiles, connections: Connections) -> None:
        self.rubric = connections.config.rubric
        self.connections = connections
        self.entry_noun = "entry"
        self.context_entries: Sequence[Entry] = ()  # not counted, but they may state a run's time or version
        files_by_target = files.read_targets(connections.targets, may_be_empty=True)
        self.active_entries = {name: files_by_target[name].planned_entries for name in files_by_target}
        self.draft_count = len(
            {entry.identity for target in files_by_target.values() for entry in target.entries if entry.draft}
        )
        self.archived_entries = {
            target.name: [
                entry
                for entry in files.read_archived(target, live=files_by_target[target.name].entries)
                if not entry.draft
            ]
            for target in connections.targets
        }

    def list_entries(self) -> list[Entry]:
        """Return all entries. An identity that several targets have is included once."""
        return _merge_targets([*self.active_entries.values(), *self.archived_entries.values()])

    def list_queue_entries(self, queue: Queue) -> list[Entry]:
        """Return the entries on the runs of `queue`."""
        entries_by_target = {
            target.name: self.list_target_entries(target) for target in self.connections.targets
        }
        return _merge_targets(
            [entry for entry in entries if queue.find_run(target_name, entry.address)]
            for target_name, entries in entries_by_target.items()
        )

    def with_entries(self, entries_by_target: Mapping[str, list[Entry]], *, noun: str) -> Self:
        """Return a copy whose entries are `entries_by_target`. Messages call each of them `noun`."""
        data_source = copy(self)
        data_source.context_entries = self.list_entries()
        data_source.active_entries = dict(entries_by_target)
        data_source.archived_entries = {name: [] for name in entries_by_target}
        data_source.entry_noun = noun
        return data_source

    def list_target_entries(self, target: Target) -> list[Entry]:
        """Return the active entries of `target`, followed by its archived entries."""
        return [*self.active_entries[target.name], *self.archived_entries[target.name]]

    @cached_property
    def record_service(self) -> RecordQueryService:
        """Connect to the targets, and return a service that compares records with the active entries."""
        return RecordQueryService(self.connections, self.active_entries)

    def get_backend(self, target: Target) -> Backend:
        return self.record_service.connections.get_backend(target)

    def fetch_runs(
        self, addresses: Collection[Address], *, is_supported: BackendPredicate | None = None
    ) -> dict[Address, Run]:
        """Fetch the run at each address, if it still exists on a service that satisfies `is_supported`."""
        return dict(self._query_targets(_fetch_run_summaries, addresses, is_supported=is_supported))

    def fetch_records(self, addresses: Collection[Address]) -> dict[Address, list[Record]]:
        """Fetch all records on the trace of each address, including overridden records."""
        by_address: dict[Address, list[Record]] = {}
        for address, records in self._query_targets(fetch_parent_records, addresses):
            by_address.setdefault(address, []).extend(records)
        return by_address

    def fetch_target_records(self, queue: Queue | None = None) -> dict[str, Sequence[Record]]:
        """Fetch the records of each target, or only those on the traces of `queue`."""

        def fetch_records(target: Target) -> Sequence[Record]:
            if queue is None:
                return self.record_service.list_target_records(target, Filters())
            addresses = [run.address for run in queue.runs if run.target == target.name]
            record_lists = fetch_parent_records(self.get_backend(target), addresses).values()
            return list({record.id: record for records in record_lists for record in records}.values())

        results = self.record_service.query_targets(fetch_records)
        self.record_service.raise_if_failed()
        return {target.name: records for target, records in results}

    def get_trace_urls(self, addresses: Collection[Address]) -> dict[Address, str]:
        """Return the URL of the trace at each address, if its service has trace URLs."""
        return dict(
            self._query_targets(_get_trace_urls, addresses, is_supported=lambda spec: spec.has_trace_urls)
        )

    def _query_targets[T](
        self,
        query: Callable[[Backend, Collection[Address]], Mapping[Address, T]],
        addresses: Collection[Address],
        *,
        is_supported: BackendPredicate | None = None,
    ) -> Iterator[tuple[Address, T]]:
        """Yield each target's `query` results for the traces of its active (not archived) entries."""
        for target in self.connections.targets:
            if is_supported and not is_supported(get_backend_specs()[target.backend]):
                continue
            parent_ids = {entry.address.parent_id for entry in self.active_entries[target.name]}
            if target_addresses := {address for address in addresses if address.parent_id in parent_ids}:
                connections = self.record_service.connections
                try:
                    yield from query(connections.get_backend(target), target_addresses).items()
                except FbrError as error:
                    raise FbrError(f"target `{target.name}`: {error}") from None


def _fetch_run_summaries(backend: Backend, addresses: Collection[Address]) -> dict[Address, Run]:
    """Fetch the run of each address, if it still exists. Spans and records are omitted."""
    if not backend.has_traces:
        return {}
    return {
        address: replace(run, trace=None, records=None, session_runs=())
        for batch in batched(sorted(addresses, key=attrgetter("parent_id")), _RUN_BATCH_SIZE, strict=False)
        for address, run in fetch_runs_by_address(backend, batch).items()
    }


def _merge_targets(entry_lists: Iterable[Sequence[Entry]]) -> list[Entry]:
    """Concatenate the targets' `entry_lists`, without the identities that an earlier target has."""
    merged: list[Entry] = []
    for entries in filter(None, entry_lists):
        earlier_identities = {entry.identity for entry in merged}
        merged += (
            [entry for entry in entries if entry.identity not in earlier_identities] if merged else entries
        )
    return merged


def _get_trace_urls(backend: Backend, addresses: Collection[Address]) -> dict[Address, str]:
    return {address: url for address in addresses if (url := backend.get_trace_url(address))}


def fetch_parent_records(backend: Backend, addresses: Collection[Address]) -> dict[Address, list[Record]]:
    """Fetch all records on the trace or session of each of `addresses`, including overridden records."""
    trace_ids = backend.get_job_trace_ids(sorted({address.job for address in addresses if address.job}))
    parents = {
        address: Address(trace=trace_ids[address.job]) if address.job else address
        for address in addresses
        if not address.job or trace_ids[address.job]
    }
    records: list[Record] = []
    backend.list_records_by_address(parents.values(), records.append)
    records_by_parent = defaultdict(list)
    for record in records:  # A trace and a session can have the same ID.
        records_by_parent[record.address.parent_id, record.address.session].append(record)
    return {
        address: records_by_parent[parent.parent_id, parent.session] for address, parent in parents.items()
    }
