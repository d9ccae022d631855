"""The marker that fbr stores in each record that it manages."""

from dataclasses import dataclass
from typing import Any, Self

from reconciler.model.addresses import ADDRESS_FIELDS, Address, Identity
from reconciler.model.agents import AGENT_FIELDS, NO_AGENT, Agent
from reconciler.model.content import is_number
from reconciler.model.entries import Entry, EntryState

MARKER_KEY = "_fbr"
MARKER_VERSION = 3  # the newest that this release reads

_ENTRY_FIELDS = (*ADDRESS_FIELDS, *AGENT_FIELDS, "key", "name", "reviewer")
_STRING_FIELDS = (*_ENTRY_FIELDS, "scope", "digest", "at", "kept", "thumb")


def get_required_marker_version(entry: Entry) -> int:
    """Return the oldest version that can describe `entry`, so that an upgrade changes no marker."""
    identity = entry.identity
    if identity.final or identity.address.is_whole_session:
        return 3
    return 2 if identity.name or identity.reviewer or entry.content.value_fields else 1


@dataclass(frozen=True, slots=True)
class ResolvedIds:
    """The IDs that a lookup resolved for an entry that does not specify them."""

    parent_id: str
    child_id: str | None

    @classmethod
    def from_text(cls, text: str) -> Self:
        """Split `text` at its last slash: a trace ID can contain slashes, but a span or event ID cannot."""
        parent_id, _, child_id = text.rpartition("/") if "/" in text else (text, "", "")
        return cls(parent_id, child_id or None)

    def __str__(self) -> str:
        return f"{self.parent_id}/{self.child_id or ''}"


@dataclass(frozen=True, slots=True, kw_only=True)
class Marker:
    """Metadata in a record that identifies its owner, its entry, and the content last applied."""

    owner: str
    scope: str
    identity: Identity
    digest: str
    # The agent that the entry specified. If a service drops these fields, another replace would not help.
    agent: Agent = NO_AGENT
    # If the identity does not contain the IDs, these distinguish the record from a copy of its marker.
    resolved_ids: ResolvedIds | None = None
    # The digest of the stored content, if the service truncated or altered what was applied.
    stored_digest: str | None = None
    # The sentiment derived from the rubric, if the service requires one and the entry has none.
    binary_sentiment: str | None = None
    version: int = 1

    @property
    def parent_id(self) -> str:
        """Return the ID of the trace or session that the marker was written for."""
        return self.resolved_ids.parent_id if self.resolved_ids else self.identity.address.parent_id

    @property
    def child_id(self) -> str | None:
        """Return the ID of the span or event that the marker was written for."""
        return self.resolved_ids.child_id if self.resolved_ids else self.identity.address.child_id

    @property
    def state(self) -> EntryState:
        """Return the entry state that was last applied."""
        return EntryState(self.identity, self.digest, self.agent)

    def to_json(self) -> dict[str, Any]:
        return {
            "v": self.version,
            "owner": self.owner,
            "scope": self.scope,
            **self.identity.to_json(),
            **({"at": str(self.resolved_ids)} if self.resolved_ids else {}),
            **self.agent.to_json(),
            "digest": self.digest,
            **({"thumb": self.binary_sentiment} if self.binary_sentiment else {}),
            **({"kept": self.stored_digest} if self.stored_digest else {}),
        }

    @classmethod
    def from_json(cls, value: Any) -> Self | None:
        """Parse a marker. Return None if `value` is malformed, which counts as an erased marker."""
        if type(value) is not dict or type(value.get("owner")) is not str:
            return None
        version = value.get("v")
        if not (is_number(version) and version.is_integer()):  # a service may return 1 as 1.0
            return None
        version = int(version)
        if version > MARKER_VERSION:  # only `owner` can be interpreted
            empty_identity = Identity(Address())
            return cls(owner=value["owner"], scope="", identity=empty_identity, digest="", version=version)
        for name, field_value in value.items():
            if type(field_value) is not str and name in _STRING_FIELDS:
                return None
        identity = Identity.from_dict(value)
        if not (identity.address.parent_id and value.get("scope")):
            return None
        return cls(
            owner=value["owner"],
            scope=value["scope"],
            identity=identity,
            digest=value.get("digest", ""),
            agent=Agent.from_dict(value),
            resolved_ids=ResolvedIds.from_text(value["at"]) if value.get("at") else None,
            stored_digest=value.get("kept") or None,
            binary_sentiment=value.get("thumb") or None,
            version=max(version, 1),
        )
