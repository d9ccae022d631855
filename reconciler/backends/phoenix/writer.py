"""Writes annotations, using for each operation the only endpoint that cannot affect other annotations.

REST creates and updates by key. Its delete takes a filter without a target, and is never used. GraphQL
deletes by ID, and changes an annotation's key, which fails if the new key is in use. For a session, it takes
one annotation at a time, and cannot change the identifier.
"""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from reconciler.backends.base import WriteGuard
from reconciler.backends.batch_backend import RecordWrite
from reconciler.backends.phoenix.annotations import AnnotationTarget, TargetLevel
from reconciler.backends.phoenix.client import REQUIRED_PERMISSION, Client
from reconciler.backends.phoenix.key_allocator import (
    AnnotationKey,
    KeyAllocator,
    get_annotation_key,
    get_reusable_key,
)
from reconciler.backends.phoenix.listing import RecordLister
from reconciler.backends.phoenix.serialization import serialize_content
from reconciler.backends.phoenix.sessions import find_project_sessions
from reconciler.backends.phoenix.traces import TraceReader
from reconciler.model.addresses import Address
from reconciler.model.errors import FbrError, IndeterminateWriteError, RunInterruptedError, ServiceError
from reconciler.model.records import Record
from reconciler.transport.client import validate_response_shape
from reconciler.transport.pagination import Row

_HUMAN = "HUMAN"
_PATCH_MUTATION = (
    "mutation ($patches: [PatchAnnotationInput!]!) {{ patch{}s(input: $patches) {{ __typename }} }}"
)
_DELETE_MUTATION = "mutation ($ids: [ID!]!) {{ delete{}s(input: {{annotationIds: $ids}}) {{ __typename }} }}"
_UPDATE_SESSION_MUTATION = """mutation ($input: UpdateAnnotationInput!) {
    updateProjectSessionAnnotations(input: $input) { __typename }
}"""
_DELETE_SESSION_MUTATION = "mutation ($id: ID!) { deleteProjectSessionAnnotation(id: $id) { __typename } }"


