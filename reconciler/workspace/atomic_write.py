"""Replaces files atomically, and only if they are unmodified since they were read."""

import hashlib
import os
import shutil
import stat
import sys
import tempfile
import time
from collections.abc import Callable
from contextlib import suppress
from io import BufferedIOBase
from pathlib import Path
from typing import IO, Self, cast

from reconciler.model.errors import FbrError

TEMP_FILE_NAME = ".fbr-{}.tmp"
_OPEN_FILES_ARE_LOCKED = sys.platform == "win32"
_MAX_ATTEMPTS = 40
_RETRY_DELAY_SECONDS = 0.05

_DESCRIPTOR_DIRECTORY = "/proc/self/fd"
_MAX_SPOOLED_BYTES = 8_000_000
_temp_paths: set[Path] = set()  # one for each uncommitted `AtomicFile`


def read_optional_file(path: Path) -> bytes | None:
    return path.read_bytes() if path.exists() else None


def compute_file_digest(path: Path) -> bytes | None:
    if not path.exists():
        return None
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").digest()


def replace_file(path: Path, data: bytes, *, durable: bool = False) -> None:
    """Write `data` atomically: a concurrent reader or a crash sees the old or the new content."""
    with AtomicFile(path) as atomic_file:
        atomic_file.file.write(data)
        atomic_file.commit_write(durable=durable)


def replace_if_unmodified(
    path: Path, data: bytes, *, expected_content: bytes | None, durable: bool = False
) -> None:
    """Write `data` atomically if `path` still contains `expected_content` (None if it did not exist)."""
    with AtomicFile(path) as atomic_file:
        atomic_file.file.write(data)
        atomic_file.commit_write(
            durable=durable, is_unmodified=lambda: read_optional_file(path) == expected_content
        )


def remove_if_unmodified(path: Path, *, expected_content: bytes) -> None:
    def unlink_file() -> None:
        if read_optional_file(path) != expected_content:
            raise _create_conflict_error(path)
        path.unlink()

    _retry_while_in_use(path, unlink_file)


class AtomicFile:
    """An atomic file write. The file is anonymous until committed, so a killed process leaves no copy."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._real_path = Path(os.path.realpath(path))
        self._temp_path = self._real_path.with_name(TEMP_FILE_NAME.format(os.urandom(6).hex()))

    def __enter__(self) -> Self:
        directory = self._real_path.parent
        directory.mkdir(parents=True, exist_ok=True)
        linkable_file = _open_linkable_file(directory)
        self._is_linkable = linkable_file is not None
        self.file: IO[bytes] = linkable_file or tempfile.SpooledTemporaryFile(
            _MAX_SPOOLED_BYTES, dir=str(directory)
        )
        _temp_paths.add(self._temp_path)
        return self

    def __exit__(self, *_: object) -> None:
        with suppress(OSError):  # a disk-full error was already raised
            self.file.close()
        _remove_temp_file(self._temp_path)
        _temp_paths.discard(self._temp_path)

    def compute_digest(self) -> bytes:
        self.file.seek(0)
        return hashlib.file_digest(cast("BufferedIOBase", self.file), "sha256").digest()

    def commit_write(
        self, *, durable: bool = False, is_unmodified: Callable[[], bool] = lambda: True
    ) -> None:
        """Replace the file atomically. `durable` forces fsync even if the file is new."""
        exists = self._real_path.exists()
        mode = stat.S_IMODE(self._real_path.stat().st_mode) if exists else None
        if self._is_linkable:
            descriptor_path = Path(_DESCRIPTOR_DIRECTORY, str(self.file.fileno()))
            _flush_file(self.file, descriptor_path, mode=mode, sync=durable or exists)
        else:
            with self._temp_path.open("xb") as temp_file:
                self.file.seek(0)
                shutil.copyfileobj(self.file, temp_file)
                _flush_file(temp_file, self._temp_path, mode=mode, sync=durable or exists)

        def rename_temp_file() -> None:
            if not is_unmodified():
                raise _create_conflict_error(self._path)
            # link() cannot replace a file, so it needs the temporary name too. A retry finds it linked.
            if self._is_linkable and not self._temp_path.exists():
                os.link(descriptor_path, self._temp_path, follow_symlinks=True)
            self._temp_path.replace(self._real_path)

        _retry_while_in_use(self._path, rename_temp_file)


def remove_temp_files() -> None:
    """Remove the file of each uncommitted `AtomicFile`. Call this before exiting without unwinding."""
    for temp_path in _temp_paths.copy():
        with suppress(OSError):
            _remove_temp_file(temp_path)


def _remove_temp_file(temp_path: Path) -> None:
    with suppress(OSError):
        temp_path.chmod(stat.S_IWRITE)  # Windows removes no read-only file
    temp_path.unlink(missing_ok=True)


def _open_linkable_file(directory: Path) -> IO[bytes] | None:
    """Open an anonymous file that can be given a name later, or return None if the system has none."""
    if sys.platform == "linux" and os.path.isdir(_DESCRIPTOR_DIRECTORY):
        with suppress(OSError):
            return open(os.open(directory, os.O_TMPFILE | os.O_RDWR, 0o666), "w+b")
    return None


def _flush_file(file: IO[bytes], path: Path, *, mode: int | None, sync: bool) -> None:
    file.flush()
    if mode is not None:
        path.chmod(mode)
    if sync:
        os.fsync(file.fileno())


def _create_conflict_error(path: Path) -> FbrError:
    return FbrError(f"{path} was modified concurrently, so it was not overwritten: run the command again")


def _retry_while_in_use(path: Path, operation: Callable[[], object]) -> None:
    """Retry `operation`: Windows locks open files, and virus scanners briefly open each new one."""
    for _ in range(_MAX_ATTEMPTS):
        try:
            operation()
        except PermissionError:
            if not _OPEN_FILES_ARE_LOCKED:
                raise
            time.sleep(_RETRY_DELAY_SECONDS)
        else:
            return
    raise FbrError(f"{path} is open in another program, or is read-only: unlock it and retry the command")
