"""Writes a set of entry changes to the feedback files: all of them or none."""

import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from reconciler.authoring.revision.snapshot import FileSnapshot
from reconciler.authoring.revision.validation import Replacements
from reconciler.model.content import are_values_equal
from reconciler.model.entries import Entry
from reconciler.model.errors import FbrError, UsageError
from reconciler.workspace.config.editor_schemas import SCHEMA_DIRECTORY, format_schema_comment
from reconciler.workspace.feedback.editor import append_entries
from reconciler.workspace.feedback.reader import read_feedback
from reconciler.workspace.feedback.rewriter import rewrite_entries
from reconciler.workspace.paths import is_within
from reconciler.workspace.transaction import FileChange, commit_file_changes
from reconciler.workspace.yaml.members import MemberEditor
from reconciler.workspace.yaml.text import FileText
lazy from reconciler.workspace.state.backups import save_entry_backup

_SCHEMA_COMMENT_PREFIX = "# yaml-language-server:"


class WrittenChanges(NamedTuple):
    """The files that `write_changes` modified."""

    file_changes: list[FileChange]
    backups: list[str]


def locate_changes(snapshot: FileSnapshot, changes: Mapping[Entry, Entry | None]) -> Replacements:
    """Return `changes` by each entry's location in `snapshot`, for entries that were read before it."""
    sources = {
        (name, entry.comparison_key): entry.source
        for name in {entry.source.file for entry in changes}
        for entry in snapshot.load_file(name)[1].entries
    }
    replacements = {}
    for old, new in changes.items():
        source = sources.get((old.source.file, old.comparison_key))
        if source is None:
            raise FbrError(f"the entry at {old.source} was modified concurrently, so no file was changed")
        replacements[source] = new
    return replacements


def write_changes(
    snapshot: FileSnapshot,
    replacements: Replacements,
    *,
    added: Mapping[str, Sequence[Entry]],
    command: str | None,
) -> WrittenChanges:
    """Write `replacements`, and append `added` by file name. The caller validates, and holds the file lock.

    With `command`, the entries that lose content are saved in a backup of that name.
    """
    root = snapshot.config.root
    file_changes: list[FileChange] = []
    overwritten_entries: list[Entry] = []
    emptied_names: set[str] = set()
    for name in sorted({source.file for source in replacements} | added.keys()):
        old_data: bytes | None = None
        old_entries: list[Entry] = []
        if os.path.lexists(root / name):
            old_data, (old_entries, *_) = snapshot.load_file(name)
        pairs = [(old, replacements.get(old.source, old)) for old in old_entries]
        changed_pairs = [(old, new) for old, new in pairs if new is not old]
        data = rewrite_entries(name, old_data, pairs) if old_data and changed_pairs else old_data
        if changed_pairs and data is None:
            raise create_layout_error(name)
        if added.get(name):
            data = _append_to_file(root, name, data, added[name])
        elif changed_pairs and data and not any(new for _, new in pairs) and not _has_comments(data):
            emptied_names.add(name)
        overwritten_entries += (old for old, new in changed_pairs if _is_content_lost(old, new))
        file_changes.append(FileChange(name, old_data, data))

    new_names = [change.name for change in file_changes if change.old_data is None and change.new_data]
    deleted_names = _select_deletable_files(snapshot, emptied_names, new_names) if emptied_names else set()
    file_changes = [
        change._replace(new_data=None) if change.name in deleted_names else change for change in file_changes
    ]
    backups = save_overwritten_entries(root, command, overwritten_entries) if command else []
    commit_file_changes(root, file_changes)
    return WrittenChanges(file_changes, backups)


def save_overwritten_entries(root: Path, command: str, entries: Sequence[Entry]) -> list[str]:
    """Back up `entries`, which may be uncommitted, and return the names of the backup files."""
    paths = save_entry_backup(root, command, entries) if entries else []
    return [path.relative_to(root).as_posix() for path in paths]


def create_layout_error(name: str) -> FbrError:
    return UsageError(f"the layout of {name} does not allow this change, so no file was changed")


def _append_to_file(root: Path, name: str, data: bytes | None, entries: Sequence[Entry]) -> bytes:
    if data is None:
        data = format_schema_comment(name, "feedback").encode() if (root / SCHEMA_DIRECTORY).is_dir() else b""
    result = append_entries(name, data, read_feedback(name, data).entries, entries)
    if result is None:
        raise create_layout_error(name)
    return result[0]


def _has_comments(data: bytes) -> bool:
    comments = MemberEditor(FileText(data)).comments
    return any(not comment[0].startswith(_SCHEMA_COMMENT_PREFIX) for comment in comments)


def _is_content_lost(old: Entry, new: Entry | None) -> bool:
    if new is None:
        return True
    new_fields = new.to_json()
    return any(
        name != "draft" and not are_values_equal(value, new_fields.get(name))
        for name, value in old.to_json().items()
    )


def _select_deletable_files(snapshot: FileSnapshot, names: set[str], new_names: Sequence[str]) -> set[str]:
    """Return `names` without links and their destinations, and without the last list of each target."""
    root, files = snapshot.config.root, snapshot.files
    links = [target.path for target in snapshot.config.targets]  # a path that is a file must remain too
    names_by_target = {}
    for target in snapshot.config.targets:
        files.list_archived_files(target, on_link=links.append)
        names_by_target[target.path] = files.list_live_files(target, on_link=links.append)
    linked_paths = {os.path.realpath(root / link) for link in links}
    deletable_names = {name for name in names if os.path.realpath(root / name) not in linked_paths}
    for path, live_names in names_by_target.items():
        if deletable_names.isdisjoint(live_names) or any(is_within(name, path) for name in new_names):
            continue
        if not any(
            snapshot.load_file(name)[1].has_list for name in live_names if name not in deletable_names
        ):
            deletable_names.remove(next(name for name in live_names if name in deletable_names))
    return deletable_names
