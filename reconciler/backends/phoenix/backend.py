"""Lists, reads and writes the annotations and traces of one project through Phoenix's APIs."""

from collections.abc import Collection, Hashable, Iterator, Mapping, Sequence
from functools import partial
from itertools import chain

from reconciler.backends.base import (
    BackendContext,
    RecordCallback,
    RecordQuery,
    WriteGuard,
    group_by_session,
    make_error_trace,
)
from reconciler.backends.batch_backend import BatchingBackend, RecordWrite
from reconciler.backends.phoenix.annotations import (
    AnnotationReader,
    AnnotationTarget,
    TargetLevel,
    find_annotation_level,
)
from reconciler.backends.phoenix.client import Client
from reconciler.backends.phoenix.listing import RecordLister
from reconciler.backends.phoenix.records import NOTE_NAME
from reconciler.backends.phoenix.runs import build_runs, build_session_params, list_runs, list_session_runs
from reconciler.backends.phoenix.sessions import find_project_sessions
from reconciler.backends.phoenix.traces import TraceReader, split_trace_ids
from reconciler.backends.phoenix.writer import AnnotationWriter
from reconciler.model.addresses import Address
from reconciler.model.errors import ServiceError
from reconciler.model.records import DesiredRecord, Record
from reconciler.model.runs import Run, RunQuery
from reconciler.model.traces import Span, Trace
from reconciler.runtime.threads import map_concurrently


