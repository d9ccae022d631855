"""Renders the results of `edit`, `remove` and `rename`."""

from collections.abc import Iterator, Sequence
from typing import Any

from reconciler.model.content import format_value
from reconciler.model.entries import Entry
from reconciler.render.common.lines import Line, format_count, truncate_line
lazy from reconciler.authoring.revision.results import RenameResult, RevisionResult

_MAX_LISTED_EDITS = 20
_MAX_LISTED_ENTRIES = 50
_MAX_VALUE_LENGTH = 60


def render_edit_result(result: RevisionResult) -> Iterator[Line]:
    for edit in result.changed[:_MAX_LISTED_EDITS]:
        yield Line(f"~ {edit.before.identity} at {edit.before.source}")
        before, after = edit.before.to_json(), edit.after.to_json()
        for name in edit.changed_fields:
            yield Line(f"    {name}: {_format_field(before.get(name))} -> {_format_field(after.get(name))}")
    if (omitted_count := len(result.changed) - _MAX_LISTED_EDITS) > 0:
        yield Line(f"~ and {omitted_count:,} more")
    unchanged = f", left {result.unchanged:,} unchanged" if result.unchanged else ""
    yield Line(f"Changed {format_count(len(result.changed), 'entry', 'entries')}{unchanged}.")
    yield from _render_backups(result.backups)


def render_removal_result(result: RevisionResult) -> Iterator[Line]:
    yield from (Line(f"- {text}") for text in format_entry_list(result.removed))
    yield Line(f"Removed {format_count(len(result.removed), 'entry', 'entries')}.")
    yield from _render_backups(result.backups)


def format_entry_list(entries: Sequence[Entry]) -> Iterator[str]:
    for entry in entries[:_MAX_LISTED_ENTRIES]:
        yield f"{entry.identity} at {entry.source}: {entry.content}"
    if (omitted_count := len(entries) - _MAX_LISTED_ENTRIES) > 0:
        yield f"and {omitted_count:,} more"


def render_rename_result(result: RenameResult) -> Iterator[Line]:
    verb, preposition = ("Merged", "into") if result.merged else ("Renamed", "to")
    yield Line(
        f"{verb} the {result.kind} `{result.old}` {preposition} `{result.new}`: "
        f"changed {format_count(result.entry_count, 'entry', 'entries')} "
        f"and {format_count(len(result.files), 'file')}."
    )
    yield from _render_backups(result.backups)


def _render_backups(names: Sequence[str]) -> Iterator[Line]:
    return (Line(f"Backup: {name}") for name in names)


def _format_field(value: Any) -> str:
    return "(none)" if value is None else truncate_line(format_value(value), _MAX_VALUE_LENGTH)
