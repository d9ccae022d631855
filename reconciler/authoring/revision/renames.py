"""Renames a category, a criterion or a reviewer in entries, archives, fbr.yaml, queues and editor schemas."""

import re
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

from reconciler.authoring.revision.changes import create_layout_error, save_overwritten_entries
from reconciler.authoring.revision.results import RenameResult
from reconciler.authoring.revision.rubric import parse_new_name
from reconciler.authoring.revision.snapshot import FileSnapshot
from reconciler.authoring.revision.validation import check_replacements
from reconciler.model.config import Config
from reconciler.model.entries import Entry, SourceLocation
from reconciler.model.errors import InvalidFiles, Problem, UsageError
from reconciler.model.queues import Queue
from reconciler.model.rubric import Rubric
from reconciler.workspace.config.editor import ConfigEditor
from reconciler.workspace.feedback.reader import read_feedback
from reconciler.workspace.feedback.repository import FeedbackFiles
from reconciler.workspace.feedback.rewriter import rewrite_entries
from reconciler.workspace.paths import read_file
from reconciler.workspace.queues.reader import parse_queue, read_queues
from reconciler.workspace.schema import format_suggestion
from reconciler.workspace.state import locks
from reconciler.workspace.transaction import FileChange, commit_file_changes
from reconciler.workspace.yaml.renaming import ANY_ITEM, PathPattern, rename_scalars
from reconciler.workspace.yaml.text import FileText


class _Kind(NamedTuple):
    """What is renamed, and where its names are written."""

    name: str
    entry_field: str
    queue_option: str  # in a queue's `selection`


_CATEGORY = _Kind("category", entry_field="categories", queue_option="category")
_CRITERION = _Kind("criterion", entry_field="name", queue_option="feedback")
_REVIEWER = _Kind("reviewer", entry_field="reviewer", queue_option="reviewer")


def rename_category(files: FeedbackFiles, old: str, new: str) -> RenameResult:
    return _Rename(_CATEGORY, old, new).apply_to_project(files)


def rename_criterion(files: FeedbackFiles, old: str, new: str) -> RenameResult:
    return _Rename(_CRITERION, old.strip(), new).apply_to_project(files)


def rename_reviewer(files: FeedbackFiles, old: str, new: str) -> RenameResult:
    return _Rename(_REVIEWER, old.strip(), new).apply_to_project(files)


