"""Drivers with a common interface that read and modify each service directly, bypassing fbr."""

import json
import sqlite3
from contextlib import closing
from datetime import UTC, datetime
from pathlib import Path
from typing import NamedTuple

from reconciler.backends.local.backend import LocalBackend
from reconciler.model.errors import IndeterminateWriteError
from tests.fakes import google, uipath


class StoredRecord(NamedTuple):
    address_index: int
    sentiment: str
    comment: str
    categories: list
    owner: str | None
    raw: str  # the complete serialized record, to detect any modification


def make_trace_id(number):
    return f"{0xA0 << 120 | number:032x}"


def _get_owner(marker):
    return marker and marker["owner"]


def _parse_marker(metadata_json):
    metadata = json.loads(metadata_json or "{}")
    return metadata.get("_fbr") if isinstance(metadata, dict) else None


class HttpServiceDriver:
    """Base class of the drivers for services that are reached through a fake server or a proxy."""

    def __init__(self, server):
        self.server = server

    @property
    def write_count(self):
        return self.server.write_count

    def lose_response(self, action, fault=502):
        self.server.inject_fault(fault, getattr(self.server, action.upper()), after_processing=True)


class UiPathDriver(HttpServiceDriver):
    def __init__(self, server):
        super().__init__(server)
        self.target = {"backend": "uipath", "folder": uipath.FOLDER}
        self.env = {"UIPATH_URL": server.url, "UIPATH_ACCESS_TOKEN": uipath.TOKEN}

    def make_address(self, number):
        """Return the address of a span in trace `number`, creating the trace if necessary."""
        if make_trace_id(number) not in self.server.spans:
            self.server.add_trace(make_trace_id(number))
        return {"trace": make_trace_id(number), "span": uipath.AGENT_SPAN}

    def get_records(self):
        return {
            id: StoredRecord(
                int(row["traceId"][-12:], 16),
                "positive" if row["isPositive"] else "negative",
                row.get("comment") or "",
                sorted(category["category"] for category in row["feedbackCategories"] or ()),
                _get_owner(_parse_marker(row.get("metadata"))),
                repr(row),
            )
            for id, row in self.server.rows.items()
        }

    def add_unmanaged_record(self, number, comment="", metadata=None):
        """Add an end user's negative record, and return its ID."""
        address = self.make_address(number)
        return self.server.add_row(
            *address.values(), comment=comment, metadata=metadata and json.dumps(metadata)
        )["id"]

    def edit_comment(self, id, comment):
        self.server.edit_row(id, comment=comment)

    def erase_marker(self, id):
        self.server.edit_row(id, metadata="{}")


class GoogleDriver(HttpServiceDriver):
    def __init__(self, server):
        super().__init__(server)
        self.target = {"backend": "google", "project": "demo", "location": "us-central1", "engine": "4242"}
        self.env = {"FBR_GOOGLE_ENDPOINT": server.origin, "GOOGLE_OAUTH_ACCESS_TOKEN": google.TOKEN}

    def make_address(self, number):
        if f"s{number}" not in self.server.events:
            self.server.add_session(f"s{number}")
        return {"session": f"s{number}", "event": "answer"}

    def get_records(self):
        return {
            id: StoredRecord(
                int(row["sessionId"][1:]),
                "positive" if row["feedbackType"] == "THUMBS_UP" else "negative",
                row.get("feedbackText") or "",
                sorted(row.get("feedbackLabels") or ()),
                _get_owner(json.loads((row.get("customMetadata") or {}).get("_fbr", "null"))),
                repr(row),
            )
            for id, row in self.server.rows.items()
        }

    def add_unmanaged_record(self, number, comment="", metadata=None):
        session, event = self.make_address(number).values()
        return self.server.add_row(
            sessionId=session,
            eventId=event,
            feedbackType="THUMBS_DOWN",
            feedbackText=comment,
            customMetadata=to_string_map(metadata),
            userId="end.user@example.com",
        )

    def edit_comment(self, id, comment):
        self.server.rows[id].update(feedbackText=comment, updateTime=self.server.make_timestamp())

    def erase_marker(self, id):
        self.server.rows[id].update(customMetadata={}, updateTime=self.server.make_timestamp())


def to_string_map(metadata):
    return {
        key: value if isinstance(value, str) else json.dumps(value) for key, value in (metadata or {}).items()
    }


class LocalDriver:
    """Accesses the database with SQL.

    There is no HTTP layer, so the back end's methods are patched to count writes and lose responses.
    """

    def __init__(self, directory, monkeypatch):
        self._database_path = directory / "store.db"
        self.target, self.env = {"backend": "local", "database": str(self._database_path)}, {}
        self.write_count, self._actions_to_lose, self._added_count = 0, [], 0
        for action in ("create", "update", "delete"):
            monkeypatch.setattr(
                LocalBackend,
                f"{action}_record",
                self._wrap_write(action, getattr(LocalBackend, f"{action}_record")),
            )

    def make_address(self, number):
        return {"trace": make_trace_id(number), "span": uipath.AGENT_SPAN}

    def get_records(self):
        return {
            row["id"]: StoredRecord(
                int(row["trace"][-12:], 16),
                row["sentiment"],
                row["comment"],
                json.loads(row["categories"]),
                _get_owner(_parse_marker(row["metadata"])),
                repr(tuple(row)),
            )
            for row in (self.execute_sql("SELECT * FROM feedback") if self._database_path.exists() else ())
        }

    def add_unmanaged_record(self, number, comment="", metadata=None):
        if not self._database_path.exists():
            with closing(sqlite3.connect(self._database_path)) as database:
                database.executescript(read_format_fixture("local.sql").partition("INSERT")[0])
        self._added_count += 1
        id, timestamp = f"other-{self._added_count}", datetime.now(UTC).isoformat()
        self.execute_sql(
            "INSERT INTO feedback (id, trace, span, sentiment, comment, metadata, created, updated) "
            "VALUES (?, ?, ?, 'negative', ?, ?, ?, ?)",
            *(
                id,
                *self.make_address(number).values(),
                comment,
                json.dumps(metadata or {}),
                timestamp,
                timestamp,
            ),
        )
        return id

    def edit_comment(self, id, comment):
        self.execute_sql("UPDATE feedback SET comment = ? WHERE id = ?", comment, id)

    def erase_marker(self, id):
        self.execute_sql("UPDATE feedback SET metadata = '{}' WHERE id = ?", id)

    def lose_response(self, action, fault=None):
        self._actions_to_lose.append(action)

    def _wrap_write(self, action, method):
        def wrapper(*arguments):
            result = method(*arguments)
            self.write_count += 1
            if action in self._actions_to_lose:
                self._actions_to_lose.remove(action)
                raise IndeterminateWriteError("the response was lost")
            return result

        return wrapper

    def execute_sql(self, statement, *values):
        with closing(sqlite3.connect(self._database_path)) as database, database:
            database.row_factory = sqlite3.Row
            return database.execute(statement, values).fetchall()


def read_format_fixture(name, version=1):
    """Return the contents of the fixture file `name` for the storage format `version`."""
    return (Path(__file__).parents[1] / "data/formats" / str(version) / name).read_text("utf-8")
