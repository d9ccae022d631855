"""fbr import"""

from typing import Annotated

import typer

from reconciler import ExitCode, FilterOptions
from reconciler.cli.filters import with_filters
from reconciler.cli.options import FileOption, TextOrJsonOption
from reconciler.cli.session import Session, with_session
from reconciler.render.entries import render_import_result


@with_session
@with_filters
def import_records(
    session: Session,
    filters: FilterOptions,
    limit: Annotated[int | None, typer.Option(min=1, metavar="N", help="Only the newest N records.")] = None,
    file: FileOption = None,
    output_format: TextOrJsonOption = "text",
) -> ExitCode:
    with session.open_project() as project:
        results = project.import_records(limit=limit, file=session.resolve_file(file), **filters)
    lines = (line for result in results for line in render_import_result(result))
    session.console.print_result(results, output_format, lines)
    exit_code = session.print_diagnostics(results.notices, results.failures)
    return ExitCode.FAILED if any(result.rejected for result in results) else exit_code
