"""Filters records with the same semantics on every back end."""

import re
from collections.abc import Collection, Iterable
from dataclasses import dataclass, replace
from datetime import UTC, datetime, timedelta
from typing import Self, TypedDict, Unpack

from reconciler.backends.base import Backend, RecordQuery
from reconciler.backends.links import replace_urls_with_ids
from reconciler.backends.spec import BackendSpec, get_known_statuses
from reconciler.model.addresses import AGENT_SPAN, Address, parse_guid
from reconciler.model.agents import NO_AGENT, Agent
from reconciler.model.content import NEGATIVE, POSITIVE
from reconciler.model.entries import Entry
from reconciler.model.errors import UsageError, check_mutually_exclusive
from reconciler.model.records import Record, SourceType
from reconciler.model.rubric import Rubric
from reconciler.model.times import ensure_timezone, parse_time, parse_time_sort_key
from reconciler.workspace.feedback.reader import parse_address

_DURATION_UNITS = {"m": "minutes", "h": "hours", "d": "days", "w": "weeks"}


class FilterOptions(TypedDict, total=False):
    """The filter keyword arguments. A record matches a list of values if it matches any of them."""

    trace: str | None
    span: str | None
    session: str | None
    agent_id: str | None
    agent_version: str | None
    status: str | Iterable[str] | None
    name: str | Iterable[str] | None
    reviewer: str | Iterable[str] | None
    source: str | Iterable[str] | None
    sentiment: str | None
    category: str | Iterable[str] | None
    category_id: str | Iterable[str] | None
    after: datetime | str | None
    before: datetime | str | None
    since: timedelta | str | None
    managed: bool | None
    overridden: bool


@dataclass(frozen=True, kw_only=True)
class Filters:
    """Conditions that a record must all meet."""

    address: Address = Address()  # noqa: RUF009
    agent: Agent = NO_AGENT
    statuses: frozenset[str] = frozenset()
    names: frozenset[str] = frozenset()
    reviewers: frozenset[str] = frozenset()
    sources: frozenset[str] = frozenset()
    sentiment: str | None = None
    categories: frozenset[str] = frozenset()
    category_ids: frozenset[str] = frozenset()
    after: datetime | None = None
    before: datetime | None = None
    managed: bool | None = None
    include_overridden: bool = False

    @classmethod
    def from_options(cls, **options: Unpack[FilterOptions]) -> Self:
        """Validate `options` and normalize their IDs."""
        if unknown_options := sorted(options.keys() - FilterOptions.__optional_keys__):
            raise TypeError(f"there is no filter `{unknown_options[0]}`")
        check_mutually_exclusive({"--trace-id": options.get("trace"), "--session": options.get("session")})
        check_mutually_exclusive({"--span-id": options.get("span"), "--session": options.get("session")})
        address = parse_address(
            replace_urls_with_ids({name: options.get(name) for name in ("trace", "span", "session")})
        )
        if address.span == AGENT_SPAN:
            raise UsageError("the `span` filter requires a span ID: `fbr spans` marks the agent span")
        sentiment = options.get("sentiment")
        if sentiment not in (None, POSITIVE, NEGATIVE):
            raise UsageError(f"`sentiment` must be `{POSITIVE}` or `{NEGATIVE}`, not `{sentiment}`")
        after, before = parse_period(options.get("after"), options.get("before"), since=options.get("since"))
        return cls(
            address=address,
            agent=Agent.from_dict(options),
            statuses=frozenset(map(_parse_status, _to_iterable(options.get("status")))),
            names=frozenset(_to_iterable(options.get("name"))),
            reviewers=frozenset(_to_iterable(options.get("reviewer"))),
            sources=frozenset(map(_parse_source, _to_iterable(options.get("source")))),
            sentiment=sentiment,
            categories=frozenset(_to_iterable(options.get("category"))),
            category_ids=frozenset(map(_parse_category_id, _to_iterable(options.get("category_id")))),
            after=after,
            before=before,
            managed=options.get("managed"),
            include_overridden=options.get("overridden", False),
        )

    @property
    def selects_outcomes(self) -> bool:
        """Return True if an overruled verdict must not match. With `reviewers`, their own verdicts do."""
        return self.sentiment is not None and not self.reviewers

    def resolve_job(self, backend: Backend) -> Self:
        """Return these filters with the trace ID of their job, if they have a job that has a trace."""
        if self.address.job is None or self.address.trace:
            return self
        return replace(self, address=replace(self.address, trace=backend.get_job_trace_id(self.address.job)))

    def to_record_query(self, spec: BackendSpec, rubric: Rubric) -> RecordQuery:
        """Return the subset of the filters that the service may be able to apply."""
        return RecordQuery(
            parent_id=self.address.trace or (None if spec.traces_have_sessions else self.address.session),
            session=self.address.session if spec.traces_have_sessions else None,
            span=self.address.full_span_id,
            agent=self.agent,
            status=_get_single_value(self.statuses),
            # A stored sentiment may be derived from an earlier rubric.
            sentiment=None if rubric.has_pass_rules else self.sentiment,
            category=_get_single_value(self.categories),
        )

    def find_unsupported_filter(self, spec: BackendSpec) -> str | None:
        """Return a description of the first filter that the back end does not support, or None."""
        if (self.address.trace or self.address.span) and "trace" not in spec.fields:
            return "traces or spans"
        if self.address.job and "job" not in spec.fields:
            return "jobs"
        if not spec.can_have_trace(self.address.trace):
            return "trace IDs in this format"
        if self.address.session and not ("session" in spec.fields or spec.traces_have_sessions):
            return "sessions"
        if self.agent.id and "agent_id" not in spec.fields:
            return "agent ids"
        if self.agent.version and not spec.has_versions:
            return "agent versions"
        if self.statuses and not spec.statuses:
            return "review status"
        if self.category_ids and not spec.has_category_ids:
            return "category ids"
        return None

    def matches_record(self, record: Record, *, spec: BackendSpec, rubric: Rubric, managed: bool) -> bool:
        return (
            self._matches_trace(record.address)
            and self.address.span in (None, record.address.span)
            and (spec.traces_have_sessions or self.address.session in (None, record.address.session))
            and (self.sentiment is None or self.sentiment == rubric.get_record_sentiment(record))
            and (self.include_overridden or not record.overridden)
            and _matches_any(self.names, [record.name])
            and _matches_any(self.reviewers, [record.reviewer])
            and _matches_any(self.sources, [record.source_type])
            and self.managed in (None, managed)
            and Agent(id=record.agent.id, version=record.agent_version).matches_fields(self.agent)
            and _matches_any(self.statuses, [record.status])
            and _matches_any(self.categories, record.content.categories)
            and _matches_any(self.category_ids, map(str.lower, record.category_ids))
            and (self.after is None or parse_time_sort_key(record.created) >= self.after)
            and (self.before is None or parse_time_sort_key(record.created) < self.before)
        )

    def matches_entry(self, entry: Entry) -> bool:
        """Return True if `entry` matches the filters that can be evaluated without its record."""
        return (
            self._matches_trace(entry.address)
            and self.address.span in (None, entry.address.span)
            and self.sentiment in (None, entry.sentiment)
            and _matches_any(self.names, [entry.identity.name])
            and _matches_any(self.reviewers, [entry.identity.reviewer])
            and _matches_any(self.categories, entry.content.categories)
        )

    def _matches_trace(self, address: Address) -> bool:
        ids = frozenset(filter(None, (self.address.trace, self.address.job)))
        return _matches_any(ids, [address.trace, address.job])


