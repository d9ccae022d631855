"""Writes another reviewer's override of a managed record as an entry of that reviewer."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from reconciler.authoring.entry_writer import EntryWriter, resolve_file_name
from reconciler.authoring.pull.results import PulledEdit
from reconciler.model.addresses import Identity
from reconciler.model.config import Target
from reconciler.model.entries import Entry, group_by_parent_id
from reconciler.model.records import Record
from reconciler.workspace.feedback.repository import FeedbackFiles
from reconciler.workspace.schema import ValidationError
from reconciler.workspace.state import locks


def is_overridden_by_other(entry: Entry, record: Record) -> bool:
    """Return whether the override of `record` is a second verdict, and no edit by the entry's reviewer."""
    override = record.override
    return override is not None and not (
        override.record.is_reviewer_override and override.record.reviewer == entry.identity.reviewer
    )


def pull_overrides(
    files: FeedbackFiles, target: Target, records: Mapping[Identity, Record]
) -> list[PulledEdit]:
    """Add an entry that adopts each override of `records`. The overridden entries are not modified."""
    if not any(record.override for record in records.values()):
        return []
    with locks.lock_feedback_files(files.config.root):
        # Reread: the files may have changed during the listing.
        entries = files.read_targets([target])[target.name].entries
        entries_by_parent = group_by_parent_id(entries)
        writer = EntryWriter(files, target, entries, resolve_file_name(files, target, None))
        results = []
        for entry in entries:
            record = records.get(entry.identity)
            if not (record and record.override and is_overridden_by_other(entry, record)):
                continue
            if record.override.edited_record.has_content(entry.content):
                continue
            override = record.override.record
            new_entry = _create_entry(entry, record, override)
            siblings = entries_by_parent[entry.address.parent_id]
            existing_entry = siblings.get(new_entry.identity)
            if existing_entry and existing_entry.id == override.id:  # a draft from an earlier pull
                continue
            file_name = writer.get_file_name(new_entry)
            errors = files.validate_entry(new_entry, file_name, related=list(siblings.values()))
            conflict, notice = _get_conflict_reason(override, existing_entry), _get_notice(entry, errors)
            if errors and all(error.missing_field for error in errors):
                new_entry = replace(new_entry, draft=True)
            elif errors:
                conflict = conflict or f"the entry for its override would be invalid: {errors[0].message}"
            if conflict is None:
                siblings[new_entry.identity] = new_entry
            results.append(
                PulledEdit(
                    entry=entry,
                    record=override,
                    edited_entry=new_entry,
                    conflict=conflict,
                    is_added=True,
                    notice=notice,
                )
            )
        written, _ = writer.append_verbatim(
            [result.edited_entry for result in results if not result.conflict]
        )
    written_by_id = {entry.id: entry for entry in written}
    return [
        replace(result, edited_entry=written_by_id[result.record.id])
        if result.record.id in written_by_id
        else replace(result, conflict=result.conflict or "its override does not round-trip through YAML")
        for result in results
    ]


def _create_entry(entry: Entry, record: Record, override: Record) -> Entry:
    """Return the entry for `override`: on the item of `entry`, unless it has another name than `record`."""
    is_renamed = override.name != record.name
    identity = replace(
        entry.identity,
        name=override.name if is_renamed else entry.identity.name,
        reviewer=override.reviewer,
        final=False,
    )
    content = (override if is_renamed else override.normalize_for(entry.content)).content
    return replace(entry, identity=identity, content=content, id=override.id)


def _get_notice(entry: Entry, errors: Sequence[ValidationError]) -> str | None:
    """Return what is left to do after the override of `entry` has become an entry that had `errors`."""
    if missing_fields := [f"`{error.missing_field}`" for error in errors if error.missing_field]:
        return (
            f"it is a draft, as the rubric requires {' and '.join(missing_fields)}: "
            "complete it with `fbr edit --unset draft`"
        )
    return "that final entry still decides: `fbr edit --final` changes it" if entry.identity.final else None


def _get_conflict_reason(override: Record, existing_entry: Entry | None) -> str | None:
    restore_hint = "`fbr apply --yes` restores the record beside it"
    if not override.is_reviewer_override:
        return f"its override is not from a person, so it gets no entry; {restore_hint}"
    if override.unrepresentable:
        return f"an entry cannot represent its override: {override.unrepresentable}"
    if existing_entry:
        return (
            f"its override says {override.content}, and the same reviewer has an entry at "
            f"{existing_entry.source}: put their verdict there; {restore_hint}"
        )
    return None
