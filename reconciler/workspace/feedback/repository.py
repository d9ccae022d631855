"""Reads all the feedback files under the paths of a project's targets."""

import hashlib
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import filterfalse
from pathlib import Path
from typing import Any

from reconciler.model.addresses import Identity
from reconciler.model.config import Config, Target
from reconciler.model.entries import Entry
from reconciler.model.errors import InvalidFiles, Problem
from reconciler.runtime.threads import map_concurrently
from reconciler.workspace.config.scaffold import STARTER_NOTE
from reconciler.workspace.feedback.reader import FeedbackFile, format_duplicate_error, read_feedback
from reconciler.workspace.feedback.relations import find_relation_errors
from reconciler.workspace.feedback.rules import EntryRules
from reconciler.workspace.git.working_copy import WorkingCopy, format_name_list
from reconciler.workspace.paths import (
    PathCallback,
    is_inside_project,
    is_within,
    is_yaml,
    read_file,
    walk_feedback_files,
)
from reconciler.workspace.schema import ValidationError

# Marks an archive that is under a target's path and is not configured in fbr.yaml.
ARCHIVE_MARKER_FILE = ".fbr-archive"


@dataclass(frozen=True, kw_only=True)
class FileListing:
    """The files under one target's path."""

    names: Sequence[str] = ()  # the files to read
    ignored: Sequence[str] = ()  # the files that are not read because git ignores them
    sheets: Sequence[str] = ()  # spreadsheets under the path, which a user may expect to be read
    problems: Sequence[Problem] = ()

    @property
    def notices(self) -> list[str]:
        names_by_reason = {
            "not read, because git ignores it": self.ignored,
            "not read, because a sheet becomes entries only by `fbr add --from FILE`": self.sheets,
        }
        return [f"{reason}: {format_name_list(names)}" for reason, names in names_by_reason.items() if names]


@dataclass(frozen=True, kw_only=True)
class TargetFiles:
    """The parsed content of the files under one target's path."""

    entries: Sequence[Entry] = ()
    has_list: bool = False  # True if some file has a `feedback:` list, even an empty one
    notices: Sequence[str] = ()
    digest: str = ""  # of the names and the bytes of the files that were read

    @cached_property
    def planned_entries(self) -> list[Entry]:
        """Return the entries that get a record: all but the drafts."""
        return [entry for entry in self.entries if not entry.draft]


