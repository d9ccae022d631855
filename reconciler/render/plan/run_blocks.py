"""Renders one run of the Markdown plan: its link, its question and answer, and a line for each verdict."""

import textwrap
from collections.abc import Iterable, Iterator, Mapping
from itertools import groupby
from typing import NamedTuple

lazy from rich.cells import cell_len

from reconciler.model.content import format_value
from reconciler.model.entries import Entry
from reconciler.model.traces import PromptResponse
from reconciler.plan.changes import Action, Change
from reconciler.plan.plans import TargetPlan
from reconciler.render.common.blocks import (
    Fragment,
    build_fragment,
    format_excerpt,
    format_link,
    join_lines,
    render_block,
)
from reconciler.render.common.lines import Line
from reconciler.render.plan.diff import render_change, render_field_diffs
from reconciler.render.plan.run_groups import RunGroup

_NAME_MAX_BYTES = 80  # for a reviewer, a criterion, a key or a value, however short the excerpts are
_VERBOSE_EXCERPT_BYTES = 500  # from this excerpt size on, metadata and file names are shown too
_WRAP_WIDTH = 96  # GitHub does not wrap the lines of a code block


class RunBlock(NamedTuple):
    """A rendered run, and the fragment of each of its changes that has an existing record."""

    markdown: str
    diffs: dict[Change, Fragment]


def render_run_block(group: RunGroup, *, excerpt_bytes: int, diff_length: int, with_target: bool) -> RunBlock:
    """Render `group`. `excerpt_bytes` limits each new text, but not the diff of an existing record."""
    url = next(filter(None, (group.target.trace_urls.get(change.address) for change in group.changes)), None)
    fragments = []
    if with_target or not (url and group.address.trace):
        kind = "whole " if group.address.is_whole_session else ""
        target = f" (target {group.target.name})" if with_target else ""
        fragments.append(join_lines([f"@@ {kind}{group.address}{target} @@"]))
    diffs: dict[Change, Fragment] = {}
    shown_exchanges: set[PromptResponse] = set()
    all_verdicts: list[Change | Entry] = [*group.changes, *group.unchanged_entries]
    all_verdicts.sort(key=_get_sort_key)
    for span, members in groupby(all_verdicts, key=_get_span_id):
        verdicts = list(members)
        fragments.append(join_lines([f"@@ span {span} @@"] if span else []))
        exchange = _find_exchange(group.target, verdicts)
        if exchange and exchange not in shown_exchanges:  # A span can have a prompt of its own.
            shown_exchanges.add(exchange)
            fragments.append(join_lines(render_exchange(exchange, excerpt_bytes)))
        for verdict in verdicts:
            if isinstance(verdict, Change) and verdict.action is not Action.CREATE:
                diffs[verdict] = build_fragment(list(_render_overwrite(verdict, excerpt_bytes)), diff_length)
                fragments.append(diffs[verdict])
            else:
                fragments.append(join_lines([_format_verdict_line(verdict, excerpt_bytes)]))
    link = f"{format_link(url, group.address.parent_id[:8])}\n" if url else ""
    return RunBlock(link + render_block(fragments, total_count=len(fragments), noun="line"), diffs)


def render_exchange(exchange: PromptResponse, excerpt_bytes: int) -> Iterator[str]:
    for label, text in {
        "prompt": exchange.prompt,
        "output": exchange.output,
        "error": exchange.error,
    }.items():
        if excerpt := format_excerpt(text or "", excerpt_bytes):
            width = _WRAP_WIDTH * len(excerpt) // max(cell_len(excerpt), len(excerpt))
            yield from textwrap.wrap(
                excerpt, width, initial_indent=f"    > {label}: ", subsequent_indent=" " * 6
            )


def _find_exchange(target: TargetPlan, verdicts: Iterable[Change | Entry]) -> PromptResponse | None:
    return next(filter(None, (target.prompt_responses.get(verdict.address) for verdict in verdicts)), None)


def _get_span_id(verdict: Change | Entry) -> str:
    """Return the ID of the span that `verdict` names, or "" if it is on the run or on its agent."""
    address = verdict.identity.address
    return (address.span and address.literal_child_id) or ""


def _get_sort_key(verdict: Change | Entry) -> tuple[str, str, str, bool, str]:
    """Order the run's own verdicts before those on spans, and an item's final entry after its others."""
    identity = verdict.identity
    return (
        _get_span_id(verdict),
        identity.name or "",
        identity.key or "",
        identity.final,
        identity.reviewer or "",
    )


def _format_verdict_line(verdict: Change | Entry, excerpt_bytes: int) -> str:
    """Return the line of a create, or of an unchanged entry."""
    if isinstance(verdict, Entry):
        return f"  {_format_verdict(verdict)} (unchanged){_format_details(verdict, excerpt_bytes)}"
    assert verdict.entry
    details = _format_details(verdict.entry, excerpt_bytes)
    return f"+ {_format_verdict(verdict.entry)}{details}{_format_remarks(verdict, excerpt_bytes)}"


def _render_overwrite(change: Change, excerpt_bytes: int) -> Iterator[Line]:
    if change.action is Action.UPDATE and change.entry:
        yield Line(f"~ {_format_verdict(change.entry)}{_format_remarks(change, excerpt_bytes)}")
        yield from render_field_diffs(change)
    else:
        yield from render_change(change)


def _format_verdict(entry: Entry) -> str:
    """Return who judged what and how, such as `qa-1 correctness: 2 (negative)`."""
    identity, content = entry.identity, entry.content
    qualifiers = [
        "FINAL" if identity.final else None,
        identity.reviewer,
        identity.name or (None if identity.reviewer else "overall"),
        identity.key and f"key {identity.key}",
    ]
    label = " ".join(format_excerpt(text, _NAME_MAX_BYTES) for text in qualifiers if text)
    if content.value is None:
        return f"{label}: {entry.sentiment}" if entry.sentiment else label
    value = format_excerpt(format_value(content.value), _NAME_MAX_BYTES)
    return f"{label}: {value} ({entry.sentiment})" if entry.sentiment else f"{label}: {value}"


def _format_details(entry: Entry, excerpt_bytes: int) -> str:
    content = entry.content
    texts = {
        "[{}]": ", ".join(content.categories),
        "{}": content.comment,
        "expected: {}": "" if content.expected is None else format_value(content.expected),
    }
    if content.metadata and excerpt_bytes >= _VERBOSE_EXCERPT_BYTES:
        texts["metadata: {}"] = format_value(content.metadata)
    return _join_excerpts(texts, excerpt_bytes)


def _format_remarks(change: Change, excerpt_bytes: int) -> str:
    texts = {"held: {}": change.held or "", "({})": change.reason or ""}
    if excerpt_bytes >= _VERBOSE_EXCERPT_BYTES:
        texts["{}"] = str(change.source)
    return _join_excerpts(texts, excerpt_bytes)


def _join_excerpts(texts_by_template: Mapping[str, str], excerpt_bytes: int) -> str:
    return "".join(
        f" | {template.format(format_excerpt(text, excerpt_bytes))}"
        for template, text in texts_by_template.items()
        if text
    )
