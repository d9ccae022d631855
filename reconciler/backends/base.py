"""The interface of a back end. Its callers are responsible for ownership, safety checks and retries."""

from abc import ABC, abstractmethod
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import batched, chain
from pathlib import Path
from typing import Protocol

from reconciler.backends.spec import BackendSpec
from reconciler.model.addresses import Address
from reconciler.model.agents import NO_AGENT, Agent
from reconciler.model.errors import ServiceError
from reconciler.model.records import Category, DesiredRecord, Record
from reconciler.model.traces import PromptResponse, Trace
from reconciler.runtime.context import Runtime
from reconciler.runtime.threads import map_concurrently
lazy from reconciler.conversations.builder import build_conversation, build_prompt_response
lazy from reconciler.model.runs import Run, RunQuery, sort_oldest_first

_RUN_BATCH_SIZE = 5000  # limits the runs in memory

RecordCallback = Callable[[Record], None]
# Raises if the write must not be sent, e.g. if its record has changed. Call it just before each request.
WriteGuard = Callable[[], None]


class FileResolver(Protocol):
    """Resolves a file name from fbr.yaml to a path."""

    def __call__(self, name: str, *, make_directory: bool) -> Path: ...


@dataclass(frozen=True, kw_only=True)
class RecordQuery:
    """Filters that a back end may pass to its service. Callers filter the records again."""

    parent_id: str | None = None
    span: str | None = None
    session: str | None = None  # the session's own records and its traces'; the back end must apply it
    agent: Agent = NO_AGENT
    status: str | None = None
    sentiment: str | None = None
    category: str | None = None
    expected_parent_ids: Sequence[
        str
    ] = ()  # a hint, not a filter: the parents expected to have the most records
    owners: Sequence[str] = ()  # a listing may be restricted to these owners, and is then incomplete


@dataclass(frozen=True, kw_only=True)
class BackendContext:
    """The constructor arguments of a back end."""

    spec: BackendSpec
    settings: Mapping[str, str]
    runtime: Runtime
    resolve_file: FileResolver


class _StopListing(Exception):
    """Stops a listing once the requested record has been found."""


