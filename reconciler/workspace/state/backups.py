"""Saves records and entries as feedback files before they are overwritten or deleted."""

import json
import os
import re
from collections.abc import Iterable, Iterator
from dataclasses import replace
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from reconciler.model.addresses import Identity
from reconciler.model.agents import AGENT_FIELDS
from reconciler.model.content import NEGATIVE
from reconciler.model.entries import Entry
from reconciler.model.records import Record
from reconciler.workspace.atomic_write import replace_file
from reconciler.workspace.feedback.editor import can_round_trip
from reconciler.workspace.feedback.reader import parse_entry
from reconciler.workspace.schema import load_schema
from reconciler.workspace.state.directory import ensure_state_directory
from reconciler.workspace.yaml.parser import MAX_FILE_BYTES, MAX_VALUES
from reconciler.workspace.yaml.scalars import SURROGATE
from reconciler.workspace.yaml.serializer import dump_entries

_HEADER = """\
# {summary}
# To restore one, put its entry in a feedback file, in place of any entry with the same identity.
feedback:
"""
_HEADER_VALUE_COUNT = 3  # the document, its key and its list
_ORIGINALS_KEY = "fbr_original"
_MINIMAL_ENTRY = {"trace": "0" * 32, "name": "any", "sentiment": NEGATIVE}
_MAX_NAME_LENGTH = 250
_VERDICT_FIELDS = ("sentiment", "value", "expected")


def make_unique_key(record: Record, key: str | None) -> str:
    """Return a unique key, so that `record` can be restored alongside another with the same identity."""
    return f"{(key or '')[:150]}~{record.id[:100]}"


def save_backup(root: Path, target: str, records: Iterable[tuple[Record, Entry]]) -> list[Path]:
    """Write each record as an entry, and return the paths of the files."""
    items = ((_describe_record(record), fields) for record, fields in _serialize_entries(records))
    summary = "Records as they were before `fbr apply` overwrote or deleted them."
    return _write_backup(root, target, items, summary=summary)


def save_entry_backup(root: Path, command: str, entries: Iterable[Entry]) -> list[Path]:
    """Write `entries`, which `command` is about to overwrite or remove, and return the paths of the files."""
    items = ((f"from {ascii(str(entry.source))[1:-1]}", entry.to_json()) for entry in entries)
    summary = f"Entries as they were before `fbr {command}` changed or removed them."
    return _write_backup(root, command, items, summary=summary)


def _write_backup(
    root: Path, label: str, items: Iterable[tuple[str, dict[str, Any]]], *, summary: str
) -> list[Path]:
    """Write each (description, fields) to as few files as the size limits allow, and flush them to disk."""
    header = _HEADER.format(summary=summary).encode()
    file_contents = [bytearray(header)]
    value_count = _HEADER_VALUE_COUNT
    for description, fields in items:
        text = f"  # {description}\n{dump_entries([fields])}".encode()
        entry_value_count = _count_values(fields)
        is_too_large = len(file_contents[-1]) + len(text) > MAX_FILE_BYTES
        if is_too_large or value_count + entry_value_count > MAX_VALUES:
            file_contents.append(bytearray(header))
            value_count = _HEADER_VALUE_COUNT
        file_contents[-1] += text
        value_count += entry_value_count

    directory = ensure_state_directory(root, "backups")
    name = re.sub(r"[^\w-]", "_", label[:50], flags=re.ASCII)
    stem = f"{datetime.now(UTC):%Y%m%dT%H%M%SZ}-{name}"
    paths = [directory / f"{stem}-{os.urandom(3).hex()}.yaml" for _ in file_contents]
    for path, content in zip(paths, file_contents, strict=True):
        replace_file(path, bytes(content), durable=True)
    return paths


def _serialize_entries(records: Iterable[tuple[Record, Entry]]) -> Iterator[tuple[Record, dict[str, Any]]]:
    """Yield each record with the fields of a valid entry. The identities of the entries are unique."""
    used_identities: set[Identity] = set()
    for record, entry in records:
        if entry.identity in used_identities:
            entry = replace(
                entry, identity=replace(entry.identity, key=make_unique_key(record, entry.identity.key))
            )
        used_identities.add(entry.identity)
        yield record, entry.to_json() if can_round_trip(entry) else _sanitize_fields(entry.to_json(), record)


def _sanitize_fields(original_fields: dict[str, Any], record: Record) -> dict[str, Any]:
    """Return the fields of the closest valid entry. Replaced values are preserved in its metadata as JSON."""
    fields = dict(original_fields)
    originals: dict[str, Any] = {}
    for name in ("key", "name", "reviewer", *_VERDICT_FIELDS, "comment", "categories", *AGENT_FIELDS):
        if name in original_fields and not _can_represent_fields({name: original_fields[name]}):
            originals[name] = original_fields[name]
            fields[name] = _make_substitute_value(name, original_fields[name], record)

    if fields.get("value") is not None and not fields.get("name"):
        originals["value"] = fields.pop("value")
    if all(fields.get(name) is None for name in _VERDICT_FIELDS):
        fields["sentiment"] = NEGATIVE  # an entry requires a verdict; the YAML comment describes the original

    metadata = original_fields.get("metadata", {})
    fields["metadata"] = _add_originals(metadata, originals)
    if not _can_represent_fields(
        {name: value for name, value in fields.items() if name not in record.address.to_json()}
    ):
        fields["metadata"] = _add_originals({"value": json.dumps(metadata)}, originals)
    return {
        name: value
        for name, value in fields.items()
        if value or (name in ("value", "expected") and value is not None)
    }


def _make_substitute_value(name: str, value: Any, record: Record) -> Any:
    """Return the substitute for a `value` that the field `name` of an entry cannot represent."""
    match name:
        case "key":
            return SURROGATE.sub("\ufffd", make_unique_key(record, value))
        case "name" | "reviewer":
            return SURROGATE.sub("\ufffd", value)[:_MAX_NAME_LENGTH].strip()
        case "sentiment":
            return NEGATIVE
        case "comment":
            max_length = load_schema("feedback").definition["definitions"]["comment"]["maxLength"]
            return SURROGATE.sub("\ufffd", value[:max_length])
        case "categories":
            return [category for category in value if _can_represent_fields({"categories": [category]})]
        case _:
            return None  # a truncated `value`, `expected`, agent ID or agent version would be a different one


def _add_originals(metadata: dict[str, Any], originals: dict[str, Any]) -> dict[str, Any]:
    key = _ORIGINALS_KEY
    while key in metadata:  # from an earlier restore
        key += "_"
    return metadata | {key: json.dumps(originals)} if originals else metadata


def _can_represent_fields(fields: dict[str, Any]) -> bool:
    return can_round_trip(parse_entry(_MINIMAL_ENTRY | fields))


def _describe_record(record: Record) -> str:
    """Describe `record` in one line of ASCII, escaping any other characters from the service."""
    description = f"record {record.id}, created {record.created}"
    if record.unrepresentable:
        description += f"; {record.unrepresentable}"
    return ascii(description)[1:-1]


def _count_values(value: Any) -> int:
    """Count the keys, scalars and collections in `value`, as `MAX_VALUES` counts them."""
    if isinstance(value, dict):
        return 1 + len(value) + sum(map(_count_values, value.values()))
    if isinstance(value, list):
        return 1 + sum(map(_count_values, value))
    return 1
