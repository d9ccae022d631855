"""The verdicts that agreement compares, and the scale on which it compares them."""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, field
from enum import StrEnum
from functools import lru_cache
from typing import Any, NamedTuple, Self

from reconciler.analytics.coefficients import (
    ConfusionMatrix,
    compute_cohens_kappa,
    compute_interval_alpha,
    compute_nominal_alpha,
    compute_ordinal_alpha,
    compute_quadratic_kappa,
)
from reconciler.analytics.distributions import is_score
from reconciler.model.addresses import Address
from reconciler.model.content import Value, format_value
from reconciler.model.entries import Entry, SourceLocation
from reconciler.model.outcomes import ItemOutcome
from reconciler.model.rubric import Criterion

# `typed` caches True and 1 separately.
_format_label = lru_cache(maxsize=1000, typed=True)(format_value)


class Level(StrEnum):
    """The level of measurement: disagreements weigh equally, by rank, or by numeric distance."""

    NOMINAL = "nominal"
    ORDINAL = "ordinal"
    INTERVAL = "interval"


class Rating(NamedTuple):
    """One reviewer's or judge's verdict on an item."""

    reviewer: str | None
    value: Any  # a verdict's value; or the answer, where expected answers are compared
    sentiment: str | None
    source: SourceLocation | None  # None for a judge's record

    @classmethod
    def from_entry(cls, entry: Entry) -> Self:
        return cls(entry.identity.reviewer, entry.content.value, entry.sentiment, entry.source)

    @classmethod
    def from_outcome(cls, outcome: ItemOutcome) -> Self:
        return cls(None, outcome.value, outcome.sentiment, None)

    def to_json(self) -> dict[str, Any]:
        return self._asdict() | {"source": self.source and self.source.to_json()}


@dataclass(frozen=True, slots=True, kw_only=True)
class RatedItem:
    """An address with several verdicts. If a judge is compared, its rating is the last of `verdicts`."""

    address: Address
    verdicts: Sequence[Rating]
    final: Rating | None = None  # the final entry that settles the reviewers' disagreement
    url: str | None = None

    @property
    def resolved(self) -> bool:
        return self.final is not None

    def to_json(self) -> dict[str, Any]:
        return {
            "address": self.address.to_json(),
            "url": self.url,
            "verdicts": [rating.to_json() for rating in self.verdicts],
            "resolved": self.resolved,
            "final": self.final.to_json() if self.final else None,
        }


@dataclass(frozen=True, kw_only=True)
class Scale:
    """How the ratings of one criterion are compared."""

    by_sentiment: bool
    level: Level = Level.NOMINAL
    ranks: dict[str, float] = field(default_factory=dict)  # by label; empty at the nominal level

    @classmethod
    def from_ratings(cls, ratings: Iterable[Rating], criterion: Criterion, *, by_sentiment: bool) -> Self:
        """Use the criterion's `level` if every value has a rank. The default for numbers is interval."""
        nominal = cls(by_sentiment=by_sentiment)
        if by_sentiment or criterion.level == Level.NOMINAL:
            return nominal
        values = {nominal.get_label(rating): nominal.get_value(rating) for rating in ratings}
        level = Level.ORDINAL if criterion.level == Level.ORDINAL else Level.INTERVAL
        ranks = _rank_values(criterion) if level is Level.ORDINAL else {}
        if not (ranks and ranks.keys() >= values.keys()):
            ranks = {label: value for label, value in values.items() if is_score(value)}
        if ranks.keys() >= values.keys() and (ranks or criterion.level):
            return cls(by_sentiment=False, level=level, ranks=ranks)
        return nominal

    def get_value(self, rating: Rating) -> Value | None:
        prefers_sentiment = self.by_sentiment or rating.value is None
        return rating.sentiment if prefers_sentiment and rating.sentiment else rating.value

    def get_label(self, rating: Rating) -> str:
        return _format_label(self.get_value(rating))

    def compute_kappa(self, confusion: ConfusionMatrix) -> float | None:
        if self.level is Level.ORDINAL:
            return compute_quadratic_kappa(confusion, self.ranks)
        return compute_cohens_kappa(confusion)

    def compute_alpha(self, labels_by_item: Collection[Sequence[str]]) -> float | None:
        if self.level is Level.NOMINAL:
            return compute_nominal_alpha(labels_by_item)
        compute_alpha = compute_ordinal_alpha if self.level is Level.ORDINAL else compute_interval_alpha
        return compute_alpha([[self.ranks[label] for label in labels] for labels in labels_by_item])


def _rank_values(criterion: Criterion) -> dict[str, float]:
    """Return the index of each of the criterion's `values`: numbers ascending, and others as listed."""
    values: list[Any] = [value for value in criterion.values or () if not criterion.is_not_applicable(value)]
    if all(map(is_score, values)):
        values.sort()
    return {_format_label(value): index for index, value in enumerate(values)}
