"""Builds an evaluation set from the reviewed runs. Requests only the data that the files lack."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import batched, chain

from reconciler.export.dataset_fields import InputsIndex, attach_generated_tags, attach_history
from reconciler.export.reader import ExportFile, ExportRow, get_row_address
from reconciler.export.rows import (
    FeedbackItem,
    attach_feedback,
    build_empty_row,
    build_run_row,
    has_lost_spans,
    is_final,
    is_outdated,
    serialize_feedback,
)
from reconciler.export.session_rows import build_session_row
from reconciler.model.addresses import Address
from reconciler.model.agents import Agent
from reconciler.model.config import Target
from reconciler.model.entries import Entry
from reconciler.model.errors import UsageError
from reconciler.model.outcomes import list_overruled_identities
from reconciler.model.queues import Queue
from reconciler.model.records import SourceType
from reconciler.model.reviews import SharedCategories
from reconciler.model.runs import Run, is_in_session
from reconciler.query.data_source import AnalyticsDataSource
from reconciler.query.record_filters import Filters
from reconciler.query.run_traces import fetch_run_traces
from reconciler.query.sync_status import ListedRecord, Standing

_BATCH_SIZE = 200  # The maximum number of traces or sessions in memory.
_SESSION_BATCH_SIZE = 50  # Likewise for whole sessions, each of which has many traces.


@dataclass(kw_only=True)
class _FeedbackGroup:
    """The feedback on one trace, session or run."""

    items: list[Entry | ListedRecord] = field(default_factory=list)
    selected: set[Address] = field(default_factory=set)  # Addresses that match the filters.


type _GroupsById = defaultdict[str, _FeedbackGroup]


@dataclass(kw_only=True)
class ExportResult:
    """The result of an export. It is complete after the last row is consumed."""

    counts: Counter[str] = field(
        default_factory=Counter
    )  # Keys: rows, added, removed, kept, bare, incomplete.
    inputs_index: InputsIndex = field(default_factory=InputsIndex)
    conflicting_expectations: list[str] = field(
        default_factory=list
    )  # Expectations omitted because their values conflict.
    notices: list[str] = field(default_factory=list)
    failures: list[str] = field(default_factory=list)


class Exporter:
    """Filters select runs. A row has all entries of its run, so `--negative` retains expected values."""

    def __init__(
        self,
        data_source: AnalyticsDataSource,
        filters: Filters,
        old_export: ExportFile,
        *,
        queue: Queue | None,
    ) -> None:
        data_source.connections.check_trace_id(filters.address.trace)
        self.result = ExportResult()
        self._data_source = data_source
        self._filters = filters
        self._queue = queue
        self._old_export = old_export

    def iterate_rows(self) -> Iterator[ExportRow]:
        """Yield rows by target and ID, whole sessions last. Previous rows of unselected targets are kept."""
        targets = {target.name: target for target in self._data_source.connections.targets}
        configured_names = {target.name for target in self._data_source.connections.config.targets}
        if unknown := sorted(set(self._old_export.targets) - configured_names):
            hint = "if it was renamed, change `target` in those rows"
            raise UsageError(
                f"the file has rows of the target `{unknown[0]}`, which is not in fbr.yaml: {hint}"
            )
        for name in sorted({*targets, *self._old_export.targets}):
            rows = self._build_rows(targets[name]) if name in targets else self._read_old_rows(name)
            for row in rows:
                self.result.counts["rows"] += 1
                self.result.inputs_index.add_row(row)
                yield row
        self.result.notices += self._data_source.connections.list_notices()

    def _read_old_rows(self, target: str) -> Iterator[ExportRow]:
        for parent_id in sorted(self._old_export.list_parent_ids(target)):
            yield from self._old_export.read_rows(target, parent_id).values()
        for session_id in sorted(self._old_export.list_session_ids(target)):
            yield from filter(None, [self._old_export.read_session_row(target, session_id)])

    def _build_rows(self, target: Target) -> Iterator[ExportRow]:
        groups, session_groups = self._group_feedback(target)
        yield from self._build_run_rows(target, groups)
        yield from self._build_session_rows(target, session_groups)

    def _build_session_rows(self, target: Target, groups: _GroupsById) -> Iterator[ExportRow]:
        """Yield a row for each whole session. Each is looked up again, because it may have new turns."""
        selected = (session_id for session_id, group in groups.items() if group.selected)
        session_ids = sorted({*selected, *self._old_export.list_session_ids(target.name)})
        for batch in batched(session_ids, _SESSION_BATCH_SIZE, strict=False):
            backend = self._data_source.get_backend(target)
            runs_by_session = backend.get_session_runs(batch)
            old_rows = {id: self._old_export.read_session_row(target.name, id) for id in batch}
            old_run_rows = {id: _index_session_runs(old_rows[id]) for id in batch}
            known_rows = {address: row for rows in old_run_rows.values() for address, row in rows.items()}
            all_runs = chain(*runs_by_session.values())
            unfetched_runs = [run for run in all_runs if not is_final(known_rows.get(run.address, {}))]
            fetched_rows = self._fetch_rows(target, unfetched_runs, known_rows)
            for id in batch:
                address, old_row = Address(session=id), old_rows[id]
                run_addresses = [run.address for run in runs_by_session.get(id, ())]
                run_rows = old_run_rows[id] | {
                    item: fetched_rows[item] for item in run_addresses if item in fetched_rows
                }
                url = backend.get_trace_url(address) if run_addresses else (old_row or {}).get("url")
                row = build_session_row(target.name, address, run_rows.values(), url=url)
                row |= {key: value for key, value in (old_row or {}).items() if key not in row}
                # If any turn has expired, the row is its only copy.
                exists = bool(run_addresses) and old_run_rows[id].keys() <= set(run_addresses)
                yield from self._finalize_row(row, groups[id], old_row=old_row, exists=exists)

    def _build_run_rows(self, target: Target, groups: _GroupsById) -> Iterator[ExportRow]:
        selected = (parent_id for parent_id, group in groups.items() if group.selected)
        for batch in batched(
            sorted({*selected, *self._old_export.list_parent_ids(target.name)}), _BATCH_SIZE, strict=False
        ):
            old_rows = {parent_id: self._old_export.read_rows(target.name, parent_id) for parent_id in batch}
            stale_ids = [
                parent_id
                for parent_id in batch
                if not self._can_reuse_rows(old_rows[parent_id], groups[parent_id])
            ]
            runs = defaultdict(list)
            for run in self._data_source.get_backend(target).get_runs_by_id(stale_ids) if stale_ids else ():
                runs[run.address.parent_id].append(run)
            run_groups = {
                parent_id: _group_by_run(parent_id, groups[parent_id], old_rows[parent_id], runs[parent_id])
                for parent_id in batch
            }
            unfetched_runs = [
                run
                for parent_id in batch
                for run in runs[parent_id]
                if run.address in run_groups[parent_id]
                and not is_final(old_rows[parent_id].get(run.address, {}))
            ]
            known_rows = {address: row for rows in old_rows.values() for address, row in rows.items()}
            fetched_rows = self._fetch_rows(target, unfetched_runs, known_rows)
            for parent_id in batch:
                existing = {run.address for run in runs[parent_id]}
                for address in sorted(
                    {*run_groups[parent_id], *old_rows[parent_id]}, key=lambda item: item.sort_key
                ):
                    old_row = old_rows[parent_id].get(address)
                    row = fetched_rows.get(address) or build_empty_row(target.name, address) | (old_row or {})
                    if old_row and is_outdated(old_row) and address in existing - fetched_rows.keys():
                        del row["documents"]  # The fetch failed, so the next export must retry it.
                    group = run_groups[parent_id].get(address, _FeedbackGroup())
                    yield from self._finalize_row(row, group, old_row=old_row, exists=address in existing)

    def _finalize_row(
        self, row: ExportRow, group: _FeedbackGroup, *, old_row: ExportRow | None, exists: bool
    ) -> Iterator[ExportRow]:
        """Yield `row` with its feedback if it is selected or is the only copy of its conversation."""
        counts = self.result.counts
        feedback = sorted(map(serialize_feedback, group.items), key=_get_sort_key)
        if old_row and not exists:  # The records expired with the trace.
            record_ids = {item.get("record") for item in feedback} | {None}
            feedback += [item for item in old_row["feedback"] if item.get("record") not in record_ids]
        entries = [item for item in group.items if isinstance(item, Entry)]
        entries = list(map(SharedCategories(entries).fill_entry, entries))
        row, conflicting_names = attach_feedback(row, feedback, entries)
        if group.selected and self._matches_run(row):
            counts["added"] += old_row is None
        elif old_row and old_row.get("status") and not exists:
            counts["kept"] += 1
        else:
            counts["removed"] += old_row is not None
            return
        counts["bare"] += row.get("status") is None
        counts["incomplete"] += row["status"] is not None and None in (row["input"], row["output"])
        self.result.conflicting_expectations += (
            f"`{name}` of {Address.from_dict(feedback[0]).parent_id}" for name in conflicting_names
        )
        yield attach_generated_tags(attach_history(row))

    def _group_feedback(self, target: Target) -> tuple[_GroupsById, _GroupsById]:
        """Return the feedback on runs by parent ID, and that on whole sessions by session ID."""
        entries = self._data_source.list_target_entries(target)
        records = self._list_matching_records(target)
        unmanaged_records = [record for record in records if record.standing is Standing.UNMANAGED]
        matches_entry = self._create_entry_filter(target, records)
        overruled_identities = list_overruled_identities(entries) if self._filters.selects_outcomes else ()
        shared_categories = SharedCategories(entries if self._filters.categories else ())
        trace_ids_by_job = self._resolve_job_traces(target, entries)
        run_groups: _GroupsById = defaultdict(_FeedbackGroup)
        session_groups: _GroupsById = defaultdict(_FeedbackGroup)
        for item in (*entries, *(unmanaged_records if self._includes_unmanaged else ())):
            groups = session_groups if item.address.is_whole_session else run_groups
            group = groups[trace_ids_by_job.get(item.address.job or "") or item.address.parent_id]
            group.items.append(item)
            if self._queue and not self._queue.find_run(target.name, item.address):
                continue
            if not isinstance(item, Entry) or (
                matches_entry(shared_categories.fill_entry(item))
                and item.identity not in overruled_identities
            ):
                group.selected.add(item.address)
        return run_groups, session_groups

    @property
    def _includes_unmanaged(self) -> bool:
        return self._filters.managed is False or bool(self._filters.sources - {SourceType.HUMAN})

    @property
    def _requires_records(self) -> bool:
        """Return True if the filters cannot be evaluated on entries alone."""
        filters = self._filters
        time_bound = filters.after or filters.before
        return self._includes_unmanaged or bool(
            time_bound or filters.statuses or filters.category_ids or filters.agent.id
        )

    def _list_matching_records(self, target: Target) -> list[ListedRecord]:
        if not self._requires_records:
            return []
        filters = replace(self._filters, agent=Agent(id=self._filters.agent.id))  # Versions match on runs.
        return self._data_source.record_service.list_target_records(target, filters)

    def _create_entry_filter(
        self, target: Target, records: Sequence[ListedRecord]
    ) -> Callable[[Entry], bool]:
        if self._filters.address.job and not self._requires_records:
            return self._filters.resolve_job(self._data_source.get_backend(target)).matches_entry
        if not self._requires_records:
            return self._filters.matches_entry
        identities = {record.entry.identity for record in records if record.entry}
        return lambda entry: entry.identity in identities

    def _matches_run(self, row: ExportRow) -> bool:
        session, version = self._filters.address.session, self._filters.agent.version
        return is_in_session(row.get("session"), session) and version in (None, row.get("agent_version"))

    def _resolve_job_traces(self, target: Target, entries: Sequence[Entry]) -> dict[str, str | None]:
        jobs = {entry.address.job for entry in entries if entry.address.job}
        traces = {job: self._old_export.get_job_trace_id(target.name, job) for job in sorted(jobs)}
        if unresolved_jobs := [job for job, trace in traces.items() if trace is None]:
            traces |= self._data_source.get_backend(target).get_job_trace_ids(unresolved_jobs)
        return traces

    def _can_reuse_rows(self, old_rows: Mapping[Address, ExportRow], group: _FeedbackGroup) -> bool:
        """Return True if `old_rows` are all final and are exactly the selected runs."""
        runs = {_find_old_run(address, old_rows) for address in group.selected}
        return runs == old_rows.keys() and all(
            is_final(row) and self._matches_run(row) for row in old_rows.values()
        )

    def _fetch_rows(
        self, target: Target, runs: Sequence[Run], old_rows: Mapping[Address, ExportRow]
    ) -> dict[Address, ExportRow]:
        if not runs:
            return {}
        backend, rows = self._data_source.get_backend(target), {}
        for run, trace in zip(runs, fetch_run_traces(backend, runs), strict=True):
            old_row = old_rows.get(run.address, {})
            if trace.error:
                self.result.failures.append(f"the spans of {run.address} cannot be read: {trace.error}")
            elif has_lost_spans(trace, old_row):
                rows[run.address] = build_empty_row(target.name, run.address) | old_row
            else:
                row = build_run_row(target.name, run, trace, url=backend.get_trace_url(run.address))
                rows[run.address] = row | {key: value for key, value in old_row.items() if key not in row}
        return rows


def _index_session_runs(session_row: ExportRow | None) -> dict[Address, ExportRow]:
    return {get_row_address(row): row for row in (session_row or {}).get("session_runs", ())}


def _group_by_run(
    parent_id: str, group: _FeedbackGroup, old_rows: Mapping[Address, ExportRow], runs: Sequence[Run]
) -> dict[Address, _FeedbackGroup]:
    """Partition `group` by run. A session has one run per turn, and a trace has one run."""
    run_groups: dict[Address, _FeedbackGroup] = defaultdict(_FeedbackGroup)
    for item in group.items:
        address = item.address
        run_address = next(
            (run.address for run in runs if run.address.trace or run.has_address(address)), None
        )
        is_resolved_job = address.job and address.job != parent_id
        default = (
            Address(trace=parent_id) if is_resolved_job else replace(address, span=None, long_span_id=None)
        )
        run_group = run_groups[_find_old_run(address, old_rows) or run_address or default]
        run_group.items.append(item)
        run_group.selected |= group.selected & {address}
    return run_groups


def _find_old_run(address: Address, old_rows: Mapping[Address, ExportRow]) -> Address | None:
    """Return the run address of the previous row that feedback at `address` belongs to."""
    for run, row in old_rows.items():
        if run.event is None or address.event in (
            run.event,
            *(item.get("event") for item in row["feedback"]),
        ):
            return run
    return None


def _get_sort_key(feedback: FeedbackItem) -> tuple[str, ...]:
    labels = (feedback.get(name) or "" for name in ("name", "reviewer", "key", "record"))
    return (*Address.from_dict(feedback).sort_key, *labels, "final" if feedback.get("final") else "")
