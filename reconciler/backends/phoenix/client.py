"""The REST and GraphQL client for one project on a Phoenix server, and the interpretation of its errors."""

import base64
import re
from collections.abc import Iterable, Iterator, Mapping
from datetime import datetime, timedelta
from functools import cached_property
from itertools import batched
from typing import Any, NamedTuple
from urllib.parse import quote

from reconciler.backends.base import WriteGuard
from reconciler.backends.phoenix.auth import get_server_url, load_credentials
from reconciler.model.addresses import Address
from reconciler.model.errors import IndeterminateWriteError, ScopeNotFoundError, ServiceError
from reconciler.runtime.context import Runtime
from reconciler.transport.client import HttpClient, quote_path_segment, validate_response_shape
from reconciler.transport.pagination import Row, iterate_token_pages

REQUIRED_PERMISSION = "the role of a member or an admin"

_GRAPHQL_PATH = "/graphql"
_MAX_QUERY_LENGTH = 7000  # characters; common proxies reject a URL longer than 8,000
_PROJECT_QUERY = "query ($name: String!) { getProjectByName(name: $name) { id } viewer { id } }"
_GENERIC_ERROR_MESSAGE = "an unexpected error occurred"  # Phoenix's message for any error except a rejection
_NOT_FOUND_MESSAGE = "Could not find"
_MAX_ALIASES = 50  # the server's limit for one GraphQL query

_VERSION_HEADER = "x-phoenix-server-version"
_VERSION_PATTERN = re.compile(r"([0-9]{1,4})\.([0-9]{1,4})")
_MIN_VERSION = (19, 6)  # older servers ignore the `span_id` parameter
_TRACE_FILTER_VERSION = (20, 12)

_NODE_ID_PATTERN = re.compile(r"([A-Za-z]+):([0-9]{1,18})")


class QueryError(ServiceError):
    """A GraphQL query whose response contains errors."""


class _ResolvedIds(NamedTuple):
    """The IDs of the project and of the authenticated user."""

    project_id: str
    user_id: str | None


