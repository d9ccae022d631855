"""Renders records as a table for a terminal."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from rich.text import Text

from reconciler.model.addresses import ADDRESS_FIELDS, DEFAULT_EXPECTATION_NAME
from reconciler.model.content import format_value
from reconciler.model.records import SourceType
from reconciler.model.times import format_time_to_minutes
from reconciler.query.sync_status import ListedRecord
from reconciler.render.common.alignment import COLUMN_GAP, align_rows, measure_columns
from reconciler.render.common.lines import Line, Style, escape_control_characters, truncate_line

_GAP_WIDTH = len(COLUMN_GAP)
_MIN_COMMENT_WIDTH = 24
_MIN_ID_WIDTH = 9
_INDENT = "  "
_COLUMN_NAMES = (
    *("id", "target", "created", *ADDRESS_FIELDS, "name", "value", "expected"),
    *("sentiment", "reviewer", "source", "standing", "categories"),
)

Columns = Mapping[str, Sequence[str]]  # cells by heading
_Cells = dict[str, str | None]  # one row's cells by heading


def render_record_table(records: Sequence[ListedRecord], width: int) -> Iterator[Line]:
    """Yield one line per record. If the comment does not fit into `width`, put the IDs on a second line."""
    if not records:
        return
    columns = _build_columns([_format_all_cells(record) for record in records])
    comments = [record.content.comment for record in records]
    id_rows = None
    if _measure_table_width(columns) + _GAP_WIDTH + _MIN_COMMENT_WIDTH > width:
        id_rows = align_rows(_to_rows(_select_id_columns(columns, width - len(_INDENT))))
        columns = _build_columns([_format_verdict_cells(record) for record in records])
        comments = [_format_categories_and_comment(record) for record in records]
    available_width = max(width - _measure_table_width(columns) - _GAP_WIDTH, _MIN_COMMENT_WIDTH)
    rows = align_rows(
        _to_rows(
            {**columns, "COMMENT": [truncate_to_width(comment, available_width) for comment in comments]}
        )
    )

    yield Line(next(rows), Style.HEADING)
    if id_rows:
        yield Line(_INDENT + next(id_rows), Style.HEADING)
    for record in records:
        yield Line(next(rows))
        if id_rows:
            yield Line(_INDENT + next(id_rows), Style.MUTED)
        for label, text in record.exchange.list_labeled_fields() if record.exchange else ():
            yield Line(f"    {label}: {truncate_line(text, max(width - 14, 200))}", Style.MUTED)


def _select_id_columns(columns: Columns, width: int) -> Columns:
    """Select the complete record ID, for copying, and the address fields that fit into `width`."""
    selected = {name: columns[name] for name in ("ID", "TARGET", "CREATED", "STANDING") if name in columns}
    for name in map(str.upper, ADDRESS_FIELDS):
        available_width = width - _measure_table_width(selected) - _GAP_WIDTH
        if name in columns and available_width >= _MIN_ID_WIDTH:
            selected[name] = [truncate_to_width(cell, available_width) for cell in columns[name]]
    return selected


def _build_columns(rows: Sequence[_Cells]) -> Columns:
    """Transpose `rows`. Omit empty columns, and TARGET and SOURCE where they add no information."""
    columns = {
        name: [escape_control_characters(row[name] or "").expandtabs(1) for row in rows] for name in rows[0]
    }
    if len(set(columns.get("TARGET", ()))) == 1:
        del columns["TARGET"]
    if set(columns.get("SOURCE", ())) == {SourceType.HUMAN} and not any(
        columns["NAME"] + columns["REVIEWER"]
    ):
        del columns["SOURCE"]
    return {name: cells for name, cells in columns.items() if any(cells)}


def _format_all_cells(record: ListedRecord) -> _Cells:
    values = record.get_column_values()
    values |= {
        "created": format_time_to_minutes(values["created_at"]),
        "span": record.address.span,  # the short ID
        "name": truncate_line(values["name"] or "", 24),
        "value": _format_value(values["value"]),
        "expected": _format_value(values["expected"]),
        "reviewer": (
            truncate_line(values["reviewer"] or "", 20) + (" (final)" if values["final"] else "")
        ).strip(),
        "source": values["source_type"],
        "standing": values["standing"] + (", overridden" if values["overridden"] else ""),
        "categories": truncate_line(", ".join(values["categories"]), 30),
    }
    return {name.upper(): values[name] for name in _COLUMN_NAMES}


def _format_verdict_cells(record: ListedRecord) -> _Cells:
    """Return the sentiment, the verdict and the author in a compact format."""
    value = _format_value(record.value)
    if value is None and record.content.expected is not None:
        value = f"expects {_format_value(record.content.expected)}"
    name = None if record.name == DEFAULT_EXPECTATION_NAME else record.name
    return {
        "SENTIMENT": record.sentiment,
        "VERDICT": truncate_to_width(": ".join(filter(None, [name and truncate_line(name, 18), value])), 24),
        "BY": truncate_to_width(format_author(record), 16),
    }


def format_author(record: ListedRecord) -> str:
    """Return the reviewer or author of `record`, after its source type unless that is human."""
    source = None if record.source_type is SourceType.HUMAN else record.source_type.value
    final = "(final)" if record.is_final else None
    return " ".join(filter(None, [source, record.reviewer or record.author, final]))


def _format_categories_and_comment(record: ListedRecord) -> str:
    categories = ", ".join(record.content.categories)
    return f"[{categories}] {record.content.comment}" if categories else record.content.comment


def _format_value(value: Any) -> str | None:
    return None if value is None else truncate_line(format_value(value), 20)


def truncate_to_width(text: str, width: int) -> str:
    """Truncate `text` to one line of `width` terminal cells. A wide character occupies two cells."""
    cell = Text(escape_control_characters(truncate_line(text, width)))
    cell.truncate(width, overflow="ellipsis")
    return cell.plain


def _measure_table_width(columns: Columns) -> int:
    return sum(measure_columns(_to_rows(columns))) + _GAP_WIDTH * (len(columns) - 1)


def _to_rows(columns: Columns) -> list[Sequence[str]]:
    """Transpose `columns`. The first row contains the headings."""
    return [list(columns), *zip(*columns.values(), strict=True)]
