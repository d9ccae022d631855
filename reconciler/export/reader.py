"""Reads the rows of an earlier `export`, which may contain the only copy of a conversation."""

import json
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from reconciler.model.addresses import Address
from reconciler.model.entries import SourceLocation
from reconciler.model.errors import InvalidFiles, Problem

ExportRow = dict[str, Any]

_MAX_LINE_BYTES = 500_000_000
_INVALID_ROW_MESSAGE = (
    "this line is not a valid `export` row, and would be lost: fix it, or pass a different output path"
)


class ExportFile:
    """An index of the byte offsets of an export's rows. Rows are read on demand."""

    def __init__(self, path: Path | None) -> None:
        self._path = path
        self._offsets: dict[str, dict[str, list[int]]] = defaultdict(lambda: defaultdict(list))
        self._session_offsets: dict[str, dict[str, int]] = defaultdict(dict)
        self._trace_ids_by_job: dict[tuple[str, str], str] = {}
        for offset, row in _read_rows(path) if path and path.is_file() else ():
            address = get_row_address(row)
            parent_id = address.parent_id
            if address.is_whole_session:
                self._session_offsets[row["target"]][parent_id] = offset
                continue
            self._offsets[row["target"]][parent_id].append(offset)
            jobs = filter(None, (feedback_item.get("job") for feedback_item in row["feedback"]))
            self._trace_ids_by_job |= {(row["target"], job): parent_id for job in jobs if job != parent_id}

    @property
    def targets(self) -> list[str]:
        return list(self._offsets | self._session_offsets)

    def list_parent_ids(self, target: str) -> list[str]:
        return list(self._offsets.get(target, ()))

    def list_session_ids(self, target: str) -> list[str]:
        """Return the IDs of the sessions that have a row of their own."""
        return list(self._session_offsets.get(target, ()))

    def get_job_trace_id(self, target: str, job: str) -> str | None:
        return self._trace_ids_by_job.get((target, job))

    def read_rows(self, target: str, parent_id: str) -> dict[Address, ExportRow]:
        """Return the rows of the trace or session `parent_id` by address, except a whole session's."""
        offsets = self._offsets.get(target, {}).get(parent_id, ())
        return {get_row_address(row): row for row in self._read_rows_at(offsets)}

    def read_session_row(self, target: str, session_id: str) -> ExportRow | None:
        offset = self._session_offsets.get(target, {}).get(session_id)
        return None if offset is None else self._read_rows_at([offset])[0]

    def _read_rows_at(self, offsets: Sequence[int]) -> list[ExportRow]:
        if not (self._path and offsets):
            return []
        rows = []
        with self._path.open("rb") as file:
            for offset in offsets:
                file.seek(offset)
                rows.append(json.loads(file.readline()))
        return rows


def get_row_address(row: ExportRow) -> Address:
    """Return the address of the run that `row` describes."""
    if row.get("trace_id"):
        return Address.from_dict({"trace": row["trace_id"]})
    return Address.from_dict({name: row.get(name) for name in ("job", "session", "event")})


def _read_rows(path: Path) -> Iterator[tuple[int, ExportRow]]:
    with path.open("rb") as file:
        offset = 0
        for line_number, line in enumerate(iter(lambda: file.readline(_MAX_LINE_BYTES), b""), start=1):
            if line.removeprefix(b"\xef\xbb\xbf").strip():
                row = _parse_row(line)
                if row is None:
                    raise InvalidFiles(
                        [Problem(SourceLocation(str(path), line_number), _INVALID_ROW_MESSAGE)]
                    )
                yield offset, row
            offset += len(line)


def _parse_row(line: bytes) -> ExportRow | None:
    with suppress(ValueError, RecursionError, AttributeError, TypeError):
        match row := json.loads(line):
            case {"target": str(), "inputs": dict(), "expectations": dict(), "feedback": list(feedback)}:
                objects = (row.get("tags", {}), *row.get("messages", ()))
                if (
                    all(isinstance(value, dict) for value in objects)
                    and all(
                        get_row_address(run_row).parent_id for run_row in (row, *row.get("session_runs", ()))
                    )
                    and all(Address.from_dict(feedback_item).parent_id for feedback_item in feedback)
                ):
                    return dict(row)
    return None
