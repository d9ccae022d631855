"""Edits feedback files and preserves every other byte. Each result is verified by parsing it again.

`existing_entries` is always the result of `read_feedback` for the file's `data`.
"""

from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from itertools import chain
from typing import Any

from reconciler.model.content import are_values_equal
from reconciler.model.entries import Entry, SourceLocation
from reconciler.workspace.feedback.elision import find_elided_range
from reconciler.workspace.feedback.insertion import generate_append_candidates
from reconciler.workspace.feedback.reader import has_feedback_list, read_feedback
from reconciler.workspace.feedback.removal import FeedbackList
from reconciler.workspace.feedback.splices import EntryEditor
from reconciler.workspace.yaml.anchors import find_shared_value_edits
from reconciler.workspace.yaml.parser import YamlMapping, parse_yaml
from reconciler.workspace.yaml.serializer import dump_entries
from reconciler.workspace.yaml.text import FileText, Splice

# Returns the file with the given entries edited, or None if it would not parse to the expected entries.
_EditAttempt = Callable[[Sequence[Entry]], bytes | None]


def append_entries(
    file_name: str,
    data: bytes,
    existing_entries: Sequence[Entry],
    new_entries: Sequence[Entry],
    *,
    inherit: bool = False,
) -> tuple[bytes, list[Entry]] | None:
    """Append `new_entries`. Return the new data and those entries as parsed from it, or None on failure.

    With `inherit`, they use the file's `defaults`. Otherwise they get a separate document if necessary.
    """
    if elided_range := find_elided_range(data, existing_entries):
        result = _append_and_verify(
            file_name,
            elided_range.remove_from_data(data),
            elided_range.get_remaining_entries(existing_entries),
            new_entries,
            inherit=inherit,
        )
        if result and (complete_data := elided_range.restore_data(data, result[0])):
            return complete_data, list(map(elided_range.restore_source_line, result[1]))
    return _append_and_verify(file_name, data, existing_entries, new_entries, inherit=inherit)


def update_entries(
    file_name: str, data: bytes, existing_entries: Sequence[Entry], desired_entries: Mapping[Entry, Entry]
) -> tuple[bytes, list[Entry]]:
    """Apply `desired_entries` (old to new). Return the new data and the entries that could not be edited.

    An entry is not edited if that would also change another entry.
    """
    file = FileText(data)
    documents = parse_feedback_documents(file_name, data)
    block_edits = _build_edit_splices(EntryEditor(file, inline=False), file_name, documents, desired_entries)
    inline_edits = _build_edit_splices(EntryEditor(file, inline=True), file_name, documents, desired_entries)

    def try_edits(entries: Sequence[Entry]) -> bytes | None:
        selected = set(entries)
        expected = [desired_entries[entry] if entry in selected else entry for entry in existing_entries]
        for splices in (block_edits, inline_edits):
            result = file.apply_splices(chain.from_iterable(splices.get(entry, ()) for entry in entries))
            if has_expected_entries(file_name, result, expected):
                return result
        return None

    if (result := try_edits(list(desired_entries))) is not None:
        return result, []
    writable = {
        entry: splices for entry, splices in block_edits.items() if can_round_trip(desired_entries[entry])
    }
    shared_value_edits = find_shared_value_edits(file, writable)
    result, edited_entries = _apply_valid_edits(
        data, [entry for entry in writable if entry not in shared_value_edits], try_edits
    )
    return result, [entry for entry in desired_entries if entry not in edited_entries]


def remove_entries(
    file_name: str, data: bytes, existing_entries: Sequence[Entry], entries_to_remove: Collection[Entry]
) -> tuple[bytes, list[Entry]]:
    """Remove entries with their comments. Return the new data and the entries that could not be removed.

    An entry is not removed if that would also change another entry.
    """
    file = FileText(data)
    by_source = {entry.source: entry for entry in entries_to_remove}
    entries_by_list = {
        FeedbackList(file, document): dict(_find_list_items(file_name, document, by_source))
        for document in parse_feedback_documents(file_name, data)
        if "feedback" in document.source_ranges and not document.source_ranges["feedback"].anchor
    }

    def try_edits(entries: Sequence[Entry]) -> bytes | None:
        omitted_entries = set(entries)
        splices: list[Splice] = []
        for feedback_list, items in entries_by_list.items():
            if indexes := {index for index, entry in items.items() if entry in omitted_entries}:
                splices += feedback_list.build_removal_splices(indexes)
        result = file.apply_splices(splices)
        expected = [entry for entry in existing_entries if entry not in omitted_entries]
        return result if has_expected_entries(file_name, result, expected) else None

    removals = {
        entry: [feedback_list.build_item_removal(index)]
        for feedback_list, items in entries_by_list.items()
        for index, entry in items.items()
    }
    shared_value_edits = find_shared_value_edits(file, removals)
    result, edited_entries = _apply_valid_edits(
        data, [entry for entry in removals if entry not in shared_value_edits], try_edits
    )
    return result, [entry for entry in entries_to_remove if entry not in edited_entries]


