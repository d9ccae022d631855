"""Selects runs on all targets, draws samples, and fetches the traces in batches."""

import hashlib
import heapq
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from itertools import batched
from typing import NamedTuple

from reconciler.backends.spec import get_backend_specs
from reconciler.model.config import Target
from reconciler.model.entries import Entry
from reconciler.model.errors import UsageError
from reconciler.model.queues import Queue, list_done_reviewers
from reconciler.model.rubric import Rubric
from reconciler.model.runs import Run
from reconciler.query.listed_traces import ListedTrace, TraceFetcher
from reconciler.query.records import RecordQueryService
from reconciler.query.run_finder import RunFinder
from reconciler.query.run_lookup import fetch_stub_runs
from reconciler.query.run_selector import RunSelector
from reconciler.query.visible_feedback import VisibleFeedback
lazy from reconciler.query.queue_share import QueueShare

_BATCH_SIZE = 200


class TargetRun(NamedTuple):
    """A run of a target."""

    target: Target
    run: Run


type _TargetQuery = Callable[[RunFinder, Iterator[Run], Target], list[Run]]


class RunQueryService:
    """Selects and fetches runs on the targets of a `RecordQueryService`, which collects the errors."""

    def __init__(
        self, service: RecordQueryService, *, reviewer: str | None = None, queues: Sequence[Queue] = ()
    ) -> None:
        """Prepare the queries. `reviewer` does not see others' verdicts on an overlap in `queues`."""
        self._service = service
        self._reviewer = reviewer
        self._rubric = service.connections.config.rubric
        self._feedback = {
            target.name: VisibleFeedback(
                target.name,
                service.entries.get(target.name, ()),
                viewer=reviewer,
                queues=queues,
                rubric=self._rubric,
            )
            for target in service.connections.targets
        }
        self._fetchers: dict[str, TraceFetcher] = {}
        self._share: QueueShare | None = None
        self._notices: list[str] = []

    @property
    def notices(self) -> list[str]:
        """Return the notices so far. Fetching a queue's runs can add more."""
        return [*self._service.notices, *self._notices, *(self._share.notices if self._share else ())]

    def find_runs(self, selector: RunSelector) -> list[TargetRun]:
        """Return the selected runs: newest first, or in the order of their queue."""
        return self._select_runs(selector, reviewer=selector.reviewer)

    def find_runs_to_review(self, selector: RunSelector) -> list[TargetRun]:
        """Return the selected runs that the reviewer has yet to review, or all if `selector` reopens runs.

        A queue's runs may be stubs, which `fetch_trace_batch` looks up.
        """
        runs = self._select_runs(selector, reviewer=self._reviewer, is_review=True)
        for target, run in runs:
            spec = get_backend_specs()[target.backend]
            if run.address.is_whole_session and not spec.has_session_verdicts:
                raise UsageError(f"target `{target.name}`: {spec.title} has no record for a whole session")
        return runs

    def list_population(self, selector: RunSelector) -> list[TargetRun]:
        """Return all runs that meet the conditions of `selector`. They may be stubs, and have no spans."""

        def list_runs(finder: RunFinder, runs: Iterator[Run], _: Target) -> list[Run]:
            matches = finder.span_filter.filter_runs(runs, count=None)
            return [replace(run, trace=None, records=None, session_runs=()) for run in matches]

        query = replace(selector.query, page_size_hint=None, allows_stubs=not selector.sessions)
        return self._query_targets(replace(selector, query=query), list_runs, reviewer=selector.reviewer)

    def fetch_traces(self, target_runs: Sequence[TargetRun]) -> Iterator[ListedTrace]:
        """Yield the trace of each of `target_runs` that exists. Only one batch is in memory at a time."""
        for batch in batched(target_runs, _BATCH_SIZE, strict=False):
            yield from filter(None, self.fetch_trace_batch(batch))

    def fetch_trace_batch(self, target_runs: Sequence[TargetRun]) -> list[ListedTrace | None]:
        """Return the trace of each of `target_runs`, or None for a stub whose run has expired."""
        traces = {}
        for target in self._service.connections.targets:
            if runs := [item.run for item in target_runs if item.target is target]:
                if target.name not in self._fetchers:
                    self._fetchers[target.name] = TraceFetcher(
                        self._service, target, self._feedback[target.name]
                    )
                for trace in self._fetchers[target.name].fetch_traces(self._fetch_stubs(target, runs)):
                    traces[target.name, trace.address] = trace
        return [traces.get((target.name, run.address)) for target, run in target_runs]

    def replace_entries(self, target_run: TargetRun, entries: Sequence[Entry]) -> None:
        """Record the `entries` that a run has now, which decide what its next fetch hides."""
        self._feedback[target_run.target.name].replace_entries(target_run.run, entries)

    def _select_runs(
        self, selector: RunSelector, *, reviewer: str | None, is_review: bool = False
    ) -> list[TargetRun]:
        def is_offered(target: Target, run: Run) -> bool:
            return not is_review or selector.reopens_runs or self._needs_review(target, run)

        def select_runs(finder: RunFinder, runs: Iterator[Run], target: Target) -> list[Run]:
            count = selector.sample or selector.limit
            if not selector.sample:  # A sample is drawn from all runs, so that it is stable.
                runs = filter(partial(is_offered, target), runs)
            elif finder.span_filter.has_conditions:
                runs = iter(sorted(runs, key=partial(_compute_rank, selector.seed)))
            else:
                runs = iter(heapq.nsmallest(selector.sample, runs, partial(_compute_rank, selector.seed)))
            return list(finder.span_filter.filter_runs(runs, count=count))

        is_lazy = is_review and not selector.filters_runs
        matches = self._query_targets(selector, select_runs, reviewer=reviewer, is_lazy=is_lazy)
        matches = _draw_sample(matches, selector)
        if share := self._share:
            matches.sort(key=lambda item: share.get_index(*item))
        return [item for item in matches if is_offered(*item)][: selector.limit]

    def _query_targets(
        self, selector: RunSelector, query: _TargetQuery, *, reviewer: str | None, is_lazy: bool = False
    ) -> list[TargetRun]:
        """Call `query` with each target's candidates. With `is_lazy`, a queue's runs remain stubs."""
        connections = self._service.connections
        if all("trace" in get_backend_specs()[target.backend].fields for target in connections.targets):
            for trace_id in selector.trace_ids:
                connections.check_trace_id(trace_id)
        if selector.queue is not None:
            self._share = QueueShare(
                connections, selector.queue, reviewer=None if selector.disputed else reviewer
            )
            selector = self._share.adapt_selector(selector)

        def query_target(target: Target) -> tuple[RunFinder, list[Run]]:
            feedback = self._feedback[target.name]
            finder = RunFinder(self._service, target, selector, feedback, entry_reviewer=reviewer)
            if self._share is None:
                return finder, query(finder, finder.iterate_runs(), target)
            stubs = list(filter(finder.matches_entries, self._share.list_stubs(target)))
            if is_lazy:
                return finder, self._share.fetch_first_runs(target, query(finder, iter(stubs), target))
            return finder, query(finder, finder.iterate_runs(self._share.fetch_runs(target, stubs)), target)

        results = self._service.query_targets(query_target)
        if not self._service.failures:
            found_ids = {id for _, (finder, _) in results for id in finder.found_ids}
            self._notices += [
                f"--trace-id {id} was not found" for id in selector.trace_ids if id not in found_ids
            ]
        for target, (finder, _) in results:
            self._notices += [f"target `{target.name}`: {notice}" for notice in finder.list_notices()]
        return [TargetRun(target, run) for target, (_, runs) in results for run in runs]

    def _needs_review(self, target: Target, run: Run) -> bool:
        """Return False if the reviewer is done. Outside a queue, a draft or an expected answer suffices."""
        entries = self._feedback[target.name].list_entries(run)
        if self._share:
            return not self._share.is_done(target, run, entries)
        own_entries = [entry for entry in entries if entry.identity.reviewer == self._reviewer]
        has_verdict = bool(list_done_reviewers(own_entries, Rubric()))
        return not (list_done_reviewers(own_entries, self._rubric) if has_verdict else own_entries)

    def _fetch_stubs(self, target: Target, runs: Sequence[Run]) -> list[Run]:
        """Return `runs` with each stub replaced by its run, or omitted if that has expired."""
        if self._share:
            return self._share.fetch_runs(target, runs)
        return fetch_stub_runs(self._service.connections.get_backend(target), runs)


def draw_runs(population: Iterable[TargetRun], selector: RunSelector) -> list[TargetRun]:
    """Apply the sample and the limit of `selector`. The order of `population` has no effect."""
    runs = sorted(population, key=lambda item: (item.target.name, item.run.address.sort_key))
    return _draw_sample(runs, selector)[: selector.limit]


def _draw_sample(runs: Sequence[TargetRun], selector: RunSelector) -> list[TargetRun]:
    """Return the sample of `runs`, or all of them, newest first."""
    if selector.sample:
        runs = heapq.nsmallest(selector.sample, runs, key=lambda item: _compute_rank(selector.seed, item.run))
    return sorted(runs, key=lambda item: item.run.sortable_time, reverse=True)


def _compute_rank(seed: int, run: Run) -> bytes:
    """Return the sampling rank of `run`; the lowest are sampled. It is independent of all other runs."""
    return hashlib.sha256(f"{seed} {run.address}".encode(errors="backslashreplace")).digest()
