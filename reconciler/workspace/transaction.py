"""Changes several files atomically, even if the process is killed.

A write-ahead log with the old and the new content of every file is flushed before the first file changes,
and removed after the last. A process that finds the log recovers the files before it reads them.
"""

import json
import os
from collections.abc import Sequence
from contextlib import AbstractContextManager, suppress
from functools import partial
from itertools import batched
from pathlib import Path
from typing import NamedTuple
lazy import logging

lazy import filelock

from reconciler.model.errors import FbrError
from reconciler.runtime.threads import map_concurrently
from reconciler.workspace.atomic_write import (
    TEMP_FILE_NAME,
    read_optional_file,
    remove_if_unmodified,
    replace_file,
    replace_if_unmodified,
)
from reconciler.workspace.paths import STATE_DIRECTORY, is_inside_project
from reconciler.workspace.yaml.parser import MAX_FILE_BYTES
lazy from reconciler.workspace.git.client import Git, GitError
lazy from reconciler.workspace.git.working_copy import format_name_list

# Its first line is JSON. One byte follows for each write that has completed.
_LOG_NAME = f"{STATE_DIRECTORY}/transaction.log"
_BYTES_CODEC = "latin-1"  # maps each byte to one character
_WRITE_CONCURRENCY = 32  # A file system flushes concurrent writes together.

_active_roots: set[Path] = set()


class FileChange(NamedTuple):
    """The content of the file `name` before and after a change. None means that it does not exist."""

    name: str
    old_data: bytes | None
    new_data: bytes | None

    def invert_change(self) -> FileChange:
        return FileChange(self.name, self.new_data, self.old_data)


def commit_file_changes(root: Path, changes: Sequence[FileChange]) -> None:
    """Apply all of `changes` or none. The caller holds the file lock."""
    changes = [change for change in changes if change.old_data != change.new_data]
    for change in changes:
        if not is_inside_project(root, root / change.name):
            raise FbrError(f"`{change.name}` resolves outside the project: remove the symbolic link")
        if len(change.new_data or b"") > MAX_FILE_BYTES:
            raise FbrError(f"{change.name} would exceed the size limit: split it")
    if len(changes) <= 1:  # one write is atomic without a log
        _write_changes(root, changes)
        return
    log_path = root / _LOG_NAME
    with _lock_log(root):
        replace_file(log_path, _serialize_log(changes), durable=True)
        try:
            _active_roots.add(root)
            with log_path.open("ab", buffering=0) as log:
                for batch in batched(changes, _get_write_concurrency(changes), strict=False):
                    map_concurrently(partial(_write_change, root), batch, len(batch))
                    log.write(b"." * len(batch))
        except BaseException:
            _recover_from_log(root)
            raise
        finally:
            _active_roots.discard(root)
        log_path.unlink()


def is_changing_files() -> bool:
    """Return True while this process is partway through a change. An exception then rolls it back."""
    return bool(_active_roots)


def recover_transaction(root: Path) -> None:
    """Wait for a running transaction, or roll back or complete one whose process was killed."""
    if not os.path.lexists(root / _LOG_NAME):
        return
    with _lock_log(root):
        if os.path.lexists(root / _LOG_NAME):
            outcome = _recover_from_log(root)
            logging.getLogger("reconciler").warning("An interrupted change to the files was %s.", outcome)


def _recover_from_log(root: Path) -> str:
    """Bring the files to one side of the log, and return the outcome. No other content is overwritten."""
    changes, written_count = _read_log(root)
    applied: list[FileChange] = []
    pending: list[FileChange] = []
    modified_after_write: list[str] = []  # by another program, so they cannot be rolled back
    modified_before_write: list[str] = []  # likewise, so they cannot be completed
    for index, change in enumerate(changes):
        data = read_optional_file(root / change.name)
        if data == change.new_data:
            applied.append(change)
        elif index >= written_count and data == change.old_data:
            pending.append(change)
        elif index < written_count and data != change.old_data:
            modified_after_write.append(change.name)
        else:  # this includes a write that was reverted, as by `git restore`
            modified_before_write.append(change.name)

    should_complete = not modified_before_write and bool(modified_after_write or not pending)
    _write_changes(root, pending if should_complete else [change.invert_change() for change in applied])
    _remove_orphaned_temp_files(root, changes)
    (root / _LOG_NAME).unlink()
    if modified_after_write and not should_complete:
        raise FbrError(
            "an interrupted change to the files was rolled back, except in those that were modified since "
            f"({format_name_list(modified_after_write)}): check them with `git diff`, and run it again"
        )
    return "completed" if should_complete else "rolled back"


def _remove_orphaned_temp_files(root: Path, changes: Sequence[FileChange]) -> None:
    """Remove the copy of a file that a kill just before its rename leaves behind."""
    contents = {*(change.old_data, change.new_data) for change in changes}
    for directory in {os.path.dirname(os.path.realpath(root / change.name)) for change in changes}:
        for path in Path(directory).glob(TEMP_FILE_NAME.format("*")):
            if read_optional_file(path) in contents:
                path.unlink(missing_ok=True)


def _get_write_concurrency(changes: Sequence[FileChange]) -> int:
    return _WRITE_CONCURRENCY if len(changes) > _WRITE_CONCURRENCY else 1


def _write_changes(root: Path, changes: Sequence[FileChange]) -> None:
    map_concurrently(partial(_write_change, root), changes, _get_write_concurrency(changes))


def _write_change(root: Path, change: FileChange) -> None:
    name, old_data, new_data = change
    if new_data is not None:
        replace_if_unmodified(root / name, new_data, expected_content=old_data, durable=True)
    elif old_data is not None:
        remove_if_unmodified(root / name, expected_content=old_data)


def _serialize_log(changes: Sequence[FileChange]) -> bytes:
    rows = [
        [name, *(None if data is None else data.decode(_BYTES_CODEC) for data in contents)]
        for name, *contents in changes
    ]
    return json.dumps(rows).encode() + b"\n"


def _read_log(root: Path) -> tuple[list[FileChange], int]:
    """Return the logged changes, and the number of them that are known to have been written."""
    header, _, progress = (root / _LOG_NAME).read_bytes().partition(b"\n")
    try:
        changes = [
            FileChange(name, *(None if text is None else text.encode(_BYTES_CODEC) for text in contents))
            for name, *contents in json.loads(header)
        ]
        is_valid = not _is_log_tracked(root) and all(
            is_inside_project(root, root / change.name) for change in changes
        )
    except ValueError, TypeError, AttributeError:
        is_valid = False
    if not is_valid:
        raise FbrError(
            f"{_LOG_NAME} is damaged or tracked by git, so an interrupted change cannot be recovered: "
            "check the files with `git diff`, and delete it"
        )
    return changes, len(progress)


def _is_log_tracked(root: Path) -> bool:
    """Return True if the log came with a commit. Replaying it would write files that no one has reviewed."""
    with suppress(GitError):
        return bool(Git(root, os.environ).read_rows("ls-files", "--", os.path.realpath(root / _LOG_NAME)))
    return False


def _lock_log(root: Path) -> AbstractContextManager[object]:
    path = root / f"{STATE_DIRECTORY}/transaction.lock"
    if not is_inside_project(root, path):
        raise FbrError(f"a symbolic link in {STATE_DIRECTORY} points out of the project: remove it")
    return filelock.FileLock(path)
