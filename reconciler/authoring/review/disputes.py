"""The items on which reviewers differ, and the fields of the final entries that settle them."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

from reconciler.authoring.review.merging import Review, is_child_address, sort_by_precedence
from reconciler.authoring.verdicts import Fields
from reconciler.model.addresses import DEFAULT_EXPECTATION_NAME, Address, Item
from reconciler.model.content import NEGATIVE
from reconciler.model.entries import Entry
from reconciler.model.outcomes import compute_outcomes


class DisputedVerdict(NamedTuple):
    """One reviewer's `entry` on a disputed item. `review` adds what they stated once for the whole run."""

    entry: Entry
    review: Review


@dataclass(frozen=True, kw_only=True)
class Dispute:
    """An item that needs a final entry, with each reviewer's verdict."""

    item: Item
    verdicts: Sequence[DisputedVerdict]
    child_address: Address | None  # the item's span or event; None is the run itself

    @property
    def is_about_value(self) -> bool:
        return any(verdict.review.values for verdict in self.verdicts)

    @property
    def is_about_expected(self) -> bool:
        """Return True if the item has only expected answers."""
        return all(verdict.entry.content.is_expectation for verdict in self.verdicts)

    def build_final_fields(self, review: Review, run_entries: Sequence[Entry], *, reviewer: str) -> Fields:
        """Return the fields with which `reviewer` settles the item. `run_entries` are those of its run.

        A criterion omits the comment or categories that another final entry of `reviewer` already has.
        """
        name = self.item.name
        other_finals = [
            entry.content
            for entry in run_entries
            if name
            and entry.identity.final
            and (entry.identity.reviewer, entry.address) == (reviewer, self.item.address)
            and entry.identity.item != self.item
        ]
        has_comment = any(content.comment == review.comment for content in other_finals)
        has_categories = any(set(content.categories) == review.categories for content in other_finals)
        return {
            "name": None if name == DEFAULT_EXPECTATION_NAME and self.is_about_expected else name,
            "final": True,
            "sentiment": review.sentiment,
            "value": review.values.get(name or ""),
            "expected": review.expected,
            "comment": None if has_comment else review.comment,
            "categories": None if has_categories else sorted(review.categories) or None,
        }


def list_disputes(run_entries: Sequence[Entry], *, run_address: Address) -> list[Dispute]:
    """Return the disputes among one run's entries: the overall verdict first, and those on spans last."""
    disputes = [
        Dispute(
            item=outcome.item,
            verdicts=[
                DisputedVerdict(entry, _build_review(entry, run_entries))
                for entry in sorted(outcome.entries, key=lambda entry: entry.identity.sort_key)
            ],
            child_address=outcome.item.address
            if is_child_address(outcome.item.address, run_address)
            else None,
        )
        for outcome in compute_outcomes(run_entries)
        if outcome.needs_final
    ]
    return sorted(
        disputes,
        key=lambda dispute: (
            dispute.item.address.sort_key,
            dispute.item.key or "",
            dispute.is_about_expected,
            dispute.item.name or "",
        ),
    )


def _build_review(entry: Entry, run_entries: Sequence[Entry]) -> Review:
    """Return `entry` as a review. A failing criterion gets its reviewer's comment and categories."""
    identity, content = entry.identity, entry.content
    contents = [content]
    if entry.sentiment == NEGATIVE:
        contents += (
            other.content
            for other in sort_by_precedence(run_entries)
            if replace(other.identity, name=identity.name) == identity and not other.draft
        )
    return Review(
        sentiment=content.sentiment,
        values={identity.name: content.value} if identity.name and content.value is not None else {},
        expected=content.expected,
        comment=next((other.comment for other in contents if other.comment), None),
        categories=frozenset(next((other.categories for other in contents if other.categories), ())),
    )
