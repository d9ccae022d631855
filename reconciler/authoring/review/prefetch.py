"""Provides the traces of a review by index, and prefetches the next ones in the background."""

import threading
from collections.abc import Sequence
from concurrent.futures import Future

from reconciler.query.listed_traces import ListedTrace
from reconciler.query.runs import RunQueryService, TargetRun

_PREFETCH_COUNT = 5  # the minimum number of prefetched traces; each batch is twice as large
_HISTORY_SIZE = 20  # previous traces that stay cached for backward navigation

type TraceFuture = Future[ListedTrace | None]  # The result is None if the trace has expired.


class TraceQueue:
    """A cache of futures for the traces of `runs`. No method blocks on the network. Not thread-safe."""

    def __init__(self, run_query: RunQueryService, runs: Sequence[TargetRun]) -> None:
        self._run_query = run_query
        self._runs = runs
        self._futures: dict[int, TraceFuture] = {}

    def fetch_trace(self, index: int) -> TraceFuture:
        """Return a future for the trace at `index`. A fetch that failed is retried."""
        self._futures = {
            trace_index: future
            for trace_index, future in self._futures.items()
            if trace_index >= index - _HISTORY_SIZE and not _has_failed(future)
        }
        self._start_fetch([index])
        if min(index + _PREFETCH_COUNT, len(self._runs) - 1) not in self._futures:
            self._start_fetch(range(index + 1, min(index + 2 * _PREFETCH_COUNT + 1, len(self._runs))))
        return self._futures[index]

    def discard_trace(self, index: int) -> None:
        self._futures.pop(index, None)

    def _start_fetch(self, indexes: Sequence[int]) -> None:
        futures: dict[int, TraceFuture] = {index: Future() for index in indexes if index not in self._futures}
        self._futures |= futures
        if futures:  # a daemon thread, unlike an executor's, does not block process exit
            threading.Thread(target=self._fetch_batch, args=[futures], daemon=True).start()

    def _fetch_batch(self, futures: dict[int, TraceFuture]) -> None:
        runs = {
            id(self._runs[index]): self._runs[index] for index in futures
        }  # A run may have several tasks.
        try:
            traces = dict(zip(runs, self._run_query.fetch_trace_batch(list(runs.values())), strict=True))
        except Exception as error:
            for future in futures.values():
                future.set_exception(error)
        else:
            for index, future in futures.items():
                future.set_result(traces[id(self._runs[index])])


def _has_failed(future: TraceFuture) -> bool:
    return future.done() and future.exception() is not None
