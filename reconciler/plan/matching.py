"""Matches entries with records by marker, and determines the action for each pair.

It needs no lookups, so both the plan and a record's sync status use it.
"""

from collections import defaultdict
from collections.abc import Container, Iterable, Mapping
from dataclasses import dataclass, replace
from datetime import datetime

from reconciler.model.addresses import Identity
from reconciler.model.entries import Entry
from reconciler.model.ownership import Ownership
from reconciler.model.records import Record
from reconciler.plan.changes import Action


@dataclass(frozen=True, kw_only=True)
class Matching:
    """A target's managed records, classified by their relation to its entries."""

    matched: Mapping[Identity, Record]  # each entry's record, where it has one
    duplicates: Mapping[Identity, list[Record]]  # further records with an entry's identity
    orphans: list[Record]  # records with no entry
    unmatched_moved_records: list[Record]  # moved from another scope, and matched by no entry
    unchanged: Container[Identity]  # of the entries whose record is up to date

    @property
    def owned_count(self) -> int:
        return len(self.matched) + sum(map(len, self.duplicates.values())) + len(self.orphans)


def match_records(
    entries_by_identity: Mapping[Identity, Entry], records: Iterable[Record], ownership: Ownership
) -> Matching:
    candidates: dict[Identity, list[Record]] = defaultdict(list)
    orphans: list[Record] = []
    moved_records = []
    for record in records:
        if ownership.is_record_owner(record):
            # With the entry's own identity as the key, later lookups need no comparison of fields.
            entry = entries_by_identity.get(record.identity)
            (candidates[entry.identity] if entry else orphans).append(record)
        elif ownership.has_moved_into_scope(record):
            moved_records.append(record)

    matched, duplicates = {}, {}
    for identity, matches in candidates.items():
        if len(matches) == 1:
            matched[identity] = matches[0]
            continue
        best, *others = _rank_candidates(entries_by_identity[identity], matches)
        matched[identity] = best
        # If the markers specify no span, a record on another span is an unmanaged copy.
        if colocated := [other for other in others if has_same_location(other, best)]:
            duplicates[identity] = colocated

    def claim_record(record: Record, visited: frozenset[Identity] = frozenset()) -> bool:
        """Match `record` with an entry that has its identity or a renamed one, and no other record.

        If a rename has freed a name and another has reused it, the first record moves on to its new name.
        """
        for identity in (record.identity, *ownership.renames.iterate_later_identities(record.identity)):
            if identity not in entries_by_identity or identity in visited:
                continue
            holder = matched.get(identity)
            may_move = (
                holder and holder.identity == identity != record.identity and identity not in duplicates
            )
            if holder is None or (may_move and claim_record(holder, visited | {identity})):
                matched[identity] = record
                return True
        return False

    orphans.sort(key=lambda record: (record.identity.sort_key, get_creation_sort_key(record)))
    orphans = [record for record in orphans if not claim_record(record)]
    moved_records.sort(key=get_creation_sort_key)
    unmatched_moved_records = [record for record in moved_records if not claim_record(record)]
    matched |= _detach_adopted_overrides(matched, entries_by_identity.values())
    return Matching(
        matched=matched,
        unchanged={
            identity
            for identity, record in matched.items()
            if get_required_action(entries_by_identity[identity], record, ownership) is None
        },
        duplicates=duplicates,
        orphans=orphans,
        unmatched_moved_records=unmatched_moved_records,
    )


def _detach_adopted_overrides(
    matched: Mapping[Identity, Record], entries: Iterable[Entry]
) -> dict[Identity, Record]:
    """Return the records whose override is another entry's record-to-be, without that override."""
    override_ids = {
        identity: record.override.record.id for identity, record in matched.items() if record.override
    }
    adopted_ids = {entry.id for entry in entries} if override_ids else set()
    return {
        identity: replace(matched[identity], override=None)
        for identity, override_id in override_ids.items()
        if override_id in adopted_ids
    }


def get_required_action(entry: Entry, record: Record, ownership: Ownership) -> Action | None:
    """Return the action that reconciles `record` with `entry`, or None if it is up to date."""
    if get_replace_reason(entry, record):
        return Action.REPLACE
    is_current = record.has_content(entry.content) and ownership.has_applied(entry, record)
    return None if is_current and not record.is_renamed_by(entry.identity) else Action.UPDATE


def get_replace_reason(entry: Entry, record: Record) -> str | None:
    """Return the reason why an update cannot reconcile `record` with `entry`, or None."""
    if _has_other_agent(entry, record):
        return "the service cannot change a record's agent"
    if record.is_expectation not in (None, entry.content.is_expectation):
        return "the service cannot turn a verdict into an expectation, or back"
    if (override := record.override) and not override.edited_record.has_content(entry.content):
        author, verdict = override.record.reviewer or "someone", override.record.content
        return f"{author} overrode the record with {verdict}; to keep that, run `fbr pull`"
    if _shows_former_reviewer(entry, record):
        return "the service cannot change the reviewer that it shows for a record"
    return None


def needs_lookup(entry: Entry, matching: Matching, records: Mapping[str, Record]) -> bool:
    """Return whether planning `entry` requires a lookup of its job and spans."""
    if entry.identity in matching.unchanged:
        return False
    record = matching.matched.get(entry.identity)
    if record is None:
        record = find_record_by_entry_id(entry, records)
        if record is None or not has_literal_address(entry, record):
            return True
    return get_replace_reason(entry, record) is not None


def find_record_by_entry_id(entry: Entry, records: Mapping[str, Record]) -> Record | None:
    """Return the record with `entry.id`. Try lowercase too, as a GUID may be copied in uppercase."""
    if entry.id is None:
        return None
    return records.get(entry.id) or records.get(entry.id.lower())


def has_literal_address(entry: Entry, record: Record) -> bool:
    """Return whether the unresolved address of `entry` equals that of `record` or of its marker."""
    return entry.address == record.address or (
        record.marker is not None and entry.address == record.identity.address
    )


def get_creation_sort_key(record: Record) -> tuple[datetime, int, str]:
    return record.creation_order


def has_same_location(first: Record, second: Record) -> bool:
    """Return whether the records have the same address, or both markers specify their span."""
    both_specify_span = all(record.marker and record.marker.child_id for record in (first, second))
    return both_specify_span or first.address == second.address


def _has_other_agent(entry: Entry, record: Record) -> bool:
    """Return whether the agent differs, unless the marker shows that the service dropped the fields."""
    if record.agent.matches_fields(entry.agent):
        return False
    return record.marker is None or not record.marker.agent.matches_fields(entry.agent)


def _shows_former_reviewer(entry: Entry, record: Record) -> bool:
    """Return whether only a new record can show a renamed reviewer. An entry's `id` keeps the record."""
    return (
        record.has_fixed_author
        and record.marker is not None
        and record.identity.reviewer == record.author != entry.identity.reviewer
        and entry.id is None
    )


def _rank_candidates(entry: Entry, records: list[Record]) -> list[Record]:
    return sorted(
        records,
        key=lambda record: (get_replace_reason(entry, record) is not None, get_creation_sort_key(record)),
    )
