"""Finds and reads a project's files, and keeps every path inside the project."""

import os
import re
import stat
import sys
from collections.abc import Callable, Container, Iterator
from functools import partial
from operator import attrgetter
from pathlib import Path, PurePosixPath

from reconciler.model.config import PROJECT_FILE
from reconciler.model.entries import SourceLocation
from reconciler.model.errors import InvalidFiles, Problem
from reconciler.workspace.yaml.parser import MAX_FILE_BYTES
from reconciler.workspace.yaml.syntax_errors import detect_encoding

STATE_DIRECTORY = ".fbr"
QUEUE_DIRECTORY = "queues"
_QUEUE_FORMAT_KEY = re.compile(r"""^[\ufeff{ ]*["']?queue_format["']? *:""", re.MULTILINE)
_EXCLUDED_PATHS = {PROJECT_FILE, ".github"}
_EXCLUDED_NAMES = {STATE_DIRECTORY, ".git"}
_EXCLUDED_PREFIXES = ("._", ".#")  # macOS resource forks and Emacs locks

type PathCallback = Callable[[str], None]  # receives a name that is relative to the project


def is_yaml(name: str) -> bool:
    return name.endswith(".yaml") or name.lower().endswith((".yaml", ".yml"))


def is_sheet(name: str) -> bool:
    return name.lower().endswith((".csv", ".tsv", ".xlsx", ".xls", ".ods"))


def is_feedback_file(name: str, base_path: str) -> bool:
    """Return True if `walk_feedback_files` from `base_path` would yield the file `name`."""
    path = PurePosixPath(name)
    subpaths = [path, *path.parents][: len(path.relative_to(base_path).parts)]
    return not subpaths or (
        is_yaml(name) and not any(_is_excluded(str(subpath), subpath.name) for subpath in subpaths)
    )


def is_queue_file(name: str, load_data: Callable[[], bytes]) -> bool:
    """Return True if the file `name` is a queue. The directory may also contain feedback or foreign files."""
    if name.rpartition("/")[0] != QUEUE_DIRECTORY or not name.endswith(".yaml"):
        return False
    try:
        data = load_data()
    except InvalidFiles:
        return False
    return _QUEUE_FORMAT_KEY.search(data.decode(detect_encoding(data), errors="replace")) is not None


def is_inside_project(root: Path, path: Path) -> bool:
    """Return True if `path` resolves to a location under `root`, which must be resolved already."""
    return Path(os.path.realpath(path)).is_relative_to(root)


def is_within(name: str, base_path: str) -> bool:
    """Return True if the relative path `name` equals `base_path` or is under it."""
    return name.startswith(f"{base_path}/") or PurePosixPath(name).is_relative_to(base_path)


def are_overlapping(root: Path, first_name: str, second_name: str) -> bool:
    """Return True if either path contains the other after symbolic links are resolved."""
    first, second = (Path(os.path.realpath(root / name)) for name in (first_name, second_name))
    return first.is_relative_to(second) or second.is_relative_to(first)


def walk_feedback_files(
    root: Path,
    base_path: str,
    problems: list[Problem],
    *,
    skip: Container[str] = (),
    include_sheets: bool = False,
    on_link: PathCallback | None = None,
    on_directory: PathCallback | None = None,
) -> Iterator[str]:
    """Yield the feedback files at or under `base_path` in sorted order, relative to `root`.

    `on_link` receives the name of each link that is followed, or would be once its destination exists.
    `on_directory` receives the name of each directory before it is listed.
    """
    visited_paths: set[str] = set()

    def add_problem(name: str, message: str) -> None:
        problems.append(Problem(SourceLocation(name), message))

    def is_listed(name: str) -> bool:
        return is_yaml(name) or (include_sheets and is_sheet(name))

    def is_unvisited_file(name: str, real_path: str) -> bool:
        if real_path in visited_paths:
            return False
        visited_paths.add(real_path)
        return not (name.startswith(QUEUE_DIRECTORY) and is_queue_file(name, partial(read_file, root, name)))

    def visit_path(name: str, real_path: str) -> Iterator[str]:
        if not os.path.isdir(real_path):
            if is_unvisited_file(name, real_path):
                yield name
            return
        if real_path in visited_paths:
            return
        visited_paths.add(real_path)
        if on_directory:
            on_directory(name)
        try:
            with os.scandir(real_path) as listing:
                children = sorted(listing, key=attrgetter("name"))
        except OSError as error:
            add_problem(name, f"this directory cannot be read: {error.strerror}")
            return
        prefix = "" if name == "." else f"{name}/"
        for child in children:
            child_name = prefix + child.name
            if _is_excluded(child_name, child.name) or child_name in skip:
                continue
            if not _is_link(child):
                if child.is_dir():
                    yield from visit_path(child_name, child.path)
                elif is_listed(child_name) and is_unvisited_file(child_name, child.path):
                    yield child_name
                continue
            if on_link and (is_yaml(child.name) or not os.path.isfile(child.path)):
                on_link(child_name)
            if not os.path.exists(child.path):  # it may have been a directory of entries
                add_problem(child_name, "broken symbolic link: repair or remove it")
            elif not is_inside_project(root, Path(child.path)):
                add_problem(child_name, "this symbolic link points out of the project: copy the files in")
            elif child.is_dir() or is_yaml(child.name):
                yield from visit_path(child_name, os.path.realpath(child.path))

    return visit_path(base_path, os.path.realpath(root / base_path))


def read_file(root: Path, name: str) -> bytes:
    path = os.path.join(root, name)
    try:
        file_stat = os.stat(path)
        if not stat.S_ISREG(file_stat.st_mode):
            reason = "this is not a regular file"
        elif file_stat.st_size > MAX_FILE_BYTES:
            reason = f"this file is larger than the limit of {MAX_FILE_BYTES // 10**6} MB: split it"
        else:
            with open(path, "rb", buffering=0) as file:
                return file.read()
    except OSError as error:
        reason = f"this file cannot be read: {error.strerror}"
    raise InvalidFiles([Problem(SourceLocation(name), reason)])


def _is_link(child: os.DirEntry[str]) -> bool:
    """Return True for a symbolic link or a Windows junction, which needs no privilege to create."""
    if sys.platform == "win32":
        tag = child.stat(follow_symlinks=False).st_reparse_tag
        return tag in (stat.IO_REPARSE_TAG_SYMLINK, stat.IO_REPARSE_TAG_MOUNT_POINT)
    return child.is_symlink()


def _is_excluded(name: str, basename: str) -> bool:
    return name in _EXCLUDED_PATHS or basename in _EXCLUDED_NAMES or basename.startswith(_EXCLUDED_PREFIXES)
