"""fbr edit"""

from typing import Annotated

import typer

from reconciler import EntryFields
from reconciler.cli.entry_fields import EntryFileOption, OverallOption, with_entry_fields
from reconciler.cli.options import TextOrJsonOption, create_string_option
from reconciler.cli.scopes import with_scope
from reconciler.cli.session import Session, with_session
from reconciler.render.revisions import format_entry_list, render_edit_result
lazy from reconciler import EntrySelectionError


@with_session
@with_scope
@with_entry_fields
def edit_entries(
    session: Session,
    scope: dict[str, str],
    fields: EntryFields,
    unset: Annotated[
        list[str] | None, create_string_option("--unset", "FIELD", "Clear this field. Repeatable.")
    ] = None,
    edit_all: Annotated[bool, typer.Option("--all", help="Edit every matching entry, not only one.")] = False,
    overall: OverallOption = False,
    file: EntryFileOption = None,
    output_format: TextOrJsonOption = "text",
) -> None:
    try:
        result = session.open_project(scope).edit_entry(
            unset=unset, all=edit_all, overall=overall, file=session.resolve_file(file), **fields
        )
    except EntrySelectionError as error:
        session.console.print_diagnostic(*format_entry_list(error.entries))
        raise
    session.console.print_notices(result.notices)
    session.console.print_result(result, output_format, render_edit_result(result))
