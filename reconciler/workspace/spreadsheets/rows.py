"""A spreadsheet row under its headings, with the location of each cell."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import zip_longest
from typing import Any

lazy from openpyxl.utils import get_column_letter

from reconciler.model.entries import SourceLocation
from reconciler.model.errors import Problem
from reconciler.model.runs import Run
from reconciler.workspace.spreadsheets.columns import USERS_SUFFIX, ColumnMapping, is_source_heading


@dataclass(frozen=True, kw_only=True)
class Header:
    """The headings of a table, and the index of each mapped column."""

    file: str
    sheet: str | None
    headings: Sequence[Any]
    column_indexes: Mapping[ColumnMapping, int]
    is_typed: bool = False  # True for JSON, where a string is a string even if it looks like a number

    @cached_property
    def source_indexes(self) -> list[int]:
        """Return the indexes of the columns that may identify who or what scored a row."""
        return [index for index, heading in enumerate(self.headings) if is_source_heading(heading)]

    @cached_property
    def has_user_columns(self) -> bool:
        return any(
            f"{self.headings[index]}{USERS_SUFFIX}" in self.headings for index in self.column_indexes.values()
        )


@dataclass(frozen=True, slots=True, kw_only=True)
class Row:
    """A non-empty row. `cells` has a key for each mapped column of the table."""

    header: Header
    number: int
    cells: Mapping[ColumnMapping, Any]
    all_cells: Sequence[Any]
    line: int | None = None  # in a JSON file
    is_excluded: bool = False  # True if a model or code scored the row, so that it yields no entry
    problems: Sequence[Problem] = ()
    run: Run | None = None  # the run that --match found for the row

    @property
    def cells_by_heading(self) -> dict[str, Any]:
        """Return every cell as the file has it, including those of unmapped columns."""
        return {str(heading): cell for heading, cell in zip_longest(self.header.headings, self.all_cells)}

    @property
    def location(self) -> str:
        return f"{self.header.file}, {self}"

    def create_problem(self, message: str, column: ColumnMapping | None = None) -> Problem:
        column_index = self.header.column_indexes.get(column) if column else None
        return create_cell_problem(self.header, self.number, column_index, message, line=self.line)

    def __str__(self) -> str:
        return f"row {self.number}" + (f" of the sheet `{self.header.sheet}`" if self.header.sheet else "")


def create_cell_problem(
    header: Header, row_number: int, column_index: int | None, message: str, *, line: int | None = None
) -> Problem:
    location = [f"sheet `{header.sheet}`"] if header.sheet else []
    location.append(f"row {row_number}")
    if column_index is not None:
        letter = "" if header.is_typed else f"{get_column_letter(column_index + 1)} "
        location.append(f"column {letter}`{str(header.headings[column_index]).strip()}`")
    source = SourceLocation(header.file, line or row_number, (column_index or 0) + 1)
    return Problem(source, f"{', '.join(location)}: {message}")
