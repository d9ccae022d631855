"""The results of `edit`, `remove` and `rename`."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from reconciler.model.content import are_values_equal
from reconciler.model.entries import Entry
from reconciler.model.errors import Refused, UsageError


class EntryEdit(NamedTuple):
    """An entry before and after an edit. Both have the location that it had before."""

    before: Entry
    after: Entry

    @property
    def changed_fields(self) -> list[str]:
        before, after = self.before.to_json(), self.after.to_json()
        return [name for name in before | after if not are_values_equal(before.get(name), after.get(name))]

    def to_json(self) -> dict[str, Any]:
        return {
            "before": self.before.to_located_json(),
            "after": self.after.to_json(),
            "changed_fields": self.changed_fields,
        }


@dataclass(frozen=True, kw_only=True)
class RevisionResult:
    """The result of an edit or a removal. Paths are relative to the project."""

    changed: Sequence[EntryEdit] = ()
    removed: Sequence[Entry] = ()
    unchanged: int = 0  # the selected entries that had the values already
    files: Sequence[str] = ()  # modified or deleted
    backups: Sequence[str] = ()
    notices: Sequence[str] = ()

    def to_json(self) -> dict[str, Any]:
        return {
            "changed": [edit.to_json() for edit in self.changed],
            "removed": [entry.to_located_json() for entry in self.removed],
            "unchanged": self.unchanged,
            "files": list(self.files),
            "backups": list(self.backups),
            "notices": list(self.notices),
        }


@dataclass(frozen=True, kw_only=True)
class RenameResult:
    """The result of a rename. Paths are relative to the project."""

    kind: str  # category, criterion or reviewer
    old: str
    new: str
    merged: bool  # `new` existed already
    entry_count: int
    files: Sequence[str]
    backups: Sequence[str]

    def to_json(self) -> dict[str, Any]:
        return {
            "kind": self.kind,
            "old": self.old,
            "new": self.new,
            "merged": self.merged,
            "entries": self.entry_count,
            "files": list(self.files),
            "backups": list(self.backups),
        }


class EntrySelectionError(UsageError):
    """A selection that matches no entry, or several where one is required. `entries` are the candidates."""

    def __init__(self, message: str, entries: Sequence[Entry] = ()) -> None:
        super().__init__(message)
        self.entries = entries


class RemovalRefusedError(Refused):
    """A removal of several `entries` without `yes`."""

    def __init__(self, entries: Sequence[Entry]) -> None:
        super().__init__(f"{len(entries):,} entries match, so none was removed: select one, or pass --yes")
        self.entries = entries
