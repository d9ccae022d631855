"""The conditions of `--negative` and `--feedback`, and the entries and records that they look at."""

import math
import operator
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Self

from reconciler.model.addresses import Address
from reconciler.model.content import NEGATIVE, POSITIVE, Value
from reconciler.model.entries import Entry
from reconciler.model.errors import UsageError
from reconciler.model.outcomes import compute_outcomes, list_overruled_identities
from reconciler.model.records import SourceType
from reconciler.query.sync_status import ListedRecord

_COMPARISON = re.compile(r"([^<>=]*[^<>=!\s])\s*(<=|>=|!=|==?|<|>)\s*([^<>=\s].*)", re.DOTALL)
_NUMBER = re.compile(r"[-+]?([0-9]+\.?[0-9]*|\.[0-9]+)(e[-+]?[0-9]+)?", re.IGNORECASE)
_ORDER_OPERATORS = {"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge}


@dataclass(frozen=True, kw_only=True)
class Verdict:
    """The fields of an entry or a record that a condition looks at."""

    address: Address
    name: str | None
    value: Value | None
    score: object  # the number that a service may store beside a label
    sentiment: str | None
    is_outvoted: bool = False


@dataclass(frozen=True, kw_only=True)
class FeedbackComparison:
    """A condition such as `correctness<0.5`."""

    name: str
    operator: str
    operand: str

    @classmethod
    def from_string(cls, text: str) -> Self:
        match = _COMPARISON.fullmatch(text.strip())
        if match is None:
            raise UsageError(
                "--feedback must be a name, one of = != < <= > >=, and a value, "
                f"in quotes, such as 'correctness<0.5', not `{text}`"
            )
        name, comparator, operand = match.groups()
        if comparator in _ORDER_OPERATORS and isinstance(_parse_comparable(operand), str):
            raise UsageError(f"--feedback `{text}`: `{comparator}` requires a number, not `{operand}`")
        return cls(name=name, operator=comparator.replace("==", "="), operand=operand)

    def matches_verdict(self, verdict: Verdict) -> bool:
        """Return True if `verdict` meets the condition. A number is only compared with a number."""
        if verdict.name != self.name:
            return False
        operand = _parse_comparable(self.operand)
        values = [
            verdict.sentiment if operand in (POSITIVE, NEGATIVE) else None,
            verdict.value,
            verdict.score,
        ]
        if self.operator in _ORDER_OPERATORS and isinstance(verdict.value, bool):
            values.append(int(verdict.value))
        comparables = (_parse_comparable(str(value)) for value in values if value is not None)
        if (actual := next((value for value in comparables if type(value) is type(operand)), None)) is None:
            return False
        if compare := _ORDER_OPERATORS.get(self.operator):
            return bool(compare(actual, operand))
        return (actual == operand) == (self.operator == "=")

    def __str__(self) -> str:
        return f"{self.name}{self.operator}{self.operand}"


def is_negative_verdict(verdict: Verdict) -> bool:
    return verdict.sentiment == NEGATIVE and not verdict.is_outvoted


def iterate_verdicts(
    entries: Sequence[Entry],
    records: Iterable[ListedRecord],
    *,
    source: SourceType | None,
    score_key: str | None,
) -> Iterator[Verdict]:
    """Yield the verdicts of `source`, or of all sources. A final entry replaces its item's other entries.

    An entry stands in for its record, unless the record was modified in the service. `score_key` is
    the metadata key of a label's score.
    """
    includes_entries = source in (None, SourceType.HUMAN)
    overruled_identities = list_overruled_identities(entries)
    for outcome in compute_outcomes(entries) if includes_entries else ():
        for entry in [outcome.final] if outcome.final else outcome.entries:
            yield Verdict(
                address=entry.address,
                name=entry.identity.name,
                value=entry.content.value,
                score=entry.content.metadata.get(score_key or ""),
                sentiment=None if entry.is_not_applicable else entry.sentiment,
                is_outvoted=entry.identity in overruled_identities,
            )
    ignored_identities = overruled_identities | {entry.identity for entry in entries if entry.draft}
    adopting_entries = {entry.id: entry for entry in entries if entry.id}
    for record in records:
        if record.overridden or source not in (None, record.source_type):
            continue
        own_entry = record.entry if record.marker else adopting_entries.get(record.id)
        identity = own_entry.identity if own_entry else record.marker and record.identity
        is_modified = record.marker and record.is_externally_modified
        if identity in ignored_identities or (own_entry and includes_entries and not is_modified):
            continue
        yield Verdict(
            address=record.address,
            name=record.name,
            value=record.value,
            score=record.content.metadata.get(score_key or ""),
            sentiment=record.sentiment,
        )


def _parse_comparable(text: str) -> float | str:
    """Return `text` as a finite number, or else case-folded, so that `True` equals `true`."""
    is_number = _NUMBER.fullmatch(text) and math.isfinite(float(text))
    return float(text) if is_number else text.casefold()