class FeedbackFiles:
    """A project's feedback files. `rules` maps each back end to its validation rules."""

    def __init__(self, working_copy: WorkingCopy, rules: Mapping[str, EntryRules]) -> None:
        self.working_copy = working_copy
        self.config = working_copy.config
        self._rules = rules

    def get_rules(self, target: Target) -> EntryRules:
        return self._rules[target.backend]

    def read_targets(
        self, targets: Sequence[Target], *, may_be_empty: bool = False, may_be_partial: bool = False
    ) -> dict[str, TargetFiles]:
        """Return each target's files by its name, or raise the problems of all of them.

        A checkout that hides some of the files is refused. Only a plan, which reports that itself, passes
        `may_be_partial`.
        """
        if not may_be_partial:
            self.working_copy.check_is_complete(target.path for target in targets)
        cache: dict[tuple[str, str], TargetFiles] = {}
        problems: list[Problem] = []
        for target in targets:
            if (target.path, target.backend) not in cache:
                try:
                    cache[target.path, target.backend] = self._read_target(target, may_be_empty=may_be_empty)
                except InvalidFiles as error:
                    problems += error.problems
        if problems:
            raise InvalidFiles(problems)
        return {target.name: cache[target.path, target.backend] for target in targets}

    def has_digest(self, target: Target, digest: str) -> bool:
        """Return whether `read_targets` would return this `digest` for `target` now, without parsing."""
        try:
            listing = self.list_target_files(target)
            contents = ((name, read_file(self.config.root, name)) for name in listing.names)
            return not listing.problems and compute_files_digest(contents) == digest
        except InvalidFiles:  # a file is gone or unreadable
            return False

    def read_with_archived(self, targets: Sequence[Target]) -> dict[str, list[Entry]]:
        """Return the entries by target name, followed by the archived ones that none supersedes."""
        entries = {}
        for name, files in self.read_targets(targets, may_be_empty=True).items():
            target = next(target for target in targets if target.name == name)
            entries[name] = [*files.entries, *self.read_archived(target, live=files.entries)]
        return entries

    def read_archived(self, target: Target, *, live: Sequence[Entry]) -> list[Entry]:
        """Return the archived entries of `target` that no entry in `live` supersedes."""
        rules = self.get_rules(target).archive_rules
        files = (self._parse_file(name, rules)[1] for name in self.list_archived_files(target))
        return self.merge_archived_files(files, live=live)

    def merge_live_files(self, files: Iterable[FeedbackFile], listing: FileListing) -> list[Entry]:
        """Return the entries of `files`. Raise InvalidFiles with all problems, also those across files."""
        problems = list(listing.problems)
        entries: dict[Identity, Entry] = {}
        for file in files:
            problems += file.problems
            for entry in file.entries:
                first = entries.setdefault(entry.identity, entry)
                if first is not entry:
                    problems.append(Problem(entry.source, format_duplicate_error(first, "`key`")))
        distinct_entries = list(entries.values())
        if problems := problems + self._find_relation_problems(distinct_entries, related=()):
            raise InvalidFiles(problems)
        return distinct_entries

    def merge_archived_files(self, files: Iterable[FeedbackFile], *, live: Sequence[Entry]) -> list[Entry]:
        """Return the entries of `files` that none supersedes. Raise InvalidFiles with all problems."""
        files = list(files)
        entries = list_unsuperseded((*file.entries for file in files), live=live)
        problems = [*file.problems for file in files]
        if problems := problems or self._find_relation_problems(entries, related=live):
            raise InvalidFiles(problems)
        return entries

    def validate_entry(
        self, entry: Entry, file: str, *, related: Sequence[Entry] | None = ()
    ) -> list[ValidationError]:
        """Return the errors of the first target that reads `file` and rejects `entry`.

        `related` are the other entries of its trace or session, as they will be once it is written. If it
        is None, the rules that involve other entries are not checked.
        """
        for target in self.config.targets:
            if is_within(file, target.path) and (
                errors := self._rules[target.backend].validate_new_entry(entry, related=related)
            ):
                if len(self.config.targets) > 1:
                    errors[0] = errors[0]._replace(message=f"target `{target.name}`: {errors[0].message}")
                return errors
        return []

    def get_rejection_reason(
        self, entry: Entry, file: str, *, related: Sequence[Entry] | None = ()
    ) -> str | None:
        """Return the errors of `validate_entry` as one message, or None."""
        errors = self.validate_entry(entry, file, related=related)
        return "; ".join(error.message for error in errors) or None

    def _find_relation_problems(self, entries: Sequence[Entry], *, related: Sequence[Entry]) -> list[Problem]:
        errors = find_relation_errors(entries, self.config.rubric, related=related)
        return [Problem(entry.source, error.message) for entry, error in errors]

    def _parse_file(self, name: str, rules: EntryRules) -> tuple[bytes, FeedbackFile]:
        try:
            data = read_file(self.config.root, name)
        except InvalidFiles as error:
            return b"", FeedbackFile([], error.problems)
        return data, read_feedback(name, data, rules)

    def _read_target(self, target: Target, *, may_be_empty: bool) -> TargetFiles:
        if not (may_be_empty or self._check_path_exists(target)):
            raise InvalidFiles([_create_path_problem(target, "does not exist")])
        listing = self.list_target_files(target)
        file_digests = []
        has_list = has_starter = False

        def iterate_files() -> Iterator[FeedbackFile]:
            nonlocal has_list, has_starter
            for name in listing.names:
                data, file = self._parse_file(name, self.get_rules(target))
                file_digests.append(_compute_file_digest(name, data))
                has_list |= file.has_list
                has_starter |= not file.has_list and STARTER_NOTE.encode() in data
                yield file

        entries = self.merge_live_files(iterate_files(), listing)
        files = TargetFiles(
            entries=entries, has_list=has_list, notices=listing.notices, digest=_combine_digests(file_digests)
        )
        if not (has_list or has_starter or may_be_empty):
            raise InvalidFiles([create_missing_list_problem(target, files)])
        return files

    def list_live_files(self, target: Target, *, on_link: PathCallback | None = None) -> list[str]:
        """Return the names of the files that `read_targets` parses for `target`."""
        listing = self.list_target_files(target, must_be_complete=True, on_link=on_link)
        if listing.problems:
            raise InvalidFiles(listing.problems)
        return list(listing.names)

    def list_archived_files(
        self, target: Target, *, on_link: PathCallback | None = None, on_directory: PathCallback | None = None
    ) -> list[str]:
        root = self.config.root
        is_read_as_live = target.archive_directory not in get_excluded_archives(self.config) and any(
            is_within(target.archive_directory, other.path) for other in self.config.targets
        )
        self.working_copy.check_is_complete([target.archive_directory])
        if is_read_as_live or not (root / target.archive_directory).exists():
            return []
        if not is_inside_project(root, root / target.archive_directory):
            reason = (
                f"target `{target.name}`: its archive `{target.archive_directory}` points out of the project"
            )
            raise InvalidFiles([Problem(target.source, reason)])
        problems: list[Problem] = []
        names = list(
            walk_feedback_files(
                root, target.archive_directory, problems, on_link=on_link, on_directory=on_directory
            )
        )
        if problems:
            raise InvalidFiles(problems)
        return names

    def _check_path_exists(self, target: Target) -> bool:
        """Return True if the path of `target` exists. Raise InvalidFiles if it is outside the project."""
        root = self.config.root
        if Path(target.path).anchor or not is_inside_project(root, root / target.path):
            raise InvalidFiles(
                [_create_path_problem(target, "must be relative and must not point out of the project")]
            )
        return (root / target.path).exists()

    def list_target_files(
        self,
        target: Target,
        *,
        must_be_complete: bool = False,
        on_link: PathCallback | None = None,
        on_directory: PathCallback | None = None,
    ) -> FileListing:
        """List the live files of `target`. With `must_be_complete`, refuse a checkout that hides some."""
        exists = self._check_path_exists(target)
        problems: list[Problem] = []
        walk = walk_feedback_files(
            self.config.root,
            target.path,
            problems,
            skip=get_excluded_archives(self.config),
            include_sheets=True,
            on_link=on_link,
            on_directory=on_directory,
        )
        # In a large directory, git takes as long as the walk.
        tasks: list[Callable[[], Any]] = [
            lambda: self.working_copy.check_is_complete([target.path] if must_be_complete else []),
            lambda: self.working_copy.list_ignored_files(target.path) if exists else set(),
            lambda: list(walk) if exists else [],
        ]
        _, ignored_real_names, names = map_concurrently(lambda task: task(), tasks, len(tasks))
        sheets = [name for name in filterfalse(is_yaml, names) if name != target.path]
        ignored: list[str] = []
        if ignored_real_names:
            real_names = self.working_copy.resolve_names(names)
            ignored = sorted(name for name in names if real_names[name] in ignored_real_names)
        if omitted := {*ignored, *sheets}:
            names = [name for name in names if name not in omitted]
        return FileListing(names=names, ignored=ignored, sheets=sheets, problems=problems)


