"""The index's rows for one set of files, and the files that were parsed to compute or to use them."""

import hashlib
import os
import sys
import time
import zlib
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from reconciler.model.entries import Entry
from reconciler.model.errors import InvalidFiles
from reconciler.workspace.feedback.reader import FeedbackFile, read_feedback
from reconciler.workspace.feedback.rules import EntryRules
from reconciler.workspace.paths import read_file

# A second write within this interval may leave the timestamps unchanged. FAT has a resolution of 2 seconds.
_TIMESTAMP_RESOLUTION_NS = 2 * 10**9
_HAS_CHANGE_TIME = sys.platform != "win32"  # without ctime, a restored mtime would hide an edit


class FileRow(NamedTuple):
    """What the index knows of one file. A key is a hash of a string, so a row contains no review text."""

    signature: int | None  # None if only a comparison of `digest` can detect a change
    digest: str | None  # None if the file is invalid
    has_list: bool
    # Separated by spaces, which loads much faster than lists:
    parent_keys: str  # one for each entry
    category_keys: str  # one for each category of each entry


def compute_signature(file_stat: os.stat_result) -> int:
    """Return a hash of the fields that change when a file is modified or replaced."""
    return hash((file_stat.st_size, file_stat.st_mtime_ns, file_stat.st_ctime_ns, file_stat.st_ino))


def compute_key(text: str) -> str:
    return f"{zlib.crc32(text.encode(errors='surrogatepass')):x}"


@dataclass
class _LoadedFile:
    data: bytes | None  # None if the file cannot be read
    parsed: FeedbackFile

    @cached_property
    def entries_by_parent_id(self) -> dict[str, list[Entry]]:
        groups = defaultdict(list)
        for entry in self.parsed.entries:
            groups[entry.address.parent_id].append(entry)
        return groups


