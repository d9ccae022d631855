"""Measures the delay between a write and its appearance in list responses."""

from collections.abc import Iterator
from contextlib import suppress
from operator import attrgetter
from threading import Lock
from typing import NamedTuple

from reconciler.backends.base import Backend
from reconciler.model.errors import FbrError
from reconciler.model.records import Record
from reconciler.runtime.clock import compute_backoff
from reconciler.runtime.context import Runtime

LIST_TIMEOUT_SECONDS = 60.0  # for a new record to appear in a list
_MAX_POLL_INTERVAL_SECONDS = 2.0


class _CreatedRecord(NamedTuple):
    record: Record
    sent_at: float
    received_at: float  # when the response arrived


class ListLagMonitor:
    """Polls for the record that a run sent last. A list that includes it also includes all earlier records.

    A concurrent create may have been stored after it, until that create's response arrived.
    """

    def __init__(self, backend: Backend) -> None:
        self._backend = backend
        self._get_time = backend.runtime.clock.get_time
        self._lock = Lock()
        self._newest: _CreatedRecord | None = None
        self._lag: float | None = None
        self._others_received_at = 0.0  # the last response for a record other than `_newest`
        self._has_missed_record = False
        self._all_listed_at = 0.0

    @property
    def has_new_records(self) -> bool:
        """Return whether the run has created any record."""
        return self._newest is not None or self._lag is not None

    def track_record(self, record: Record, *, sent_at: float) -> None:
        """Track `record`. Lag counts from `sent_at`, as the record may be stored before the response."""
        with self._lock:
            created = _CreatedRecord(record, sent_at, self._get_time())
            *others, self._newest = sorted(filter(None, [self._newest, created]), key=attrgetter("sent_at"))
            self._others_received_at = max(
                [self._others_received_at, *(other.received_at for other in others)]
            )

    def measure_lag(self) -> float | None:
        """Return an upper bound on the list lag in seconds, or None if unmeasured. Poll at most once."""
        if self._lag is None:
            self._poll_listing()
        return self._lag

    def wait_for_listing(self) -> bool:
        """Wait until lists include the new records, for the next run. Return False on timeout or stop."""
        runtime = self._backend.runtime
        for _ in iterate_with_backoff(runtime):
            newest = self._newest
            if newest is None or self._poll_listing():
                if (remaining_seconds := self._all_listed_at - self._get_time()) > 0:
                    runtime.clock.sleep(remaining_seconds, runtime.stop_event)
                return True
            if self._get_time() > newest.received_at + LIST_TIMEOUT_SECONDS:
                break
        return False

    def _poll_listing(self) -> bool:
        if self._newest is None:
            return False
        record, sent_at, _ = self._newest
        with suppress(FbrError):
            if self._backend.is_record_listed(record):
                self._lag = self._get_time() - sent_at
                self._newest = None
                if self._has_missed_record:
                    self._all_listed_at = max(self._all_listed_at, self._others_received_at + self._lag)
                return True
            self._has_missed_record = True
        return False


def iterate_with_backoff(runtime: Runtime) -> Iterator[None]:
    """Yield immediately, then with exponential backoff until the stop event is set."""
    attempt = 0
    yield
    while not runtime.stop_event.is_set():
        attempt += 1
        delay = compute_backoff(attempt, max_seconds=_MAX_POLL_INTERVAL_SECONDS)
        runtime.clock.sleep(delay, runtime.stop_event)
        yield
