"""Writes edits that were made in the service back into the entries."""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import replace

from reconciler.authoring.pull.overrides import is_overridden_by_other, pull_overrides
from reconciler.authoring.pull.results import PulledEdit
from reconciler.model.addresses import Identity
from reconciler.model.config import Target
from reconciler.model.entries import EntriesByParent, Entry, group_by_parent_id
from reconciler.model.records import Record
from reconciler.plan.matching import find_record_by_entry_id, match_records
from reconciler.query.record_filters import Filters
from reconciler.query.records import RecordQueryService
from reconciler.workspace.atomic_write import replace_if_unmodified
from reconciler.workspace.feedback.editor import update_entries
from reconciler.workspace.feedback.reader import read_feedback
from reconciler.workspace.feedback.repository import FeedbackFiles
from reconciler.workspace.paths import read_file
from reconciler.workspace.state import locks
from reconciler.workspace.state.backups import save_backup

_EDIT_ERROR = "the edit does not round-trip through YAML, or would change other entries by an anchor"


def pull_edits(service: RecordQueryService, files: FeedbackFiles) -> list[PulledEdit]:
    results: list[PulledEdit] = []
    for target, records in service.query_targets(lambda target: _match_entry_records(service, target)):
        by_file: dict[str, dict[Identity, Record]] = defaultdict(dict)
        for entry in service.entry_index[target.name].values():
            if (record := records.get(entry.identity)) and _merge_record_edits(entry, record):
                by_file[entry.source.file][entry.identity] = record
        entries_by_parent = group_by_parent_id(service.entries[target.name] if by_file else ())
        for name, edited_records in by_file.items():
            with locks.lock_feedback_files(files.config.root):
                results += _pull_file(files, name, edited_records, entries_by_parent)
        results += pull_overrides(files, target, records)
    return results


def _match_entry_records(service: RecordQueryService, target: Target) -> dict[Identity, Record]:
    """Return each entry's record: the managed one, or else the unmarked one that its `id` references."""
    entries = service.entry_index[target.name].values()
    filters = Filters(managed=None if any(entry.id for entry in entries) else True, include_overridden=True)
    records = {record.id: record for record in service.list_target_records(target, filters)}
    referenced = {entry.identity: find_record_by_entry_id(entry, records) for entry in entries}
    imported = {identity: record for identity, record in referenced.items() if record and not record.marker}
    matching = match_records(
        service.entry_index[target.name], records.values(), service.connections.get_ownership(target)
    )
    return {**imported, **matching.matched}


def _merge_record_edits(entry: Entry, record: Record) -> Entry | None:
    """Return `entry` with the external edits of `record`, or None if there are none."""
    if record.override and not is_overridden_by_other(entry, record):
        record = record.override.edited_record
    # It was renamed in the service, or adopted with a different name.
    if record.marker and record.name not in (None, entry.identity.name, record.identity.name):
        # `name` is part of the identity, so `id` is needed to match the record.
        content = record.select_content_variant(
            include_value=entry.identity.name is None or entry.content.value is not None
        ).content
        return replace(
            entry, identity=replace(entry.identity, name=record.name), content=content, id=record.id
        )
    if record.is_externally_modified and not record.has_content(entry.content):
        return replace(entry, content=record.normalize_for(entry.content).content)
    return None


def _pull_file(
    files: FeedbackFiles, name: str, records: Mapping[Identity, Record], entries_by_parent: EntriesByParent
) -> list[PulledEdit]:
    """Write the edits of `records` to one file, and to `entries_by_parent`."""
    root = files.config.root
    data = read_file(root, name)  # Reread: it may have changed during the listing.
    existing = read_feedback(name, data).entries
    results = []
    for entry in existing:
        record = records.get(entry.identity)
        if record and (edited := _merge_record_edits(entry, record)):
            siblings = entries_by_parent[entry.address.parent_id]
            conflict = _get_conflict_reason(entry, record) or _validate_edit(files, entry, edited, siblings)
            results.append(PulledEdit(entry=entry, record=record, edited_entry=edited, conflict=conflict))
            if conflict is None:
                del siblings[entry.identity]
                siblings[edited.identity] = files.config.rubric.annotate_entry(edited)

    edits = {result.entry: result.edited_entry for result in results if result.conflict is None}
    if not edits:
        return results
    new_data, failed_entries = update_entries(name, data, existing, edits)
    unwritable = set(failed_entries)
    if new_data != data:
        # Back up the entries: they may be uncommitted, and the service no longer has their content.
        overwritten = [
            result for result in results if result.entry in edits and result.entry not in unwritable
        ]
        save_backup(root, "pull", [(result.record, result.entry) for result in overwritten])
        replace_if_unmodified(root / name, new_data, expected_content=data)
    return [
        replace(result, conflict=_EDIT_ERROR) if result.entry in unwritable else result for result in results
    ]


def _get_conflict_reason(entry: Entry, record: Record) -> str | None:
    if record.marker is None:
        return "they differ, and until the first apply it is unknown which one changed"
    if entry.content.digest != record.marker.digest:
        return "the entry and its record have both changed since the last apply"
    if record.marker.stored_digest:
        return "the service did not keep all of the entry, so pulling the record would lose content"
    edited_record = record.override.edited_record if record.override else record
    if edited_record.unrepresentable:
        return f"an entry cannot represent the record: {edited_record.unrepresentable}"
    return None


def _validate_edit(
    files: FeedbackFiles, entry: Entry, edited: Entry, siblings: Mapping[Identity, Entry]
) -> str | None:
    """Return the reason why `edited` would make the files invalid, or None."""
    if edited.identity != entry.identity and edited.identity in siblings:
        return f"its record is named `{edited.identity.name}`, and another entry here has that name already"
    others = [other for identity, other in siblings.items() if identity != entry.identity]
    reason = files.get_rejection_reason(edited, entry.source.file, related=others)
    return f"with the edit, the entry would be invalid: {reason}" if reason else None
