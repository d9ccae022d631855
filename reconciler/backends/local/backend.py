"""Stores records in one table of a SQLite file."""

import json
import os
import sqlite3
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from datetime import UTC, datetime
from typing import Any

from reconciler.backends.base import (
    Backend,
    BackendContext,
    RecordCallback,
    RecordQuery,
    WriteGuard,
    group_by_session,
)
from reconciler.model.addresses import Address, normalize_guid
from reconciler.model.agents import Agent
from reconciler.model.content import compute_digest
from reconciler.model.errors import ServiceError
from reconciler.model.metadata import encode_json, pack_json_metadata, unpack_json_metadata
from reconciler.model.records import DesiredRecord, Record
from reconciler.model.runs import Run, RunQuery, is_in_session, sort_newest_first
from reconciler.model.traces import Trace
lazy from reconciler.backends.local.traces import TraceStore

_APPLICATION_ID = 0x66627231  # "fbr1"
_SCHEMA_VERSION = 1
_SCHEMA_STATEMENTS = (
    """CREATE TABLE feedback (
        id TEXT PRIMARY KEY,
        trace TEXT NOT NULL DEFAULT '', job TEXT NOT NULL DEFAULT '', span TEXT NOT NULL DEFAULT '',
        session TEXT NOT NULL DEFAULT '', event TEXT NOT NULL DEFAULT '',
        sentiment TEXT NOT NULL, comment TEXT NOT NULL DEFAULT '',
        categories TEXT NOT NULL DEFAULT '[]', metadata TEXT NOT NULL DEFAULT '',
        agent_id TEXT NOT NULL DEFAULT '', agent_version TEXT NOT NULL DEFAULT '',
        created TEXT NOT NULL, updated TEXT NOT NULL,
        origin TEXT NOT NULL DEFAULT ''
    )""",
    "CREATE INDEX feedback_by_trace ON feedback (trace || session || job)",
    "CREATE INDEX feedback_by_origin ON feedback (origin)",
    f"PRAGMA application_id = {_APPLICATION_ID}",
    f"PRAGMA user_version = {_SCHEMA_VERSION}",
)


