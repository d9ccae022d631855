"""Reads the rows of a spreadsheet file under their headings, with the location of each cell."""

import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, islice
from pathlib import Path
from typing import Any

from reconciler.model.entries import SourceLocation
from reconciler.model.errors import InvalidFiles, Problem, UsageError
from reconciler.workspace.spreadsheets.columns import (
    MAX_HEADER_ROW,
    REFERENCE_HEADINGS,
    STATUS_SUFFIX,
    USERS_SUFFIX,
    ColumnMapping,
    ColumnResolver,
)
from reconciler.workspace.spreadsheets.delimited import parse_delimited
from reconciler.workspace.spreadsheets.encodings import decode_text
from reconciler.workspace.spreadsheets.errors import UnreadableFileError
from reconciler.workspace.spreadsheets.json_objects import parse_json_objects
from reconciler.workspace.spreadsheets.missing_values import clear_missing_values
from reconciler.workspace.spreadsheets.responses import split_responses
from reconciler.workspace.spreadsheets.rows import Header, Row, create_cell_problem
from reconciler.workspace.spreadsheets.sources import exclude_automated_rows
from reconciler.workspace.spreadsheets.workbook_cells import MergedCell
from reconciler.workspace.spreadsheets.workbooks import parse_workbook

MAX_ROWS = 200_000
MAX_BYTES = 250_000_000  # of the file, and of an XLSX file's uncompressed content
_NO_HEADER = "no row has a heading `trace`, `job` or `session`: name the column with --map trace=COLUMN"
_JSON_START = re.compile(r"\s*(?:\[\s*)?\{")


class SpreadsheetReader:
    """One spreadsheet file. After its rows have been read, `notices` lists what was assumed or skipped."""

    def __init__(self, path: Path, columns: ColumnResolver, *, encoding: str | None = None) -> None:
        self._path = path
        self._encoding = encoding
        self._file_name = str(path)
        self._columns = columns
        self._unused_headings: dict[str, None] = {}
        self._notices: list[str] = []
        self._row_count = 0

    @property
    def notices(self) -> list[str]:
        unused = ", ".join(f"`{heading}`" for heading in self._unused_headings)
        return self._notices + ([f"not read: {unused}; --map FIELD=COLUMN reads a column"] if unused else [])

    def read_rows(self) -> Iterator[Row]:
        """Yield the non-empty rows. A row with several reviewers is yielded once per reviewer."""
        unsubmitted_rows: list[Row] = []
        self._row_count = 0
        try:
            for table in self._read_tables():
                rows = exclude_automated_rows(self._collect_rows(table), self._columns, self._notices)
                if rows and not rows[0].header.is_typed:
                    rows = clear_missing_values(rows, self._columns.rubric, self._notices)
                for row in rows:
                    yield from split_responses(row, unsubmitted_rows)
        except UnreadableFileError as error:
            raise InvalidFiles([Problem(SourceLocation(self._file_name, error.line), str(error))]) from None
        if unsubmitted_rows:
            self._notices.append(
                f"skipped the draft and discarded responses ({len(unsubmitted_rows):,}), "
                f"the first in {unsubmitted_rows[0]}"
            )

    def _collect_rows(self, table: Iterable[Row]) -> list[Row]:
        rows = list(islice(table, MAX_ROWS - self._row_count + 1))
        self._row_count += len(rows)
        if self._row_count > MAX_ROWS:
            reason = f"the file exceeds the limit of {MAX_ROWS:,} rows: split it"
            raise UnreadableFileError(reason, line=rows[-1].number)
        return rows

    def _read_tables(self) -> Iterable[Iterator[Row]]:
        try:
            with self._path.open("rb") as file:
                data = file.read(MAX_BYTES + 1)
        except OSError as error:
            raise UsageError(f"{self._file_name} cannot be read: {error.strerror}") from None
        if len(data) > MAX_BYTES:
            raise UnreadableFileError(f"the file exceeds the limit of {MAX_BYTES // 10**6} MB: split it")
        if data.startswith(b"PK"):
            return self._read_worksheets(data)
        if data.startswith(b"\xd0\xcf\x11\xe0"):
            raise UnreadableFileError("the file is XLS, or is encrypted: save it as XLSX without a password")
        text = decode_text(data, self._encoding)
        if "json" in self._path.suffix.lower() or _JSON_START.match(text):
            return [self._read_json_rows(text)]
        table = self._find_table(parse_delimited(text, self._columns), sheet=None)
        if table is None:
            raise self._create_no_header_error()
        return [table]

    def _read_worksheets(self, data: bytes) -> Iterator[Iterator[Row]]:
        has_table = False
        for title, grid in parse_workbook(data, max_bytes=MAX_BYTES):
            first_rows = list(islice(grid, 1))
            if first_rows and list(filter(None, first_rows[0])) == REFERENCE_HEADINGS.get(title):
                continue
            if table := self._find_table(chain(first_rows, grid), sheet=title):
                has_table = True
                yield table
            else:
                self._notices.append(f"the sheet `{title}` has no column of traces, and was not read")
        if not has_table:
            raise self._create_no_header_error()

    def _create_no_header_error(self) -> UnreadableFileError:
        heading = self._columns.trace_heading
        return UnreadableFileError(f"no row has the heading `{heading}`" if heading else _NO_HEADER)

    def _read_json_rows(self, text: str) -> Iterator[Row]:
        headers: dict[tuple[str, ...], Header] = {}
        for row_number, line, fields in parse_json_objects(text):
            if (keys := tuple(fields)) not in headers:
                headers[keys] = self._create_header(keys, sheet=None, row_number=row_number, is_typed=True)
            yield _create_row(headers[keys], row_number, list(fields.values()), line=line)
        self._require_mapped_columns([key for keys in headers for key in keys], row_number=1)

    def _find_table(self, grid: Iterable[Sequence[Any]], *, sheet: str | None) -> Iterator[Row] | None:
        """Return the rows below the header, or None if the first `MAX_HEADER_ROW` rows contain no header.

        A title can match a heading too, so the header is the row with the most mapped columns.
        """
        numbered_rows = enumerate(grid, start=1)
        first_rows = list(islice(numbered_rows, MAX_HEADER_ROW))
        candidates = [(number, cells) for number, cells in first_rows if self._columns.is_header(cells)]
        if not candidates:
            return None
        row_number, cells = max(
            candidates, key=lambda row: sum(map(bool, map(self._columns.get_mapping, row[1])))
        )
        headings = _clear_merged_cells(cells)
        self._require_mapped_columns(headings, row_number=row_number)
        header = self._create_header(headings, sheet=sheet, row_number=row_number)
        return _iterate_data_rows(header, chain(first_rows[row_number:], numbered_rows))

    def _create_header(
        self, headings: Sequence[Any], *, sheet: str | None, row_number: int, is_typed: bool = False
    ) -> Header:
        indexes: dict[ColumnMapping, int] = {}
        header = Header(
            file=self._file_name, sheet=sheet, headings=headings, column_indexes=indexes, is_typed=is_typed
        )
        for index, mapping in enumerate(self._columns.get_mappings(headings)):
            if mapping and indexes.setdefault(mapping, index) != index:
                other = headings[indexes[mapping]]
                message = f"the column `{other}` also maps to `{mapping.name}`: rename one, or pass --map"
                raise InvalidFiles([create_cell_problem(header, row_number, index, message)])
        if self._columns.has_ambiguous_name_column(headings):
            message = (
                "the column can be the reviewer or the criterion: pass --map reviewer=Name or --map name=Name"
            )
            raise InvalidFiles(
                [create_cell_problem(header, row_number, indexes.get(ColumnMapping("name")), message)]
            )
        response_headings = {
            f"{headings[index]}{suffix}"
            for index in indexes.values()
            for suffix in (USERS_SUFFIX, STATUS_SUFFIX)
        }
        unused = self._columns.get_unused_headings(headings)
        self._unused_headings |= {heading: None for heading in unused if heading not in response_headings}
        return header

    def _require_mapped_columns(self, headings: Sequence[Any], *, row_number: int) -> None:
        if missing_headings := self._columns.get_missing_headings(headings):
            existing = ", ".join(str(heading) for heading in dict.fromkeys(headings) if heading)
            reason = f"no column has the heading `{missing_headings[0]}`; the columns are: {existing}"
            raise UnreadableFileError(reason, line=row_number)


