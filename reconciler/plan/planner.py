"""The rules that determine the change for each entry."""

from collections.abc import Iterable
from dataclasses import replace

from reconciler.model.addresses import Address
from reconciler.model.entries import NO_SOURCE_LOCATION, Entry
from reconciler.model.records import DesiredRecord, Record
from reconciler.plan.address_collisions import iterate_collision_notices
from reconciler.plan.address_resolution import ResolvedLocation, resolve_address
from reconciler.plan.adoption import RecordAdoption
from reconciler.plan.categories import CategoryValidator
from reconciler.plan.changes import Action, Change
from reconciler.plan.contradictions import iterate_contradiction_notices
from reconciler.plan.deletes import plan_deletes
from reconciler.plan.drift import get_update_reason, was_altered_by_service
from reconciler.plan.duplicates import DuplicateIndex
from reconciler.plan.mass_deletes import get_mass_delete_error
from reconciler.plan.matching import (
    find_record_by_entry_id,
    get_replace_reason,
    get_required_action,
    has_literal_address,
)
from reconciler.plan.plans import UNVERIFIED_EXPIRY_MESSAGE, Notice, NoticeKind, TargetPlan
from reconciler.plan.remote_state import RemoteState, TargetPolicy
from reconciler.plan.successors import SuccessorKey, UnappliedEntryIndex, get_entry_successor_keys


def make_plan(remote_state: RemoteState, policy: TargetPolicy) -> TargetPlan:
    return _Planner(remote_state, policy).build_plan()