class AnnotationWriter:
    """Writes the annotations of one project. All writes in a batch have the same batch key."""

    def __init__(self, client: Client, lister: RecordLister, trace_reader: TraceReader) -> None:
        self._client = client
        self._lister = lister
        self._trace_reader = trace_reader
        self._key_allocator = KeyAllocator(lister)

    def get_batch_key(self, write: RecordWrite) -> tuple[TargetLevel, bool] | None:
        """Return the batch key, or None if `write` takes requests of its own: a batch must be atomic."""
        if self._needs_claim(write) or _needs_new_session_key(write):
            return None
        return _get_level(write), _needs_new_key(write)

    def write_batch(self, writes: Sequence[RecordWrite], guard: WriteGuard) -> list[Record]:
        if _needs_new_session_key(writes[0]):
            ids = [self._change_session_key(writes[0], guard)]
        elif _needs_new_key(writes[0]):
            ids = self._change_keys(writes, guard)
        else:
            self._check_targets_exist(writes)
            ids = self._upsert_annotations(writes, guard)
        return self._fetch_written_records(writes, ids)

    def delete_batch(self, records: Sequence[Record], guard: WriteGuard) -> None:
        level = get_annotation_key(records[0]).target.level
        ids = [record.id for record in records]
        if level is TargetLevel.SESSION:
            (id,) = ids
            self._client.run_mutation(_DELETE_SESSION_MUTATION, {"id": id}, guard)
        else:
            self._client.run_mutation(_DELETE_MUTATION.format(level.node_type), {"ids": ids}, guard)

    def _check_targets_exist(self, writes: Sequence[RecordWrite]) -> None:
        """Raise ServiceError if the target of a create is not in the project.

        Phoenix accepts an annotation on a span of any project, but this project's listings would omit it.
        """
        addresses = [write.desired.address for write in writes if not write.record]
        session_ids = {address.parent_id for address in addresses if address.is_whole_session}
        missing = [
            *(Address(session=id) for id in session_ids - find_project_sessions(self._client, session_ids)),
            *self._trace_reader.find_missing_addresses([address for address in addresses if address.trace]),
        ]
        if missing:
            raise ServiceError(f"the project has no {missing[0]}, and Phoenix requires it for an annotation")

    def _upsert_annotations(self, writes: Sequence[RecordWrite], guard: WriteGuard) -> list[str]:
        """Create or update annotations, and return their IDs. Keys are allocated just before each attempt."""

        def build_rows() -> list[Row]:
            annotation_keys = self._key_allocator.allocate_keys(writes)
            return [
                _build_row(key, _get_desired_fields(write))
                for write, key in zip(writes, annotation_keys, strict=True)
            ]

        ids = self._post_rows(_get_level(writes[0]), build_rows, guard)
        if len(ids) != len(writes):
            raise IndeterminateWriteError(f"Phoenix returned {len(ids)} IDs for {len(writes)} annotations")
        return ids

    def _change_keys(self, writes: Sequence[RecordWrite], guard: WriteGuard) -> list[str]:
        annotation_keys = self._key_allocator.allocate_keys(writes)
        records = [write.record for write in writes if write.record]
        if self._needs_claim(writes[0]):
            guard = self._claim_annotation(records[0], guard)
        patches = [
            _build_patch(record, key, _get_desired_fields(write))
            for write, record, key in zip(writes, records, annotation_keys, strict=True)
        ]
        mutation = _PATCH_MUTATION.format(_get_level(writes[0]).node_type)
        self._client.run_mutation(mutation, {"patches": patches}, guard)
        return [record.id for record in records]

    def _change_session_key(self, write: RecordWrite, guard: WriteGuard) -> str:
        """Rename the annotation in place, or else copy it to its new key and delete it. Return its ID."""
        record = write.record
        assert record
        (key,) = self._key_allocator.allocate_keys([write])
        fields = _get_desired_fields(write)
        if self._needs_claim(write):
            guard = self._claim_annotation(record, guard)
        if key.identifier != record.native.identifier:
            (id,) = self._post_rows(TargetLevel.SESSION, lambda: [_build_row(key, fields)], guard)
            with _mark_errors_indeterminate():
                self.delete_batch([record], guard)
            return id
        update = {"id": record.id, "name": key.name, "annotatorKind": _HUMAN, "source": "API"}
        update |= {**fields["result"], "metadata": fields["metadata"]}
        self._client.run_mutation(_UPDATE_SESSION_MUTATION, {"input": update}, guard)
        if any(isinstance(text, str) and text != text.strip() for text in fields["result"].values()):
            with _mark_errors_indeterminate():  # the mutation strips whitespace, and REST does not
                self._post_rows(TargetLevel.SESSION, lambda: [_build_row(key, fields)], lambda: None)
        return record.id

    def _needs_claim(self, write: RecordWrite) -> bool:
        """Return True if `write` changes a key but another user wrote last. Only that user may change it."""
        return (
            write.record is not None
            and _needs_new_key(write)
            and write.record.native.user_id != self._client.user_id
        )

    def _claim_annotation(self, record: Record, guard: WriteGuard) -> WriteGuard:
        """Rewrite the annotation unchanged, so that only its user differs if the process is then killed.

        Return the guard for the next request: `guard` would treat the new update time as a concurrent edit.
        """
        key = get_annotation_key(record)
        row = _build_row(key, _get_stored_fields(record))
        self._post_rows(key.target.level, lambda: [row], guard)

        def check_unmodified() -> None:
            current_rows = (
                _build_row(get_annotation_key(current), _get_stored_fields(current))
                for current in self._lister.list_by_addresses([record.address])
                if current.id == record.id
            )
            if row not in current_rows:
                raise FbrError("conflict: the record changed after the plan, and was not modified")

        return check_unmodified

    def _post_rows(
        self, level: TargetLevel, build_rows: Callable[[], list[Row]], guard: WriteGuard
    ) -> list[str]:
        """Post the rows and return their IDs. Without `sync`, Phoenix responds before validating them."""
        response = self._client.http.send_write(
            "POST",
            f"/v1/{level.endpoint}",
            params={"sync": True},
            json=lambda: {"data": build_rows()},
            guard=guard,
            required_permission=REQUIRED_PERMISSION,
        )
        with validate_response_shape("a list of IDs", IndeterminateWriteError):
            return [row["id"] for row in response["data"]]

    def _fetch_written_records(self, writes: Sequence[RecordWrite], ids: Sequence[str]) -> list[Record]:
        """Fetch the records with `ids`. Phoenix's response to a write contains only IDs."""
        with _mark_errors_indeterminate():
            records = self._lister.list_by_addresses(write.desired.address for write in writes)
        records_by_id = {record.id: record for record in records}
        if not records_by_id.keys() >= set(ids):
            raise IndeterminateWriteError("Phoenix accepted the write, but does not list its annotation")
        return [records_by_id[id] for id in ids]


@contextmanager
def _mark_errors_indeterminate() -> Iterator[None]:
    """Convert the errors of requests that follow a successful write."""
    try:
        yield
    except (ServiceError, RunInterruptedError) as error:
        raise IndeterminateWriteError(str(error)) from None


def _needs_new_session_key(write: RecordWrite) -> bool:
    return write.desired.address.is_whole_session and _needs_new_key(write)


def _get_level(write: RecordWrite) -> TargetLevel:
    return AnnotationTarget.from_address(write.desired.address).level


def _needs_new_key(write: RecordWrite) -> bool:
    return write.record is not None and get_reusable_key(write) is None


def _get_desired_fields(write: RecordWrite) -> Row:
    return serialize_content(write.desired, existing_row=write.record.native.row if write.record else None)


def _get_stored_fields(record: Record) -> Row:
    return {name: record.native.row[name] for name in ("result", "metadata")}


def _build_row(key: AnnotationKey, fields: Row) -> Row:
    target_field = {key.target.level.id_field: key.target.id}
    return target_field | {"name": key.name, "identifier": key.identifier, "annotator_kind": _HUMAN} | fields


def _build_patch(record: Record, key: AnnotationKey, fields: Row) -> dict[str, Any]:
    key_fields = {"annotationId": record.id, "name": key.name, "identifier": key.identifier}
    return {**key_fields, **fields["result"], "metadata": fields["metadata"]}
