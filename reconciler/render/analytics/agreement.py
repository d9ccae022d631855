"""Renders agreement results as tables."""

from collections.abc import Iterator, Sequence

from reconciler.analytics.agreement import Agreement
from reconciler.analytics.comparison import Comparison, ReviewerPair
from reconciler.analytics.ratings import Level, RatedItem, Rating
from reconciler.analytics.statistics_rows import Subject
from reconciler.model.content import format_value
from reconciler.render.analytics.statistics import describe_subject
from reconciler.render.common.lines import format_count, truncate_text
from reconciler.render.common.tables import (
    ALL,
    UNDEFINED,
    Cell,
    Link,
    Table,
    TextSegments,
    UntrustedText,
    format_percent,
    make_name_cell,
)

_MAX_LABELS = 12  # per axis of a confusion matrix
_MAX_VERDICT_LENGTH = 60


def build_metric_tables(agreement: Agreement) -> list[Table]:
    """Return a table of reviewer pairs per criterion, and a confusion matrix if a judge is compared."""
    if not agreement.criteria:
        return [Table(title=["There are no verdicts to compare."])]
    tables = []
    for comparison in agreement.criteria:
        tables.append(_build_pairs_table(comparison))
        if comparison.pooled and comparison.items:
            tables.append(_build_confusion_table(comparison.subject, comparison.pooled))
    return tables


def build_disagreement_tables(agreement: Agreement) -> list[Table]:
    tables = [
        _build_items_table(
            ["Disagreements on ", *describe_subject(comparison.subject)], comparison.disagreements
        )
        for comparison in agreement.criteria
        if comparison.disagreements
    ]
    if agreement.expectations:
        tables.append(_build_items_table(["Different expected answers"], agreement.expectations, "Expected"))
    return tables


def describe_shortfalls(
    agreement: Agreement, *, min_kappa: float, min_items: int, max_missing: float
) -> Iterator[str]:
    """Yield one message for each reason why `--min-kappa` fails."""
    if not any(comparison.pairs for comparison in agreement.criteria):
        yield f"Nothing was compared, so no kappa reaches {min_kappa}."
    for comparison in agreement.criteria:
        subject = "".join(map(str, describe_subject(comparison.subject)))
        pooled = comparison.pooled
        for pair in _list_pairs(comparison):
            names = " and ".join(map(str, _make_pair_cells(pair, comparison)))
            is_small_part = (
                len(comparison.pairs) > 1 and pooled not in (None, pair) and pair.items < min_items
            )
            if pair.items and not is_small_part and not pair.has_min_kappa(min_kappa):
                kappa = format_coefficient(pair.kappa)
                yield f"The kappa of {names} on {subject} is {kappa}, and does not reach {min_kappa}."
        # A judge is tested on all items together, however the reviewers divided them.
        for pair in [pooled] if pooled else comparison.pairs:
            names = " and ".join(map(str, _make_pair_cells(pair, comparison)))
            if pair.items < min_items:
                items = format_count(pair.items, "item")
                yield f"The kappa of {names} on {subject} rests on {items}, below --min-items {min_items}."
        if pooled and comparison.missing and comparison.missing / comparison.labelled_count > max_missing:
            yield (
                f"{agreement.against} has no verdict on {comparison.missing:,} of "
                f"{comparison.labelled_count:,} items of {subject}, above --max-missing {max_missing}."
            )


def format_coefficient(value: float | None) -> str:
    return UNDEFINED if value is None else f"{value:z.3f}"


def _list_pairs(comparison: Comparison) -> list[ReviewerPair]:
    """Return the pairs of `comparison`, followed by its pooled pair if there are several."""
    pairs = list(comparison.pairs)
    return [*pairs, comparison.pooled] if comparison.pooled and len(pairs) > 1 else pairs


def _make_pair_cells(pair: ReviewerPair, comparison: Comparison) -> list[Cell]:
    first, second = map(make_name_cell, pair.reviewers)
    return [ALL if pair is comparison.pooled else first, second]


def _build_pairs_table(comparison: Comparison) -> Table:
    pairs = _list_pairs(comparison)
    kappa_heading = "Weighted kappa" if comparison.level is Level.ORDINAL else "Kappa"
    headings = ["Reviewer", "Judge" if comparison.pooled else "Reviewer", "Items", "Observed", kappa_heading]
    rows = [[*_make_pair_cells(pair, comparison), *_format_pair_metrics(pair)] for pair in pairs]
    if comparison.pooled:
        headings += ["True positive rate", "True negative rate"]
        for row, pair in zip(rows, pairs, strict=True):
            row += [format_percent(pair.true_positive_rate), format_percent(pair.true_negative_rate)]
    alpha = f"alpha {format_coefficient(comparison.alpha)} ({comparison.level})"
    return Table(
        title=[
            "Agreement on ",
            *describe_subject(comparison.subject),
            f": {alpha}, {format_count(comparison.items, 'item')}",
        ],
        headings=headings,
        rows=rows,
        label_column_count=2,
        notes=[*_build_omission_notes(comparison), *_build_reason_notes(comparison, pairs)],
    )


