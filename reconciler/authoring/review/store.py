"""Keeps the entries of a review session by run, and writes their changes to the feedback files."""

from collections import Counter, defaultdict, deque
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

from reconciler.authoring.entry_writer import EntryWriter, resolve_file_name
from reconciler.authoring.revision.changes import create_layout_error
from reconciler.authoring.revision.rubric import add_rubric_category
from reconciler.model.addresses import Identity
from reconciler.model.config import Config, Target
from reconciler.model.content import Content
from reconciler.model.entries import Entry, SourceLocation
from reconciler.model.errors import InvalidFiles, UsageError
from reconciler.query.runs import TargetRun
from reconciler.workspace.feedback.editor import append_entries
from reconciler.workspace.feedback.reader import format_duplicate_error, read_feedback
from reconciler.workspace.feedback.relations import find_relation_errors
from reconciler.workspace.feedback.repository import FeedbackFiles
from reconciler.workspace.feedback.rewriter import rewrite_and_read_entries
from reconciler.workspace.index.entries import TargetIndex
from reconciler.workspace.paths import is_within
from reconciler.workspace.schema import ValidationError
from reconciler.workspace.state import locks
from reconciler.workspace.transaction import FileChange, commit_file_changes

_MAX_SNAPSHOT_BYTES = 50_000_000  # Older writes are reverted entry by entry, and not byte for byte.

type EntryErrors = Sequence[tuple[Entry, ValidationError]]
# Is called with a run's entries as they will be, and their errors. It must raise if there are errors.
type Validator = Callable[[Sequence[Entry], EntryErrors], None]


class EntryChange(NamedTuple):
    """An entry before and after a change. None means that it does not exist."""

    old: Entry | None
    new: Entry | None

    @property
    def is_effective(self) -> bool:
        return not (self.old and self.new and self.old.comparison_key == self.new.comparison_key)


@dataclass(kw_only=True)
class StoredWrite:
    """The effective `changes` of one write, and all `entries` of its review afterwards."""

    target_run: TargetRun
    changes: Sequence[EntryChange]
    entries: Sequence[Entry]
    file_changes: Sequence[FileChange] = ()  # empty once the snapshots exceed their size limit


class _FileState(NamedTuple):
    """A file's content (None if it does not exist) and its entries."""

    data: bytes | None
    entries: Sequence[Entry]
    base: _FileState | None = None  # the state to which this session appended the last entries


