"""Finds the problems that changes would add. Those that the files have already do not block a repair."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace

from reconciler.authoring.revision.snapshot import TargetEntries
from reconciler.model.addresses import Identity
from reconciler.model.entries import Entry, SourceLocation
from reconciler.model.errors import InvalidFiles, Problem
from reconciler.model.rubric import Rubric
from reconciler.workspace.feedback.relations import find_relation_errors
from reconciler.workspace.feedback.repository import FeedbackFiles
from reconciler.workspace.feedback.rules import EntryRules
from reconciler.workspace.schema import ValidationError

# The replacement of each changed entry by its location, or None to remove it.
type Replacements = Mapping[SourceLocation, Entry | None]


def check_replacements(
    files: FeedbackFiles,
    all_entries: Iterable[TargetEntries],
    replacements: Replacements,
    *,
    new_rubric: Rubric | None = None,
) -> None:
    """Raise InvalidFiles with the added problems. `new_rubric` is set if the rubric changes too."""
    problems: list[Problem] = []
    for entries in all_entries:
        old_rules = files.get_rules(entries.target)
        new_rules = replace(old_rules, rubric=new_rubric) if new_rubric else old_rules
        problems += _find_added_problems(entries, replacements, old_rules, new_rules)
    if problems:
        raise InvalidFiles(problems)


def _find_added_problems(
    entries: TargetEntries, replacements: Replacements, old_rules: EntryRules, new_rules: EntryRules
) -> Iterator[Problem]:
    for group, rules_before, rules_after in (
        (entries.live, old_rules, new_rules),
        (entries.archived, old_rules.archive_rules, new_rules.archive_rules),
    ):
        for old in group:
            if new := replacements.get(old.source):
                yield from _find_added_entry_problems(old, new, rules_before, rules_after)

    all_entries = entries.existing
    parent_ids = {entry.address.parent_id for entry in all_entries if entry.source in replacements}
    old_entries = [entry for entry in all_entries if entry.address.parent_id in parent_ids]
    pairs = [(old, new) for old in old_entries if (new := replacements.get(old.source, old))]
    yield from _find_collisions(pairs)

    old_errors = {
        (entry.source, error.path, error.missing_field)
        for entry, error in _find_relation_errors(old_entries, old_rules.rubric)
    }
    for entry, error in _find_relation_errors((new for _, new in pairs), new_rules.rubric):
        if (entry.source, error.path, error.missing_field) not in old_errors:
            yield _create_problem(entry, error.message)


def _find_added_entry_problems(
    old: Entry, new: Entry, old_rules: EntryRules, new_rules: EntryRules
) -> Iterator[Problem]:
    if errors := new_rules.validate_new_entry(new, related=None):
        old_keys = {_get_error_key(old, error) for error in old_rules.validate_new_entry(old, related=None)}
        for error in errors:
            if _get_error_key(new, error) not in old_keys:
                yield _create_problem(new, error.message)


def _get_error_key(entry: Entry, error: ValidationError) -> tuple[object, ...]:
    """Return a key that is equal for the same error in the same value, even if its message has a new name."""
    value = entry.to_json().get(str(error.path[0])) if len(error.path) == 1 else None
    return tuple(error.path), error.missing_field, repr(value)


def _find_collisions(pairs: Iterable[tuple[Entry, Entry]]) -> Iterator[Problem]:
    """Yield a problem for each (old, new) pair whose identity would equal one that differs from it now."""
    first_pairs: dict[Identity, tuple[Entry, Entry]] = {}
    for old, new in pairs:
        first_old, first_new = first_pairs.setdefault(new.identity, (old, new))
        if old.identity != first_old.identity:
            changed, other = (first_new, new) if old.identity == new.identity else (new, first_new)
            yield _create_problem(changed, f"{new.identity} has another entry at {other.source}: remove one")


def _find_relation_errors(
    entries: Iterable[Entry], rubric: Rubric
) -> Iterator[tuple[Entry, ValidationError]]:
    current_entries = {entry.identity: entry for entry in entries}.values()
    return find_relation_errors(list(map(rubric.annotate_entry, current_entries)), rubric)


def _create_problem(entry: Entry, message: str) -> Problem:
    return Problem(entry.source, f"after this change, {message}")
