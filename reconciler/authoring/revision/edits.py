"""Edits and removes the entries that a selection matches, in live files and in archives."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from reconciler.authoring.revision.changes import write_changes
from reconciler.authoring.revision.field_edits import VERDICT_FIELDS, FieldEdits
from reconciler.authoring.revision.results import (
    EntryEdit,
    EntrySelectionError,
    RemovalRefusedError,
    RevisionResult,
)
from reconciler.authoring.revision.selection import IDENTITY_FIELDS, Candidate, EntrySelector, list_candidates
from reconciler.authoring.revision.snapshot import FileSnapshot, TargetEntries
from reconciler.authoring.revision.validation import Replacements, check_replacements
from reconciler.model.config import Target
from reconciler.model.entries import Entry
from reconciler.model.errors import UsageError
from reconciler.workspace.feedback.repository import FeedbackFiles
from reconciler.workspace.paths import are_overlapping
from reconciler.workspace.state import locks


def edit_entries(
    files: FeedbackFiles,
    targets: Sequence[Target],
    raw_fields: Mapping[str, Any],
    *,
    unset: str | Iterable[str] | None,
    edit_all: bool,
    overall: bool,
    file: Path | None = None,
) -> RevisionResult:
    """Set the `raw_fields` that are not part of an identity, in the entries that the others select."""
    selector = EntrySelector.from_fields(raw_fields, overall=overall, file=file)
    field_edits = FieldEdits.from_arguments(raw_fields, _list_names(unset))
    if selector.is_empty and not edit_all:
        raise UsageError("select an entry, as with --trace-id, or pass --all to edit every entry")
    root = files.config.root
    with locks.lock_feedback_files(root):
        snapshot = FileSnapshot(files)
        all_entries = _read_affected_targets(snapshot, targets, selector)
        candidates = list_candidates(all_entries, targets)
        if edit_all:
            matches = selector.select_matches(candidates, root)
        elif draft := _find_nameless_draft(candidates, selector, field_edits, root):
            matches = [draft]
            name = selector.identity_fields["name"]
            field_edits = replace(field_edits, values={**field_edits.values, "name": name})
        else:
            matches = [
                selector.select_single_match(candidates, root, default_names=field_edits.default_names)
            ]
            _check_name_is_implied(matches[0].entry, selector, field_edits)
        edits: list[EntryEdit] = []
        unchanged_count = 0
        for entry, target, superseded in matches:
            rules = files.get_rules(target)
            new_entry = field_edits.edit_entry(entry, rules)
            if new_entry.comparison_key == entry.comparison_key:
                unchanged_count += 1
            else:
                edits.append(EntryEdit(rules.rubric.annotate_entry(entry), new_entry))
            # A superseded entry is history. It changes only to stay superseded, or to become valid.
            for old in superseded:
                new = field_edits.edit_entry(old, rules)
                if new_entry.identity != entry.identity or (
                    rules.archive_rules.validate_new_entry(old, related=None)
                    and new.comparison_key != old.comparison_key
                ):
                    edits.append(EntryEdit(old, new))
        replacements = {edit.before.source: edit.after for edit in edits}
        result = _write_replacements(snapshot, all_entries, replacements, command="edit")
    return replace(
        result, changed=edits, unchanged=unchanged_count, notices=sorted(set(_list_notices(edits)))
    )


def remove_entries(
    files: FeedbackFiles,
    targets: Sequence[Target],
    raw_fields: Mapping[str, Any],
    *,
    category: str | Iterable[str] | None,
    overall: bool,
    yes: bool,
    file: Path | None = None,
) -> RevisionResult:
    """Remove the selected entries, with the archived ones that would otherwise count again."""
    for name, value in raw_fields.items():
        if value is not None and name not in (*IDENTITY_FIELDS, "draft"):
            raise UsageError(
                f"`{name}` does not select entries: pass an identity field, `draft` or `category`"
            )
    selector = EntrySelector.from_fields(
        raw_fields,
        overall=overall,
        categories=frozenset(_list_names(category)),
        draft=raw_fields.get("draft"),
        file=file,
    )
    if selector.is_empty:
        raise UsageError("select the entries to remove, as with --trace-id, --reviewer or --category")
    with locks.lock_feedback_files(files.config.root):
        snapshot = FileSnapshot(files)
        all_entries = _read_affected_targets(snapshot, targets, selector)
        matches = selector.select_matches(list_candidates(all_entries, targets), files.config.root)
        entries = [*(match.entry, *match.superseded) for match in matches]
        entries = list(map(files.config.rubric.annotate_entry, entries))
        if len(matches) > 1 and not yes:
            raise RemovalRefusedError(entries)
        replacements = dict.fromkeys(entry.source for entry in entries)
        return replace(
            _write_replacements(snapshot, all_entries, replacements, command="remove"), removed=entries
        )


def _find_nameless_draft(
    candidates: Sequence[Candidate], selector: EntrySelector, field_edits: FieldEdits, root: Path
) -> Candidate | None:
    """Return the draft without a verdict that `--name` and `--value` end, if no entry has that name."""
    fields = selector.identity_fields
    is_named_value = fields.get("name") and "value" in field_edits.values
    if not (is_named_value and selector.parent_ids) or selector.list_matches(candidates, root):
        return None
    draft_selector = replace(selector, identity_fields={**fields, "name": None}, draft=True)
    drafts = draft_selector.list_matches(candidates, root)
    is_unambiguous = len(drafts) == 1 and VERDICT_FIELDS.isdisjoint(drafts[0].entry.to_json())
    return drafts[0] if is_unambiguous else None


def _check_name_is_implied(entry: Entry, selector: EntrySelector, field_edits: FieldEdits) -> None:
    """Raise EntrySelectionError if an overall verdict would be written to a criterion that was not named."""
    is_overall_verdict = field_edits.values.keys() & VERDICT_FIELDS and "value" not in field_edits.values
    is_implied = "name" in selector.identity_fields or entry.identity.name in field_edits.default_names
    if is_overall_verdict and not is_implied:
        message = (
            f"the only match has the name `{entry.identity.name}`: pass --name to edit it, or use `fbr add`"
        )
        raise EntrySelectionError(message, [entry])


def _write_replacements(
    snapshot: FileSnapshot, all_entries: Sequence[TargetEntries], replacements: Replacements, *, command: str
) -> RevisionResult:
    check_replacements(snapshot.files, all_entries, replacements)
    written = write_changes(snapshot, replacements, added={}, command=command)
    return RevisionResult(files=[change.name for change in written.file_changes], backups=written.backups)


def _read_affected_targets(
    snapshot: FileSnapshot, targets: Sequence[Target], selector: EntrySelector
) -> list[TargetEntries]:
    """Read `targets`, and the others that read their files and must accept the result."""
    snapshot.check_config_is_current()
    config = snapshot.config
    affected_targets = (
        other
        for other in config.targets
        if any(are_overlapping(config.root, other.path, target.path) for target in targets)
    )
    return snapshot.read_targets(affected_targets, parent_ids=selector.parent_ids)


def _list_notices(edits: Iterable[EntryEdit]) -> Iterator[str]:
    for before, after in edits:
        if after.draft and not before.draft:
            yield "a draft has no record, so `fbr apply --yes` deletes the one that exists"
        elif after.identity != before.identity and not before.draft:
            yield "the identity has changed, so `fbr apply --yes` replaces the record if one exists"
        if after.content.value != before.content.value and after.rubric_sentiment not in (
            None,
            after.sentiment,
        ):
            yield "`sentiment` overrides what the rubric derives from the new value: see `--unset sentiment`"


def _list_names(names: str | Iterable[str] | None) -> list[str]:
    return [names] if isinstance(names, str) else list(names or ())
