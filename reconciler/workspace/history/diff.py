"""Finds the entries that differ from an earlier git revision, and parses only the files that concern them."""

import hashlib
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cache, partial

from reconciler.model.config import PROJECT_FILE, Target
from reconciler.model.entries import Entry
from reconciler.model.errors import InvalidFiles, UsageError
from reconciler.workspace.feedback.reader import FeedbackFile, read_feedback
from reconciler.workspace.feedback.repository import FeedbackFiles, TargetFiles, compute_files_digest
from reconciler.workspace.git.client import GitError
from reconciler.workspace.git.working_copy import WorkingCopy
from reconciler.workspace.history.id_search import IdSearch
from reconciler.workspace.paths import is_feedback_file, is_queue_file, read_file

_SHA1_DIGITS = 40
_MIN_SKIPPED_BYTES = 200_000  # Less is parsed in a moment, which also reports an invalid unchanged file.


class FullPlanRequiredError(Exception):
    """The changed entries cannot be determined from the files alone. The message has the reason."""


@dataclass(frozen=True, kw_only=True)
class PartialFiles(TargetFiles):
    """The entries on `parent_ids`, which are those of the changed files, and every draft."""

    parent_ids: set[str]


class RevisionDiff:
    """Compares the files of `target` with `commit`, by their bytes and not by git's record of their times."""

    def __init__(self, files: FeedbackFiles, target: Target, commit: str) -> None:
        self.commit = commit
        self._files = files
        self._target = target
        self._git = files.working_copy.git
        self._unchanged_names: set[str] = set()
        self._old_entries: list[Entry] = []  # of the other files at `commit`
        self._error: Exception | None = FullPlanRequiredError("the files changed while they were read")

    def read_changed_files(self) -> PartialFiles | None:
        """Return what a plan of the changed traces needs, or None if all files must be parsed.

        An unchanged file is assumed to be valid, unless it mentions a trace of a changed file.
        """
        listing = self._files.list_target_files(self._target)
        contents = {name: read_file(self._files.config.root, name) for name in listing.names}
        try:
            self._compare_files(contents)
            self._error = None
        except (FullPlanRequiredError, GitError) as error:
            self._error = error
            return None
        if sum(len(contents[name]) for name in self._unchanged_names) < _MIN_SKIPPED_BYTES:
            return None

        @cache
        def parse_file(name: str) -> FeedbackFile:
            return read_feedback(name, contents[name], self._files.get_rules(self._target))

        changed_names = contents.keys() - self._unchanged_names
        entries = [*self._old_entries, *(*parse_file(name).entries for name in changed_names)]
        has_list = any(parse_file(name).has_list for name in contents)
        if not has_list or any(entry.address.job for entry in entries):  # a job could be on any trace
            return None
        parent_ids = {entry.address.parent_id for entry in entries}
        search = IdSearch(parent_ids)
        files = [
            parse_file(name)
            for name, data in contents.items()
            if name in changed_names or b"draft" in data or search.may_contain_id(data)
        ]

        def select_entries(file: FeedbackFile) -> FeedbackFile:
            return file._replace(
                entries=[
                    entry for entry in file.entries if entry.draft or entry.address.parent_id in parent_ids
                ]
            )

        return PartialFiles(
            entries=self._files.merge_live_files(map(select_entries, files), listing),
            has_list=True,
            notices=listing.notices,
            digest=compute_files_digest(contents.items()),
            parent_ids=parent_ids,
        )

    def read_all_files(self) -> TargetFiles:
        return self._files.read_targets([self._target], may_be_partial=True)[self._target.name]

    def list_changed_entries(self, entries: Sequence[Entry]) -> list[Entry]:
        """Return the entries that were added, modified or removed, with both versions of a modified one."""
        if self._error:
            raise self._error
        old_entries = self._old_entries
        new_entries = [entry for entry in entries if entry.source.file not in self._unchanged_names]
        unchanged_keys = {entry.comparison_key for entry in old_entries} & {
            entry.comparison_key for entry in new_entries
        }
        return [entry for entry in (*old_entries, *new_entries) if entry.comparison_key not in unchanged_keys]

    def _compare_files(self, contents: Mapping[str, bytes]) -> None:
        git, path = self._git, self._target.path
        with git.open_blob_reader() as read_blob:
            old_config = [
                _normalize_newlines(read_blob(file.blob))
                for file in git.list_files(self.commit, PROJECT_FILE)
            ]
            if old_config != [_normalize_newlines(read_file(self._files.config.root, PROJECT_FILE))]:
                raise FullPlanRequiredError(f"{PROJECT_FILE} has changed")
            files = git.list_files(self.commit, path)
            if not files:
                raise FullPlanRequiredError(f"the revision has no files at `{path}`")
            if not all(file.is_regular for file in files):
                raise FullPlanRequiredError(f"`{path}` contains a symbolic link or a submodule")
            for name, blob, _ in files:
                if name in contents and _is_blob_content(contents[name], blob):
                    self._unchanged_names.add(name)
                elif is_feedback_file(name, path) and not is_queue_file(name, partial(read_blob, blob)):
                    old_file = read_feedback(name, read_blob(blob))
                    if old_file.problems:
                        raise FullPlanRequiredError(f"{name} was invalid at that revision")
                    self._old_entries += old_file.entries


def read_revision_diffs(
    files: FeedbackFiles, targets: Sequence[Target], revision: str
) -> tuple[dict[str, RevisionDiff], dict[str, TargetFiles]]:
    """Return the diff from `revision` and the files of each of `targets`, by its name."""
    commit = _resolve_revision(files.working_copy, revision)
    diffs = {target.name: RevisionDiff(files, target, commit) for target in targets}
    partial_files: dict[str, TargetFiles] = {}
    for name, diff in diffs.items():
        with suppress(InvalidFiles):  # `read_targets` reports the problems of all targets
            if target_files := diff.read_changed_files():
                partial_files[name] = target_files
    other_targets = [target for target in targets if target.name not in partial_files]
    return diffs, partial_files | files.read_targets(other_targets, may_be_partial=True)


def _resolve_revision(working_copy: WorkingCopy, revision: str) -> str:
    if not working_copy.is_repository:
        reason = f": {working_copy.git_error_message}" if working_copy.git_error_message else ""
        raise UsageError(f"--changed-since needs a git repository{reason}")
    commit = working_copy.git.resolve_commit(revision)
    if commit is None:
        raise UsageError(
            f"this clone has no revision `{revision}`. Fetch it with `git fetch origin BRANCH_OR_COMMIT` or "
            "`git fetch --unshallow`; in a workflow, set `fetch-depth: 0` on actions/checkout"
        )
    return commit


def _is_blob_content(data: bytes, blob: str) -> bool:
    compute_hash = hashlib.sha1 if len(blob) == _SHA1_DIGITS else hashlib.sha256
    return compute_hash(b"blob %d\0%b" % (len(data), data), usedforsecurity=False).hexdigest() == blob


def _normalize_newlines(data: bytes) -> bytes:
    """Convert CRLF to LF, since git may convert line endings on checkout."""
    return data.replace(b"\r\n", b"\n")
