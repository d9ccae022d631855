"""fbr export"""

from typing import Annotated, Literal

import typer

from reconciler import ExitCode, FilterOptions
from reconciler.cli.console import StdoutStream
from reconciler.cli.filters import QueueOption, with_filters
from reconciler.cli.options import OutputOption
from reconciler.cli.session import Session, with_session
from reconciler.render.common.lines import format_count


@with_session
@with_filters
def export_rows(
    session: Session,
    filters: FilterOptions,
    output_format: Annotated[
        Literal["jsonl", "csv", "xlsx"] | None, typer.Option("--format", help="The output format.")
    ] = None,
    path: OutputOption = None,
    queue: QueueOption = None,
) -> ExitCode:
    with session.open_project() as project:
        result = project.write_export(
            path or StdoutStream(session.console), format=output_format, queue=queue, **filters
        )
    rows = format_count(result.count, "row")
    changes = "" if result.is_sheet else f": {result.added:,} added, {result.removed:,} removed"
    session.console.print_notices(result.notices)
    summary = f"Wrote {rows} to {path}{changes}." if path else f"{rows}."
    return session.print_diagnostics([summary], result.failures)
