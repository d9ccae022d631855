"""Parses one spreadsheet row into entry fields and criterion values."""

from collections.abc import Mapping
from typing import Any, NamedTuple

from reconciler.authoring.verdicts import Fields
from reconciler.backends.links import extract_id, find_job_key, replace_urls_with_ids
from reconciler.model.addresses import ADDRESS_FIELDS
from reconciler.model.config import Config
from reconciler.model.content import Value
from reconciler.model.errors import Problem, UsageError
from reconciler.model.rubric import Rubric
from reconciler.model.times import format_time, parse_time
from reconciler.workspace.feedback.relations import SHARED_FIELDS
from reconciler.workspace.spreadsheets import cells
from reconciler.workspace.spreadsheets.cell_digests import get_agent_version, is_traces_row
from reconciler.workspace.spreadsheets.columns import ColumnMapping
from reconciler.workspace.spreadsheets.literals import parse_items, parse_literal
from reconciler.workspace.spreadsheets.reader import is_blank
from reconciler.workspace.spreadsheets.rows import Row

VERDICT_FIELDS = frozenset(("sentiment", "value", "expected"))
_ID_FIELDS = (*ADDRESS_FIELDS, "id", "agent_id")
_RUN_MAPPINGS = frozenset(map(ColumnMapping, ("trace", "job", "session", "event")))
_TRACES_HEADINGS = frozenset(("input", "output", "time", "status", "url"))
_LABEL_STUDIO_HEADING = "annotation_id"


class RowContent(NamedTuple):
    """The parsed content of a row. The field of an empty cell is None."""

    fields: Fields
    values: dict[str, Value]  # by criterion
    problems: list[Problem]


def parse_row(row: Row, config: Config, defaults: Mapping[str, Any]) -> RowContent:
    """Parse `row`. `defaults` supplies the fields that the row lacks."""
    if row.is_excluded or row.problems:
        return RowContent({}, {}, list(row.problems))
    fields: Fields = {}
    values = {}
    problems = []
    criterion_name = str(row.cells.get(ColumnMapping("name")) or defaults.get("name")).strip()
    for mapping in row.cells:
        if row.run and mapping in _RUN_MAPPINGS:
            continue
        try:
            value = _parse_cell(row, mapping, config.rubric, criterion_name=criterion_name)
        except (ValueError, UsageError) as error:
            problems.append(row.create_problem(str(error), mapping))
            continue
        if not mapping.is_criterion:
            fields[mapping.name] = value
        elif value is not None:
            values[mapping.name] = value
    if is_traces_row(row) and fields.get("reviewer") in config.renames.current_reviewers:
        fields["reviewer"] = config.renames.current_reviewers[fields["reviewer"]]  # It predates the rename.
    fields |= {name: value for name, value in defaults.items() if fields.get(name) is None}
    fields |= {name: value for name, value in _get_run_fields(row, config).items() if not fields.get(name)}
    if fields.get("trace"):  # with a trace, the session and job columns are informational
        fields |= {"session": None, "job": None}
    fields = replace_urls_with_ids(fields)

    verdicts = [cell for mapping, cell in row.cells.items() if is_verdict_column(mapping)]
    is_skipped = bool(verdicts) and all(map(is_blank, verdicts)) and VERDICT_FIELDS.isdisjoint(defaults)
    if is_skipped and not (fields.get("draft") and has_note(row)):  # It may be a row of totals.
        problems = []
    return RowContent(fields, values, problems)


def is_verdict_column(mapping: ColumnMapping) -> bool:
    return mapping.is_criterion or mapping.name in VERDICT_FIELDS


def has_note(row: Row) -> bool:
    """Return True if `row` has a comment or a category."""
    return not all(is_blank(row.cells.get(ColumnMapping(name))) for name in SHARED_FIELDS)


def _parse_cell(row: Row, mapping: ColumnMapping, rubric: Rubric, *, criterion_name: str) -> Any:
    """Parse the cell of `mapping`. `criterion_name` is the criterion of the row's `value` column."""
    cell, is_typed = row.cells[mapping], row.header.is_typed
    criteria = rubric.criteria or {}
    is_verdict = mapping.is_criterion or mapping.name in ("sentiment", "value")
    if is_blank(cell) or (is_verdict and parse_items(cell) == []):
        return None
    if mapping.is_criterion:
        return cells.parse_value(cell, criteria.get(mapping.name), is_typed=is_typed)
    match mapping.name:
        case "value":
            return cells.parse_value(cell, criteria.get(criterion_name), is_typed=is_typed)
        case "sentiment":
            return cells.parse_sentiment(cell)
        case "comment":
            return cells.parse_comment(cell, has_encoded_lists=_LABEL_STUDIO_HEADING in row.header.headings)
        case "reviewer":
            return cells.parse_reviewer(cell, is_typed=is_typed)
        case "categories":
            return cells.parse_categories(cell, rubric.categories)
        case "metadata" | "trace_tags":
            return cells.parse_object(cell, mapping.name)
        case "draft" | "final":
            return cells.parse_boolean(cell)
        case "expected":
            return cells.parse_expected(cell, is_typed=is_typed)
        case "agent_version" if _may_be_rounded(row, cell):
            return None
        case "trace" | "job" if find_job_key(cell):
            return cell
        case name if name in _ID_FIELDS:
            return extract_id(cells.parse_id(cell, is_typed=is_typed))
    return cells.get_cell_text(cell)


def _get_run_fields(row: Row, config: Config) -> Fields:
    """Return the fields that describe the run that --match found, or that a row from `traces` shows."""
    if run := row.run:
        return run.address.to_json() | {
            "agent_version": run.agent_version,
            "trace_time": format_time(run.time),
            "trace_tags": config.select_kept_tags(run.tags) or None,
        }
    if not (is_traces_row(row) or _TRACES_HEADINGS.issubset(row.header.headings)):
        return {}
    cells_by_heading = row.cells_by_heading
    time = cells_by_heading.get("time")
    tags = parse_literal(str(cells_by_heading.get("tags"))) if config.keep_tags else None
    return {
        "agent_version": get_agent_version(row),
        "trace_time": time if isinstance(time, str) and parse_time(time) else None,  # unless reformatted
        "trace_tags": (config.select_kept_tags(tags) or None) if isinstance(tags, dict) else None,
    }


def _may_be_rounded(row: Row, version: Any) -> bool:
    """Return True if a spreadsheet application can have changed a `version` from `traces`: 1.10 to 1.1."""
    is_from_traces = "output" in row.header.headings or is_traces_row(row)
    is_stored_as_string = row.header.is_typed or (row.header.sheet is not None and isinstance(version, str))
    return is_from_traces and not is_stored_as_string
