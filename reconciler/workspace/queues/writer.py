"""Serializes a queue, and writes its file."""

from typing import Any

from reconciler.model.config import Config
from reconciler.model.errors import UsageError
from reconciler.model.queues import Queue, QueuedRun
from reconciler.model.times import format_time
from reconciler.workspace.atomic_write import read_optional_file, replace_if_unmodified
from reconciler.workspace.paths import QUEUE_DIRECTORY, is_inside_project
from reconciler.workspace.queues.reader import list_queue_names, parse_queue
from reconciler.workspace.yaml.serializer import dump_yaml

_HEADER = "# Written by `fbr queue create`. Progress is derived from the entries: see `fbr queue status`.\n"


def serialize_queue(queue: Queue) -> bytes:
    """Return the file of `queue`, with one line for each run."""
    fields: dict[str, Any] = {"queue_format": 1, "targets": list(queue.targets), "selection": queue.selection}
    if population := queue.population:
        bounds = {"after": format_time(population.after), "before": format_time(population.before)}
        fields["population"] = _omit_empty_fields({"size": population.size, **bounds})
    lines = [dump_yaml(fields), "runs:"]
    for run in queue.runs:
        lines.append(f"  - {dump_yaml(_encode_run(run, with_target=len(queue.targets) > 1), inline=True)}")
    return (_HEADER + "\n".join(lines) + "\n").encode()


def write_queue(config: Config, queue: Queue) -> bool:
    """Write a new queue, and return True. Return False if an equal one exists; never replace another."""
    path = config.root / queue.file
    if not is_inside_project(config.root, path):
        raise UsageError(f"a symbolic link in {queue.file} points out of the project: remove it")
    for name in list_queue_names(config):
        if name != queue.name and name.casefold() == queue.name.casefold():
            raise UsageError(f"{QUEUE_DIRECTORY}/{name}.yaml differs only in case: choose another name")
    data = serialize_queue(queue)
    stored_queue = parse_queue(config, queue.name, data)
    existing_data = read_optional_file(path)
    if existing_data is None:
        replace_if_unmodified(path, data, expected_content=None)
    elif parse_queue(config, queue.name, existing_data) != stored_queue:
        raise UsageError(
            f"refusing to overwrite {queue.file}, which has another selection, other runs or other "
            "reviewers: choose another name, or delete the file"
        )
    return existing_data is None


def _encode_run(run: QueuedRun, *, with_target: bool) -> dict[str, Any]:
    return _omit_empty_fields(
        {
            "target": run.target if with_target else None,
            **run.address.to_json(),
            "time": format_time(run.time),
            "reviewers": list(run.reviewers),
            "jobs": sorted(run.jobs),
            "events": sorted(run.events),
        }
    )


def _omit_empty_fields(fields: dict[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in fields.items() if value}
