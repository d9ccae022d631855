"""Indexes the entries of each source as `stats` does, and gives the report's items their runs' fields."""

from collections.abc import Collection, Mapping, Sequence
from copy import copy
from dataclasses import dataclass, field

from reconciler.analytics.grouping import Grouping, GroupingField
from reconciler.analytics.record_entries import convert_source_records
from reconciler.analytics.report_items import ORIGINS_BY_SOURCE, EntryStanding, Origin, ReportItem
from reconciler.analytics.run_index import RunIndex
from reconciler.backends.spec import BackendSpec, get_backend_specs
from reconciler.model.addresses import Address
from reconciler.model.entries import Entry
from reconciler.model.errors import FbrError
from reconciler.model.outcomes import ItemOutcome, compute_outcomes, list_overruled_identities
from reconciler.model.records import Record
from reconciler.query.data_source import AnalyticsDataSource

OVERRULED_LABEL = "overruled"
MAX_OPTIONAL_LOOKUPS = 1000
_WEEK = Grouping(GroupingField.WEEK)


@dataclass
class Source:
    """The entries that `stats` counts for one origin, with their outcomes and their runs."""

    entries: Sequence[Entry]
    run_index: RunIndex
    skipped_addresses: set[Address] = field(default_factory=set)  # whose runs are needed, but not fetched
    unversioned_addresses: set[Address] = field(default_factory=set)  # on a back end that has no versions

    def __post_init__(self) -> None:
        self._outcomes = {outcome.item: outcome for outcome in compute_outcomes(self.entries)}

    def get_outcome(self, entry: Entry) -> ItemOutcome:
        """Return the outcome of the item of `entry`, or that of `entry` alone if the item is not counted."""
        return self._outcomes.get(entry.identity.item) or compute_outcomes([entry])[0]

    def get_run_index(self, grouping: Grouping) -> RunIndex:
        """Return the index of the runs that `stats` fetches for `grouping`."""
        if grouping.field is not GroupingField.AGENT_VERSION or not self.unversioned_addresses:
            return self.run_index
        run_index = copy(self.run_index)
        run_index.runs = {
            address: run
            for address, run in run_index.runs.items()
            if address not in self.unversioned_addresses
        }
        return run_index

    def can_group_by(self, grouping: Grouping) -> bool:
        """Return False if an item's group depends on a run that was not fetched."""
        return not grouping.is_run_field or all(
            grouping.get_groups(outcome, self.run_index) != [None]
            for item, outcome in self._outcomes.items()
            if item.address in self.skipped_addresses
        )


type Sources = Mapping[Origin, Source]


def index_sources(data_source: AnalyticsDataSource, records: Sequence[Record]) -> Sources:
    entries = data_source.list_entries()
    sources = {Origin.REVIEWERS: Source(entries, RunIndex(entries))}
    for source_type, origin in ORIGINS_BY_SOURCE.items():
        record_entries = convert_source_records(records, source_type, data_source.rubric)
        sources[origin] = Source(record_entries, RunIndex(record_entries, context_entries=entries))
    return sources | {Origin.PROJECTS: Source([], RunIndex(entries))}


def fetch_item_runs(
    data_source: AnalyticsDataSource, items: Sequence[ReportItem], sources: Sources, *, is_required: bool
) -> list[str]:
    """Fetch the runs that `items` need, and return a notice for those that were skipped.

    Unless `is_required`, a failure is only a notice, and expensive lookups for unmanaged records are limited.
    """
    specs = {target.name: get_backend_specs()[target.backend] for target in data_source.connections.targets}
    active_ids = {
        entry.address.parent_id for entries in data_source.active_entries.values() for entry in entries
    }
    pending_items = [
        item
        for item in items
        if (item.standing is not EntryStanding.ARCHIVED or item.entry.address.parent_id in active_ids)
        and (is_required or _needs_run(item, sources[item.origin], specs[item.record.target]))
    ]
    notices = []
    optional_ids = _list_expensive_parent_ids(pending_items, specs)
    skipped_ids = optional_ids if len(optional_ids) > MAX_OPTIONAL_LOOKUPS and not is_required else set()
    if skipped_ids:
        notices.append(
            f"the {len(skipped_ids):,} traces that have only others' records were not read, so the "
            "charts that need them are omitted: pass --since, or run `fbr stats --source human --by week`"
        )
    entries_by_target: dict[str, list[Entry]] = {name: [] for name in specs}
    for item in pending_items:
        if item.entry.address.parent_id not in skipped_ids:
            entries_by_target[item.record.target].append(item.entry)
    addresses = {entry.address for entries in entries_by_target.values() for entry in entries}
    try:
        runs = data_source.with_entries(entries_by_target, noun="record").fetch_runs(addresses)
    except FbrError as error:
        if is_required:
            raise
        notices.append(f"the traces cannot be read, so the charts that need them are omitted: {error}")
        runs, addresses = {}, set()
    for item in pending_items:
        address, source = item.entry.address, sources[item.origin]
        if address not in addresses:
            source.skipped_addresses.add(address)
        elif address in runs:
            item.run = source.run_index.runs[address] = runs[address]
            if not specs[item.record.target].has_versions:
                source.unversioned_addresses.add(address)
    return notices


def annotate_items(data_source: AnalyticsDataSource, items: Sequence[ReportItem], sources: Sources) -> None:
    """Set the fields of `items` that depend on their runs and outcomes."""
    backends = {target.name: data_source.get_backend(target) for target in data_source.connections.targets}
    overruled_identities = list_overruled_identities(sources[Origin.REVIEWERS].entries)
    for item in items:
        source, backend, entry = sources[item.origin], backends[item.record.target], item.entry
        outcome = source.get_outcome(entry)
        item.time = source.run_index.get_time(outcome)
        (item.week,) = _WEEK.get_groups(outcome, source.run_index)
        item.agent_version = source.run_index.get_version(outcome)
        if item.has_record or item.run:
            item.url = backend.get_trace_url(
                item.run.address if entry.address.job and item.run else item.record.address
            )
        is_trace_missing = backend.has_traces and not (item.run or entry.address in source.skipped_addresses)
        if is_trace_missing and item.standing in (EntryStanding.DELETED, EntryStanding.NO_RECORD):
            item.standing = EntryStanding.EXPIRED
        conditions_by_label = {
            "final": entry.identity.final,
            "disputed": outcome.is_disputed,
            OVERRULED_LABEL: item.origin is Origin.REVIEWERS and entry.identity in overruled_identities,
            "not applicable": entry.is_not_applicable,
            "whole session": entry.address.is_whole_session,
            "overridden": item.record.overridden,
        }
        item.labels = [label for label, condition in conditions_by_label.items() if condition]


def _needs_run(item: ReportItem, source: Source, spec: BackendSpec) -> bool:
    """Return False if the entries state everything that the report would take from the run of `item`."""
    if spec.traces_have_sessions or "session" in spec.fields or not item.has_record:
        return True
    outcome = source.get_outcome(item.entry)
    return not (source.run_index.get_time(outcome) and source.run_index.get_version(outcome))


def _list_expensive_parent_ids(items: Collection[ReportItem], specs: Mapping[str, BackendSpec]) -> set[str]:
    """Return the IDs that no entry has, on the back ends that read all spans or events to look up a run."""
    target_names = {
        name for name, spec in specs.items() if spec.stores_version_in_spans or "trace" not in spec.fields
    }
    parent_ids = {item.entry.address.parent_id for item in items if item.record.target in target_names}
    return parent_ids - {item.entry.address.parent_id for item in items if item.origin is Origin.REVIEWERS}
