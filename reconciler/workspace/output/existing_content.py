"""Inspects the existing file at an output path for users' work that overwriting would lose."""

import json
import re
from contextlib import suppress
from pathlib import Path
from typing import Any, Literal

from reconciler.model.addresses import ADDRESS_FIELDS, Address
from reconciler.model.errors import UsageError
from reconciler.model.rubric import Rubric
from reconciler.workspace.paths import is_sheet, is_yaml
lazy from reconciler.workspace.spreadsheets.cell_digests import is_traces_row, list_edited_headings
lazy from reconciler.workspace.spreadsheets.columns import INFORMATIONAL_HEADINGS, ColumnResolver
lazy from reconciler.workspace.spreadsheets.reader import SpreadsheetReader, is_blank

type ExportFormat = Literal["jsonl", "sheet"]

_PREFIX_BYTES = 1024
_PLAN_OR_REPORT_PREFIX = re.compile(rb'\{\s+"format": \d|\s*<!doctype html', re.IGNORECASE)
_JSON_PREFIX = re.compile(rb"(\xef\xbb\xbf)?\s*[\[{]")
_SQLITE_PREFIX = b"SQLite format 3\0"
_EXPORT_KEY = b', "expectations": {'
_EXPORT_REASON = "it is an export, which may contain the only copy of expired traces"
_GENERATED_FIELDS = {*ADDRESS_FIELDS, "agent_version", "fbr_snapshot"}
_FOREIGN_JSON_REASON = "it is JSON that `traces` did not write, and may contain feedback"


def find_user_content(path: Path, rubric: Rubric, export_format: ExportFormat | None) -> str | None:
    """Return what overwriting the regular file `path` would lose, or None."""
    with path.open("rb") as file:
        prefix = file.read(_PREFIX_BYTES)
    if not prefix or _PLAN_OR_REPORT_PREFIX.match(prefix):
        return None
    if prefix.startswith(_SQLITE_PREFIX):
        return "it is a SQLite database"
    if is_yaml(path.name):
        return "it is a YAML file, which may contain feedback"
    if export_format == "jsonl":
        return None  # ExportFile keeps the rows, and rejects any line that is not one.
    columns = ColumnResolver(rubric, {})
    if is_sheet(path.name):
        try:
            return _inspect_sheet(path, columns, export_format)
        except UsageError:
            return "it is not a spreadsheet as fbr writes it"
    if _JSON_PREFIX.match(prefix):
        return _inspect_json(path, is_array=b"[" in prefix.partition(b"{")[0])
    with path.open("rb") as file:
        if any(_EXPORT_KEY in line for line in file):  # a damaged export, as with conflict markers
            return _EXPORT_REASON
    with suppress(UsageError):  # `--format csv` writes a spreadsheet under any extension.
        return _inspect_sheet(path, columns, export_format)
    return None


def read_exported_inputs(path: Path) -> dict[Address, str]:
    """Return the `inputs` cell of each row with a conversation in the spreadsheet of an earlier `export`."""
    inputs_by_address = {}
    with suppress(UsageError):  # The file is missing or is no spreadsheet; OutputFile has checked it.
        for row in SpreadsheetReader(path, ColumnResolver(Rubric(), {})).read_rows():
            cells = row.cells_by_heading
            if cells.get("status"):
                # Beside a trace, `session` only describes the run.
                fields = ("trace",) if cells.get("trace") else ADDRESS_FIELDS
                address = Address.from_dict({name: str(cells.get(name) or "") for name in fields})
                inputs_by_address[address] = str(cells.get("inputs") or "")
    return inputs_by_address


def _inspect_sheet(path: Path, columns: ColumnResolver, export_format: ExportFormat | None) -> str | None:
    for row in SpreadsheetReader(path, columns).read_rows():
        cells = row.cells_by_heading
        if is_traces_row(row):
            if edited_headings := list_edited_headings(row):
                return f"{row} has a value in column `{edited_headings[0]}`"
            continue
        for heading, cell in cells.items():
            if not (is_blank(cell) or _is_generated_cell(heading, cell)):
                return f"{row} has a value in column `{heading}`"
        if "output" not in cells:
            return "it is not a spreadsheet as fbr writes it"
        if "expectations" in cells and export_format is None:
            return _EXPORT_REASON
    return None


def _is_generated_cell(heading: str, cell: Any) -> bool:
    if heading == "documents":  # In a sheet of version 0.2.0, this is a criterion or a user's own column.
        return str(cell).startswith('[{"content": ')
    return heading in INFORMATIONAL_HEADINGS or heading in _GENERATED_FIELDS


def _inspect_json(path: Path, *, is_array: bool) -> str | None:
    """Return None only for rows as `traces` writes them. With --map, any other key can be feedback."""
    with path.open("rb") as file:
        try:
            rows = json.load(file) if is_array else (json.loads(line) for line in file if line.strip())
            for row in rows:
                if "expectations" in row:
                    return _EXPORT_REASON
                if row and not ("target" in row and row.keys() <= INFORMATIONAL_HEADINGS | _GENERATED_FIELDS):
                    return _FOREIGN_JSON_REASON
        except ValueError, RecursionError, TypeError, AttributeError:
            return _FOREIGN_JSON_REASON
    return None
