"""The sections of the form, and the shortcuts of their choices."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

from reconciler import Criterion, Dispute, Review, ReviewSession, Value, are_values_equal, format_value

_MAX_CHOICES = 99


class Choice(NamedTuple):
    """One option of a section."""

    value: Value
    label: str
    description: str | None = None


@dataclass(frozen=True, kw_only=True)
class Section(ABC):
    """A part of the form that Tab selects."""

    title: str
    choices: Sequence[Choice]  # empty if the value must be typed

    @cached_property
    def choices_by_key(self) -> dict[str, Choice]:
        """Return the choices by shortcut.

        Scores from 0 to 9 are their own shortcuts. With more than nine other choices, each shortcut has two
        digits.
        """
        if all(type(choice.value) is int and 0 <= choice.value <= 9 for choice in self.choices):
            return {str(choice.value): choice for choice in self.choices}
        choices = self.choices[:_MAX_CHOICES]
        digit_count = len(str(len(choices)))
        return {f"{number:0{digit_count}}": choice for number, choice in enumerate(choices, start=1)}

    @abstractmethod
    def is_selected(self, value: Value, review: Review) -> bool: ...

    @abstractmethod
    def toggle_choice(self, value: Value, session: ReviewSession) -> None: ...

    def format_selection(self, review: Review) -> str:
        return ", ".join(choice.label for choice in self.choices if self.is_selected(choice.value, review))


@dataclass(frozen=True, kw_only=True)
class CategorySection(Section):
    """The categories, of which a review may have several."""

    def is_selected(self, value: Value, review: Review) -> bool:
        return value in review.categories

    def toggle_choice(self, value: Value, session: ReviewSession) -> None:
        session.review = replace(session.review, categories=session.review.categories ^ {str(value)})

    def format_selection(self, review: Review) -> str:
        return ", ".join(sorted(review.categories))


@dataclass(frozen=True, kw_only=True)
class CriterionSection(Section):
    """One criterion, whose name is the `title`."""

    criterion: Criterion

    def is_selected(self, value: Value, review: Review) -> bool:
        return are_values_equal(review.values.get(self.title), value)

    def toggle_choice(self, value: Value, session: ReviewSession) -> None:
        session.set_value(self.title, None if self.is_selected(value, session.review) else value)

    def format_selection(self, review: Review) -> str:
        value = review.values.get(self.title)
        return "" if value is None else format_value(value)


@dataclass(frozen=True, kw_only=True)
class VerdictSection(Section):
    """The reviewers' verdicts on a disputed item. A choice's value is its 1-based index."""

    dispute: Dispute

    def is_selected(self, value: Value, review: Review) -> bool:
        return review == self.dispute.verdicts[int(value) - 1].review

    def toggle_choice(self, value: Value, session: ReviewSession) -> None:
        session.review = self.dispute.verdicts[int(value) - 1].review


def build_sections(session: ReviewSession) -> list[Section]:
    """Return the sections for the current trace of `session`, in the order in which Tab selects them."""
    categories = CategorySection(
        title="Categories",
        choices=[Choice(name, name, description) for name, description in session.categories.items()],
    )
    criteria = [
        CriterionSection(
            title=name,
            criterion=criterion,
            choices=[Choice(value, format_value(value)) for value in criterion.values or ()],
        )
        for name, criterion in session.criteria.items()
    ]
    if not (dispute := session.dispute):
        return [categories, *criteria]
    choices = [
        Choice(number, f"{entry.identity.reviewer or 'no reviewer'}: {entry.content.verdict_text}")
        for number, (entry, _) in enumerate(dispute.verdicts, start=1)
    ]
    return [VerdictSection(title="Take a verdict", choices=choices, dispute=dispute), *criteria, categories]
