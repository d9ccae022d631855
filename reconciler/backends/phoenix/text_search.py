"""Finds the traces that may contain a text. Only the filter on spans can look below a trace's root."""

from collections.abc import Sequence

from reconciler.backends.phoenix.client import Client, QueryError
from reconciler.backends.search_fragments import list_search_fragments
from reconciler.model.runs import RunQuery
from reconciler.transport.client import validate_response_shape

_PAGE_SIZE = 1000
_MAX_PAGE_COUNT = 5  # With more candidates, a listing reaches the newest matches sooner.
_SPANS_QUERY = """query ($id: ID!, $condition: String!, $period: TimeRange, $first: Int!, $after: String) {
    node(id: $id) { ... on Project {
        spans(filterCondition: $condition, timeRange: $period, first: $first, after: $after) {
            edges { node { context { traceId } } }
            pageInfo { hasNextPage endCursor }
        }
    } }
}"""
# The top-level attributes that `conversations/adapters/` read text from.
_TEXT_ATTRIBUTES = (
    *("input", "output", "llm", "tool", "ai", "gcp", "mlflow", "traceloop", "events"),
    *("pydantic_ai", "final_result", "all_messages_events", "tool_arguments", "tool_response"),
)
# Spans whose text the filter cannot rule out:
_UNSEARCHABLE_CONDITIONS = (
    "attributes['gen_ai'] is not None",  # It may be in events, which no filter reads.
    "parent_id is None and attributes['input'] is None",  # Likewise, in any span of the trace.
    "attributes['llm']['output_messages'][1] is not None",  # It may be in streamed pieces.
    # This holds only on a server whose `in` is case-sensitive.
    "attributes['input']['value'] is not None and 'VALUE' not in attributes['input']",
)


def find_candidate_trace_ids(client: Client, query: RunQuery) -> list[str] | None:
    """Return a superset of the traces that match `query.search_texts`, or None if all must be read."""
    fragments = list_search_fragments(query.search_texts)
    if not (fragments and client.supports_trace_filter):
        return None
    variables = {
        "id": client.project_id,
        "condition": _build_condition(fragments),
        "period": {"start": query.after and query.after.isoformat()},  # A span can start after `before`.
        "first": _PAGE_SIZE,
    }
    trace_ids: list[str] = []
    cursor = None
    for _ in range(_MAX_PAGE_COUNT):
        try:
            data = client.run_query(_SPANS_QUERY, variables | {"after": cursor})
        except QueryError:
            return None
        with validate_response_shape("a list of spans"):
            page = data["node"]["spans"]
            trace_ids += [edge["node"]["context"]["traceId"] for edge in page["edges"]]
            if not page["pageInfo"]["hasNextPage"]:
                return trace_ids
            cursor = page["pageInfo"]["endCursor"]
    return None


def _build_condition(fragments: Sequence[str]) -> str:
    """Return a filter for the spans that have all `fragments` in one attribute, or cannot be searched."""
    text_conditions = (
        " and ".join(f"{fragment!r} in attributes[{name!r}]" for fragment in fragments)
        for name in _TEXT_ATTRIBUTES
    )
    return " or ".join(f"({condition})" for condition in (*text_conditions, *_UNSEARCHABLE_CONDITIONS))
