"""Lists, reads and writes the assessments and traces of one experiment through MLflow's REST API."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import replace

from reconciler.backends.base import (
    Backend,
    BackendContext,
    RecordCallback,
    RecordQuery,
    WriteGuard,
    group_by_session,
)
from reconciler.backends.mlflow import keys
from reconciler.backends.mlflow.client import REQUIRED_PERMISSION, TRACES_PATH, Client
from reconciler.backends.mlflow.listing import SummaryLister
from reconciler.backends.mlflow.records import needs_summary, parse_record, parse_summary_records
from reconciler.backends.mlflow.runs import RunReader
from reconciler.backends.mlflow.serialization import build_create_body, build_update_body
from reconciler.backends.mlflow.sessions import fetch_session_summaries, is_hierarchical
from reconciler.backends.mlflow.summaries import (
    SUMMARY_BATCH_SIZE,
    SummaryReader,
    get_summary_session,
    split_into_batches,
)
from reconciler.backends.mlflow.traces import SPAN_BATCH_SIZE, TraceReader
from reconciler.model.addresses import Address
from reconciler.model.errors import IndeterminateWriteError, RunInterruptedError, ServiceError
from reconciler.model.records import DesiredRecord, Record
from reconciler.model.runs import Run, RunQuery, is_in_session
from reconciler.model.traces import Trace
from reconciler.transport.client import quote_path_segment, validate_response_shape
from reconciler.transport.pagination import Row


class MLflowBackend(Backend):
    """The feedback and the expectations on the traces of one experiment."""

    def __init__(self, context: BackendContext) -> None:
        super().__init__(context)
        self._client = Client(self.settings["experiment"], self.runtime)
        self._summaries = SummaryReader(self._client)
        self._run_reader = RunReader(self._client, self._summaries)
        self._http = self._client.http
        self.url = self._client.url

    def close(self) -> None:
        self._http.close()

    @property
    def scope(self) -> str:
        return f"mlflow:{self._client.experiment_id}"

    def list_records(self, query: RecordQuery, on_record: RecordCallback) -> bool:
        def process_summary(summary: Row) -> None:
            if is_in_session(get_summary_session(summary), query.session):
                for record in _parse_summary(summary):
                    if is_in_session(record.address.session or query.session, query.session):
                        on_record(record)

        if query.parent_id:
            for summary in self._summaries.fetch_in_experiment([query.parent_id]).values():
                _emit_trace_records(summary, on_record)
            return True
        if query.session:
            condition = self._summaries.build_session_condition(query.session)
            return self._summaries.search_summaries(condition, process_summary)
        lister = SummaryLister(self._client, self._summaries, process_summary)
        return lister.list_summaries(expected_trace_ids=query.expected_parent_ids)

    def list_records_by_parent(self, parent_ids: Sequence[str], on_record: RecordCallback) -> None:
        def read_batch(batch: Sequence[str]) -> None:
            for summary in self._summaries.fetch_in_experiment(batch).values():
                _emit_trace_records(summary, on_record)

        self.map_concurrently(
            "Reading feedback", read_batch, split_into_batches(parent_ids, SUMMARY_BATCH_SIZE)
        )

    def list_session_records(self, session_ids: Sequence[str], on_record: RecordCallback) -> None:
        for records in self.map_concurrently("Reading feedback", self._fetch_session_records, session_ids):
            for record in records:
                on_record(record)

    def get_record(self, record_id: str, address: Address) -> Record | None:
        if address.is_whole_session:
            records = self._fetch_session_records(address.parent_id)
            return next((record for record in records if record.id == record_id), None)
        path = _build_assessment_path(self._summaries.resolve_server_id(address.parent_id), record_id)
        response = self._http.find_json(path, required_permission=REQUIRED_PERMISSION)
        with validate_response_shape("an assessment"):
            return None if response is None else self._parse_assessment(response["assessment"], address)

    def create_record(self, desired: DesiredRecord, guard: WriteGuard) -> Record:
        server_id = self._resolve_host_id(desired.address)
        path = f"{TRACES_PATH}/{quote_path_segment(server_id)}/assessments"
        return self._send_write(
            "POST", path, build_create_body(desired, server_id=server_id), desired.address, guard
        )

    def update_record(self, record: Record, desired: DesiredRecord, guard: WriteGuard) -> Record:
        path = _build_assessment_path(record.native.trace_id, record.id)
        return self._send_write("PATCH", path, build_update_body(record, desired), desired.address, guard)

    def delete_record(self, record: Record, guard: WriteGuard) -> None:
        path = _build_assessment_path(record.native.trace_id, record.id)
        self._http.send_write("DELETE", path, guard=guard, required_permission=REQUIRED_PERMISSION)

    def get_traces(
        self,
        span_ids_by_trace: Mapping[str, Collection[str]],
        *,
        include_payloads: bool = False,
        summary_only_ids: Collection[str] = (),
    ) -> dict[str, Trace]:
        reader = TraceReader(self._client, self._summaries, include_payloads=include_payloads)
        trace_ids = list(span_ids_by_trace)
        batches = split_into_batches(trace_ids, SUMMARY_BATCH_SIZE)
        self.map_concurrently("Looking up traces", reader.read_summaries, batches)
        unresolved_ids = list(filter(reader.needs_summary, trace_ids))
        self.map_concurrently("Looking up traces", reader.read_summary, unresolved_ids)

        ids_needing_spans = [id for id in trace_ids if id not in summary_only_ids]
        batches = split_into_batches(list(filter(reader.can_batch_spans, ids_needing_spans)), SPAN_BATCH_SIZE)
        self.map_concurrently("Reading traces", reader.read_span_batch, batches)
        unresolved_ids = list(filter(reader.needs_spans, ids_needing_spans))
        self.map_concurrently("Reading traces", reader.read_spans, unresolved_ids)
        return {id: reader.get_trace(id) for id in trace_ids}

    def list_runs(self, query: RunQuery) -> Iterator[Run]:
        return self._run_reader.list_runs(query)

    def get_runs_by_id(self, parent_ids: Sequence[str]) -> list[Run]:
        batches = split_into_batches(parent_ids, SUMMARY_BATCH_SIZE)
        results = self.map_concurrently("Looking up traces", self._summaries.fetch_in_experiment, batches)
        return [self._run_reader.parse_run(summary) for batch in results for summary in batch.values()]

    def get_session_runs(self, session_ids: Sequence[str]) -> dict[str, list[Run]]:
        runs_by_session = group_by_session(self._run_reader.list_session_runs(session_ids))
        for id in session_ids:
            if id not in runs_by_session and is_hierarchical(id):  # it may be the outer levels of other IDs
                runs = map(self._run_reader.parse_run, fetch_session_summaries(self._summaries, id))
                runs_by_session[id] = [replace(run, session=id) for run in runs]
        return {id: runs for id, runs in runs_by_session.items() if runs}

    def get_rejection_reason(self, record: Record | None, desired: DesiredRecord) -> str | None:
        if desired.address.is_whole_session and keys.SESSION in desired.content.metadata:
            return f"MLflow stores the session under the key `{keys.SESSION}`: remove it from `metadata`"
        return None

    def get_trace_url(self, address: Address) -> str | None:
        if address.is_whole_session:
            return self._client.get_session_url(address.parent_id)
        return self._client.get_trace_url(self._summaries.guess_server_id(address.parent_id))

    def get_warnings(self, record: Record | None, desired: DesiredRecord | None) -> Iterator[str]:
        if record is None:
            return
        if desired is None and record.native.overrides:
            yield f"it overrides {record.native.overrides}; if that still exists, it will be valid again"
        is_pulled = desired and record.override and record.override.edited_record.has_content(desired.content)
        if (record.override and not is_pulled) or (record.overridden and desired is None):
            yield "its override is a separate assessment, and remains in MLflow"

    def _fetch_session_records(self, session_id: str) -> list[Record]:
        """Search every trace of the session: the earliest one may have arrived after a record was created."""
        summaries, address = fetch_session_summaries(self._summaries, session_id), Address(session=session_id)
        return [
            record for summary in summaries for record in _parse_summary(summary) if record.address == address
        ]

    def _resolve_host_id(self, address: Address) -> str:
        """Return the server ID of the trace that stores a new record at `address`."""
        if not address.is_whole_session:
            return self._summaries.resolve_server_id(address.parent_id)
        summaries = fetch_session_summaries(self._summaries, address.parent_id)
        if not summaries:
            raise ServiceError(
                f"the experiment has no trace in {address}, and MLflow requires one for a record"
            )
        return str(summaries[0]["trace_id"])

    def _parse_assessment(self, row: Row, address: Address) -> Record:
        summary = self._summaries.fetch_summary(row["trace_id"]) if needs_summary(row) else None
        return parse_record(row, summary or {}, expects_session=address.is_whole_session)

    def _send_write(self, method: str, path: str, body: Row, address: Address, guard: WriteGuard) -> Record:
        response = self._http.send_write(
            method, path, json=body, guard=guard, required_permission=REQUIRED_PERMISSION
        )
        try:
            with validate_response_shape("an assessment"):
                return self._parse_assessment(response["assessment"], address)
        except (ServiceError, RunInterruptedError) as error:  # the write itself succeeded
            raise IndeterminateWriteError(str(error)) from None


def _build_assessment_path(server_id: str, record_id: str) -> str:
    return f"{TRACES_PATH}/{quote_path_segment(server_id)}/assessments/{quote_path_segment(record_id)}"


def _parse_summary(summary: Row) -> list[Record]:
    with validate_response_shape("a list of assessments"):
        return list(parse_summary_records(summary))


def _emit_trace_records(summary: Row, on_record: RecordCallback) -> None:
    for record in _parse_summary(summary):
        if not record.address.is_whole_session:
            on_record(record)