def parse_period(
    after: datetime | str | None, before: datetime | str | None, *, since: timedelta | str | None
) -> tuple[datetime | None, datetime | None]:
    """Return the start and end times. The start is `after`, or `since` before now."""
    check_mutually_exclusive({"--since": since, "--after": after})
    start = (
        _parse_time_option("after", after) if since is None else datetime.now(UTC) - _parse_duration(since)
    )
    return start, _parse_time_option("before", before)


def _parse_duration(value: timedelta | str) -> timedelta:
    if isinstance(value, timedelta):
        return value
    match = re.fullmatch(r"([0-9]{1,5})([mhdw])", value.strip())
    if not match:
        raise UsageError(f"--since must be a duration such as 30m, 24h, 7d or 2w, not `{value}`")
    return timedelta(**{_DURATION_UNITS[match[2]]: int(match[1])})


def _matches_any(allowed: frozenset[str], actual: Iterable[str | None]) -> bool:
    return not allowed or not allowed.isdisjoint(actual)


def _get_single_value(values: Collection[str]) -> str | None:
    return next(iter(values)) if len(values) == 1 else None


def _to_iterable(values: str | Iterable[str] | None) -> Iterable[str]:
    return [values] if isinstance(values, str) else values or ()


def _parse_status(text: str) -> str:
    statuses = get_known_statuses()
    for status in statuses:
        if status.lower() == text.lower():
            return status
    raise UsageError(f"`status` must be {', '.join(statuses[:-1])} or {statuses[-1]}, not `{text}`")


def _parse_source(text: str) -> str:
    try:
        return SourceType(text.lower())
    except ValueError:
        raise UsageError(f"`source` must be one of {', '.join(SourceType)}, not `{text}`") from None


def _parse_category_id(text: str) -> str:
    try:
        return parse_guid(text)
    except ValueError as error:
        raise UsageError(f"`category_id` {error}") from None


def _parse_time_option(name: str, value: datetime | str | None) -> datetime | None:
    if not isinstance(value, str):
        return value and ensure_timezone(value)
    if time := parse_time(value):
        return time
    raise UsageError(
        f"`{name}` must be a date or time such as 2026-01-31 or 2026-01-31T12:00Z, not `{value}`"
    )
