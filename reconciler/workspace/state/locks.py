"""File locks that serialize writes by concurrent fbr processes."""

import errno
import os
import tempfile
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from pathlib import Path

lazy import filelock  # it imports asyncio, which read-only commands do not need

from reconciler.model.content import compute_digest
from reconciler.workspace.paths import STATE_DIRECTORY
from reconciler.workspace.state.directory import resolve_configured_path
from reconciler.workspace.transaction import recover_transaction

_WAIT_NOTICE_SECONDS = 10


@contextmanager
def lock_feedback_files(root: Path) -> Iterator[bool]:
    """Hold the lock that is required from reading the feedback files until they are written."""
    with _acquire_lock(_get_lock_path(root, "files")) as was_contended:
        recover_transaction(root)  # the previous holder may have been killed
        yield was_contended


def lock_apply(root: Path, on_long_wait: Callable[[], None] | None = None) -> AbstractContextManager[bool]:
    """Return the lock to hold from an apply's list requests until its last write."""
    try:
        return _acquire_lock(_get_lock_path(root, "apply"), on_long_wait)
    except OSError as error:
        if error.errno not in (errno.EROFS, errno.EACCES):
            raise
        return nullcontext(False)  # a read-only checkout can still create records


def lock_output(path: Path) -> AbstractContextManager[bool]:
    """Return the lock to hold from checking that `path` is unmodified until it is replaced."""
    name = compute_digest([os.path.realpath(path), os.path.expanduser("~")])
    return _acquire_lock(Path(tempfile.gettempdir(), f"fbr-{name}.lock"))


def _get_lock_path(root: Path, name: str) -> Path:
    return resolve_configured_path(root, f"{STATE_DIRECTORY}/{name}.lock", make_directory=True)


@contextmanager
def _acquire_lock(path: Path, on_long_wait: Callable[[], None] | None = None) -> Iterator[bool]:
    """Lock `path`, and yield True if another process held the lock first."""
    lock = filelock.FileLock(path)

    def try_acquire(timeout: float) -> bool:
        try:
            lock.acquire(timeout=timeout)
        except filelock.Timeout:
            return False
        return True

    was_contended = not try_acquire(0)
    if was_contended and not try_acquire(_WAIT_NOTICE_SECONDS):
        if on_long_wait:
            on_long_wait()
        lock.acquire()
    try:
        yield was_contended
    finally:
        lock.release()
