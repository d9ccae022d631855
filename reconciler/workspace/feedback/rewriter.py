"""Edits and removes any entries of a file, even those that share values with others through anchors."""

from collections.abc import Iterator, Sequence

from reconciler.model.entries import Entry
from reconciler.workspace.feedback.editor import has_expected_entries, parse_feedback_documents
from reconciler.workspace.feedback.elision import EntryWindow, find_entry_window
from reconciler.workspace.feedback.reader import read_feedback
from reconciler.workspace.feedback.removal import FeedbackList
from reconciler.workspace.feedback.splices import EntryEditor
from reconciler.workspace.yaml.aliases import Alias, AnchorHoister
from reconciler.workspace.yaml.text import FileText, Splice

# An entry of a file, and its replacement: the same object if it is unchanged, or None to remove it.
type EntryPair = tuple[Entry, Entry | None]


def rewrite_entries(file_name: str, data: bytes, pairs: Sequence[EntryPair]) -> bytes | None:
    """Return `data` with `pairs` applied, or None on failure. There is one pair for each entry, in order."""
    if result := _rewrite_window(file_name, data, pairs):
        window, edited = result
        return window.restore_data(edited)
    return _rewrite_file(file_name, data, pairs)


def rewrite_and_read_entries(
    file_name: str, data: bytes, pairs: Sequence[EntryPair]
) -> tuple[bytes, list[Entry]] | None:
    """Return the result of `rewrite_entries` with its entries."""
    if result := _rewrite_window(file_name, data, pairs):
        window, edited = result
        parsed = read_feedback(file_name, edited).entries
        return window.restore_data(edited), window.restore_entries([old for old, _ in pairs], edited, parsed)
    new_data = _rewrite_file(file_name, data, pairs)
    return None if new_data is None else (new_data, read_feedback(file_name, new_data).entries)


def _rewrite_window(
    file_name: str, data: bytes, pairs: Sequence[EntryPair]
) -> tuple[EntryWindow, bytes] | None:
    """Return the window of the changed entries and its edited data, or None if that does not suffice."""
    entries = [old for old, _ in pairs]
    window = find_entry_window(
        data, entries, [index for index, (old, new) in enumerate(pairs) if new is not old]
    )
    if window is None or not has_expected_entries(file_name, window.data, entries[window.indexes]):
        return None
    edited = _rewrite_file(file_name, window.data, pairs[window.indexes])
    return (window, edited) if edited and edited.startswith(window.header) else None


def _rewrite_file(file_name: str, data: bytes, pairs: Sequence[EntryPair]) -> bytes | None:
    expected = [new for _, new in pairs if new]
    rewriter = _FileRewriter(file_name, data, pairs)
    # Each step leaves the meaning of the file unchanged, and removes one reason for an attempt to fail.
    for build_step in (None, _FileRewriter.inline_entries, _FileRewriter.hoist_anchors):
        if build_step:
            if not (splices := list(build_step(rewriter))):
                continue
            rewriter = _FileRewriter(file_name, rewriter.file.apply_splices(splices), pairs)
        for inline in (False, True):
            result = rewriter.file.apply_splices(rewriter.build_edits(inline=inline))
            if has_expected_entries(file_name, result, expected):
                return result
    return None


class _FileRewriter:
    """Builds the splices for one version of a file's text."""

    def __init__(self, file_name: str, data: bytes, pairs: Sequence[EntryPair]) -> None:
        self.file = FileText(data)
        self._changed_documents = []  # each with its changed pairs by index
        remaining_pairs = iter(pairs)
        for document in parse_feedback_documents(file_name, data):
            indexed_pairs = zip(range(len(document["feedback"])), remaining_pairs, strict=False)
            changes = {index: (old, new) for index, (old, new) in indexed_pairs if new is not old}
            if changes and "feedback" in document.source_ranges:
                self._changed_documents.append((document, changes))

    def build_edits(self, *, inline: bool) -> Iterator[Splice]:
        editor = EntryEditor(self.file, inline=inline)
        for document, changes in self._changed_documents:
            defaults = document.get("defaults")
            for index, (old, new) in changes.items():
                if new:
                    yield from editor.change_entry(
                        document["feedback"][index], defaults=defaults, old=old, new=new
                    )
            removed_indexes = {index for index, (_, new) in changes.items() if new is None}
            if removed_indexes and not document.source_ranges["feedback"].anchor:
                yield from FeedbackList(self.file, document).build_removal_splices(removed_indexes)

    def inline_entries(self) -> Iterator[Splice]:
        """Yield the splices that replace an edited entry, or its list, by a copy if it is an alias."""
        for document, changes in self._changed_documents:
            items, list_range = document["feedback"], document.source_ranges["feedback"]
            if list_range.anchor:
                yield Alias(list_range, items).build_inlining_splice()
                continue
            for index, (_, new) in changes.items():
                if new and items.source_ranges[index].anchor:
                    yield Alias(items.source_ranges[index], items[index]).build_inlining_splice()

    def hoist_anchors(self) -> Iterator[Splice]:
        hoister, edits = AnchorHoister(self.file), sorted(self.build_edits(inline=False))
        for document, _ in self._changed_documents:
            yield from hoister.build_splices(document, edits, key="feedback")
