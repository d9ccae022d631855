"""Fetches annotations and their authors. The REST API lists them by target or identifier, never by ID."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from enum import StrEnum
from typing import Self

from reconciler.backends.phoenix.client import Client, QueryError, parse_node_id, split_query_values
from reconciler.model.addresses import Address
from reconciler.model.errors import ServiceError
from reconciler.transport.client import validate_response_shape
from reconciler.transport.pagination import Row

_PAGE_SIZE = 10_000
# Any other 404 is about the project, and is not an empty list.
_TARGET_NOT_FOUND_MESSAGE = "None of the supplied"
_ADDRESS_QUERY = """query ($id: ID!) { node(id: $id) {
    ... on SpanAnnotation { span { spanId trace { traceId } } }
    ... on TraceAnnotation { trace { traceId } }
} }"""

# The user is null for an unknown ID. On 20.26, a TraceAnnotation does not implement the Annotation interface.
_USER_FIELD = """node(id: $id) {
    ... on SpanAnnotation { user { id username } }
    ... on TraceAnnotation { user { id username } }
}"""
# GraphQL cannot fetch a session's annotation by its ID.
_SESSION_USERS_FIELD = "getProjectSessionById(sessionId: $id) { sessionAnnotations { user { id username } } }"


class TargetLevel(StrEnum):
    """What an annotation is on. Phoenix has a parallel set of REST endpoints for each level."""

    SPAN = "span"
    TRACE = "trace"
    SESSION = "session"

    @property
    def endpoint(self) -> str:
        return f"{self}_annotations"

    @property
    def id_field(self) -> str:
        return f"{self}_id"

    @property
    def node_type(self) -> str:
        """Return the annotation's GraphQL type, which is also encoded in its ID."""
        return "ProjectSessionAnnotation" if self is TargetLevel.SESSION else f"{self.title()}Annotation"


def find_annotation_level(annotation_id: str) -> TargetLevel | None:
    node_id = parse_node_id(annotation_id)
    return next((level for level in TargetLevel if node_id and node_id.type == level.node_type), None)


@dataclass(frozen=True, slots=True)
class AnnotationTarget:
    """One span, trace or session. Span IDs are unique on a server, so a span needs no trace ID."""

    level: TargetLevel
    id: str

    @classmethod
    def from_address(cls, address: Address) -> Self:
        if address.span:
            return cls(TargetLevel.SPAN, address.span)
        return cls(TargetLevel.SESSION if address.is_whole_session else TargetLevel.TRACE, address.parent_id)

    def to_address(self, parent_id: str) -> Address:
        """Return the address of this target. `parent_id` is the trace of a span, and otherwise `id`."""
        if self.level is TargetLevel.SESSION:
            return Address(session=self.id)
        return Address.from_dict({"trace": parent_id, self.level.value: self.id})


@dataclass(frozen=True, slots=True, kw_only=True)
class Annotation:
    """An annotation from the REST API, with the fields that a write requires."""

    target: AnnotationTarget
    id: str
    name: str
    identifier: str
    user_id: str | None  # the user who last wrote it
    row: Row

    @classmethod
    def from_row(cls, row: Row, level: TargetLevel) -> Annotation:
        return cls(
            target=AnnotationTarget(level, row[level.id_field]),
            id=row["id"],
            name=row["name"],
            identifier=row["identifier"],
            user_id=row["user_id"],
            row=row,
        )


class AnnotationReader:
    """Reads the annotations of one project, by any author."""

    def __init__(self, client: Client) -> None:
        self._client = client

    def list_by_targets(self, targets: Iterable[AnnotationTarget]) -> list[Annotation]:
        ids_by_level: dict[TargetLevel, list[str]] = {level: [] for level in TargetLevel}
        for target in targets:
            ids_by_level[target.level].append(target.id)
        return [
            annotation
            for level in TargetLevel
            for annotation in self._list_annotations(level, f"{level.id_field}s", ids_by_level[level])
        ]

    def list_by_identifiers(self, level: TargetLevel, identifiers: Sequence[str]) -> list[Annotation]:
        return self._list_annotations(level, "identifier", identifiers)

    def find_address(self, annotation_id: str) -> Address | None:
        """Fetch the address of the span or trace annotation `annotation_id` in any project, if any."""
        if find_annotation_level(annotation_id) not in (TargetLevel.SPAN, TargetLevel.TRACE):
            return None
        try:
            node = self._client.run_query(_ADDRESS_QUERY, {"id": annotation_id})["node"]
        except QueryError:
            # The error for an unknown ID is unspecific. This query fails only for other causes.
            self._client.query_by_ids(_USER_FIELD, [annotation_id], id_type="ID")
            return None
        with validate_response_shape("an annotation"):
            span = node.get("span")
            trace = (span or node)["trace"]
            return Address.from_dict({"trace": trace["traceId"], "span": span and span["spanId"]})

    def _list_annotations(
        self, level: TargetLevel, parameter: str, values: Sequence[str]
    ) -> list[Annotation]:
        annotations = []
        for batch in split_query_values(values, parameter=parameter):
            try:
                rows = self._client.list_rows(level.endpoint, {parameter: batch}, limit=_PAGE_SIZE)
            except ServiceError as error:
                if error.status == 404 and _TARGET_NOT_FOUND_MESSAGE in str(error):
                    continue
                raise
            with validate_response_shape("a list of annotations"):
                annotations += [Annotation.from_row(row, level) for row in rows]
        return annotations


class AuthorCache:
    """Resolves usernames, for which the REST API returns only user IDs.

    Each is fetched once, through one of the user's annotations: only an admin may list users.
    """

    def __init__(self, client: Client) -> None:
        self._client = client
        self._names: dict[str | None, str] = {}

    def get_name(self, annotation: Annotation) -> str | None:
        return self._names.get(annotation.user_id)

    def fetch_names(self, annotations: Iterable[Annotation]) -> None:
        """Fetch the missing names. If an annotation was deleted concurrently, use another of its user's."""
        authored = [annotation for annotation in annotations if annotation.user_id]
        self._fetch_session_names(item for item in authored if item.target.level is TargetLevel.SESSION)
        pending = [
            annotation for annotation in authored if annotation.target.level is not TargetLevel.SESSION
        ]
        while pending := [annotation for annotation in pending if annotation.user_id not in self._names]:
            ids_by_user = {annotation.user_id: annotation.id for annotation in pending}
            nodes = self._client.query_by_ids(_USER_FIELD, ids_by_user.values(), id_type="ID")
            with validate_response_shape("a list of users"):
                users = [node["user"] for node in nodes.values() if node["user"]]
                self._names |= {user["id"]: user["username"] for user in users}
            pending = [annotation for annotation in pending if annotation.id not in nodes]

    def _fetch_session_names(self, annotations: Iterable[Annotation]) -> None:
        ids_by_user = {
            item.user_id: item.target.id for item in annotations if item.user_id not in self._names
        }
        sessions = self._client.query_by_ids(
            _SESSION_USERS_FIELD, set(ids_by_user.values()), id_type="String"
        )
        with validate_response_shape("a list of users"):
            rows = [row for session in sessions.values() if session for row in session["sessionAnnotations"]]
            self._names |= {row["user"]["id"]: row["user"]["username"] for row in rows if row["user"]}
