"""Sends several changes in one request, and handles only those that succeed.

A throttled batch is resent if none of it was stored. Every other change is retried individually, by
`RecordWriter` or `RecordCreator`, which determines its outcome.
"""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from itertools import batched

from reconciler.backends.batch_backend import BatchingBackend, RecordWrite
from reconciler.engine.creates import MIN_RESEND_DELAY_SECONDS, RecordCreator
from reconciler.engine.updates import RecordWriter, WriteResult, get_max_attempts, is_unchanged
from reconciler.model.errors import FbrError, IndeterminateWriteError, ServiceError, ServiceUnavailableError
from reconciler.model.records import Record
from reconciler.plan.changes import Action, Change
from reconciler.transport.rate_limit import ThrottledWriteError

Batch = Sequence[Change]


class _RecordsChangedError(FbrError):
    """A batch was not sent, because some of its records changed after the plan."""

    def __init__(self, *, unchanged_changes: Batch) -> None:
        self.unchanged_changes = unchanged_changes


class BatchWriter:
    """Sends one target's batches. Calls `on_indeterminate` for each batch whose outcome is unknown."""

    def __init__(
        self,
        backend: BatchingBackend,
        writer: RecordWriter,
        creator: RecordCreator,
        *,
        on_indeterminate: Callable[[Batch, IndeterminateWriteError], None],
    ) -> None:
        self._backend = backend
        self._writer = writer
        self._creator = creator
        self._on_indeterminate = on_indeterminate

    def build_write_batches(self, changes: Iterable[Change]) -> list[Batch]:
        """Group `changes` into batches. Omit an earlier run's unconfirmed creates: they need a lookup."""
        batchable = (change for change in changes if not self._creator.is_unconfirmed(change.identity))
        return self._build_batches(
            batchable, lambda change: self._backend.get_write_batch_key(_build_write(change))
        )

    def build_delete_batches(self, changes: Iterable[Change]) -> list[Batch]:
        def get_batch_key(change: Change) -> Hashable:
            assert change.record
            return self._backend.get_delete_batch_key(change.record)

        return self._build_batches(changes, get_batch_key)

    def send_write_batch(self, batch: Batch) -> Iterator[tuple[Change, WriteResult]]:
        """Send `batch`, and yield each accepted change with its stored record."""
        for sub_batch, stored in self._send_batch(batch, self._write_batch):
            yield from zip(sub_batch, stored, strict=True)

    def send_delete_batch(self, batch: Batch) -> Iterator[Change]:
        """Send `batch`, and yield each change whose record was deleted."""
        for sub_batch, _ in self._send_batch(batch, self._delete_batch):
            yield from sub_batch

    def _build_batches(
        self, changes: Iterable[Change], get_batch_key: Callable[[Change], Hashable | None]
    ) -> list[Batch]:
        changes_by_key: dict[Hashable, list[Change]] = defaultdict(list)
        for change in changes:
            if (key := get_batch_key(change)) is not None:
                changes_by_key[key].append(change)
        size = self._backend.batch_size
        return [batch for group in changes_by_key.values() for batch in batched(group, size, strict=False)]

    def _send_batch[T](self, batch: Batch, request: Callable[[Batch], T]) -> Iterator[tuple[Batch, T]]:
        """Yield each accepted sub-batch with its response. Bisect a rejected one to isolate the bad item."""
        stack = [batch]
        indeterminate_count = 0
        while stack:
            sub_batch = stack.pop()
            if len(sub_batch) < 2:
                continue
            try:
                response = request(sub_batch)
            except _RecordsChangedError as error:
                stack.append(error.unchanged_changes)
            except IndeterminateWriteError as error:
                self._on_indeterminate(sub_batch, error)
                indeterminate_count += 1
                if (
                    isinstance(error, ThrottledWriteError)
                    and indeterminate_count < get_max_attempts(error)
                    and self._confirm_creates_are_absent(sub_batch)
                ):
                    stack.append(sub_batch)
            except FbrError as error:
                if isinstance(error, ServiceError) and not isinstance(error, ServiceUnavailableError):
                    middle = len(sub_batch) // 2
                    stack += [sub_batch[middle:], sub_batch[:middle]]
            else:
                yield sub_batch, response

    def _confirm_creates_are_absent(self, batch: Batch) -> bool:
        """Return True if no create of the indeterminate `batch` was stored. The guard checks the rest."""
        creates = [
            change.desired for change in batch if change.desired and change.action is not Action.UPDATE
        ]
        if not creates:
            return True
        if self._backend.spec.lists_may_lag:
            return False
        records: list[Record] = []
        try:
            self._backend.runtime.sleep_unless_stopped(MIN_RESEND_DELAY_SECONDS)
            self._backend.list_records_by_address((desired.address for desired in creates), records.append)
        except FbrError:
            return False
        markers = [desired.marker for desired in creates]
        return not any(record.marker in markers for record in records)

    def _write_batch(self, batch: Batch) -> list[WriteResult]:
        creates = [change.identity for change in batch if change.action is not Action.UPDATE]

        def guard_write() -> None:
            self._check_batch(batch)
            for identity in creates:
                self._creator.mark_create_sent(identity)

        try:
            records = self._backend.write_batch([_build_write(change) for change in batch], guard_write)
        except IndeterminateWriteError as error:
            for identity in creates:
                self._creator.mark_create_indeterminate(identity, error, attempt_count=1)
            updated = [change.record for change in batch if change.record and change.action is Action.UPDATE]
            self._writer.mark_batch_indeterminate(updated, error)
            raise
        except FbrError:
            for identity in creates:
                self._creator.mark_create_rejected(identity)
            raise
        for change, record in zip(batch, records, strict=True):
            if change.action is not Action.UPDATE:
                self._creator.mark_create_succeeded(record)
        return [WriteResult(record, is_from_response=True) for record in records]

    def _delete_batch(self, batch: Batch) -> None:
        records = [change.record for change in batch if change.record]
        try:
            self._backend.delete_batch(records, lambda: self._check_batch(batch))
        except IndeterminateWriteError as error:
            self._writer.mark_batch_indeterminate(records, error)
            raise

    def _check_batch(self, batch: Batch) -> None:
        """Raise if the circuit is open or a record of `batch` changed. Runs before each request."""
        self._writer.check_circuit()
        current_records = self._backend.get_batch([change.record for change in batch if change.record])
        unchanged = [
            change
            for change in batch
            if change.record is None or is_unchanged(change.record, current_records.get(change.record.id))
        ]
        if len(unchanged) < len(batch):
            raise _RecordsChangedError(unchanged_changes=unchanged)


def _build_write(change: Change) -> RecordWrite:
    assert change.desired
    return RecordWrite(change.desired, change.record if change.action is Action.UPDATE else None)