class PhoenixBackend(BatchingBackend):
    """The span, trace and session annotations of one project."""

    def __init__(self, context: BackendContext) -> None:
        super().__init__(context)
        self._client = Client(self.settings["project"], self.runtime)
        self._annotation_reader = AnnotationReader(self._client)
        self._trace_reader = TraceReader(self._client)
        self._lister = RecordLister(self._client, self._annotation_reader, self._trace_reader)
        self._writer = AnnotationWriter(self._client, self._lister, self._trace_reader)
        self.url = self._client.url

    def close(self) -> None:
        self._client.http.close()

    @property
    def scope(self) -> str:
        return f"phoenix:{self._client.project_id}"

    # Reading records

    def list_records(self, query: RecordQuery, on_record: RecordCallback) -> bool:
        if query.parent_id and not query.session:
            self.list_records_by_parent([query.parent_id], on_record)
            return True
        if query.owners:
            list_records = partial(self._lister.list_by_owners, query.owners)
            for record in chain(*map_concurrently(list_records, TargetLevel, len(TargetLevel))):
                on_record(record)
            return False
        session_pages = (
            [self._lister.list_by_sessions([query.session])]
            if query.session
            else self._lister.search_session_records()
        )
        for record in chain.from_iterable(session_pages):
            on_record(record)
        page_count, levels = 0, (TargetLevel.SPAN, TargetLevel.TRACE)
        for level in levels:
            for records in self._lister.search_records(level, build_session_params(query.session)):
                page_count += 1
                for record in records:
                    on_record(record)
        return page_count == len(levels)  # pagination can skip a trace whose start time changes

    def list_records_by_parent(self, parent_ids: Sequence[str], on_record: RecordCallback) -> None:
        batches = split_trace_ids(parent_ids)
        for record in chain(*self.map_concurrently("Reading feedback", self._lister.list_by_traces, batches)):
            on_record(record)

    def list_session_records(self, session_ids: Sequence[str], on_record: RecordCallback) -> None:
        for record in self._lister.list_by_sessions(session_ids):
            on_record(record)

    def get_parent_records(self, parent_id: str) -> list[Record]:
        return self._lister.list_by_traces([parent_id])

    def find_record(self, record_id: str) -> Record | None:
        if find_annotation_level(record_id) is TargetLevel.SESSION:  # Phoenix has no lookup by ID for these
            records = chain.from_iterable(self._lister.search_session_records())
            return next((record for record in records if record.id == record_id), None)
        address = self._annotation_reader.find_address(record_id)
        return self.get_record(record_id, address) if address else None

    def get_record(self, record_id: str, address: Address) -> Record | None:
        records = self._lister.list_by_addresses([address])
        return next((record for record in records if record.id == record_id), None)

    def get_batch(self, records: Sequence[Record]) -> Mapping[str, Record]:
        current_records = self._lister.list_by_addresses(record.address for record in records)
        return {record.id: record for record in current_records}

    # Writing

    def get_write_batch_key(self, write: RecordWrite) -> Hashable | None:
        return self._writer.get_batch_key(write)

    def get_delete_batch_key(self, record: Record) -> Hashable:
        if record.address.is_whole_session:  # Phoenix deletes these one at a time
            return record.id
        return AnnotationTarget.from_address(record.address).level

    def write_batch(self, writes: Sequence[RecordWrite], guard: WriteGuard) -> list[Record]:
        return self._writer.write_batch(writes, guard)

    def delete_batch(self, records: Sequence[Record], guard: WriteGuard) -> None:
        self._writer.delete_batch(records, guard)

    def get_rejection_reason(self, record: Record | None, desired: DesiredRecord) -> str | None:
        if desired.marker.identity.name == NOTE_NAME:
            return f"Phoenix reserves the name `{NOTE_NAME}` for its notes: rename the criterion"
        marker = desired.marker
        fields = {"owner": marker.owner} | marker.identity.to_json() | desired.content.to_json()
        for name, value in fields.items():
            if _has_nul(value):  # the API does not tell which database a server uses
                return f"`{name}` contains a NUL character, which Phoenix on PostgreSQL rejects: remove it"
        return None

    # Traces and sessions

    def find_existing_sessions(self, session_ids: Sequence[str]) -> Collection[str]:
        return find_project_sessions(self._client, session_ids)

    def get_traces(
        self,
        span_ids_by_trace: Mapping[str, Collection[str]],
        *,
        include_payloads: bool = False,
        summary_only_ids: Collection[str] = (),
    ) -> dict[str, Trace]:
        def read_batch(trace_ids: Sequence[str]) -> dict[str, Trace]:
            try:
                spans = self._fetch_spans(trace_ids, include_payloads=include_payloads)
            except ServiceError as error:
                return dict.fromkeys(trace_ids, make_error_trace(error))
            return {id: Trace(spans.get(id, ()), has_summary=id in spans) for id in trace_ids}

        batches = self.map_concurrently("Reading traces", read_batch, split_trace_ids(span_ids_by_trace))
        return {trace_id: trace for batch in batches for trace_id, trace in batch.items()}

    def list_runs(self, query: RunQuery) -> Iterator[Run]:
        return list_runs(self._client, self._trace_reader, query)

    def get_session_runs(self, session_ids: Sequence[str]) -> dict[str, list[Run]]:
        return group_by_session(list_session_runs(self._trace_reader, session_ids))

    def get_runs_by_id(self, parent_ids: Sequence[str]) -> list[Run]:
        batches = split_trace_ids(parent_ids)
        pages = self.map_concurrently("Looking up traces", self._trace_reader.get_summaries, batches)
        return list(build_runs(self._trace_reader, chain(*pages)))

    def get_trace_url(self, address: Address) -> str | None:
        return self._client.get_page_url(address)

    def _fetch_spans(
        self, trace_ids: Sequence[str], *, include_payloads: bool
    ) -> Mapping[str, Sequence[Span]]:
        if include_payloads:
            return self._trace_reader.get_detailed_spans(trace_ids)
        return {summary.trace_id: summary.spans for summary in self._trace_reader.get_summaries(trace_ids)}


def _has_nul(value: object) -> bool:
    """Return True if any string or key in the JSON `value` contains U+0000."""
    if isinstance(value, dict):
        return _has_nul(list(value.items()))
    if isinstance(value, list | tuple):
        return any(map(_has_nul, value))
    return isinstance(value, str) and "\0" in value
