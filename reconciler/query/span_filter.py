"""Applies the conditions that require a run's spans: `--search`, and on some services `--agent-version`."""

from collections.abc import Callable, Iterable, Iterator
from copy import copy
from dataclasses import replace
from itertools import islice
from typing import Any

from reconciler.backends.base import Backend
from reconciler.model.addresses import Address
from reconciler.model.errors import ServiceError
from reconciler.model.payload_values import decode_json_container, format_payload
from reconciler.model.runs import Run, RunQuery, fold_text
from reconciler.model.traces import Trace
from reconciler.query.run_lookup import fetch_stub_runs
from reconciler.query.run_traces import build_run_conversation, fetch_run_traces
from reconciler.runtime.progress import Progress

_FIRST_BATCH_SIZE = 50
_MAX_SEARCH_BATCH_SIZE = 400


class SpanFilter:
    """Reads the spans of one back end's runs in batches, for one selection."""

    def __init__(self, backend: Backend, query: RunQuery, list_turns: Callable[[Run], list[Run]]) -> None:
        """Prepare the filter. `list_turns` returns the turns of a run that meet the other conditions."""
        self._progress = backend.runtime.progress
        self._backend = _silence_progress(backend)  # Its task for each batch would replace the total.
        self._list_turns = list_turns
        self._texts = list(map(fold_text, query.search_texts))
        self._version = query.agent_version if backend.spec.stores_version_in_spans else None
        self._read_count = 0
        self._unreadable_count = 0

    @property
    def has_conditions(self) -> bool:
        return bool(self._texts or self._version)

    def list_notices(self) -> list[str]:
        notices = [f"runs read for --search: {self._read_count:,}"] if self._texts else []
        if count := self._unreadable_count:
            notices.append(f"runs that --search skipped, as their spans cannot be read: {count:,}")
        return notices

    def filter_runs(self, runs: Iterable[Run], *, count: int | None) -> Iterator[Run]:
        """Return the first `count` matching `runs`. They keep their spans only if `count` is not None."""
        return islice(self._iterate_matches(iter(runs), count) if self.has_conditions else runs, count)

    def _iterate_matches(self, runs: Iterator[Run], count: int | None) -> Iterator[Run]:
        batch_size = min(count or _FIRST_BATCH_SIZE, _FIRST_BATCH_SIZE)
        while batch := list(islice(runs, batch_size)):
            self._progress.start_task(f"Searching, {self._read_count:,} runs read")
            has_sessions = batch[0].address.is_whole_session
            complete_runs = fetch_stub_runs(self._backend, batch) if has_sessions else batch
            turns = [turn for run in complete_runs for turn in self._list_turns(run)]
            matches = {}
            for turn, trace in zip(turns, fetch_run_traces(self._backend, turns), strict=True):
                if self._matches_run(turn, trace):
                    matches[Address(session=turn.session) if has_sessions else turn.address] = trace
            for run in batch:
                if run.address in matches:
                    yield replace(run, trace=matches[run.address]) if count and not has_sessions else run
            if self._texts:
                batch_size = min(2 * batch_size, _MAX_SEARCH_BATCH_SIZE)

    def _matches_run(self, run: Run, trace: Trace) -> bool:
        self._read_count += 1
        if self._version and trace.error:
            raise ServiceError(f"the version of {run.address} cannot be read: {trace.error}")
        if self._version and trace.agent_version != self._version:
            return False
        if not self._texts:
            return True
        self._unreadable_count += bool(trace.error)
        conversation = build_run_conversation(run, trace)
        payloads = [decode_json_container(conversation.input), decode_json_container(conversation.output)]
        values = list(map(fold_text, _iterate_values(payloads)))
        return all(any(text in value for value in values) for text in self._texts)


def _iterate_values(payload: Any) -> Iterator[str]:
    """Yield each scalar in `payload` as a string, without the keys."""
    stack = [payload]
    while stack:
        value = stack.pop()
        if isinstance(value, dict | list):
            stack += value.values() if isinstance(value, dict) else value
        elif text := format_payload(value):
            yield text


def _silence_progress(backend: Backend) -> Backend:
    """Return a copy of `backend` that shares its connections and reports no progress."""
    backend = copy(backend)
    backend.runtime = copy(backend.runtime)
    backend.runtime.progress = Progress()
    return backend
