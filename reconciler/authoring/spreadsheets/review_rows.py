"""Applies a row's edited cells to the entries of one review, and keeps everything else in them."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from reconciler.authoring.review.merging import Review, merge_entries
from reconciler.authoring.review.revision import EntryRevision, revise_entries
from reconciler.authoring.spreadsheets.row_parser import is_verdict_column
from reconciler.authoring.verdicts import Fields, remove_none_fields, split_review
from reconciler.model.addresses import ADDRESS_FIELDS
from reconciler.model.content import Value, are_values_equal
from reconciler.model.entries import Entry
from reconciler.model.rubric import Rubric
from reconciler.workspace.feedback.relations import SHARED_FIELDS
from reconciler.workspace.spreadsheets.cell_digests import list_edited_headings
from reconciler.workspace.spreadsheets.columns import ColumnMapping
from reconciler.workspace.spreadsheets.reader import is_blank
from reconciler.workspace.spreadsheets.rows import Row

_IDENTITY_COLUMNS = frozenset(map(ColumnMapping, (*ADDRESS_FIELDS, "key", "name", "reviewer", "final")))
_DETAIL_COLUMNS = frozenset(map(ColumnMapping, (*SHARED_FIELDS, "metadata", "draft")))


def is_content_column(mapping: ColumnMapping) -> bool:
    return is_verdict_column(mapping) or mapping in _DETAIL_COLUMNS


def omit_unedited_cells(row: Row) -> tuple[Row, list[ColumnMapping]]:
    """Return a row from `traces` with only the content that was edited, and its cleared verdict columns.

    A row with a cleared verdict clears nothing. One that now names another run or reviewer is all new.
    """
    headings, edited_headings = row.header.headings, list_edited_headings(row)
    edited = {
        mapping
        for mapping, index in row.header.column_indexes.items()
        if str(headings[index]) in edited_headings
    }
    blank = {mapping for mapping, cell in row.cells.items() if is_blank(cell)}
    if not edited.isdisjoint(_IDENTITY_COLUMNS):
        edited = row.cells.keys() - blank
    cleared_verdicts = [
        mapping for mapping in row.cells if mapping in edited & blank and is_verdict_column(mapping)
    ]
    if cleared_verdicts:
        edited -= blank
    cells = {
        mapping: cell
        for mapping, cell in row.cells.items()
        if mapping in edited or not is_content_column(mapping)
    }
    return replace(row, cells=cells), cleared_verdicts


def revise_review(
    entries: Sequence[Entry],
    edits: Mapping[str, Any],
    values: Mapping[str, Value],
    *,
    fallbacks: Mapping[str, Any],
    rubric: Rubric,
    separate_expected: bool,
) -> list[EntryRevision]:
    """Return the entries of the review in `entries` after `edits` and `values`.

    An edit of None clears its field. `fallbacks` fill in the fields that the review lacks.
    """
    old_review = merge_entries(entries, run_address=entries[0].address)
    old_fields = _get_review_fields(old_review)
    fields = {**fallbacks, **old_fields, **edits}
    new_review = Review(
        sentiment=fields.get("sentiment"),
        categories=frozenset(fields.get("categories") or ()),
        values={**old_review.values, **values},
        comment=fields.get("comment"),
        expected=fields.get("expected"),
        metadata=fields.get("metadata"),
    )
    has_new_verdict = not are_values_equal(_get_verdicts(new_review), _get_verdicts(old_review))
    stays_draft = old_review.draft and (bool(fallbacks.get("draft")) or not has_new_verdict)
    is_draft = bool(edits.get("draft", stays_draft)) or not new_review.has_verdict
    fields = remove_none_fields(fields | {"draft": is_draft})
    revisions = revise_entries(
        entries,
        old_review=old_review,
        new_review=replace(new_review, draft=is_draft),
        new_field_sets=split_review(
            fields, new_review.values, rubric=rubric, separate_expected=separate_expected
        ),
        rubric=rubric,
    )
    if edits.get("draft"):
        for revision in revisions:
            revision.fields["draft"] = True
    return revisions


def _get_review_fields(review: Review) -> Fields:
    fields = {
        "sentiment": review.sentiment,
        "comment": review.comment,
        "categories": sorted(review.categories) or None,
        "expected": review.expected,
        "metadata": review.metadata,
    }
    return remove_none_fields(fields)


def _get_verdicts(review: Review) -> list[Any]:
    return [review.sentiment, review.expected, dict(review.values)]
