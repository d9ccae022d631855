"""Renders the results of the commands that write entries: add, import, pull and archive."""

from collections.abc import Iterator, Sequence
from itertools import islice

from reconciler.model.content import are_values_equal, format_value
from reconciler.model.entries import Entry
from reconciler.render.common.lines import Line, Style, format_count, truncate_line
lazy from reconciler.authoring.archive import ArchiveResult
lazy from reconciler.authoring.pull.results import PulledEdit
lazy from reconciler.authoring.record_import import ImportResult
lazy from reconciler.authoring.spreadsheets.rows import SheetResult

_MAX_LISTED_CHANGES = 20


def render_added_entry(entry: Entry) -> Iterator[Line]:
    yield Line(f"Added {entry.identity} at {entry.source}.")
    for name, value in entry.content.value_fields.items():
        yield Line(f"  {name}: {truncate_line(format_value(value), 100)}")


def render_sheet_result(result: SheetResult) -> Iterator[Line]:
    for old_entry, new_entry in islice(result.changed.items(), _MAX_LISTED_CHANGES):
        yield Line(
            f"~ {old_entry.identity} at {old_entry.source}: {_format_changed_fields(old_entry, new_entry)}"
        )
    if (omitted_count := len(result.changed) - _MAX_LISTED_CHANGES) > 0:
        yield Line(f"~ and {omitted_count:,} more")
    location = f" to {result.added[0].source.file}" if result.added else ""
    summary = (
        f"Added {format_count(len(result.added), 'entry', 'entries')}{location}, "
        f"changed {len(result.changed):,}, left {result.unchanged:,} unchanged."
    )
    if result.skipped:
        summary += f" Skipped {format_count(result.skipped, 'row')} with no verdict."
    if result.archived:
        summary += f" Skipped {format_count(len(result.archived), 'archived entry', 'archived entries')}."
    yield Line(summary)


def render_import_result(result: ImportResult) -> Iterator[Line]:
    for record_id, reason in result.rejected:
        yield Line(f"! not imported: record {record_id}: {reason}", Style.DANGER)
    files = format_count(len({entry.source.file for entry in result.written}), "file")
    summary = (
        f"Imported {format_count(len(result.written), 'record')} from target {result.target} into {files}."
    )
    skipped = ", ".join(f"{count:,} {reason}" for reason, count in sorted(result.skipped_counts.items()))
    yield Line(f"{summary} Skipped: {skipped}." if skipped else summary)


def render_pulled_edits(edits: Sequence[PulledEdit]) -> Iterator[Line]:
    for edit in edits:
        location = f"{edit.entry.source} ({edit.entry.identity})"
        if edit.conflict:
            yield Line(f"! conflict at {location}, record {edit.record.id}: {edit.conflict}", Style.DANGER)
        elif edit.is_added:
            new_entry = edit.edited_entry
            suffix = f"; {edit.notice}" if edit.notice else ""
            yield Line(f"+ {new_entry.source} ({new_entry.identity}): overrides {edit.entry.source}{suffix}")
        else:
            yield Line(f"~ {location}: {', '.join(edit.changed_fields)}")
    conflict_count = sum(edit.conflict is not None for edit in edits)
    conflicts = f"; {format_count(conflict_count, 'conflict')}" if conflict_count else ""
    yield Line(f"Pulled {format_count(len(edits) - conflict_count, 'edit')}{conflicts}.")


def render_archive_result(result: ArchiveResult) -> Iterator[Line]:
    reason = "other entries depend on it, by a YAML anchor or for their comment and categories"
    for entry in result.unmoved:
        yield Line(f"! not archived: {entry.source} ({entry.identity}): {reason}", Style.DANGER)
    for entry, warning in result.warnings.items():
        yield Line(f"- archived: {entry.source} ({entry.identity}): {warning}", Style.WARNING)
    entries = format_count(len(result.moved), "entry", "entries")
    yield Line(f"Archived {entries} of target {result.target.name} in {result.target.archive_directory}.")


def _format_changed_fields(old_entry: Entry, new_entry: Entry) -> str:
    before, after = old_entry.to_json(), new_entry.to_json()
    names = (name for name in before | after if not are_values_equal(before.get(name), after.get(name)))
    return ", ".join(name if name in after else f"{name} cleared" for name in names)
