"""Converts runs, and the entries on them, to the rows of a spreadsheet from `traces`."""

import json
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from typing import Any

from reconciler.authoring.review.disputes import list_disputes
from reconciler.authoring.review.merging import (
    group_review_entries,
    is_child_address,
    merge_entries,
    sort_by_precedence,
)
from reconciler.authoring.spreadsheets.digests import compute_sheet_digest
from reconciler.model.addresses import ADDRESS_FIELDS, DEFAULT_EXPECTATION_NAME, Address, Item
from reconciler.model.content import format_value
from reconciler.model.entries import Entry
from reconciler.model.rubric import Rubric
from reconciler.query.listed_traces import ListedTrace
from reconciler.render.common.spreadsheets import SheetRow, format_cell, is_shown_verbatim, truncate_cell
from reconciler.render.traces import transcripts
from reconciler.render.traces.sheet_layout import VERDICT_HEADINGS, SheetLayout
from reconciler.workspace.spreadsheets.cell_digests import format_cell_digests
from reconciler.workspace.spreadsheets.columns import (
    DIGEST_HEADING,
    get_criterion_heading,
    is_informational_heading,
)

_TRUE = "yes"  # A spreadsheet application would respell `true` in CSV.
_OVERALL = "overall"


def build_sheet_rows(traces: Iterable[ListedTrace], layout: SheetLayout) -> Iterator[SheetRow]:
    """Yield one row for each of `traces`, or one for each address and `key` of the entries that it shows."""
    input_headings = [
        column.heading for column in layout.columns if not is_informational_heading(column.heading)
    ]
    rubric_text = "\n".join(" | ".join(filter(None, definition)) for definition in layout.definitions)
    for trace in traces:
        for address, cells in _iterate_feedback_cells(trace, layout):
            row = _build_run_cells(trace, address, layout) | {"reviewer": layout.reviewer} | cells
            texts = {heading: format_cell(row.get(heading)) for heading in input_headings}
            if layout.is_workbook:
                texts = {heading: truncate_cell(text) for heading, text in texts.items()}
            cell_digests = format_cell_digests(texts, agent_version=trace.agent_version)
            digests = " ".join([cell_digests, *cells.get(DIGEST_HEADING, ())])
            yield row | {DIGEST_HEADING: digests, "rubric": rubric_text}
            rubric_text = ""


def _build_run_cells(trace: ListedTrace, address: Address, layout: SheetLayout) -> dict[str, Any]:
    """Return the cells that show the run, or its span or event at `address`."""
    conversation = trace.build_conversation_at(address if is_child_address(address, trace.address) else None)
    cells = trace.get_column_values() | dict.fromkeys(ADDRESS_FIELDS) | address.to_json()
    cells |= {
        "input": conversation.input,
        "output": conversation.output,
        "tags": _format_tags(trace.tags, is_workbook=layout.is_workbook),
        "system_prompt": transcripts.format_system_prompt(conversation),
        "documents": transcripts.build_documents_cell(conversation.documents)
        if layout.is_workbook
        else [document.to_json() for document in conversation.documents],
    }
    if address.is_whole_session:
        return cells | {"conversation": transcripts.format_turns(conversation.turns)}
    if None in (conversation.input, conversation.output) and trace.spans.lists_spans and not address.session:
        cells["spans"] = transcripts.build_spans_cell(trace.spans)
    return cells | transcripts.build_turn_cells(conversation, trace.earlier_turns)


def _format_tags(tags: Mapping[str, str], *, is_workbook: bool) -> str | None:
    """Return `tags` as JSON that a cell does not alter, because `add --from` reads `trace_tags` from it."""
    is_printable = all(f"{key}{value}".isprintable() for key, value in tags.items())
    separators = (",\n" if is_workbook else ", ", ": ")
    return (
        json.dumps(dict(tags), ensure_ascii=not is_printable, sort_keys=True, separators=separators)
        if tags
        else None
    )


def _iterate_feedback_cells(
    trace: ListedTrace, layout: SheetLayout
) -> Iterator[tuple[Address, dict[str, Any]]]:
    """Yield the address of each row for `trace`, with the cells that show entries."""
    if layout.shows_disputes:
        yield from _iterate_dispute_cells(trace, layout.rubric)
        return
    groups = group_review_entries(
        trace.entries if layout.shows_own_entries else (),
        reviewer=layout.reviewer,
        rubric=layout.rubric,
        run_address=trace.address,
    )
    for entries in groups:
        yield entries[0].address, _build_review_cells(entries, layout.rubric)
    if not groups:
        yield trace.verdict_address, _build_verdict_cells(trace.entries if layout.shows_all_entries else ())


