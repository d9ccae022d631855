"""The result of pulling one record."""

from dataclasses import dataclass
from typing import Any

from reconciler.model.entries import Entry
from reconciler.model.records import Record


@dataclass(frozen=True, kw_only=True)
class PulledEdit:
    """An entry whose record has different content, or was overridden by another reviewer."""

    entry: Entry
    record: Record
    edited_entry: Entry  # `entry` with the record's content.
    conflict: str | None  # The reason why `edited_entry` was not written, or None.
    is_added: bool = False  # `edited_entry` is the new entry of an override, and `entry` is unchanged.
    notice: str | None = None

    @property
    def changed_fields(self) -> list[str]:
        """Return the names of the fields that the edit changes."""
        renamed = ["name"] if self.edited_entry.identity.name != self.entry.identity.name else []
        return renamed + self.entry.content.list_differing_fields(self.edited_entry.content)

    def to_json(self) -> dict[str, Any]:
        return {
            "id": self.record.id,
            "before": self.entry.to_located_json(),
            "after": self.edited_entry.to_json(),
            "changed_fields": self.changed_fields,
            "added": self.is_added,
            "conflict": self.conflict,
            "notice": self.notice,
        }
