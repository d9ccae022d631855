"""Finds the runs of one target that meet the conditions of a selector."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from datetime import timedelta
from itertools import chain

from reconciler.model.addresses import Address
from reconciler.model.config import Target
from reconciler.model.entries import Entry
from reconciler.model.outcomes import compute_outcomes
from reconciler.model.runs import Run, create_session_run, sort_newest_first
from reconciler.model.times import parse_time
from reconciler.query.feedback_filter import FeedbackFilter
from reconciler.query.records import RecordQueryService
from reconciler.query.run_lookup import (
    fetch_runs_by_address,
    fetch_runs_by_user_id,
    fetch_whole_sessions,
)
from reconciler.query.run_selector import RunSelector
from reconciler.query.span_filter import SpanFilter
from reconciler.query.visible_feedback import VisibleFeedback

_MAX_ID_LOOKUPS = 100  # Up to this many traces, lookups by ID are cheaper than a listing.
_TIME_TOLERANCE = timedelta(days=1)  # A `trace_time` that was typed may be only a date.

type _EntryFilter = Callable[[Sequence[Entry]], list[Entry]]


class RunFinder:
    """One selection on one target. With `selector.sessions`, each `Run` is a whole session.

    The conditions are applied in order of cost: entries, the runs' own fields, records, and spans.
    """

    def __init__(
        self,
        service: RecordQueryService,
        target: Target,
        selector: RunSelector,
        feedback: VisibleFeedback,
        *,
        entry_reviewer: str | None,
    ) -> None:
        """Prepare the selection. `entry_reviewer` is the one whose entries the reopening options look at."""
        self._notices: list[str] = []
        self.found_ids: set[str] = set()  # of `selector.trace_ids`
        self._service = service
        self._target = target
        self._backend = service.connections.get_backend(target)
        self._selector = selector
        self._feedback = feedback
        self._feedback_filter = FeedbackFilter(service, target, selector, feedback)
        self.span_filter = SpanFilter(self._backend, selector.query, self._list_matching_turns)
        self._entries = service.entries.get(target.name, ())
        self._entry_filters = list(_build_entry_filters(selector, entry_reviewer))

    def list_notices(self) -> list[str]:
        unseen_names = sorted(self._feedback_filter.unseen_names)
        name_notices = (f"no feedback with the name `{name}` was found" for name in unseen_names)
        return [*self._notices, *name_notices, *self.span_filter.list_notices()]

    def matches_entries(self, run: Run) -> bool:
        if not (self._entry_filters or self._selector.unreviewed):
            return True
        entries = self._feedback.list_entries(run)
        if self._selector.unreviewed and _filter_by_reviewer(entries, self._selector.reviewer):
            return False
        return all(filter_entries(entries) for filter_entries in self._entry_filters)

    def iterate_runs(self, queued_runs: Sequence[Run] | None = None) -> Iterator[Run]:
        """Yield the runs that meet all conditions but those on spans: of `queued_runs`, or newest first."""
        spec = self._backend.spec
        if self._selector.sessions and not (spec.traces_have_sessions or "session" in spec.fields):
            self._notices.append(f"{spec.title} has no sessions, so nothing matches")
            return iter(())
        runs = queued_runs
        if self._selector.trace_ids:
            runs = self._fetch_runs_by_id(among=runs)
        elif runs is None and self._entry_filters:
            runs = self._fetch_runs_with_entries()
        if runs is None:
            runs = self._fetch_runs_with_verdicts()
        else:
            self._feedback_filter.fetch_records(runs)
        if runs is None:
            return filter(self.matches_entries, self._list_runs())
        return (run for run in runs if self.matches_entries(run) and self._list_matching_turns(run))

    def _list_matching_turns(self, run: Run) -> list[Run]:
        """Return those of `run.turn_runs` whose fields and feedback match. A session's counts for each."""
        query = self._selector.query
        return [
            turn
            for turn in run.turn_runs
            if query.matches_run(turn)
            and (
                query.agent_version in (None, "", turn.agent_version)
                or self._backend.spec.stores_version_in_spans
            )
            and self._feedback_filter.matches_runs([run, turn] if run.session_runs else [run])
        ]

    def _list_runs(self) -> Iterator[Run]:
        """Yield the service's matching runs. A session is a stub that has only its newest matching run."""
        self._backend.runtime.progress.start_task("Listing traces")
        runs = self._backend.list_runs(self._selector.query)
        if not self._selector.sessions:
            yield from filter(self._list_matching_turns, runs)
            return
        seen_ids = set()
        for run in runs:
            session = create_session_run([run], is_stub=True)
            if run.session and run.session not in seen_ids and self._list_matching_turns(session):
                seen_ids.add(run.session)
                yield session

    def _fetch_runs_by_id(self, *, among: Sequence[Run] | None) -> list[Run]:
        runs_by_id = fetch_runs_by_user_id(self._backend, self._selector.trace_ids)
        self.found_ids = {id for id, runs in runs_by_id.items() if runs}
        runs = _sort_distinct_runs(chain(*runs_by_id.values()))
        if self._selector.sessions:
            runs = sort_newest_first(
                fetch_whole_sessions(self._backend, (run.session for run in runs if run.session))
            )
        addresses = {run.address for run in runs}
        return runs if among is None else [run for run in among if run.address in addresses]

    def _fetch_runs_with_entries(self) -> list[Run] | None:
        """Fetch the runs of the matching entries. Without traces, return None: the listing raises."""
        if not self._backend.has_traces:
            return None
        entries = min((filter_entries(self._entries) for filter_entries in self._entry_filters), key=len)
        all_addresses = dict.fromkeys(
            _remove_span(entry.address) for entry in entries if self._may_be_in_period(entry)
        )
        addresses = [
            address for address in all_addresses if address.is_whole_session == self._selector.sessions
        ]
        if not self._selector.sessions and (session_count := len(all_addresses) - len(addresses)):
            self._notices.append(
                f"whole sessions with such entries, which --sessions selects: {session_count:,}"
            )
        runs = fetch_runs_by_address(self._backend, addresses)
        if expired_count := len(addresses) - len(runs):
            self._notices.append(f"runs with such entries whose trace no longer exists: {expired_count:,}")
        return _sort_distinct_runs(runs.values())

    def _may_be_in_period(self, entry: Entry) -> bool:
        """Return False if `entry.trace_time` rules its run out. A session lasts beyond that time."""
        after, time = self._selector.query.after, parse_time(entry.trace_time)
        return not (after and time) or entry.address.is_whole_session or time >= after - _TIME_TOLERANCE

    def _fetch_runs_with_verdicts(self) -> list[Run] | None:
        """Fetch the runs that the feedback filter may match. Return None if a listing is cheaper."""
        addresses = self._feedback_filter.find_candidate_addresses()
        if addresses is None or not self._backend.has_traces:
            return None
        if len({address.parent_id for address in addresses}) > _MAX_ID_LOOKUPS:
            return None
        runs = fetch_runs_by_address(self._backend, (item for item in addresses if not item.is_whole_session))
        if not self._selector.sessions:
            return _sort_distinct_runs(runs.values())
        session_ids = [*(run.session for run in runs.values()), *(address.session for address in addresses)]
        return sort_newest_first(fetch_whole_sessions(self._backend, filter(None, session_ids)))


