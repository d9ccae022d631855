"""fbr pull"""

from typing import Annotated

import typer

from reconciler import ExitCode, UsageError
from reconciler.cli.options import TextOrJsonOption
from reconciler.cli.session import Session, with_session
from reconciler.render.entries import render_archive_result, render_pulled_edits


@with_session
def pull_edits(
    session: Session,
    archive: Annotated[
        bool,
        typer.Option("--archive", help="Also move the entries whose traces have expired to the archive."),
    ] = False,
    include_deleted: Annotated[
        bool,
        typer.Option(
            "--include-deleted", help="With --archive: also each entry that is not new and has no record."
        ),
    ] = False,
    output_format: TextOrJsonOption = "text",
) -> ExitCode:
    if include_deleted and not archive:
        raise UsageError("--include-deleted needs --archive")
    console = session.console
    with session.open_project() as project:
        archives = project.archive_entries(include_deleted=include_deleted) if archive else None
        if archives is not None:
            if output_format == "text":
                console.print_lines(line for result in archives for line in render_archive_result(result))
            console.print_error(*archives.failures)
        edits = project.pull_edits()
    if archives is not None and output_format == "json":
        console.print_json({"archive": archives.to_json(), "edits": edits.to_json()})
    else:
        console.print_result(edits, output_format, render_pulled_edits(edits))
    exit_code = session.print_diagnostics(edits.notices, edits.failures)
    if archives is not None and (archives.failures or any(result.unmoved for result in archives)):
        return ExitCode.FAILED
    return ExitCode.FAILED if any(edit.conflict for edit in edits) else exit_code
