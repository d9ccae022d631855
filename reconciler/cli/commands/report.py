"""fbr report"""

from pathlib import Path
from typing import Annotated

import typer

from reconciler import FilterOptions, is_redirected_stdout
from reconciler.cli.filters import with_filters
from reconciler.cli.options import TextOrJsonOption
from reconciler.cli.session import Session, with_session
from reconciler.render.common.lines import Line, format_count

_DEFAULT_OUTPUT = Path("report.html")


@with_session
@with_filters
def write_report(
    session: Session,
    filters: FilterOptions,
    output: Annotated[
        Path, typer.Option("-o", "--output", metavar="FILE", help="The HTML file to write.")
    ] = _DEFAULT_OUTPUT,
    context: Annotated[
        bool, typer.Option("--context", help="Include the conversations under review. They may be private.")
    ] = False,
    output_format: TextOrJsonOption = "text",
) -> None:
    with session.open_project() as project:
        report = project.build_report(output, context=context, **filters)
    if not is_redirected_stdout(output):
        counts = [format_count(report.record_count, "record")]
        if report.recordless_count:
            counts.append(f"{format_count(report.recordless_count, 'entry', 'entries')} with no record")
        if report.archived_count:
            counts.append(format_count(report.archived_count, "archived entry", "archived entries"))
        summary = " and ".join(filter(None, [", ".join(counts[:-1]), counts[-1]]))
        session.console.print_result(report, output_format, [Line(f"Wrote {summary} to {output}.")])
    session.console.print_diagnostic(*report.notices)
