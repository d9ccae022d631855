"""Indexes live and archived files by trace or session, so that a command parses only those that it needs.

A scan lists and stats every file. Only the files that have changed are parsed, and only their traces are
checked against the cross-file rules. Entries always come from the files, never from the stored index.
"""

import os
from collections import Counter
from collections.abc import Collection, Iterable
from contextlib import suppress
from functools import cached_property

from reconciler.model.config import Target
from reconciler.model.entries import Entry
from reconciler.model.errors import InvalidFiles, Problem
from reconciler.workspace.feedback.reader import FeedbackFile
from reconciler.workspace.feedback.repository import FeedbackFiles, FileListing, list_unsuperseded
from reconciler.workspace.index.file_table import FileTable, compute_key
from reconciler.workspace.index.index_file import IndexFile, IndexState
from reconciler.workspace.paths import PathCallback
lazy from reconciler.workspace.index.change_monitor import ChangeMonitor

_MIN_SAVED_READ_COUNT = 200  # Reading fewer files and entries again costs less than saving the index.
_MIN_INDEXED_FILE_COUNT = 10  # With fewer files, `select_file_names` would parse much of them twice.


class EntryIndex:
    """One `TargetIndex` for each target of `files`, created on first use."""

    def __init__(self, files: FeedbackFiles) -> None:
        self.files = files
        self._indexes: dict[str, TargetIndex] = {}

    def get_target_index(self, target: Target) -> TargetIndex:
        if target.name not in self._indexes:
            self._indexes[target.name] = TargetIndex(self.files, target)
        return self._indexes[target.name]


class TargetIndex:
    """One target's files by parent ID. Queries describe the files as of the last scan."""

    def __init__(self, files: FeedbackFiles, target: Target) -> None:
        self._files = files
        self._target = target
        root, rules = files.config.root, files.get_rules(target)
        self._index_file = IndexFile(root, target, rules)
        state = self._index_file.load_state()
        self._live = FileTable(root, rules, state.live)
        self._archived = FileTable(root, rules.archive_rules, state.archived)
        self._unchecked_keys = state.unchecked_keys
        self._was_refreshed = False
        self._appended_data: dict[str, bytes] = {}  # by file name, since the last refresh

    def scan_files(self, *, may_be_empty: bool = True, on_path: PathCallback | None = None) -> FileListing:
        """Bring the index up to date. Raise InvalidFiles with the problems that a full read would report."""
        listing = self._files.list_target_files(
            self._target, must_be_complete=True, on_link=on_path, on_directory=on_path
        )
        archived_names = self._files.list_archived_files(self._target, on_link=on_path, on_directory=on_path)
        self._index_files(listing, archived_names)
        if not (may_be_empty or any(row.has_list for row in self._live.rows.values())):
            self._files.read_targets([self._target])
        return listing

    def refresh_entries(self) -> None:
        """Call `scan_files`, unless the system confirms that only `store_append`'s files have changed."""
        appended_data, self._appended_data = self._appended_data, {}
        if not self._was_refreshed:  # A single write does not repay the monitor.
            self._was_refreshed = True
            self.scan_files()
        elif self._monitor.has_changes(appended_data):
            with self._monitor.watch_scan() as on_path:
                self.scan_files(on_path=on_path)

    def select_file_names(self, parent_ids: Iterable[str]) -> tuple[list[str], list[str]]:
        """Scan, and return the archived and the live files that are invalid or may concern `parent_ids`."""
        archived_names = self._files.list_archived_files(self._target)
        live_names = self._files.list_live_files(self._target)
        if len(archived_names) + len(live_names) < _MIN_INDEXED_FILE_COUNT:
            return archived_names, live_names
        with suppress(InvalidFiles):
            self._index_files(FileListing(names=live_names), archived_names)
        keys = set(map(compute_key, parent_ids))
        return self._archived.list_names(keys), self._live.list_names(keys)

    def list_entries(self, parent_ids: Collection[str]) -> list[Entry]:
        """Return the live entries on `parent_ids`, followed by the archived ones that none supersedes."""
        live = self.list_live_entries(parent_ids)
        return [*live, *list_unsuperseded(self._archived.list_entries(parent_ids), live=live)]

    def list_live_entries(self, parent_ids: Iterable[str] | None = None) -> list[Entry]:
        """Return the live entries on `parent_ids`, or all of them."""
        return self._live.list_entries(parent_ids)

    def count_live_entries(self) -> dict[str, int]:
        """Return the entry count of each live file that has entries."""
        return {
            name: len(row.parent_keys.split()) for name, row in self._live.rows.items() if row.parent_keys
        }

    def count_categories(self) -> Counter[str]:
        return self._live.count_categories() + self._archived.count_categories()

    def load_file(self, name: str) -> tuple[bytes | None, FeedbackFile]:
        """Return the bytes and parsed content of the live file `name`. Without it, the bytes are None."""
        if not os.path.lexists(self._files.config.root / name):
            return None, FeedbackFile([], [])
        data, parsed = self._live.load_file(name)
        if parsed.problems:
            raise InvalidFiles(parsed.problems)
        return data, parsed

    def store_append(self, name: str, data: bytes, added: Collection[Entry]) -> None:
        """Record that the caller appended the valid `added` to `name`, whose content is now `data`."""
        self._live.store_append(name, data, added)
        self._appended_data[name] = data

    @cached_property
    def _monitor(self) -> ChangeMonitor:
        return ChangeMonitor(self._files.working_copy, self._target)

    def _index_files(self, listing: FileListing, archived_names: list[str]) -> None:
        self._unchecked_keys |= self._live.update_rows(listing.names)
        self._unchecked_keys |= self._archived.update_rows(archived_names)
        try:
            live = self._files.merge_live_files(self._live.select_files(self._unchecked_keys), listing)
            self._files.merge_archived_files(self._archived.select_files(self._unchecked_keys), live=live)
        except InvalidFiles as error:
            # The live entries of the other files have passed. The archived ones may not have been checked.
            names = {problem.source.file for problem in error.problems}
            rows = [*map(self._live.rows.get, names), *self._archived.rows.values()]
            self._unchecked_keys &= {*row.parent_keys.split() for row in rows if row}
            self._save_state()
            raise
        self._unchecked_keys = set()
        self._save_state()

    def _save_state(self) -> None:
        if self._live.saved_read_count + self._archived.saved_read_count >= _MIN_SAVED_READ_COUNT:
            self._index_file.save_state(
                IndexState(self._live.rows, self._archived.rows, self._unchecked_keys)
            )
            self._live.saved_read_count = self._archived.saved_read_count = 0


def scan_targets(indexes: Iterable[TargetIndex], *, may_be_empty: bool = True) -> list[FileListing]:
    """Call `scan_files` of each of `indexes`, and raise the problems of all of them together."""
    listings: list[FileListing] = []
    problems: list[Problem] = []
    for index in indexes:
        try:
            listings.append(index.scan_files(may_be_empty=may_be_empty))
        except InvalidFiles as error:
            problems += error.problems
    if problems:
        raise InvalidFiles(problems)
    return listings
