"""Creates records at a service with no idempotency key, lossy responses and eventually consistent lists."""

from dataclasses import dataclass

from reconciler.backends.base import Backend
from reconciler.engine.list_lag import LIST_TIMEOUT_SECONDS, ListLagMonitor
from reconciler.engine.updates import RecordWriter, WriteResult, get_max_attempts
from reconciler.model.addresses import Identity
from reconciler.model.errors import (
    FbrError,
    IndeterminateWriteError,
    UnconfirmedCreateError,
    WriteTimeoutError,
)
from reconciler.model.ownership import Ownership
from reconciler.model.records import DesiredRecord, Record
from reconciler.transport.rate_limit import ThrottledWriteError
from reconciler.workspace.state.journal import Journal

MIN_RESEND_DELAY_SECONDS = 3.0  # time for the service to finish a create whose response was lost


class CreatePendingError(IndeterminateWriteError):
    """A create may still appear in a list, or become safe to resend. Retry after a delay."""

    def __init__(self, cause: IndeterminateWriteError) -> None:
        super().__init__(str(cause))
        self.cause = cause


@dataclass(frozen=True, kw_only=True)
class _PendingCreate:
    """A create that was sent and whose outcome is unknown."""

    error: IndeterminateWriteError
    failed_at: float
    attempt_count: int  # in this run

    @property
    def is_from_earlier_run(self) -> bool:
        return self.attempt_count == 0


class RecordCreator:
    """Creates at most one record for each desired record, however often it is called.

    After an indeterminate response a create is pending. Each later call searches for its record, and then
    - returns the record, if it is found;
    - resends the create, if the measured list lag has elapsed;
    - reports an unknown outcome, after `LIST_TIMEOUT_SECONDS`;
    - or leaves it pending.
    """

    def __init__(
        self, backend: Backend, ownership: Ownership, journal: Journal, writer: RecordWriter
    ) -> None:
        self.lag_monitor = ListLagMonitor(backend)
        self._backend = backend
        self._ownership = ownership
        self._journal = journal if backend.spec.lists_may_lag else None
        self._has_unconfirmed_creates = backend.spec.lists_may_lag and journal.has_unconfirmed_creates()
        self._writer = writer
        self._get_time = backend.runtime.clock.get_time
        self._pending_creates: dict[Identity, _PendingCreate] = {}
        self._sent_at: dict[Identity, float] = {}

    def create_record(
        self, desired: DesiredRecord, *, replaced_record: Record | None, lag: float | None = None
    ) -> WriteResult:
        """Create `desired`. `lag` is the list lag in seconds, as measured before this call.

        Raise CreatePendingError to request a retry, `IndeterminateWriteError` if the outcome is unknown,
        or another FbrError on failure.
        """
        identity = desired.marker.identity
        pending = self._pending_creates.get(identity) or self._load_unconfirmed_create(identity)
        if pending is None:
            return self._send_create(desired, replaced_record, previous_attempt=None)
        self._pending_creates[identity] = pending
        elapsed_seconds = self._get_time() - pending.failed_at
        if isinstance(pending.error, ThrottledWriteError) and elapsed_seconds < max(
            lag or 0, MIN_RESEND_DELAY_SECONDS
        ):
            raise CreatePendingError(pending.error)  # A lookup uses the quota, and cannot allow a resend yet.
        if result := self._find_created_record(desired, replaced_record, pending):
            return result
        if _can_resend(pending, elapsed_seconds=elapsed_seconds, lag=lag):
            return self._send_create(desired, replaced_record, previous_attempt=pending)
        raise (pending.error if elapsed_seconds > LIST_TIMEOUT_SECONDS else CreatePendingError(pending.error))

    def is_unconfirmed(self, identity: Identity) -> bool:
        """Return whether an earlier run sent the create for `identity` with an unknown outcome."""
        return self._load_unconfirmed_create(identity) is not None

    # State transitions of a create, individual or batched

    def mark_create_sent(self, identity: Identity) -> None:
        self._sent_at[identity] = self._get_time()
        if self._journal:
            self._journal.save_create_attempt(identity)

    def mark_create_indeterminate(
        self, identity: Identity, error: IndeterminateWriteError, *, attempt_count: int
    ) -> None:
        self.mark_create_sent(identity)  # restarts the timeout
        self._pending_creates[identity] = _PendingCreate(
            error=error, failed_at=self._get_time(), attempt_count=attempt_count
        )

    def mark_create_rejected(self, identity: Identity) -> None:
        if self._journal:
            self._journal.discard_create_attempt(identity)

    def mark_create_succeeded(self, record: Record) -> None:
        if self._ownership.is_record_owner(record) and record.identity in self._sent_at:
            self.lag_monitor.track_record(record, sent_at=self._sent_at.pop(record.identity))

    def _send_create(
        self,
        desired: DesiredRecord,
        replaced_record: Record | None,
        *,
        previous_attempt: _PendingCreate | None,
    ) -> WriteResult:
        identity = desired.marker.identity
        attempt_count = previous_attempt.attempt_count if previous_attempt else 0

        def guard_write() -> None:
            self._writer.check_circuit()
            if replaced_record:
                self._writer.check_unchanged(replaced_record)
            self.mark_create_sent(identity)

        try:
            record = self._backend.create_record(desired, guard_write)
        except IndeterminateWriteError as error:
            self.mark_create_indeterminate(identity, error, attempt_count=attempt_count + 1)
            if not isinstance(error, ThrottledWriteError) and (
                result := self._find_created_record(desired, replaced_record, self._pending_creates[identity])
            ):
                return result
            raise CreatePendingError(error) from None
        except FbrError:
            # This attempt had no effect, but the previous attempt may have.
            if previous_attempt and not previous_attempt.is_from_earlier_run:
                raise previous_attempt.error from None
            if not previous_attempt:
                self.mark_create_rejected(identity)
            raise
        self.mark_create_succeeded(record)
        return WriteResult(record, is_from_response=True)

    def _find_created_record(
        self, desired: DesiredRecord, replaced_record: Record | None, pending: _PendingCreate
    ) -> WriteResult | None:
        identity = desired.marker.identity
        try:
            records = self._backend.get_sibling_records(desired.address)
        except FbrError:
            raise pending.error from None
        for record in filter(self._ownership.is_record_owner, records):
            if record.identity != identity or (replaced_record and record.id == replaced_record.id):
                continue
            if record.marker == desired.marker:
                return WriteResult(record, is_from_response=False)
            if replaced_record is None:
                raise FbrError(
                    f"conflict: the record {record.id} appeared after the plan; the next run updates it"
                )
        return None

    def _load_unconfirmed_create(self, identity: Identity) -> _PendingCreate | None:
        if not (self._journal and self._has_unconfirmed_creates):  # saves a query for each create
            return None
        seconds = self._journal.get_unconfirmed_create_age(identity)
        if seconds is None:
            return None
        return _PendingCreate(
            error=UnconfirmedCreateError(), failed_at=self._get_time() - seconds, attempt_count=0
        )


def _can_resend(pending: _PendingCreate, *, elapsed_seconds: float, lag: float | None) -> bool:
    """Return whether a resend is safe. `elapsed_seconds` is from the error to the last empty lookup."""
    if isinstance(pending.error, WriteTimeoutError) or pending.attempt_count >= get_max_attempts(
        pending.error
    ):
        return False
    if pending.is_from_earlier_run and elapsed_seconds > LIST_TIMEOUT_SECONDS:
        return True
    return lag is not None and elapsed_seconds >= max(lag, MIN_RESEND_DELAY_SECONDS)
