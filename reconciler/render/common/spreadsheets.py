"""The columns and the cell text of a spreadsheet, and its CSV format. No cell is interpreted as a formula."""

import csv
import io
import json
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from reconciler.model.content import Value, is_number
from reconciler.render.common.lines import escape_control_characters
from reconciler.workspace.spreadsheets.formula_escapes import escape_formula

_MAX_CELL_UNITS = 32_767  # in UTF-16 units
_TRUNCATION_SUFFIX = " [cut: the text is longer than a cell can hold]"
_LINE_END = re.compile(r"\r\n?|\n")
_QUOTED_CSV_ROW = re.compile(r'(?:"[^"]*",?)+')

SheetRow = Mapping[str, Any]


@dataclass(frozen=True, kw_only=True)
class Column:
    """A column, and how a spreadsheet should show it."""

    heading: str
    width: int = 16
    is_link: bool = False
    is_wrapped: bool = True
    is_hidden: bool = False
    is_optional: bool = False  # hidden if all its cells are empty
    shown_with: str | None = None  # the heading of an optional column; this one is hidden if that is
    is_editable: bool = False
    is_required: bool = False
    is_numeric: bool = False
    choices: Sequence[Value] = ()
    allows_other_values: bool = False  # accept values that are not in `choices`
    bounds: tuple[float | None, float | None] = (None, None)
    hint: str | None = None


@dataclass(frozen=True, kw_only=True)
class SummarizedText:
    """A cell's `text`, and the `summary` that replaces it where it does not fit."""

    text: str
    summary: str


def stream_csv_lines(headings: Sequence[str], rows: Iterable[SheetRow]) -> Iterator[str]:
    yield _format_line(headings)
    for row in rows:
        yield _format_line(row.get(heading) for heading in headings)


def append_csv_column(csv_text: str, heading: str, values: Iterable[str]) -> str:
    """Return `csv_text`, as `stream_csv_lines` generates it, with an additional last column."""
    rows = (match[0] for match in _QUOTED_CSV_ROW.finditer(csv_text))
    return "".join(
        f"{row},{_format_line([value])}" for row, value in zip(rows, [heading, *values], strict=True)
    )


def is_shown_verbatim(value: Any) -> bool:
    """Return False if the cell for `value` would escape control characters, and so not read back."""
    return not isinstance(value, str) or format_cell(value) == value


def _format_line(values: Iterable[Any]) -> str:
    line = io.StringIO()
    writer = csv.writer(line, lineterminator="\n", quoting=csv.QUOTE_ALL)  # some spreadsheets split at `;`
    # A negative number needs no formula escaping.
    writer.writerow(
        format_cell(value) if is_number(value) else escape_formula(format_cell(value)) for value in values
    )
    return line.getvalue()


def format_cell(value: Any) -> str:
    if isinstance(value, SummarizedText):
        text = format_cell(value.text)
        return text if truncate_cell(text) == text else truncate_cell(format_cell(value.summary))
    if value in (None, [], {}):
        return ""
    text = value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
    return "\n".join(map(escape_control_characters, _LINE_END.split(text)))


def truncate_cell(text: str) -> str:
    if len(text) <= _MAX_CELL_UNITS // 2:
        return text
    units = text[: _MAX_CELL_UNITS + 1].encode("utf-16-le")
    if len(units) <= 2 * _MAX_CELL_UNITS:
        return text
    return (
        units[: 2 * (_MAX_CELL_UNITS - len(_TRUNCATION_SUFFIX))].decode("utf-16-le", "ignore")
        + _TRUNCATION_SUFFIX
    )