class _Rename:
    """One rename. Each name is replaced where it is written, so `defaults` and anchors stay in use."""

    def __init__(self, kind: _Kind, old: str, new: str) -> None:
        self._kind = kind
        self._old = old
        self._new = parse_new_name(new)
        if self._new == old:
            raise UsageError(f"the old and the new name are both `{old}`")

    def apply_to_project(self, files: FeedbackFiles) -> RenameResult:
        config = files.config
        with locks.lock_feedback_files(config.root):
            snapshot = FileSnapshot(files)
            snapshot.check_config_is_current()
            all_entries, queues = snapshot.read_targets(config.targets), read_queues(config)
            entries = {entry.source: entry for group in all_entries for entry in group.existing}
            known_names = self._list_known_names(config.rubric, entries.values(), queues)
            if self._old not in known_names:
                hint = format_suggestion(self._old, known_names)
                raise UsageError(f"this project has no {self._kind.name} `{self._old}`{hint}")
            old_entries = [entry for entry in entries.values() if self._old in self._get_names(entry)]
            replacements = {entry.source: self._rename_in_entry(entry) for entry in old_entries}

            config_editor = self._edit_config(config)
            new_rubric = config_editor.config.rubric
            check_replacements(files, all_entries, replacements, new_rubric=new_rubric)
            if self._kind is _CRITERION:
                self._check_sentiments(old_entries, config.rubric, new_rubric)
            changes = [
                *config_editor.build_file_changes(),
                *self._rename_in_feedback_files(snapshot, replacements),
                *(self._rename_in_queue(config, queue) for queue in queues),
            ]
            is_merge = self._new in known_names  # which a second rename cannot undo
            backups = save_overwritten_entries(config.root, "rename", old_entries if is_merge else [])
            commit_file_changes(config.root, changes)
        return RenameResult(
            kind=self._kind.name,
            old=self._old,
            new=self._new,
            merged=is_merge,
            entry_count=len(old_entries),
            files=sorted(change.name for change in changes if change.old_data != change.new_data),
            backups=backups,
        )

    def _list_known_names(
        self, rubric: Rubric, entries: Iterable[Entry], queues: Sequence[Queue]
    ) -> set[str]:
        declared_names = {
            _CATEGORY: rubric.categories,
            _CRITERION: rubric.criteria,
            _REVIEWER: [*queue.reviewers for queue in queues],
        }
        return {*self._get_names(entry) for entry in entries}.union(declared_names[self._kind] or ())

    def _get_names(self, entry: Entry) -> Collection[str]:
        if self._kind is _CATEGORY:
            return entry.content.categories
        name = getattr(entry.identity, self._kind.entry_field)
        return [name] if name else []

    def _rename_in_entry(self, entry: Entry) -> Entry:
        if self._kind is _CATEGORY:
            categories = tuple(sorted({*entry.content.categories, self._new} - {self._old}))
            return replace(entry, content=replace(entry.content, categories=categories))
        if self._kind is _CRITERION:
            return replace(entry, identity=replace(entry.identity, name=self._new))
        return replace(entry, identity=replace(entry.identity, reviewer=self._new))

    def _edit_config(self, config: Config) -> ConfigEditor:
        editor = ConfigEditor(config.root)
        if self._kind is _CATEGORY:
            editor.rename_category(self._old, self._new)
        elif self._kind is _CRITERION:
            editor.rename_criterion(self._old, self._new)
            editor.record_rename("criteria", self._old, self._new)
        else:
            editor.record_rename("reviewers", self._old, self._new)
        return editor

    def _check_sentiments(self, entries: Iterable[Entry], old_rubric: Rubric, new_rubric: Rubric) -> None:
        """Raise InvalidFiles if a merge into a criterion with another pass rule would change a verdict."""
        problems = []
        for entry in entries:
            before = old_rubric.annotate_entry(entry).sentiment
            after = new_rubric.annotate_entry(self._rename_in_entry(entry)).sentiment
            if before and after != before:
                message = (
                    f"{entry.content.verdict_text} is {before} for `{self._old}`, but not for `{self._new}`: "
                    "give both criteria the same pass rule, or edit the value"
                )
                problems.append(Problem(entry.source, message))
        if problems:
            raise InvalidFiles(problems)

    def _rename_in_feedback_files(
        self, snapshot: FileSnapshot, replacements: Mapping[SourceLocation, Entry]
    ) -> Iterator[FileChange]:
        changed_names = {source.file for source in replacements}
        field = self._kind.entry_field
        paths = [("defaults", field), ("feedback", ANY_ITEM, field)]
        for name, (old_data, file) in snapshot.parsed_files.items():
            # `defaults` may have the name even if no entry inherits it.
            if name not in changed_names and self._old not in FileText(old_data).text:
                continue
            data = self._rename_at_paths(name, old_data, paths, old=self._old, new=self._new)
            parsed = read_feedback(name, data)
            if parsed.problems or len(parsed.entries) != len(file.entries):
                raise create_layout_error(name)
            expected_entries = [replacements.get(entry.source, entry) for entry in file.entries]
            pairs = [
                (actual, actual if actual.comparison_key == expected.comparison_key else expected)
                for actual, expected in zip(parsed.entries, expected_entries, strict=True)
            ]
            # An expectation's default name is written nowhere, so it must be added.
            new_data = (
                rewrite_entries(name, data, pairs) if any(old is not new for old, new in pairs) else data
            )
            if new_data is None:
                raise create_layout_error(name)
            yield FileChange(name, old_data, new_data)

    def _rename_in_queue(self, config: Config, queue: Queue) -> FileChange:
        data = old_data = read_file(config.root, queue.file)
        paths: list[PathPattern] = [("selection", self._kind.queue_option)]
        new_texts = {self._old: self._new}
        if self._kind is _REVIEWER:
            paths.append(("runs", ANY_ITEM, "reviewers"))
        elif self._kind is _CRITERION:  # in conditions such as `score<0.5`
            conditions = queue.selection.get(self._kind.queue_option) or ()
            for condition in [conditions] if isinstance(conditions, str) else conditions:
                if match := re.fullmatch(rf"\s*{re.escape(self._old)}(\s*(?:!=|[=<>]).*)", str(condition)):
                    new_texts[condition] = self._new + match[1]
        for old_text, new_text in new_texts.items():
            data = self._rename_at_paths(queue.file, data, paths, old=old_text, new=new_text)
        if data != old_data:
            renamed_queue = parse_queue(config, queue.name, data)
            if self._kind is _REVIEWER and self._old in renamed_queue.reviewers:
                raise create_layout_error(queue.file)
        return FileChange(queue.file, old_data, data)

    def _rename_at_paths(
        self, name: str, data: bytes, paths: Sequence[PathPattern], *, old: str, new: str
    ) -> bytes:
        """Rename the value at each of `paths`, or its items if it is a list."""
        patterns = {*(path, (*path, ANY_ITEM)) for path in paths}

        def is_renamed_scalar(path: PathPattern, text: str) -> bool:
            return path in patterns and (text == old or self._kind is not _CATEGORY)  # others are trimmed

        return rename_scalars(name, data, old=old, new=new, matches=is_renamed_scalar)