def list_unsuperseded(archived: Iterable[Entry], *, live: Sequence[Entry]) -> list[Entry]:
    """Return the last of `archived` with each identity that no entry in `live` has."""
    last_entries = {entry.identity: entry for entry in archived}
    superseded = {entry.identity for entry in live} if last_entries else set()
    return [entry for identity, entry in last_entries.items() if identity not in superseded]


def compute_files_digest(contents: Iterable[tuple[str, bytes]]) -> str:
    """Return `TargetFiles.digest` for the names and bytes in `contents`."""
    return _combine_digests(_compute_file_digest(name, data) for name, data in contents)


def _compute_file_digest(name: str, data: bytes) -> bytes:
    return hashlib.sha256(f"{name!a}{hashlib.sha256(data).hexdigest()}".encode()).digest()


def _combine_digests(file_digests: Iterable[bytes]) -> str:
    return hashlib.sha256(b"".join(file_digests)).hexdigest()


def list_distinct_entries(files: Iterable[TargetFiles]) -> list[Entry]:
    """Return the entries of `files`, deduplicated by source location."""
    return list({entry.source: entry for target_files in files for entry in target_files.entries}.values())


def get_excluded_archives(config: Config) -> set[str]:
    """Return the archive directories to skip when a target's path is read.

    A directory that has the default name but no marker file is read as feedback.
    """
    return {
        target.archive_directory
        for target in config.targets
        if target.configured_archive
        or (config.root / target.archive_directory / ARCHIVE_MARKER_FILE).exists()
    }


def create_missing_list_problem(target: Target, files: TargetFiles) -> Problem:
    """Return the problem that prevents an empty or mistyped path from deleting every record."""
    details = f" ({'; '.join(files.notices)})" if files.notices else ""
    hint = "to delete every record, write `feedback: []`"
    return _create_path_problem(target, f"has no .yaml file with a `feedback:` list{details}; {hint}")


def _create_path_problem(target: Target, reason: str) -> Problem:
    return Problem(target.source, f"target `{target.name}`: its path `{target.path}` {reason}")
