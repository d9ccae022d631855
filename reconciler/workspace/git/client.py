"""Runs git commands and parses their output."""

import os
import re
import subprocess
import sys
from collections.abc import Callable, Generator, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import IO, NamedTuple

from reconciler.model.errors import FbrError
from reconciler.runtime.threads import call_off_main_thread

SUBMODULE_MODE = "160000"
_FETCH_TIMEOUT_SECONDS = 300
_LIST_TIMEOUT_SECONDS = 15
_URL_CREDENTIALS = re.compile(r"://[^/\s]*@")
_NO_PROMPTS = {"GIT_TERMINAL_PROMPT": "0", "GCM_INTERACTIVE": "never", "SSH_ASKPASS_REQUIRE": "never"}


class GitError(FbrError):
    """Git is not installed, or it failed."""


class TreeFile(NamedTuple):
    """A file of a commit."""

    path: str
    blob: str
    mode: str

    @property
    def is_regular(self) -> bool:
        """Return True unless the file is a symbolic link or a submodule."""
        return _is_regular(self.mode)


@dataclass(frozen=True, kw_only=True)
class ChangedFile:
    """A file in a diff. The blob of a side is None unless it is a regular file there."""

    path: str  # relative to the repository root
    old_blob: str | None
    new_blob: str | None  # also None for the working tree
    is_deleted: bool


