"""Computes an entry's new fields from the arguments of `edit`."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from typing import Any, Self

from reconciler.authoring.add import EntryFields, validate_fields
from reconciler.authoring.revision.selection import IDENTITY_FIELDS
from reconciler.model.addresses import ADDRESS_FIELDS, DEFAULT_EXPECTATION_NAME
from reconciler.model.entries import Entry
from reconciler.model.errors import UsageError
from reconciler.workspace.feedback.reader import parse_entry
from reconciler.workspace.feedback.rules import EntryRules
from reconciler.workspace.schema import format_suggestion

VERDICT_FIELDS = {"sentiment", "value", "expected"}
_UNSETTABLE_FIELDS = [name for name in EntryFields.__annotations__ if name not in ADDRESS_FIELDS]
_VERSION_FIELD = "agent_version"


@dataclass(frozen=True, kw_only=True)
class FieldEdits:
    """The fields to set and to clear in each selected entry."""

    values: Mapping[str, Any]
    unset_names: frozenset[str]

    @classmethod
    def from_arguments(cls, raw_fields: Mapping[str, Any], unset: Iterable[str]) -> Self:
        """Build the edits from the `raw_fields` that do not select entries."""
        raw_values = {name: value for name, value in raw_fields.items() if name not in IDENTITY_FIELDS}
        values = validate_fields(raw_values, is_complete=False)
        unset_names = frozenset(name.replace("-", "_") for name in unset)
        for name in sorted(unset_names):
            if name not in _UNSETTABLE_FIELDS:
                hint = format_suggestion(name, _UNSETTABLE_FIELDS)
                raise UsageError(
                    f"--unset cannot clear `{name}`{hint or f'; it takes: {", ".join(_UNSETTABLE_FIELDS)}'}"
                )
            if name in values:
                raise UsageError(f"`{name}` cannot be both set and cleared: remove `--unset {name}`")
        if not (values or unset_names):
            raise UsageError("there is nothing to change: pass a field such as --comment, or --unset FIELD")
        return cls(values=values, unset_names=unset_names)

    @property
    def default_names(self) -> list[str | None]:
        """Return the names that an entry with these values would get from `add`, in order of preference."""
        is_expectation = self.values.keys() & VERDICT_FIELDS == {"expected"}
        return [DEFAULT_EXPECTATION_NAME, None] if is_expectation else [None]

    def edit_entry(self, entry: Entry, rules: EntryRules) -> Entry:
        fields = entry.to_json() | entry.identity.to_json()
        if self.values.keys() & VERDICT_FIELDS:
            fields.pop("draft", None)
        fields = {name: value for name, value in fields.items() if name not in self.unset_names}
        fields |= self.values
        self._update_metadata_version(fields, entry, rules)
        return rules.rubric.annotate_entry(replace(parse_entry(fields), source=entry.source))

    def _update_metadata_version(self, fields: dict[str, Any], entry: Entry, rules: EntryRules) -> None:
        """Treat the version in the metadata, where services without such a field have it, as that field."""
        metadata = dict(fields.get("metadata", {}))
        is_in_metadata = entry.agent_version and not entry.agent.version
        if _VERSION_FIELD in self.unset_names or self.values.get(_VERSION_FIELD) == "":
            metadata.pop(_VERSION_FIELD, None)
        elif _VERSION_FIELD in self.values and (is_in_metadata or _VERSION_FIELD in rules.unsupported_fields):
            metadata[_VERSION_FIELD] = fields.pop(_VERSION_FIELD)
        elif is_in_metadata:
            metadata.setdefault(_VERSION_FIELD, entry.agent_version)
        fields["metadata"] = metadata
