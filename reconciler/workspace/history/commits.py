"""The entries of a target in git's commits. Commits are read only as far as each query needs."""

import time
from collections.abc import Callable, Collection, Generator, Iterable, Iterator, Sequence
from contextlib import closing, contextmanager
from datetime import UTC, datetime
from functools import cached_property
from itertools import chain
from typing import NamedTuple

from reconciler.model.addresses import Identity
from reconciler.model.config import Target
from reconciler.model.entries import Entry, EntryState
from reconciler.workspace.git.client import SUBMODULE_MODE, ChangedFile, Git, TreeFile
from reconciler.workspace.git.remote import deepen_until_found
from reconciler.workspace.git.working_copy import WorkingCopy
from reconciler.workspace.history.revision_reader import RevisionReader
from reconciler.workspace.paths import is_within, is_yaml

NEW_ENTRY_MAX_AGE_SECONDS = 24 * 60 * 60
_FILTER_SAMPLE_SIZE = 50  # a command line cannot contain every file name
_MIN_LARGE_TREE_SIZE = 1000  # in files
_RECENT_COMMIT_COUNT = 100  # most searches end within these
_BLOB_BYTES_PER_FILE = 4000  # how much of the repository's other content is searched

_BlobReader = Callable[[str | None, str], bytes]  # takes a blob, or None for no file, and its path


class Transition(NamedTuple):
    """The states of one entry in two commits. A state is None where the commit lacks the entry."""

    before: EntryState | None
    after: EntryState | None


