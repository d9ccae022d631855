"""Renders records as CSV, and as the detail view of one record."""

import json
from collections.abc import Iterator, Sequence
from typing import Any

from reconciler.model.content import format_value
from reconciler.model.traces import PromptResponse
from reconciler.query.sync_status import RECORD_COLUMNS, ListedRecord
from reconciler.render.common.lines import Line, render_field
from reconciler.render.common.spreadsheets import append_csv_column, is_shown_verbatim, stream_csv_lines
from reconciler.workspace.spreadsheets.columns import DIGEST_HEADING
lazy from reconciler.authoring.spreadsheets.digests import compute_record_digest

# Programs read CSV columns by index, so columns that were added later come last.
_LAST_COLUMNS = ("name", "value", "expected", "reviewer", "source_type", "overridden")
_FIRST_COLUMNS = [name for name in RECORD_COLUMNS if name not in _LAST_COLUMNS]


def to_csv(records: Sequence[ListedRecord], *, detailed: bool) -> str:
    columns = [*_FIRST_COLUMNS, *(PromptResponse().to_json() if detailed else ()), *_LAST_COLUMNS]
    text = "".join(stream_csv_lines(columns, map(_build_csv_row, records)))
    return append_csv_column(text, DIGEST_HEADING, map(_format_digest, records))


def render_record(record: ListedRecord) -> Iterator[Line]:
    metadata = record.content.metadata
    json_values = {"value": record.value, "expected": record.expected}
    fields = record.to_json() | {
        **{name: format_value(value) for name, value in json_values.items() if value is not None},
        "overridden": "yes" if record.overridden else None,
        "categories": ", ".join(record.content.categories),
        "metadata": json.dumps(metadata, indent=2, ensure_ascii=False) if metadata else None,
        "owner": record.marker.owner if record.marker else "nobody",
        "source": str(record.entry.source) if record.entry else None,
        "note": record.unrepresentable,
    }
    for name, text in fields.items():
        if text:
            yield from render_field(name, text)


def _build_csv_row(record: ListedRecord) -> dict[str, Any]:
    row = record.to_json()
    if row["expected"] in ([], {}):  # only in this column does an empty value differ from null
        row["expected"] = json.dumps(row["expected"])
    return row


def _format_digest(record: ListedRecord) -> str:
    """Return "" if the CSV row alters the text of `record`, so that importing the row is a conflict."""
    is_verbatim = all(map(is_shown_verbatim, record.content.to_json().values()))
    return str(compute_record_digest(record)) if is_verbatim else ""
