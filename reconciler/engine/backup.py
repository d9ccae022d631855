"""Backs up the records that an apply will overwrite or delete."""

from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path

from reconciler.model.addresses import Identity
from reconciler.model.config import Config
from reconciler.model.entries import Entry
from reconciler.model.errors import FbrError, Refused
from reconciler.model.records import Record
from reconciler.model.rubric import Rubric
from reconciler.plan.changes import Action, Change
from reconciler.workspace.state.backups import make_unique_key, save_backup


def create_backup(changes: Iterable[Change], *, config: Config, target: str) -> list[Path]:
    """Save the records that `changes` overwrite or delete. Raise Refused if the backup fails."""
    records_to_back_up = [
        (change.record, _build_backup_entry(change.record, change, config.rubric))
        for change in changes
        if change.record and change.is_destructive
    ]
    try:
        return save_backup(config.root, target, records_to_back_up) if records_to_back_up else []
    except (OSError, FbrError) as error:
        raise Refused(f"the backup cannot be saved: {error}") from error


def _build_backup_entry(record: Record, change: Change, rubric: Rubric) -> Entry:
    """Return the entry that restores the data that `change` removes from `record`."""
    marker_identity = record.identity if record.marker else None
    is_name_in_marker = marker_identity and marker_identity.name
    if record.name and not is_name_in_marker:  # the service stored the name and the value
        record = record.select_content_variant(include_value=True)
    content = record.content
    sentiment = record.marker.binary_sentiment if record.marker and content.sentiment is None else None
    if sentiment and sentiment != rubric.get_sentiment(record.name, content.value):  # rubric changed
        content = replace(content, sentiment=sentiment)

    key = make_unique_key(record, change.identity.key) if change.duplicate_of else change.identity.key
    reviewer = record.reviewer
    if change.action is Action.UPDATE:  # an update preserves the record's source at the service
        reviewer = marker_identity.reviewer if marker_identity else None
    is_final = change.identity.final and not change.duplicate_of
    identity = Identity(record.address, key=key, name=record.name, reviewer=reviewer, final=is_final)
    return Entry(identity=identity, content=content, agent=record.agent)
