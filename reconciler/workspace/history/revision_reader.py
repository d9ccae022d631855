"""Reads selected entries from many versions of feedback files, parsing only the relevant versions."""

from collections import defaultdict
from collections.abc import Iterable

from reconciler.model.addresses import Identity
from reconciler.model.entries import Entry
from reconciler.workspace.feedback.reader import FeedbackFile, read_feedback
from reconciler.workspace.history.id_search import IdSearch

_NONLOCAL_SYNTAX = (b"defaults", b"&", b"*")  # anchors and aliases
_ITEM_PREFIXES = [b"\n" + b" " * indent + b"- " for indent in range(9)]
_CHUNK_BYTES = 4096  # the unit in which two versions are compared


class RevisionReader:
    """Finds the entries that have one of `identities`.

    A large file has a version for each change to any of its entries, and parsing them all would take minutes.
    So each version is split into list items, and is parsed only if a previously unseen item could affect
    a selected entry. A false negative only misses an entry, which causes a change to be held.
    """

    def __init__(self, identities: Iterable[Identity]) -> None:
        self._identities = set(identities)
        self._may_contain_id = IdSearch(
            {identity.address.parent_id for identity in self._identities}
        ).may_contain_id
        self._seen_items: dict[int, set[int]] = defaultdict(set)  # hashes, by that of the text above the list
        self._previous_versions: dict[str, tuple[bytes, bytes]] = {}  # with the item prefix, by path

    def read_unseen_entries(self, path: str, data: bytes) -> list[Entry]:
        """Return the selected entries in `data`, or [] if the versions already read contained them all."""
        previous = self._previous_versions.get(path)
        head, *items = _split_items(_omit_common_items(data, *previous) if previous else data)
        seen = self._seen_items[hash(head)]
        new_items = [item for item in (head, *items) if hash(item) not in seen]
        is_nonlocal = any(token in item for item in new_items for token in _NONLOCAL_SYNTAX)
        is_relevant = self._may_contain_id(data if is_nonlocal else b"\n".join(new_items))
        file = read_feedback("", data) if is_relevant else FeedbackFile([], [])
        if not file.problems:  # an invalid version yields no entries, so its items stay unseen
            seen.update(map(hash, new_items))
            if len(data) > _CHUNK_BYTES and (prefix := previous[1] if previous else _find_prefix(data)):
                self._previous_versions[path] = data, prefix
        return self._filter_entries(file.entries)

    def read_entries(self, data: bytes) -> list[Entry]:
        """Return the selected entries in `data`."""
        return self._filter_entries(read_feedback("", data).entries) if self._may_contain_id(data) else []

    def may_differ(self, old: bytes, new: bytes) -> bool:
        """Return False if two versions of a file certainly agree on the selected entries."""
        (old_head, *old_items), (new_head, *new_items) = _split_items(old), _split_items(new)
        changed = b"\n".join(set(old_items) ^ set(new_items))
        is_local_change = old_head == new_head and not any(token in changed for token in _NONLOCAL_SYNTAX)
        return self._may_contain_id(changed if is_local_change else old + b"\n" + new)

    def _filter_entries(self, entries: Iterable[Entry]) -> list[Entry]:
        return [entry for entry in entries if entry.identity in self._identities and not entry.draft]


def _split_items(data: bytes) -> list[bytes]:
    """Return the text before the outermost list, followed by the list's items."""
    prefix = _find_prefix(data)
    return data.split(prefix) if prefix else [data]


def _find_prefix(data: bytes) -> bytes | None:
    return next((prefix for prefix in _ITEM_PREFIXES if prefix in data), None)


def _omit_common_items(data: bytes, other: bytes, prefix: bytes) -> bytes:
    """Return `data` without the first and the last items that `other` has too. Each starts with `prefix`."""
    offsets = range(0, len(data), _CHUNK_BYTES)
    shift = len(other) - len(data)

    def is_common_chunk(offset: int, shift: int) -> bool:
        return offset + shift >= 0 and other.startswith(data[offset : offset + _CHUNK_BYTES], offset + shift)

    start = next((offset for offset in offsets if not is_common_chunk(offset, 0)), len(data))
    end = next(
        (offset + _CHUNK_BYTES for offset in reversed(offsets) if not is_common_chunk(offset, shift)), 0
    )
    first_item = data.rfind(prefix, 0, start)
    if first_item < 0:  # the text above the list differs
        return data
    last_item_end = data.find(prefix, max(start, end))
    return data[: data.find(prefix)] + data[first_item : last_item_end if last_item_end >= 0 else None]
