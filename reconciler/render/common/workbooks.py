"""Writes rows as XLSX. No cell is interpreted as a formula.

Each row gets an estimated height, because LibreOffice does not fit rows to their text when it opens a file.
"""

import re
from collections.abc import Iterable, Iterator, Sequence
from datetime import datetime
from typing import IO, Any

from rich.cells import cell_len
from xlsxwriter.utility import xl_range_abs

from reconciler.model.addresses import ADDRESS_FIELDS
from reconciler.model.content import is_number
from reconciler.model.errors import UsageError
from reconciler.render.common.lines import truncate_text
from reconciler.render.common.spreadsheets import Column, SheetRow, SummarizedText, format_cell, truncate_cell
from reconciler.render.common.streamed_workbook import open_streamed_workbook
from reconciler.workspace.spreadsheets.columns import (
    FULL_TEXT_HEADING,
    FULL_TEXT_TITLE,
    REFERENCE_HEADINGS,
    REQUIRED_SUFFIX,
    RUBRIC_TITLE,
)
from reconciler.workspace.spreadsheets.workbooks import SIGNIFICANT_DIGITS

_MAX_ROWS = 1_048_575
_MAX_LINKS = 65_530
_MAX_LINK_LENGTH = 2079
_MAX_HINT_LENGTH = 255  # in UTF-16 units
_LINE_HEIGHT, _ROW_PADDING, _MAX_ROW_HEIGHT = 15, 4, 409  # in points
_MAX_VISIBLE_LINES = (_MAX_ROW_HEIGHT - _ROW_PADDING) // _LINE_HEIGHT
_WRAP_LOSS = 2  # the characters per line that wrapping at spaces leaves unused
_REFERENCE_WIDTHS = {RUBRIC_TITLE: (30, 36, 90), FULL_TEXT_TITLE: (38, 140)}
# At most 1,500 characters of one line, ending at a space if possible. They fit a row even at double width.
_LINE_FRAGMENT = re.compile(r".{0,1500}(?:\n|\Z)|.{1,1499} |.{1,1500}")
_CHOICES_TITLE = "Choices"
_CREATION_TIME = datetime(2000, 1, 1)  # fixed, so that the output is reproducible
_HEADING_STYLE = {"bold": True, "bg_color": "#D9D9D9", "border": 1}
_CELL_STYLE = {"valign": "top", "border": 1, "border_color": "#D9D9D9"}


def write_xlsx(
    file: IO[bytes],
    title: str,
    columns: Sequence[Column],
    rows: Iterable[SheetRow],
    *,
    definitions: Sequence[Sequence[str]] = (),
) -> None:
    """Write `rows`. If a column is named FULL_TEXT_HEADING, it links to the text that a row cannot show."""
    has_full_text = any(column.heading == FULL_TEXT_HEADING for column in columns)
    titles = [title, *([RUBRIC_TITLE] if definitions else ()), *([FULL_TEXT_TITLE] if has_full_text else ())]
    with open_streamed_workbook(file, titles) as workbook:
        workbook.set_properties({"created": _CREATION_TIME})
        if definitions:
            rubric_sheet = _ReferenceWriter(workbook, RUBRIC_TITLE)
            for *labels, text in definitions:
                rubric_sheet.append_text(labels, format_cell(text))
        full_text_sheet = _ReferenceWriter(workbook, FULL_TEXT_TITLE) if has_full_text else None
        sheet = _TableWriter(workbook, columns, full_text_sheet)
        for row in rows:
            sheet.write_row(row)
        sheet.finalize_sheet()


class _ReferenceWriter:
    """A worksheet of labelled texts. A text continues over as many rows as it needs."""

    def __init__(self, workbook: Any, title: str) -> None:
        self.sheet = workbook.get_worksheet_by_name(title)
        self.row_count = 1
        self._widths = _REFERENCE_WIDTHS[title]
        self._label_format = workbook.add_format({"valign": "top", "text_wrap": True, "bold": True, "top": 1})
        self._first_format = workbook.add_format({"valign": "top", "text_wrap": True, "top": 1})
        self._next_format = workbook.add_format({"valign": "top", "text_wrap": True})
        for index, heading in enumerate(REFERENCE_HEADINGS[title]):
            self.sheet.set_column(index, index, self._widths[index])
            self.sheet.write_string(0, index, heading, workbook.add_format(_HEADING_STYLE))
        _configure_worksheet(self.sheet)

    def append_text(self, labels: Sequence[str], text: str) -> bool:
        """Write `labels`, and `text` in the next column. Return False if the worksheet has too few rows."""
        chunks = list(_split_text(text, self._widths[-1]))
        if self.row_count + len(chunks) > _MAX_ROWS:
            return False
        label_line_count = max(map(_count_lines, labels, self._widths, strict=False))
        for index, label in enumerate(labels):
            label_format = self._first_format if index else self._label_format
            self.sheet.write_string(self.row_count, index, format_cell(label), label_format)
        for index, chunk in enumerate(chunks):
            chunk_format = self._next_format if index else self._first_format
            self.sheet.write_string(self.row_count, len(labels), chunk, chunk_format)
            line_count = max(_count_lines(chunk, self._widths[-1]), 0 if index else label_line_count)
            _set_row_height(self.sheet, self.row_count, line_count)
            self.row_count += 1
        return True


