"""Fetches the turns that precede a run in its session."""

from collections.abc import Mapping, Sequence
from itertools import chain, islice

from reconciler.backends.base import Backend
from reconciler.conversations.builder import list_omitted_history
from reconciler.conversations.sessions import list_earlier_turns
from reconciler.model.addresses import Address
from reconciler.model.conversations import Conversation, Turn
from reconciler.model.runs import Run
from reconciler.model.traces import Trace
from reconciler.query.run_lookup import fetch_session_runs
from reconciler.query.run_traces import build_run_conversation, fetch_run_traces

MAX_EARLIER_RUNS = 100  # Without a limit, the output for one long session would be quadratic.
_CACHE_SIZE = 2000


class SessionHistory:
    """The earlier turns of one back end's runs. Thread-safe: a cache is replaced, never modified."""

    def __init__(self, backend: Backend) -> None:
        self._backend = backend
        self._runs_by_session: Mapping[str, Sequence[Run]] = {}
        self._conversations: Mapping[Address, Conversation] = {}

    def fetch_earlier_turns(
        self, runs: Sequence[Run], traces: Sequence[Trace], conversations: Sequence[Conversation]
    ) -> list[Sequence[Turn]]:
        """Return the earlier turns of each of `runs`, given the trace and the conversation of each."""
        pairs = list(zip(runs, traces, strict=True))
        earlier_runs = self._fetch_earlier_runs(
            [run for run, trace in pairs if run.session and not (trace.is_session or trace.earlier_turns)]
        )
        known = {**self._conversations}
        known |= {run.address: conversation for run, conversation in zip(runs, conversations, strict=True)}
        unread_runs = {run.address: run for run in chain(*earlier_runs.values()) if run.address not in known}
        unread_traces = fetch_run_traces(self._backend, list(unread_runs.values()))
        for run, trace in zip(unread_runs.values(), unread_traces, strict=True):
            known[run.address] = build_run_conversation(run, trace)
        self._conversations = _trim_cache(known)
        return [
            _build_earlier_turns(
                run, trace, [known[other.address] for other in (*earlier_runs.get(run.address, ()), run)]
            )
            for run, trace in pairs
        ]

    def _fetch_earlier_runs(self, runs: Sequence[Run]) -> dict[Address, Sequence[Run]]:
        runs_by_session = {**self._runs_by_session}
        session_ids = [run.session for run in runs if run.session and run.session not in runs_by_session]
        runs_by_session |= fetch_session_runs(self._backend, session_ids)
        self._runs_by_session = _trim_cache(runs_by_session)
        earlier_runs = {}
        indexes = {
            run.address: index
            for session_id in {run.session or "" for run in runs}
            for index, run in enumerate(runs_by_session.get(session_id, ()))
        }
        for run in runs:
            if index := indexes.get(run.address):
                session_runs = runs_by_session[run.session or ""]
                earlier_runs[run.address] = session_runs[max(index - MAX_EARLIER_RUNS, 0) : index]
        return earlier_runs


def _build_earlier_turns(run: Run, trace: Trace, conversations: Sequence[Conversation]) -> Sequence[Turn]:
    """Return the earlier turns of `run`. The last of `conversations` is its own."""
    if trace.is_session:
        return list_omitted_history(trace, run.address.event)
    return trace.earlier_turns or list_earlier_turns(conversations[:-1], conversations[-1])


def _trim_cache[K, V](cache: Mapping[K, V]) -> dict[K, V]:
    """Return the last `_CACHE_SIZE` items of `cache`."""
    return dict(islice(cache.items(), max(len(cache) - _CACHE_SIZE, 0), None))
