"""Elides most of a long list during an append or an edit, so that it is not parsed again.

An append can affect only the last existing entry, and an edit without anchors only the entry's neighbors.
"""

import re
from bisect import bisect_left
from collections.abc import Sequence
from dataclasses import dataclass, replace

from reconciler.model.entries import Entry

_MIN_ENTRY_COUNT = 100
_DASH = re.compile(rb" *-\s")
_ANCHOR = re.compile(rb"[\s\[{,:]&\S")
_TOP_LEVEL = re.compile(rb"\n(?:[^\s#-]|---)")  # a key of a document, or the start of one


@dataclass(frozen=True, kw_only=True)
class ElidedRange:
    """The byte range and line count of all entries of a file's last list, except its last entry."""

    start: int
    end: int
    line_count: int
    first_entry_index: int

    def remove_from_data(self, data: bytes) -> bytes:
        return data[: self.start] + data[self.end :]

    def get_remaining_entries(self, entries: Sequence[Entry]) -> list[Entry]:
        return [*entries[: self.first_entry_index], entries[-1]]

    def restore_data(self, original: bytes, edited: bytes) -> bytes | None:
        """Reinsert the range into `edited`. Return None if the edit precedes the range."""
        if not edited.startswith(original[: self.start]):
            return None
        return original[: self.end] + edited[self.start :]

    def restore_source_line(self, entry: Entry) -> Entry:
        return _shift_line(entry, self.line_count)


@dataclass(frozen=True, kw_only=True)
class EntryWindow:
    """The lines of some consecutive entries of a long list. `data` is a file of `header` and those."""

    data: bytes
    header: bytes  # the text above the list
    indexes: slice  # of the entries
    prefix: bytes  # of the original file
    suffix: bytes

    def restore_data(self, edited: bytes) -> bytes:
        """Return the original file with the edits that made `edited` from `data`, below `header`."""
        return self.prefix + edited.removeprefix(self.header) + self.suffix

    def restore_entries(
        self, entries: Sequence[Entry], edited: bytes, parsed: Sequence[Entry]
    ) -> list[Entry]:
        """Return the entries of `restore_data(edited)`, from the original ones and those of `edited`."""
        elided_line_count = self.prefix.count(b"\n") - self.header.count(b"\n")
        added_line_count = edited.count(b"\n") - self.data.count(b"\n")
        return [
            *entries[: self.indexes.start],
            *(_shift_line(entry, elided_line_count) for entry in parsed),
            *(_shift_line(entry, added_line_count) for entry in entries[self.indexes.stop :]),
        ]


def find_entry_window(data: bytes, entries: Sequence[Entry], indexes: Sequence[int]) -> EntryWindow | None:
    """Return the window of the entries at the sorted `indexes` and their neighbors, if the layout has one."""
    elided_range = find_elided_range(data, entries) if indexes else None
    if elided_range is None or elided_range.first_entry_index > 0:
        return None
    first, stop = max(indexes[0] - 1, 0), indexes[-1] + 2
    if stop - first > len(entries) // 2:
        return None
    start = _find_line_offset(data, entries[first].source.line)
    end = _find_line_offset(data, entries[stop].source.line) if stop < len(entries) else len(data)
    header, lines, suffix = data[: elided_range.start], data[start:end], data[end:]
    dash = _DASH.match(data, elided_range.start)
    starts_with_items = dash and lines.startswith(dash[0]) and (not suffix or suffix.startswith(dash[0]))
    # An anchor, or `defaults` below the list, would connect the window with the text around it.
    if not starts_with_items or _ANCHOR.search(header + lines) or _TOP_LEVEL.search(data, elided_range.end):
        return None
    return EntryWindow(
        data=header + lines, header=header, indexes=slice(first, stop), prefix=data[:start], suffix=suffix
    )


def find_elided_range(data: bytes, entries: Sequence[Entry]) -> ElidedRange | None:
    """Return the range to elide, or None if the file has fewer than `_MIN_ENTRY_COUNT` entries.

    Also return None unless the first and the last entry of the list each start a line with a dash.
    """
    if len(entries) < _MIN_ENTRY_COUNT:
        return None
    last_line = entries[-1].source.line
    lines_below = data.count(b"\n") - last_line + 1
    end = len(data.rsplit(b"\n", lines_below + 1)[0]) + 1
    dash = _DASH.match(data, end) if lines_below >= 0 else None
    if dash is None:
        return None
    list_start = max((match.end() for match in _TOP_LEVEL.finditer(data, 0, end)), default=0)
    list_line = data.count(b"\n", 0, list_start) + 1
    first_entry_index = bisect_left(entries, list_line, key=lambda entry: entry.source.line)
    first_line = entries[first_entry_index].source.line
    start = _find_line_offset(data, first_line)
    if not data.startswith(dash[0], start):
        return None
    return ElidedRange(
        start=start, end=end, line_count=last_line - first_line, first_entry_index=first_entry_index
    )


def _find_line_offset(data: bytes, line: int) -> int:
    return len(data) - len(data.split(b"\n", line - 1)[-1])


def _shift_line(entry: Entry, line_count: int) -> Entry:
    return (
        replace(entry, source=replace(entry.source, line=entry.source.line + line_count))
        if line_count
        else entry
    )
