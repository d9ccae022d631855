"""Determines which records a target may modify."""

from dataclasses import dataclass

from reconciler.model.addresses import Address
from reconciler.model.entries import Entry
from reconciler.model.markers import Marker, ResolvedIds, get_required_marker_version
from reconciler.model.records import Record
from reconciler.model.renames import NO_RENAMES, Renames


@dataclass(frozen=True, kw_only=True)
class Ownership:
    """An owner in one scope. Recognizes that owner's markers, and creates new ones."""

    owner: str
    scope: str
    previous_owners: frozenset[str] = frozenset()
    renames: Renames = NO_RENAMES
    assigns_root_span: bool = False  # the service assigns a span to a record that is sent without one
    requires_sentiment: bool = False  # every record in the service has a sentiment

    def is_marker_owner(self, marker: Marker) -> bool:
        return marker.owner == self.owner or marker.owner in self.previous_owners

    def is_record_owner(self, record: Record) -> bool:
        marker = record.marker
        if marker is None or marker.scope != self.scope or record.in_scope is False:
            return False
        return self.is_marker_owner(marker) and self._is_at_marker_address(record, marker)

    def has_moved_into_scope(self, record: Record) -> bool:
        """Return True if the record has this owner's marker for another scope, but is now in this scope.

        A matching entry can reclaim it. Otherwise it is not modified, because it may belong to another
        target.
        """
        marker = record.marker
        if marker is None or marker.scope == self.scope or not record.in_scope:
            return False
        return self.is_marker_owner(marker) and self._is_at_marker_address(record, marker)

    def _is_at_marker_address(self, record: Record, marker: Marker) -> bool:
        """Return True if `marker` was written for the address of `record`.

        A marker that names another trace, span or session was copied along with the rest of the metadata.
        """
        if marker.resolved_ids is None and marker.identity.address == record.address:
            return True
        if marker.identity.address.is_whole_session or record.address.is_whole_session:
            return marker.identity.address == record.address
        if marker.parent_id != record.address.parent_id:
            return False
        if marker.child_id == record.address.child_id:
            return True
        if marker.identity.address.child_id is not None:
            return False
        # The entry addresses the root span. A service stores that at trace level, or assigns the root's ID.
        return record.address.child_id is None or (marker.child_id is None and self.assigns_root_span)

    def create_marker(self, entry: Entry, address: Address) -> Marker:
        """Create the marker for the record of `entry` at `address`."""
        is_resolved = address != entry.address
        return Marker(
            owner=self.owner,
            scope=self.scope,
            identity=entry.identity,
            digest=entry.content.digest,
            agent=entry.agent,
            resolved_ids=ResolvedIds(address.parent_id, address.child_id) if is_resolved else None,
            binary_sentiment=self._get_rubric_sentiment(entry),
            version=get_required_marker_version(entry),
        )

    def has_applied(self, entry: Entry, record: Record) -> bool:
        """Return True if the record's marker shows that the current version of `entry` was applied."""
        marker = record.marker
        return (
            marker is not None
            and marker.owner == self.owner
            and marker.scope == self.scope
            and marker.identity == entry.identity
            and marker.digest == entry.content.digest
            and marker.binary_sentiment == self._get_rubric_sentiment(entry)
        )

    def _get_rubric_sentiment(self, entry: Entry) -> str | None:
        return entry.rubric_sentiment if self.requires_sentiment and entry.content.sentiment is None else None
