"""The outcome of an item: what its reviewers' verdicts amount to."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

from reconciler.model.addresses import Identity, Item
from reconciler.model.content import Value, format_value
from reconciler.model.entries import Entry
from reconciler.model.records import Record
from reconciler.model.rubric import Rubric


@dataclass(frozen=True, slots=True, kw_only=True)
class ItemOutcome:
    """An item's entries, and the verdict that counts for it."""

    item: Item
    entries: Sequence[Entry]  # the reviewers' own, without the final entry
    final: Entry | None
    # The final entry, or else the majority. For a disputed item, every entry that has a vote.
    deciding_entries: Sequence[Entry]
    is_disputed: bool  # a tie that no final entry settles
    reviewers_differ: bool  # in their verdicts or their expected answers, whether or not it is settled

    @property
    def needs_final(self) -> bool:
        return self.reviewers_differ and self.final is None

    @property
    def is_expectation(self) -> bool:
        """Return True if the item has only expected answers, and no verdict."""
        return self.deciding_entries[0].content.is_expectation

    @property
    def is_not_applicable(self) -> bool:
        return self.deciding_entries[0].is_not_applicable

    @property
    def sentiment(self) -> str | None:
        if self.is_disputed or self.is_not_applicable:
            return None
        return _find_most_common([entry.sentiment for entry in self.deciding_entries])

    @property
    def value(self) -> Value | None:
        """Return the most common value of the deciding entries, or None if values tie."""
        values = [entry.content.value for entry in self.deciding_entries]
        return None if self.is_disputed else _find_most_common(values)

    @property
    def expected_answers(self) -> list[Any]:
        """Return the final entry's expected answer, or else the distinct ones of the entries that count."""
        if self.final and self.final.content.expected is not None:
            return [self.final.content.expected]
        final = self.final
        return _list_expected_answers(
            entry for entry in self.entries if not (final and are_contradictory(entry, final))
        )

    @property
    def expected(self) -> Any:
        """Return the expected answer, or None if there are none or several."""
        answers = self.expected_answers
        return answers[0] if len(answers) == 1 else None

    @property
    def categories(self) -> list[str]:
        return sorted({name for entry in self.deciding_entries for name in entry.content.categories})

    def to_json(self) -> dict[str, Any]:
        return {
            "sentiment": self.sentiment,
            "value": self.value,
            "expected": self.expected,
            "categories": [] if self.is_disputed else self.categories,
            "disputed": self.is_disputed,
            "final": self.final is not None,
        }


def compute_outcomes(entries: Iterable[Entry]) -> list[ItemOutcome]:
    """Return the outcome of each item of `entries`, in order of first appearance. Drafts are omitted."""
    entries_by_item: dict[Item, list[Entry]] = defaultdict(list)
    for entry in entries:
        if not entry.draft:
            entries_by_item[entry.identity.item].append(entry)
    return [_compute_outcome(item, item_entries) for item, item_entries in entries_by_item.items()]


def list_overruled_identities(entries: Iterable[Entry]) -> set[Identity]:
    """Return the identities of the entries that a final entry replaces, or that a majority outvotes."""
    return {
        entry.identity
        for outcome in compute_outcomes(entries)
        for entry in outcome.entries
        if not any(entry is deciding_entry for deciding_entry in outcome.deciding_entries)
    }


def convert_record_to_entry(record: Record, rubric: Rubric) -> Entry:
    """Return `record` as an entry, so that `compute_outcomes` can count it."""
    key = record.identity.key if record.marker else None
    identity = Identity(
        record.address, key=key, name=record.name, reviewer=record.reviewer, final=record.is_final
    )
    return Entry(
        identity=identity,
        content=record.select_content_variant(include_value=record.name is not None).content,
        agent=record.agent,
        id=record.id,
        rubric_sentiment=rubric.get_record_sentiment(record),
        is_not_applicable=rubric.get_criterion(record.name).is_not_applicable(record.value),
    )


def are_contradictory(left: Entry, right: Entry) -> bool:
    """Return True if the verdicts of two entries of one item differ."""
    return len(_group_by_vote([left, right])) > 1


def _compute_outcome(item: Item, item_entries: Sequence[Entry]) -> ItemOutcome:
    final = next((entry for entry in item_entries if entry.identity.final), None)
    entries = [entry for entry in item_entries if entry is not final]
    vote_groups = _group_by_vote(entries) if len(entries) > 1 else [entries]
    answers_differ = len(entries) > 1 and len(_list_expected_answers(entries)) > 1
    is_tie = len(vote_groups) > 1 and len(vote_groups[0]) == len(vote_groups[1])
    if final:
        deciding_entries = [final]
    elif is_tie:
        deciding_entries = [entry for group in vote_groups for entry in group]
    else:
        deciding_entries = vote_groups[0]
    has_only_answers = deciding_entries[0].content.is_expectation
    return ItemOutcome(
        item=item,
        entries=entries,
        final=final,
        deciding_entries=deciding_entries,
        is_disputed=final is None and (is_tie or (answers_differ and has_only_answers)),
        reviewers_differ=len(vote_groups) > 1 or answers_differ,
    )


def _group_by_vote(entries: Sequence[Entry]) -> list[list[Entry]]:
    """Group `entries` by sentiment, or else by value, largest group first.

    Expectations and values that are not applicable abstain, unless there is no other entry.
    """
    verdicts = [entry for entry in entries if not entry.content.is_expectation]
    voters = [entry for entry in verdicts if not entry.is_not_applicable]
    if not voters:
        return [verdicts or list(entries)]
    has_all_sentiments = all(entry.sentiment for entry in voters)
    votes_by_value = not has_all_sentiments and all(entry.content.value is not None for entry in voters)
    vote_groups: dict[str, list[Entry]] = defaultdict(list)
    for entry in voters:
        if vote := format_value(entry.content.value) if votes_by_value else entry.sentiment:
            vote_groups[vote].append(entry)
    return sorted(vote_groups.values(), key=len, reverse=True) or [voters]


def _list_expected_answers(entries: Iterable[Entry]) -> list[Any]:
    """Return the distinct expected answers of `entries`."""
    answers = (entry.content.expected for entry in entries if entry.content.expected is not None)
    return list({format_value(answer): answer for answer in answers}.values())


def _find_most_common[T](values: Sequence[T | None]) -> T | None:
    """Return the most common of `values` that is not None. Return None if there is a tie."""
    if len(values) == 1:
        return values[0]
    stated_values = [value for value in values if value is not None]
    ranking = Counter(map(format_value, stated_values)).most_common(2)
    if not ranking or (len(ranking) > 1 and ranking[0][1] == ranking[1][1]):
        return None
    return next(value for value in stated_values if format_value(value) == ranking[0][0])
