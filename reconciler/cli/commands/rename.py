"""fbr rename"""

from typing import Annotated, Literal

import typer

from reconciler.cli.options import TextOrJsonOption
from reconciler.cli.session import Session, with_session
from reconciler.render.revisions import render_rename_result


@with_session
def rename_value(
    session: Session,
    kind: Annotated[
        Literal["category", "criterion", "reviewer"],
        typer.Argument(metavar="KIND", help="What to rename."),
    ],
    old: Annotated[str, typer.Argument(metavar="OLD", help="Its current name.")],
    new: Annotated[
        str, typer.Argument(metavar="NEW", help="Its new name. If that exists, the two are merged.")
    ],
    output_format: TextOrJsonOption = "text",
) -> None:
    project = session.open_project()
    methods = {
        "category": project.rename_category,
        "criterion": project.rename_criterion,
        "reviewer": project.rename_reviewer,
    }
    result = methods[kind](old, new)
    session.console.print_result(result, output_format, render_rename_result(result))
