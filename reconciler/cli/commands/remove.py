"""fbr remove"""

from typing import Annotated

import typer

from reconciler import EntryFields, check_mutually_exclusive
from reconciler.cli.entry_fields import EntryFileOption, OverallOption, with_identity_fields
from reconciler.cli.options import TextOrJsonOption, create_string_option
from reconciler.cli.scopes import with_scope
from reconciler.cli.session import Session, with_session
from reconciler.render.revisions import format_entry_list, render_removal_result
lazy from reconciler import EntrySelectionError, RemovalRefusedError


@with_session
@with_scope
@with_identity_fields
def remove_entries(
    session: Session,
    scope: dict[str, str],
    identity: EntryFields,
    overall: OverallOption = False,
    no_final: Annotated[bool, typer.Option("--no-final", help="Only entries that are not final.")] = False,
    draft: Annotated[bool, typer.Option("--draft", help="Only drafts.")] = False,
    category: Annotated[
        list[str] | None,
        create_string_option("--category", "NAME", "Only entries in this category. Repeatable."),
    ] = None,
    file: EntryFileOption = None,
    yes: Annotated[bool, typer.Option("-y", "--yes", help="Allow removing more than one entry.")] = False,
    output_format: TextOrJsonOption = "text",
) -> None:
    check_mutually_exclusive({"--final": identity["final"], "--no-final": no_final})
    fields = identity | EntryFields(draft=draft or None, final=False if no_final else identity["final"])
    try:
        result = session.open_project(scope).remove_entries(
            category=category, overall=overall, file=session.resolve_file(file), yes=yes, **fields
        )
    except (EntrySelectionError, RemovalRefusedError) as error:
        session.console.print_diagnostic(*format_entry_list(error.entries))
        raise
    session.console.print_result(result, output_format, render_removal_result(result))
