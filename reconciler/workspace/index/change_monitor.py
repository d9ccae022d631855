"""Tells whether anything that decides a target's entries has changed since a scan, without another scan."""

import os
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from fnmatch import fnmatchcase
from pathlib import Path

from reconciler.model.config import Target
from reconciler.workspace.atomic_write import TEMP_FILE_NAME, read_optional_file
from reconciler.workspace.feedback.repository import ARCHIVE_MARKER_FILE
from reconciler.workspace.git.working_copy import WorkingCopy
from reconciler.workspace.index.watcher import PathWatcher
from reconciler.workspace.paths import PathCallback

# A network file system reports no remote change, so a scan expires after this multiple of its duration.
_SCAN_INTERVAL_FACTOR = 10


class ChangeMonitor:
    """Watches the directories that a scan of `target` visits, and the files that decide what git ignores."""

    def __init__(self, working_copy: WorkingCopy, target: Target) -> None:
        self._working_copy = working_copy
        self._root = working_copy.config.root
        self._target = target
        self._watcher = PathWatcher()
        self._expiry_time = 0.0

    def has_changes(self, written_data: Mapping[str, bytes]) -> bool:
        """Return False if the only changes since the last call are the writes of `written_data`, by name."""
        changed_paths = self._watcher.read_changes()
        if changed_paths is None or time.perf_counter() >= self._expiry_time:
            return True
        expected = {os.path.realpath(self._root / name): data for name, data in written_data.items()}
        return not all(
            read_optional_file(Path(path)) == expected[path]
            if path in expected
            else fnmatchcase(os.path.basename(path), TEMP_FILE_NAME.format("*"))
            for path in changed_paths
        )

    @contextmanager
    def watch_scan(self) -> Iterator[PathCallback]:
        """Yield the callback for a scan's walk. If the scan fails, `has_changes` returns True."""
        self._expiry_time = 0.0
        start_time = time.perf_counter()
        names = [
            self._target.path,
            self._target.archive_directory,
            *(
                f"{other.archive_directory}/{ARCHIVE_MARKER_FILE}"
                for other in self._working_copy.config.targets
            ),
        ]
        for path in {*(Path(name), *Path(name).parents[:-1]) for name in names}:
            self._watcher.watch_path(self._root / path)
        for path in (
            self._working_copy.list_ignore_sources(self._target.path) if self._watcher.is_active else ()
        ):
            self._watcher.watch_path(path)
        yield self._watch_visited_path
        end_time = time.perf_counter()
        self._expiry_time = end_time + _SCAN_INTERVAL_FACTOR * (end_time - start_time)

    def _watch_visited_path(self, name: str) -> None:
        path = self._root / name
        self._watcher.watch_path(path)
        if path.is_dir():
            self._watcher.watch_directory(str(path))
