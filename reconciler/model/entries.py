"""Reviews as the files declare them."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, NamedTuple

from reconciler.model.addresses import DEFAULT_EXPECTATION_NAME, Address, Identity
from reconciler.model.agents import NO_AGENT, Agent
from reconciler.model.content import Content


@dataclass(frozen=True, slots=True, order=True)
class SourceLocation:
    """A location in a project file. `line` and `column` are 1-based."""

    file: str
    line: int = 1
    column: int = 1

    def __str__(self) -> str:
        return f"{self.file}:{self.line}"

    def to_json(self) -> dict[str, Any]:
        return {"file": self.file, "line": self.line}


NO_SOURCE_LOCATION = SourceLocation("", 0)  # of an entry that is in no file yet
NO_TAGS: frozendict[str, str] = frozendict()


class EntryState(NamedTuple):
    """The state of an entry at one time, as a marker stores it."""

    identity: Identity
    digest: str
    agent: Agent


@dataclass(frozen=True, slots=True, kw_only=True)
class Entry:
    """One review as a file declares it."""

    identity: Identity
    content: Content
    source: SourceLocation = NO_SOURCE_LOCATION
    agent: Agent = NO_AGENT
    id: str | None = None  # of an existing record to adopt
    trace_time: str | None = None  # when the trace began, in ISO 8601; never sent or compared
    trace_tags: frozendict[str, str] = NO_TAGS  # those that `keep_tags` lists; never sent or compared
    draft: bool = False  # a note that has no record, and is not counted
    # What the rubric derives from the value:
    rubric_sentiment: str | None = None
    is_not_applicable: bool = False

    @property
    def address(self) -> Address:
        return self.identity.address

    @property
    def sentiment(self) -> str | None:
        """Return the explicit sentiment, or else `rubric_sentiment`."""
        return self.content.sentiment or self.rubric_sentiment

    @property
    def agent_version(self) -> str | None:
        """Return the agent's version, from the metadata if the service has no field for it."""
        return self.agent.get_stated_version(self.content.metadata)

    @property
    def state(self) -> EntryState:
        return EntryState(self.identity, self.content.digest, self.agent)

    @property
    def comparison_key(self) -> tuple[object, ...]:
        """Return the declared fields for comparison, without `source`."""
        return self.identity, self.content, self.agent, self.id, self.trace_time, self.trace_tags, self.draft

    def to_json(self) -> dict[str, Any]:
        """Return the non-empty fields, in the order that feedback files use."""
        fields = self.identity.to_json() | {"draft": self.draft, "id": self.id}
        fields |= self.content.to_json() | self.agent.to_json()
        fields |= {"trace_time": self.trace_time, "trace_tags": dict(self.trace_tags)}
        if self.content.is_expectation and self.identity.name == DEFAULT_EXPECTATION_NAME:
            del fields["name"]
        return {name: value for name, value in fields.items() if value or name in ("value", "expected")}

    def to_located_json(self) -> dict[str, Any]:
        """Return `to_json()` with the entry's file and line as `source`."""
        return self.to_json() | {"source": self.source.to_json()}

    def __repr__(self) -> str:
        return f"<Entry {self.identity}: {self.content} at {self.source}>"


type EntriesByParent = defaultdict[str, dict[Identity, Entry]]


def group_by_parent_id(entries: Iterable[Entry]) -> EntriesByParent:
    """Index `entries` by trace, session or job ID, and then by identity."""
    entries_by_parent: EntriesByParent = defaultdict(dict)
    for entry in entries:
        entries_by_parent[entry.address.parent_id][entry.identity] = entry
    return entries_by_parent
