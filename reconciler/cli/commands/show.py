"""fbr show"""

from typing import Annotated

import typer

from reconciler.cli.options import DetailedOption, TextOrJsonOption
from reconciler.cli.scopes import with_scope
from reconciler.cli.session import Session, with_session
from reconciler.render.records.details import render_record


@with_session
@with_scope
def show_record(
    session: Session,
    scope: dict[str, str],
    record_id: Annotated[str, typer.Argument(metavar="ID", help="The record's ID.")],
    detailed: DetailedOption = False,
    output_format: TextOrJsonOption = "text",
) -> None:
    with session.open_project(scope) as project:
        record = project.get_record(record_id, detailed=detailed)
    session.console.print_result(record, output_format, render_record(record))
    session.console.print_diagnostic(*record.notices)
