"""Runs of an agent, as a service lists them, with or without feedback."""

import unicodedata
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from enum import StrEnum

from reconciler.model.addresses import Address
from reconciler.model.payload_values import decode_json_container
from reconciler.model.records import Record
from reconciler.model.times import MIN_DATETIME
from reconciler.model.traces import Trace

VERSION_TAGS = ("agent_version", "app_version", "version")


class RunStatus(StrEnum):
    """The completion status of a run."""

    OK = "ok"
    ERROR = "error"
    RUNNING = "running"


@dataclass(frozen=True, slots=True, kw_only=True)
class Run:
    """A trace, one turn of a session, or a whole session."""

    address: Address  # a trace; or a session, with the turn's last response as the event
    time: datetime | None  # start time; for a whole session, that of its last run
    status: RunStatus
    agent_version: str | None = None
    tags: Mapping[str, str] = field(default_factory=dict)
    session: str | None = None
    jobs: frozenset[str] = frozenset()  # the keys of the jobs that have this trace
    events: frozenset[str] = frozenset()  # all IDs of the turn's events
    session_runs: Sequence[Run] = ()  # the runs of a whole session, oldest first
    is_stub: bool = False  # only its IDs and its time are reliable, until it is fetched by ID
    # Data that the service returned with the run, so that it need not be fetched again:
    trace: Trace | None = None  # with payloads
    records: Sequence[Record] | None = None

    @property
    def sortable_time(self) -> datetime:
        return self.time or MIN_DATETIME

    @property
    def parent_ids(self) -> list[str]:
        """Return every `group` that an address on this run can have."""
        return [self.address.parent_id, *self.jobs]

    @property
    def turn_runs(self) -> Sequence[Run]:
        """Return the runs of a whole session, or else this run."""
        return self.session_runs or (self,)

    def has_address(self, address: Address) -> bool:
        """Return True if feedback at `address` refers to this run. A whole session and its turns differ."""
        if self.address.is_whole_session:
            return address == self.address
        if self.address.event:
            matches_event = address.event == self.address.event or address.event in self.events
            return matches_event and address.session == self.address.session
        return address.session is None and address.parent_id in self.parent_ids


@dataclass(frozen=True, kw_only=True)
class RunQuery:
    """Filters that a backend may pass to its service. Callers apply them again to the results."""

    after: datetime | None = None
    before: datetime | None = None
    session: str | None = None
    agent_version: str | None = None
    tags: Mapping[str, str] = field(default_factory=dict)
    errored: bool = False
    search_texts: Sequence[str] = ()  # each is in the question or the answer, after `fold_text`
    allows_stubs: bool = False  # a run may be a stub if no filter needs more than its address and time
    page_size_hint: int | None = None  # size hint for the first page, not a filter; None if all runs are read

    def matches_run(self, run: Run) -> bool:
        """Return True if `run` matches all filters except `agent_version` and `search_texts`.

        The caller checks those, because they can require the spans.
        """
        return (
            (self.after is None or (run.time is not None and run.time >= self.after))
            and (self.before is None or (run.time is not None and run.time < self.before))
            and is_in_session(run.session, self.session)
            and (not self.errored or run.status is RunStatus.ERROR)
            and all(run.tags.get(key) == value for key, value in self.tags.items())
        )


def create_session_run(runs: Sequence[Run], *, is_stub: bool = False) -> Run:
    """Return the whole session of `runs`, which are oldest first. It failed if any of them did."""
    last_run = runs[-1]
    has_error = any(run.status is RunStatus.ERROR for run in runs)
    return Run(
        address=Address(session=last_run.session),
        time=last_run.time,
        status=RunStatus.ERROR if has_error else last_run.status,
        agent_version=last_run.agent_version,
        tags={key: value for run in runs for key, value in run.tags.items()},
        session=last_run.session,
        session_runs=runs,
        is_stub=is_stub,
    )


def fold_text(text: str) -> str:
    """Return `text` for caseless matching. It is composed, so that `o` is not found in `ö`."""
    return unicodedata.normalize("NFC", unicodedata.normalize("NFD", text).casefold())


def parse_session_levels(session: str) -> list[str]:
    """Return the levels of a hierarchical ID such as `["trip-2","ep-2"]`. Any other ID is one level."""
    levels = decode_json_container(session)
    is_hierarchical = isinstance(levels, list) and levels and all(isinstance(level, str) for level in levels)
    return levels if is_hierarchical else [session]


def is_in_session(run_session: str | None, session: str | None) -> bool:
    """Return True if `session` is None, or is `run_session` or its outer levels."""
    if session is None:
        return True
    levels = parse_session_levels(session)
    return run_session is not None and parse_session_levels(run_session)[: len(levels)] == levels


def get_version_from_tags(tags: Mapping[str, str]) -> str | None:
    """Return the agent version from `tags`, for a service that has no field for it."""
    return next(filter(None, map(tags.get, VERSION_TAGS)), None)


def sort_newest_first(runs: Iterable[Run]) -> list[Run]:
    return sorted(runs, key=lambda run: run.sortable_time, reverse=True)


def sort_oldest_first(runs: Iterable[Run]) -> list[Run]:
    """Sort `runs`, whose ties are newest first, as in a listing."""
    return sort_newest_first(runs)[::-1]
