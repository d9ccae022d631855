"""fbr queue create, and fbr queue status"""

from typing import Annotated

import typer

from reconciler import QueueStatus, RunSelectorOptions
from reconciler.cli.options import PlanFormatOption, TextOrJsonOption, create_string_option
from reconciler.cli.run_selectors import with_run_selector
from reconciler.cli.session import Session, with_session
from reconciler.render.common.tables import render_markdown_tables, render_text_tables
from reconciler.render.queues import build_queue_table, render_created_queue

queue_app = typer.Typer(no_args_is_help=True, add_completion=False, rich_markup_mode=None)


@queue_app.command("create", help="Select runs, assign them to reviewers, and write queues/NAME.yaml.")
@with_session
@with_run_selector
def create_queue(
    session: Session,
    selection: RunSelectorOptions,
    name: Annotated[str, typer.Argument(metavar="NAME", help="The queue's name.")],
    assign: Annotated[
        list[str] | None,
        create_string_option("--assign", "REVIEWER", "A reviewer who gets a share of the runs. Repeatable."),
    ] = None,
    overlap: Annotated[
        float, typer.Option(metavar="SHARE", help="The share of runs, from 0 to 1, that two reviewers get.")
    ] = 0,
    output_format: TextOrJsonOption = "text",
) -> None:
    with session.open_project() as project:
        result = project.create_queue(name, assign=assign or (), overlap=overlap, **selection)
    lines = render_created_queue(
        result.status, file=result.file, is_new=result.is_new, population_size=result.population_size
    )
    session.console.print_result(result, output_format, lines)
    session.console.print_notices(result.notices)


@queue_app.command("status", help="Show each reviewer's progress, offline.")
@with_session
def show_queue_status(
    session: Session,
    name: Annotated[str | None, typer.Argument(metavar="[NAME]", help="One queue (all by default).")] = None,
    check: Annotated[
        bool, typer.Option("--check", help="Ask the service which open runs have expired, and record them.")
    ] = False,
    output_format: PlanFormatOption = "text",
) -> None:
    with session.open_project() as project:
        result = project.get_queue_status(name, check=check)
    tables = [
        build_queue_table(status) for status in ([result] if isinstance(result, QueueStatus) else result)
    ]
    if output_format == "markdown":
        session.console.write_stdout(render_markdown_tables(tables))
    else:
        session.console.print_result(result, output_format, render_text_tables(tables))
    session.console.print_notices(result.notices)
    if not tables:
        session.console.print_diagnostic("There is no queue: create one with `fbr queue create`.")