class _TableWriter:
    """The first worksheet, with a frozen header and wrapped text, written in row order."""

    def __init__(self, workbook: Any, columns: Sequence[Column], full_text: _ReferenceWriter | None) -> None:
        self._workbook = workbook
        self._sheet = workbook.worksheets()[0]
        self._columns = columns
        self._full_text = full_text
        self._row_index = 0
        self._link_count = 0
        self._used_headings: set[str] = set()
        self._link_format = workbook.add_format(_CELL_STYLE | {"font_color": "blue", "underline": 1})
        self._json_format = workbook.add_format(_CELL_STYLE | {"num_format": "@"})
        self._formats = [workbook.add_format(_get_cell_style(column)) for column in columns]
        for column_index, column in enumerate(columns):
            heading_format = workbook.add_format(_get_heading_style(column))
            self._sheet.write_string(0, column_index, format_cell(column.heading), heading_format)
        _configure_worksheet(self._sheet)

    def write_row(self, row: SheetRow) -> None:
        self._row_index += 1
        if self._row_index > _MAX_ROWS:
            raise UsageError(f"XLSX allows at most {_MAX_ROWS:,} rows: select fewer, or use another format")
        overflowing_texts = {}  # by heading
        line_count = 1
        for column_index, column in enumerate(self._columns):
            value = row.get(column.heading)
            text = format_cell(value.text if isinstance(value, SummarizedText) else value)
            if text and column.is_wrapped and not (column.is_link or isinstance(value, dict | list)):
                if _count_lines(text, column.width) > _MAX_VISIBLE_LINES:
                    overflowing_texts[column.heading] = text
                    text = format_cell(value.summary) if isinstance(value, SummarizedText) else text
                line_count = max(line_count, _count_lines(text, column.width))
            self._write_cell(column_index, value, truncate_cell(text))
        _set_row_height(self._sheet, self._row_index, line_count)
        if overflowing_texts and self._full_text:
            self._write_full_texts(
                self._full_text,
                overflowing_texts,
                run_id=next((row[name] for name in ADDRESS_FIELDS if row.get(name)), ""),
            )

    def finalize_sheet(self) -> None:
        self._sheet.autofilter(0, 0, self._row_index, len(self._columns) - 1)
        if self._full_text and self._full_text.row_count == 1:
            self._full_text.sheet.hide()
        choices_sheet = None
        for column_index, column in enumerate(self._columns):
            is_unused = (
                column.is_optional and (column.shown_with or column.heading) not in self._used_headings
            )
            options = {"hidden": column.is_hidden or is_unused}
            self._sheet.set_column(column_index, column_index, column.width, None, options)
            rule = _build_validation_rule(column)
            if column.choices:
                # An inline list can contain neither commas nor more than 255 characters.
                choices_sheet = choices_sheet or self._workbook.add_worksheet(_CHOICES_TITLE)
                choices_sheet.hide()
                for index, choice in enumerate(column.choices):
                    write = choices_sheet.write_number if is_number(choice) else choices_sheet.write_string
                    write(column_index, index, choice if is_number(choice) else format_cell(choice))
                cells = xl_range_abs(column_index, 0, column_index, len(column.choices) - 1)
                rule |= {"validate": "list", "source": f"={_CHOICES_TITLE}!{cells}"}
            if self._row_index and (column.hint or rule["validate"] != "any"):
                self._sheet.data_validation(1, column_index, self._row_index, column_index, rule)

    def _write_cell(self, column_index: int, value: Any, text: str) -> None:
        column = self._columns[column_index]
        cell_format = self._json_format if isinstance(value, dict | list) else self._formats[column_index]
        if not text:
            self._sheet.write_blank(self._row_index, column_index, None, cell_format)
            return
        self._used_headings.add(column.heading)
        if column.is_numeric and is_number(value) and len(text) <= SIGNIFICANT_DIGITS:
            self._sheet.write_number(self._row_index, column_index, value, cell_format)
        elif column.is_link:
            self._write_link(column_index, text, text)
        else:
            self._sheet.write_string(self._row_index, column_index, text, cell_format)

    def _write_link(self, column_index: int, url: str, text: str) -> None:
        if url.isprintable() and self._link_count < _MAX_LINKS and len(url) < _MAX_LINK_LENGTH:
            self._link_count += 1
            self._sheet.write_url(self._row_index, column_index, url, self._link_format, text)
        else:
            self._sheet.write_string(self._row_index, column_index, text, self._formats[column_index])

    def _write_full_texts(self, full_text: _ReferenceWriter, texts: dict[str, str], *, run_id: str) -> None:
        """Append `texts` to the worksheet `full_text`, and link to them from the current row."""
        column_index = [column.heading for column in self._columns].index(FULL_TEXT_HEADING)
        self._used_headings.add(FULL_TEXT_HEADING)
        row_number = full_text.row_count + 1
        if all(full_text.append_text([f"{heading}\n{run_id}"], text) for heading, text in texts.items()):
            url = f"internal:'{FULL_TEXT_TITLE}'!A{row_number}"
            self._write_link(column_index, url, f"{FULL_TEXT_TITLE}, row {row_number}")
        else:
            self._write_cell(column_index, None, f"{FULL_TEXT_TITLE} has no rows left: select fewer runs")


