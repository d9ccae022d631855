"""Writes entries to a target's feedback files."""

import os
import re
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

from reconciler.model.addresses import Address, Identity
from reconciler.model.config import Target
from reconciler.model.content import compute_digest
from reconciler.model.entries import Entry, SourceLocation
from reconciler.model.errors import FbrError, Problem, UsageError
from reconciler.workspace.atomic_write import remove_if_unmodified, replace_if_unmodified
from reconciler.workspace.config.editor_schemas import SCHEMA_DIRECTORY, format_schema_comment
from reconciler.workspace.feedback.editor import append_entries
from reconciler.workspace.feedback.repository import FeedbackFiles, get_excluded_archives
from reconciler.workspace.paths import is_feedback_file, is_within, is_yaml, read_file
from reconciler.workspace.yaml.parser import MAX_FILE_BYTES

_is_file_name = re.compile(r"[a-z0-9][a-z0-9_-]{0,80}").fullmatch
_is_reserved_name = re.compile(r"fbr|con|prn|aux|nul|(com|lpt)[0-9]").fullmatch  # by fbr or by Windows


def resolve_file_name(files: FeedbackFiles, target: Target, file: Path | None) -> str | None:
    """Return the project-relative name of the single file for new entries, or None for one file per entry.

    Raise UsageError if `plan` would not read `file`.
    """
    root, base = files.config.root, target.path
    if file is None:
        return base if is_yaml(base) or (root / base).is_file() else None
    real_path, real_base = Path(os.path.realpath(file)), Path(os.path.realpath(root / base))
    if real_path.is_relative_to(real_base) and not real_path.is_dir():
        name = Path(base, real_path.relative_to(real_base)).as_posix()
        is_archived = any(is_within(name, archive) for archive in get_excluded_archives(files.config))
        if is_feedback_file(name, base) and (real_path.exists() or is_yaml(name)) and not is_archived:
            if files.working_copy.is_ignored(name) and not files.working_copy.is_ignored(base):
                raise UsageError(f"git ignores {name}, so it would not be read: pass another --file")
            return name
    raise UsageError(f"--file must be a .yaml file under `{base}`, the path of the target `{target.name}`")


class EntryWriter:
    """Appends entries to one target's files: to `file`, or to one file per entry if `file` is None.

    The caller must hold the file lock, and must have read `entries` under that lock.
    """

    def __init__(
        self, files: FeedbackFiles, target: Target, entries: Sequence[Entry], file: str | None
    ) -> None:
        root = self._root = files.config.root
        self._target = target
        self._file = file
        self._entries_by_file: dict[str, list[Entry]] = defaultdict(list)
        for entry in entries:
            self._entries_by_file[entry.source.file].append(entry)
        self._has_editor_schemas = (root / SCHEMA_DIRECTORY).is_dir()

    def get_file_name(self, entry: Entry) -> str:
        """Return the file name for `entry`. It is unique per identity, so branches merge cleanly."""
        if self._file:
            return self._file
        identity = entry.identity
        parts = [identity.address.parent_id]
        if not _is_file_name(parts[0]) or _is_reserved_name(parts[0]):
            parts = [compute_digest(parts[0])]
        if identity.name and _is_file_name(identity.name):
            parts.append(identity.name)
        if identity != Identity(Address(trace=identity.address.trace)):
            parts.append(compute_digest(identity.sort_key)[:8])
        return f"{self._target.path}/{'-'.join(parts)}.yaml".removeprefix("./")

    def append_verbatim(self, entries: Sequence[Entry]) -> tuple[list[Entry], list[Entry]]:
        """Append `entries`. Return the written entries, and those that a file cannot represent."""
        by_file: dict[str, list[Entry]] = defaultdict(list)
        for entry in entries:
            by_file[self.get_file_name(entry)].append(entry)
        written: list[Entry] = []
        invalid: list[Entry] = []
        for name, file_entries in by_file.items():
            old_data = self.read_file(name)
            result = self._render_appended(name, old_data, file_entries)
            if result is None:
                valid = [entry for entry in file_entries if append_entries(name, b"", [], [entry])]
                result = self._render_appended(name, old_data, valid) if valid else None
                invalid += sorted(
                    set(file_entries) - set(valid if result else ()), key=lambda entry: entry.id or ""
                )
            if result:
                self.write_file(name, result[0], old_data=old_data)
                written += result[1]
        return written, invalid

    def restore_file(self, name: str, content: bytes | None, *, written_data: bytes) -> None:
        if content is None:
            remove_if_unmodified(self._root / name, expected_content=written_data)
        else:
            replace_if_unmodified(self._root / name, content, expected_content=written_data)

    def _render_appended(
        self, name: str, old_data: bytes | None, entries: Sequence[Entry]
    ) -> tuple[bytes, list[Entry]] | None:
        data = self.create_file_header(name) if old_data is None else old_data
        return append_entries(name, data, self._entries_by_file[name], entries)

    def create_file_header(self, name: str) -> bytes:
        """Return the content that precedes the first entry of a new file."""
        return format_schema_comment(name, "feedback").encode() if self._has_editor_schemas else b""

    def read_file(self, name: str) -> bytes | None:
        return read_file(self._root, name) if os.path.lexists(self._root / name) else None

    def write_file(self, name: str, data: bytes, *, old_data: bytes | None, durable: bool = False) -> None:
        if len(data) > MAX_FILE_BYTES:
            reason = "this file would exceed the size limit: pass another --file"
            raise FbrError(str(Problem(SourceLocation(name), reason)))
        replace_if_unmodified(self._root / name, data, expected_content=old_data, durable=durable)
