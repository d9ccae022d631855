"""Decides whether a path is one that a project reads or stores, whether or not it exists."""

import os
import unicodedata
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from reconciler.model.config import PROJECT_FILE, Config
from reconciler.model.errors import UsageError
from reconciler.workspace.config.editor_schemas import SCHEMA_DIRECTORY
from reconciler.workspace.config.loader import find_config
from reconciler.workspace.feedback.repository import ARCHIVE_MARKER_FILE
from reconciler.workspace.paths import QUEUE_DIRECTORY, STATE_DIRECTORY, is_yaml, walk_feedback_files

# These affect a project from any directory: its configuration, the files that git hides, and credentials.
_RESERVED_NAMES = {
    PROJECT_FILE,
    "fbr.yml",
    ARCHIVE_MARKER_FILE,
    ".gitignore",
    ".gitattributes",
    ".gitmodules",
    ".env",
    ".auth",  # login files of a service's CLI
    ".auth.json",
}
_PROJECT_DIRECTORIES = (STATE_DIRECTORY, SCHEMA_DIRECTORY, ".github/workflows")
_GIT_DIRECTORY_CHILDREN = ("HEAD", "objects", "refs")
_SQLITE_SUFFIXES = ("", "-wal", "-shm", "-journal")

type _FileKey = tuple[object, ...]


def find_protection_reason(path: Path, config: Config) -> str | None:
    """Return why no output may be written to `path`, or None. Projects that contain `path` count too."""
    output = _OutputPath(path)
    if reason := next(_iterate_project_reasons(output, config), None):
        return reason
    for directory in output.real_path.parents:
        if directory != config.root and os.path.lexists(directory / PROJECT_FILE):
            with suppress(UsageError):  # An invalid configuration names no paths.
                if reason := next(_iterate_project_reasons(output, find_config(directory)), None):
                    return f"{reason}, in the project {directory}"
    return next(_iterate_reserved_reasons(output, config.root), None)


class _OutputPath:
    """Compares by inode, so that links, mounts and case-insensitive names cannot disguise a path."""

    def __init__(self, path: Path) -> None:
        self.real_path = Path(os.path.realpath(path))
        self.exists = os.path.exists(self.real_path)
        self._key = _compute_file_key(self.real_path)
        self._ancestor_keys = {self._key, *map(_compute_file_key, self.real_path.parents)}

    def is_same_file(self, other: Path) -> bool:
        return _compute_file_key(other) == self._key

    def is_within(self, other: Path) -> bool:
        """Return True if this path is `other` or is below it."""
        return _compute_file_key(other) in self._ancestor_keys

    def is_at_or_above(self, other: Path) -> bool:
        """Return True if a file at this path would replace `other`, or one of its parent directories."""
        real_path = Path(os.path.realpath(other))
        return any(map(self.is_same_file, (real_path, *real_path.parents)))

    def is_overlapping(self, other: Path) -> bool:
        return self.is_within(other) or self.is_at_or_above(other)

    def is_part_of(self, other: Path) -> bool:
        """Return True if this path overlaps `other`, or if a link makes it a second path of a file in it."""
        return self.is_overlapping(other) or any(map(self.is_same_file, other.rglob("*")))


def _compute_file_key(path: Path) -> _FileKey:
    """Return the inode of `path`, or that of its nearest existing parent followed by the missing names.

    Missing names are case-folded, as no file exists yet to show how the file system compares them.
    """
    try:
        status = path.stat()
    except OSError:
        real_path = Path(os.path.realpath(path))
        if real_path == real_path.parent:
            return (real_path,)
        return (*_compute_file_key(real_path.parent), unicodedata.normalize("NFC", real_path.name).casefold())
    return status.st_dev, status.st_ino or os.path.realpath(path)  # Some network drives report no inodes.


def _iterate_project_reasons(output: _OutputPath, config: Config) -> Iterator[str]:
    root = config.root
    if output.is_same_file(root / PROJECT_FILE):
        yield f"it is the project file {PROJECT_FILE}"
    for name in (*_PROJECT_DIRECTORIES, QUEUE_DIRECTORY):
        if output.is_part_of(root / name):
            yield f"it is part of the project's {name}/ directory"
    for target in config.targets:
        if _is_read_as_feedback(output, root, target.path):
            yield f"the target `{target.name}` reads it as feedback (path `{target.path}`)"
        if _is_read_as_feedback(output, root, target.archive_directory):
            yield f"it is part of the archive `{target.archive_directory}` of the target `{target.name}`"
        traces = target.settings.get("traces")
        if traces and output.is_part_of(Path(os.path.normpath(root / traces))):
            yield f"the target `{target.name}` reads its traces from `{traces}`"
        if database := target.settings.get("database"):
            database_path = os.path.realpath(os.path.normpath(root / database))
            if any(output.is_overlapping(Path(database_path + suffix)) for suffix in _SQLITE_SUFFIXES):
                yield f"it is part of the database `{database}` of the target `{target.name}`"


def _is_read_as_feedback(output: _OutputPath, root: Path, base_name: str) -> bool:
    """Return True if `walk_feedback_files` from `base_name` would read `output` once it is written."""
    link_names: list[str] = []
    file_names = list(walk_feedback_files(root, base_name, [], on_link=link_names.append))
    for name in (base_name, *link_names):
        is_yaml_file = is_yaml(name) and not (root / name).is_dir()
        if output.is_at_or_above(root / name):
            return True
        if output.is_within(root / name) and (is_yaml_file or is_yaml(output.real_path.name)):
            return True
    return output.exists and any(output.is_same_file(root / name) for name in file_names)


def _iterate_reserved_reasons(output: _OutputPath, root: Path) -> Iterator[str]:
    """Yield why the path is reserved by the enclosing repository, or by another repository or project."""
    if output.real_path.name.casefold() in _RESERVED_NAMES:
        yield f"fbr or git reads files named {output.real_path.name}"
    for directory in (root, *root.parents, *output.real_path.parents):
        reserved_paths = [directory / name for name in (".git", *_PROJECT_DIRECTORIES)]
        if all(os.path.exists(directory / name) for name in _GIT_DIRECTORY_CHILDREN):
            reserved_paths.append(directory)
        for reserved_path in reserved_paths:
            if output.is_within(reserved_path) and not root.is_relative_to(reserved_path):
                yield f"it is part of {reserved_path}"
