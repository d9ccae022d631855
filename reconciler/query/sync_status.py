"""Classifies records as managed, drifted or unmanaged."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, fields
from enum import StrEnum
from typing import Any

from reconciler.model.addresses import ADDRESS_FIELDS, Identity
from reconciler.model.entries import Entry
from reconciler.model.ownership import Ownership
from reconciler.model.records import Record
from reconciler.model.rubric import Rubric
from reconciler.model.traces import PromptResponse
from reconciler.plan.matching import get_required_action, match_records


class Standing(StrEnum):
    """The state of a record relative to a project."""

    MANAGED = "managed"
    DRIFTED = "drifted"  # Owned by the project, and the plan would change it.
    UNMANAGED = "unmanaged"


@dataclass(frozen=True, slots=True, kw_only=True)
class ListedRecord(Record):
    """A record together with its target, its standing and its entry."""

    target: str
    standing: Standing
    sentiment: str | None  # Explicit, or derived from its value by the rubric or the service.
    entry: Entry | None = None
    is_duplicate: bool = False  # Another record is already matched to its entry.
    exchange: PromptResponse | None = None  # Set only if details were requested.
    notices: Sequence[str] = field(default=(), compare=False)  # Set only by `Project.get_record`.

    def get_column_values(self) -> dict[str, Any]:
        """Return the value of each of `RECORD_COLUMNS`, or None for a field that the record lacks."""
        return {name: get_value(self) for name, get_value in RECORD_COLUMNS.items()}

    def to_json(self) -> dict[str, Any]:
        data = self.get_column_values()
        if self.entry:
            data["source"] = self.entry.source.to_json()
        if self.exchange:
            data |= self.exchange.to_json()
        return data

    def __repr__(self) -> str:
        return f"<Record {self}, {self.standing}>"


def classify_records(
    records: Iterable[Record],
    *,
    target: str,
    ownership: Ownership,
    rubric: Rubric,
    entry_index: Mapping[Identity, Entry] | None,
    related: Iterable[Record],
) -> Iterator[ListedRecord]:
    """Yield each of `records` with its standing, using the planner's matching rules.

    `related` contains `records` and all others that may have the same identities. If the files were
    not read, `entry_index` is None, and only external edits count as drift.
    """
    matching = match_records(entry_index or {}, related, ownership)
    matched_identities = {record.id: identity for identity, record in matching.matched.items()}
    duplicate_ids = {record.id for duplicates in matching.duplicates.values() for record in duplicates}
    for record in records:
        has_match = record.id in matched_identities
        is_owned = has_match or ownership.is_record_owner(record)
        entry = None
        if entry_index and is_owned:
            entry = entry_index.get(matched_identities.get(record.id, record.identity))
        if not is_owned:
            standing = Standing.UNMANAGED
        elif entry_index is None:
            standing = Standing.DRIFTED if record.is_externally_modified else Standing.MANAGED
        elif entry and has_match:
            action = get_required_action(entry, matching.matched[entry.identity], ownership)
            standing = Standing.DRIFTED if action else Standing.MANAGED
        else:
            is_deleted = entry is None or record.id in duplicate_ids
            standing = Standing.DRIFTED if is_deleted else Standing.UNMANAGED
        normalized = record.normalize_for(entry.content) if entry else record
        record_fields = {name: getattr(normalized, name) for name in _RECORD_FIELDS}
        yield ListedRecord(
            **record_fields,
            target=target,
            standing=standing,
            sentiment=rubric.get_record_sentiment(normalized),
            entry=entry,
            is_duplicate=record.id in duplicate_ids,
        )


_RECORD_FIELDS = [record_field.name for record_field in fields(Record)]


type _Getter = Callable[[ListedRecord], Any]


def _make_address_getter(name: str) -> _Getter:
    return lambda record: record.address.to_json().get(name)


# JSON, CSV, the terminal table and the report all read their values here.
# In the order of the JSON keys. The value is None if the record lacks the field.
RECORD_COLUMNS: dict[str, _Getter] = {
    "id": lambda record: record.id,
    "target": lambda record: record.target,
    **{name: _make_address_getter(name) for name in ADDRESS_FIELDS},
    "key": lambda record: record.marker.identity.key if record.marker else None,
    "name": lambda record: record.name,
    "reviewer": lambda record: record.reviewer,
    "final": lambda record: record.is_final,
    "source_type": lambda record: record.source_type.value,
    "sentiment": lambda record: record.sentiment or "",
    "value": lambda record: record.value,
    "expected": lambda record: record.expected,
    "comment": lambda record: record.content.comment,
    "categories": lambda record: list(record.content.categories),
    "metadata": lambda record: record.content.metadata,
    "agent_id": lambda record: record.agent.id or None,
    "agent_version": lambda record: record.agent.version or None,
    "status": lambda record: record.status,
    "author": lambda record: record.author,
    "created_at": lambda record: record.created,
    "updated_at": lambda record: record.updated,
    "feature": lambda record: record.feature,
    "owner": lambda record: record.marker.owner if record.marker else None,
    "standing": lambda record: record.standing.value,
    "overridden": lambda record: record.overridden,
}
