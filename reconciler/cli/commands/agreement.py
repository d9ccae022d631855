"""fbr agreement"""

from typing import Annotated

import typer

from reconciler import ExitCode, ItemSelectorOptions
from reconciler.cli.item_selectors import with_item_selector
from reconciler.cli.options import PlanFormatOption, create_string_option
from reconciler.cli.session import Session, with_session
from reconciler.render.analytics.agreement import build_disagreement_tables, build_metric_tables
from reconciler.render.common.lines import Style
from reconciler.render.common.tables import render_markdown_tables, render_text_tables


@with_session
@with_item_selector
def show_agreement(
    session: Session,
    selection: ItemSelectorOptions,
    against: Annotated[
        str | None,
        create_string_option("--against", "NAME", "Compare the reviewers with the judge of this name."),
    ] = None,
    min_kappa: Annotated[
        float | None, typer.Option(metavar="X", help="Exit with 3 if the kappa of a pair is below X.")
    ] = None,
    min_items: Annotated[
        int | None,
        typer.Option(
            min=1, metavar="N", help="With --min-kappa: fail on fewer than N items (10 by default)."
        ),
    ] = None,
    max_missing: Annotated[
        float | None,
        typer.Option(
            metavar="SHARE",
            help="With --min-kappa: fail if the judge lacks over this share (0.2 by default).",
        ),
    ] = None,
    output_format: PlanFormatOption = "text",
) -> ExitCode:
    with session.open_project() as project:
        agreement = project.agreement(
            against=against, min_kappa=min_kappa, min_items=min_items, max_missing=max_missing, **selection
        )
    if output_format == "json":
        session.console.print_json(agreement.to_json())
    elif output_format == "markdown":
        session.console.write_stdout(
            render_markdown_tables([*build_metric_tables(agreement), *build_disagreement_tables(agreement)])
        )
    else:  # The metrics come last, so that they do not scroll off the screen.
        session.console.print_lines(
            render_text_tables([*build_disagreement_tables(agreement), *build_metric_tables(agreement)])
        )
    session.console.print_diagnostic(*agreement.notes)
    session.console.print_diagnostic(*agreement.shortfalls, style=Style.DANGER)
    return ExitCode.BELOW_MINIMUM if agreement.shortfalls else ExitCode.DONE
