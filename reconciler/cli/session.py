"""The state that every command shares: common options, console and exit handling."""

import os
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from functools import cached_property, wraps
from pathlib import Path
from typing import Annotated, Any

import typer

from reconciler import (
    DEFAULT_CONCURRENCY,
    Clock,
    ExitCode,
    FbrError,
    InvalidFiles,
    QueryError,
    Runtime,
    remove_temp_files,
)
from reconciler.cli.console import Console
from reconciler.cli.options import Command, with_options
from reconciler.render.common.lines import Style, format_count
lazy from reconciler import Project, is_changing_files, open_project


class Session:
    """One run of `fbr`."""

    def __init__(self, clock: Clock | None = None) -> None:
        self.console = Console()
        self.directory = Path()
        self.targets: list[str] = []
        self.concurrency = DEFAULT_CONCURRENCY
        self.verbose = False
        self._clock = clock
        self._is_writing = False

    @cached_property
    def runtime(self) -> Runtime:
        log = self.console.print_diagnostic if self.verbose else None
        return Runtime(os.environ, self.concurrency, log=log, clock=self._clock, progress=self.console)

    def open_project(self, scope: Mapping[str, str] | None = None) -> Project:
        project = open_project(self.directory, targets=self.targets, runtime=self.runtime)
        return project.select_scope(scope) if scope else project

    def resolve_file(self, file: Path | None) -> Path | None:
        """Return the absolute path of a --file argument, which is relative to --directory."""
        return file and (self.directory / file).absolute()

    def print_diagnostics(self, notices: Iterable[str], failures: Sequence[str]) -> ExitCode:
        """Print the `notices` and `failures` of a result, and return the exit code that they imply."""
        self.console.print_diagnostic(*notices)
        self.console.print_error(*failures)
        return ExitCode.FAILED if failures else ExitCode.DONE

    def begin_writing(self) -> None:
        """Enter the write phase: the first Ctrl-C lets in-flight writes finish and prints the outcome."""
        self._is_writing = True
        self.console.falls_back_to_stderr = True

    def handle_signal(self, *_: object) -> None:
        """Handle Ctrl-C, Ctrl-Break, SIGTERM and SIGHUP."""
        if self._is_writing and not self.runtime.stop_event.is_set():
            self.runtime.stop_event.set()
            _write_stderr_unbuffered(b"\nStopping after the writes in flight. Ctrl-C again stops at once.\n")
            return
        with suppress(ImportError, AttributeError):  # The signal interrupted an import, so no change began.
            if is_changing_files():
                _write_stderr_unbuffered(b"\nInterrupted: restoring the files.\n")
                raise SystemExit(ExitCode.FAILED)
        remove_temp_files()
        with suppress(OSError):  # After SIGHUP the terminal is closed.
            self.console.clear_progress()
        _write_stderr_unbuffered(b"\nInterrupted.\n")
        os._exit(ExitCode.FAILED)  # does not join threads that are blocked on a request


def _write_stderr_unbuffered(message: bytes) -> None:
    """Write `message` to descriptor 2, since a signal can interrupt a write to `sys.stderr`."""
    with suppress(OSError):
        os.write(2, message)


def with_session(command: Command) -> Command:
    """Pass the common options to `command` as `session`, and map its result or error to an exit code."""

    @wraps(command)
    def run_command(*, session: Session, **arguments: Any) -> None:
        console = session.console
        try:
            exit_code = command(session=session, **arguments)
        except InvalidFiles as error:
            console.print_diagnostic(*map(str, error.problems))
            console.print_diagnostic(
                f"{format_count(len(error.problems), 'problem')}; nothing was changed.", style=Style.DANGER
            )
            exit_code = error.exit_code
        except QueryError as error:
            exit_code = session.print_diagnostics(error.notices, error.failures)
        except (FbrError, OSError) as error:
            console.print_error(str(error))
            exit_code = error.exit_code if isinstance(error, FbrError) else ExitCode.FAILED
        finally:
            console.clear_progress()
        if exit_code:
            raise typer.Exit(exit_code)

    return with_options("session", _apply_common_options)(run_command)


def _apply_common_options(
    typer_context: typer.Context,
    directory: Annotated[
        Path | None, typer.Option("-C", "--directory", metavar="DIR", help="Look for fbr.yaml from here.")
    ] = None,
    target: Annotated[
        list[str] | None, typer.Option("--target", metavar="NAME", help="Only this target. Repeatable.")
    ] = None,
    concurrency: Annotated[
        int | None,
        typer.Option(
            min=1,
            max=256,
            metavar="N",
            help=f"The most requests in flight to one service ({DEFAULT_CONCURRENCY} by default).",
        ),
    ] = None,
    verbose: Annotated[bool, typer.Option("-v", "--verbose", help="Log each request.")] = False,
) -> Session:
    """Merge the options into the session, since they can precede or follow the command name."""
    session = typer_context.ensure_object(Session)
    session.directory /= directory or ""
    session.targets += target or ()
    session.concurrency = concurrency or session.concurrency
    session.verbose |= verbose
    session.console.shows_progress = not session.verbose
    return session
