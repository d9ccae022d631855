"""fbr traces"""

import shutil
from collections.abc import Iterable
from typing import Annotated, Literal

import typer

from reconciler import (
    ExitCode,
    ListedTrace,
    RunSelectorOptions,
)
from reconciler.cli.console import StdoutStream
from reconciler.cli.options import (
    OutputOption,
)
from reconciler.cli.run_selectors import with_run_selector
from reconciler.cli.session import Session, with_session
from reconciler.render.common.lines import format_count
from reconciler.render.traces.runs import render_trace


@with_session
@with_run_selector
def list_traces(
    session: Session,
    selection: RunSelectorOptions,
    output_format: Annotated[
        Literal["table", "json", "jsonl", "csv", "xlsx"] | None,
        typer.Option("--format", help="The output format. csv and xlsx are spreadsheets to fill in."),
    ] = None,
    path: OutputOption = None,
) -> ExitCode:
    with session.open_project() as project:
        if path is None and output_format in (None, "table"):
            traces = project.stream_traces(allow_partial=True, **selection)
            _print_table(session, traces, with_target=len(project.targets) > 1)
            summary = _format_summary(traces.count, selection, is_at_limit=traces.is_at_limit)
            return session.print_diagnostics([summary, *traces.notices], traces.failures)
        result = project.write_traces(
            path or StdoutStream(session.console), format=output_format, **selection
        )
    if path:
        hint = f" Fill it in, then run `fbr add --from {path}`." if result.is_sheet and result.count else ""
        summary = f"Wrote {_format_row_count(result.count, selection)} to {path}.{hint}"
    else:
        summary = _format_summary(result.count, selection, is_at_limit=result.is_at_limit)
    return session.print_diagnostics([summary, *result.notices], result.failures)


def _format_summary(row_count: int, selection: RunSelectorOptions, *, is_at_limit: bool) -> str:
    rows = _format_row_count(row_count, selection)
    order = "first" if selection.get("queue") else "newest"
    return f"The {order} {rows}; --all shows any others." if is_at_limit else f"{rows}."


def _format_row_count(row_count: int, selection: RunSelectorOptions) -> str:
    return format_count(row_count, "session" if selection.get("sessions") else "trace")


def _print_table(session: Session, traces: Iterable[ListedTrace], *, with_target: bool) -> None:
    width = shutil.get_terminal_size((200, 50)).columns
    for trace in traces:
        session.console.print_lines(render_trace(trace, width, with_target=with_target))
        if session.console.is_stdout_closed:
            break
