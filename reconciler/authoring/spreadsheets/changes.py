"""Validates the entries that rows produce, and compares them with a target's entries."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace

from reconciler.authoring.spreadsheets.conflicts import SheetConflict, find_conflicts
from reconciler.authoring.spreadsheets.digests import is_generated_from
from reconciler.authoring.verdicts import Fields, remove_none_fields
from reconciler.model.addresses import Identity
from reconciler.model.config import Target
from reconciler.model.content import Content, are_values_equal
from reconciler.model.entries import Entry
from reconciler.model.errors import Problem
from reconciler.workspace.feedback.reader import find_field_errors, parse_entry
from reconciler.workspace.feedback.relations import SHARED_FIELDS, find_relation_errors
from reconciler.workspace.feedback.repository import FeedbackFiles
from reconciler.workspace.schema import ValidationError
from reconciler.workspace.spreadsheets.columns import ColumnMapping
from reconciler.workspace.spreadsheets.rows import Row


class RowChanges:
    """The `existing` entries of a target, and the `desired` ones, each with the row that produces it."""

    def __init__(self, files: FeedbackFiles, target: Target, *, file: str | None) -> None:
        live_entries = files.read_targets([target], may_be_empty=True)[target.name].entries
        self.archived = {
            entry.identity: entry
            for other_target in files.config.targets
            if other_target.path == target.path
            for entry in files.read_archived(other_target, live=live_entries)
        }
        self.existing = self.archived | {entry.identity: entry for entry in live_entries}
        self.desired: dict[Identity, tuple[Entry, Row]] = {}
        self.merged_drafts: dict[Identity, Row] = {}  # Removed, as their content moves to a verdict.
        self.archived_rows: list[tuple[Entry, Row]] = []  # Each row with the entry that it would produce.
        self.problems: list[Problem] = []
        self._files = files
        self._file = file or target.path

    def add_desired_entry(self, fields: Fields, old: Entry | None, row: Row) -> None:
        """Record the entry with `fields`, which replaces `old`, or else its problems."""
        fields = remove_none_fields(fields)
        if errors := find_field_errors(fields):
            self._add_problems(errors, fields.get("name"), row)
            return
        entry = replace(parse_entry(fields), source=old.source) if old else parse_entry(fields)
        is_archived = entry.identity in self.archived
        file = old.source.file if old and not is_archived else self._file
        if errors := self._files.validate_entry(entry, file, related=None):
            self._add_problems(errors, fields.get("name"), row)
        elif is_archived:
            self.archived_rows.append((entry, row))
        else:
            first_entry, first_row = self.desired.setdefault(entry.identity, (entry, row))
            if first_entry.comparison_key != entry.comparison_key:
                hint = "remove one, or distinguish them by `reviewer` or `key`"
                self.problems.append(
                    row.create_problem(f"{first_row} has different content for {entry.identity}: {hint}")
                )

    def list_added_entries(self) -> list[Entry]:
        return [entry for identity, (entry, _) in self.desired.items() if identity not in self.existing]

    def iterate_changed_entries(self) -> Iterator[tuple[Entry, Entry, Row]]:
        """Yield the old and the new version of each entry that a row changes."""
        for identity, (entry, row) in self.desired.items():
            if (old := self.existing.get(identity)) and old.comparison_key != entry.comparison_key:
                yield old, entry, row

    def list_removed_entries(self) -> list[Entry]:
        return [self.existing[identity] for identity in self.merged_drafts if identity not in self.desired]

    def check_relations(self) -> None:
        """Record the errors between the entries on the rows' runs, as they will be after the import."""
        rubric = self._files.config.rubric
        last_rows = {identity.address.parent_id: row for identity, (_, row) in self.desired.items()}
        entries = {
            identity: entry
            for identity, entry in self.existing.items()
            if identity.address.parent_id in last_rows
        }
        entries |= {identity: rubric.annotate_entry(entry) for identity, (entry, _) in self.desired.items()}
        for entry, error in find_relation_errors(list(entries.values()), rubric):
            _, row = self.desired.get(entry.identity, (entry, last_rows[entry.address.parent_id]))
            self._add_problems([error], entry.identity.name, row)

    def find_conflicts(self) -> list[SheetConflict]:
        """Return the values that rows would overwrite, except where a row was generated from that content."""
        removals = (
            (old, replace(old, content=Content.from_fields()), self.merged_drafts[old.identity])
            for old in self.list_removed_entries()
        )
        conflicts = [
            conflict
            for old, new, row in (*self.iterate_changed_entries(), *removals)
            if not is_generated_from(row, old)
            for conflict in find_conflicts(old, new, row_location=row.location)
        ]
        review_entries: dict[Identity, list[Entry]] = defaultdict(list)
        for identity, (entry, _) in self.desired.items() if conflicts else ():
            review_entries[_get_review_identity(identity)].append(entry)
        return [
            conflict
            for conflict in conflicts
            if not self._is_moved(conflict, review_entries[_get_review_identity(conflict.entry.identity)])
        ]

    def _is_moved(self, conflict: SheetConflict, review_entries: Sequence[Entry]) -> bool:
        """Return True if `conflict` clears a value that another of `review_entries` has afterwards."""
        is_movable = conflict.field in SHARED_FIELDS or conflict.entry.identity in self.merged_drafts
        values = (entry.to_json().get(conflict.field) for entry in review_entries)
        is_kept = any(are_values_equal(value, conflict.entry_value) for value in values)
        return is_movable and conflict.row_value is None and is_kept

    def _add_problems(self, errors: Sequence[ValidationError], name: str | None, row: Row) -> None:
        """Record `errors` of the entry `name`, each in the column that has or lacks the value."""
        criterion = ColumnMapping(name or "", is_criterion=True)
        for error in errors:
            field_name = str(error.path[0]) if error.path else error.missing_field
            columns = [ColumnMapping(field_name or ""), criterion]
            if field_name in ("name", "value"):
                columns.reverse()
            column = next(filter(row.header.column_indexes.__contains__, columns), None)
            self.problems.append(row.create_problem(error.message, column))


def _get_review_identity(identity: Identity) -> Identity:
    """Return a key that is equal for the entries that one row produces."""
    return replace(identity, name=None)
