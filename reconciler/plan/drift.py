"""Explains why a managed record differs from its entry, and how to reconcile the two."""

from typing import NamedTuple

from reconciler.model.addresses import Identity
from reconciler.model.entries import Entry
from reconciler.model.ownership import Ownership
from reconciler.model.records import DesiredRecord, Record
from reconciler.plan.changes import Action, Change
from reconciler.plan.matching import get_replace_reason, get_required_action


class Drift(NamedTuple):
    """A short reason for a record's drift, a hint to resolve it, and the change that an apply makes."""

    reason: str
    hint: str
    change: Change | None = None  # none for a record that would be deleted


def describe_drift(
    record: Record, entry: Entry | None, ownership: Ownership, *, target: str, is_duplicate: bool
) -> Drift:
    delete_hint = "`fbr apply --yes` deletes it."
    if entry is None:
        return Drift("no entry", f"The files have no entry for this record any more. {delete_hint}")
    if is_duplicate:
        return Drift("repeat", f"Another record already matches this entry. {delete_hint}")

    desired = DesiredRecord(
        address=record.address,
        content=entry.content,
        marker=ownership.create_marker(entry, record.address),
        agent=entry.agent.with_defaults(record.agent),
    )
    action = get_required_action(entry, record, ownership) or Action.UPDATE
    change = Change(
        action=action, target=target, identity=entry.identity, entry=entry, record=record, desired=desired
    )
    return Drift(*_explain_drift(entry, record, ownership), change)


def get_update_reason(entry: Entry, record: Record, ownership: Ownership) -> str | None:
    """Return the reason for updating `record`, or None if the diff shows it."""
    if ownership.has_moved_into_scope(record):
        return "marks the record for the scope that it has moved to"
    if renamed := _describe_renames(record.identity, entry.identity):
        return f"renames {renamed}"
    if record.is_renamed_by(entry.identity):
        return "restores the record's name"
    if record.has_content(entry.content):
        sentiment = ownership.create_marker(entry, record.address).binary_sentiment
        if sentiment not in (None, record.binary_sentiment):
            return f"the rubric now makes this value {sentiment}"
        return "refreshes the marker; the content stays"
    if was_altered_by_service(entry, record, ownership):
        return "sends again what the service did not keep"
    return None


def _describe_renames(old: Identity, new: Identity) -> str:
    pairs = {"criterion": (old.name, new.name), "reviewer": (old.reviewer, new.reviewer)}
    return " and ".join(
        f"the {noun} `{old_name}` to `{new_name}`"
        for noun, (old_name, new_name) in pairs.items()
        if old_name != new_name
    )


def was_altered_by_service(entry: Entry, record: Record, ownership: Ownership) -> bool:
    """Return whether `entry` was applied unchanged, and the service truncated or altered it."""
    was_altered = record.marker is not None and record.marker.stored_digest is not None
    return was_altered and ownership.has_applied(entry, record) and not record.has_content(entry.content)


def _explain_drift(entry: Entry, record: Record, ownership: Ownership) -> tuple[str, str]:
    assert record.marker
    differs = not record.has_content(entry.content)
    record_was_edited = differs and record.is_externally_modified
    entry_was_edited = differs and record.marker.digest != entry.content.digest
    if record_was_edited and entry_was_edited:
        return "edited on both sides", (
            "Both the record and its entry have changed since the last apply. Put what should stay into "
            "the entry; `fbr apply --yes` then overwrites the record."
        )
    if record_was_edited:
        return "edited in the service", (
            "The record was edited outside git. `fbr pull` keeps the edit; `fbr apply --yes` undoes it."
        )
    if reason := get_replace_reason(entry, record):
        return "to be replaced", f"`fbr apply --yes` replaces the record, because {reason}."
    if entry_was_edited:
        return "entry changed", "The entry is not what was last applied. `fbr apply` updates the record."
    return "to be updated", f"The plan has an update for it: {get_update_reason(entry, record, ownership)}."
