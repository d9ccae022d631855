"""Reviews as a service stores them."""

from dataclasses import dataclass, replace
from datetime import datetime
from enum import StrEnum
from typing import Any, Self

from reconciler.model.addresses import Address, Identity
from reconciler.model.agents import NO_AGENT, Agent
from reconciler.model.content import Content, Value
from reconciler.model.markers import Marker
from reconciler.model.times import parse_time_sort_key

OVERRIDE_FEATURE = "override"  # the `feature` of a record that supersedes a marked one


class SourceType(StrEnum):
    """The type of author of a verdict."""

    HUMAN = "human"
    JUDGE = "judge"  # a language model
    CODE = "code"


@dataclass(frozen=True, slots=True, kw_only=True)
class Record:
    """One review as a service stores it. Timestamps are ISO 8601 strings."""

    id: str
    address: Address
    content: Content
    marker: Marker | None = None
    name: str | None = None  # the criterion; None for the overall verdict
    reviewer: str | None = None
    source_type: SourceType = SourceType.HUMAN
    # If a service stores sentiments and values in one field, `true` can be either. This is the interpretation
    # that `content` does not use.
    alternate_content: Content | None = None
    binary_sentiment: str | None = None  # the sentiment that the service displays, if `content` has none
    is_expectation: bool | None = None  # set if the service stores expectations separately from verdicts
    overridden: bool = False  # the service has superseded it with a correction
    override: Override | None = None  # that correction, if this record is marked and the correction is not
    agent: Agent = NO_AGENT
    run_version: str | None = None  # the agent version of its run; only fetched to filter by version
    created: str | None = None
    updated: str | None = None
    sequence_number: int = 0  # the service's sequence number, if any; orders records with equal `created`
    status: str | None = None
    author: str | None = None
    has_fixed_author: bool = False  # the service shows `author` as the reviewer, and cannot update it
    has_fixed_owner: bool = False  # to mark it for a new owner, the back end copies it and deletes it
    category_ids: tuple[str, ...] = ()
    feature: str | None = None  # another feature of the service that stores its data in this record
    unrepresentable: str | None = None  # why an entry cannot represent the complete record
    # Whether it is in the target's scope; None if the service does not report it.
    in_scope: bool | None = True
    native: Any = None  # backend-specific data that is needed to update the record

    @property
    def identity(self) -> Identity:
        """Return the identity in the record's marker."""
        assert self.marker
        return self.marker.identity

    @property
    def agent_version(self) -> str | None:
        """Return the version that the record states, or else `run_version`."""
        return self.agent.get_stated_version(self.content.metadata) or self.run_version

    @property
    def is_final(self) -> bool:
        return self.marker is not None and self.marker.identity.final

    @property
    def is_reviewer_override(self) -> bool:
        """Return True for a person's correction of a marked record, which an entry may adopt."""
        return self.feature == OVERRIDE_FEATURE and self.source_type is SourceType.HUMAN

    @property
    def creation_order(self) -> tuple[datetime, int, str]:
        return parse_time_sort_key(self.created), self.sequence_number, self.id

    @property
    def is_externally_modified(self) -> bool:
        """Return True if the content is neither what was applied, nor the service's stored form of that."""
        if self.marker is None or self.unrepresentable:
            return True
        applied_digests = (self.marker.digest, self.marker.stored_digest)
        return not any(content.digest in applied_digests for content in self.content_variants)

    @property
    def content_variants(self) -> frozenset[Content]:
        return frozenset((self.content, self.alternate_content or self.content))

    @property
    def value(self) -> Value | None:
        """Return the value of a named criterion, regardless of which interpretation `content` uses."""
        return self.select_content_variant(include_value=self.name is not None).content.value

    @property
    def expected(self) -> Any:
        return self.content.expected

    def select_content_variant(self, *, include_value: bool) -> Self:
        """Return the record with `content` interpreted as `include_value` selects, if that is possible."""
        if self.alternate_content is None or (self.content.value is not None) == include_value:
            return self
        return replace(self, content=self.alternate_content, alternate_content=self.content)

    def normalize_for(self, content: Content) -> Self:
        """Return the record in the interpretation that is comparable with `content`."""
        return self.select_content_variant(include_value=content.value is not None)

    def has_content(self, content: Content) -> bool:
        """Return True if either interpretation equals `content`, and no data is unrepresentable."""
        return content in (self.content, self.alternate_content) and not self.unrepresentable

    def is_renamed_by(self, identity: Identity) -> bool:
        """Return True if `identity.name` is set and differs from the record's name."""
        return identity.name not in (None, self.name)

    def __repr__(self) -> str:
        return f"<Record {self}>"

    def __str__(self) -> str:
        name = f"{self.name} " if self.name else ""
        return f"{self.id} at {self.address}: {name}{self.content}"


@dataclass(frozen=True, slots=True, kw_only=True)
class Override:
    """A correction that a service stores beside the record that it supersedes."""

    record: Record  # the correction, as its author's own verdict
    edited_record: Record  # the superseded record, as it would be if the correction were an edit of it


@dataclass(frozen=True, slots=True, kw_only=True)
class DesiredRecord:
    """The desired state of a record, as a create or an update sends it."""

    address: Address
    content: Content
    marker: Marker
    agent: Agent = NO_AGENT

    @property
    def binary_sentiment(self) -> str | None:
        """Return the sentiment for a service that requires one: the explicit one, or else the rubric's."""
        return self.content.sentiment or self.marker.binary_sentiment


@dataclass(frozen=True, slots=True)
class Category:
    """A category that a service defines, with the sentiments that it applies to."""

    id: str
    sentiments: frozenset[str]
