"""Lists a project's traces as runs. A run's tags are attributes of its root span."""

from collections.abc import Iterable, Iterator
from typing import Any

from reconciler.backends.phoenix.client import Client, split_query_values
from reconciler.backends.phoenix.text_search import find_candidate_trace_ids
from reconciler.backends.phoenix.traces import TraceReader, TraceSummary, split_trace_ids
from reconciler.backends.span_attributes import parse_tags
from reconciler.model.addresses import Address, normalize_trace_id
from reconciler.model.payload_values import format_payload
from reconciler.model.runs import Run, RunQuery, RunStatus, get_version_from_tags
from reconciler.model.times import parse_time, parse_time_sort_key
from reconciler.transport.client import validate_response_shape
from reconciler.transport.pagination import Row

_STUB_PAGE_SIZE = 1000


def list_runs(client: Client, trace_reader: TraceReader, query: RunQuery) -> Iterator[Run]:
    """Yield a superset of the runs for `query`, newest first, with the fewest requests that it allows."""
    trace_ids = None if query.session else find_candidate_trace_ids(client, query)
    if trace_ids is not None:
        summaries = [
            item for batch in split_trace_ids(trace_ids) for item in trace_reader.get_summaries(batch)
        ]
        summaries.sort(key=lambda summary: parse_time_sort_key(summary.start), reverse=True)
        return build_runs(trace_reader, summaries)
    if query.allows_stubs and not (query.session or query.agent_version or query.tags or query.errored):
        return _list_stubs(client, query)
    return search_runs(trace_reader, query)


def list_session_runs(trace_reader: TraceReader, session_ids: Iterable[str]) -> Iterator[Run]:
    """Yield the runs of `session_ids`. Each batch of sessions is newest first."""
    for batch in split_query_values(session_ids, parameter="session_identifier"):
        for page in trace_reader.search_summaries({"session_identifier": batch}):
            yield from build_runs(trace_reader, page, session=batch[0] if len(batch) == 1 else None)


def search_runs(trace_reader: TraceReader, query: RunQuery) -> Iterator[Run]:
    params = _build_search_params(query)
    for page in trace_reader.search_summaries(params, first_page_size=query.page_size_hint):
        yield from build_runs(trace_reader, page, session=query.session)


def build_runs(
    trace_reader: TraceReader, summaries: Iterable[TraceSummary], *, session: str | None = None
) -> Iterator[Run]:
    """Yield a run for each of `summaries`.

    `session` is a session that they are known to belong to. Any span, not only the root, may have set it.
    """
    summaries_by_id = {summary.trace_id: summary for summary in summaries}
    for batch in split_trace_ids(summaries_by_id):
        attributes = trace_reader.get_root_attributes(batch)
        sessions = {id: session or format_payload(attributes.get(id, {}).get("session.id")) for id in batch}
        sessions |= trace_reader.get_sessions([id for id in batch if not sessions[id]])
        for id in batch:
            yield _build_run(summaries_by_id[id], attributes.get(id, {}), session=sessions[id])


def build_session_params(session: str | None) -> dict[str, Any]:
    """Return the search parameters for the traces of `session`, or for all traces if it is None."""
    return {"session_identifier": session} if session else {}


def _list_stubs(client: Client, query: RunQuery) -> Iterator[Run]:
    """Yield each trace's address and time, which take one request per page and no spans."""
    for rows in client.iterate_pages("traces", _build_search_params(query), limit=_STUB_PAGE_SIZE):
        with validate_response_shape("a list of traces"):
            stubs = [
                Run(
                    address=Address(trace=normalize_trace_id(row["trace_id"])),
                    time=parse_time(row["start_time"]),
                    status=RunStatus.OK,
                    is_stub=True,
                )
                for row in rows
            ]
        yield from stubs


def _build_search_params(query: RunQuery) -> dict[str, Any]:
    params = build_session_params(query.session)
    if query.after:
        params["start_time"] = query.after.isoformat()
    if query.before:
        params["end_time"] = query.before.isoformat()
    if query.errored:
        params["filter"] = "error_count > 0"
    return params


def _build_run(summary: TraceSummary, attributes: Row, *, session: str | None) -> Run:
    tags = parse_tags(attributes)
    return Run(
        address=Address(trace=normalize_trace_id(summary.trace_id)),
        time=parse_time(summary.start),
        status=_get_run_status(summary),
        agent_version=get_version_from_tags(tags),
        tags=tags,
        session=session,
    )


def _get_run_status(summary: TraceSummary) -> RunStatus:
    """Derive the status from the spans. A span is exported when it ends, and the root span ends last."""
    if any(span.error for span in summary.spans):
        return RunStatus.ERROR
    return RunStatus.OK if any(span.is_root for span in summary.spans) else RunStatus.RUNNING