class LocalBackend(Backend):
    """The records in one database. The guard and the write run in one transaction."""

    scope = "local"  # the scope is the database itself, independent of its path

    def __init__(self, context: BackendContext) -> None:
        super().__init__(context)
        self.concurrency = 1
        self._database_name = context.settings.get("database", ".fbr/local.db")
        self._resolve_file = context.resolve_file
        self._path = context.resolve_file(self._database_name, make_directory=False)
        self._connection: sqlite3.Connection | None = None
        self.has_traces = "traces" in context.settings
        self._traces = (
            TraceStore(context.settings["traces"], context.resolve_file) if self.has_traces else None
        )

    @property
    def notices(self) -> Sequence[str]:
        return self._traces.notices if self._traces else ()

    @property
    def scope_key(self) -> str:
        return os.path.realpath(self._path)

    def list_records(self, query: RecordQuery, on_record: RecordCallback) -> bool:
        where = ("trace || session || job = ?", query.parent_id) if query.parent_id else ("1",)
        # A copied record is never managed, so a listing for `owners` need not read the traces.
        copies = self._traces.list_records(query.parent_id) if self._traces and not query.owners else []
        copies_by_id = {record.id: record for record in copies}
        session_parent_ids = self._list_session_parent_ids(query.session) if query.session else set()

        def emit_record(record: Record) -> None:
            address = record.address
            if is_in_session(address.session, query.session) or (
                address.session is None and address.parent_id in session_parent_ids
            ):
                on_record(record)

        for record in self._select_records(*where):
            copies_by_id.pop(record.id, None)
            emit_record(record)
        for record in copies_by_id.values():
            emit_record(record)
        return True

    def get_record(self, record_id: str, address: Address) -> Record | None:
        return next(self._select_records("id = ?", record_id), None)

    def find_record(self, record_id: str) -> Record | None:
        return self.get_record(record_id, Address()) or super().find_record(record_id)

    def get_job_trace_id(self, job_id: str) -> str:
        return (self._traces.get_job_trace_id(job_id) if self._traces else None) or job_id

    def create_record(self, desired: DesiredRecord, guard: WriteGuard) -> Record:
        """Insert `desired`. If another process has just inserted an identical record, return that one."""
        address, origin = desired.address, compute_digest(desired.marker.to_json())
        with self._begin_transaction() as database:
            guard()
            for duplicate in list(self._select_records("origin = ?", origin)):
                if (duplicate.marker, duplicate.address, duplicate.agent) == (
                    desired.marker,
                    address,
                    desired.agent,
                ):
                    return duplicate
            now = _get_timestamp()
            columns = {
                "id": normalize_guid(os.urandom(16).hex()),
                **address.to_json(),
                **_serialize_content(desired),
                **desired.agent.to_json(),
                "created": now,
                "updated": now,
                "origin": origin,
            }
            placeholders = ", ".join(f":{name}" for name in columns)
            database.execute(f"INSERT INTO feedback ({', '.join(columns)}) VALUES ({placeholders})", columns)
            return self._read_stored_record(columns["id"])

    def update_record(self, record: Record, desired: DesiredRecord, guard: WriteGuard) -> Record:
        with self._begin_transaction() as database:
            guard()
            database.execute(
                "UPDATE feedback SET sentiment = :sentiment, comment = :comment, categories = :categories, "
                "metadata = :metadata, updated = :updated WHERE id = :id",
                _serialize_content(desired) | {"updated": _get_timestamp(), "id": record.id},
            )
            return self._read_stored_record(record.id)

    def delete_record(self, record: Record, guard: WriteGuard) -> None:
        with self._begin_transaction() as database:
            guard()
            database.execute("DELETE FROM feedback WHERE id = ?", (record.id,))

    def list_runs(self, query: RunQuery) -> Iterator[Run]:
        if not self._traces:
            raise ServiceError(
                "the local store has no traces: set `traces:` in fbr.yaml to a file or a directory"
            )
        return iter(sort_newest_first(self._traces.list_runs()))

    def get_runs_by_id(self, parent_ids: Sequence[str]) -> list[Run]:
        traces = self._traces
        return [run for parent_id in parent_ids for run in traces.get_runs(parent_id)] if traces else []

    def get_session_runs(self, session_ids: Sequence[str]) -> dict[str, list[Run]]:
        return group_by_session(self._traces.get_session_runs(session_ids) if self._traces else ())

    def invalidate_caches(self) -> None:
        if self._traces:
            self._traces.invalidate_index()

    def get_trace(
        self, parent_id: str, required_span_ids: Collection[str], *, include_payloads: bool
    ) -> Trace:
        return (
            self._traces.read_trace(parent_id, include_payloads=include_payloads) if self._traces else Trace()
        )

    def get_trace_url(self, address: Address) -> str | None:
        return self._traces.get_trace_url(address) if self._traces else None

    def close(self) -> None:
        if self._connection:
            self._connection.close()

    def _list_session_parent_ids(self, session: str) -> set[str]:
        """Return the IDs of the traces in `session`, and of their jobs."""
        runs = self._traces.list_runs() if self._traces else ()
        return {id for run in runs if is_in_session(run.session, session) for id in run.parent_ids}

    def _read_stored_record(self, record_id: str) -> Record:
        (record,) = self._select_records("id = ?", record_id)
        return record

    def _select_records(self, where: str, *values: str) -> Iterator[Record]:
        with self._translate_errors():
            if database := self._open_database(create=False):
                yield from map(
                    _parse_record, database.execute(f"SELECT * FROM feedback WHERE {where}", values)
                )

    @contextmanager
    def _begin_transaction(self) -> Iterator[sqlite3.Connection]:
        with self._translate_errors():
            database = self._open_database(create=True)
            assert database
            with database:
                database.execute("BEGIN IMMEDIATE")
                yield database

    @contextmanager
    def _translate_errors(self) -> Iterator[None]:
        try:
            yield
        except (sqlite3.Error, OSError, ValueError, TypeError) as error:
            raise ServiceError(f"the database {self._database_name} cannot be used: {error}") from error

    def _open_database(self, *, create: bool) -> sqlite3.Connection | None:
        """Return the connection, or None if there is no database yet and `create` is False.

        Reads create nothing: the first write creates the database.
        """
        if self._connection or not (create or self._path.exists()):
            return self._connection
        if create:
            self._resolve_file(self._database_name, make_directory=True)
        database = sqlite3.connect(self._path, timeout=60, isolation_level=None, check_same_thread=False)
        database.row_factory = sqlite3.Row
        try:
            if _is_empty_database(database):
                if not create:
                    return None
                self._create_schema(database)
            database.execute("PRAGMA synchronous = NORMAL")
            self._connection = database
            return database
        finally:
            if not self._connection:
                database.close()

    def _create_schema(self, database: sqlite3.Connection) -> None:
        for attempts_left in reversed(range(100)):
            try:
                database.execute("PRAGMA journal_mode = WAL")
                break
            except sqlite3.OperationalError as error:  # SQLite ignores the busy timeout for this pragma
                if not attempts_left or error.sqlite_errorcode != sqlite3.SQLITE_BUSY:
                    raise
                self.runtime.clock.sleep(0.05)
        with database:
            database.execute("BEGIN IMMEDIATE")
            for statement in _SCHEMA_STATEMENTS if _is_empty_database(database) else ():
                database.execute(statement)


def _is_empty_database(database: sqlite3.Connection) -> bool:
    """Return True if `database` has no tables.

    Raise ValueError if it belongs to another application or has a newer schema version.
    """
    application_id, version, table_count = database.execute(
        "SELECT *, (SELECT count(*) FROM sqlite_master) FROM pragma_application_id, pragma_user_version"
    ).fetchone()
    if table_count and application_id != _APPLICATION_ID:
        raise ValueError(f"it belongs to another program (application_id is {application_id})")
    if version > _SCHEMA_VERSION:
        raise ValueError(f"its schema version {version} is newer than {_SCHEMA_VERSION}; upgrade fbr")
    return not table_count


def _serialize_content(desired: DesiredRecord) -> dict[str, Any]:
    content = desired.content
    return {
        "sentiment": content.sentiment or "",
        "comment": content.verbatim_comment,
        "categories": encode_json(content.categories),
        "metadata": pack_json_metadata(desired),
    }


def _parse_record(row: sqlite3.Row) -> Record:
    columns = dict(row)
    return unpack_json_metadata(columns["metadata"]).to_record(
        id=columns["id"],
        address=Address.from_dict(columns),
        binary_sentiment=columns["sentiment"] or None,
        comment=columns["comment"],
        categories=json.loads(columns["categories"]),
        agent=Agent.from_dict(columns),
        created=columns["created"],
        updated=columns["updated"],
    )


def _get_timestamp() -> str:
    return datetime.now(UTC).isoformat(timespec="microseconds").replace("+00:00", "Z")