class Git(NamedTuple):
    """Runs git in `directory`. Paths are relative to it."""

    directory: Path
    env: Mapping[str, str]

    def read_output(self, *arguments: str, literal_paths: bool = True) -> str:
        """Run git with `arguments` and return its stdout."""
        return _decode_output(self._run_command(arguments, literal_paths=literal_paths)).removesuffix("\n")

    def fetch_revisions(self, remote: str, *revisions: str, options: Sequence[str] = ()) -> None:
        """Fetch `revisions` into FETCH_HEAD. It moves no ref, and never prompts for a credential."""
        fixed_options = ("--quiet", "--no-tags", "--refmap=", "--recurse-submodules=no")
        arguments = ("fetch", *fixed_options, *options, "--", remote, *revisions)
        self._run_command(arguments, remote_timeout=_FETCH_TIMEOUT_SECONDS)

    def list_remote_commits(self, remote: str, *refs: str) -> set[str]:
        """Return the commits that `refs` have at `remote` now."""
        output = self._run_command(("ls-remote", "--", remote, *refs), remote_timeout=_LIST_TIMEOUT_SECONDS)
        rows = (row.split("\t") for row in _decode_output(output).splitlines())
        return {commit for commit, ref in rows if ref in refs}

    def read_filtered_blob(self, blob: str, *, path: str) -> bytes:
        """Return the content of `blob` as a checkout of `path` would write it, as with git-crypt."""
        return self._run_command(("cat-file", "--filters", f"--path={path}", blob))

    def is_ancestor(self, commit: str) -> bool:
        """Return whether `commit` is HEAD or one of its ancestors."""
        with suppress(GitError):
            self.read_output("merge-base", "--is-ancestor", "--end-of-options", commit, "HEAD")
            return True
        return False

    def find_merge_base(self, commit: str) -> str | None:
        """Return the newest ancestor that `commit` and HEAD have in common, if any."""
        with suppress(GitError):
            return self.read_output("merge-base", commit, "HEAD")
        return None

    @property
    def is_shallow(self) -> bool:
        return self.read_output("rev-parse", "--is-shallow-repository") == "true"

    @property
    def is_partial(self) -> bool:
        """Return whether the clone may lack blobs, which git then fetches on demand."""
        with suppress(GitError):  # it fails if nothing matches
            return bool(self.read_output("config", "--get-regexp", r"\.promisor$|^extensions\.partialclone$"))
        return False

    def read_rows(self, command: str, *arguments: str) -> list[str]:
        """Run `command` with `-z` and return its NUL-terminated rows."""
        return list(filter(None, self.read_output(command, "-z", *arguments).split("\0")))

    def resolve_commit(self, revision: str) -> str | None:
        """Return the commit hash of `revision`, or None if this clone lacks it."""
        try:
            return self.read_output("rev-parse", "--verify", "--end-of-options", f"{revision}^{{commit}}")
        except GitError:
            return None

    def list_files(self, commit: str, *paths: str) -> list[TreeFile]:
        tree_files = []
        for row in self.read_rows("ls-tree", "-r", commit, "--", *paths):
            header, name = row.split("\t", 1)
            mode, _, blob = header.split()
            tree_files.append(TreeFile(name, blob, mode))
        return tree_files

    def iterate_changed_files(self, command: str, *arguments: str) -> Generator[ChangedFile]:
        """Stream the files that a diff or log `command` reports. Closing the generator kills git."""
        git_arguments = (command, "--raw", "--no-abbrev", "--no-renames", "-z", *arguments)
        with self._start_process(git_arguments) as process:
            assert process.stdout
            assert process.stderr
            rows = _iterate_rows(process.stdout)
            for header in rows:
                old_mode, new_mode, old_blob, new_blob, status = header.strip().removeprefix(":").split()
                yield ChangedFile(
                    path=next(rows),
                    old_blob=old_blob if _is_regular(old_mode) else None,
                    new_blob=new_blob if _is_regular(new_mode) and new_blob.strip("0") else None,
                    is_deleted=status == "D",
                )
            if process.wait():
                raise _create_git_error(git_arguments, process.stderr.read())

    def iterate_blob_sizes(self) -> Generator[tuple[str, int]]:
        """Stream each blob of the object database with its size. Closing the generator kills git."""
        arguments = ("cat-file", "--batch-check", "--batch-all-objects", "--unordered")
        with self._start_process(arguments) as process:
            assert process.stdout
            assert process.stderr
            for name, object_type, size in map(bytes.split, process.stdout):
                if object_type == b"blob":
                    yield name.decode(), int(size)
            if process.wait():
                raise _create_git_error(arguments, process.stderr.read())

    @contextmanager
    def open_blob_reader(self) -> Iterator[Callable[[str], bytes]]:
        """Yield a function that returns the content of a blob."""
        with self._start_process(("cat-file", "--batch")) as process:

            def read_blob(blob: str) -> bytes:
                assert process.stdin
                assert process.stdout
                process.stdin.write(f"{blob}\n".encode())
                process.stdin.flush()
                size = process.stdout.readline().rpartition(b" ")[2].strip()
                if not size.isdigit():
                    raise GitError(
                        "this clone lacks the earlier content of a feedback file: fetch it in full"
                    )
                content = process.stdout.read(int(size))
                process.stdout.readline()
                return content

            yield read_blob

    def _run_command(
        self, arguments: tuple[str, ...], *, literal_paths: bool = True, remote_timeout: int | None = None
    ) -> bytes:
        """Return the command's stdout. A command that contacts a remote passes `remote_timeout`."""
        is_remote = remote_timeout is not None
        with self._start_process(arguments, literal_paths=literal_paths, is_remote=is_remote) as process:
            try:
                output, stderr = call_off_main_thread(partial(process.communicate, timeout=remote_timeout))
            except subprocess.TimeoutExpired:
                raise GitError(f"git {arguments[0]} timed out after {remote_timeout} seconds") from None
        if process.returncode:
            raise _create_git_error(arguments, stderr)
        return output

    @contextmanager
    def _start_process(
        self, arguments: tuple[str, ...], *, literal_paths: bool = True, is_remote: bool = False
    ) -> Iterator[subprocess.Popen[bytes]]:
        options = ["--literal-pathspecs"] if literal_paths else []
        for setting in _FIXED_SETTINGS:
            options += ["-c", setting]
        env = {name: value for name, value in self.env.items() if name not in _HOOK_VARIABLES}
        pipe = subprocess.PIPE
        try:
            process = subprocess.Popen(
                ["git", *options, *arguments],
                cwd=self.directory,
                env=env | _NO_PROMPTS if is_remote else env,
                stdin=pipe,
                stdout=pipe,
                stderr=pipe,
                start_new_session=is_remote,  # without a terminal, ssh cannot prompt
            )
        except FileNotFoundError:
            raise GitError("git is not installed") from None
        with process:
            try:
                yield process
            except BaseException:
                process.kill()
                raise


# Git sets these for hooks. If inherited, git would treat its working directory as the repository root.
_HOOK_VARIABLES = ("GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_PREFIX", "GIT_COMMON_DIR")
# Overrides of user settings that would change the parsed output.
_FIXED_SETTINGS = (
    "diff.relative=false",
    "log.follow=false",
    "log.showSignature=false",
    "log.diffMerges=separate",
)


def _create_git_error(arguments: tuple[str, ...], stderr: bytes) -> GitError:
    message = _URL_CREDENTIALS.sub("://", _decode_output(stderr).strip())
    return GitError(f"git {arguments[0]} failed: {message}")


def _decode_output(output: bytes) -> str:
    """Decode `output`. On Windows, `os.fsdecode` fails on the non-UTF-8 names that commits can contain."""
    return output.decode(sys.getfilesystemencoding(), errors="surrogateescape")


def _is_regular(mode: str) -> bool:
    return mode.startswith("100")


def _iterate_rows(stream: IO[bytes]) -> Iterator[str]:
    """Yield each NUL-terminated row of `stream` as soon as it is complete."""
    remainder = b""
    while chunk := os.read(stream.fileno(), 65_536):
        *rows, remainder = (remainder + chunk).split(b"\0")
        yield from map(_decode_output, filter(None, rows))