def _build_omission_notes(comparison: Comparison) -> Iterator[TextSegments]:
    if comparison.missing:
        reason = "no verdict of the judge, or no trace any more" if comparison.pooled else "only one verdict"
        labelled_items = format_count(comparison.labelled_count, "labelled item")
        yield [f"Missing: {comparison.missing:,} of {labelled_items}, with {reason}."]
    if comparison.disputed:
        yield [f"Disputed, so with no outcome to compare: {format_count(comparison.disputed, 'item')}."]
    if comparison.not_applicable:
        yield [f"Not applicable: {format_count(comparison.not_applicable, 'item')}."]


def _format_pair_metrics(pair: ReviewerPair) -> list[str]:
    return [f"{pair.items:,}", format_percent(pair.observed), format_coefficient(pair.kappa)]


def _build_reason_notes(comparison: Comparison, pairs: Sequence[ReviewerPair]) -> list[TextSegments]:
    """Return one note per reason, naming the metrics that are undefined for that reason."""
    metrics_by_reason: dict[str, dict[str, None]] = {}
    for reasons in (comparison.reasons, *(pair.reasons for pair in pairs)):
        for metric, reason in reasons.items():
            metrics_by_reason.setdefault(reason, {})[metric.replace("_", " ")] = None
    return [[f"{UNDEFINED} for {', '.join(names)}: {reason}."] for reason, names in metrics_by_reason.items()]


def _build_confusion_table(subject: Subject, pooled: ReviewerPair) -> Table:
    title = ["Confusion matrix of ", *describe_subject(subject)]
    reviewer_labels = sorted({reviewer_label for reviewer_label, _ in pooled.confusion})
    judge_labels = sorted({judge_label for _, judge_label in pooled.confusion})
    if pooled.observed is not None:  # both axes use the same labels, so agreement is on the diagonal
        reviewer_labels = judge_labels = sorted({*reviewer_labels, *judge_labels})
    if max(len(reviewer_labels), len(judge_labels)) > _MAX_LABELS:
        return Table(
            title=title, notes=[["There are too many values for a table; the JSON output has them."]]
        )
    return Table(
        title=[*title, ": reviewers down, ", make_name_cell(pooled.reviewers[1]), " across"],
        headings=["", *map(UntrustedText, judge_labels)],
        rows=[
            [
                UntrustedText(reviewer_label),
                *(
                    f"{pooled.confusion.get((reviewer_label, judge_label), 0):,}"
                    for judge_label in judge_labels
                ),
            ]
            for reviewer_label in reviewer_labels
        ],
    )


def _build_items_table(
    title: TextSegments, items: Sequence[RatedItem], verdict_heading: str = "Verdict"
) -> Table:
    has_links = any(item.url for item in items)
    headings = ["Item", "Reviewer", verdict_heading, "Entry", *(["Trace"] if has_links else [])]
    resolved_count = sum(item.resolved for item in items)
    resolved = f", {resolved_count:,} resolved" if resolved_count else ""
    return Table(
        title=[*title, f" ({len(items):,}{resolved})"],
        headings=headings,
        rows=[row[: len(headings)] for item in items for row in _build_item_rows(item)],
        label_column_count=len(headings),
    )


def _build_item_rows(item: RatedItem) -> Iterator[list[Cell]]:
    """Yield one row per rating, and one for the final entry. Only the first has the address and the link."""
    address_cell: Cell = UntrustedText(str(item.address))
    link_cell: Cell = Link(item.url) if item.url else ""
    for rating in [*item.verdicts, *filter(None, [item.final])]:
        source_cell = UntrustedText(str(rating.source)) if rating.source else ""
        yield [
            "resolved by" if rating is item.final else address_cell,
            make_name_cell(rating.reviewer),
            UntrustedText(_format_verdict(rating)),
            source_cell,
            link_cell,
        ]
        address_cell = link_cell = ""


def _format_verdict(rating: Rating) -> str:
    if rating.value is None:
        return rating.sentiment or ""
    value = truncate_text(format_value(rating.value), _MAX_VERDICT_LENGTH)
    return f"{value} ({rating.sentiment})" if rating.sentiment else value
