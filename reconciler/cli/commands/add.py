"""fbr add"""

from pathlib import Path
from typing import Annotated

import typer

from reconciler import EntryFields, Refused, UsageError
from reconciler.cli.entry_fields import with_entry_fields
from reconciler.cli.options import FileOption, TextOrJsonOption, create_string_option, parse_key_value_pairs
from reconciler.cli.scopes import with_scope
from reconciler.cli.session import Session, with_session
from reconciler.render.entries import render_added_entry, render_sheet_result
lazy from reconciler import SheetConflictError


@with_session
@with_scope
@with_entry_fields
def add_entries(
    session: Session,
    scope: dict[str, str],
    fields: EntryFields,
    file: FileOption = None,
    sheet: Annotated[
        Path | None,
        typer.Option("--from", metavar="FILE", help="Read entries from CSV, TSV, XLSX, JSON or JSON Lines."),
    ] = None,
    column_pairs: Annotated[
        list[str] | None,
        create_string_option(
            "--map", "FIELD=COLUMN", "With --from: the column of a field or criterion. Repeatable."
        ),
    ] = None,
    match: Annotated[
        str | None,
        create_string_option(
            "--match", "tag:KEY=COLUMN", "With --from: find each row's run by this tag, not by its ID."
        ),
    ] = None,
    encoding: Annotated[
        str | None,
        create_string_option("--encoding", "NAME", "With --from: the CSV file's encoding, such as cp1250."),
    ] = None,
    yes: Annotated[
        bool, typer.Option("-y", "--yes", help="With --from: let rows overwrite or clear entries' fields.")
    ] = False,
    output_format: TextOrJsonOption = "text",
) -> None:
    if sheet is None and (column_pairs or match or encoding):
        raise UsageError("--map, --match and --encoding need --from")
    if sheet is None and yes:
        raise UsageError("--yes needs --from")
    project, file = session.open_project(scope), session.resolve_file(file)
    if sheet is None:
        entry = project.add(file=file, **fields)
        session.console.print_result(entry, output_format, render_added_entry(entry))
        return
    columns = parse_key_value_pairs("--map", "FIELD=COLUMN", column_pairs or [])
    try:
        result = project.add_from(
            sheet, columns=columns, match=match, encoding=encoding, file=file, yes=yes, **fields
        )
    except SheetConflictError as error:
        session.console.print_diagnostic(*map(str, error.conflicts))
        raise Refused(error.summary) from None
    session.console.print_notices(result.notes)
    session.console.print_result(result, output_format, render_sheet_result(result))
