"""The planner's inputs."""

from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field

from reconciler.model.addresses import Identity
from reconciler.model.entries import Entry
from reconciler.model.errors import ServiceError
from reconciler.model.ownership import Ownership
from reconciler.model.records import Category, DesiredRecord, Record
from reconciler.plan.address_resolution import TraceLookups
from reconciler.plan.matching import Matching


@dataclass(frozen=True, kw_only=True)
class RemoteState:
    """The entries to plan, and the service's data that is relevant to them."""

    entries: Sequence[Entry]
    ownership: Ownership
    records: Mapping[str, Record]  # by id
    matching: Matching
    lookups: TraceLookups | None  # None for a store without traces
    categories: Mapping[str, Category] | ServiceError | None  # None if any name is valid
    unchecked_count: int  # entries that a partial plan did not check
    # Local state of the entries that have no record:
    previously_applied: Collection[Identity] = ()
    applied_record_ids: Mapping[Identity, Collection[str]] = field(default_factory=dict)  # from the journal

    @property
    def unmatched_entries(self) -> list[Entry]:
        return [entry for entry in self.entries if entry.identity not in self.matching.matched]

    def has_trace(self, entry: Entry) -> bool:
        """Return whether the service is known to have the trace of `entry`, or a record for it."""
        if entry.identity in self.matching.matched or self.lookups is None:
            return True
        trace = self.lookups.find_trace(entry.address)
        return trace is not None and trace.exists and not trace.error

    @property
    def unmanaged_records(self) -> list[Record]:
        """Return the records that the target does not own."""
        matched_ids = {record.id for record in self.matching.matched.values()}
        return [
            record
            for record in self.records.values()
            if not (record.id in matched_ids or self.ownership.is_record_owner(record))
        ]


@dataclass(frozen=True, kw_only=True)
class TargetPolicy:
    """The planner settings of one target."""

    name: str
    title: str
    missing_traces: str
    recreates_expired: bool  # fbr.yaml explicitly sets `missing_traces: create`
    max_deletes: int | None
    unresolved_target: str | None  # another target whose scope is unknown and may be the same
    shows_only_last: bool  # of several records at one address
    reuses_ids: bool  # the service may assign a deleted record's ID to a new record
    get_rejection_reason: Callable[[Record | None, DesiredRecord], str | None]
    get_warnings: Callable[[Record | None, DesiredRecord | None], Iterable[str]]