def _build_review_cells(entries: Sequence[Entry], rubric: Rubric) -> dict[str, Any]:
    """Return the editable cells for the `entries` of one review, and the digests that authorize edits."""
    address = entries[0].address
    review = merge_entries(entries, run_address=address)
    cells = {
        "key": entries[0].identity.key,
        "draft": _TRUE if review.draft else None,
        "sentiment": review.sentiment,
        "comment": review.comment,
        "categories": _format_categories(review.categories, rubric),
        "expected": format_value(review.expected) if review.expected in ([], {}, "") else review.expected,
        **{get_criterion_heading(name): value for name, value in review.values.items()},
    }
    # Editing a cell that shows only part of its text, or escapes in it, would alter the rest.
    is_verbatim = all(
        is_shown_verbatim(value) and truncate_cell(format_cell(value)) == format_cell(value)
        for value in cells.values()
    )
    digests = [str(compute_sheet_digest(entry, address)) for entry in entries]
    return cells | {DIGEST_HEADING: digests if is_verbatim else ()}


def _format_categories(names: Collection[str], rubric: Rubric) -> str:
    """Join `names` with semicolons, or as JSON if the parser would split one of them."""
    unknown_names = "".join(name for name in names if name not in (rubric.categories or ()))
    is_ambiguous = not set(unknown_names).isdisjoint(";,\n[{(")
    return json.dumps(sorted(names), ensure_ascii=False) if is_ambiguous else "; ".join(sorted(names))


def _iterate_dispute_cells(trace: ListedTrace, rubric: Rubric) -> Iterator[tuple[Address, dict[str, Any]]]:
    """Yield one row for the disputed items of each address and `key`, and one for each that has no column."""
    entries = trace.entries
    names_by_row: dict[Item, list[str]] = defaultdict(list)
    for dispute in list_disputes(entries, run_address=trace.address):
        name = dispute.item.name
        is_default_expectation = name == DEFAULT_EXPECTATION_NAME and dispute.is_about_expected
        has_column = is_default_expectation or (name in rubric.offered_criteria and dispute.is_about_value)
        row_item = dispute.item._replace(name=None) if has_column else dispute.item
        names_by_row[row_item].append("expected" if is_default_expectation else name or _OVERALL)
    for (address, name, key), names in names_by_row.items():
        row_entries = [
            entry
            for entry in entries
            if (entry.address, entry.identity.key) == (address, key) and not entry.draft
        ]
        cells = {"key": key, "name": name, "final": _TRUE, "disputed": "\n".join(names)}
        yield address, cells | _build_verdict_cells(row_entries)


def _build_verdict_cells(entries: Iterable[Entry]) -> dict[str, Any]:
    """Return one cell for each reviewer of `entries`, and for final entries. The last has any surplus."""
    lines_by_author: dict[tuple[bool, str], list[str]] = defaultdict(list)
    for entry in sort_by_precedence(sorted(entries, key=lambda entry: entry.identity.sort_key)):
        lines_by_author[entry.identity.final, entry.identity.reviewer or "(no reviewer)"] += _format_entry(
            entry
        )
    texts = [
        "\n".join([f"{reviewer}, final" if is_final else reviewer, *lines])
        for (is_final, reviewer), lines in sorted(lines_by_author.items())
    ]
    last_index = len(VERDICT_HEADINGS) - 1
    return dict(zip(VERDICT_HEADINGS, [*texts[:last_index], "\n\n".join(texts[last_index:])], strict=False))


def _format_entry(entry: Entry) -> list[str]:
    content = entry.content
    verdict = content.sentiment if content.value is None else format_cell(content.value)
    lines = [
        "(draft)" if entry.draft else None,
        verdict and f"{entry.identity.name or _OVERALL}: {verdict}",
        None if content.expected is None else f"expected: {format_cell(content.expected)}",
        f"[{'; '.join(content.categories)}]" if content.categories else None,
        content.comment and f"“{content.comment}”",
    ]
    return list(filter(None, lines))
