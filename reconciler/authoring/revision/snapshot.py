"""The feedback files as a revision reads them: parsed once, and not held to any target's rules."""

import os
from collections.abc import Collection, Iterable
from dataclasses import dataclass

from reconciler.model.config import PROJECT_FILE, Target
from reconciler.model.entries import Entry
from reconciler.model.errors import FbrError, InvalidFiles, Problem
from reconciler.workspace.config.loader import load_config
from reconciler.workspace.feedback.reader import FeedbackFile, read_feedback
from reconciler.workspace.feedback.repository import FeedbackFiles
from reconciler.workspace.index.entries import TargetIndex
from reconciler.workspace.paths import read_file


@dataclass(frozen=True)
class TargetEntries:
    """Entries of one target. Of those with one identity, the last supersedes the others."""

    target: Target
    archived: list[Entry]
    live: list[Entry]

    @property
    def existing(self) -> list[Entry]:
        return [*self.archived, *self.live]


class FileSnapshot:
    """Caches each file that it reads. The caller holds the file lock."""

    def __init__(self, files: FeedbackFiles) -> None:
        self.files = files
        self.config = files.config
        self.parsed_files: dict[str, tuple[bytes, FeedbackFile]] = {}
        self._names_by_real_path: dict[str, str] = {}

    def check_config_is_current(self) -> None:
        """Raise FbrError if fbr.yaml changed while this process waited for the lock."""
        if load_config(self.config.root) != self.config:
            raise FbrError(f"{PROJECT_FILE} was modified concurrently: run the command again")

    def load_file(self, name: str) -> tuple[bytes, FeedbackFile]:
        """Return the bytes and the content of `name`. Raise InvalidFiles if it fails the schema."""
        if name not in self.parsed_files:
            data = read_file(self.config.root, name)
            parsed = read_feedback(name, data)
            if parsed.problems:
                raise InvalidFiles(parsed.problems)
            self.parsed_files[name] = data, parsed
        return self.parsed_files[name]

    def read_targets(
        self, targets: Iterable[Target], *, parent_ids: Collection[str] = ()
    ) -> list[TargetEntries]:
        """Return the entries of `targets`. With `parent_ids`, files without an entry on those may be omitted.

        A file that links give several names is read under the first.
        """
        problems: list[Problem] = []

        def read_entries(names: Iterable[str]) -> list[Entry]:
            entries: list[Entry] = []
            for name in names:
                real_path = os.path.realpath(os.path.join(self.config.root, name))
                try:
                    entries += self.load_file(self._names_by_real_path.setdefault(real_path, name))[1].entries
                except InvalidFiles as error:
                    problems.extend(error.problems)
            return entries

        results = []
        for target in targets:
            if parent_ids:
                archived, live = TargetIndex(self.files, target).select_file_names(parent_ids)
            else:
                archived, live = self.files.list_archived_files(target), self.files.list_live_files(target)
            results.append(TargetEntries(target, archived=read_entries(archived), live=read_entries(live)))
        if problems:
            raise InvalidFiles(problems)
        return results
