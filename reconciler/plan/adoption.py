"""Lets an entry with no record adopt one: the record with its `id`, or an orphan on the same span."""

from collections import defaultdict

from reconciler.model.addresses import Identity
from reconciler.model.entries import Entry
from reconciler.model.records import Record
from reconciler.plan.address_resolution import ResolvedLocation
from reconciler.plan.remote_state import RemoteState


class RecordAdoption:
    """Assigns each record to at most one entry."""

    def __init__(self, remote_state: RemoteState) -> None:
        self._ownership = remote_state.ownership
        self._matching = remote_state.matching
        self.adopted_ids: dict[str, Entry] = {}  # the adopting entry, by record ID
        # Keyed by identity with resolved span IDs. The preferred record is last.
        self._orphans: dict[Identity, list[Record]] = defaultdict(list)
        for record in reversed(remote_state.matching.orphans):
            self._orphans[record.identity.with_address(record.address)].append(record)

    def assign_record_by_id(self, entry: Entry, record: Record, location: ResolvedLocation) -> str | None:
        """Assign `record`, which has `entry.id`, to `entry`, or return an error message."""
        error_message = self._get_adoption_error(record, location)
        if error_message is None:
            self.adopted_ids[record.id] = entry
        return error_message

    def assign_orphan(self, entry: Entry, location: ResolvedLocation) -> Record | None:
        """Assign to `entry` and return an orphan whose identity has an equivalent address, if any."""
        for address in location.addresses:
            candidates = self._orphans.get(entry.identity.with_address(address), [])
            while candidates:
                record = candidates.pop()
                if record.id not in self.adopted_ids:
                    self.adopted_ids[record.id] = entry
                    return record
        return None

    def _get_adoption_error(self, record: Record, location: ResolvedLocation) -> str | None:
        if record.feature and not record.is_reviewer_override:
            return f"belongs to another feature of the service ({record.feature})"
        if record.overridden and not record.marker:
            return "was overridden, and no longer counts: specify the `id` of its override"
        if record.marker and not (
            self._ownership.is_record_owner(record) or self._ownership.has_moved_into_scope(record)
        ):
            if self._ownership.is_marker_owner(record.marker):
                return "is marked for another scope, trace or span"
            return f"belongs to the owner `{record.marker.owner}`"
        if record.id in self.adopted_ids:
            return f"is already taken over at {self.adopted_ids[record.id].source}"
        if record.marker and record.identity in self._matching.matched:
            return f"already belongs to the entry for {record.identity}"
        if location.has_record(record):
            return None
        if reason := location.error_message or location.missing_reason or location.notice:
            return f"is at {record.address}; use that address in the entry, because {reason}"
        return f"is at another address: {record.address}"