def can_round_trip(entry: Entry) -> bool:
    """Return True if `entry` is unchanged after it is serialized to a file of its own and parsed again."""
    text = "feedback:\n" + dump_entries([entry.to_json()])
    return has_expected_entries(entry.source.file, text.encode(), [entry])


def _append_and_verify(
    file_name: str,
    data: bytes,
    existing_entries: Sequence[Entry],
    new_entries: Sequence[Entry],
    *,
    inherit: bool,
) -> tuple[bytes, list[Entry]] | None:
    file = FileText(data)
    fields = [entry.to_json() for entry in new_entries]
    existing_count = len(existing_entries)
    for splices in generate_append_candidates(file, fields, has_entries=existing_count > 0, inherit=inherit):
        result = file.apply_splices(splices)
        parsed = read_feedback(file_name, result)
        reparsed, added = parsed.entries[:existing_count], parsed.entries[existing_count:]
        if parsed.problems or len(added) != len(new_entries):
            continue
        if not _are_entries_equal(reparsed, existing_entries):
            continue
        if _are_entries_equal(added, new_entries):
            return result, added
        if inherit and all(map(_has_fields, added, fields, strict=True)):
            return result, added
    return None


def _apply_valid_edits(
    data: bytes, entries: Sequence[Entry], try_edits: _EditAttempt
) -> tuple[bytes, set[Entry]]:
    """Return the edited data, and the entries that were edited.

    The first attempt includes all `entries`. It fails only for a layout that the editor mishandles; the batch
    is then bisected until the failing edits are isolated.
    """
    edited_entries: list[Entry] = []
    batches = [entries] if entries else []
    while batches:
        batch = batches.pop()
        result = try_edits([*edited_entries, *batch])
        if result is not None:
            data = result
            edited_entries += batch
        elif len(batch) > 1:
            if batch is entries and try_edits([]) is None:  # the file was already invalid
                break
            middle = len(batch) // 2
            batches += [batch[:middle], batch[middle:]]  # second half first: it may contain the aliases
    return data, set(edited_entries)


def _build_edit_splices(
    editor: EntryEditor,
    file_name: str,
    documents: Sequence[YamlMapping],
    desired_entries: Mapping[Entry, Entry],
) -> dict[Entry, list[Splice]]:
    by_source = {entry.source: entry for entry in desired_entries}
    edits = {}
    for document in documents:
        defaults = document.get("defaults")
        for index, entry in _find_list_items(file_name, document, by_source):
            node = document["feedback"][index]
            edits[entry] = list(
                editor.change_entry(node, defaults=defaults, old=entry, new=desired_entries[entry])
            )
    return edits


def parse_feedback_documents(file_name: str, data: bytes) -> list[YamlMapping]:
    documents, _ = parse_yaml(file_name, data, precise=True)
    return list(filter(has_feedback_list, documents))


def _find_list_items(
    file_name: str, document: YamlMapping, entries: Mapping[SourceLocation, Entry]
) -> Iterator[tuple[int, Entry]]:
    """Yield (index, entry) for each of `entries` that is in the `feedback` list of `document`."""
    for index, node in enumerate(document["feedback"]):
        if type(node) is YamlMapping and (
            entry := entries.get(SourceLocation(file_name, node.line, node.column))
        ):
            yield index, entry


def has_expected_entries(file_name: str, data: bytes, expected: Sequence[Entry]) -> bool:
    parsed = read_feedback(file_name, data)
    return not parsed.problems and _are_entries_equal(parsed.entries, expected)


def _are_entries_equal(actual: Sequence[Entry], expected: Sequence[Entry]) -> bool:
    return [entry.comparison_key for entry in actual] == [entry.comparison_key for entry in expected]


def _has_fields(entry: Entry, fields: Mapping[str, Any]) -> bool:
    actual_fields = entry.to_json()
    return all(are_values_equal(actual_fields.get(field_name), value) for field_name, value in fields.items())
