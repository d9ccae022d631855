"""Streams an evaluation set to a caller or an output."""

from collections.abc import Iterator
from pathlib import Path

from reconciler.api.context import ProjectContext
from reconciler.backends.spec import get_backend_specs
from reconciler.export.exporter import Exporter, ExportResult
from reconciler.export.reader import ExportFile, ExportRow, get_row_address
from reconciler.model.errors import QueryError, UsageError
from reconciler.query.record_filters import Filters
from reconciler.render.common.lines import format_count
from reconciler.workspace.git.working_copy import format_name_list
lazy from reconciler.api.row_output import Output, RowOutput, WriteResult
lazy from reconciler.render.common.spreadsheets import format_cell
lazy from reconciler.render.traces.exports import build_export_columns, build_export_sheet_row
lazy from reconciler.workspace.output.existing_content import read_exported_inputs
lazy from reconciler.workspace.queues.reader import read_queue

_FORMATS = ("jsonl", "csv", "xlsx")
_COMPARED_LENGTH = 16_000  # A cell is truncated only after this many characters.


class ExportStream(Iterator[ExportRow]):
    """An iterator of export rows. After the last row, it raises QueryError if a trace could not be read."""

    def __init__(self, context: ProjectContext, filters: Filters, *, queue_name: str | None) -> None:
        self._exporter = _create_exporter(context, filters, queue_name=queue_name, old_path=None)
        self._rows = self._iterate_rows()

    @property
    def notices(self) -> list[str]:
        """Return the notices about the rows that have been consumed."""
        return list(_iterate_notices(self._exporter.result))

    def __next__(self) -> ExportRow:
        return next(self._rows)

    def to_json(self) -> list[ExportRow]:
        """Consume the remaining rows."""
        return list(self)

    def _iterate_rows(self) -> Iterator[ExportRow]:
        yield from self._exporter.iterate_rows()
        if failures := self._exporter.result.failures:
            raise QueryError(failures, self.notices)


def write_export(
    context: ProjectContext,
    filters: Filters,
    destination: Output,
    output_format: str | None,
    *,
    queue_name: str | None,
) -> WriteResult:
    output = RowOutput(destination, output_format, context.config, supported_formats=_FORMATS, is_export=True)
    old_path = None if output.is_sheet else output.replaced_path
    exporter = _create_exporter(context, filters, queue_name=queue_name, old_path=old_path)
    if output.is_sheet:
        fields = {name for target in context.targets for name in get_backend_specs()[target.backend].fields}
        columns = build_export_columns([name for name in ("trace", "session", "event") if name in fields])
        rows = _check_no_conversation_lost(exporter.iterate_rows(), output.replaced_path)
        output.write_sheet("Reviews", columns, map(build_export_sheet_row, rows))
    else:
        output.write_json_lines(exporter.iterate_rows())
    counts = exporter.result.counts
    return WriteResult(
        count=counts["rows"],
        is_sheet=output.is_sheet,
        added=None if output.is_sheet else counts["added"],
        removed=None if output.is_sheet else counts["removed"],
        notices=list(_iterate_notices(exporter.result)),
        failures=exporter.result.failures,
    )


def _create_exporter(
    context: ProjectContext, filters: Filters, *, queue_name: str | None, old_path: Path | None
) -> Exporter:
    queue = None if queue_name is None else read_queue(context.config, queue_name)
    return Exporter(context.create_data_source(), filters, ExportFile(old_path), queue=queue)


def _check_no_conversation_lost(rows: Iterator[ExportRow], sheet_path: Path | None) -> Iterator[ExportRow]:
    """Yield `rows`. Raise UsageError if `sheet_path` has the conversation of a trace that has expired."""
    exported_inputs = read_exported_inputs(sheet_path) if sheet_path else {}
    for row in rows:
        address = get_row_address(row)
        if address in exported_inputs and (
            row["status"] is None
            or (address.is_whole_session and _has_lost_turns(row, exported_inputs[address]))
        ):
            raise UsageError(f"{sheet_path} has the only copy of {address}: pass a different output path")
        yield row


def _has_lost_turns(row: ExportRow, exported_inputs: str) -> bool:
    """Return True unless the turns of a session's `row` begin with those in the cell `exported_inputs`."""
    return not format_cell(row["inputs"]).startswith(exported_inputs.removesuffix("]}")[:_COMPARED_LENGTH])


def _iterate_notices(result: ExportResult) -> Iterator[str]:
    yield from result.notices
    if row_count := result.counts["bare"]:
        yield f"no conversation in {format_count(row_count, 'row')}, as the service did not return the trace"
    if row_count := result.counts["kept"]:
        yield f"kept {format_count(row_count, 'row')} that would be removed, as the trace has expired"
    if row_count := result.counts["incomplete"]:
        rows = format_count(row_count, "row")
        yield f"`input` or `output` is null in {rows}, as the trace does not state it"
    if collisions := result.inputs_index.list_collisions():
        rows = format_count(sum(map(len, collisions)), "row")
        records = format_count(len(collisions), "record")
        groups = format_name_list([f"({format_name_list(runs)})" for runs in collisions])
        yield f"a data set would merge {rows} into {records}, as their `inputs` are equal: {groups}"
    if result.conflicting_expectations:
        names = format_name_list(result.conflicting_expectations)
        yield f"omitted from `expectations`, as the expected values differ: {names}"
