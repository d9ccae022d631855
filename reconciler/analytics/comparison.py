"""Compares the reviewers' verdicts on one criterion: per pair, across all reviewers, and per item."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import combinations
from typing import Any, Self

from reconciler.analytics.coefficients import ConfusionMatrix, compute_observed_agreement
from reconciler.analytics.ratings import Level, RatedItem, Rating, Scale
from reconciler.analytics.statistics_rows import Subject
from reconciler.model.outcomes import ItemOutcome
from reconciler.model.rubric import Criterion

SINGLE_LABEL_REASON = "every verdict is the same, so chance explains all the agreement"


@dataclass(frozen=True, kw_only=True)
class ReviewerPair:
    """The agreement of two reviewers. `reasons` explains each metric that is None."""

    reviewers: tuple[str | None, str | None]
    items: int
    observed: float | None
    kappa: float | None
    confusion: ConfusionMatrix
    reasons: Mapping[str, str]
    # Set only when a judge is compared:
    true_positive_rate: float | None = None
    true_negative_rate: float | None = None

    @classmethod
    def from_confusion(
        cls, reviewers: tuple[str | None, str | None], confusion: ConfusionMatrix, scale: Scale
    ) -> Self:
        kappa = scale.compute_kappa(confusion)
        return cls(
            reviewers=reviewers,
            items=sum(confusion.values()),
            observed=compute_observed_agreement(confusion) if confusion else None,
            kappa=kappa,
            confusion=dict(confusion),
            reasons={"kappa": SINGLE_LABEL_REASON} if kappa is None else {},
        )

    def has_min_kappa(self, min_kappa: float) -> bool:
        """Return True if kappa is at least `min_kappa`; or, if it is undefined, if every item agrees."""
        return self.observed == 1 if self.kappa is None else self.kappa >= min_kappa

    def to_json(self, *, has_judge: bool) -> dict[str, Any]:
        fields = {
            "reviewers": list(self.reviewers),
            "items": self.items,
            "observed": self.observed,
            "kappa": self.kappa,
            "reasons": self.reasons,
        }
        if not has_judge:
            return fields
        return fields | {
            "true_positive_rate": self.true_positive_rate,
            "true_negative_rate": self.true_negative_rate,
            "confusion": [
                {"reviewer": reviewer_label, "judge": judge_label, "count": count}
                for (reviewer_label, judge_label), count in sorted(self.confusion.items())
            ],
        }


@dataclass(frozen=True, kw_only=True)
class Comparison:
    """The agreement on one criterion. A `name` of None is the overall verdict."""

    name: str | None
    whole_session: bool
    items: int
    missing: int  # labelled items that have no second verdict, or none by the judge
    not_applicable: int
    alpha: float | None
    level: Level
    pairs: Sequence[ReviewerPair]
    disagreements: Sequence[RatedItem]
    reasons: Mapping[str, str]
    # Set only when a judge is compared:
    pooled: ReviewerPair | None = None  # each item's outcome against the judge
    disputed: int = 0  # items that the judge rated, and that have no outcome to compare with

    @property
    def subject(self) -> Subject:
        return Subject(self.name, self.whole_session)

    @property
    def labelled_count(self) -> int:
        return self.items + self.disputed + self.missing

    def to_json(self) -> dict[str, Any]:
        pooled = self.pooled
        return {
            "name": self.name,
            "whole_session": self.whole_session,
            "items": self.items,
            "missing": self.missing,
            "not_applicable": self.not_applicable,
            "alpha": self.alpha,
            "level": self.level,
            "reasons": self.reasons,
            "pairs": [pair.to_json(has_judge=pooled is not None) for pair in self.pairs],
            **({"pooled": pooled.to_json(has_judge=True), "disputed": self.disputed} if pooled else {}),
            "disagreements": [item.to_json() for item in self.disagreements],
        }


def compare_reviewers(subject: Subject, outcomes: Sequence[ItemOutcome], criterion: Criterion) -> Comparison:
    """Compare values; or sentiments, if every rating has a sentiment and some have no value.

    A final entry is not compared, and neither is an entry with no `reviewer`: its author is unknown.
    """
    items, missing_count, not_applicable_count = [], 0, 0
    for outcome in outcomes:
        entries = [entry for entry in outcome.entries if entry.identity.reviewer]
        ratings = [Rating.from_entry(entry) for entry in entries if not entry.is_not_applicable]
        if len(ratings) > 1:
            final = Rating.from_entry(outcome.final) if outcome.final else None
            items.append(RatedItem(address=outcome.item.address, verdicts=ratings, final=final))
        elif ratings:
            missing_count += 1
        elif entries:
            not_applicable_count += 1

    ratings = [rating for item in items for rating in item.verdicts]
    lacks_values = any(rating.value is None for rating in ratings)
    by_sentiment = lacks_values and all(rating.sentiment for rating in ratings)
    scale = Scale.from_ratings(ratings, criterion, by_sentiment=by_sentiment)
    labels_by_item = [list(map(scale.get_label, item.verdicts)) for item in items]
    confusions: dict[tuple[str | None, str | None], Counter[tuple[str, str]]] = defaultdict(Counter)
    for item, labels in zip(items, labels_by_item, strict=True):
        reviewer_labels = sorted(zip((rating.reviewer for rating in item.verdicts), labels, strict=True))
        for (first, first_label), (second, second_label) in combinations(reviewer_labels, 2):
            confusions[first, second][first_label, second_label] += 1

    alpha = scale.compute_alpha(labels_by_item)
    reason = SINGLE_LABEL_REASON if items else "no two reviewers have judged the same item"
    return Comparison(
        name=subject.name,
        whole_session=subject.whole_session,
        items=len(items),
        missing=missing_count,
        not_applicable=not_applicable_count,
        alpha=alpha,
        level=scale.level,
        pairs=[ReviewerPair.from_confusion(pair, confusions[pair], scale) for pair in sorted(confusions)],
        disagreements=[
            item for item, labels in zip(items, labels_by_item, strict=True) if len(set(labels)) > 1
        ],
        reasons={"alpha": reason} if alpha is None else {},
    )
