"""The journal under .fbr/: what this working copy has sent to a service, and what it has seen blocked.

It is never committed or shared. Losing it costs at most a confirmation, so journal errors are suppressed.
"""

import json
import sqlite3
import threading
import time
from collections.abc import Iterable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from reconciler.model.addresses import Address, Identity
from reconciler.model.content import compute_digest
from reconciler.model.entries import Entry, EntryState
from reconciler.model.errors import FbrError
from reconciler.model.records import Record
from reconciler.workspace.paths import STATE_DIRECTORY
from reconciler.workspace.state.directory import resolve_configured_path

_JOURNAL_PATH = f"{STATE_DIRECTORY}/journal.db"
_MAX_LIST_LAG_SECONDS = 24 * 60 * 60  # an unlisted create expires after this
_SCHEMA_SQL = """
    PRAGMA journal_mode = WAL;
    PRAGMA synchronous = OFF;
    CREATE TABLE IF NOT EXISTS states (state TEXT PRIMARY KEY) WITHOUT ROWID;
    CREATE TABLE IF NOT EXISTS applied (entry TEXT, record TEXT, PRIMARY KEY (entry, record)) WITHOUT ROWID;
    CREATE TABLE IF NOT EXISTS blocked (place TEXT, entry TEXT, PRIMARY KEY (place, entry)) WITHOUT ROWID;
    CREATE TABLE IF NOT EXISTS unlisted (
        entry TEXT PRIMARY KEY, place TEXT, address TEXT, record TEXT, sent REAL
    ) WITHOUT ROWID;
"""


