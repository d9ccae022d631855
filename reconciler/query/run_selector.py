"""Parses the options that select runs for `traces`, `review` and `queue create`."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from typing import Any, Self, TypedDict, Unpack

from reconciler.backends.links import extract_id, find_job_key
from reconciler.model.errors import UsageError, check_minimum, check_mutually_exclusive
from reconciler.model.records import SourceType
from reconciler.model.runs import RunQuery
from reconciler.model.times import format_time
from reconciler.query.feedback_conditions import FeedbackComparison
from reconciler.query.record_filters import Filters, parse_period

DEFAULT_LIMIT = 20
_OVERFETCH_COUNT = 80
# These options name a finite set of runs, none of which the default limit may hide.
_FINITE_OPTIONS = ("trace", "reviewed", "drafts", "category", "disputed", "queue", "sample")


class RunSelectorOptions(TypedDict, total=False):
    """The keyword arguments that select runs."""

    since: timedelta | str | None
    after: datetime | str | None
    before: datetime | str | None
    trace: str | Iterable[str] | None
    session: str | None
    agent_version: str | None
    tags: Mapping[str, str] | None
    errored: bool
    search: str | Iterable[str] | None
    negative: bool
    feedback: str | Iterable[str] | None
    source: str | None
    unreviewed: bool
    reviewed: bool
    drafts: bool
    category: str | Iterable[str] | None
    disputed: bool
    queue: str | None
    sessions: bool
    reviewer: str | None
    sample: int | None
    seed: int | None
    limit: int | None


@dataclass(frozen=True, kw_only=True)
class RunSelector:
    """The conditions that a run must all meet, and the number of runs to select."""

    query: RunQuery
    trace_ids: tuple[str, ...]  # The run has one of these trace, session or job IDs.
    negative: bool  # The run has a negative outcome or unmanaged record.
    comparisons: tuple[FeedbackComparison, ...]
    source: SourceType | None  # Whose feedback `negative` and `comparisons` look at.
    unreviewed: bool  # The run has no entry, or none by `reviewer`.
    reviewed: bool
    drafts: bool
    categories: frozenset[str]  # An entry on the run has one of these.
    disputed: bool  # The run has an item on which reviewers differ, and that has no final entry.
    queue: str | None
    sessions: bool  # Select whole sessions that have a matching run.
    reviewer: str | None
    sample: int | None
    seed: int
    limit: int | None

    @property
    def selects_by_entries(self) -> bool:
        """Return True if only runs that have an entry can match."""
        return self.reviewed or self.drafts or bool(self.categories) or self.disputed

    @property
    def reopens_runs(self) -> bool:
        """Return True if a review includes the runs that its reviewer has already reviewed."""
        return self.selects_by_entries or bool(self.trace_ids)

    @property
    def depends_on_feedback(self) -> bool:
        """Return True if the selection depends on entries or records."""
        return self.selects_by_entries or self.unreviewed or self.negative or bool(self.comparisons)

    @property
    def filters_runs(self) -> bool:
        """Return True if a condition requires data from the service."""
        has_query = replace(self.query, page_size_hint=None, allows_stubs=False) != RunQuery()
        return has_query or self.negative or bool(self.comparisons or self.trace_ids)

    @classmethod
    def from_options(cls, **options: Unpack[RunSelectorOptions]) -> Self:
        """Parse `options`. `limit=None` selects all runs. It defaults to 20 if the service is listed."""
        if unknown_options := sorted(options.keys() - RunSelectorOptions.__optional_keys__):
            raise TypeError(f"there is no filter `{unknown_options[0]}`")
        sample, session = options.get("sample"), options.get("session")
        is_finite = any(map(options.get, _FINITE_OPTIONS))
        limit = options.get("limit", None if is_finite else DEFAULT_LIMIT)
        check_minimum("sample", sample, 1)
        check_minimum("limit", limit, 1)
        if options.get("seed") is not None and sample is None:
            raise UsageError("--seed needs --sample")
        after, before = parse_period(options.get("after"), options.get("before"), since=options.get("since"))
        unreviewed = options.get("unreviewed", False)
        for name in ("reviewed", "drafts"):
            check_mutually_exclusive({"--unreviewed": unreviewed, f"--{name}": options.get(name)})
        search_texts = _parse_strings("--search", options.get("search"))
        comparisons = _parse_strings("--feedback", options.get("feedback"))
        if options.get("source") and not (comparisons or options.get("negative")):
            raise UsageError("--source needs --negative or --feedback")
        overfetch_count = _OVERFETCH_COUNT if unreviewed or comparisons or options.get("sessions") else 0
        query = RunQuery(
            after=after,
            before=before,
            session=extract_id(session).strip() if session else None,
            agent_version=options.get("agent_version"),
            tags=options.get("tags") or {},
            errored=options.get("errored", False),
            search_texts=tuple(search_texts),
            allows_stubs=bool(sample or search_texts) and not options.get("sessions"),
            page_size_hint=None if sample or search_texts or limit is None else limit + overfetch_count,
        )
        trace_ids = _parse_strings("--trace-id", options.get("trace"))
        return cls(
            query=query,
            trace_ids=tuple(find_job_key(text) or extract_id(text).strip() for text in trace_ids),
            negative=options.get("negative", False),
            comparisons=tuple(map(FeedbackComparison.from_string, comparisons)),
            source=next(map(SourceType, Filters.from_options(source=options.get("source")).sources), None),
            unreviewed=unreviewed,
            reviewed=options.get("reviewed", False),
            drafts=options.get("drafts", False),
            categories=frozenset(_parse_strings("--category", options.get("category"))),
            disputed=options.get("disputed", False),
            queue=options.get("queue"),
            sessions=options.get("sessions", False),
            reviewer=(options.get("reviewer") or "").strip() or None,
            sample=sample,
            seed=options.get("seed") or 0,
            limit=limit,
        )

    def to_options(self) -> dict[str, Any]:
        """Return the options that are set, as JSON. Times are absolute, and `limit=None` is omitted."""
        query = self.query
        options = {
            "after": format_time(query.after),
            "before": format_time(query.before),
            "trace": list(self.trace_ids),
            "session": query.session,
            "agent_version": query.agent_version,
            "tags": dict(sorted(query.tags.items())),
            "errored": query.errored,
            "search": list(query.search_texts),
            "negative": self.negative,
            "feedback": list(map(str, self.comparisons)),
            "source": self.source and self.source.value,
            "unreviewed": self.unreviewed,
            "reviewed": self.reviewed,
            "drafts": self.drafts,
            "category": sorted(self.categories),
            "disputed": self.disputed,
            "queue": self.queue,
            "sessions": self.sessions,
            "reviewer": self.reviewer,
            "limit": self.limit,
        }
        options = {name: value for name, value in options.items() if value}
        return options | ({"sample": self.sample, "seed": self.seed} if self.sample else {})


def _parse_strings(flag: str, values: str | Iterable[str] | None) -> list[str]:
    """Return the distinct `values` of a repeatable option. Raise UsageError if one is blank."""
    strings = list(dict.fromkeys([values] if isinstance(values, str) else values or ()))
    if not all(text.strip() for text in strings):
        raise UsageError(f"{flag} must not be empty")
    return strings
