"""Selects the entries that `edit` and `remove` change."""

import os
from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple, Self

from reconciler.authoring.add import validate_fields
from reconciler.authoring.revision.results import EntrySelectionError
from reconciler.authoring.revision.snapshot import TargetEntries
from reconciler.model.addresses import ADDRESS_FIELDS, Address, Identity
from reconciler.model.config import Target
from reconciler.model.entries import Entry, SourceLocation
from reconciler.model.errors import check_mutually_exclusive
from reconciler.workspace.schema import format_suggestion

IDENTITY_FIELDS = (*ADDRESS_FIELDS, "key", "name", "reviewer", "final")
_PARENT_FIELDS = ("trace", "job", "session")


class Candidate(NamedTuple):
    """An entry that counts, and the archived entries with its identity that it supersedes."""

    entry: Entry
    target: Target
    superseded: list[Entry]


def list_candidates(all_entries: Sequence[TargetEntries], targets: Collection[Target]) -> list[Candidate]:
    """Return each entry of `targets` once, even if several of them read its file."""
    candidates: dict[SourceLocation, Candidate] = {}
    for group in sorted(all_entries, key=lambda group: group.target not in targets):
        target, archived, live = group.target, group.archived, group.live
        superseded: dict[Identity, list[Entry]] = defaultdict(list)
        for entry in archived:
            superseded[entry.identity].append(entry)
        live_identities = {entry.identity for entry in live} if archived else set()
        archived_only = [copies.pop() for key, copies in superseded.items() if key not in live_identities]
        is_selected = target in targets
        for entry in (*live, *archived_only):
            if is_selected or entry.source in candidates:
                candidate = candidates.setdefault(entry.source, Candidate(entry, target, []))
                candidate.superseded.extend(superseded.get(entry.identity, ()))
    return list(candidates.values())


@dataclass(frozen=True, kw_only=True)
class EntrySelector:
    """Matches the entries that have all of `identity_fields`. A false value requires the field's absence."""

    identity_fields: Mapping[str, Any]
    categories: frozenset[str] = frozenset()  # an entry must have one of them
    draft: bool | None = None
    file: Path | None = None

    @classmethod
    def from_fields(cls, raw_fields: Mapping[str, Any], *, overall: bool, **filters: Any) -> Self:
        """Build a selector from the identity fields among `raw_fields`."""
        check_mutually_exclusive({"--name": raw_fields.get("name"), "--overall": overall})
        given = {name: value for name in IDENTITY_FIELDS if (value := raw_fields.get(name)) is not None}
        absent = {name: None for name, value in given.items() if value == "" and name not in _PARENT_FIELDS}
        fields = validate_fields({name: given[name] for name in given.keys() - absent}, is_complete=False)
        address = Address.from_dict(fields)
        fields |= {name: getattr(address, name) for name in ADDRESS_FIELDS if name in fields}
        return cls(identity_fields=fields | absent | ({"name": None} if overall else {}), **filters)

    @property
    def is_empty(self) -> bool:
        return not (self.identity_fields or self.categories or self.file) and self.draft is None

    @property
    def parent_ids(self) -> list[str]:
        return [text for name in _PARENT_FIELDS if (text := self.identity_fields.get(name))]

    def list_matches(self, candidates: Sequence[Candidate], root: Path) -> list[Candidate]:
        matches = [candidate for candidate in candidates if self._is_match(candidate.entry)]
        if self.file:
            real_path = os.path.realpath(self.file)
            names = {match.entry.source.file for match in matches}
            names = {name for name in names if os.path.realpath(root / name) == real_path}
            matches = [match for match in matches if match.entry.source.file in names]
        return matches

    def select_matches(self, candidates: Sequence[Candidate], root: Path) -> list[Candidate]:
        """Return the matches. Raise EntrySelectionError if there are none, unless the selector is empty."""
        matches = self.list_matches(candidates, root)
        if not (matches or self.is_empty):
            raise self._create_no_match_error([candidate.entry for candidate in candidates])
        return matches

    def select_single_match(
        self, candidates: Sequence[Candidate], root: Path, *, default_names: Iterable[str | None]
    ) -> Candidate:
        """Return the only match, or else the one that lacks the fields that were not specified.

        `default_names` stand in for an unspecified `name`, in order of preference.
        """
        matches = self.select_matches(candidates, root)
        if len(matches) == 1:
            return matches[0]
        for name in default_names:
            defaults = {"span": None, "event": None, "key": None, "name": name, "final": False}
            for fields in (defaults | {"reviewer": None}, defaults):
                expected_fields = fields | dict(self.identity_fields)
                exact_matches = [match for match in matches if _has_fields(match.entry, expected_fields)]
                if len(exact_matches) == 1 and not self.identity_fields.keys().isdisjoint(_PARENT_FIELDS):
                    return exact_matches[0]
        raise EntrySelectionError(
            f"{len(matches):,} entries match: select one with --trace-id, --name, --reviewer, --key, --final "
            "or --file, or pass --all",
            [match.entry for match in matches],
        )

    def _is_match(self, entry: Entry) -> bool:
        return (
            _has_fields(entry, self.identity_fields)
            and self.draft in (None, entry.draft)
            and not (self.categories and self.categories.isdisjoint(entry.content.categories))
        )

    def _create_no_match_error(self, entries: Sequence[Entry]) -> EntrySelectionError:
        parent_fields = {name: text for name, text in self.identity_fields.items() if name in _PARENT_FIELDS}
        run_entries = [entry for entry in entries if parent_fields and _has_fields(entry, parent_fields)]
        return EntrySelectionError(
            f"no entry matches{self._format_hint(run_entries or entries)}", run_entries
        )

    def _format_hint(self, entries: Sequence[Entry]) -> str:
        """Return a message suffix that names a selected value that none of `entries` has."""
        for name, text in self.identity_fields.items():
            known_texts = {_get_field(entry, name) for entry in entries} - {None}
            if isinstance(text, str) and text not in known_texts:
                suggestion = "" if name in ADDRESS_FIELDS else format_suggestion(text, known_texts)
                return f" the {name} `{text}`{suggestion}"
        known_categories = {*entry.content.categories for entry in entries}
        for category in sorted(self.categories - known_categories):
            return f" the category `{category}`{format_suggestion(category, known_categories)}"
        return " all of these options"


def _get_field(entry: Entry, name: str) -> Any:
    return getattr(entry.address if name in ADDRESS_FIELDS else entry.identity, name)


def _has_fields(entry: Entry, fields: Mapping[str, Any]) -> bool:
    return all((_get_field(entry, name) or None) == (value or None) for name, value in fields.items())
