"""Applies the changes of a review to the entries that store it, and keeps all their other fields."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from reconciler.authoring.review.merging import Review, sort_by_precedence
from reconciler.authoring.verdicts import Fields
from reconciler.model.addresses import ADDRESS_FIELDS, DEFAULT_EXPECTATION_NAME
from reconciler.model.content import Value, are_values_equal
from reconciler.model.entries import Entry
from reconciler.model.rubric import Rubric
from reconciler.workspace.feedback.relations import SHARED_FIELDS

_VERDICT_FIELDS = ("sentiment", "value", "expected")


@dataclass(frozen=True)
class EntryRevision:
    """The new `fields` of `entry`, which is None if the entry is new."""

    entry: Entry | None
    fields: Fields


def revise_entries(
    entries: Sequence[Entry],
    *,
    old_review: Review,
    new_review: Review,
    new_field_sets: Sequence[Fields],
    rubric: Rubric,
) -> list[EntryRevision]:
    """Return the entries that store `new_review`. Those of `entries` that are not among them are removed.

    `entries` store `old_review`, and `new_field_sets` is the result of `split_review` for `new_review`.
    """
    desired = {_get_name(fields): fields for fields in new_field_sets}
    revisions = {
        entry.identity.name: EntryRevision(entry, entry.to_json()) for entry in sort_by_precedence(entries)
    }
    had_overall_entry = None in revisions
    primary_name = next((name for name, fields in desired.items() if _has_any(fields, SHARED_FIELDS)), None)

    def get_fields(name: str | None) -> Fields:
        if name not in revisions:
            template = desired.get(name, {})
            omitted = (*SHARED_FIELDS, "expected")
            revisions[name] = EntryRevision(
                None, {key: template[key] for key in template if key not in omitted}
            )
        return revisions[name].fields

    if new_review.sentiment != old_review.sentiment:
        if new_review.sentiment is None:
            del revisions[None]
        else:
            get_fields(None)["sentiment"] = new_review.sentiment
    for criterion_name in old_review.values.keys() - new_review.values.keys():
        del revisions[criterion_name]
    for criterion_name, value in new_review.values.items():
        if not are_values_equal(value, old_review.values.get(criterion_name)):
            _set_value(get_fields(criterion_name), value, rubric)

    _replace_field(revisions, "expected", old_review.expected, new_review.expected)
    _replace_field(revisions, "metadata", old_review.metadata, new_review.metadata)
    has_answer = any(
        are_values_equal(item.fields.get("expected"), new_review.expected) for item in revisions.values()
    )
    for name, fields in desired.items():
        if "expected" in fields and (not has_answer or "expected" in rubric.negative_needs):
            get_fields(name).setdefault("expected", fields["expected"])

    for name, revision in list(revisions.items()):
        if _has_any(revision.fields, _VERDICT_FIELDS):
            if not new_review.draft:
                revision.fields.pop("draft", None)
        elif not _is_kept_as_draft(revision.fields, old_review, new_review):
            del revisions[name]
    if not revisions:  # a draft whose verdict was cleared
        return [EntryRevision(None, fields) for fields in new_field_sets]

    primary_name = None if None in revisions else primary_name
    primary_fields = revisions.get(primary_name, next(iter(revisions.values()))).fields
    field_sets = [revision.fields for revision in revisions.values()]
    is_primary_new = None in revisions and not had_overall_entry
    _revise_comment(field_sets, primary_fields, old_review, new_review, must_move=is_primary_new)
    _revise_categories(field_sets, primary_fields, old_review, new_review, must_move=is_primary_new)
    if new_review.address != old_review.address:
        for fields in field_sets:
            fields |= {name: new_field_sets[0].get(name) for name in ADDRESS_FIELDS}
    return list(revisions.values())


def _get_name(fields: Fields) -> str | None:
    """Return the `name` in the identity of the entry with `fields`."""
    is_expectation = "expected" in fields and not _has_any(fields, ("sentiment", "value"))
    return fields.get("name") or (DEFAULT_EXPECTATION_NAME if is_expectation else None)


def _has_any(fields: Fields, names: Sequence[str]) -> bool:
    return any(fields.get(name) is not None for name in names)


def _is_kept_as_draft(fields: Fields, old: Review, new: Review) -> bool:
    """Return True if the entry with `fields` is a draft that no verdict ends, or has a comment of its own."""
    return bool(fields.get("draft")) and (new.draft or fields.get("comment") not in (None, old.comment))


def _set_value(fields: Fields, value: Value, rubric: Rubric) -> None:
    """Set `value`. An explicit sentiment was for the old value, so it is cleared if the rubric has one."""
    fields["value"] = value
    criterion = rubric.get_criterion(fields["name"])
    if criterion.get_sentiment(value) or criterion.is_not_applicable(value):
        fields.pop("sentiment", None)


def _replace_field(revisions: Mapping[str | None, EntryRevision], name: str, old: Any, new: Any) -> None:
    """Set the field `name` to `new` in each existing entry in which it is `old`."""
    if are_values_equal(old, new) or (old is None and name == "expected"):
        return
    for revision in revisions.values():
        if revision.entry and are_values_equal(revision.fields.get(name), old):
            revision.fields[name] = new


def _revise_comment(
    field_sets: Sequence[Fields], primary_fields: Fields, old: Review, new: Review, *, must_move: bool
) -> None:
    """Store a changed comment once. An entry whose comment differs from the review's keeps it."""
    copies = [fields for fields in field_sets if old.comment and fields.get("comment") == old.comment]
    if copies and new.comment == old.comment and not must_move:
        return
    for fields in copies:
        del fields["comment"]
    destination = copies[0] if copies and not must_move else primary_fields
    destination["comment"] = "\n\n".join(filter(None, [new.comment, destination.get("comment")])) or None


def _revise_categories(
    field_sets: Sequence[Fields], primary_fields: Fields, old: Review, new: Review, *, must_move: bool
) -> None:
    """Store changed categories once. An entry that has only some of the review's categories keeps those."""
    has_changed = must_move or new.categories != old.categories
    missing = set(new.categories)
    for fields in field_sets:
        names = new.categories.intersection(fields.get("categories") or ())
        if has_changed and set(fields.get("categories") or ()) == old.categories:
            names = frozenset()
        fields["categories"] = sorted(names) or None
        missing -= names
    primary_fields["categories"] = sorted(missing.union(primary_fields["categories"] or ())) or None
