"""Finds the traces of a session. MLflow stores a verdict on a whole session on the earliest of them."""

from reconciler.backends.mlflow.summaries import SummaryReader, get_summary_session
from reconciler.model.runs import is_in_session, parse_session_levels
from reconciler.model.times import parse_time_sort_key
from reconciler.transport.pagination import Row


def fetch_session_summaries(reader: SummaryReader, session_id: str) -> list[Row]:
    """Fetch the summaries of the traces that belong to `session_id`, oldest first."""
    summaries: list[Row] = []

    def collect_summary(summary: Row) -> None:
        if is_session_member(summary, session_id):
            reader.cache_server_id(summary)
            summaries.append(summary)

    reader.search_summaries(reader.build_session_condition(session_id, is_exact=True), collect_summary)
    return sorted(summaries, key=lambda summary: parse_time_sort_key(summary.get("request_time")))


def is_session_member(summary: Row, session_id: str) -> bool:
    """Return True if the trace has `session_id`, or if that is a list of the outer levels of its ID."""
    trace_session = get_summary_session(summary)
    return (
        is_in_session(trace_session, session_id)
        if is_hierarchical(session_id)
        else trace_session == session_id
    )


def is_hierarchical(session_id: str) -> bool:
    return parse_session_levels(session_id) != [session_id]