class Backend(ABC):
    """The service of one target. The constructor loads credentials and sends no request."""

    url: str | None = None  # the base URL that receives the credential
    has_traces = True

    def __init__(self, context: BackendContext) -> None:
        self.spec = context.spec
        self.settings = context.settings
        self.runtime = context.runtime
        self.concurrency = context.runtime.concurrency

    @property
    @abstractmethod
    def scope(self) -> str:
        """Return the canonical ID of the scope, however fbr.yaml names it. Markers store this value."""

    @property
    def scope_key(self) -> str:
        """Return a key that is equal for two targets that contain the same records."""
        return f"{self.url} ".lower() + self.scope

    @property
    def notices(self) -> Sequence[str]:
        """Return a message for each part of the data that was skipped while reading."""
        return ()

    @abstractmethod
    def list_records(self, query: RecordQuery, on_record: RecordCallback) -> bool:
        """Call `on_record` once for each record in the scope. Return False if some may have been skipped."""

    @abstractmethod
    def create_record(self, desired: DesiredRecord, guard: WriteGuard) -> Record: ...

    @abstractmethod
    def update_record(self, record: Record, desired: DesiredRecord, guard: WriteGuard) -> Record: ...

    @abstractmethod
    def delete_record(self, record: Record, guard: WriteGuard) -> None: ...

    @abstractmethod
    def list_runs(self, query: RunQuery) -> Iterator[Run]:
        """Yield each run in the scope once, newest first. Pages are fetched lazily."""

    @abstractmethod
    def get_runs_by_id(self, parent_ids: Sequence[str]) -> list[Run]:
        """Fetch the runs of the traces or sessions in `parent_ids` that still exist, in any order."""

    @abstractmethod
    def close(self) -> None: ...

    # Methods with a default implementation.

    def invalidate_caches(self) -> None:  # noqa: B027
        """Discard cached data that may be stale. This is called at the start of each operation."""

    def get_record(self, record_id: str, address: Address) -> Record | None:
        """Fetch the current state of the record, or return None if it does not exist."""
        return self.find_record(record_id)

    def find_record(self, record_id: str) -> Record | None:
        """Fetch a record by ID alone. This default lists the scope until it finds `record_id`.

        Override it, or the lookup by ID and address if the service needs both.
        """
        return self._find_listed_record(record_id, RecordQuery())

    def is_record_listed(self, record: Record) -> bool:
        """Return True if the listing of its parent includes `record`. No later page is requested."""
        if record.address.is_whole_session:
            return any(listed.id == record.id for listed in self.get_sibling_records(record.address))
        query = RecordQuery(parent_id=record.address.parent_id)
        return self._find_listed_record(record.id, query) is not None

    def _find_listed_record(self, record_id: str, query: RecordQuery) -> Record | None:
        matches: list[Record] = []

        def collect_match(record: Record) -> None:
            if record.id == record_id:
                matches.append(record)
                raise _StopListing

        with suppress(_StopListing):
            self.list_records(query, collect_match)
        return matches[0] if matches else None

    def get_parent_records(self, parent_id: str) -> list[Record]:
        """Fetch the records of the trace or session `parent_id`."""
        records: list[Record] = []
        self.list_records(RecordQuery(parent_id=parent_id), records.append)
        return [record for record in records if record.address.parent_id == parent_id]

    def list_records_by_parent(self, parent_ids: Sequence[str], on_record: RecordCallback) -> None:
        """Call `on_record` for each record of the traces or sessions in `parent_ids`."""

        def read_records(parent_id: str) -> None:
            for record in self.get_parent_records(parent_id):
                on_record(record)

        self.map_concurrently("Reading feedback", read_records, parent_ids)

    def list_session_records(self, session_ids: Sequence[str], on_record: RecordCallback) -> None:
        """Call `on_record` for each whole-session record of `session_ids`, and for none of their traces'."""

        def collect_record(record: Record) -> None:
            if record.address.is_whole_session:
                on_record(record)

        self.list_records_by_parent(session_ids, collect_record)

    def get_session_runs(self, session_ids: Sequence[str]) -> dict[str, list[Run]]:
        """Fetch the runs of each of `session_ids` that exists, oldest first."""

        def list_runs(session_id: str) -> list[Run]:
            return [run for run in self.list_runs(RunQuery(session=session_id)) if run.session == session_id]

        return group_by_session(chain(*self.map_concurrently("Reading sessions", list_runs, session_ids)))

    def find_existing_sessions(self, session_ids: Sequence[str]) -> Collection[str]:
        """Return those of `session_ids` that are in the scope."""
        return self.get_session_runs(session_ids).keys()

    def get_trace(
        self, parent_id: str, required_span_ids: Collection[str], *, include_payloads: bool
    ) -> Trace:
        """Fetch the spans of `parent_id`. If the response is truncated, fetch `required_span_ids` by ID."""
        return Trace()

    def get_traces(
        self,
        span_ids_by_trace: Mapping[str, Collection[str]],
        *,
        include_payloads: bool = False,
        summary_only_ids: Collection[str] = (),
    ) -> dict[str, Trace]:
        """Fetch the traces in `span_ids_by_trace`. A trace that cannot be read has its `error` set.

        For `summary_only_ids`, a service that has summaries may return `Trace(has_summary=True)`.
        """

        def read_trace(parent_id: str) -> Trace:
            try:
                return self.get_trace(
                    parent_id, span_ids_by_trace[parent_id], include_payloads=include_payloads
                )
            except ServiceError as error:
                return make_error_trace(error)

        parent_ids = list(span_ids_by_trace)
        return dict(
            zip(parent_ids, self.map_concurrently("Reading traces", read_trace, parent_ids), strict=True)
        )

    def get_job_trace_id(self, job_id: str) -> str | None:
        """Return the ID of the trace that stores the feedback of `job_id`, or None if there is none."""
        return job_id

    def list_categories(self) -> dict[str, Category] | None:
        """Fetch the service's categories by name, or return None if it accepts any name."""
        return None

    def create_category(self, name: str) -> None:
        raise NotImplementedError  # only planned for a service that lists its categories

    def get_trace_url(self, address: Address) -> str | None:
        """Return the URL of the trace at `address` in the service's web UI, or None if there is none."""
        return None

    def get_rejection_reason(self, record: Record | None, desired: DesiredRecord) -> str | None:
        """Return why the service would reject a create (no `record`) or update, without a request."""
        return None

    def get_warnings(self, record: Record | None, desired: DesiredRecord | None) -> Iterable[str]:
        """Return warnings for the reviewer of a create (no `record`), update or delete (no `desired`)."""
        return ()

    # Helpers that use the methods above. Do not override them.

    def list_filterable_records(self, query: RecordQuery, on_record: RecordCallback) -> None:
        """Call `list_records`. If `query` has an agent version, set `run_version` where none is stated."""
        if not (query.agent.version and self.has_traces) or self.spec.stores_version_in_spans:
            self.list_records(query, on_record)
            return
        unversioned_records: dict[str, list[Record]] = defaultdict(list)
        session_records: list[Record] = []

        def collect_unversioned(record: Record) -> None:
            if record.agent_version:
                on_record(record)
            elif record.address.is_whole_session:
                session_records.append(record)
            else:
                unversioned_records[record.address.parent_id].append(record)

        self.list_records(query, collect_unversioned)
        session_ids, _ = _split_whole_sessions(record.address for record in session_records)
        runs_by_session = self.get_session_runs(session_ids) if session_ids else {}
        for record in session_records:  # a session has the version of its last run
            runs = runs_by_session.get(record.address.parent_id)
            on_record(replace(record, run_version=runs[-1].agent_version if runs else None))
        for parent_ids in batched(unversioned_records, _RUN_BATCH_SIZE, strict=False):
            versions = {
                record.id: run.agent_version
                for run in self.get_runs_by_id(parent_ids)
                for record in unversioned_records.get(run.address.parent_id, ())
                if run.has_address(record.address)
            }
            for parent_id in parent_ids:
                for record in unversioned_records[parent_id]:
                    on_record(replace(record, run_version=versions.get(record.id)))

    def list_records_by_address(self, addresses: Iterable[Address], on_record: RecordCallback) -> None:
        """Call `on_record` once for each record that has the parent of one of `addresses`.

        A trace and a session can have the same ID, so an ID alone does not identify the parent.
        """
        session_ids, other_addresses = _split_whole_sessions(addresses)

        def collect_record(record: Record) -> None:
            if not record.address.is_whole_session:
                on_record(record)

        if other_addresses:
            parent_ids = sorted({address.parent_id for address in other_addresses})
            self.list_records_by_parent(parent_ids, collect_record)
        if session_ids:
            self.list_session_records(session_ids, on_record)

    def get_sibling_records(self, address: Address) -> list[Record]:
        """Fetch the records that have the parent of `address`."""
        if not address.is_whole_session:
            return self.get_parent_records(address.parent_id)
        records: list[Record] = []
        self.list_session_records([address.parent_id], records.append)
        return records

    def get_job_trace_ids(self, job_ids: Sequence[str]) -> dict[str, str | None]:
        """Fetch the trace ID of each of `job_ids` concurrently."""
        return dict(
            zip(
                job_ids, self.map_concurrently("Looking up jobs", self.get_job_trace_id, job_ids), strict=True
            )
        )

    def get_traces_by_address(
        self, addresses: Iterable[Address], *, include_payloads: bool = False
    ) -> dict[str, Trace]:
        """Fetch the traces of `addresses`, with every span that one refers to. Whole sessions are omitted."""
        _, addresses = _split_whole_sessions(addresses)
        span_ids_by_trace: dict[str, set[str]] = defaultdict(set)
        ids_needing_spans = set()
        for address in addresses:
            span_ids = span_ids_by_trace[address.parent_id]
            if include_payloads or address.child_id:
                ids_needing_spans.add(address.parent_id)
            if address.literal_child_id:
                span_ids.add(address.long_span_id or address.literal_child_id)
        summary_only_ids = span_ids_by_trace.keys() - ids_needing_spans
        return self.get_traces(
            span_ids_by_trace, include_payloads=include_payloads, summary_only_ids=summary_only_ids
        )

    def get_prompt_responses(self, addresses: Collection[Address]) -> dict[Address, PromptResponse]:
        """Fetch the prompt and response at each of `addresses` whose trace still exists."""
        if not self.has_traces:
            return {}
        session_ids, other_addresses = _split_whole_sessions(addresses)
        runs_by_session = self.get_session_runs(session_ids) if session_ids else {}
        turn_addresses = [run.address for runs in runs_by_session.values() for run in runs]
        traces = self.get_traces_by_address([*other_addresses, *turn_addresses], include_payloads=True)
        return {
            address: _summarize_turns(runs_by_session.get(address.parent_id, ()), traces)
            if address.is_whole_session
            else build_prompt_response(address, traces[address.parent_id])
            for address in addresses
        }

    def map_concurrently[T, R](self, label: str, function: Callable[[T], R], items: Sequence[T]) -> list[R]:
        """Call `function` on each of `items` within the concurrency limit, and report progress as `label`."""
        progress = self.runtime.progress

        def process_item(item: T) -> R:
            result = function(item)
            progress.advance_task()
            return result

        if items:
            progress.start_task(label, len(items))
        return map_concurrently(process_item, items, self.concurrency, stop_event=self.runtime.stop_event)


