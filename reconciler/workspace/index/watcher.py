"""Reports changed paths through Linux's inotify.

The kernel queues an event before the system call that causes it returns, so a read of the queue has every
completed change. Libraries for file watching deliver events from a thread, and cannot promise that.
"""

import ctypes
import os
import struct
import sys
import weakref
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

# MODIFY, CLOSE_WRITE, MOVED_FROM, MOVED_TO, CREATE, DELETE, DELETE_SELF, MOVE_SELF and EXCL_UNLINK
_EVENT_MASK = 0x0400_0FCA
_EVENT_HEADER = struct.Struct("iIII")  # watch descriptor, mask, cookie and name length
_BUFFER_SIZE = 65_536


class PathWatcher:
    """Collects the changes of the watched paths. If it cannot, `read_changes` returns None."""

    def __init__(self) -> None:
        self._process_id = os.getpid()
        self._descriptor = -1
        self._directories: dict[int, str] = {}  # by watch descriptor
        self._names: dict[int, set[str | None]] = {}  # the children to report; None stands for all
        if sys.platform == "linux":
            self._libc = ctypes.CDLL(None)
            self._descriptor = self._libc.inotify_init1(os.O_NONBLOCK | os.O_CLOEXEC)
        self.is_active = self._descriptor >= 0
        if self.is_active:
            weakref.finalize(self, os.close, self._descriptor)

    def watch_directory(self, directory: str, *, name: str | None = None) -> None:
        """Watch the child `name` of `directory`, or all of its children."""
        if self.is_active:
            watch = self._libc.inotify_add_watch(self._descriptor, os.fsencode(directory), _EVENT_MASK)
            self.is_active = watch >= 0
            self._directories[watch] = os.path.realpath(directory)
            self._names.setdefault(watch, set()).add(name)

    def watch_path(self, path: Path) -> None:
        """Watch `path` and the destination of its links. It need not exist."""
        for child in {path, Path(os.path.realpath(path))}:
            nearest = next(item for item in (child, *child.parents) if os.path.isdir(item.parent))
            self.watch_directory(str(nearest.parent), name=nearest.name)

    def read_changes(self) -> set[str] | None:
        """Return the real paths that changed since the last call, or None if some may be unknown."""
        if not self.is_active or os.getpid() != self._process_id:  # a fork shares the queue
            return None
        events = list(self._iterate_events())
        if any(watch not in self._names for watch, _ in events):  # the queue overflowed
            return None
        return {
            os.path.join(self._directories[watch], name)
            for watch, name in events
            if not (name and self._names[watch].isdisjoint((name, None)))
        }

    def _iterate_events(self) -> Iterator[tuple[int, str]]:
        """Yield the watch descriptor and the child's name of each queued event."""
        with suppress(BlockingIOError):
            while data := os.read(self._descriptor, _BUFFER_SIZE):
                offset = 0
                while offset < len(data):
                    watch, _, _, length = _EVENT_HEADER.unpack_from(data, offset)
                    offset += _EVENT_HEADER.size + length
                    yield watch, os.fsdecode(data[offset - length : offset].rstrip(b"\0"))
