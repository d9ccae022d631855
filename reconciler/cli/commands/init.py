"""fbr init"""

from collections import defaultdict
from enum import StrEnum
from typing import Annotated, Any

import typer

from reconciler import DEFAULT_BACKEND, get_backend_specs, init_project
from reconciler.cli.options import TextOrJsonOption, create_options_parser, create_string_option, with_options
from reconciler.cli.session import Session, with_session
from reconciler.render.common.lines import Line

_BackendName = StrEnum("_BackendName", list(get_backend_specs()))  # type: ignore[misc]  # dynamic members


def _build_setting_options() -> dict[str, Any]:
    """Return an option for each back end setting. Settings with the same name share one option."""
    help_texts = defaultdict(list)
    metavars = {}
    for name, spec in get_backend_specs().items():
        for setting in spec.settings:
            help_texts[setting.name].append(f"{name}: {setting.help}.")
            metavars[setting.name] = setting.metavar
    return {
        name: create_string_option(f"--{name}", metavars[name], " ".join(help_texts[name]))
        for name in help_texts
    }


@with_session
@with_options("settings", create_options_parser(_build_setting_options()))
def initialize_project(
    session: Session,
    settings: dict[str, str],
    backend: Annotated[
        _BackendName, typer.Option(help="The back end that stores the records.")
    ] = _BackendName[DEFAULT_BACKEND],
    owner: Annotated[
        str | None,
        create_string_option(
            "--owner",
            "NAME",
            "Marks this project's records. Default: the directory's name with a random suffix.",
        ),
    ] = None,
    url: Annotated[
        str | None, create_string_option("--url", "URL", "Stop if the credentials are for another URL.")
    ] = None,
    workflows: Annotated[bool, typer.Option("--workflows", help="Also write the GitHub workflows.")] = False,
    schemas: Annotated[
        bool, typer.Option("--schemas", help="Regenerate the editor schemas from the rubric.")
    ] = False,
    action: Annotated[
        str | None,
        create_string_option(
            "--action", "OWNER/REPO@REF", "With --workflows: the repository and ref of the Action."
        ),
    ] = None,
    enterprise_server: Annotated[
        bool,
        typer.Option(
            "--enterprise-server", help="With --workflows: write them for GitHub Enterprise Server."
        ),
    ] = False,
    output_format: TextOrJsonOption = "text",
) -> None:
    result = init_project(
        session.directory,
        backend=backend.value,
        owner=owner,
        url=url,
        settings=settings,
        workflows=workflows,
        schemas=schemas,
        action=action,
        enterprise_server=enterprise_server,
        env=session.runtime.env,
    )
    lines = (Line(f"{'Wrote' if is_written else 'Kept'} {path}") for path, is_written in result.files.items())
    session.console.print_result(result, output_format, lines)
    session.console.print_diagnostic(*result.notices)
