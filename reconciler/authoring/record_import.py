"""Converts unmanaged records to entries that adopt them."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import product
from pathlib import Path
from typing import Any, NamedTuple

from reconciler.authoring.entry_writer import EntryWriter, resolve_file_name
from reconciler.model.addresses import Identity
from reconciler.model.config import Config, Target
from reconciler.model.content import are_values_equal, compute_digest
from reconciler.model.entries import Entry
from reconciler.model.errors import UsageError
from reconciler.model.records import Record
from reconciler.plan.matching import find_record_by_entry_id, get_creation_sort_key
from reconciler.query.record_filters import Filters
from reconciler.query.records import RecordQueryService
from reconciler.workspace.feedback.reader import find_field_errors
from reconciler.workspace.feedback.relations import find_relation_errors
from reconciler.workspace.feedback.repository import FeedbackFiles
from reconciler.workspace.paths import are_overlapping
from reconciler.workspace.state import locks


class RejectedRecord(NamedTuple):
    """A record that cannot be imported without loss."""

    record_id: str | None
    reason: str


@dataclass(frozen=True, kw_only=True)
class ImportResult:
    """The result of an import for one target."""

    target: str
    written: Sequence[Entry]
    skipped_counts: Counter[str]  # The count of skipped records, by reason.
    rejected: Sequence[RejectedRecord]

    def to_json(self) -> dict[str, Any]:
        return {
            "target": self.target,
            "written": [entry.to_located_json() for entry in self.written],
            "skipped": dict(sorted(self.skipped_counts.items())),
            "rejected": [{"id": record_id, "reason": reason} for record_id, reason in self.rejected],
        }


def import_records(
    service: RecordQueryService,
    files: FeedbackFiles,
    filters: Filters,
    *,
    limit: int | None,
    file: Path | None,
) -> list[ImportResult]:
    """Write entries for unmanaged records that match `filters`: the newest `limit` of each target."""
    config, targets = service.connections.config, service.connections.targets
    if file and len(targets) > 1:
        raise UsageError("--file requires one target: specify it with --target")
    for target in targets:
        _check_files_not_shared(config, target)
    file_names = {target.name: resolve_file_name(files, target, file) for target in targets}
    unmanaged_filters = replace(filters, managed=False)
    results = []
    for target, records in service.query_targets(
        lambda target: service.list_target_records(target, unmanaged_filters)
    ):
        with locks.lock_feedback_files(config.root):
            # Reread: the files may have changed during the listing.
            existing = files.read_targets([target], may_be_empty=True)[target.name].entries if records else ()
            archived = files.read_archived(target, live=existing) if records else ()
            candidates = _Candidates(records, existing, _DuplicateIndex(service, target, records, existing))
            writer = EntryWriter(files, target, existing, file_names[target.name])
            valid = []
            for entry in _create_entries(candidates.records, [*existing, *archived]):
                if reason := files.get_rejection_reason(entry, writer.get_file_name(entry), related=None):
                    candidates.rejected.append(RejectedRecord(entry.id, reason))
                else:
                    valid.append(config.rubric.annotate_entry(entry))
            valid = valid[-limit:] if limit else valid
            errors = {
                entry.id: error.message
                for entry, error in find_relation_errors(valid, config.rubric, related=existing)
            }
            candidates.rejected += map(RejectedRecord._make, errors.items())
            written, invalid = writer.append_verbatim([entry for entry in valid if entry.id not in errors])
        reason = "its content does not round-trip through YAML"
        rejected = [*candidates.rejected, *(RejectedRecord(entry.id, reason) for entry in invalid)]
        results.append(
            ImportResult(
                target=target.name, written=written, skipped_counts=candidates.skipped, rejected=rejected
            )
        )
    return results


def _check_files_not_shared(config: Config, target: Target) -> None:
    for other in config.targets:
        if other != target and are_overlapping(config.root, target.path, other.path):
            raise UsageError(
                f"the targets `{target.name}` and `{other.name}` read the same files, but an `id` can be "
                "in only one of them: set a separate `path` for each"
            )


class _Candidates:
    """A target's unmanaged records, partitioned into importable (oldest first), skipped and rejected."""

    def __init__(
        self, records: Iterable[Record], entries: Iterable[Entry], duplicates: _DuplicateIndex
    ) -> None:
        self.records: list[Record] = []
        self.skipped: Counter[str] = Counter()
        self.rejected: list[RejectedRecord] = []

        records_by_id = {record.id: record for record in records}
        referenced_records = (find_record_by_entry_id(entry, records_by_id) for entry in entries)
        imported_ids = {record.id for record in referenced_records if record}
        for record in sorted(records_by_id.values(), key=get_creation_sort_key):
            if record.marker:
                self.skipped["of other owners"] += 1
            elif record.feature:
                self.skipped["of other features"] += 1
            elif record.id in imported_ids:
                self.skipped["already imported"] += 1
            elif duplicate := duplicates.find_duplicate(record):
                reason = f"it looks like the record of {duplicate.source}: add `id: {record.id}` there"
                self.rejected.append(RejectedRecord(record.id, reason))
            elif rejection_reason := _get_rejection_reason(record):
                self.rejected.append(RejectedRecord(record.id, rejection_reason))
            else:
                self.records.append(record)


