"""Converts a conversation and its feedback to a tree of lines and collapsible nodes."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import chain, islice
from typing import NamedTuple

from reconciler import (
    Address,
    Content,
    Conversation,
    Dispute,
    Document,
    Identity,
    ListedTrace,
    Review,
    Role,
    ToolCall,
    Turn,
    format_value,
)
from reconciler.render.common.lines import BLANK_LINE, Line, Style, format_count, truncate_line, truncate_text
from reconciler.render.records.table import format_author
from reconciler.render.traces.runs import format_document_label
from reconciler.render.traces.spans import get_sentiment_style
from reconciler.tui.spans import iterate_span_fields

_PREVIEW_LENGTH = 4000  # characters shown before the remainder is collapsed
_MAX_CHUNK_LENGTH = 100_000  # characters, so that expanding a node is fast
_MAX_EXPANDED_STEPS = 12
_MAX_SPANS = 500
_MAX_TAGS_LENGTH = 300  # characters; more are collapsed

RUN_HEADING = Line("── This run; the earlier turns are above ──", Style.HEADING)


@dataclass(eq=False, kw_only=True)
class Collapsible:
    """A one-line title, with `children` that are shown while it is expanded."""

    title: str
    children: Sequence[OutlineNode]
    style: Style = Style.MUTED
    is_tool_call: bool = False
    is_expanded: bool = False


class Columns(NamedTuple):
    """Texts that are shown side by side."""

    cells: Sequence[tuple[str, str]]  # (heading, text) for each column


type OutlineNode = Line | Collapsible | Columns


def build_trace_nodes(
    trace: ListedTrace, address: Address | None, *, header: Sequence[OutlineNode] = ()
) -> list[OutlineNode]:
    """Return the session's earlier turns, `header`, the tags, and the conversation at `address`."""
    nodes = [*header, *_build_tag_nodes(trace.tags), *_build_run_nodes(trace, address)]
    if not trace.earlier_turns:
        return nodes
    heading = Line("── Earlier in this session ──", Style.HEADING)
    return [heading, *_build_nodes(trace.earlier_turns), BLANK_LINE, RUN_HEADING, *nodes]


def build_dispute_nodes(dispute: Dispute) -> list[OutlineNode]:
    """Return the verdicts of `dispute` side by side, each with its number."""
    item = dispute.item
    subject = "the expected answer" if dispute.is_about_expected else item.name or "the overall verdict"
    qualifiers = [
        f"key {item.key}" if item.key else None,
        f"at {item.address.child_id}" if dispute.child_address else None,
    ]
    cells = [
        (f"{number} {entry.identity.reviewer or 'no reviewer'}", _format_review(review, entry.sentiment))
        for number, (entry, review) in enumerate(dispute.verdicts, start=1)
    ]
    title = ", ".join(filter(None, [f"Reviewers differ on {subject}", *qualifiers]))
    return [Line(title, Style.WARNING), Columns(cells), BLANK_LINE]


def _format_review(review: Review, sentiment: str | None) -> str:
    lines = [
        ", ".join(filter(None, [*map(format_value, review.values.values()), sentiment])),
        None if review.expected is None else f"expected: {format_value(review.expected)}",
        f"[{', '.join(sorted(review.categories))}]" if review.categories else None,
        review.comment,
    ]
    return truncate_text("\n".join(filter(None, lines)), _PREVIEW_LENGTH)


def _build_tag_nodes(tags: Mapping[str, str]) -> list[OutlineNode]:
    pairs = [f"{key}={value}" for key, value in sorted(tags.items())]
    text = f"Tags: {'  '.join(pairs)}"
    if len(text) > _MAX_TAGS_LENGTH:
        return [
            Collapsible(title=truncate_line(text, 200), children=_build_text_nodes("\n".join(pairs))),
            BLANK_LINE,
        ]
    return [Line(text, Style.MUTED), BLANK_LINE] if tags else []


