"""Entry validation beyond the schema: the service's constraints and the project's rubric."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property, lru_cache
from typing import Any

from reconciler.model.addresses import (
    DEFAULT_EXPECTATION_NAME,
    find_hex_trace_id_error,
    find_text_trace_id_error,
)
from reconciler.model.content import NEGATIVE, Value, format_value
from reconciler.model.entries import Entry
from reconciler.model.rubric import Criterion, Rubric
from reconciler.model.times import parse_time
from reconciler.workspace.config.rubric import compile_metadata_validator
from reconciler.workspace.feedback.relations import SHARED_FIELDS, find_relation_errors
from reconciler.workspace.schema import ValidationError, format_suggestion
from reconciler.workspace.yaml.parser import KeyPath

_MAX_CHOICES = 12


@dataclass(frozen=True, kw_only=True)
class EntryRules:
    """The validation rules of one target. The defaults are those common to all targets."""

    rubric: Rubric = field(default_factory=Rubric)
    renamed_criteria: Mapping[str, str] = field(default_factory=dict)  # current name by old name
    unsupported_fields: Mapping[str, str] = field(default_factory=dict)  # error message by field name
    requires_hex_trace_id: bool = False
    sentiment_only_service: str | None = None  # the service's name, if each of its records needs a sentiment
    service_without_session_verdicts: str | None = None  # its name, if a `session` there needs an `event`

    @cached_property
    def archive_rules(self) -> EntryRules:
        """Return the rules for archived entries, which are never sent: the rubric, and the ID format."""
        return EntryRules(
            rubric=self.rubric,
            renamed_criteria=self.renamed_criteria,
            requires_hex_trace_id=self.requires_hex_trace_id,
        )

    def validate_entry(self, entry: Entry) -> list[ValidationError]:
        """Return the errors that `entry`, as the rubric annotates it, has regardless of other entries."""
        if structure_error := find_structure_error(entry):
            return [structure_error]
        if self.service_without_session_verdicts and entry.address.is_whole_session:
            return [ValidationError(("session",), self._format_session_error())]
        errors = [*self._validate_categories(entry), *self._validate_criterion(entry)]
        if entry.draft:
            return errors
        errors += self._validate_metadata(entry)
        if entry.sentiment is None and self.sentiment_only_service and not errors:
            errors.append(ValidationError((), self._format_sentiment_error(entry)))
        if entry.sentiment == NEGATIVE:
            errors += self._validate_required_fields(entry)
        return errors

    def validate_new_entry(self, entry: Entry, *, related: Sequence[Entry] | None) -> list[ValidationError]:
        """Return all errors of an `entry` that is not in a file yet. `related` are the others of its run."""
        entry = self.rubric.annotate_entry(entry)
        unsupported = [name for name in entry.to_json() if name in self.unsupported_fields]
        errors = [
            *(ValidationError((name,), self.unsupported_fields[name]) for name in unsupported),
            *self.validate_trace_id(entry.address.trace),
            *self.validate_entry(entry),
        ]
        if related is not None:
            other_entries = [other for other in related if other.identity != entry.identity]
            entries = [*map(self.rubric.annotate_entry, other_entries), entry]
            errors += (error for _, error in find_relation_errors(entries, self.rubric))
        return errors

    def validate_trace_id(self, text: str | None, path: KeyPath = ()) -> list[ValidationError]:
        """Return the error for the `trace` of the entry at `path`, if the service cannot have that ID."""
        message = (
            find_hex_trace_id_error(text) if self.requires_hex_trace_id else find_text_trace_id_error(text)
        )
        return [ValidationError((*path, "trace"), message)] if message else []

    def _validate_categories(self, entry: Entry) -> Iterator[ValidationError]:
        allowed = self.rubric.categories
        for name in entry.content.categories:
            if allowed is not None and name not in allowed:
                message = f"the rubric has no category `{name}`{_format_hint(name, list(allowed))}"
                yield ValidationError(("categories", name), message)

    def _validate_criterion(self, entry: Entry) -> Iterator[ValidationError]:
        criteria, name, value = self.rubric.criteria, entry.identity.name, entry.content.value
        is_default_expectation = name == DEFAULT_EXPECTATION_NAME and entry.content.is_expectation
        if criteria is None or name is None or is_default_expectation:
            return
        if name not in criteria:
            hint = _format_hint(name, list(criteria))
            if (new_name := self.renamed_criteria.get(name)) in criteria:
                hint = f": it was renamed to `{new_name}`, so run `fbr rename criterion` again"
            yield ValidationError(("name",), f"the rubric has no criterion `{name}`{hint}")
        elif value is not None and not criteria[name].is_allowed_value(value):
            yield ValidationError(("value",), format_value_error(name, criteria[name], value))

    def _validate_metadata(self, entry: Entry) -> Iterator[ValidationError]:
        if self.rubric.metadata is not None:
            for error in self._metadata_validator.iter_errors(entry.content.metadata):
                message = f"the metadata does not match the rubric's schema: {error.message[:200]}"
                yield ValidationError(("metadata", *error.instance_path), message)

    def _validate_required_fields(self, entry: Entry) -> Iterator[ValidationError]:
        entry_fields = entry.to_json() if self.rubric.negative_needs else {}
        for name in self.rubric.negative_needs:
            may_be_shared = entry.identity.name and name in SHARED_FIELDS  # `find_relation_errors` checks it
            if name not in entry_fields and not may_be_shared:
                yield ValidationError(
                    (), f"the rubric requires `{name}` on a negative verdict: add it", missing_field=name
                )

    def _format_sentiment_error(self, entry: Entry) -> str:
        hint = "add `sentiment`"
        if entry.content.value is not None and not entry.is_not_applicable:
            hint += f", or define in the rubric which values of `{entry.identity.name}` pass"
        return f"{self.sentiment_only_service} requires a sentiment, and this entry has none: {hint}"

    def _format_session_error(self) -> str:
        hint = "address the entry by `trace`" if "event" in self.unsupported_fields else "add an `event`"
        return f"{self.service_without_session_verdicts} has no record for a whole session: {hint}"

    @cached_property
    def _metadata_validator(self) -> Any:
        return compile_metadata_validator(self.rubric.metadata)


def find_structure_error(entry: Entry) -> ValidationError | None:
    """Return the error that makes `entry` invalid for every target and rubric, or None."""
    content = entry.content
    if entry.draft and entry.identity.final:
        return ValidationError(("draft",), "`draft` and `final` are mutually exclusive: keep one")
    if not (content.has_verdict or entry.draft):
        hint = (
            "add `sentiment: positive` or `sentiment: negative`, a `name` with a `value`, or `expected`; "
            "or `draft: true` for a note"
        )
        return ValidationError((), f"this entry has no `sentiment`, `value` or `expected`: {hint}")
    if content.value is not None and entry.identity.name is None:
        return ValidationError(
            ("value",), "a `value` needs a `name`: add the criterion's, such as `name: correctness`"
        )
    if entry.trace_time and parse_time(entry.trace_time) is None:
        message = (
            f"`trace_time` must be an ISO 8601 time, such as 2026-01-31T12:00:00Z, not `{entry.trace_time}`"
        )
        return ValidationError(("trace_time",), message)
    return None


def format_value_error(name: str, criterion: Criterion, value: Value) -> str:
    message = f"`{name}` cannot be {format_value(value)[:80]}"
    if criterion.values is not None:
        choices = [format_value(choice) for choice in (*criterion.values, *criterion.not_applicable)]
        return message + (_format_hint(value, choices) if isinstance(value, str) else _join_choices(choices))
    bounds = {"from": criterion.min, "up to": criterion.max}
    limits = "".join(f" {word} {bound}" for word, bound in bounds.items() if bound is not None)
    alternatives = "".join(f", or {format_value(choice)}" for choice in criterion.not_applicable)
    return f"{message}: specify a number{limits}{alternatives}"


def _format_hint(value: str, choices: list[str]) -> str:
    """Return a message suffix: the closest match to `value`, or else the first `choices`."""
    return _get_cached_suggestion(value, tuple(choices)) or _join_choices(choices)


# After a rename, thousands of entries have the same error.
_get_cached_suggestion = lru_cache(format_suggestion)


def _join_choices(choices: list[str]) -> str:
    ellipsis = ", …" if len(choices) > _MAX_CHOICES else ""
    return f"; it has: {', '.join(choices[:_MAX_CHOICES])}{ellipsis}" if choices else "; add it in fbr.yaml"
