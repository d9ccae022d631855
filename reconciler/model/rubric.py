"""The categories, criteria and values that a team uses in its verdicts."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from reconciler.model.content import NEGATIVE, POSITIVE, Value, are_values_equal, is_number
from reconciler.model.entries import Entry
from reconciler.model.records import Record


@dataclass(frozen=True, kw_only=True)
class Criterion:
    """One criterion, with its allowed values and its passing values."""

    description: str | None = None
    values: Sequence[Value] | None = None
    passing_values: Sequence[Value] | None = None
    min: float | None = None
    max: float | None = None
    pass_from: float | None = None
    not_applicable: Sequence[Value] = ()  # allowed beside the scale; they have no sentiment
    level: str | None = None  # of measurement: nominal, ordinal or interval
    required: bool = False  # a review of a run is incomplete without a value
    hidden: bool = False  # valid in files, but not offered to reviewers

    @property
    def is_numeric(self) -> bool:
        return (self.min, self.max, self.pass_from) != (None, None, None)

    def is_not_applicable(self, value: Value | None) -> bool:
        return value is not None and is_in_values(value, self.not_applicable)

    def is_allowed_value(self, value: Value) -> bool:
        return self.is_on_scale(value) or self.is_not_applicable(value)

    def is_on_scale(self, value: Value) -> bool:
        if self.values is not None and not is_in_values(value, self.values):
            return False
        if not is_number(value):
            return not self.is_numeric
        return (self.min is None or value >= self.min) and (self.max is None or value <= self.max)

    def get_sentiment(self, value: Value) -> str | None:
        """Return the sentiment of `value`, or None if it is not on the scale or there is no pass rule."""
        if not self.is_on_scale(value) or self.is_not_applicable(value):
            return None
        if self.passing_values is not None:
            return POSITIVE if is_in_values(value, self.passing_values) else NEGATIVE
        if self.pass_from is not None and is_number(value):
            return POSITIVE if value >= self.pass_from else NEGATIVE
        return None


@dataclass(frozen=True, kw_only=True)
class Rubric:
    """The constraints on entries. A field that is None imposes no constraint."""

    categories: Mapping[str, str | None] | None = None  # description by name
    hidden_categories: frozenset[str] = frozenset()  # valid in files, but not offered to reviewers
    criteria: Mapping[str, Criterion] | None = None
    negative_needs: Sequence[str] = ()  # the fields that a negative verdict must have
    metadata: Mapping[str, Any] | None = field(default=None, repr=False)  # a JSON Schema

    @property
    def has_pass_rules(self) -> bool:
        criteria = (self.criteria or {}).values()
        return any(
            criterion.passing_values is not None or criterion.pass_from is not None for criterion in criteria
        )

    @property
    def offered_categories(self) -> dict[str, str | None]:
        """Return the description of each category that is not hidden."""
        categories = (self.categories or {}).items()
        return {name: description for name, description in categories if name not in self.hidden_categories}

    @property
    def offered_criteria(self) -> dict[str, Criterion]:
        """Return the criteria that are not hidden."""
        return {name: criterion for name, criterion in (self.criteria or {}).items() if not criterion.hidden}

    @property
    def required_criteria(self) -> list[str]:
        return [name for name, criterion in self.offered_criteria.items() if criterion.required]

    def annotate_entry(self, entry: Entry) -> Entry:
        """Return `entry` with `rubric_sentiment` and `is_not_applicable` derived from its value."""
        value = entry.content.value
        criterion = self.criteria.get(entry.identity.name or "") if self.criteria else None
        if criterion is None or value is None:
            return entry
        return replace(
            entry,
            rubric_sentiment=criterion.get_sentiment(value),
            is_not_applicable=criterion.is_not_applicable(value),
        )

    def get_criterion(self, name: str | None) -> Criterion:
        """Return the criterion `name`, or an unconstrained criterion if the rubric does not define it."""
        return (self.criteria or {}).get(name or "") or Criterion()

    def get_sentiment(self, name: str | None, value: Value | None) -> str | None:
        """Return the sentiment of `value` for the criterion `name`, or None if the rubric defines none.

        It cannot be inferred from `value` alone: `contains_pii: true` is not positive.
        """
        criterion = self.criteria.get(name) if self.criteria and name else None
        return None if criterion is None or value is None else criterion.get_sentiment(value)

    def get_record_sentiment(self, record: Record) -> str | None:
        """Return the record's explicit sentiment, or else the rubric's, or else the service's."""
        # Marker version 1 interpreted every `true` as positive, regardless of the record's name.
        if record.name and record.marker and not record.identity.name:
            record = record.select_content_variant(include_value=True)
        return (
            record.content.sentiment
            or self.get_sentiment(record.name, record.value)
            or record.binary_sentiment
        )


def is_in_values(value: Value, values: Sequence[Value]) -> bool:
    """Return True if `values` contains `value`. Unlike `in`, this distinguishes `true` from 1."""
    return any(value == other and are_values_equal(value, other) for other in values)
