"""fbr review"""

import sys
from typing import Annotated

import typer

from reconciler import ExitCode, RunSelectorOptions, UsageError
from reconciler.cli.run_selectors import with_run_selector
from reconciler.cli.session import Session, with_session
from reconciler.render.common.lines import Line
lazy from reconciler.tui.app import ReviewApp
lazy from reconciler.tui.messages import format_summary


@with_session
@with_run_selector
def review_traces(
    session: Session,
    selection: RunSelectorOptions,
    blind: Annotated[
        bool, typer.Option("--blind", help="Start with other reviewers' verdicts hidden.")
    ] = False,
    partial: Annotated[
        bool, typer.Option("--partial", help="Reopen the runs on which you left a criterion empty.")
    ] = False,
) -> ExitCode:
    if not _has_terminal():
        raise UsageError("`review` needs a terminal: without one, use `fbr traces` and then `fbr add`")
    with session.open_project() as project:
        review = project.start_review(partial=partial, **selection)
        if not review.trace_count:
            message = f"No trace is left for {review.reviewer} to review."
            session.console.print_lines(
                [Line("No item is disputed." if selection.get("disputed") else message)]
            )
            return session.print_diagnostics(review.notices, review.failures)
        app = ReviewApp(review, blind=blind)
        session.console.clear_progress()
        session.console.shows_progress = False
        app.run()
        session.runtime.stop_event.set()  # Cancels the prefetching of traces.

    session.console.print_lines([Line(text) for text in format_summary(review, subject=review.reviewer)])
    exit_code = session.print_diagnostics(review.notices, review.failures)
    return ExitCode.FAILED if app.return_code else exit_code


def _has_terminal() -> bool:
    return all(stream and stream.isatty() for stream in (sys.stdin, sys.stdout, sys.stderr))
