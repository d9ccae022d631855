"""Addresses and identities of feedback, and the canonical format of each type of ID."""

import re
from collections.abc import Mapping
from dataclasses import KW_ONLY, dataclass, field, replace
from typing import Any, NamedTuple, Self

from reconciler.model.control_characters import UNSAFE_CHARACTERS

ADDRESS_FIELDS = ("trace", "job", "span", "session", "event")
AGENT_SPAN = "agent"
DEFAULT_EXPECTATION_NAME = "expected_response"  # the default `name` of an expectation
MAX_TRACE_ID_LENGTH = 128
_SPAN_ID_DIGITS = 16
_GUID = re.compile(r"[0-9a-f]{8}(-?[0-9a-f]{4}){3}-?[0-9a-f]{12}", re.IGNORECASE)
_CANONICAL_TRACE_ID = re.compile(r"[0-9a-f]{32}")
_HEX_TRACE_ID = re.compile(r"(tr-)?([0-9a-f]{32}|[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12})", re.IGNORECASE)


def normalize_trace_id(text: str) -> str:
    """Return a trace ID in any accepted format as 32 lower-case hex digits."""
    return text.lower().removeprefix("tr-").replace("-", "")


def parse_trace_id(text: str) -> str:
    """Return a hex trace ID in canonical format, and any other ID unchanged."""
    if _CANONICAL_TRACE_ID.fullmatch(text):
        return text
    digits = normalize_trace_id(text)
    return digits if is_guid(digits) else text


def find_text_trace_id_error(text: str | None) -> str | None:
    """Return why no back end accepts `text`, or None. Spreadsheet escaping would change such an ID."""
    has_unsafe_character = text and UNSAFE_CHARACTERS.search(text)
    return "`trace` must not contain a line break or a control character" if has_unsafe_character else None


def find_hex_trace_id_error(text: str | None) -> str | None:
    """Return why a back end that requires hex trace IDs rejects `text`, or None."""
    if not text or _CANONICAL_TRACE_ID.fullmatch(text) or _HEX_TRACE_ID.fullmatch(text):
        return None
    actual = "" if "@" in text else f", not `{text[:80]}`"  # never print a URL's password
    return f"`trace` must be 32 hex digits or a GUID{actual}"


def normalize_guid(text: str) -> str:
    """Return an ID of up to 32 hex digits as a lower-case GUID with hyphens."""
    digits = text.lower().replace("-", "").zfill(32)
    return f"{digits[:8]}-{digits[8:12]}-{digits[12:16]}-{digits[16:20]}-{digits[20:]}"


def is_guid(text: str) -> bool:
    return _GUID.fullmatch(text) is not None


def parse_guid(text: str) -> str:
    """Return a user-supplied GUID in canonical format. Raise ValueError if `text` is not a GUID."""
    digits = text.strip().strip("{}")
    if not is_guid(digits):
        raise ValueError(f"must be a GUID, not `{text}`")
    return normalize_guid(digits)


def normalize_span_id(text: str) -> str:
    """Return the last 16 hex digits of a span ID in any accepted format, in lower case."""
    return text.lower().replace("-", "")[-_SPAN_ID_DIGITS:]


def get_long_span_id(text: str) -> str | None:
    """Return the span ID as a GUID, or None if its last 16 digits are the complete ID."""
    if len(text) <= _SPAN_ID_DIGITS:
        return None
    upper_half = text.replace("-", "")[:-_SPAN_ID_DIGITS]
    return normalize_guid(text) if upper_half.strip("0") else None


