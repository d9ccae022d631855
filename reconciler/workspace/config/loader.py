"""Reads fbr.yaml."""

import os
import posixpath
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from reconciler.model.config import PROJECT_FILE, Config, Target
from reconciler.model.entries import SourceLocation
from reconciler.model.errors import InvalidFiles, Problem, ProjectNotFoundError, UsageError
from reconciler.model.renames import Renames
from reconciler.workspace.config.rubric import convert_rubric_node, parse_rubric, validate_rubric
from reconciler.workspace.paths import is_inside_project, read_file
from reconciler.workspace.schema import ValidationError, format_suggestion, load_schema
from reconciler.workspace.transaction import recover_transaction
from reconciler.workspace.yaml.parser import YamlMapping, YamlSequence, locate_key_path, parse_yaml

_COMMON_SETTINGS = ("backend", "path", "url", "missing_traces", "archive")
_FILE_START = SourceLocation(PROJECT_FILE)


def select_targets(config: Config, names: Sequence[str]) -> list[Target]:
    """Return the targets in `names`, or all targets if `names` is empty."""
    known_names = [target.name for target in config.targets]
    for name in names:
        if name not in known_names:
            hint = format_suggestion(name, known_names) or f"; it has: {', '.join(known_names)}"
            raise UsageError(f"{PROJECT_FILE} has no target `{name}`{hint}")
    return [target for target in config.targets if not names or target.name in names]


def find_root(start: Path) -> Path:
    """Return the nearest directory that contains fbr.yaml: `start` or an ancestor."""
    if not start.is_dir():
        raise UsageError(f"{start} is not a directory")
    start = start.resolve()
    for root in (start, *start.parents):
        if os.path.lexists(root / PROJECT_FILE):
            return root
        if (root / "fbr.yml").exists():
            raise UsageError(f"the project file must be named {PROJECT_FILE}: rename {root / 'fbr.yml'}")
    raise ProjectNotFoundError(
        f"there is no {PROJECT_FILE} in {start} or above it: start a project with `fbr init`"
    )


def find_config(start: Path) -> Config:
    return load_config(find_root(start))


def load_config(root: Path) -> Config:
    """Read the fbr.yaml in the resolved directory `root`. No parent directory is searched."""
    if not os.path.lexists(root / PROJECT_FILE):
        raise ProjectNotFoundError(f"there is no {PROJECT_FILE} in {root}")
    if not is_inside_project(root, root / PROJECT_FILE):
        raise InvalidFiles([Problem(_FILE_START, "this symbolic link points out of the project")])
    recover_transaction(root)  # every operation starts here, so none reads a partly written project
    return read_config(root, read_file(root, PROJECT_FILE))


def read_config(root: Path, data: bytes) -> Config:
    documents, problems = parse_yaml(PROJECT_FILE, data, precise=True)
    documents = [document for document in documents if document != ""]
    if not problems and len(documents) != 1:
        problems.append(Problem(_FILE_START, "this file must be one document with `owner` and `targets`"))
    if len(documents) != 1:
        raise InvalidFiles(problems)
    errors: list[ValidationError] = []
    fields, config_schema = _convert_node(documents[0]), load_schema("fbr")
    if isinstance(fields, dict) and "rubric" in fields:
        fields["rubric"] = convert_rubric_node(documents[0]["rubric"], errors)
    if not config_schema.is_valid(fields):
        errors += config_schema.list_errors(fields)
    if not errors:
        errors += validate_rubric(parse_rubric(fields.get("rubric")))
    for error in errors:
        line, column = locate_key_path(documents[0], error.path, key=error.at_key)
        problems.append(Problem(SourceLocation(PROJECT_FILE, line, column), error.message))
    if problems:
        raise InvalidFiles(problems)
    return Config(
        root=root,
        owner=fields["owner"],
        previous_owners=frozenset(fields.get("previous_owners", ())),
        targets=tuple(
            _parse_target(name, settings, documents[0]) for name, settings in fields["targets"].items()
        ),
        rubric=parse_rubric(fields.get("rubric")),
        renames=Renames(**fields.get("renamed", {})),
        keep_tags=tuple(fields.get("keep_tags", ())),
    )


def _parse_target(name: str, fields: Mapping[str, str], document: Any) -> Target:
    line, column = locate_key_path(document, ("targets", name, "path"), key=True)
    return Target(
        name=name,
        backend=fields["backend"],
        path=_normalize_path(fields.get("path", "feedback")),
        url=fields.get("url"),
        missing_traces=fields.get("missing_traces"),
        settings={setting: value for setting, value in fields.items() if setting not in _COMMON_SETTINGS},
        configured_archive=_normalize_path(fields["archive"]) if "archive" in fields else None,
        source=SourceLocation(PROJECT_FILE, line, column),
    )


def _normalize_path(text: str) -> str:
    return posixpath.normpath(text.replace("\\", "/"))


def _convert_node(value: Any, depth: int = 0) -> Any:
    """Convert a YAML node, keeping scalars as strings. No valid setting has a `depth` above 3."""
    if type(value) is YamlMapping:
        return {key: _convert_node(item, depth + 1) for key, item in value.items()} if depth < 3 else {}
    if type(value) is YamlSequence:
        return [_convert_node(item, depth + 1) for item in value] if depth < 3 else []
    return value.strip()
