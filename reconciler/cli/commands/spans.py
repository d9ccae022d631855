"""fbr spans"""

from itertools import islice
from typing import Annotated

import typer

from reconciler import (
    ExitCode,
)
from reconciler.cli.options import (
    DetailedOption,
    TextOrJsonOption,
    create_string_option,
)
from reconciler.cli.scopes import with_scope
from reconciler.cli.session import Session, with_session
from reconciler.render.common.lines import BLANK_LINE
from reconciler.render.traces.spans import render_span_tree


@with_session
@with_scope
def show_spans(
    session: Session,
    scope: dict[str, str],
    trace: Annotated[
        str | None,
        typer.Argument(metavar="[TRACE_ID]", help="A trace's ID or URL, or the ID of a session of events."),
    ] = None,
    job_key: Annotated[
        str | None, create_string_option("--job-key", "KEY", "A job, instead of a trace.")
    ] = None,
    detailed: DetailedOption = False,
    output_format: TextOrJsonOption = "text",
) -> ExitCode:
    with session.open_project() as project:
        include_payloads = detailed or output_format == "json"
        views = project.get_spans(trace, job=job_key, scope=scope, include_payloads=include_payloads)
    lines = (line for view in views for line in (BLANK_LINE, *render_span_tree(view, detailed=detailed)))
    session.console.print_result(views, output_format, islice(lines, 1, None))
    return session.print_diagnostics(views.notices, views.failures)
