"""Finds the files that `traces:` names, and parses them into indexed spans and rows."""

import codecs
import json
import re
from collections.abc import Iterator
from dataclasses import dataclass
from io import BufferedReader
from pathlib import Path

from reconciler.backends.base import FileResolver
from reconciler.backends.local.json_cursor import JsonCursor
from reconciler.backends.local.otlp import IndexedSpan, index_resource_spans
from reconciler.backends.local.rows import IndexedRow, add_session_records, index_row, index_session_runs
from reconciler.model.errors import ServiceError

MAX_LINE_BYTES = 100_000_000

_HEADER_BYTES = 256
_OTHER_SIGNAL_KEYS = {"resourceMetrics", "resourceLogs", "resourceProfiles", "dictionary"}
_is_binary = re.compile(rb"\A\x28\xb5\x2f\xfd|[\x00-\x08\x0e-\x1f]").search  # zstd, or a control character
_is_last_token = re.compile(r"[\w.+\\-]*\Z").match

type IndexedItem = IndexedSpan | IndexedRow


@dataclass(frozen=True, kw_only=True)
class TraceFile:
    """One version of a file. Two instances differ if the file was modified or replaced."""

    name: str  # as messages show it
    path: Path
    version: tuple[int, ...]
    is_required: bool  # False if it can be an unrelated file in a directory, such as a README


def list_trace_files(name: str, resolve_file: FileResolver) -> list[TraceFile]:
    """Return the file `name`, or the files below the directory `name` except hidden ones."""
    base_path = resolve_file(name, make_directory=False)
    if not base_path.is_dir():
        return [_describe_file(name, base_path, is_required=True)]
    files = []
    for directory, directory_names, file_names in base_path.walk(on_error=_raise_error):
        directory_names[:] = sorted(child for child in directory_names if not child.startswith("."))
        for child in sorted(child for child in file_names if not child.startswith(".")):
            file_name = Path(name, directory.relative_to(base_path), child).as_posix()
            path = resolve_file(file_name, make_directory=False)  # rejects a link out of the project
            if path.is_file():
                files.append(_describe_file(file_name, path, is_required="json" in child.lower()))
    return files


def index_file(file: TraceFile, notices: list[str]) -> Iterator[IndexedItem]:
    """Yield the spans and rows of `file`, and append a notice to `notices` for whatever is skipped."""
    with file.path.open("rb") as stream:
        header = stream.read(_HEADER_BYTES).removeprefix(codecs.BOM_UTF8)
        stream.seek(0)
        if header.lstrip()[:1] not in (b"{", b""):
            if _is_binary(header):
                raise ServiceError(
                    f"{file.name} is compressed, protobuf or UTF-16, but must be JSON in UTF-8: "
                    "configure the file exporter with `format: json` and no `compression`"
                )
            if not file.is_required:
                notices.append(f"{file.name} is not JSON, and was skipped")
                return
        for line_number, offset, data in _split_chunks(stream, file.name):
            yield from _index_chunk(data, file=file, line_number=line_number, offset=offset, notices=notices)


def _raise_error(error: OSError) -> None:
    raise error


def _describe_file(name: str, path: Path, *, is_required: bool) -> TraceFile:
    status = path.stat()
    version = (status.st_ino, status.st_size, status.st_mtime_ns)
    return TraceFile(name=name, path=path, version=version, is_required=is_required)


def _split_chunks(stream: BufferedReader, name: str) -> Iterator[tuple[int, int, bytes]]:
    """Yield (line number, byte offset, data) for each line, or once for a pretty-printed file."""
    offset, is_first = 0, True
    for line_number, line in enumerate(iter(lambda: stream.readline(MAX_LINE_BYTES + 1), b""), start=1):
        if len(line) > MAX_LINE_BYTES:
            raise _build_line_error(
                name, line_number, f"it is longer than the limit of {MAX_LINE_BYTES // 10**6} MB"
            )
        data = line.removeprefix(codecs.BOM_UTF8)  # on any line, because files can be concatenated
        if data.strip():
            if is_first and data.rstrip().endswith((b"{", b"[")) and stream.peek(1)[:1] != b"{":
                yield line_number, offset + len(line) - len(data), data + stream.read()
                return
            yield line_number, offset + len(line) - len(data), data
            is_first = False
        if not line.endswith(b"\n"):  # a further read could return the remainder of this line
            return
        offset += len(line)


def _index_chunk(
    data: bytes, *, file: TraceFile, line_number: int, offset: int, notices: list[str]
) -> list[IndexedItem]:
    is_unterminated = b"\n" not in data
    try:
        text = codecs.getincrementaldecoder("utf-8")().decode(data, final=not is_unterminated)
    except UnicodeDecodeError as error:
        line_number += data.count(b"\n", 0, error.start)
        raise _build_line_error(file.name, line_number, "it is not valid UTF-8") from None
    cursor = JsonCursor(text.rstrip(), path=file.path, offset=offset)
    items: list[IndexedItem] = []
    try:
        while cursor.peek_character():
            items += _index_document(cursor)
    except json.JSONDecodeError as error:
        if is_unterminated and _is_truncation_error(error):
            notices.append(f"{file.name}:{line_number}: the last line is incomplete, and was skipped")
            return []
        raise _build_line_error(file.name, line_number + error.lineno - 1, error.msg) from None
    except (ValueError, RecursionError) as error:
        line_number += text.count("\n", 0, cursor.position)
        raise _build_line_error(file.name, line_number, str(error)) from None
    return items


def _index_document(cursor: JsonCursor) -> list[IndexedItem]:
    """Index the next JSON object: an OTLP export request, or a row of `traces` or `export`."""
    start = cursor.position
    spans: list[IndexedItem] | None = None
    session_rows: list[IndexedRow] | None = None
    fields = {}
    for key in cursor.iterate_keys("it"):
        if key == "resourceSpans":
            spans = [*index_resource_spans(cursor)]
        elif key == "session_runs":
            session_rows = [*index_session_runs(cursor)]
        else:
            fields[key] = cursor.read_value()
    if session_rows is not None:  # empty if the session had expired before `export` wrote the row
        return [*add_session_records(session_rows, fields)] if session_rows else []
    if spans is not None or fields.keys() <= _OTHER_SIGNAL_KEYS:
        return spans or []
    return [index_row(fields, location=cursor.get_range_from(start))]


def _is_truncation_error(error: json.JSONDecodeError) -> bool:
    """Return True if the document is an object that is valid up to its last token."""
    is_at_end = error.msg.startswith("Unterminated string") or bool(_is_last_token(error.doc, error.pos))
    return is_at_end and error.doc.lstrip().startswith("{")


def _build_line_error(name: str, line_number: int, reason: str) -> ServiceError:
    return ServiceError(f"{name}:{line_number}: this line is not a trace in JSON: {reason}")