def _build_run_nodes(trace: ListedTrace, address: Address | None) -> list[OutlineNode]:
    """Return the conversation at `address`, followed by the spans if its question or answer is unknown."""
    conversation = trace.build_conversation_at(address)
    nodes = _build_conversation_nodes(conversation, expands_history=trace.address.is_whole_session)
    endpoints = {"question": conversation.input, "answer": conversation.output}
    unknown_names = [name for name, text in endpoints.items() if text is None]
    if not unknown_names:
        return nodes
    span_nodes = _build_span_nodes(trace, address)
    if not (nodes or span_nodes):
        return [Line("The service stores no input or output here.", Style.MUTED)]
    notice = Line(f"The trace states no {' and no '.join(unknown_names)}.", Style.WARNING)
    return [notice, *([BLANK_LINE, *nodes] if nodes else ()), *span_nodes]


def _build_conversation_nodes(conversation: Conversation, *, expands_history: bool) -> list[OutlineNode]:
    """Collapse the system prompt and, unless `expands_history`, the turns before the last user turn."""
    turns = conversation.turns
    last_user_index = max((index for index, turn in enumerate(turns) if turn.role is Role.USER), default=0)
    system_turns = [turn for turn in turns[:last_user_index] if turn.role is Role.SYSTEM]
    earlier_turns = [turn for turn in turns[:last_user_index] if turn.role is not Role.SYSTEM]
    nodes = _build_nodes(system_turns)
    if expands_history:
        nodes += _build_nodes(earlier_turns)
    elif earlier_turns:
        title = format_count(len(earlier_turns), "earlier turn")
        nodes.append(Collapsible(title=title, children=_build_nodes(earlier_turns)))
    nodes += _build_nodes(turns[last_user_index : last_user_index + 1])
    response_turns = turns[last_user_index + 1 :]
    intermediate_turns, final_turns = response_turns[:-1], response_turns[-1:]
    call_count = sum(len(turn.calls) for turn in intermediate_turns)
    if max(len(intermediate_turns), call_count) > _MAX_EXPANDED_STEPS:
        title = (
            f"{format_count(len(intermediate_turns), 'step')} with {format_count(call_count, 'tool call')}"
        )
        nodes += [
            BLANK_LINE,
            Collapsible(title=title, children=_build_nodes(intermediate_turns), is_tool_call=True),
        ]
    else:
        nodes += _build_nodes(intermediate_turns)
    nodes += _build_nodes(final_turns)
    for error in conversation.errors:
        nodes += [BLANK_LINE, Line("Error", Style.DANGER), *_build_text_nodes(str(error), Style.DANGER)]
    nodes += _build_document_nodes(conversation.documents)
    return nodes[1:] if nodes and nodes[0] is BLANK_LINE else nodes


def build_feedback_nodes(trace: ListedTrace, *, omitted: Collection[Identity]) -> list[OutlineNode]:
    """Return nodes for the service's records on `trace`, and for its entries that are not yet applied.

    `omitted` are the entries that the screen shows elsewhere.
    """
    nodes: list[OutlineNode] = []
    for record in trace.feedback:
        if record.entry and record.entry.identity in omitted:
            continue
        is_final = record.marker is not None and record.identity.final
        author = ", ".join(filter(None, [format_author(record), "final" if is_final else None]))
        content = record.select_content_variant(include_value=record.name is not None).content
        nodes += _build_verdict_nodes(content, name=record.name, sentiment=record.sentiment, author=author)
    applied_identities = {record.entry.identity for record in trace.feedback if record.entry}
    for entry in trace.entries:
        identity = entry.identity
        if identity not in applied_identities and identity not in omitted:
            state = "draft" if entry.draft else "not applied yet"
            author = ", ".join(filter(None, [identity.reviewer, "final" if identity.final else None, state]))
            nodes += _build_verdict_nodes(
                entry.content, name=identity.name, sentiment=entry.sentiment, author=author
            )
    return [BLANK_LINE, Line("Feedback", Style.HEADING), *nodes] if nodes else []


def iterate_collapsibles(nodes: Sequence[OutlineNode]) -> Iterator[Collapsible]:
    for node in nodes:
        if isinstance(node, Collapsible):
            yield node
            yield from iterate_collapsibles(node.children)


def _build_verdict_nodes(
    content: Content, *, name: str | None, sentiment: str | None, author: str
) -> list[OutlineNode]:
    verdict = truncate_line(content.verdict_text, 200)
    segments = [
        f"{name}: {verdict}" if name and not content.is_expectation else verdict,
        f"[{', '.join(content.categories)}]" if content.categories else None,
        f"({author})" if author else None,
    ]
    nodes = [
        Line(f"» {' '.join(filter(None, segments))}", get_sentiment_style(sentiment)),
        *_build_text_nodes(content.comment),
    ]
    if content.expected is not None and not content.is_expectation:
        nodes += _build_text_nodes(f"expected: {format_value(content.expected)}")
    return nodes


