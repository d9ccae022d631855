"""fbr apply"""

from functools import partial
from pathlib import Path
from typing import Annotated

import typer

from reconciler import ExitCode
from reconciler.cli.options import PlanFormatOption, create_string_option
from reconciler.cli.session import Session, with_session
from reconciler.render.plan.text import format_result_summary, render_plan, render_result
lazy from reconciler.render.common.blocks import COMMENT_MAX_BYTES
lazy from reconciler.render.plan.markdown import (
    RESULT_MAX_BYTES,
    render_plan_markdown,
    render_result_markdown,
)


@with_session
def apply_plan(
    session: Session,
    yes: Annotated[
        bool, typer.Option("-y", "--yes", help="Also delete, replace, and overwrite edits made outside git.")
    ] = False,
    force: Annotated[
        bool,
        typer.Option(
            "--force",
            help="As --yes, and also apply from an outdated checkout, over newer changes.",
        ),
    ] = False,
    max_deletes: Annotated[
        int | None, typer.Option(min=0, metavar="N", help="Allow up to N deletes in a target, and no more.")
    ] = None,
    plan_file: Annotated[
        Path | None,
        typer.Option(
            "--plan", metavar="FILE", help="Refuse unless the plan equals this file from plan --out."
        ),
    ] = None,
    digest: Annotated[
        str | None, create_string_option("--digest", "DIGEST", "Refuse unless the plan has this digest.")
    ] = None,
    branch: Annotated[
        str | None,
        create_string_option(
            "--branch", "NAME", "Refuse if the project's files differ from this branch of origin."
        ),
    ] = None,
    output_format: PlanFormatOption = "text",
) -> ExitCode:
    console = session.console
    on_long_wait = partial(
        console.print_diagnostic, "Waiting for another apply from this working copy to end."
    )
    with (
        session.open_project() as project,
        project.prepare_apply(
            force=force,
            max_deletes=max_deletes,
            digest=digest,
            plan_file=plan_file,
            branch=branch,
            on_long_wait=on_long_wait,
        ) as prepared,
    ):
        plan = prepared.plan
        if output_format == "text":
            console.print_lines(render_plan(plan))
        console.print_error(*plan.failures)
        session.begin_writing()
        result = prepared.execute_plan(yes=yes)

    if output_format == "text":
        console.print_lines(render_result(result))
    elif output_format == "json":
        console.print_json(result.to_json())
    else:
        console.write_stdout(
            f"{render_result_markdown(result, RESULT_MAX_BYTES)}\n"
            f"{render_plan_markdown(plan, COMMENT_MAX_BYTES - RESULT_MAX_BYTES).text}"
        )
    if output_format != "text" and console.is_stdout_closed:
        console.print_diagnostic(format_result_summary(result))
    was_interrupted = session.runtime.stop_event.is_set() and not result.ok
    return ExitCode.FAILED if was_interrupted else result.exit_code
