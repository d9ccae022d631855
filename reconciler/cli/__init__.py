"""The `fbr` command."""

import atexit
import gc
import io
import os
import signal
import sys

from reconciler.cli.application import app
from reconciler.cli.session import Session

__all__ = ["app", "main"]


def main() -> None:
    # A run allocates millions of small objects and almost no cycles, so frequent collection wastes time.
    gc.set_threshold(500_000, 50, 1000)
    _reserve_standard_descriptors()
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            # Identical output on every platform. Windows would also convert line endings inside a CSV cell.
            stream.reconfigure(encoding="utf-8", errors="backslashreplace", newline="\n")
    if sys.platform == "win32":
        # Otherwise a git.exe in the working directory, which any commit can add, would run as git.
        os.environ["NODEFAULTCURRENTDIRECTORYINEXEPATH"] = "1"
    session = Session()
    for name in ("SIGINT", "SIGTERM", "SIGBREAK"):  # the last is Ctrl-Break, on Windows
        if hasattr(signal, name):
            signal.signal(getattr(signal, name), session.handle_signal)
    if sys.platform != "win32" and signal.getsignal(signal.SIGHUP) != signal.SIG_IGN:  # nohup ignores it
        signal.signal(signal.SIGHUP, session.handle_signal)
    atexit.register(gc.freeze)  # Otherwise the interpreter's shutdown traverses every object several times.
    # On Windows, typer would expand `~`, `$NAME`, `%NAME%` and `*` in every argument, even in a comment.
    app(obj=session, prog_name="fbr", windows_expand_args=False)


def _reserve_standard_descriptors() -> None:
    """Open the null device on closed descriptors 0 to 2, so that no later file receives the output."""
    for descriptor in (0, 1, 2):
        try:
            os.fstat(descriptor)
        except OSError:
            os.open(os.devnull, os.O_RDWR)  # returns the lowest free descriptor