@dataclass(frozen=True, slots=True, kw_only=True)
class Address:
    """The subject of feedback: a trace or a job, and perhaps a span; or a session, and perhaps an event."""

    trace: str | None = None
    job: str | None = None
    span: str | None = None
    session: str | None = None
    event: str | None = None
    # Spans are compared by the last 16 digits of their IDs, but requests must contain the complete ID.
    long_span_id: str | None = field(default=None, compare=False)

    @classmethod
    def from_dict(cls, fields: Mapping[str, Any]) -> Self:
        """Build an address from the ID keys of `fields`, and normalize each ID."""
        trace, job, span = fields.get("trace"), fields.get("job"), fields.get("span")
        return cls(
            trace=parse_trace_id(trace) if trace else None,
            job=normalize_guid(job) if job else None,
            span=normalize_span_id(span) if span else None,
            session=fields.get("session") or None,
            event=fields.get("event") or None,
            long_span_id=get_long_span_id(span) if span else None,
        )

    @property
    def parent_id(self) -> str:
        """Return the trace, session or job ID: the unit by which services list feedback."""
        return self.trace or self.session or self.job or ""

    @property
    def child_id(self) -> str | None:
        """Return the span or event ID."""
        return self.span or self.event

    @property
    def literal_child_id(self) -> str | None:
        """Return the span or event ID, or None for `span: agent`, which requires a lookup."""
        return None if self.span == AGENT_SPAN else self.child_id

    @property
    def is_whole_session(self) -> bool:
        """Return True for a session with no event: the address of a verdict on all of its turns."""
        return self.session is not None and not (self.event or self.trace)

    @property
    def full_span_id(self) -> str | None:
        """Return the untruncated span ID."""
        return self.long_span_id or self.span

    @property
    def sort_key(self) -> tuple[str, ...]:
        return self.trace or "", self.job or "", self.span or "", self.session or "", self.event or ""

    def with_span(self, span: str) -> Self:
        """Return the address of `span` in the same trace."""
        return replace(self, span=normalize_span_id(span), long_span_id=get_long_span_id(span))

    def to_json(self) -> dict[str, str]:
        return self._get_ids() | ({"span": self.long_span_id} if self.long_span_id else {})

    def _get_ids(self) -> dict[str, str]:
        return {name: value for name in ADDRESS_FIELDS if (value := getattr(self, name))}

    def __str__(self) -> str:
        return " ".join(f"{name} {value}" for name, value in self._get_ids().items())

    def __repr__(self) -> str:
        return f"<Address {self}>"


class Item(NamedTuple):
    """What reviewers judge, and a final entry settles."""

    address: Address
    name: str | None  # the criterion; None for the overall verdict
    key: str | None


@dataclass(frozen=True, slots=True)
class Identity:
    """The key that pairs an entry with its record: its address, `key`, `name`, `reviewer` and `final`."""

    address: Address
    _: KW_ONLY
    key: str | None = None
    name: str | None = None  # the criterion; None for the overall verdict
    reviewer: str | None = None
    final: bool = False

    @classmethod
    def from_dict(cls, fields: Mapping[str, Any]) -> Self:
        """Build an identity from the fields of an entry or a marker."""
        return cls(
            Address.from_dict(fields),
            key=fields.get("key") or None,
            name=fields.get("name") or None,
            reviewer=fields.get("reviewer") or None,
            final=fields.get("final") is True,
        )

    def __hash__(self) -> int:  # The generated method would also call that of `address`.
        address = self.address
        ids = (address.trace, address.job, address.span, address.session, address.event)
        return hash((ids, self.key, self.name, self.reviewer))

    @property
    def item(self) -> Item:
        return Item(self.address, self.name, self.key)

    @property
    def sort_key(self) -> tuple[str, ...]:
        """Return the fields as strings. File names and the journal store hashes of this."""
        fields = (*self.address.sort_key, self.key or "", self.name or "", self.reviewer or "")
        return (*fields, "final") if self.final else fields

    def with_address(self, address: Address) -> Self:
        """Return a copy with `address`, which may be another address or an alias of the current one."""
        return replace(self, address=address)

    def to_json(self) -> dict[str, Any]:
        return {**self.address.to_json(), **self._get_qualifiers(), **({"final": True} if self.final else {})}

    def _get_qualifiers(self) -> dict[str, str]:
        qualifiers = {"key": self.key, "name": self.name, "reviewer": self.reviewer}
        return {name: value for name, value in qualifiers.items() if value}

    def __str__(self) -> str:
        qualifiers = [f"{name} {value}" for name, value in self._get_qualifiers().items()]
        return " ".join([str(self.address), *qualifiers, *(["final"] if self.final else [])])

    def __repr__(self) -> str:
        return f"<Identity {self}>"
