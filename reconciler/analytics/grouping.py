"""The fields by which statistics can group items."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC
from enum import StrEnum
from typing import ClassVar, Self

from reconciler.analytics.run_index import RunIndex
from reconciler.model.errors import UsageError
from reconciler.model.outcomes import ItemOutcome


class GroupingField(StrEnum):
    """A field that items can be grouped by."""

    CATEGORY = "category"
    NAME = "name"
    REVIEWER = "reviewer"
    AGENT_VERSION = "agent_version"
    WEEK = "week"
    TAG = "tag"


@dataclass(frozen=True)
class Grouping:
    """A field to group by. `key` is the tag's key if `field` is `TAG`."""

    CHOICES: ClassVar[str] = "category, name, reviewer, agent_version, week or tag:KEY"

    field: GroupingField
    key: str = ""

    @classmethod
    def from_string(cls, text: str) -> Self:
        field, _, key = text.partition(":")
        if field not in GroupingField or (field == GroupingField.TAG) != bool(key):
            raise UsageError(f"cannot group statistics by `{text}`: expected {cls.CHOICES}")
        return cls(GroupingField(field), key)

    @property
    def is_run_field(self) -> bool:
        """Return True if the group is a field of the run, so that no run is in two groups."""
        return self.field in (GroupingField.AGENT_VERSION, GroupingField.WEEK, GroupingField.TAG)

    def get_groups(self, outcome: ItemOutcome, run_index: RunIndex) -> Sequence[str | None]:
        """Return the groups of `outcome`. None is the group of the items that lack the field."""
        match self.field:
            case GroupingField.CATEGORY:
                return run_index.get_categories(outcome) or [None]
            case GroupingField.NAME:
                return [outcome.item.name]
            case GroupingField.REVIEWER:
                return [outcome.deciding_entries[0].identity.reviewer]
            case GroupingField.AGENT_VERSION:
                return [run_index.get_version(outcome)]
            case GroupingField.WEEK:
                time = run_index.get_time(outcome)
                return [f"{time.astimezone(UTC):%G-W%V}" if time else None]
            case GroupingField.TAG:
                return [run_index.get_tag(outcome, self.key) or None]

    def __str__(self) -> str:
        return f"{self.field}:{self.key}" if self.key else self.field.value