def group_by_session(runs: Iterable[Run]) -> dict[str, list[Run]]:
    """Group `runs`, which are newest first if their times are equal. Each group is oldest first."""
    runs_by_session: dict[str, list[Run]] = {}
    for run in sort_oldest_first(runs):
        if run.session:
            runs_by_session.setdefault(run.session, []).append(run)
    return runs_by_session


def _split_whole_sessions(addresses: Iterable[Address]) -> tuple[list[str], list[Address]]:
    """Return the distinct IDs of the whole sessions in `addresses`, and the other addresses."""
    addresses = list(addresses)
    session_ids = sorted({address.parent_id for address in addresses if address.is_whole_session})
    return session_ids, [address for address in addresses if not address.is_whole_session]


def _summarize_turns(runs: Sequence[Run], traces: Mapping[str, Trace]) -> PromptResponse:
    """Return the questions, answers and errors of a session's `runs`, each numbered by its turn."""
    turns = [build_conversation(traces[run.address.parent_id], run.address.event) for run in runs]

    def join_texts(texts: Iterable[str | None]) -> str | None:
        return "\n".join(f"[{number}] {text}" for number, text in enumerate(texts, start=1) if text) or None

    return PromptResponse(
        prompt=join_texts(turn.input for turn in turns),
        output=join_texts(turn.output for turn in turns),
        error=join_texts(turn.error for turn in turns),
    )


def make_error_trace(error: ServiceError) -> Trace:
    return Trace(error=str(error), forbidden=error.status == 403)
