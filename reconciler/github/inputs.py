"""Parses the Action's inputs from `INPUT_*` environment variables."""

import re
from dataclasses import dataclass
from pathlib import Path

from reconciler import FbrError, Runtime, UsageError, get_backend_specs, open_project
lazy from reconciler import Grouping


@dataclass(frozen=True, kw_only=True)
class Inputs:
    """The validated inputs of action.yml."""

    command: str
    directory: Path
    targets: list[str]
    confirm: str
    digest: str | None
    max_deletes: int | None
    comment: bool
    comment_if_empty: bool  # comment even if the plan is empty
    context: bool
    stats: list[str]  # the groupings of the statistics in the job summary
    queues: list[str]  # the names of the queues in the job summary; `*` is all of them
    token: str


def read_inputs(runtime: Runtime) -> Inputs:
    def read_string(name: str) -> str:
        return runtime.get_setting(f"INPUT_{name.upper().replace('-', '_')}")

    def read_choice(name: str, *choices: str) -> str:
        """Return the input `name`, which must be in `choices` and defaults to the first."""
        value = read_string(name).lower() or choices[0]
        if value not in choices:
            raise UsageError(f"the input `{name}` must be one of {', '.join(choices)}, not `{value}`")
        return value

    def read_list(name: str) -> list[str]:
        parts = (part.strip() for part in re.split(r"[,\n]", read_string(name)))
        return list(dict.fromkeys(filter(None, parts)))

    max_deletes = read_string("max-deletes")
    if not re.fullmatch(r"[0-9]{0,9}", max_deletes):
        raise UsageError(f"the input `max-deletes` must be a non-negative integer, not `{max_deletes}`")
    comment = read_choice("comment", "true", "changes", "false")
    return Inputs(
        command=read_choice("command", "plan", "validate", "apply", "drift"),
        directory=Path(runtime.get_setting("GITHUB_WORKSPACE"), read_string("directory")),
        targets=sorted(read_list("target")),
        confirm=read_choice("confirm", "never", "reviewed", "always"),
        digest=read_string("digest") or None,
        max_deletes=int(max_deletes) if max_deletes else None,
        comment=comment != "false",
        comment_if_empty=comment == "true",
        context=read_choice("context", "false", "true") == "true",
        stats=[_parse_grouping(text) for text in read_list("stats")],
        queues=read_list("queues"),
        token=read_string("github-token"),
    )


def _parse_grouping(text: str) -> str:
    try:
        return str(Grouping.from_string(text))
    except UsageError as error:
        raise UsageError(f"the input `stats`: {error}") from None


def list_required_extras(runtime: Runtime) -> set[str]:
    """Return the package extras that this step's targets need for authentication."""
    try:
        inputs = read_inputs(runtime)
        targets = open_project(
            inputs.directory, targets=inputs.targets, runtime=runtime, search_parents=False
        ).targets
    except FbrError:  # the step itself reports it, with annotations
        return set()
    if inputs.command == "validate":
        return set()
    extras = [get_backend_specs()[target.backend].extra for target in targets]
    return {extra.name for extra in extras if extra and not runtime.get_setting(extra.token_variable)}