class FileTable:
    """The files that are held to `rules`. `rows` is by name, in the order in which the files are read."""

    def __init__(self, root: Path, rules: EntryRules, rows: dict[str, FileRow]) -> None:
        self.rows = rows
        self.saved_read_count = 0  # the files and entries that the new rows spare the next process
        self._root = root
        self._rules = rules
        self._loaded_files: dict[str, _LoadedFile] = {}

    def update_rows(self, names: Sequence[str]) -> set[str]:
        """Replace the rows by those of `names`. Return the parent keys of the files that have changed."""
        max_trusted_time_ns = time.time_ns() - _TIMESTAMP_RESOLUTION_NS
        old_rows, prefix = self.rows, os.path.join(self._root, "")
        rows: dict[str, FileRow] = {}
        changed_keys: set[str] = set()
        for name in names:
            row = old_rows.get(name)
            try:  # before the read, so that a concurrent write leaves a signature that matches nothing
                file_stat = os.stat(prefix + name)
            except OSError:  # the read reports it
                file_stat = None
            if not (row and file_stat and row.signature == compute_signature(file_stat)):
                old_row, row = row, self._read_row(name, row)
                if row is not old_row:
                    changed_keys.update(
                        row.parent_keys.split(), old_row.parent_keys.split() if old_row else ()
                    )
                if row.digest and (signature := _get_trusted_signature(file_stat, max_trusted_time_ns)):
                    row = row._replace(signature=signature)
                    self.saved_read_count += 1
            rows[name] = row
        for name in old_rows.keys() - rows.keys():
            changed_keys.update(old_rows[name].parent_keys.split())
        self.rows = rows
        self._loaded_files = {name: file for name, file in self._loaded_files.items() if name in rows}
        vars(self).pop("_names_by_key", None)
        return changed_keys

    def list_names(self, keys: set[str]) -> list[str]:
        """Return the files that are invalid, or that have an entry whose parent has one of `keys`."""
        rows = self.rows.items()
        return [
            name
            for name, row in rows
            if row.digest is None or (keys and not keys.isdisjoint(row.parent_keys.split()))
        ]

    def select_files(self, keys: set[str]) -> Iterator[FeedbackFile]:
        """Yield the files of `list_names`, each with only the entries whose parent has one of `keys`."""
        for name in self.list_names(keys):
            file = self._get_file(name).parsed
            entries = [entry for entry in file.entries if compute_key(entry.address.parent_id) in keys]
            yield file if len(entries) == len(file.entries) else file._replace(entries=entries)

    def list_entries(self, parent_ids: Iterable[str] | None) -> list[Entry]:
        if parent_ids is None:
            return [*self._get_file(name).parsed.entries for name in self.rows]
        return [
            *self._get_file(name).entries_by_parent_id.get(parent_id, ())
            for parent_id in parent_ids
            for name in dict.fromkeys(self._names_by_key.get(compute_key(parent_id), ()))
        ]

    def count_categories(self) -> Counter[str]:
        """Return the entry count of each category. At most one file is parsed for each category's name."""
        categories: dict[str, str] = {}
        for name, row in self.rows.items():
            if not all(map(categories.__contains__, row.category_keys.split())):
                entries = self._get_file(name).parsed.entries
                categories |= {compute_key(category): category for category in _list_categories(entries)}
        counts = Counter(*row.category_keys.split() for row in self.rows.values())
        return Counter({categories[key]: count for key, count in counts.items() if key in categories})

    def load_file(self, name: str) -> tuple[bytes | None, FeedbackFile]:
        """Return the current bytes and content of `name`. It is parsed only if it has changed."""
        data = self._read_data(name)
        is_loaded = name in self._loaded_files
        file = self._get_file(name, data)
        if not is_loaded:  # The scan omits a file that git ignores, and the file may have changed since.
            self._index_entries(name, file.parsed.entries)
        return file.data, file.parsed

    def store_append(self, name: str, data: bytes, added: Collection[Entry]) -> None:
        """Record that `added` were appended to `name` since `load_file`, which made its content `data`."""
        added = list(map(self._rules.rubric.annotate_entry, added))
        file = self._loaded_files.setdefault(name, _LoadedFile(None, FeedbackFile([], [])))
        for entry in added:
            file.entries_by_parent_id[entry.address.parent_id].append(entry)
        self._index_entries(name, added)
        file.data = data
        file.parsed = file.parsed._replace(entries=[*file.parsed.entries, *added], has_list=True)

    @cached_property
    def _names_by_key(self) -> dict[str, list[str]]:
        names_by_key = defaultdict(list)
        for name, row in self.rows.items():
            for key in row.parent_keys.split():
                names_by_key[key].append(name)
        return names_by_key

    def _index_entries(self, name: str, entries: Iterable[Entry]) -> None:
        for entry in entries:
            self._names_by_key[compute_key(entry.address.parent_id)].append(name)

    def _read_row(self, name: str, old_row: FileRow | None) -> FileRow:
        """Return `old_row` if the bytes of `name` have its digest, and else a row without a signature."""
        data = self._read_data(name)
        if old_row and old_row.digest == _compute_digest(data):
            return old_row
        file = self._get_file(name, data)
        entries = file.parsed.entries
        self.saved_read_count += 0 if file.parsed.problems else len(entries)
        return FileRow(
            signature=None,
            digest=None if file.parsed.problems else _compute_digest(file.data),
            has_list=file.parsed.has_list,
            parent_keys=" ".join(compute_key(entry.address.parent_id) for entry in entries),
            category_keys=" ".join(map(compute_key, _list_categories(entries))),
        )

    def _read_data(self, name: str) -> bytes | None:
        """Return the bytes of `name`, or None if it cannot be read. Discard its parsed content if stale."""
        try:
            data = read_file(self._root, name)
        except InvalidFiles:  # `_get_file` reports it
            data = None
        if name in self._loaded_files and (data is None or self._loaded_files[name].data != data):
            del self._loaded_files[name]
        return data

    def _get_file(self, name: str, data: bytes | None = None) -> _LoadedFile:
        if name not in self._loaded_files:
            try:
                data = read_file(self._root, name) if data is None else data
                self._loaded_files[name] = _LoadedFile(data, read_feedback(name, data, self._rules))
            except InvalidFiles as error:
                self._loaded_files[name] = _LoadedFile(None, FeedbackFile([], error.problems))
        return self._loaded_files[name]


def _get_trusted_signature(file_stat: os.stat_result | None, max_time_ns: int) -> int | None:
    """Return the signature, unless a later write might leave it unchanged."""
    if file_stat and _HAS_CHANGE_TIME and max(file_stat.st_mtime_ns, file_stat.st_ctime_ns) < max_time_ns:
        return compute_signature(file_stat)
    return None


def _compute_digest(data: bytes | None) -> str:
    return "" if data is None else hashlib.sha256(data).hexdigest()[:32]


def _list_categories(entries: Iterable[Entry]) -> list[str]:
    return [*entry.content.categories for entry in entries]
