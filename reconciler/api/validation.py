"""Validates a project's files offline."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from reconciler.api.context import ProjectContext
from reconciler.workspace.config.editor_schemas import are_editor_schemas_stale
from reconciler.workspace.index.entries import TargetIndex, scan_targets
from reconciler.workspace.queues.reader import list_foreign_files, read_queues


class ValidationResult(NamedTuple):
    """The size of a valid project. `file_count` counts only files that have entries."""

    entry_count: int
    file_count: int
    notices: Sequence[str]

    def to_json(self) -> dict[str, Any]:
        return {"entries": self.entry_count, "files": self.file_count, "notices": list(self.notices)}


def validate_files(context: ProjectContext) -> ValidationResult:
    indexes = [TargetIndex(context.files, target) for target in context.targets]
    notices = sorted({*listing.notices for listing in scan_targets(indexes, may_be_empty=False)})
    entry_counts = {**index.count_live_entries() for index in indexes}  # by file, which targets may share
    read_queues(context.config)
    notices += [
        f"not read as a queue, because it has no `queue_format`: {file}"
        for file in list_foreign_files(context.config)
    ]
    if are_editor_schemas_stale(context.config.root, context.config.rubric):
        notices.append("the schemas for editors are out of date: run `fbr init --schemas`")
    return ValidationResult(
        entry_count=sum(entry_counts.values()), file_count=len(entry_counts), notices=notices
    )
