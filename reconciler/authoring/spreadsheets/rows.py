"""Computes the changes that spreadsheet rows make to a target's entries."""

import json
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any

from reconciler.authoring.review.merging import group_review_entries
from reconciler.authoring.spreadsheets.changes import RowChanges
from reconciler.authoring.spreadsheets.digests import hash_address, is_generated_from, parse_sheet_digests
from reconciler.authoring.spreadsheets.notices import RowNotices, describe_archived_rows
from reconciler.authoring.spreadsheets.review_rows import (
    is_content_column,
    omit_unedited_cells,
    revise_review,
)
from reconciler.authoring.spreadsheets.row_parser import (
    VERDICT_FIELDS,
    has_note,
    is_verdict_column,
    parse_row,
)
from reconciler.authoring.verdicts import Fields, add_agent_version, remove_none_fields, split_review
from reconciler.backends.spec import get_backend_specs
from reconciler.model.addresses import ADDRESS_FIELDS, DEFAULT_EXPECTATION_NAME, Address, Identity
from reconciler.model.agents import AGENT_FIELDS
from reconciler.model.config import Target
from reconciler.model.content import Value, are_values_equal, canonicalize_comment
from reconciler.model.entries import Entry
from reconciler.model.errors import InvalidFiles, UsageError
from reconciler.workspace.feedback.reader import read_feedback
from reconciler.workspace.feedback.relations import SHARED_FIELDS
from reconciler.workspace.feedback.repository import FeedbackFiles
from reconciler.workspace.paths import read_file
from reconciler.workspace.spreadsheets.cell_digests import is_traces_row
from reconciler.workspace.spreadsheets.columns import ColumnMapping
from reconciler.workspace.spreadsheets.reader import is_blank
from reconciler.workspace.spreadsheets.rows import Row
from reconciler.workspace.yaml.parser import MAX_PROBLEMS, TOO_MANY_PROBLEMS_MESSAGE

_DETAIL_FIELDS = ("comment", "categories", "metadata")


@dataclass(kw_only=True)
class SheetResult:
    """The result of a spreadsheet import."""

    added: list[Entry] = field(default_factory=list)
    changed: dict[Entry, Entry] = field(default_factory=dict)  # Maps each old entry to its new version.
    unchanged: int = 0
    skipped: int = 0  # The count of rows without a verdict.
    archived: list[Entry] = field(default_factory=list)  # Archived entries that rows match; not added again.
    notes: list[str] = field(default_factory=list)

    def to_json(self) -> dict[str, Any]:
        return {
            "added": [entry.to_located_json() for entry in self.added],
            "changed": [
                {"before": old.to_located_json(), "after": new.to_json()} for old, new in self.changed.items()
            ],
            "unchanged": self.unchanged,
            "skipped": self.skipped,
            "archived": [entry.to_located_json() for entry in self.archived],
            "notes": self.notes,
        }

    def __repr__(self) -> str:
        return (
            f"<SheetResult {len(self.added)} added, {len(self.changed)} changed, {self.unchanged} unchanged>"
        )


