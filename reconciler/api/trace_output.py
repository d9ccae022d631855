"""Writes the selected traces as text, JSON or a spreadsheet."""

from reconciler.api.context import ProjectContext
from reconciler.api.row_output import Output, RowOutput, WriteResult
from reconciler.api.traces import stream_traces
from reconciler.query.run_selector import RunSelector
from reconciler.render.common.json import stream_json_list
from reconciler.render.common.lines import to_text
from reconciler.render.traces.runs import render_trace
lazy from reconciler.render.traces.sheet_layout import SheetLayout
lazy from reconciler.render.traces.sheet_rows import build_sheet_rows

_FORMATS = ("table", "json", "jsonl", "csv", "xlsx")
_TABLE_WIDTH = 200


def write_traces(
    context: ProjectContext, selector: RunSelector, destination: Output, output_format: str | None
) -> WriteResult:
    output = RowOutput(destination, output_format, context.config, supported_formats=_FORMATS)
    # A file that lacks a target would appear to be complete.
    traces = stream_traces(context, selector, may_be_invalid=True, allow_failures=not output.has_path)
    if output.is_sheet:
        layout = SheetLayout(
            context.config, selector, traces.runs, is_workbook=output.output_format == "xlsx"
        )
        rows = build_sheet_rows(traces, layout)
        output.write_sheet("Traces", layout.columns, rows, definitions=layout.definitions)
    elif output.output_format == "jsonl":
        output.write_json_lines(trace.to_json() for trace in traces)
    elif output.output_format == "json":
        output.write_text(stream_json_list(trace.to_json() for trace in traces))
    else:
        with_target = len(context.targets) > 1
        output.write_text(
            to_text(render_trace(trace, _TABLE_WIDTH, with_target=with_target)) for trace in traces
        )
    return WriteResult(
        count=traces.count,
        is_sheet=output.is_sheet,
        is_at_limit=traces.is_at_limit,
        notices=traces.notices,
        failures=traces.failures,
    )
