"""fbr stats"""

from typing import Annotated

import typer

from reconciler import ExitCode, Grouping, ItemSelectorOptions
from reconciler.cli.item_selectors import with_item_selector
from reconciler.cli.options import PlanFormatOption, create_string_option
from reconciler.cli.session import Session, with_session
from reconciler.render.analytics.statistics import build_statistics_tables
from reconciler.render.common.lines import Style
from reconciler.render.common.tables import render_markdown_tables, render_text_tables


@with_session
@with_item_selector
def show_statistics(
    session: Session,
    selection: ItemSelectorOptions,
    by: Annotated[
        str, create_string_option("--by", "FIELD", f"Group by {Grouping.CHOICES} (name by default).")
    ] = "name",
    baseline: Annotated[
        str | None,
        create_string_option("--baseline", "GROUP", "Compare each version, week or tag with this one."),
    ] = None,
    fail_on_regression: Annotated[
        bool, typer.Option("--fail-on-regression", help="Exit with 3 if a group is worse than the baseline.")
    ] = False,
    against: Annotated[
        str | None,
        create_string_option(
            "--against", "NAME", "Estimate the pass rate of --queue's population with this judge."
        ),
    ] = None,
    source: Annotated[
        str | None,
        create_string_option(
            "--source", "SOURCE", "Count the service's records: human (end users), judge or code."
        ),
    ] = None,
    output_format: PlanFormatOption = "text",
) -> ExitCode:
    with session.open_project() as project:
        statistics = project.stats(
            by=by,
            source=source,
            baseline=baseline,
            fail_on_regression=fail_on_regression,
            against=against,
            **selection,
        )
    if output_format == "json":
        session.console.print_json(statistics.to_json())
    elif output_format == "markdown":
        session.console.write_stdout(render_markdown_tables(build_statistics_tables(statistics)))
    else:
        session.console.print_lines(render_text_tables(build_statistics_tables(statistics)))
    session.console.print_diagnostic(*statistics.notices)
    session.console.print_diagnostic(*statistics.shortfalls, style=Style.DANGER)
    return ExitCode.BELOW_MINIMUM if statistics.shortfalls else ExitCode.DONE
