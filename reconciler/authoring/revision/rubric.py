"""Adds a category to the rubric, and validates new names."""

import os

from reconciler.authoring.revision.snapshot import FileSnapshot
from reconciler.model.config import Config
from reconciler.model.control_characters import UNSAFE_CHARACTERS
from reconciler.model.errors import UsageError
from reconciler.workspace.config.editor import ConfigEditor
from reconciler.workspace.feedback.repository import FeedbackFiles
from reconciler.workspace.git.working_copy import WorkingCopy
from reconciler.workspace.state import locks
from reconciler.workspace.transaction import commit_file_changes
from reconciler.workspace.yaml.scalars import SURROGATE

_MAX_NAME_LENGTH = 250


def add_rubric_category(config: Config, name: str, description: str | None = None) -> Config:
    """Add the category `name` to fbr.yaml unless it is there, and return the new configuration.

    A rubric without `categories` allows any, so the new list also gets those that entries use.
    """
    name, description = parse_new_name(name), (description or "").strip() or None
    with locks.lock_feedback_files(config.root):
        editor = ConfigEditor(config.root)
        categories = editor.config.rubric.categories
        if categories is None:
            editor.create_categories(
                dict.fromkeys(_list_used_categories(editor.config)) | {name: description}
            )
        elif name not in categories:
            editor.set_category(name, description)
        commit_file_changes(config.root, editor.build_file_changes())
    return editor.config


def parse_new_name(text: str) -> str:
    """Return `text` without outer whitespace. Raise UsageError if it is not a valid name in the rubric."""
    name = text.strip()
    if not 0 < len(name) <= _MAX_NAME_LENGTH or UNSAFE_CHARACTERS.search(name) or SURROGATE.search(name):
        raise UsageError(f"a name must have 1 to {_MAX_NAME_LENGTH} characters, and no control character")
    return name


def _list_used_categories(config: Config) -> list[str]:
    snapshot = FileSnapshot(FeedbackFiles(WorkingCopy(config, os.environ), rules={}))
    groups = snapshot.read_targets(config.targets)
    return sorted({*entry.content.categories for group in groups for entry in group.existing})
