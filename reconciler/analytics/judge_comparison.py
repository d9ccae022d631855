"""Compares a judge's verdicts on one criterion with each reviewer's, and with the items' outcomes."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import replace

from reconciler.analytics.coefficients import compute_recall
from reconciler.analytics.comparison import SINGLE_LABEL_REASON, Comparison, ReviewerPair
from reconciler.analytics.distributions import is_score
from reconciler.analytics.judges import JudgeRatings
from reconciler.analytics.ratings import Level, RatedItem, Rating, Scale
from reconciler.analytics.statistics_rows import Subject
from reconciler.model.content import NEGATIVE, POSITIVE
from reconciler.model.outcomes import ItemOutcome
from reconciler.model.rubric import Criterion

_BINARY_LABELS = ((POSITIVE, NEGATIVE), ("true", "false"))  # (positive label, negative label)
_RATE_NAMES = ("true_positive_rate", "true_negative_rate")
_NO_ITEMS_REASON = "the judge has no verdict on an item that has an outcome"
_DIFFERENT_SCALE_REASON = (
    "the judge and the reviewers use different values; specify in the rubric which of them pass"
)
_BY_VALUE, _BY_SENTIMENT = Scale(by_sentiment=False), Scale(by_sentiment=True)

type _RatingPair = tuple[Rating, Rating]  # the reviewers' rating, and the judge's


def compare_with_judge(
    subject: Subject,
    outcomes: Sequence[ItemOutcome],
    criterion: Criterion,
    *,
    judge: str,
    ratings: JudgeRatings,
) -> Comparison:
    """Compare the judge's `ratings` with `outcomes`. A final entry replaces its item's other entries."""
    applicable = [outcome for outcome in outcomes if not outcome.is_not_applicable]
    judged = [(outcome, ratings[key]) for outcome in applicable if (key := outcome.item[:2]) in ratings]
    items = [
        RatedItem(address=outcome.item.address, verdicts=[*_list_reviewer_ratings(outcome), judge_rating])
        for outcome, judge_rating in judged
    ]
    rating_pairs = [(rating, item.verdicts[-1]) for item in items for rating in item.verdicts[:-1]]
    scale = _choose_scale(rating_pairs, criterion)
    is_comparable = scale.by_sentiment or not items or _has_common_scale(rating_pairs, criterion)

    pairs_by_reviewer: dict[str | None, list[_RatingPair]] = defaultdict(list)
    for rating_pair in rating_pairs:
        pairs_by_reviewer[rating_pair[0].reviewer].append(rating_pair)
    outcome_pairs = [
        (Rating.from_outcome(outcome), judge_rating)
        for outcome, judge_rating in judged
        if _has_verdict(outcome, scale)
    ]
    failure_reason = None if is_comparable else _DIFFERENT_SCALE_REASON
    pooled_failure_reason = failure_reason if outcome_pairs else _NO_ITEMS_REASON
    outcome_labels = [list(map(scale.get_label, rating_pair)) for rating_pair in outcome_pairs]
    alpha = None if pooled_failure_reason else scale.compute_alpha(outcome_labels)
    return Comparison(
        name=subject.name,
        whole_session=subject.whole_session,
        items=len(outcome_pairs),
        missing=len(applicable) - len(judged),
        not_applicable=len(outcomes) - len(applicable),
        disputed=len(judged) - len(outcome_pairs),
        alpha=alpha,
        level=scale.level,
        pairs=[
            _compute_pair((reviewer, judge), pairs_by_reviewer[reviewer], scale, failure_reason)
            for reviewer in sorted(pairs_by_reviewer, key=lambda reviewer: reviewer or "")
        ],
        pooled=_compute_pair((None, judge), outcome_pairs, scale, pooled_failure_reason),
        disagreements=[
            item for item in items if is_comparable and len(set(map(scale.get_label, item.verdicts))) > 1
        ],
        reasons={"alpha": pooled_failure_reason or SINGLE_LABEL_REASON} if alpha is None else {},
    )


def _list_reviewer_ratings(outcome: ItemOutcome) -> list[Rating]:
    entries = [outcome.final] if outcome.final else outcome.entries
    return [Rating.from_entry(entry) for entry in entries if not entry.is_not_applicable]


def _has_verdict(outcome: ItemOutcome, scale: Scale) -> bool:
    """Return True if `outcome` has what `scale` compares. Reviewers can agree on a pass and tie on values."""
    if scale.by_sentiment or all(entry.content.value is None for entry in outcome.deciding_entries):
        return outcome.sentiment is not None
    return outcome.value is not None


def _choose_scale(rating_pairs: Sequence[_RatingPair], criterion: Criterion) -> Scale:
    """Compare ranks on a shared ordinal scale; else sentiments if both sides have them; else values."""
    ratings = [rating for rating_pair in rating_pairs for rating in rating_pair]
    has_sentiments = all(rating.sentiment for rating, _ in rating_pairs) and any(
        judge_rating.sentiment for _, judge_rating in rating_pairs
    )
    if criterion.level == Level.ORDINAL and all(_is_on_scale(rating, criterion) for rating in ratings):
        ordinal_scale = Scale.from_ratings(ratings, criterion, by_sentiment=False)
        if ordinal_scale.level is Level.ORDINAL:
            return ordinal_scale
    return Scale.from_ratings(ratings, criterion, by_sentiment=has_sentiments)


def _is_on_scale(rating: Rating, criterion: Criterion) -> bool:
    """Return True if the value of `rating` is one of `criterion`, and has the same sentiment there."""
    if rating.value is None or not criterion.is_on_scale(rating.value):
        return False
    return rating.sentiment is None or criterion.get_sentiment(rating.value) in (None, rating.sentiment)


def _has_common_scale(rating_pairs: Sequence[_RatingPair], criterion: Criterion) -> bool:
    """Return True if some value of the judge is one that a reviewer used or could have used."""
    reviewer_ratings, judge_ratings = zip(*rating_pairs, strict=True)
    if not set(map(_BY_VALUE.get_label, reviewer_ratings)).isdisjoint(
        map(_BY_VALUE.get_label, judge_ratings)
    ):
        return True
    reviewer_values = list(map(_BY_VALUE.get_value, reviewer_ratings))
    judge_values = list(map(_BY_VALUE.get_value, judge_ratings))
    if criterion.values is not None or criterion.is_numeric:
        return any(value is not None and criterion.is_on_scale(value) for value in judge_values)
    have_numbers = any(map(is_score, reviewer_values)) and any(map(is_score, judge_values))
    have_booleans = bool in map(type, reviewer_values) and bool in map(type, judge_values)
    return have_numbers or have_booleans


def _count_labels(rating_pairs: Iterable[_RatingPair], scale: Scale) -> Counter[tuple[str, str]]:
    return Counter((scale.get_label(first), scale.get_label(second)) for first, second in rating_pairs)


def _compute_pair(
    reviewers: tuple[str | None, str],
    rating_pairs: Sequence[_RatingPair],
    scale: Scale,
    failure_reason: str | None,
) -> ReviewerPair:
    """Compute a pair's metrics with the reviewers' verdicts as the ground truth.

    If `failure_reason` is set, the metrics are None and have that reason.
    """
    confusion = _count_labels(rating_pairs, scale)
    pair = ReviewerPair.from_confusion(reviewers, confusion, scale)
    if failure_reason:
        reasons = dict.fromkeys(("observed", "kappa", *_RATE_NAMES), failure_reason)
        return replace(pair, observed=None, kappa=None, reasons=reasons)

    if scale.level is Level.ORDINAL and all(
        first.sentiment and second.sentiment for first, second in rating_pairs
    ):
        confusion = _count_labels(rating_pairs, _BY_SENTIMENT)
    reviewer_labels = {reviewer_label for reviewer_label, _ in confusion}
    binary_labels = next((labels for labels in _BINARY_LABELS if reviewer_labels <= set(labels)), None)
    if binary_labels is None:
        reasons = dict.fromkeys(_RATE_NAMES, "the rubric does not specify which values pass")
        return replace(pair, reasons={**pair.reasons, **reasons})

    positive, negative = binary_labels
    reasons = {
        rate: f"none of the verdicts that the judge is held to is {label}"
        for rate, label in zip(_RATE_NAMES, binary_labels, strict=True)
        if label not in reviewer_labels
    }
    return replace(
        pair,
        true_positive_rate=compute_recall(confusion, positive),
        true_negative_rate=compute_recall(confusion, negative),
        reasons={**pair.reasons, **reasons},
    )
