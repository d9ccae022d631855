"""Merges a reviewer's entries on one run into reviews: the inverse of `split_review`."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from reconciler.model.addresses import DEFAULT_EXPECTATION_NAME, Address
from reconciler.model.content import NEGATIVE, Value
from reconciler.model.entries import Entry
from reconciler.model.rubric import Rubric


@dataclass(frozen=True, kw_only=True)
class Review:
    """One reviewer's feedback on one trace."""

    sentiment: str | None = None
    categories: frozenset[str] = frozenset()
    values: Mapping[str, Value] = field(default_factory=dict)  # Keyed by criterion name.
    comment: str | None = None
    expected: Any = None
    metadata: Mapping[str, Any] | None = None
    address: Address | None = None  # A span or an event. None is the run itself.
    draft: bool = False

    @property
    def has_verdict(self) -> bool:
        return self.sentiment is not None or bool(self.values) or self.expected is not None


def group_review_entries(
    entries: Iterable[Entry], *, reviewer: str | None, rubric: Rubric, run_address: Address
) -> list[list[Entry]]:
    """Return the entries of each review by `reviewer` among one run's `entries`.

    A review has one address and one `key`. That of the run itself with no `key` is first. Final entries and
    those of hidden criteria are in no review.
    """
    groups: dict[tuple[Address, str | None], list[Entry]] = defaultdict(list)
    for entry in entries:
        identity = entry.identity
        is_hidden = rubric.get_criterion(identity.name).hidden
        if identity.reviewer == reviewer and not (identity.final or is_hidden):
            groups[identity.address, identity.key].append(entry)
    return sorted(
        groups.values(),
        key=lambda group: (is_child_address(group[0].address, run_address), group[0].identity.key or ""),
    )


def merge_entries(entries: Sequence[Entry], *, run_address: Address) -> Review:
    """Return the review that `entries`, one group from `group_review_entries`, store.

    The categories are those of all entries. If comments, expected answers or metadata differ, the result has
    the first in the order in which `split_review` assigns them.
    """
    if not entries:
        return Review()
    entries = sort_by_precedence(entries)
    contents = [entry.content for entry in entries]
    answers = [entry for entry in entries if entry.content.expected is not None]
    answers.sort(key=lambda entry: entry.identity.name != DEFAULT_EXPECTATION_NAME)
    address = entries[0].address
    return Review(
        sentiment=None if entries[0].identity.name else contents[0].sentiment,
        categories=frozenset(name for content in contents for name in content.categories),
        values={
            entry.identity.name: entry.content.value
            for entry in entries
            if entry.identity.name and entry.content.value is not None
        },
        comment=next((content.comment for content in contents if content.comment), None),
        expected=answers[0].content.expected if answers else None,
        metadata=next((content.metadata for content in contents if content.metadata), None),
        address=address if is_child_address(address, run_address) else None,
        draft=any(entry.draft for entry in entries),
    )


def sort_by_precedence(entries: Iterable[Entry]) -> list[Entry]:
    """Return the overall entry, then the failing criteria, then the other criteria, then the expectations."""
    return sorted(
        entries,
        key=lambda entry: (
            entry.identity.name is not None,
            entry.sentiment != NEGATIVE,
            entry.content.is_expectation,
        ),
    )


def is_child_address(address: Address, run_address: Address) -> bool:
    """Return True if `address` is a span or an event in the run at `run_address`, and not the run itself."""
    return address.literal_child_id not in (None, run_address.child_id)
