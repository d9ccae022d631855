"""Groups updates that make an identical edit, so that a plan shows the edit once."""

from collections import defaultdict
from collections.abc import Hashable, Iterator, Sequence
from typing import NamedTuple

from reconciler.plan.changes import Action, Change
from reconciler.render.common.lines import Line, Style
from reconciler.render.plan.diff import render_field_diffs

_MIN_GROUP_SIZE = 5  # identical edits
_MAX_LISTED_ENTRIES = 10
_RENAME_PREFIXES = ("name: ", "reviewer: ", "categories: ")


class SharedEdit(NamedTuple):
    """Updates that all change the same fields in the same way."""

    changes: Sequence[Change]
    edit: Sequence[Line]

    @property
    def listed_changes(self) -> Sequence[Change]:
        """Return the changes whose entries are listed in the output."""
        return self.changes[:_MAX_LISTED_ENTRIES]

    def render_lines(self) -> Iterator[Line]:
        yield Line(f"~ update {len(self.changes):,} entries in the same way", Style.WARNING)
        if reason := self.changes[0].reason:
            yield Line(f"    {reason}", Style.MUTED)
        yield from self.edit
        for change in self.listed_changes:
            yield Line(f"    {change.source} ({change.identity})", Style.MUTED)
        if omitted_count := len(self.changes) - len(self.listed_changes):
            yield Line(f"    … and {omitted_count:,} more, which the JSON plan lists", Style.MUTED)


def group_changes(changes: Sequence[Change], *, only_renames: bool) -> list[Change | SharedEdit]:
    """Return `changes` with each group replaced by a `SharedEdit` at the index of its first change.

    A change that needs approval is never grouped. With `only_renames`, nor is one that changes a verdict.
    """
    updates = [change for change in changes if change.action is Action.UPDATE and not change.needs_approval]
    if only_renames:
        updates = list(filter(_is_rename, updates))
    if len(updates) < _MIN_GROUP_SIZE:
        return list(changes)
    changes_by_edit: dict[tuple[Hashable, tuple[Line, ...]], list[Change]] = defaultdict(list)
    for change in updates:
        changes_by_edit[
            (change.target, change.reason), tuple(render_field_diffs(change, only_changed_categories=True))
        ].append(change)

    edits_by_first_change = {
        members[0]: SharedEdit(members, edit)
        for (_, edit), members in changes_by_edit.items()
        if len(members) >= _MIN_GROUP_SIZE
    }
    merged_changes = {change for group in edits_by_first_change.values() for change in group.changes[1:]}
    return [edits_by_first_change.get(change, change) for change in changes if change not in merged_changes]


def _is_rename(change: Change) -> bool:
    """Return True if `change` modifies nothing but the criterion, the reviewer or the categories."""
    return all(line.text.lstrip("+- ").startswith(_RENAME_PREFIXES) for line in render_field_diffs(change))