class _Planner:
    """Collects one target's changes and notices."""

    def __init__(self, remote_state: RemoteState, policy: TargetPolicy) -> None:
        self._remote_state = remote_state
        self._policy = policy
        self._ownership = remote_state.ownership
        self._matching = remote_state.matching
        self._categories = CategoryValidator(remote_state.categories)
        self._adoption = RecordAdoption(remote_state)
        self._duplicate_index = DuplicateIndex(remote_state, self._adoption.adopted_ids)
        self._unapplied = UnappliedEntryIndex()
        self._changes: list[Change] = []
        self._notices: list[Notice] = []
        self._unchanged_count = 0
        self._expired_entries: list[Entry] = []
        self._unverified_entries: list[Entry] = []
        self._recordless_entries: list[Entry] = []
        self._suspected_typos: list[Entry] = []

    def build_plan(self) -> TargetPlan:
        self._plan_entries()
        self._changes.sort(key=lambda change: change.source or NO_SOURCE_LOCATION)
        self._notices += iterate_collision_notices(
            self._changes, self._adoption.adopted_ids, self._remote_state, self._policy
        )
        self._notices += iterate_contradiction_notices(self._remote_state, target=self._policy.name)
        self._plan_deletes()
        self._add_summary_notices()

        owned_count = self._matching.owned_count + self._remote_state.unchecked_count
        unheld_changes = [change for change in self._changes if change.held is None]
        if warning := get_mass_delete_error(
            unheld_changes, owned_count=owned_count, max_deletes=self._policy.max_deletes
        ):
            self._add_notice(warning)
        new_categories = sorted(self._categories.new_names)
        for name in new_categories:
            self._add_notice(self._categories.format_creation_notice(name), kind=NoticeKind.CATEGORY)
        self._notices.sort(key=lambda notice: notice.entry.source if notice.entry else NO_SOURCE_LOCATION)
        return TargetPlan(
            name=self._policy.name,
            title=self._policy.title,
            changes=self._changes,
            notices=self._notices,
            unchanged_count=self._unchanged_count,
            owned_count=owned_count,
            expired_entries=self._expired_entries,
            recordless_entries=self._recordless_entries,
            unverified_entries=self._unverified_entries,
            suspected_typos=self._suspected_typos,
            new_categories=new_categories,
        )

    def _plan_entries(self) -> None:
        unmatched_entries = []
        for entry in self._remote_state.entries:
            if entry.identity in self._matching.unchanged and not entry.agent:  # an agent may need a notice
                self._unchanged_count += 1
            elif record := self._matching.matched.get(entry.identity):
                self._reconcile_record(entry, record)
            else:
                unmatched_entries.append(entry)
        entries_without_id = []
        for entry in unmatched_entries:  # entries with an `id` adopt records first
            if entry.id and not self._is_record_deleted(entry):
                self._plan_adoption(entry)
            else:
                entries_without_id.append(entry)
        for entry in entries_without_id:
            self._plan_unmatched_entry(entry)

    def _plan_deletes(self) -> None:
        adopted_ids = self._adoption.adopted_ids
        for change in plan_deletes(
            self._matching, self._policy, adopted_ids=adopted_ids, unapplied=self._unapplied
        ):
            self._changes.append(change)
            for warning in self._policy.get_warnings(change.record, None):
                self._add_notice(f"{change.identity}: {warning}")

    def _add_summary_notices(self) -> None:
        current_reviewers = self._ownership.renames.current_reviewers
        reviewers = {change.identity.reviewer for change in self._changes if change.action is Action.CREATE}
        for name in sorted(filter(None, reviewers & current_reviewers.keys())):
            self._add_notice(
                f"new entries have the reviewer `{name}`, who was renamed to `{current_reviewers[name]}`: "
                "run `fbr rename reviewer` again, or the two count as different people"
            )
        if self._expired_entries:
            self._add_notice(
                f"expired entries, which have neither a record nor a trace: {len(self._expired_entries):,}; "
                "`fbr pull --archive` moves them out of the plan"
            )
        moved_records = self._matching.unmatched_moved_records
        moved_ids = [record.id for record in moved_records if record.id not in self._adoption.adopted_ids]
        if moved_ids:
            self._add_notice(
                f"records that were marked in another scope and that no entry needs: {len(moved_ids):,}; "
                f"they are not modified (such as {moved_ids[0]})"
            )

    # Entries that have a record

    def _reconcile_record(self, entry: Entry, record: Record, *, adoption_reason: str | None = None) -> None:
        """Plan the change to `record`, if any. `adoption_reason` is set if `entry` adopts it."""
        record = record.normalize_for(entry.content)
        action = get_required_action(entry, record, self._ownership)
        if action is Action.REPLACE:
            self._plan_replace(entry, record)
            return
        if not record.agent.matches_fields(entry.agent):
            self._add_notice("the service did not keep this entry's agent fields", entry)
        if action is Action.UPDATE:
            self._plan_update(entry, record, adoption_reason)
        else:
            self._unchanged_count += 1

    def _plan_update(self, entry: Entry, record: Record, adoption_reason: str | None) -> None:
        is_content_equal = record.has_content(entry.content)
        overwrites = (record.is_externally_modified and not is_content_equal) or _is_name_overwritten(
            record, entry
        )
        desired = DesiredRecord(
            address=record.address,
            content=record.content if is_content_equal else entry.content,
            marker=self._ownership.create_marker(entry, record.address),
            agent=record.agent,
        )
        is_transferred = record.marker is None or record.marker.owner != self._ownership.owner
        is_recreated = is_transferred and record.has_fixed_owner
        reasons = [
            adoption_reason or get_update_reason(entry, record, self._ownership),
            _describe_overwrite(record) if overwrites else None,
            "deletes it for a copy with a new id, as the service cannot transfer it"
            if is_recreated
            else None,
        ]
        reason = " and ".join(filter(None, reasons)) or None
        is_resent = was_altered_by_service(entry, record, self._ownership)  # retried by every run
        needs_yes = overwrites or is_resent or is_recreated
        change = self._build_change(Action.UPDATE, entry, desired)
        self._add_change(replace(change, record=record, reason=reason, needs_yes=needs_yes))

    def _plan_replace(self, entry: Entry, record: Record) -> None:
        location = self._resolve_location(entry)
        if not self._can_create(entry, location):
            return
        reason = get_replace_reason(entry, record)
        desired = self._build_desired(entry, replace(location, agent=record.agent or location.agent))
        change = self._build_change(Action.REPLACE, entry, desired)
        self._add_change(
            replace(change, record=record, reason=reason, needs_yes=True), self._get_warnings(entry, location)
        )

    # Entries that have no record

    def _plan_adoption(self, entry: Entry) -> None:
        record = self._find_record_by_id(entry)
        if record is None:
            hint = (
                "correct the `id`, or remove it to create a new record; "
                "after a move to another back end, run `fbr edit --all --unset id`"
            )
            address = self._resolve_location(entry).address
            self._block_entry(entry, address, f"the record {entry.id} is not found here: {hint}")
            return
        location = (
            ResolvedLocation(address=record.address)
            if has_literal_address(entry, record)
            else self._resolve_location(entry)
        )
        if error_message := self._adoption.assign_record_by_id(entry, record, location):
            self._block_entry(entry, location.address, f"the record {entry.id} {error_message}")
        else:
            self._reconcile_record(entry, record, adoption_reason="takes over the record")

    def _find_record_by_id(self, entry: Entry) -> Record | None:
        """Return the record with `entry.id`, unless the ID may have been reused for another record."""
        record = find_record_by_entry_id(entry, self._remote_state.records)
        if record and self._policy.reuses_ids and entry.identity in self._remote_state.previously_applied:
            return record if self._is_probable_match(record, entry) else None
        return record

    def _is_probable_match(self, record: Record, entry: Entry) -> bool:
        """Return whether `record` has the address and content of `entry`, and no other owner or entry."""
        if not (has_literal_address(entry, record) or self._resolve_location(entry).has_record(record)):
            return False
        if record.marker:
            return (
                self._ownership.is_marker_owner(record.marker)
                and record.identity not in self._matching.matched
            )
        has_same_comment = bool(entry.content.comment) and record.content.comment == entry.content.comment
        return has_same_comment or record.has_content(entry.content)

    def _is_record_deleted(self, entry: Entry) -> bool:
        """Return whether an old entry's `id` no longer exists, and cannot be a typo for another record."""
        if self._find_record_by_id(entry):
            return False
        is_new = entry.identity not in self._remote_state.previously_applied
        return not (is_new or self._duplicate_index.has_unmarked_record(self._resolve_location(entry)))

    def _plan_unmatched_entry(self, entry: Entry) -> None:
        location = self._resolve_location(entry)
        if record := self._adoption.assign_orphan(entry, location):
            self._reconcile_record(entry, record, adoption_reason="names the same span another way")
            return
        is_new = entry.identity not in self._remote_state.previously_applied
        former_record = self._find_former_record(entry, location)
        duplicate = former_record or self._duplicate_index.find_erased_marker_record(entry, location)
        if not is_new and duplicate is None and location.error_message is None:
            if self._has_expired(location):
                self._add_expired_entry(entry)
                return
            self._recordless_entries.append(entry)
        if duplicate:
            match_reason = (
                "has the id that this entry got"
                if duplicate is former_record
                else "has this address and comment"
            )
            problem = f"the record {duplicate.id} {match_reason}, but no marker"
            self._block_entry(entry, location.address, f"{problem}: add `id: {duplicate.id}` to adopt it")
        elif self._can_create(entry, location):
            reason = None if is_new else "the entry is not new: if its record was deleted, this recreates it"
            change = self._build_change(Action.CREATE, entry, self._build_desired(entry, location))
            self._add_change(replace(change, reason=reason), self._get_warnings(entry, location))

    def _find_former_record(self, entry: Entry, location: ResolvedLocation) -> Record | None:
        """Return the record that the journal has for `entry`, if it still exists with its marker erased."""
        for record_id in self._remote_state.applied_record_ids.get(entry.identity, ()):
            record = self._remote_state.records.get(record_id)
            if not record or record.marker or record.overridden or record_id in self._adoption.adopted_ids:
                continue
            if not self._policy.reuses_ids or (
                location.has_record(record) and record.has_content(entry.content)
            ):
                return record
        return None

    def _add_expired_entry(self, entry: Entry) -> None:
        """Count `entry` as expired. Add a notice unless its trace is known to have existed."""
        self._expired_entries.append(entry)
        if not (entry.trace_time or entry.identity in self._remote_state.applied_record_ids):
            self._unverified_entries.append(entry)
            self._add_notice(UNVERIFIED_EXPIRY_MESSAGE, entry)

    def _has_expired(self, location: ResolvedLocation) -> bool:
        """Return whether a previously applied entry with no record has expired at `location`."""
        return location.is_trace_missing and not (self._policy.recreates_expired and location.has_ids)

    # New records

    def _can_create(self, entry: Entry, location: ResolvedLocation) -> bool:
        """Return whether a record can be created at `location`. If not, block or skip `entry`."""
        missing_reason, missing_traces = location.missing_reason, self._policy.missing_traces
        is_blocking = missing_traces == "block" or (missing_traces == "create" and not location.has_ids)
        if location.is_trace_missing and is_blocking:
            self._suspected_typos.append(entry)
        if location.error_message:
            self._block_entry(entry, location.address, location.error_message)
        elif missing_reason and missing_traces == "skip":
            self._block_entry(entry, location.address, f"skipped: {missing_reason}", kind=NoticeKind.NOTICE)
        elif missing_reason and not location.has_ids:
            self._block_entry(
                entry, location.address, f"{missing_reason}: correct it, or specify `trace` and `span` ids"
            )
        elif missing_reason and missing_traces == "block":
            hint = "correct the id, or set the target's `missing_traces` to `skip` or `create`"
            self._block_entry(entry, location.address, f"{missing_reason}: {hint}")
        else:
            return True
        return False

    def _build_desired(self, entry: Entry, location: ResolvedLocation) -> DesiredRecord:
        return DesiredRecord(
            address=location.address,
            content=entry.content,
            marker=self._ownership.create_marker(entry, location.address),
            agent=entry.agent.with_defaults(location.agent),
        )

    def _get_warnings(self, entry: Entry, location: ResolvedLocation) -> list[str]:
        location_warnings = filter(None, [location.missing_reason, location.notice])
        return [*location_warnings, *self._duplicate_index.get_warnings(entry, location)]

    def _resolve_location(self, entry: Entry) -> ResolvedLocation:
        return resolve_address(entry.address, self._remote_state.lookups)

    # Change and notice collection

    def _build_change(self, action: Action, entry: Entry, desired: DesiredRecord) -> Change:
        return Change(
            action=action,
            target=self._policy.name,
            identity=entry.identity,
            entry=entry,
            desired=desired,
            successor_keys=self._get_successor_keys(entry, desired.address),
        )

    def _add_change(self, change: Change, warnings: Iterable[str] = ()) -> None:
        """Add `change` to the plan with `warnings`, or block its entry if the service would reject it."""
        entry, desired = change.entry, change.desired
        assert entry
        assert desired
        updated_record = change.record if change.action is Action.UPDATE else None
        rejection_reason = self._policy.get_rejection_reason(updated_record, desired)
        if error_message := rejection_reason or self._categories.register_categories(desired.content):
            self._block_entry(entry, desired.address, error_message)
            return
        self._changes.append(change)
        category_warnings = self._categories.get_warnings(desired)
        for warning in (*warnings, *category_warnings, *self._policy.get_warnings(change.record, desired)):
            self._add_notice(warning, entry)

    def _block_entry(
        self, entry: Entry, address: Address, message: str, *, kind: NoticeKind = NoticeKind.BLOCKED
    ) -> None:
        """Mark `entry` as unapplied, which holds the deletes of the records that it may replace."""
        self._add_notice(message, entry, kind=kind)
        self._unapplied.add_entry(entry, self._get_successor_keys(entry, address))

    def _add_notice(
        self, message: str, entry: Entry | None = None, *, kind: NoticeKind = NoticeKind.NOTICE
    ) -> None:
        self._notices.append(Notice(kind=kind, target=self._policy.name, message=message, entry=entry))

    def _get_successor_keys(self, entry: Entry, address: Address) -> frozenset[SuccessorKey]:
        if not self._matching.orphans or entry.identity in self._matching.matched:
            return frozenset()
        job_is_unresolved = address.job is not None and self._remote_state.lookups is not None
        return get_entry_successor_keys(entry, address, job_is_unresolved=job_is_unresolved)


def _is_name_overwritten(record: Record, entry: Entry) -> bool:
    """Return whether `entry` overwrites a record name that did not come from git."""
    name_in_git = record.identity.name if record.marker else None
    return record.is_renamed_by(entry.identity) and record.name not in (None, name_in_git)


def _describe_overwrite(record: Record) -> str:
    """Describe the externally written content that an update of `record` overwrites."""
    subject = "an edit made outside git" if record.marker else "its content"
    detail = f" ({record.unrepresentable})" if record.unrepresentable else ""
    return f"overwrites {subject}{detail}"
