"""A target's live entries, parsed from their files on demand."""

from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property
from typing import Any

from reconciler.model.addresses import Identity
from reconciler.model.entries import Entry
lazy from reconciler.workspace.index.entries import TargetIndex


class IndexedEntries(Sequence[Entry]):
    """The live entries of `index`. Only `list_by_parent` and `by_identity` avoid reading every file."""

    def __init__(self, index: TargetIndex) -> None:
        self.by_identity = _EntriesByIdentity(self)
        self._index = index

    def list_by_parent(self, parent_id: str) -> list[Entry]:
        return self._index.list_live_entries([parent_id])

    def __getitem__(self, position: Any) -> Any:
        return self._entries[position]

    def __len__(self) -> int:
        return len(self._entries)

    @cached_property
    def _entries(self) -> list[Entry]:
        return self._index.list_live_entries()


class _EntriesByIdentity(Mapping[Identity, Entry]):
    """The `entries` that are not drafts."""

    def __init__(self, entries: IndexedEntries) -> None:
        self._entries = entries

    def __getitem__(self, identity: Identity) -> Entry:
        for entry in self._entries.list_by_parent(identity.address.parent_id):
            if entry.identity == identity and not entry.draft:
                return entry
        raise KeyError(identity)

    def __iter__(self) -> Iterator[Identity]:
        return (entry.identity for entry in self._entries if not entry.draft)

    def __len__(self) -> int:
        return sum(1 for _ in self)

    def __bool__(self) -> bool:
        return True  # `__len__` would read every file
