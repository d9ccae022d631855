"""Moves entries that will never have a record again to their target's archive."""

import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import PurePosixPath
from typing import Any

from reconciler.model.config import Config, Target
from reconciler.model.entries import Entry
from reconciler.model.errors import FbrError, UsageError
from reconciler.model.rubric import Rubric
from reconciler.workspace.atomic_write import (
    read_optional_file,
    remove_if_unmodified,
    replace_file,
    replace_if_unmodified,
)
from reconciler.workspace.config.scaffold import STARTER_NOTE
from reconciler.workspace.feedback.editor import remove_entries
from reconciler.workspace.feedback.reader import read_feedback
from reconciler.workspace.feedback.relations import find_relation_errors
from reconciler.workspace.feedback.repository import ARCHIVE_MARKER_FILE, FeedbackFiles, get_excluded_archives
from reconciler.workspace.git.working_copy import WorkingCopy
from reconciler.workspace.paths import (
    are_overlapping,
    is_inside_project,
    is_within,
    read_file,
    walk_feedback_files,
)
from reconciler.workspace.state import locks
from reconciler.workspace.yaml.serializer import dump_entries
from reconciler.workspace.yaml.syntax_errors import detect_encoding

_SCHEMA_COMMENT = re.compile(r"^# yaml-language-server: .*\n", re.MULTILINE)  # A move breaks its path.


@dataclass(frozen=True, kw_only=True)
class ArchiveResult:
    """The result of archiving for one target."""

    target: Target
    moved: Sequence[Entry]
    unmoved: Sequence[Entry]  # Entries that cannot be removed without modifying or invalidating others.
    warnings: Mapping[Entry, str] = field(default_factory=dict)  # For entries that may not have expired.

    def to_json(self) -> dict[str, Any]:
        return {
            "target": self.target.name,
            "directory": self.target.archive_directory,
            "moved": [
                entry.to_located_json() | {"warning": self.warnings.get(entry)} for entry in self.moved
            ],
            "unmoved": [entry.to_located_json() for entry in self.unmoved],
        }


def check_archives(working_copy: WorkingCopy, targets: Sequence[Target]) -> None:
    """Raise an error unless the archive of each of `targets` is safe to write to."""
    config = working_copy.config
    working_copy.check_is_complete(
        path for target in targets for path in (target.path, target.archive_directory)
    )
    for target in targets:
        if not is_inside_project(config.root, config.root / target.archive_directory):
            raise UsageError(
                f"target `{target.name}`: its archive `{target.archive_directory}` is outside the project"
            )
        if working_copy.is_ignored(
            f"{target.archive_directory}/entries.yaml"
        ) and not working_copy.is_ignored(target.path):
            raise UsageError(
                f"git ignores `{target.archive_directory}`, so archived entries would not be committed: "
                f"stop ignoring it, or set another `archive` for target `{target.name}` in fbr.yaml"
            )
        for other in config.targets:
            if other not in targets and are_overlapping(config.root, target.path, other.path):
                raise UsageError(
                    f"the target `{other.name}` reads the files of `{target.name}` too, and may have records "
                    "for their entries: select both targets"
                )
            if are_overlapping(config.root, target.archive_directory, other.path) and _has_active_files(
                config, target, other
            ):
                raise UsageError(
                    f"`{target.archive_directory}` contains feedback of the target `{other.name}`: "
                    f"set another `archive` for target `{target.name}` in fbr.yaml"
                )


def archive_entries(
    files: FeedbackFiles,
    entries_by_target: Mapping[str, Sequence[Entry]],
    *,
    active_entries: Mapping[str, Sequence[Entry]],
) -> list[ArchiveResult]:
    """Archive the entries of each target. An entry that targets share must be listed for all of them."""
    config = files.config
    sources = {name: {entry.source for entry in entries} for name, entries in entries_by_target.items()}
    results = []
    with locks.lock_feedback_files(config.root):
        for target in config.targets:
            by_file: dict[str, list[Entry]] = defaultdict(list)
            entries = entries_by_target.get(target.name, ())
            needed_entries = _find_needed_entries(entries, active_entries.get(target.name, ()), config.rubric)
            for entry in (entry for entry in entries if entry not in needed_entries):
                readers = [other for other in config.targets if is_within(entry.source.file, other.path)]
                if readers[0] is target and all(
                    entry.source in sources.get(other.name, ()) for other in readers
                ):
                    by_file[entry.source.file].append(entry)
            if target.name in entries_by_target:
                result = _archive_target(config, target, by_file)
                results.append(replace(result, unmoved=[*result.unmoved, *needed_entries]))
    return results


def _find_needed_entries(
    entries: Sequence[Entry], active_entries: Sequence[Entry], rubric: Rubric
) -> dict[Entry, None]:
    """Return those of `entries` on a run whose remaining entries would be invalid without them."""
    identities = {entry.identity for entry in entries}
    remaining_entries = [entry for entry in active_entries if entry.identity not in identities]
    parent_ids = {entry.address.parent_id for entry, _ in find_relation_errors(remaining_entries, rubric)}
    return dict.fromkeys(entry for entry in entries if entry.address.parent_id in parent_ids)


