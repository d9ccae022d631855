"""Finds the content of an entry that a spreadsheet row would replace or clear."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from reconciler.model.content import are_values_equal
from reconciler.model.entries import Entry
from reconciler.model.errors import Refused


@dataclass(frozen=True, kw_only=True)
class SheetConflict:
    """One field of an entry that a row would overwrite. A `row_value` of None clears it."""

    row_location: str
    entry: Entry
    field: str
    entry_value: Any
    row_value: Any

    def __str__(self) -> str:
        row_text = "empty" if self.row_value is None else _format_value(self.row_value)
        return (
            f"{self.row_location}: `{self.field}` is {row_text}, but {_format_value(self.entry_value)} "
            f"at {self.entry.source} ({self.entry.identity})"
        )


class SheetConflictError(Refused):
    """Rows would overwrite entry content that their spreadsheet was not generated from."""

    def __init__(self, conflicts: Sequence[SheetConflict]) -> None:
        self.conflicts = conflicts
        self.summary = (
            f"nothing was written, because the rows would replace or clear {len(conflicts):,} of the "
            "existing entries' values. Pass --yes to overwrite them, or a different --reviewer to keep both"
        )
        super().__init__("\n".join([self.summary, *map(str, conflicts)]))


def find_conflicts(old_entry: Entry, new_entry: Entry, *, row_location: str) -> list[SheetConflict]:
    """Return one conflict for each field that has a value in `old_entry` and differs in `new_entry`."""
    old_fields, new_fields = _get_compared_fields(old_entry), _get_compared_fields(new_entry)
    if old_entry.sentiment and new_entry.content.sentiment:  # It would override the rubric's sentiment.
        old_fields["sentiment"] = old_entry.sentiment
    if new_entry.draft and not old_entry.draft:  # It would delete the record.
        old_fields["draft"], new_fields["draft"] = False, True
    return [
        SheetConflict(
            row_location=row_location,
            entry=old_entry,
            field=name,
            entry_value=value,
            row_value=new_fields.get(name),
        )
        for name, value in old_fields.items()
        if not are_values_equal(value, new_fields.get(name))
    ]


def _get_compared_fields(entry: Entry) -> dict[str, Any]:
    """Return the non-empty fields of `Entry.comparison_key`, other than the identity."""
    fields = {"id": entry.id} | entry.content.to_json() | entry.agent.to_json()
    return {name: value for name, value in fields.items() if value or name in entry.content.value_fields}


def _format_value(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False)
