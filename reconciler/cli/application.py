"""The list of commands. A command's module is imported only when it runs, so that `--help` stays fast."""

import keyword
from importlib import import_module
from typing import Annotated, Any

import typer

from reconciler import __version__
from reconciler.cli.parameters import FastStartCommand, FastStartGroup
from reconciler.cli.session import Session, with_session

# In workflow order.
_GROUPS = {
    "Start": {"init": "Create a project, or add workflows and editor schemas to it."},
    "Find and read": {
        "traces": "List runs, or write them to a spreadsheet for review.",
        "spans": "Show a trace's spans and the feedback on each.",
        "list": "List the records that the service stores.",
        "show": "Show one record in full, with its owner and its entry.",
    },
    "Judge": {
        "queue": "Split runs among reviewers, and show their progress.",
        "review": "Review runs one at a time, in the terminal.",
        "add": "Add one entry, or many from a spreadsheet, offline.",
        "import": "Create entries from the service's unmanaged records.",
        "pull": "Bring edits made in the service into the entries.",
    },
    "Revise": {
        "edit": "Change or clear fields of one entry, or of many, offline.",
        "remove": "Remove entries from the files, offline.",
        "rename": "Rename a category, a criterion or a reviewer in all files, offline.",
    },
    "Check and apply": {
        "validate": "Check the files, offline and with no credentials.",
        "plan": "Show what apply would change.",
        "apply": "Make the service match the files.",
    },
    "Use the verdicts": {
        "stats": "Show statistics: what fails most, and how versions compare.",
        "agreement": "Measure agreement among reviewers, or with a judge.",
        "export": "Write the reviewed traces as an evaluation set.",
        "report": "Write an HTML report with statistics and all records.",
    },
}
_HIDDEN = {"action": "Run one step of the GitHub Action."}
_FUNCTION_NAMES = {
    "init": "initialize_project",
    "traces": "list_traces",
    "spans": "show_spans",
    "list": "list_records",
    "show": "show_record",
    "queue": "queue_app",
    "review": "review_traces",
    "add": "add_entries",
    "import": "import_records",
    "pull": "pull_edits",
    "edit": "edit_entries",
    "remove": "remove_entries",
    "rename": "rename_value",
    "validate": "validate_files",
    "plan": "show_plan",
    "apply": "apply_plan",
    "stats": "show_statistics",
    "agreement": "show_agreement",
    "export": "export_rows",
    "report": "write_report",
    "action": "run_action_step",
}
COMMANDS = {name: summary for group in (*_GROUPS.values(), _HIDDEN) for name, summary in group.items()}


def load_command(name: str) -> Any:
    """Import the command `name`, a function or a group of subcommands, from its module in `commands/`."""
    module = import_module(f"{__package__}.commands.{name}{'_' if keyword.iskeyword(name) else ''}")
    command = getattr(module, _FUNCTION_NAMES[name])
    if isinstance(command, typer.Typer):
        command.info.name, command.info.help = name, COMMANDS[name]
        command.info.cls = FastStartGroup
        command_app = command
    else:
        command_app = typer.Typer(add_completion=False, rich_markup_mode=None)
        command_app.command(name, help=COMMANDS[name], hidden=name in _HIDDEN)(command)
    for command_info in command_app.registered_commands:
        command_info.cls = FastStartCommand
    return typer.main.get_command(command_app)


class _LazyCommandGroup(FastStartGroup):
    """Lists the commands without importing them, and imports only the invoked one."""

    def resolve_command(self, ctx: Any, args: list[str]) -> tuple[str | None, Any, list[str]]:
        name, _, arguments = super().resolve_command(ctx, args)
        return name, name and load_command(name), arguments

    def format_commands(self, ctx: Any, formatter: Any) -> None:
        width = max(map(len, COMMANDS))
        for group, commands in _GROUPS.items():
            with formatter.section(group):
                formatter.write_dl([(name.ljust(width), summary) for name, summary in commands.items()])


app = typer.Typer(
    name="fbr",
    cls=_LazyCommandGroup,
    no_args_is_help=True,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,  # they would print local variables, credentials among them
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
    epilog="Exit codes: 0 done; 1 failed, blocked or refused; 2 bad usage or files; 3 changes remain.",
)
for _name, _summary in COMMANDS.items():
    app.command(_name, help=_summary, hidden=_name in _HIDDEN)(lambda: None)


def _show_version(is_requested: bool) -> None:
    if is_requested:
        typer.echo(f"fbr {__version__}")
        raise typer.Exit


@app.callback()
@with_session
def _run_root(
    session: Session,
    version: Annotated[
        bool, typer.Option("--version", callback=_show_version, is_eager=True, help="Show the version.")
    ] = False,
) -> None:
    """Keep the feedback on LLM traces in git: write it in YAML, see the plan, apply it."""
