"""Records which runs of a queue have expired, as one file for each run in `queues/NAME.expired/`.

A file's name and content depend only on the run, so branches that add the same one merge without a conflict.
"""

import hashlib
from collections.abc import Iterable
from pathlib import Path

from reconciler.model.config import Config
from reconciler.model.errors import FbrError
from reconciler.model.queues import Queue, QueuedRun
from reconciler.workspace.atomic_write import replace_file
from reconciler.workspace.paths import is_inside_project


def read_expired_runs(config: Config, queue: Queue) -> set[QueuedRun]:
    marker_names = {path.name for path in _get_marker_directory(config, queue).glob("*")}
    return {run for run in queue.runs if _get_marker_name(run) in marker_names} if marker_names else set()


def update_expiry_markers(
    config: Config, queue: Queue, *, expired_runs: Iterable[QueuedRun], found_runs: Iterable[QueuedRun]
) -> bool:
    """Add a marker for each of `expired_runs`, and remove those of `found_runs`. Return True on a change."""
    directory, marked_runs = _get_marker_directory(config, queue), read_expired_runs(config, queue)
    if not is_inside_project(config.root, directory):
        raise FbrError(f"a symbolic link in {directory} points out of the project: remove it")
    unmarked_runs, restored_runs = set(expired_runs) - marked_runs, marked_runs.intersection(found_runs)
    for run in restored_runs:
        (directory / _get_marker_name(run)).unlink(missing_ok=True)
    for run in unmarked_runs:
        replace_file(directory / _get_marker_name(run), _encode_marker(run))
    return bool(unmarked_runs or restored_runs)


def _get_marker_directory(config: Config, queue: Queue) -> Path:
    return (config.root / queue.file).with_suffix(".expired")


def _encode_marker(run: QueuedRun) -> bytes:
    return f"target {run.target} {run.address}\n".encode(errors="backslashreplace")


def _get_marker_name(run: QueuedRun) -> str:
    return hashlib.sha256(_encode_marker(run)).hexdigest()[:20]