class Client:
    """The connection to a server, and the project that a target specifies."""

    def __init__(self, project: str, runtime: Runtime) -> None:
        self.url = get_server_url(runtime)
        self._name_or_id = project
        self._version: tuple[int, int] | None = None
        credential, headers = load_credentials(runtime)
        self.http = HttpClient(self.url, credential, runtime, headers=headers)

    @property
    def project_id(self) -> str:
        """Return the project's ID."""
        return self._ids.project_id

    @property
    def user_id(self) -> str | None:
        """Return the authenticated user's ID, or None if the server has no authentication."""
        return self._ids.user_id

    @property
    def supports_trace_filter(self) -> bool:
        """Return True if the server is known to apply `filter` to traces. An older server ignores it."""
        _ = self._ids  # its response has the version
        return self._version is not None and self._version >= _TRACE_FILTER_VERSION

    def get_page_url(self, address: Address) -> str:
        """Return the URL of the trace or the session of `address` in Phoenix's web UI."""
        collection = "sessions" if address.is_whole_session else "traces"
        return f"{self.url}/redirects/{collection}/{quote_path_segment(address.parent_id)}"

    def iterate_pages(
        self, endpoint: str, params: Mapping[str, Any], *, limit: int, first_limit: int | None = None
    ) -> Iterator[list[Row]]:
        """Yield the pages of the project's list at `endpoint`. Pages are fetched lazily."""
        # An older server sorts traces by time, but its cursor is a row ID, so it skips traces.
        pages_by_time = endpoint == "traces" and not self.supports_trace_filter
        cursor_parameter = "end_time" if pages_by_time else "cursor"

        def fetch_page(cursor: str) -> tuple[list[Row], str]:
            paging = {"limit": limit, cursor_parameter: cursor} if cursor else {"limit": first_limit or limit}
            response = self.http.read_json(
                f"{_build_project_path(self.project_id)}/{endpoint}", params={**params, **paging}
            )
            with validate_response_shape("a list"):
                rows = [row for row in response["data"] if row["id"]]
                if pages_by_time and response["next_cursor"]:  # `end_time` is exclusive
                    end_time = datetime.fromisoformat(rows[-1]["start_time"]) + timedelta(microseconds=1)
                    return rows, end_time.isoformat()
                return rows, response["next_cursor"] or ""

        return iterate_token_pages(fetch_page, "id")

    def list_rows(self, endpoint: str, params: Mapping[str, Any], *, limit: int) -> list[Row]:
        """Fetch all rows of the project's list at `endpoint`."""
        return [row for page in self.iterate_pages(endpoint, params, limit=limit) for row in page]

    def run_query(self, document: str, variables: Mapping[str, Any]) -> Row:
        """Run a GraphQL query and return its `data`."""
        body = {"query": document, "variables": variables}
        response = self.http.read_json(_GRAPHQL_PATH, method="POST", json=body, on_headers=self._read_version)
        with validate_response_shape("a GraphQL response"):
            if error_message := self._get_error_message(response):
                raise QueryError(f"Phoenix rejected a query: {error_message}")
            return dict(response["data"])

    def query_by_ids(self, field: str, ids: Iterable[str], *, id_type: str) -> dict[str, Any]:
        """Query `field` once for each of `ids`, substituted for its `$id`. Return the results by ID."""
        results: dict[str, Any] = {}
        for batch in batched(ids, _MAX_ALIASES, strict=False):
            variables = {f"id{index}": id for index, id in enumerate(batch)}
            declarations = ", ".join(f"${name}: {id_type}!" for name in variables)
            fields = " ".join(f"{name}: {field.replace('$id', f'${name}')}" for name in variables)
            data = self.run_query(f"query ({declarations}) {{ {fields} }}", variables)
            with validate_response_shape("a GraphQL response"):
                results |= {id: data[name] for name, id in variables.items()}
        return results

    def run_mutation(self, document: str, variables: Mapping[str, Any], guard: WriteGuard) -> None:
        """Run a GraphQL mutation.

        The HTTP status is always 200. Only an error with a specific reason means that nothing was written.
        """
        body = {"query": document, "variables": variables}
        response = self.http.send_write(
            "POST", _GRAPHQL_PATH, json=body, guard=guard, required_permission=REQUIRED_PERMISSION
        )
        with validate_response_shape("a GraphQL response", IndeterminateWriteError):
            error_message = self._get_error_message(response)
            is_confirmed = not error_message and all(response["data"].values())
        if error_message and _GENERIC_ERROR_MESSAGE not in error_message:
            status = 404 if error_message.startswith(_NOT_FOUND_MESSAGE) else None
            raise ServiceError(f"Phoenix rejected the write: {error_message}", status=status)
        if not is_confirmed:
            raise IndeterminateWriteError(
                f"Phoenix did not confirm the write: {error_message or 'empty response'}"
            )

    def _read_version(self, headers: Mapping[str, str]) -> None:
        """Store the server's version, unless a proxy removed its header. Raise if it is unsupported."""
        if match := _VERSION_PATTERN.match(headers.get(_VERSION_HEADER, "")):
            self._version = int(match[1]), int(match[2])
            if self._version < _MIN_VERSION:
                raise ServiceError(
                    f"{self.url} runs Phoenix {match[0]}, and fbr needs 19.6 or later: upgrade the server"
                )

    def _get_error_message(self, response: Row) -> str:
        messages = "; ".join(error["message"] for error in response.get("errors") or ())
        return " ".join(self.http.credential.redact_secrets(messages).split())[:300]

    @cached_property
    def _ids(self) -> _ResolvedIds:
        """Resolve the project and user IDs. Names use GraphQL, as a REST path cannot contain every name."""
        name_or_id = self._name_or_id
        data = self.run_query(_PROJECT_QUERY, {"name": name_or_id})
        node_id = parse_node_id(name_or_id)
        is_project_id = node_id and node_id.type == "Project"
        project_response = self.http.find_json(_build_project_path(name_or_id)) if is_project_id else None
        with validate_response_shape("a project"):
            matches = (data["getProjectByName"], project_response and project_response["data"])
            project_ids = {project["id"] for project in matches if project}
            user_id = data["viewer"] and data["viewer"]["id"]
        if len(project_ids) > 1:
            raise ServiceError(
                f"`{name_or_id}` is one project's name and another's ID: "
                "set `project` to the ID of the first or the name of the second"
            )
        if not project_ids:
            raise ScopeNotFoundError(f"{self.url} has no project `{name_or_id}`")
        return _ResolvedIds(project_id=project_ids.pop(), user_id=user_id)


def split_query_values(values: Iterable[str], *, parameter: str) -> list[list[str]]:
    """Split the distinct `values` into the fewest batches that each fit in `_MAX_QUERY_LENGTH`."""
    batches: list[list[str]] = []
    remaining_length = 0
    for value in dict.fromkeys(values):
        length = len(f"&{parameter}={quote(value, safe='', errors='replace')}")
        if length > remaining_length:
            batches.append([])
            remaining_length = _MAX_QUERY_LENGTH
        batches[-1].append(value)
        remaining_length -= length
    return batches


def _build_project_path(project_id: str) -> str:
    return f"/v1/projects/{quote_path_segment(project_id)}"


class NodeId(NamedTuple):
    """A decoded Phoenix ID, which is a type name and a row number in base64."""

    type: str
    row_number: int


def parse_node_id(text: str) -> NodeId | None:
    try:
        match = _NODE_ID_PATTERN.fullmatch(base64.b64decode(text, validate=True).decode())
    except ValueError:
        return None
    return NodeId(match[1], int(match[2])) if match else None
