"""The validation rules that involve several entries of one run."""

from collections.abc import Iterator, Sequence
from itertools import chain

from reconciler.model.addresses import Item
from reconciler.model.content import NEGATIVE
from reconciler.model.entries import Entry
from reconciler.model.rubric import Rubric
from reconciler.workspace.schema import ValidationError

# A reviewer states these once for a run. That meets `negative_needs` for the run's failing criteria.
SHARED_FIELDS = ("comment", "categories")


def find_relation_errors(
    entries: Sequence[Entry], rubric: Rubric, *, related: Sequence[Entry] = ()
) -> Iterator[tuple[Entry, ValidationError]]:
    """Yield each of `entries` that is invalid beside the others and `related`, with its error."""
    yield from _find_repeated_finals(entries, related)
    for field_name in rubric.negative_needs:
        if field_name in SHARED_FIELDS:
            yield from _find_missing_shared_field(field_name, entries, related)


def _find_repeated_finals(
    entries: Sequence[Entry], related: Sequence[Entry]
) -> Iterator[tuple[Entry, ValidationError]]:
    finals: dict[Item, Entry] = {entry.identity.item: entry for entry in related if entry.identity.final}
    for entry in entries:
        if entry.identity.final and (first := finals.setdefault(entry.identity.item, entry)) is not entry:
            location = f" at {first.source}" if first.source.file else ""
            message = f"this item already has a final entry{location}: edit that one, or remove it"
            yield entry, ValidationError(("final",), message)


def _find_missing_shared_field(
    field_name: str, entries: Sequence[Entry], related: Sequence[Entry]
) -> Iterator[tuple[Entry, ValidationError]]:
    failing_entries = [
        entry
        for entry in entries
        if entry.identity.name
        and entry.sentiment == NEGATIVE
        and not (entry.draft or getattr(entry.content, field_name))
    ]
    if not failing_entries:
        return
    reviews_with_field = {
        _get_review_key(entry)
        for entry in chain(entries, related)
        if getattr(entry.content, field_name) and not entry.draft
    }
    for entry in failing_entries:
        if _get_review_key(entry) not in reviews_with_field:
            message = (
                f"`{entry.identity.name}` is negative, so the rubric requires `{field_name}`: "
                "add it here, or to the same reviewer's overall entry"
            )
            yield entry, ValidationError((), message, missing_field=field_name)


def _get_review_key(entry: Entry) -> tuple[str, str | None, str | None]:
    """Return a key that is equal for one reviewer's entries on one run."""
    return entry.address.parent_id, entry.address.event, entry.identity.reviewer
