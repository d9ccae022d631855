"""fbr plan"""

from pathlib import Path
from typing import Annotated

import typer

from reconciler import ExitCode
from reconciler.cli.options import PlanFormatOption
from reconciler.cli.session import Session, with_session
from reconciler.render.plan.text import render_plan
lazy from reconciler import Plan, is_redirected_stdout
lazy from reconciler.render.plan.markdown import render_plan_markdown


@with_session
def show_plan(
    session: Session,
    output_format: PlanFormatOption = "text",
    out: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Also write the JSON plan to this file.")
    ] = None,
    exit_code: Annotated[bool, typer.Option("--exit-code", help="Exit with 3 if there are changes.")] = False,
    changed_since: Annotated[
        str | None,
        typer.Option(
            metavar="GIT_REF", help="Plan only the traces whose entries differ from this git revision."
        ),
    ] = None,
    context: Annotated[
        bool, typer.Option("--context", help="Show the prompt and output under review. They may be private.")
    ] = False,
) -> ExitCode:
    with session.open_project() as project:
        plan = project.plan(changed_since=changed_since, context=context, out=out)
    if not (out and is_redirected_stdout(out)):
        _print_plan(session, plan, output_format)
    session.console.print_error(*plan.failures)
    return plan.exit_code(expect_no_changes=exit_code)


def _print_plan(session: Session, plan: Plan, output_format: str) -> None:
    if output_format == "text":
        session.console.print_lines(render_plan(plan))
    elif output_format == "json":
        session.console.print_json(plan.to_json())
    else:
        session.console.write_stdout(render_plan_markdown(plan).text)