class Journal:
    """The journal rows of one `scope_key`. It stores digests and ids, never review text."""

    def __init__(self, root: Path, scope_key: str) -> None:
        self._root = root
        self._scope = compute_digest(scope_key)
        self._connection: sqlite3.Connection | None = None
        self._lock = threading.RLock()

    def close(self) -> None:
        with self._lock:  # SQLite crashes if it is closed under another thread's statement
            if self._connection:
                self._connection.close()
                self._connection = None

    # Sent states and applied records

    def has_sent(self, state: EntryState) -> bool:
        return bool(self._read_rows("SELECT 1 FROM states WHERE state = ?", self._hash_state(state)))

    def get_record_ids(self, identity: Identity) -> list[str]:
        """Return the ids of the records that this working copy has written for `identity`."""
        rows = self._read_rows("SELECT record FROM applied WHERE entry = ?", self._hash_identity(identity))
        return [record_id for (record_id,) in rows]

    def list_record_ids(self) -> set[str]:
        """Return the id of every record that this working copy has written, to any target."""
        return {record_id for (record_id,) in self._read_rows("SELECT record FROM applied")}

    def save_sent_states(self, states: Iterable[EntryState]) -> None:
        """Record `states` before their writes are sent, so that they persist if the process is killed."""
        self._write_rows(
            "INSERT OR IGNORE INTO states VALUES (?)", [(self._hash_state(state),) for state in states]
        )

    def has_saved_files(self, files_digest: str) -> bool:
        """Return whether the states of all entries in the files with `files_digest` have been saved."""
        return bool(self._read_rows("SELECT 1 FROM states WHERE state = ?", self._hash_files(files_digest)))

    def save_files_digest(self, files_digest: str) -> None:
        self._write_rows("INSERT OR IGNORE INTO states VALUES (?)", [(self._hash_files(files_digest),)])

    def save_applied_records(self, records: Iterable[Record]) -> None:
        rows = [(self._hash_identity(record.identity), record.id) for record in records]
        self._write_rows("INSERT OR IGNORE INTO applied VALUES (?, ?)", rows)
        self._write_rows("DELETE FROM unlisted WHERE sent < ?", [(time.time() - _MAX_LIST_LAG_SECONDS,)])

    # Entries that were blocked because their trace was not found

    def filter_blocked(self, entries: Iterable[Entry]) -> list[Entry]:
        """Return those of `entries` that a plan of this working copy has blocked."""
        keys = {key for (key,) in self._read_rows("SELECT entry FROM blocked WHERE place = ?", self._scope)}
        return [entry for entry in entries if self._hash_identity(entry.identity) in keys] if keys else []

    def add_blocked(self, entries: Iterable[Entry]) -> None:
        rows = [(self._scope, self._hash_identity(entry.identity)) for entry in entries]
        self._write_rows("INSERT OR IGNORE INTO blocked VALUES (?, ?)", rows)

    def remove_blocked(self, entries: Iterable[Entry]) -> None:
        rows = [(self._scope, self._hash_identity(entry.identity)) for entry in entries]
        self._write_rows("DELETE FROM blocked WHERE place = ? AND entry = ?", rows)

    # Creates that list responses may not include yet

    def get_unlisted_addresses(self) -> dict[str, Address]:
        """Return, by ID, the address of each created record that no list included when its run ended."""
        query = "SELECT record, address FROM unlisted WHERE place = ? AND record NOT NULL AND sent > ?"
        rows = self._read_rows(query, self._scope, time.time() - _MAX_LIST_LAG_SECONDS)
        return {record_id: Address.from_dict(json.loads(address)) for record_id, address in rows}

    def has_unconfirmed_creates(self) -> bool:
        """Return whether any create was sent with an unknown outcome."""
        query = "SELECT 1 FROM unlisted WHERE place = ? AND record IS NULL LIMIT 1"
        return bool(self._read_rows(query, self._scope))

    def get_unconfirmed_create_age(self, identity: Identity) -> float | None:
        """Return the seconds since an unconfirmed create for `identity` was sent, or None."""
        query = "SELECT sent FROM unlisted WHERE entry = ? AND record IS NULL"
        rows = self._read_rows(query, self._hash_identity(identity))
        return max(time.time() - rows[0][0], 0.0) if rows else None

    def save_create_attempt(self, identity: Identity) -> None:
        """Record a create just before it is sent. If the process is killed, it stays unconfirmed."""
        row = (self._hash_identity(identity), self._scope, time.time())
        self._write_rows("INSERT OR REPLACE INTO unlisted (entry, place, sent) VALUES (?, ?, ?)", [row])

    def save_create_results(self, records: Iterable[Record]) -> None:
        """Store the id and address of each created record in `records`."""
        rows = [
            (record.id, json.dumps(record.address.to_json()), self._hash_identity(record.identity))
            for record in records
        ]
        self._write_rows("UPDATE unlisted SET record = ?, address = ? WHERE entry = ?", rows)

    def discard_create_attempt(self, identity: Identity) -> None:
        """Remove the create attempt for `identity`, which is known to have had no effect."""
        self._write_rows("DELETE FROM unlisted WHERE entry = ?", [(self._hash_identity(identity),)])

    def clear_unlisted_records(self) -> None:
        self._write_rows("DELETE FROM unlisted WHERE place = ? AND record NOT NULL", [(self._scope,)])

    # The database

    def _hash_identity(self, identity: Identity) -> str:
        return compute_digest([self._scope, identity.sort_key])

    def _hash_files(self, files_digest: str) -> str:
        return compute_digest([self._scope, files_digest])

    def _hash_state(self, state: EntryState) -> str:
        return compute_digest([self._scope, state.identity.sort_key, state.digest, state.agent.to_json()])

    def _read_rows(self, query: str, *values: object) -> list[Any]:
        """Return the rows of `query`, without creating the database file."""
        with self._lock, suppress(sqlite3.Error, OSError, FbrError):
            if self._connection or (self._root / _JOURNAL_PATH).exists():
                return self._get_connection().execute(query, values).fetchall()
        return []

    def _write_rows(self, statement: str, rows: Sequence[Sequence[object]]) -> None:
        if not rows:  # so that no file is created
            return
        with self._lock, suppress(sqlite3.Error, OSError, FbrError):
            try:
                self._execute_batch(statement, rows)
            except sqlite3.DatabaseError as error:
                if error.sqlite_errorcode not in (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB):
                    raise
                self.close()
                (self._root / _JOURNAL_PATH).unlink()
                self._execute_batch(statement, rows)

    def _execute_batch(self, statement: str, rows: Sequence[Sequence[object]]) -> None:
        with self._get_connection() as database:
            if len(rows) > 1:
                database.execute("BEGIN")
            database.executemany(statement, rows)

    def _get_connection(self) -> sqlite3.Connection:
        if self._connection is None:
            path = resolve_configured_path(self._root, _JOURNAL_PATH, make_directory=True)
            self._connection = sqlite3.connect(path, isolation_level=None, check_same_thread=False)
            self._connection.executescript(_SCHEMA_SQL)
        return self._connection
