"""Finds, reads and validates queue files."""

import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from functools import partial
from typing import Any

from reconciler.model.addresses import Address, normalize_guid
from reconciler.model.config import PROJECT_FILE, Config
from reconciler.model.entries import SourceLocation
from reconciler.model.errors import InvalidFiles, Problem, UsageError
from reconciler.model.queues import Population, Queue, QueuedRun
from reconciler.model.times import parse_time
from reconciler.workspace.paths import QUEUE_DIRECTORY, is_inside_project, is_queue_file, is_within, read_file
from reconciler.workspace.schema import ValidationError, format_suggestion, load_schema
from reconciler.workspace.yaml.parser import MAX_PROBLEMS, KeyPath, locate_key_path, parse_yaml
from reconciler.workspace.yaml.scalars import PlainScalar

# Windows reserves the device names, with any extension.
_NAME_PATTERN = re.compile(r"(?!(?i:con|prn|aux|nul|com\d|lpt\d)(\.|$))[^\W_][\w.-]{0,59}")
_NAME_RULE = (
    "1 to 60 letters, digits, `.`, `-` or `_`, starting with a letter or digit, and not a device name"
)
_INTEGER_FIELDS = {"queue_format", "size", "sample", "seed", "limit"}


def get_queue_file(name: str) -> str:
    """Return the file of the queue `name`, relative to the project. Raise UsageError if `name` is invalid."""
    if not _NAME_PATTERN.fullmatch(name):
        raise UsageError(f"a queue's name must be {_NAME_RULE}, not `{name[:100]}`")
    return f"{QUEUE_DIRECTORY}/{name}.yaml"


def list_queue_names(config: Config) -> list[str]:
    """Return the sorted names of the project's queues, without parsing their files."""
    files = {
        path.stem: f"{QUEUE_DIRECTORY}/{path.name}" for path in config.root.glob(f"{QUEUE_DIRECTORY}/*.yaml")
    }
    return sorted(
        name
        for name, file in files.items()
        if not name.startswith(".") and is_queue_file(file, partial(read_file, config.root, file))
    )


def list_foreign_files(config: Config) -> list[str]:
    """Return the YAML files in queues/ that are neither queues nor under a target's path."""
    queue_names = list_queue_names(config)
    paths = config.root.glob(f"{QUEUE_DIRECTORY}/[!.]*.yaml")
    files = sorted(f"{QUEUE_DIRECTORY}/{path.name}" for path in paths if path.stem not in queue_names)
    return [file for file in files if not any(is_within(file, target.path) for target in config.targets)]


def read_queues(config: Config) -> list[Queue]:
    """Return all queues, or raise InvalidFiles with the problems of all of them."""
    queues: list[Queue] = []
    problems: list[Problem] = []
    for name in list_queue_names(config):
        try:
            queues.append(read_queue(config, name))
        except InvalidFiles as error:
            problems += error.problems
        except UsageError as error:
            problems.append(Problem(SourceLocation(f"{QUEUE_DIRECTORY}/{name}.yaml"), str(error)))
    if problems:
        raise InvalidFiles(problems)
    return queues


def read_queue(config: Config, name: str) -> Queue:
    """Return the queue `name`. Raise UsageError if it does not exist, or InvalidFiles if it is invalid."""
    file = get_queue_file(name)
    if not (config.root / file).exists():
        hint = format_suggestion(name, list_queue_names(config)) or ": create it with `fbr queue create`"
        raise UsageError(f"there is no queue `{name}` ({file}){hint}")
    if not is_inside_project(config.root, config.root / file):
        raise InvalidFiles([Problem(SourceLocation(file), "this symbolic link points out of the project")])
    return parse_queue(config, name, read_file(config.root, file))


