"""fbr list"""

import shutil
from typing import Annotated, Literal

import typer

from reconciler import ExitCode, FilterOptions, check_mutually_exclusive
from reconciler.cli.filters import with_filters
from reconciler.cli.options import (
    DetailedOption,
)
from reconciler.cli.scopes import with_scope
from reconciler.cli.session import Session, with_session
from reconciler.render.common.lines import format_count
from reconciler.render.records.details import to_csv
from reconciler.render.records.table import render_record_table

_DEFAULT_PAGE_SIZE = 20


@with_session
@with_scope
@with_filters
def list_records(
    session: Session,
    scope: dict[str, str],
    filters: FilterOptions,
    sort_by: Annotated[
        Literal["createdAt", "updatedAt"], typer.Option(help="The time to sort by.")
    ] = "createdAt",
    sort_order: Annotated[Literal["asc", "desc"], typer.Option(help="Oldest or newest first.")] = "desc",
    limit: Annotated[
        int | None,
        typer.Option(min=1, metavar="N", help=f"Show N records ({_DEFAULT_PAGE_SIZE} by default)."),
    ] = None,
    offset: Annotated[int, typer.Option(min=0, metavar="N", help="Skip the first N records.")] = 0,
    select_all: Annotated[bool, typer.Option("--all", help="Show every record.")] = False,
    detailed: DetailedOption = False,
    output_format: Annotated[
        Literal["table", "json", "csv"], typer.Option("--format", help="The output format.")
    ] = "table",
) -> ExitCode:
    check_mutually_exclusive({"--limit": limit, "--all": select_all})
    with session.open_project(scope) as project:
        records = project.records(
            detailed=detailed,
            sort_by=sort_by,
            sort_order=sort_order,
            offset=offset,
            limit=None if select_all else limit or _DEFAULT_PAGE_SIZE,
            allow_partial=True,
            **filters,
        )
    if output_format == "csv":
        session.console.write_stdout(to_csv(records, detailed=detailed))
    else:
        width = shutil.get_terminal_size((200, 50)).columns
        session.console.print_result(records, output_format, render_record_table(records, width))
    hint = "; --all shows the rest" if len(records) < records.total_count else ""
    session.console.print_diagnostic(
        f"{len(records):,} of {format_count(records.total_count, 'record')}{hint}."
    )
    return session.print_diagnostics(records.notices, records.failures)
