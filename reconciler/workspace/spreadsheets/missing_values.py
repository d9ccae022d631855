"""Recognizes the strings that programs write for a missing value, such as `null` and `NaN`.

Each can also be a real value. In a column of free text it is missing only if the table has evidence for that.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

from reconciler.model.rubric import Criterion, Rubric
from reconciler.workspace.spreadsheets.columns import ColumnMapping
from reconciler.workspace.spreadsheets.numbers import parse_number_candidates
from reconciler.workspace.spreadsheets.rows import Row

_PROGRAM_TOKENS = {"null", "NULL", "undefined", "NaN", "nan", "<NA>", "NaT", r"\N", "np.float64(nan)"}
_TOKENS = {*_PROGRAM_TOKENS, "None", "NA"}  # people type these two as well
_FREE_TEXT_FIELDS = ("comment", "expected", "reviewer", "key", "name", "agent_version")
_BOOLEANS = ("true", "false")


class _Occurrence(NamedTuple):
    row_index: int
    mapping: ColumnMapping
    token: str


def clear_missing_values(rows: Sequence[Row], rubric: Rubric, notices: list[str]) -> list[Row]:
    """Return the `rows` of one table with None for each missing value, and append a notice per token."""
    result = list(rows)
    occurrences = list(_find_tokens(rows, rubric))
    if not occurrences:
        return result
    numeric_columns = {mapping for mapping in rows[0].cells if _is_numeric_column(rows, mapping)}
    proven_tokens = {
        token
        for row_index, mapping, token in occurrences
        if not _is_free_text(rows[row_index], mapping, rubric, numeric_columns)
    }
    # A program that writes a token for a missing value leaves no cell empty.
    has_empty_cell = any(cell in (None, "") for row in rows for cell in row.cells.values())
    if proven_tokens & _PROGRAM_TOKENS or not has_empty_cell:
        proven_tokens |= _PROGRAM_TOKENS
    cleared_rows: dict[tuple[str, str], list[Row]] = {}
    for row_index, mapping, token in occurrences:
        if token in proven_tokens:
            row = result[row_index]
            result[row_index] = replace(row, cells={**row.cells, mapping: None})
            cleared_rows.setdefault((token, mapping.name), []).append(row)
    for (token, name), (first_row, *other_rows) in cleared_rows.items():
        suffix = f", and {len(other_rows):,} more" if other_rows else ""
        notices.append(f"read `{token}` as an empty cell for `{name}`: {first_row}{suffix}")
    return result


def _find_tokens(rows: Sequence[Row], rubric: Rubric) -> Iterator[_Occurrence]:
    """Yield each cell that contains a token, unless the rubric lists that token as a value."""
    for row_index, row in enumerate(rows):
        for mapping, cell in () if row.is_excluded else row.cells.items():
            if isinstance(cell, str) and (token := cell.strip()) in _TOKENS:
                values = [
                    value
                    for criterion in _get_criteria(row, mapping, rubric)
                    for value in (*(criterion.values or ()), *criterion.not_applicable)
                ]
                names = (rubric.categories or ()) if mapping == ColumnMapping("categories") else values
                if token.casefold() not in (str(name).casefold() for name in names):
                    yield _Occurrence(row_index, mapping, token)


def _get_criteria(row: Row, mapping: ColumnMapping, rubric: Rubric) -> list[Criterion]:
    """Return the criteria that the cell can belong to. Without a `name` cell, `--name` can select any."""
    if mapping.is_criterion:
        return [rubric.get_criterion(mapping.name)]
    if mapping.name != "value":
        return []
    if name := row.cells.get(ColumnMapping("name")):
        return [rubric.get_criterion(str(name).strip())]
    return list((rubric.criteria or {}).values()) or [Criterion()]


def _is_free_text(
    row: Row, mapping: ColumnMapping, rubric: Rubric, numeric_columns: set[ColumnMapping]
) -> bool:
    if criteria := _get_criteria(row, mapping, rubric):
        is_unconstrained = any(item.values is None and not item.is_numeric for item in criteria)
        return is_unconstrained and mapping not in numeric_columns
    return rubric.categories is None if mapping.name == "categories" else mapping.name in _FREE_TEXT_FIELDS


def _is_numeric_column(rows: Sequence[Row], mapping: ColumnMapping) -> bool:
    """Return True if the column has values other than tokens, and all of them are numbers or booleans."""
    cells: Iterator[Any] = (row.cells.get(mapping) for row in rows)
    texts = {str(cell).strip() for cell in cells if cell is not None} - _TOKENS - {""}
    return bool(texts) and all(
        text.lower() in _BOOLEANS or parse_number_candidates(text, Criterion()) for text in texts
    )