class EntryStore:
    """The live and archived entries of `targets`.

    A write reads only the files of its run, so that its cost is independent of the project's size. The files
    are scanned again only if the target's directory has changed.
    """

    def __init__(
        self,
        files: FeedbackFiles,
        targets: Sequence[Target],
        indexes: Mapping[str, TargetIndex],
        *,
        create_files: Callable[[Config], FeedbackFiles],
    ) -> None:
        self.files = files
        self._create_files = create_files
        self._indexes = dict(indexes)  # by target name
        # By target name and parent ID. Once a parent is looked up, each write updates its entries here.
        self._entries: dict[str, dict[str, list[Entry]]] = defaultdict(dict)
        self._directory_mtimes: dict[str, int | None] = {}
        self._writers: dict[str, EntryWriter] = {}
        # The last two states of each file, so that neither a save nor its undo parses a large file again.
        self._file_states: dict[str, deque[_FileState]] = defaultdict(lambda: deque(maxlen=2))
        self._snapshot_writes: deque[StoredWrite] = deque()
        for target in targets:
            single_file_name = resolve_file_name(files, target, None)
            self._writers[target.name] = EntryWriter(files, target, (), single_file_name)
            self._directory_mtimes[target.name] = self._get_directory_mtime(target)
            if single_file_name:  # It may be large, so it is parsed before the first key press.
                self._read_file(target, single_file_name)
                indexes[target.name].load_file(single_file_name)

    def count_categories(self) -> Counter[str]:
        return sum((index.count_categories() for index in self._indexes.values()), Counter[str]())

    def get_entries(self, target_run: TargetRun) -> list[Entry]:
        target, run = target_run
        return [
            entry
            for parent_id in dict.fromkeys(run.parent_ids)
            for entry in self._get_parent_entries(target, parent_id)
            if run.has_address(entry.address)
        ]

    def add_category(self, name: str, description: str | None) -> None:
        self.files = self._create_files(add_rubric_category(self.files.config, name, description))

    def write_changes(
        self, target_run: TargetRun, changes: Sequence[EntryChange], *, reviewer: str, validate: Validator
    ) -> StoredWrite:
        """Apply `changes`, which list every entry of one review by `reviewer`, all or none."""
        file_name = self._get_new_entry_file(target_run, changes, reviewer=reviewer)
        changes = [
            EntryChange(
                old,
                replace(new, source=SourceLocation(old.source.file if old else file_name)) if new else None,
            )
            for old, new in changes
        ]
        write = StoredWrite(
            target_run=target_run,
            changes=[change for change in changes if change.is_effective],
            entries=[change.new for change in changes if change.new],
        )
        with locks.lock_feedback_files(self.files.config.root):
            write.file_changes = self._build_file_changes(target_run, write.changes, validate)
            self._commit_changes(target_run, write.file_changes)
        self._snapshot_writes.append(write)
        while len(self._snapshot_writes) > 1 and self._count_snapshot_bytes() > _MAX_SNAPSHOT_BYTES:
            self._snapshot_writes.popleft().file_changes = ()
        return write

    def revert_write(self, write: StoredWrite) -> None:
        """Restore the bytes from before `write`. If a file has changed since, restore only the entries."""
        writer = self._writers[write.target_run.target.name]
        with locks.lock_feedback_files(self.files.config.root):
            file_changes = [change.invert_change() for change in write.file_changes]
            if not file_changes or any(writer.read_file(name) != data for name, data, _ in file_changes):
                changes = [EntryChange(new, old) for old, new in write.changes]
                file_changes = self._build_file_changes(write.target_run, changes, _raise_first_error)
            self._commit_changes(write.target_run, file_changes)

    def _get_new_entry_file(
        self, target_run: TargetRun, changes: Sequence[EntryChange], *, reviewer: str
    ) -> str:
        """Return the reviewer's file for the run. An archived review stays together in its archive file."""
        target, run = target_run
        if archived := [old for old, _ in changes if old and _is_archived(old, target)]:
            return archived[0].source.file
        run_entry = Entry(identity=Identity(run.address, reviewer=reviewer), content=Content.from_fields())
        return self._writers[target.name].get_file_name(run_entry)

    def _build_file_changes(
        self, target_run: TargetRun, changes: Sequence[EntryChange], validate: Validator
    ) -> list[FileChange]:
        """Return the file changes for `changes`. Raise UsageError if they conflict with the files."""
        target = target_run.target
        if self._directory_mtimes[target.name] != self._get_directory_mtime(target):
            self._scan_files(target)
        file_names = {entry.source.file for change in changes for entry in change if entry}
        self._refresh_run(
            target_run, file_names | {entry.source.file for entry in self.get_entries(target_run)}
        )
        run_entries = {entry.identity: entry for entry in self.get_entries(target_run)}
        changes = [
            EntryChange(_pop_unchanged(run_entries, old) if old else None, new) for old, new in changes
        ]
        new_entries = [change.new for change in changes if change.new]
        for entry in new_entries:
            if (duplicate := run_entries.setdefault(entry.identity, entry)) is not entry:
                raise UsageError(format_duplicate_error(duplicate, "`key`"))
        related = list(run_entries.values())
        validate(related, self._list_errors(target, new_entries, related))

        changes_by_file: dict[str, list[EntryChange]] = defaultdict(list)
        for change in changes:
            changes_by_file[next(filter(None, change)).source.file].append(change)
        return [self._edit_file(target, name, file_changes) for name, file_changes in changes_by_file.items()]

    def _list_errors(
        self, target: Target, new_entries: Sequence[Entry], related: Sequence[Entry]
    ) -> EntryErrors:
        """Return the errors of `new_entries`, and those that they cause in the `related` entries."""
        archive_rules = self.files.get_rules(target).archive_rules
        errors = [
            (entry, error)
            for entry in new_entries
            for error in (
                archive_rules.validate_new_entry(entry, related=None)
                if _is_archived(entry, target)
                else self.files.validate_entry(entry, entry.source.file, related=None)
            )
        ]
        live = [entry for entry in related if not _is_archived(entry, target)]
        archived = [entry for entry in related if _is_archived(entry, target)]
        rubric = self.files.config.rubric
        return [
            *errors,
            *find_relation_errors(live, rubric),
            *find_relation_errors(archived, rubric, related=live),
        ]

    def _edit_file(self, target: Target, name: str, changes: Sequence[EntryChange]) -> FileChange:
        old_file = file = self._read_file(target, name)
        replacements = {old.identity: new for old, new in changes if old}
        added = [new for old, new in changes if new and not old]
        appended = file.entries[len(file.base.entries) :] if file.base else ()
        if replacements and file.base and replacements.keys() <= {entry.identity for entry in appended}:
            # Repeating the last append is much faster than editing a large file.
            added[:0] = filter(None, (replacements.get(entry.identity, entry) for entry in appended))
            file = file.base
        elif replacements:
            pairs = [(entry, replacements.get(entry.identity, entry)) for entry in file.entries]
            if (rewritten := rewrite_and_read_entries(name, file.data or b"", pairs)) is None:
                raise create_layout_error(name)
            file = _FileState(*rewritten)
        if added:
            data = file.data or self._writers[target.name].create_file_header(name)
            if (result := append_entries(name, data, file.entries, added)) is None:
                raise create_layout_error(name)
            file = _FileState(result[0], [*file.entries, *result[1]], base=file._replace(base=None))
        self._file_states[name].append(file)
        return FileChange(name, old_file.data, file.data)

    def _commit_changes(self, target_run: TargetRun, file_changes: Sequence[FileChange]) -> None:
        target = target_run.target
        was_current = self._directory_mtimes[target.name] == self._get_directory_mtime(target)
        commit_file_changes(self.files.config.root, file_changes)
        if was_current:
            self._directory_mtimes[target.name] = self._get_directory_mtime(target)
        self._refresh_run(target_run, {change.name for change in file_changes})

    def _scan_files(self, target: Target) -> None:
        directory_mtime = self._get_directory_mtime(target)
        index = TargetIndex(self.files, target)  # `add_category` may have changed the rules
        index.scan_files()
        self._indexes[target.name] = index
        self._entries[target.name] = {}
        self._directory_mtimes[target.name] = directory_mtime

    def _get_parent_entries(self, target: Target, parent_id: str) -> list[Entry]:
        entries_by_parent_id = self._entries[target.name]
        if parent_id not in entries_by_parent_id:
            entries_by_parent_id[parent_id] = self._indexes[target.name].list_entries([parent_id])
        return entries_by_parent_id[parent_id]

    def _refresh_run(self, target_run: TargetRun, file_names: set[str]) -> None:
        """Replace the run's indexed entries from `file_names` with those that the files have now."""
        target, run = target_run
        rubric, entries_by_parent_id = self.files.config.rubric, self._entries[target.name]
        file_entries = [
            entry for name in sorted(file_names) for entry in self._read_file(target, name).entries
        ]
        for parent_id in run.parent_ids:
            entries = [
                entry
                for entry in self._get_parent_entries(target, parent_id)
                if entry.source.file not in file_names
            ]
            entries += (
                rubric.annotate_entry(entry) for entry in file_entries if entry.address.parent_id == parent_id
            )
            entries.sort(key=lambda entry: not _is_archived(entry, target))  # A live entry supersedes.
            entries_by_parent_id[parent_id] = list({entry.identity: entry for entry in entries}.values())

    def _read_file(self, target: Target, name: str) -> _FileState:
        data, states = self._writers[target.name].read_file(name), self._file_states[name]
        state = next((state for state in states if state.data == data), None)
        if state is None:
            parsed_file = read_feedback(name, data or b"")
            if parsed_file.problems:
                raise InvalidFiles(parsed_file.problems)
            state = _FileState(data, parsed_file.entries)
        if not states or states[-1] is not state:
            states.append(state)
        return state

    def _get_directory_mtime(self, target: Target) -> int | None:
        directory = self.files.config.root / target.path
        return directory.stat().st_mtime_ns if directory.is_dir() else None

    def _count_snapshot_bytes(self) -> int:
        return sum(
            len(change.new_data or b"") for write in self._snapshot_writes for change in write.file_changes
        )


def _is_archived(entry: Entry, target: Target) -> bool:
    return is_within(entry.source.file, target.archive_directory)


def _pop_unchanged(run_entries: dict[Identity, Entry], entry: Entry) -> Entry:
    """Remove and return the current version of `entry`. Raise UsageError if it differs."""
    current = run_entries.pop(entry.identity, None)
    if current is None or (current.comparison_key, current.source.file) != (
        entry.comparison_key,
        entry.source.file,
    ):
        raise UsageError(
            f"the entry in {entry.source.file} was changed concurrently: start `review` again to see it"
        )
    return current


def _raise_first_error(_: Sequence[Entry], errors: EntryErrors) -> None:
    if errors:
        raise UsageError(errors[0][1].message)
