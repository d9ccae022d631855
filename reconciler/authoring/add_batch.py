"""Renders, verifies and writes the new entries of one target."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from typing import NamedTuple

from reconciler.authoring.entry_writer import EntryWriter
from reconciler.model.addresses import Identity
from reconciler.model.config import Target
from reconciler.model.entries import Entry
from reconciler.workspace.feedback.editor import append_entries
from reconciler.workspace.feedback.reader import format_duplicate_error, parse_entry
from reconciler.workspace.feedback.relations import find_relation_errors
from reconciler.workspace.index.entries import EntryIndex


class Item(NamedTuple):
    """One item of `add_entries`. A file's `defaults` must not override its `explicit_name`."""

    item_index: int
    entry: Entry
    explicit_name: str | None


class ItemProblem(NamedTuple):
    """The error in the item of `add_entries` at the 0-based `item_index`."""

    item_index: int
    message: str

    def __str__(self) -> str:
        return f"entries[{self.item_index}]: {self.message}"


class TargetBatch:
    """Appends `items` to `file_name`, or to one file each if it is None. The caller holds the file lock."""

    def __init__(
        self, index: EntryIndex, target: Target, items: Sequence[Item], file_name: str | None
    ) -> None:
        self.added_items: list[Item] = []  # with each entry as parsed from its rendered file
        self._files = index.files
        self._index = index.get_target_index(target)
        self._writer = EntryWriter(index.files, target, (), file_name)
        self._items_by_file: dict[str, list[Item]] = defaultdict(list)
        for item in items:
            self._items_by_file[self._writer.get_file_name(item.entry)].append(item)
        self._old_data: dict[str, bytes | None] = {}
        self._new_files: dict[str, tuple[bytes, list[Entry]]] = {}  # the bytes and the added entries

    def render_files(self) -> list[ItemProblem]:
        """Compute the new content of each file in memory, and return at most one problem per item."""
        self._index.refresh_entries()
        problems: list[ItemProblem] = []
        for name, items in self._items_by_file.items():
            problems += self._render_file(name, items)
        problems += self._validate_added_items()
        return problems

    def write_files(self, rollback: ExitStack) -> None:
        """Write the rendered files. Closing `rollback` restores them."""
        for name, (data, _) in self._new_files.items():
            self._writer.write_file(name, data, old_data=self._old_data[name])
            rollback.callback(self._writer.restore_file, name, self._old_data[name], written_data=data)

    def update_index(self) -> None:
        for name, (data, added) in self._new_files.items():
            self._index.store_append(name, data, added)

    def _render_file(self, name: str, items: Sequence[Item]) -> list[ItemProblem]:
        """Append `items` to the content of `name`, and return the problems of those it cannot represent."""
        old_data, old_file = self._index.load_file(name)
        self._old_data[name] = old_data
        data = self._writer.create_file_header(name) if old_data is None else old_data

        def try_append(selected_items: Sequence[Item]) -> tuple[bytes, list[Entry]] | None:
            entries = [item.entry for item in selected_items]
            return append_entries(name, data, old_file.entries, entries, inherit=True) if entries else None

        reasons: dict[int, str] = {}
        if (result := try_append(items)) is None:
            for item in items:
                entry = parse_entry({**old_file.defaults, **item.entry.to_json()})
                if reason := self._files.get_rejection_reason(entry, name, related=None):
                    reasons[item.item_index] = reason
            items = [item for item in items if item.item_index not in reasons]
            result = try_append(items)  # to report the problems of the remaining items too
        if result is None:
            layout_error = f"the layout of {name} does not allow appending: pass another --file"
            failed_items = [item for item in items if try_append([item]) is None] or items
            reasons |= {item.item_index: layout_error for item in failed_items}
        else:
            _, added = self._new_files[name] = result
            self.added_items += (item._replace(entry=entry) for item, entry in zip(items, added, strict=True))
        return [ItemProblem(item_index, reason) for item_index, reason in reasons.items()]

    def _validate_added_items(self) -> Iterator[ItemProblem]:
        """Yield the problems of the entries with their files' `defaults` applied, including duplicates."""
        added_entries = [item.entry for item in self.added_items]
        sibling_entries = self._index.list_entries({entry.address.parent_id for entry in added_entries})
        existing_entries = {entry.identity: entry for entry in sibling_entries}
        errors = find_relation_errors(
            list(map(self._files.config.rubric.annotate_entry, added_entries)),
            self._files.config.rubric,
            related=sibling_entries,
        )
        relation_errors = {entry.source: error.message for entry, error in errors}
        first_indexes: dict[Identity, int] = {}
        for item_index, entry, explicit_name in self.added_items:
            name, identity = entry.source.file, entry.identity
            first_index = first_indexes.setdefault(identity, item_index)
            if explicit_name not in (None, identity.name):
                message = f"the `defaults` of {name} would override `name`: pass another --file"
                yield ItemProblem(item_index, message)
            elif reason := self._files.get_rejection_reason(entry, name, related=None):
                yield ItemProblem(item_index, reason)
            elif identity in existing_entries:
                yield ItemProblem(item_index, format_duplicate_error(existing_entries[identity], "--key"))
            elif first_index != item_index:
                message = f"{identity} duplicates entries[{first_index}]: remove it, or set a distinct `key`"
                yield ItemProblem(item_index, message)
            elif entry.source in relation_errors:
                yield ItemProblem(item_index, relation_errors[entry.source])