def is_blank(cell: Any) -> bool:
    return cell is None or (isinstance(cell, str) and not cell.strip())


def _iterate_data_rows(header: Header, rows: Iterable[tuple[int, Sequence[Any]]]) -> Iterator[Row]:
    """Yield the rows that are neither empty nor a repetition of `header`."""
    column_count = len(header.headings)
    mapped_headings = {mapping: header.headings[index] for mapping, index in header.column_indexes.items()}
    for row_number, cells in rows:
        row = _create_row(header, row_number, _resolve_merged_cells(header, cells) if header.sheet else cells)
        if all(map(is_blank, row.all_cells)) or row.cells == mapped_headings:
            continue
        if header.sheet is None and not all(map(is_blank, cells[column_count:])):
            reason = "the row has more cells than the header: double-quote a cell that contains the delimiter"
            raise InvalidFiles([row.create_problem(reason)])
        yield row


def _resolve_merged_cells(header: Header, cells: Sequence[Any]) -> list[Any]:
    """Copy a value that is merged across criteria to each. Any other belongs to its first column only."""
    resolved = _clear_merged_cells(cells)
    criterion_indexes = [index for mapping, index in header.column_indexes.items() if mapping.is_criterion]
    for index in criterion_indexes:
        cell = cells[index] if index < len(cells) else None
        if isinstance(cell, MergedCell) and cell.first_column_index in criterion_indexes:
            resolved[index] = cells[cell.first_column_index]
    return resolved


def _clear_merged_cells(cells: Sequence[Any]) -> list[Any]:
    return [None if isinstance(cell, MergedCell) else cell for cell in cells]


def _create_row(header: Header, row_number: int, cells: Sequence[Any], *, line: int | None = None) -> Row:
    mapped_cells = {
        mapping: cells[index] if index < len(cells) else None
        for mapping, index in header.column_indexes.items()
    }
    return Row(header=header, number=row_number, cells=mapped_cells, all_cells=cells, line=line)
