"""Computes the agreement of reviewers, with each other or with a judge."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import chain
from typing import Any

from reconciler.analytics.comparison import Comparison, compare_reviewers
from reconciler.analytics.judge_comparison import compare_with_judge
from reconciler.analytics.judges import JudgeRatings, choose_judged_criterion, find_ratings_in_records
from reconciler.analytics.ratings import RatedItem, Rating
from reconciler.analytics.statistics_rows import group_by_subject
from reconciler.model.addresses import Address
from reconciler.model.content import format_value
from reconciler.model.entries import Entry
from reconciler.model.errors import FbrError
from reconciler.model.outcomes import compute_outcomes
from reconciler.model.records import Record
from reconciler.model.rubric import Rubric
from reconciler.query.data_source import AnalyticsDataSource


@dataclass(frozen=True, kw_only=True)
class Agreement:
    """The agreement on each criterion: among the reviewers, or with the judge that `against` names."""

    criteria: Sequence[Comparison]
    expectations: Sequence[RatedItem] = ()  # the items whose reviewers expect different answers
    against: str | None = None
    notes: Sequence[str] = ()
    shortfalls: Sequence[str] = ()  # one message for each reason why `min_kappa` is not reached

    @property
    def missing(self) -> int:
        return sum(comparison.missing for comparison in self.criteria)

    def to_json(self) -> dict[str, Any]:
        return {
            "against": self.against,
            "missing": self.missing,
            "criteria": [comparison.to_json() for comparison in self.criteria],
            "expectations": [item.to_json() for item in self.expectations],
            "notes": list(self.notes),
        }


def compute_reviewer_agreement(entries: Sequence[Entry], rubric: Rubric) -> Agreement:
    """Compare the reviewers of `entries`. An entry with no `reviewer` is omitted: its author is unknown."""
    verdicts = list_verdicts(entries)
    anonymous_count = sum(not (entry.identity.reviewer or entry.identity.final) for entry in verdicts)
    notes = [f"verdicts omitted because they have no reviewer: {anonymous_count:,}"]
    outcomes = compute_outcomes(
        entry for entry in verdicts if entry.identity.reviewer or entry.identity.final
    )
    return Agreement(
        criteria=[
            compare_reviewers(subject, subject_outcomes, rubric.get_criterion(subject.name))
            for subject, subject_outcomes in group_by_subject(outcomes).items()
        ],
        expectations=list(_find_differing_expectations(entries)),
        notes=notes if anonymous_count else [],
    )


def compute_judge_agreement(
    entries: Sequence[Entry], ratings: JudgeRatings, *, judge: str, rubric: Rubric
) -> Agreement:
    """Compare the items of `entries` with `ratings`. An item that has no rating is `missing`.

    A judge that rates only single runs is not compared on whole sessions, and vice versa.
    """
    rated_scopes = {address.is_whole_session for address, _ in ratings} or {False, True}
    criteria = [
        compare_with_judge(
            subject, outcomes, rubric.get_criterion(subject.name), judge=judge, ratings=ratings
        )
        for subject, outcomes in group_by_subject(compute_outcomes(list_verdicts(entries))).items()
        if subject.whole_session in rated_scopes
    ]
    return Agreement(criteria=criteria, against=judge)


def compute_record_agreement(
    entries: Sequence[Entry],
    records_by_address: Mapping[Address, Sequence[Record]],
    *,
    judge: str,
    rubric: Rubric,
) -> Agreement:
    """Compare the records of `judge` with the criterion of that name, or else with the overall verdict.

    Raise UsageError if `entries` have neither.
    """
    name = choose_judged_criterion(entries, judge)
    entries = [entry for entry in entries if entry.identity.name == name]
    ratings = find_ratings_in_records(records_by_address, list_item_keys(entries), judge=judge, rubric=rubric)
    return compute_judge_agreement(entries, ratings, judge=judge, rubric=rubric)


def list_verdicts(entries: Iterable[Entry]) -> list[Entry]:
    return [entry for entry in entries if not (entry.draft or entry.content.is_expectation)]


def list_item_keys(entries: Iterable[Entry]) -> set[tuple[Address, str | None]]:
    return {(entry.address, entry.identity.name) for entry in entries}


def add_trace_links(agreement: Agreement, data_source: AnalyticsDataSource) -> Agreement:
    """Add trace URLs to the disagreements.

    The metrics do not depend on the URLs, so a failed lookup adds a note and raises no error.
    """
    items = chain(agreement.expectations, *(comparison.disagreements for comparison in agreement.criteria))
    try:
        links = data_source.get_trace_urls({item.address for item in items})
    except FbrError as error:
        return replace(agreement, notes=[*agreement.notes, f"trace links are unavailable: {error}"])
    criteria = [
        replace(comparison, disagreements=_set_item_urls(comparison.disagreements, links))
        for comparison in agreement.criteria
    ]
    return replace(agreement, criteria=criteria, expectations=_set_item_urls(agreement.expectations, links))


def _set_item_urls(items: Iterable[RatedItem], links: Mapping[Address, str]) -> list[RatedItem]:
    return [replace(item, url=links.get(item.address)) for item in items]


def _find_differing_expectations(entries: Sequence[Entry]) -> Iterator[RatedItem]:
    """Yield each item whose reviewers expect different answers. The answers are the ratings' values."""
    for outcome in compute_outcomes(e for e in entries if e.identity.final or e.content.expected is not None):
        if len({format_value(entry.content.expected) for entry in outcome.entries}) > 1:
            yield RatedItem(
                address=outcome.item.address,
                verdicts=list(map(_convert_expectation, outcome.entries)),
                final=_convert_expectation(outcome.final) if outcome.final else None,
            )


def _convert_expectation(entry: Entry) -> Rating:
    return Rating(entry.identity.reviewer, entry.content.expected, None, entry.source)