def _has_active_files(config: Config, target: Target, other_target: Target) -> bool:
    if is_within(other_target.path, target.archive_directory):
        return True
    is_read = (
        target.archive_directory not in get_excluded_archives(config)
        and (config.root / target.archive_directory).exists()
    )
    return is_read and any(walk_feedback_files(config.root, target.archive_directory, []))


def _archive_target(config: Config, target: Target, by_file: Mapping[str, Sequence[Entry]]) -> ArchiveResult:
    if by_file and any(
        are_overlapping(config.root, target.archive_directory, other.path) for other in config.targets
    ):
        marker_path = config.root / target.archive_directory / ARCHIVE_MARKER_FILE
        replace_file(marker_path, b"fbr does not plan the files in here.\n")
    moved: list[Entry] = []
    unmoved: list[Entry] = []
    for name, entries in by_file.items():
        comparison_keys = {entry.comparison_key for entry in _move_entries(config, target, name, entries)}
        for entry in entries:
            (moved if entry.comparison_key in comparison_keys else unmoved).append(entry)
    if moved:
        _ensure_feedback_file(config, target)
    return ArchiveResult(target=target, moved=moved, unmoved=unmoved)


def _move_entries(config: Config, target: Target, name: str, entries: Sequence[Entry]) -> list[Entry]:
    """Archive `entries` of one file and return those that were moved. The archive is written first."""
    path = config.root / name
    data = read_file(config.root, name)  # Reread: it may have changed during the service requests.
    file = read_feedback(name, data)
    comparison_keys = {entry.comparison_key for entry in entries}
    selected = [entry for entry in file.entries if entry.comparison_key in comparison_keys]
    if file.problems or not selected:
        return []
    remaining_data, unremovable = remove_entries(name, data, file.entries, selected)
    comparison_keys.difference_update(entry.comparison_key for entry in unremovable)
    moved = [entry for entry in selected if entry.comparison_key in comparison_keys]
    if not moved:
        return []

    retained = [entry for entry in file.entries if entry.comparison_key not in comparison_keys]
    original_data, _ = remove_entries(name, data, file.entries, retained)
    _append_to_archive(config, _get_archive_file_name(target, name), moved, original_data)
    if retained or name == target.path or path.is_symlink():
        replace_if_unmodified(path, remaining_data, expected_content=data)
    else:
        remove_if_unmodified(path, expected_content=data)
    return moved


def _get_archive_file_name(target: Target, name: str) -> str:
    subpath = (
        PurePosixPath(name).name if name == target.path else PurePosixPath(name).relative_to(target.path)
    )
    return f"{target.archive_directory}/{subpath}"


def _append_to_archive(config: Config, name: str, entries: Sequence[Entry], original_data: bytes) -> None:
    """Append a YAML document: `original_data` if it parses to `entries`, otherwise a new serialization."""
    path = config.root / name
    if not is_inside_project(config.root, path):
        raise FbrError(f"`{name}` resolves outside the project: remove the symbolic link")
    old_data = read_optional_file(path)
    existing_keys = [entry.comparison_key for entry in read_feedback(name, old_data or b"").entries]
    new_keys = [entry.comparison_key for entry in entries]
    if set(new_keys) <= set(existing_keys):  # A previous run was interrupted between the two writes.
        return
    prefix = f"{_decode_text(old_data).rstrip()}\n---\n" if old_data else ""
    documents = [
        _SCHEMA_COMMENT.sub("", _decode_text(original_data)),
        "feedback:\n" + dump_entries(entry.to_json() for entry in entries),
    ]
    for document in documents:
        data = (prefix + document).encode()
        result = read_feedback(name, data)
        parsed_keys = [entry.comparison_key for entry in result.entries]
        if not result.problems and parsed_keys == existing_keys + new_keys:
            replace_if_unmodified(path, data, expected_content=old_data)
            return
    raise FbrError(f"{name} is not a valid feedback file, so entries cannot be appended: fix its errors")


def _decode_text(data: bytes) -> str:
    return data.decode(detect_encoding(data), "replace").removeprefix("\ufeff").replace("\r\n", "\n")


def _ensure_feedback_file(config: Config, target: Target) -> None:
    """Write a placeholder if `target.path` has no feedback file: that is invalid, and git would drop it."""
    for name in walk_feedback_files(config.root, target.path, [], skip=get_excluded_archives(config)):
        data = read_file(config.root, name)
        if STARTER_NOTE.encode() in data or read_feedback(name, data).has_list:
            return
    path = config.root / target.path / "reviews.yaml"
    old_data = read_optional_file(path)
    note = f"{STARTER_NOTE} `fbr add` writes them for you.\n".encode()
    replace_if_unmodified(path, note + (old_data or b""), expected_content=old_data)