def _build_document_nodes(documents: Sequence[Document]) -> list[OutlineNode]:
    nodes: list[OutlineNode] = []
    for number, document in enumerate(documents, start=1):
        children = _build_text_nodes(document.content)
        if document.metadata:
            children += _build_text_nodes(format_value(dict(document.metadata)), Style.MUTED)
        title = f"{format_document_label(document, number)} {truncate_line(document.content, 200)}"
        nodes.append(Collapsible(title=title, children=children, style=Style.PLAIN))
    if len(nodes) > _MAX_EXPANDED_STEPS:
        nodes = [Collapsible(title=format_count(len(nodes), "document"), children=nodes)]
    return [BLANK_LINE, Line("Documents", Style.HEADING), *nodes] if nodes else []


def _build_span_nodes(trace: ListedTrace, address: Address | None) -> list[OutlineNode]:
    spans = iterate_span_fields(trace, address)
    nodes: list[OutlineNode] = [
        Collapsible(
            title=title,
            children=[_build_collapsed_text(label, text) for label, text in fields.items()],
            style=Style.DANGER if "Error" in fields else Style.PLAIN,
            is_expanded=index == 0,
        )
        for index, (title, fields) in enumerate(islice(spans, _MAX_SPANS))
    ]
    if next(spans, None):
        nodes.append(Line(f"These are the first {_MAX_SPANS}; `fbr spans` lists all.", Style.MUTED))
    return [BLANK_LINE, Line("Spans", Style.HEADING), *nodes] if nodes else []


def _build_nodes(turns: Sequence[Turn]) -> list[OutlineNode]:
    return list(chain.from_iterable(map(_build_turn_nodes, turns)))


def _build_turn_nodes(turn: Turn) -> Iterator[OutlineNode]:
    if turn.role is Role.SYSTEM:
        yield _build_collapsed_text("System", turn.text or "")
        return
    yield BLANK_LINE
    if turn.text:
        yield Line(turn.role.capitalize(), Style.HEADING)
    if turn.thoughts:
        yield _build_collapsed_text("Thoughts", turn.thoughts)
    yield from _build_text_nodes(turn.text)
    if turn.details:
        yield _build_collapsed_text("Details", turn.details)
    yield from map(_build_tool_call_node, turn.calls)


def _build_tool_call_node(call: ToolCall) -> Collapsible:
    nodes: list[OutlineNode] = []
    for label, text in {"Arguments": call.arguments, "Result": call.result, "Error": call.error}.items():
        if text:
            nodes += [Line(label, Style.MUTED), *_build_text_nodes(text)]
    outcome = (
        f" failed: {truncate_line(call.error, 200)}"
        if call.error
        else f" → {truncate_line(call.result or '', 200)}"
    )
    return Collapsible(
        title=f"{call.name}({truncate_line(call.arguments or '', 30)}){outcome.removesuffix(' → ')}",
        children=nodes,
        style=Style.DANGER if call.error else Style.WARNING,
        is_tool_call=True,
    )


def _build_collapsed_text(label: str, text: str) -> Collapsible:
    return Collapsible(title=f"{label}: {truncate_line(text, 200)}", children=_build_text_nodes(text))


def _build_text_nodes(text: str | None, style: Style = Style.PLAIN) -> list[OutlineNode]:
    """Return `text` as one line; or, if it is long, a preview followed by collapsed chunks."""
    if not text:
        return []
    if len(text) <= 2 * _PREVIEW_LENGTH:
        return [Line(text, style)]
    nodes: list[OutlineNode] = [Line(text[:_PREVIEW_LENGTH], style)]
    for start in range(_PREVIEW_LENGTH, len(text), _MAX_CHUNK_LENGTH):
        chunk = text[start : start + _MAX_CHUNK_LENGTH]
        title = f"characters {start + 1:,} to {start + len(chunk):,} of {len(text):,}"
        nodes.append(Collapsible(title=title, children=[Line(chunk, style)]))
    return nodes