class RowPlanner:
    """Converts each row to the entries that it adds or changes, and records them in `changes`."""

    def __init__(self, files: FeedbackFiles, target: Target, *, file: str | None, fallbacks: Fields) -> None:
        self.changes = RowChanges(files, target, file=file)
        self._existing = self.changes.existing
        self._config = files.config
        self._rubric = files.config.rubric
        self._spec = get_backend_specs()[target.backend]
        self._fallbacks = fallbacks
        self._defaults = _read_file_defaults(files.config.root, file)
        self._notices = RowNotices()
        self._skipped_count = 0
        self._unedited_count = 0  # of the entries that unedited rows from `traces` show
        self._has_verdict_column = not fallbacks.keys().isdisjoint((*VERDICT_FIELDS, "draft"))

    def add_row(self, row: Row) -> None:
        self._has_verdict_column |= (
            any(map(is_verdict_column, row.cells)) or ColumnMapping("draft") in row.cells
        )
        if is_traces_row(row):
            row, cleared_verdicts = omit_unedited_cells(row)
            for mapping in cleared_verdicts:
                message = f"kept `{mapping.name}`, whose cell was cleared (`fbr remove` removes a verdict)"
                self._notices.add_notice(message, row)
        fields, values, problems = parse_row(row, self._config, self._fallbacks)
        for name in ("key", "reviewer"):
            if self._defaults.get(name) and not fields.get(name):
                fields[name] = self._defaults[name]
        fields |= self._restore_entry_address(row, fields)
        if is_traces_row(row) and not (
            any(map(is_content_column, row.cells)) or _has_verdict(fields, values)
        ):
            self._count_unedited_row(row, self._get_review_entries(fields))
        elif problems:
            self.changes.problems += problems
        elif is_traces_row(row):
            self._add_traces_row(row, fields, values)
        elif self._can_end_note(fields, values):
            self._revise_review(row, remove_none_fields(fields), values)
        else:
            self._add_entries(row, fields, values)
        if len(self.changes.problems) > MAX_PROBLEMS:
            raise InvalidFiles(
                [*self.changes.problems[:MAX_PROBLEMS], row.create_problem(TOO_MANY_PROBLEMS_MESSAGE)]
            )

    def build_result(self) -> SheetResult:
        changes = self.changes
        changes.check_relations()
        if changes.problems:
            raise InvalidFiles(changes.problems)
        if not (changes.desired or changes.archived_rows or self._has_verdict_column):
            raise UsageError(
                "no column contains a verdict: specify one with --map, as in `--map sentiment=COLUMN`, "
                "or pass --positive, --negative or --draft for all rows"
            )
        added = changes.list_added_entries()
        changed = {old: new for old, new, _ in changes.iterate_changed_entries()}
        archived_identities = dict.fromkeys(entry.identity for entry, _ in changes.archived_rows)
        return SheetResult(
            added=added,
            changed=changed,
            unchanged=self._unedited_count + len(changes.desired) - len(added) - len(changed),
            skipped=self._skipped_count,
            archived=[changes.archived[identity] for identity in archived_identities],
            notes=[*self._notices, *describe_archived_rows(changes.archived_rows, changes.archived)],
        )

    def _add_traces_row(self, row: Row, fields: Fields, values: Mapping[str, Value]) -> None:
        """Add a row from `traces`, which has only its edited content cells."""
        entries = self._get_review_entries(fields)
        if self._fallbacks.get("reviewer") not in (None, fields.get("reviewer")):
            self._notices.add_notice("--reviewer does not apply to a row that has a `reviewer`", row)
        if entries:
            self._revise_review(row, fields, values)
        elif has_note(row) and not (
            _has_verdict(fields, values) or fields.get("final") or fields.get("draft")
        ):
            self._notices.add_notice(
                "stored as a draft, as it has a comment or a category but no verdict", row
            )
            self._add_entries(row, fields | {"draft": True}, values)
        else:
            self._add_entries(row, fields, values)
        if _has_verdict(fields, values) and not (fields.get("final") or fields.get("draft")):
            names = {*values, *(entry.identity.name for entry in entries)}
            for name in filter(lambda name: name not in names, self._rubric.required_criteria):
                self._notices.add_notice(f"the required criterion `{name}` has no value", row)

    def _count_unedited_row(self, row: Row, entries: Sequence[Entry]) -> None:
        shown_count = len(parse_sheet_digests(row))
        self._unedited_count += shown_count
        self._skipped_count += not shown_count
        if sum(is_generated_from(row, entry) for entry in entries) < shown_count:
            self._notices.add_notice("kept the entries that changed after the sheet was written", row)

    def _can_end_note(self, fields: Fields, values: Mapping[str, Value]) -> bool:
        """Return True if the row has a verdict, and its review has a draft without one."""
        return (
            self._has_drafts
            and _has_verdict(fields, values)
            and not all(entry.content.has_verdict for entry in self._get_review_entries(fields))
        )

    @cached_property
    def _has_drafts(self) -> bool:
        return any(entry.draft for entry in self._existing.values())

    def _get_review_entries(self, fields: Fields) -> Sequence[Entry]:
        """Return the entries of the row's review. A row for one criterion, or a final one, has none."""
        identity = Identity.from_dict(fields)
        if identity.name or identity.final:
            return ()
        entries = self._entries_by_address.get(identity.address, ())
        groups = group_review_entries(
            entries, reviewer=identity.reviewer, rubric=self._rubric, run_address=identity.address
        )
        return next((group for group in groups if group[0].identity.key == identity.key), ())

    @cached_property
    def _entries_by_address(self) -> dict[Address, list[Entry]]:
        entries_by_address = defaultdict(list)
        for entry in self._existing.values():
            entries_by_address[entry.address].append(entry)
        return entries_by_address

    def _revise_review(self, row: Row, fields: Fields, values: Mapping[str, Value]) -> None:
        entries = self._get_review_entries(fields)
        fallbacks = {name: value for name, value in self._fallbacks.items() if self._is_fallback(name, row)}
        edits = {name: value for name, value in fields.items() if name not in fallbacks}
        revisions = revise_review(
            entries,
            edits,
            values,
            fallbacks=fallbacks,
            rubric=self._rubric,
            separate_expected=not self._spec.requires_sentiment,
        )
        for revision in revisions:
            if revision.entry:
                self.changes.add_desired_entry(revision.fields, revision.entry, row)
            else:
                self._merge_entry(revision.fields, row)
        kept_entries = [revision.entry for revision in revisions]
        for entry in entries:
            if entry not in kept_entries and entry.identity not in self.changes.archived:
                self.changes.merged_drafts[entry.identity] = row
                self._notices.add_notice(
                    "a verdict replaced a draft, and has its comment and categories", row
                )

    def _is_fallback(self, name: str, row: Row) -> bool:
        """Return True if a flag, and not a cell of `row`, supplies the field `name`."""
        return name in self._fallbacks and is_blank(row.cells.get(ColumnMapping(name)))

    def _add_entries(self, row: Row, fields: Fields, values: Mapping[str, Value]) -> None:
        field_sets = self._split_row(row, fields, values)
        self._clear_shared_copies(field_sets)
        for entry_fields in field_sets:
            self._merge_entry(entry_fields, row)
        if not field_sets:
            self._skipped_count += 1
            if any(fields.get(name) and name not in self._fallbacks for name in SHARED_FIELDS):
                action = "skipped" if fields.get("final") else "skipped without --draft"
                self._notices.add_notice(f"{action}, as a comment or a category is not a verdict", row)

    def _restore_entry_address(self, row: Row, fields: Fields) -> Fields:
        """Return the address as the row's entry spells it, if the row shows it as the service resolved it."""
        for digest in parse_sheet_digests(row):
            address = self._addresses_by_hash.get(digest.entry_address)
            if address and digest.entry_address != digest.row_address:
                address_fields = {name: fields.get(name) for name in ADDRESS_FIELDS}
                if hash_address(Address.from_dict(address_fields)) == digest.row_address:
                    return dict.fromkeys(ADDRESS_FIELDS) | address.to_json()
        return {}

    @cached_property
    def _addresses_by_hash(self) -> dict[str, Address]:
        return {hash_address(identity.address): identity.address for identity in self._existing}

    def _split_row(self, row: Row, fields: Fields, values: Mapping[str, Value]) -> list[Fields]:
        existing = self._existing.get(Identity.from_dict(fields))
        has_verdict_column = ColumnMapping("sentiment") in row.cells or ColumnMapping("value") in row.cells
        if not _has_verdict(fields, values):
            if not any(map(fields.get, _DETAIL_FIELDS if existing else SHARED_FIELDS)):
                return []
            if existing and not has_verdict_column:
                return [
                    remove_none_fields(fields)
                    | {name: fields[name] for name in _DETAIL_FIELDS if name in fields}
                ]
            return (
                [remove_none_fields(fields)] if fields.get("draft") or (existing and existing.draft) else []
            )
        has_expected = existing is not None and existing.content.expected is not None
        separate_expected = not (self._spec.requires_sentiment or has_expected)
        field_sets = split_review(fields, values, rubric=self._rubric, separate_expected=separate_expected)
        if has_verdict_column and not (values or fields.get("sentiment") or fields.get("value") is not None):
            # A row with only `expected` replaces no verdict, so it clears none of the verdict's fields.
            field_sets = list(map(remove_none_fields, field_sets))
        return [{"draft": None} | entry_fields for entry_fields in field_sets]  # A verdict ends a draft.

    def _clear_shared_copies(self, field_sets: Sequence[Fields]) -> None:
        """Where a row changes a comment or categories, clear their copies in its other entries.

        Version 0.2.0 copied them to each failing criterion.
        """
        if len(field_sets) < 2 or not self._existing:
            return
        old_entries = map(self._find_existing_entry, field_sets)
        old_field_sets = (entry.to_json() if entry else {} for entry in old_entries)
        pairs = list(zip(field_sets, old_field_sets, strict=True))
        for name in SHARED_FIELDS:
            changes = [
                (_normalize_value(fields[name]), old.get(name)) for fields, old in pairs if name in fields
            ]
            if changes and name not in self._fallbacks and not are_values_equal(*changes[0]):
                for fields, old in pairs:
                    if name in old and old[name] in changes[0]:
                        fields.setdefault(name, None)

    def _merge_entry(self, fields: Fields, row: Row) -> None:
        """Record the entry that results from merging `fields` into the existing entry, if any."""
        old = self._find_existing_entry(fields)
        if old and is_generated_from(row, old):
            fields = fields | _get_unedited_values(row, old)
        base = old.to_json() if old else self._get_inherited_fields(fields)
        merged = (
            base | self._select_updates(base, fields, row) if old else self._prepare_new_fields(base | fields)
        )
        rubric_sentiment = self._rubric.get_sentiment(merged.get("name"), merged.get("value"))
        if merged.get("sentiment") == rubric_sentiment and "sentiment" not in base:
            merged.pop("sentiment", None)
        self.changes.add_desired_entry(merged, old, row)

    def _select_updates(self, base: Fields, fields: Fields, row: Row) -> Fields:
        """Return the `fields` to update. Flags only fill gaps. Adding an agent would replace the record."""
        changes = {}
        for name, value in fields.items():
            if self._is_fallback(name, row) and (
                name == "draft" or (name in _DETAIL_FIELDS and name in base)
            ):
                continue
            if name in ("trace_time", "trace_tags"):  # They describe the trace, and are no edit.
                continue
            if name not in AGENT_FIELDS or (value and name in base):
                changes[name] = value
        return changes

    def _prepare_new_fields(self, fields: Fields) -> Fields:
        unsupported_fields = set(AGENT_FIELDS) - self._spec.fields
        stored = {name: value for name, value in fields.items() if name not in unsupported_fields}
        return add_agent_version(stored, fields.get("agent_version"), spec=self._spec, rubric=self._rubric)

    def _find_existing_entry(self, fields: Fields) -> Entry | None:
        """Return the entry to update. A lone `expected` is separate unless the verdict has or needs it."""
        identity = Identity.from_dict(fields)
        existing = self._existing.get(identity)
        has_verdict = fields.get("sentiment") or identity.name
        is_stored_on_verdict = existing and (
            self._spec.requires_sentiment or existing.content.expected is not None
        )
        if fields.get("expected") is not None and not (has_verdict or is_stored_on_verdict):
            return self._existing.get(replace(identity, name=DEFAULT_EXPECTATION_NAME))
        return existing

    def _get_inherited_fields(self, fields: Fields) -> Fields:
        names = (name for name in ("categories", "metadata", *AGENT_FIELDS) if name not in fields)
        return {name: self._defaults[name] for name in names if name in self._defaults}


def _has_verdict(fields: Fields, values: Mapping[str, Value]) -> bool:
    return bool(values) or any(fields.get(name) is not None for name in VERDICT_FIELDS)


def _normalize_value(value: str | list[str] | None) -> str | list[str] | None:
    """Return a comment or categories as `Entry.to_json` would."""
    return (canonicalize_comment(value) if isinstance(value, str) else sorted(set(value or ()))) or None


def _get_unedited_values(row: Row, entry: Entry) -> Fields:
    """Return the `value` and `expected` whose cells are unedited. CSV shows the number 2 and "2" alike."""
    return {
        name: value
        for name, value in entry.content.value_fields.items()
        if row.cells.get(ColumnMapping(name)) == (value if isinstance(value, str) else json.dumps(value))
    }


def _read_file_defaults(root: Path, file: str | None) -> Mapping[str, Any]:
    if file is None or not (root / file).exists():
        return {}
    return read_feedback(file, read_file(root, file)).defaults