def _configure_worksheet(worksheet: Any) -> None:
    worksheet.freeze_panes(1, 0)
    worksheet.ignore_errors({"number_stored_as_text": "A:XFD"})
    worksheet.set_landscape()
    worksheet.fit_to_pages(1, 0)
    worksheet.repeat_rows(0)


def _get_heading_style(column: Column) -> dict[str, Any]:
    if column.is_required:  # The number format displays the suffix, so the cell's value stays the heading.
        return _HEADING_STYLE | {"bg_color": "#F4B183", "num_format": f'@"{REQUIRED_SUFFIX}"'}
    return _HEADING_STYLE | ({"bg_color": "#FFE699"} if column.is_editable else {})


def _get_cell_style(column: Column) -> dict[str, Any]:
    """Return the style of the cells of `column`. The text format keeps ids and typed input intact."""
    style = _CELL_STYLE | {"text_wrap": column.is_wrapped and not column.is_link}
    style |= {"align": "left"} if column.is_numeric else {"num_format": "@"}
    return style | ({"bg_color": "#FFFBEB"} if column.is_editable else {})


def _build_validation_rule(column: Column) -> dict[str, Any]:
    rule: dict[str, Any] = {"validate": "any", "show_error": not column.allows_other_values}
    if column.hint:
        hint = format_cell(column.hint)
        surrogate_count = sum(character > "\uffff" for character in hint[:_MAX_HINT_LENGTH])
        rule["input_message"] = truncate_text(hint, _MAX_HINT_LENGTH - min(surrogate_count, 128))
    match column.bounds:
        case None, None:
            return rule
        case minimum, None:
            return rule | {"validate": "decimal", "criteria": ">=", "value": minimum}
        case None, maximum:
            return rule | {"validate": "decimal", "criteria": "<=", "value": maximum}
    minimum, maximum = column.bounds
    return rule | {"validate": "decimal", "criteria": "between", "minimum": minimum, "maximum": maximum}


def _count_lines(text: str, width: int) -> int:
    """Estimate the lines of `text` in a column of `width` digits. Stop early if a row cannot show them."""
    lines = text[: (_MAX_VISIBLE_LINES + 1) * width].split("\n")
    line_width = width - _WRAP_LOSS
    return sum(
        (len(line) if line.isascii() else max(len(line), cell_len(line))) // line_width + 1 for line in lines
    )


def _set_row_height(worksheet: Any, row_index: int, line_count: int) -> None:
    worksheet.set_row(row_index, min(_LINE_HEIGHT * line_count + _ROW_PADDING, _MAX_ROW_HEIGHT))


def _split_text(text: str, width: int) -> Iterator[str]:
    """Yield `text` in chunks that each fit a row."""
    chunk, line_count = "", 0
    for match in _LINE_FRAGMENT.finditer(text):
        fragment_line_count = _count_lines(match[0].removesuffix("\n"), width) if match[0] else 0
        if chunk and line_count + fragment_line_count > _MAX_VISIBLE_LINES:
            yield chunk.removesuffix("\n")
            chunk, line_count = "", 0
        chunk += match[0]
        line_count += fragment_line_count
    yield chunk