def _build_entry_filters(selector: RunSelector, reviewer: str | None) -> Iterator[_EntryFilter]:
    """Yield a function for each reopening option, which returns the entries that meet it."""
    if selector.reviewed:
        yield lambda entries: _filter_by_reviewer(entries, reviewer)
    if selector.drafts:
        yield lambda entries: [entry for entry in _filter_by_reviewer(entries, reviewer) if entry.draft]
    if selector.categories:
        # Whoever settles a dispute need not be one of its reviewers.
        category_reviewer = None if selector.disputed else reviewer
        yield lambda entries: [
            entry
            for entry in _filter_by_reviewer(entries, category_reviewer)
            if not selector.categories.isdisjoint(entry.content.categories)
        ]
    if selector.disputed:
        yield lambda entries: [
            entry for outcome in compute_outcomes(entries) if outcome.needs_final for entry in outcome.entries
        ]


def _filter_by_reviewer(entries: Iterable[Entry], reviewer: str | None) -> list[Entry]:
    return [entry for entry in entries if reviewer in (None, entry.identity.reviewer)]


def _remove_span(address: Address) -> Address:
    return replace(address, span=None, long_span_id=None)


def _sort_distinct_runs(runs: Iterable[Run]) -> list[Run]:
    return sort_newest_first({run.address: run for run in runs}.values())
