"""Looks up a project's sessions."""

from collections.abc import Iterable, Iterator

from reconciler.backends.phoenix.client import Client
from reconciler.transport.client import validate_response_shape

_PAGE_SIZE = 1000
_PROJECT_FIELD = "getProjectSessionById(sessionId: $id) { project { id } }"


def find_project_sessions(client: Client, session_ids: Iterable[str]) -> set[str]:
    """Return those of `session_ids` that are in the project. A session's ID is unique on a server."""
    sessions = client.query_by_ids(_PROJECT_FIELD, session_ids, id_type="String")
    with validate_response_shape("a list of sessions"):
        return {id for id, row in sessions.items() if row and row["project"]["id"] == client.project_id}


def search_session_ids(client: Client, condition: str) -> Iterator[list[str]]:
    """Yield pages of the IDs of the sessions that match `condition`, or of all on an older server."""
    params = {"filter": condition} if client.supports_trace_filter else {}
    for rows in client.iterate_pages("sessions", params, limit=_PAGE_SIZE):
        with validate_response_shape("a list of sessions"):
            session_ids = [row["session_id"] for row in rows]
        yield session_ids