def parse_queue(config: Config, name: str, data: bytes) -> Queue:
    file = get_queue_file(name)
    documents, problems = parse_yaml(file, data)
    if not problems and len(documents) != 1:
        problems.append(Problem(SourceLocation(file), "a queue file must contain exactly one YAML document"))
    if problems:
        raise InvalidFiles(problems)
    fields, schema = _convert_node(documents[0], path=()), load_schema("queue")
    if not schema.is_valid(fields):
        raise _locate_errors(file, data, schema.list_errors(fields))
    queue = Queue(
        name=name,
        file=file,
        targets=tuple(fields["targets"]),
        selection=fields.get("selection", {}),
        population=_parse_population(fields["population"]) if "population" in fields else None,
        runs=[_parse_run(run_fields, default_target=fields["targets"][0]) for run_fields in fields["runs"]],
    )
    if errors := [*_find_target_errors(config, fields), *_find_time_errors(fields), *_find_duplicates(queue)]:
        raise _locate_errors(file, data, errors)
    return queue


def _convert_node(node: Any, *, path: KeyPath) -> Any:
    """Convert a YAML node to JSON values. IDs and names stay strings, even if they look like numbers."""
    if isinstance(node, dict):
        return {str(key): _convert_node(value, path=(*path, key)) for key, value in node.items()}
    if isinstance(node, list):
        return [_convert_node(item, path=(*path, 0)) for item in node]
    is_option = len(path) == 2 and path[0] == "selection"
    if isinstance(node, PlainScalar) and 0 < len(path) <= 2:
        with suppress(ValueError):
            value = node.resolve_value()
            if path[-1] in _INTEGER_FIELDS or (is_option and isinstance(value, bool)):
                return value
    return str(node).strip() if path[:1] == ("runs",) else str(node)


def _parse_population(fields: Mapping[str, Any]) -> Population:
    return Population(
        size=int(fields["size"]),
        after=parse_time(fields.get("after")),
        before=parse_time(fields.get("before")),
    )


def _parse_run(fields: Mapping[str, Any], *, default_target: str) -> QueuedRun:
    return QueuedRun(
        target=fields.get("target", default_target),
        address=Address.from_dict(fields),
        time=parse_time(fields.get("time")),
        reviewers=tuple(fields.get("reviewers", ())),
        jobs=frozenset(map(normalize_guid, fields.get("jobs", ()))),
        events=frozenset(fields.get("events", ())),
    )


def _find_target_errors(config: Config, fields: Mapping[str, Any]) -> Iterator[ValidationError]:
    known_names = [target.name for target in config.targets]
    for index, name in enumerate(fields["targets"]):
        if name not in known_names:
            hint = format_suggestion(name, known_names) or ": correct the name, or delete this queue"
            yield ValidationError(("targets", index), f"{PROJECT_FILE} has no target `{name}`{hint}")
    default_target = fields["targets"][0] if len(fields["targets"]) == 1 else None
    for index, run_fields in enumerate(fields["runs"]):
        if run_fields.get("target", default_target) not in fields["targets"]:
            message = f"`target` must be one of `targets`: {', '.join(fields['targets'])}"
            yield ValidationError(("runs", index, "target"), message)


def _find_time_errors(fields: Mapping[str, Any]) -> Iterator[ValidationError]:
    texts: dict[KeyPath, str | None] = {
        ("population", name): fields.get("population", {}).get(name) for name in ("after", "before")
    }
    texts |= {("runs", index, "time"): run.get("time") for index, run in enumerate(fields["runs"])}
    for path, text in texts.items():
        if text is not None and parse_time(text) is None:
            yield ValidationError(path, f"`{path[-1]}` must be a time in ISO 8601, not `{text[:80]}`")


def _find_duplicates(queue: Queue) -> Iterator[ValidationError]:
    first_indexes: dict[tuple[str, Address], int] = {}
    for index, run in enumerate(queue.runs):
        if first_indexes.setdefault((run.target, run.address), index) != index:
            yield ValidationError(("runs", index), f"{run.address} is listed twice: merge the `reviewers`")


def _locate_errors(file: str, data: bytes, errors: list[ValidationError]) -> InvalidFiles:
    (document,), _ = parse_yaml(file, data, precise=True)
    return InvalidFiles(
        Problem(SourceLocation(file, *locate_key_path(document, error.path, key=error.at_key)), error.message)
        for error in errors[:MAX_PROBLEMS]
    )