class _DuplicateIndex:
    """An index of entries whose records may have lost their markers. An import would duplicate them."""

    def __init__(
        self, service: RecordQueryService, target: Target, records: Iterable[Record], entries: Iterable[Entry]
    ) -> None:
        comments = {record.content.comment for record in records if not record.marker} - {""}
        similar = [entry for entry in entries if not entry.id and entry.content.comment in comments]
        managed_records = (
            service.list_target_records(target, Filters(managed=True, include_overridden=True))
            if similar
            else []
        )
        applied_identities = {record.identity for record in managed_records}
        # Keyed by trace, span and comment. A trace or span that requires a lookup is None.
        self._entries: dict[tuple[str | None, str | None, str], list[Entry]] = defaultdict(list)
        for entry in similar:
            if entry.identity not in applied_identities:
                address = entry.address
                self._entries[
                    address.trace or address.session, address.literal_child_id, entry.content.comment
                ].append(entry)

    def find_duplicate(self, record: Record) -> Entry | None:
        for parent_id, child_id in product((record.address.parent_id, None), (record.address.child_id, None)):
            if entries := self._entries.get((parent_id, child_id, record.content.comment)):
                values = record.content.value_fields
                equal = (entry for entry in entries if are_values_equal(entry.content.value_fields, values))
                return next(equal, entries[0])
        return None


def _get_rejection_reason(record: Record) -> str | None:
    if record.unrepresentable:
        return record.unrepresentable
    entry = Entry(identity=_derive_identity(record), content=record.content)
    return "; ".join(error.message for error in find_field_errors(entry.to_json())) or None


def _derive_identity(record: Record) -> Identity:
    """Return the identity of `record`, omitting end-user IDs and email addresses to keep them out of git."""
    is_personal = record.binary_sentiment is not None or "@" in (record.reviewer or "")
    return Identity(record.address, name=record.name, reviewer=None if is_personal else record.reviewer)


def _create_entries(records: Sequence[Record], existing: Iterable[Entry]) -> Iterator[Entry]:
    """Yield an entry per record. Keys derive from record IDs, so that all branches write the same entry."""
    identity_counts = Counter(map(_derive_identity, records))
    used_identities = {entry.identity for entry in existing}
    for record in records:
        key = compute_digest(record.id)[:6]
        identity = _derive_identity(record)
        if identity_counts[identity] > 1:
            identity = replace(identity, key=key)
        while identity in used_identities:
            identity = replace(identity, key=(identity.key or "") + key)
        used_identities.add(identity)
        yield Entry(identity=identity, content=record.content, id=record.id)
