"""A review: one reviewer's entries on one run. It states its comment and its categories once."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import replace
from typing import NamedTuple

from reconciler.model.addresses import Address
from reconciler.model.content import NEGATIVE
from reconciler.model.entries import Entry


class RunKey(NamedTuple):
    """A key that is equal for all addresses on one run, or on one whole session."""

    parent_id: str
    event: str | None
    is_whole_session: bool


type _ReviewKey = tuple[RunKey, str | None, str | None]  # a run, a reviewer and a `key`


def get_run_key(address: Address) -> RunKey:
    return RunKey(address.parent_id, address.event, address.is_whole_session)


class SharedCategories:
    """The categories of each review in `entries`: those of its overall entry, or else of the others."""

    def __init__(self, entries: Iterable[Entry]) -> None:
        overall_categories: dict[_ReviewKey, set[str]] = defaultdict(set)
        other_categories: dict[_ReviewKey, set[str]] = defaultdict(set)
        for entry in entries:
            if entry.content.categories and not entry.draft:
                categories = other_categories if entry.identity.name else overall_categories
                categories[_get_review_key(entry)].update(entry.content.categories)
        self._categories_by_review = other_categories | overall_categories

    def get_categories(self, entry: Entry) -> Iterable[str]:
        """Return the categories of `entry`. A failing criterion that has none gets those of its review."""
        if entry.identity.name and entry.sentiment == NEGATIVE and not entry.content.categories:
            return self._categories_by_review.get(_get_review_key(entry), ())
        return entry.content.categories

    def fill_entry(self, entry: Entry) -> Entry:
        """Return `entry` with the result of `get_categories`."""
        categories = tuple(sorted(self.get_categories(entry)))
        return replace(entry, content=replace(entry.content, categories=categories))


def _get_review_key(entry: Entry) -> _ReviewKey:
    return get_run_key(entry.address), entry.identity.reviewer, entry.identity.key