class History:
    """The history of the files under one target's path."""

    def __init__(self, working_copy: WorkingCopy, target: Target, entries: Sequence[Entry]) -> None:
        self._working_copy = working_copy
        self._git = working_copy.git
        self._target = target
        self._entries = entries

    @cached_property
    def is_tracked(self) -> bool:
        """Return whether HEAD has a file or a submodule under the target's path."""
        return any(file.is_regular or file.mode == SUBMODULE_MODE for file in self._committed_files)

    def discard_committed_states(self, states: set[EntryState]) -> None:
        """Remove from `states` each one that HEAD or one of its ancestors contains.

        The set is changed in place, so that it keeps the partial result if this raises GitError.
        """
        if not (states and self.is_tracked):
            return
        reader = RevisionReader(state.identity for state in states)

        def search_commits(*log_options: str) -> None:
            with closing(self._iterate_earlier_versions(log_options)) as versions:
                for path, data in versions:
                    states.difference_update(entry.state for entry in reader.read_unseen_entries(path, data))
                    if not states:
                        return

        def search_history() -> bool:
            has_large_trees = len(self._committed_files) >= _MIN_LARGE_TREE_SIZE
            if has_large_trees:
                search_commits(f"--max-count={_RECENT_COMMIT_COUNT}")
            if states and (not has_large_trees or self._may_have_blob_with(states)):
                search_commits()
            return not states

        deepen_until_found(self._git, search_history)

    def get_shallow_boundary_time(self) -> datetime | None:
        """Return the commit time of a shallow clone's oldest commit, or None if the clone is complete."""
        if not self._git.is_shallow:
            return None
        timestamps = self._git.read_output("log", "--max-parents=0", "--format=%ct", "HEAD", "--").split()
        return datetime.fromtimestamp(min(map(int, timestamps)), UTC)

    def find_day_old_commit(self) -> str | None:
        """Return the commit at which the branch itself was a day ago, if the branch is that old."""
        if not self.is_tracked:
            return None
        cutoff = int(time.time()) - NEW_ENTRY_MAX_AGE_SECONDS
        commit = ""

        def search_commits() -> bool:
            nonlocal commit
            commit = self._git.read_output(
                "rev-list", "-1", "--first-parent", f"--min-age={cutoff}", "HEAD", "--"
            )
            return bool(commit)

        return commit if deepen_until_found(self._git, search_commits) else None

    def find_earlier_entries(self, commit: str, entries: Sequence[Entry]) -> dict[Identity, Entry]:
        """Return each of `entries` as `commit` has it, by identity. Those that it lacks are omitted."""
        # Each path here is relative to the repository root, as git reports those of changed files.
        changed_files = list(self._git.iterate_changed_files("diff-index", commit, "--"))
        prefix = self._git.read_output("rev-parse", "--show-prefix")
        committed_paths = {prefix + file.path for file in self._git.list_files(commit, *self._paths)}
        unchanged_paths = committed_paths - {file.path for file in changed_files}
        unchanged_names = {
            name for name, real_name in self._real_names.items() if prefix + real_name in unchanged_paths
        }

        reader = RevisionReader(
            entry.identity for entry in entries if entry.source.file not in unchanged_names
        )
        earlier = {entry.identity: entry for entry in entries if entry.source.file in unchanged_names}
        with self._open_blob_reader(self._git) as read_blob:
            for file in changed_files:
                may_have_moved_here = file.is_deleted and is_yaml(file.path)
                if file.path in committed_paths or may_have_moved_here:
                    data = read_blob(file.old_blob, file.path)
                    earlier |= {entry.identity: entry for entry in reader.read_entries(data)}
        return earlier

    def find_changed_identities(self, commit: str, identities: Collection[Identity]) -> set[Identity]:
        """Return those of `identities` whose entries the branch has changed at any time after `commit`.

        All of them are returned if `commit` is not an ancestor of HEAD.
        """
        if not deepen_until_found(self._git, lambda: self._git.is_ancestor(commit)):
            return set(identities)
        later_commits = self._git.read_output(
            "rev-list", "--first-parent", f"{commit}..HEAD", "--", *self._paths
        )
        # The diffs have no path limit, so that an entry whose file was moved here counts as unchanged.
        diffs = ([f"{later}^", later, "--"] for later in later_commits.split())
        net_diff = [commit, "HEAD", "--"]  # first, as it usually finds them all
        changed: set[Identity] = set()
        with closing(self._compare_revisions(chain([net_diff], diffs), identities)) as comparisons:
            for transitions in comparisons:
                changed.update(transitions)
                if len(changed) == len(identities):
                    break
        return changed

    def compare_commits(
        self, old: str, new: str, identities: Collection[Identity]
    ) -> dict[Identity, Transition]:
        """Return the transition of each of `identities` whose entry differs between two commits."""
        (transitions,) = self._compare_revisions([[old, new, "--", *self._paths]], identities)
        return transitions

    def _compare_revisions(
        self, diffs: Iterable[Sequence[str]], identities: Collection[Identity]
    ) -> Generator[dict[Identity, Transition]]:
        """Yield the transitions in each diff. A diff is the arguments of `git diff-tree`."""
        reader = RevisionReader(identities)
        with self._open_blob_reader(self._git) as read_blob:
            for arguments in diffs:
                before: dict[Identity, EntryState] = {}
                after: dict[Identity, EntryState] = {}
                for file in filter(
                    self._may_contain_entries, self._git.iterate_changed_files("diff-tree", "-r", *arguments)
                ):
                    old, new = read_blob(file.old_blob, file.path), read_blob(file.new_blob, file.path)
                    if reader.may_differ(old, new):
                        before |= {entry.identity: entry.state for entry in reader.read_entries(old)}
                        after |= {entry.identity: entry.state for entry in reader.read_entries(new)}
                yield {
                    identity: Transition(before.get(identity), after.get(identity))
                    for identity in before | after
                    if before.get(identity) != after.get(identity)
                }

    def _may_have_blob_with(self, states: set[EntryState]) -> bool:
        """Return False if no blob of the repository, other than HEAD's, contains one of `states`.

        Git's log compares the whole directory for each commit, which is quadratic with one file an entry.
        """
        has_submodules = any(file.mode == SUBMODULE_MODE for file in self._committed_files)
        if has_submodules or self._has_filter or self._git.is_partial:
            return True
        current_blobs = {file.blob for file in self._committed_files}
        remaining_bytes = _BLOB_BYTES_PER_FILE * len(current_blobs)
        reader = RevisionReader(state.identity for state in states)
        with self._git.open_blob_reader() as read_blob, closing(self._git.iterate_blob_sizes()) as sizes:
            for blob, size in sizes:
                if blob not in current_blobs:
                    remaining_bytes -= size
                    if remaining_bytes < 0:  # the repository is mostly other files, which the log skips
                        return True
                    if any(entry.state in states for entry in reader.read_entries(read_blob(blob))):
                        return True
        return False

    def _iterate_earlier_versions(self, log_options: Sequence[str]) -> Generator[tuple[str, bytes]]:
        """Yield the path and bytes of every version that is not in the working tree, submodules' last."""
        yield from self._iterate_repository_versions(self._git, self._paths, log_options)
        for file in self._committed_files:
            if (
                file.mode == SUBMODULE_MODE
                and ((directory := self._git.directory / file.path) / ".git").exists()
            ):
                yield from self._iterate_repository_versions(
                    Git(directory, self._git.env), ["."], log_options
                )

    def _iterate_repository_versions(
        self, git: Git, paths: Sequence[str], log_options: Sequence[str]
    ) -> Generator[tuple[str, bytes]]:
        """Yield the old side of each change under `paths`, newest first.

        With `--full-diff`, that includes the location from which a file was moved here.
        """
        uncommitted = git.iterate_changed_files("diff-index", "HEAD", "--")
        committed = git.iterate_changed_files(
            "log", "--format=", "-m", "--full-history", "--full-diff", *log_options, "HEAD", "--", *paths
        )
        seen_blobs: set[str] = set()
        with self._open_blob_reader(git) as read_blob, closing(uncommitted), closing(committed):
            for file in chain(uncommitted, committed):
                if file.old_blob and file.old_blob not in seen_blobs and self._may_contain_entries(file):
                    seen_blobs.add(file.old_blob)
                    yield file.path, read_blob(file.old_blob, file.path)

    @contextmanager
    def _open_blob_reader(self, git: Git) -> Iterator[_BlobReader]:
        with git.open_blob_reader() as read_raw_blob:

            def read_blob(blob: str | None, path: str) -> bytes:
                if blob is None:
                    return b""
                data = read_raw_blob(blob)
                # A version that was committed before the filter was set up is stored as it is.
                is_filtered = b"feedback" not in data and self._has_filter
                return git.read_filtered_blob(blob, path=path) if is_filtered else data

            yield read_blob

    def _may_contain_entries(self, file: ChangedFile) -> bool:
        """Return True for YAML, and for a target's single file, which may have any suffix."""
        return is_yaml(file.path) or file.path.endswith(self._target.path)

    @cached_property
    def _has_filter(self) -> bool:
        """Return whether git stores the files through a filter, such as git-crypt's."""
        sample = [file.path for file in self._committed_files[:_FILTER_SAMPLE_SIZE]]
        rows = self._git.read_rows("check-attr", "filter", "--", *sample) if sample else []
        return any(value not in ("unspecified", "unset") for value in rows[2::3])  # path, "filter", value

    @cached_property
    def _committed_files(self) -> list[TreeFile]:
        has_commits = self._working_copy.is_repository and self._git.resolve_commit("HEAD") is not None
        return self._git.list_files("HEAD", *self._paths) if has_commits else []

    @cached_property
    def _real_names(self) -> dict[str, str]:
        return self._working_copy.resolve_names({entry.source.file for entry in self._entries})

    @cached_property
    def _paths(self) -> list[str]:
        """Return the target's path, and the files outside it that its symbolic links point to."""
        base_path = self._working_copy.resolve_name(self._target.path)
        linked = (name for name in self._real_names.values() if not is_within(name, base_path))
        return [base_path, *sorted(linked)]
