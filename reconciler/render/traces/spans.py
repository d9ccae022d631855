"""Renders a trace as a tree of spans, with the feedback on each span."""

from collections.abc import Iterator

from reconciler.conversations.builder import build_span_prompt_response
from reconciler.model.content import NEGATIVE, POSITIVE
from reconciler.model.payload_values import format_payload
from reconciler.model.records import SourceType
from reconciler.model.traces import PromptResponse, Span, Trace
from reconciler.query.sync_status import ListedRecord
from reconciler.query.trace_views import TraceView, compute_span_seconds
from reconciler.render.common.lines import Line, Style, render_field, truncate_line

_MAX_INDENT_LENGTH = 120  # characters; without a cap, the output size is quadratic in the tree's depth


def render_span_tree(view: TraceView, *, detailed: bool) -> Iterator[Line]:
    records_by_span, orphan_records = view.group_feedback_by_span()
    noun = "session " if view.is_whole_session else ""
    yield Line(f"{noun}{view.parent_id} in target {view.target}", Style.HEADING)
    for span, branch, detail_prefix in walk_tree(view.trace):
        yield Line(f"{branch}{span.full_id}  {format_span_summary(span)}")
        exchange = (
            build_span_prompt_response(view.trace, span) if detailed else PromptResponse(error=span.error)
        )
        for label, text in (("prompt", exchange.prompt), ("output", exchange.output)):
            if text:
                yield from render_field(label, text, detail_prefix, Style.MUTED)
        if error := exchange.error:
            yield from render_field(
                "error", error if detailed else truncate_line(error, 200), detail_prefix, Style.DANGER
            )
        yield from (_render_feedback(record, detail_prefix) for record in records_by_span[span.id])
    for record in orphan_records:
        parent_label = "(the whole session)" if view.is_whole_session else "(the root)"
        yield _render_feedback(record, f"{record.address.child_id or parent_label}  ")


def format_span_summary(span: Span) -> str:
    seconds = compute_span_seconds(span)
    details = [
        span.name,
        span.type,
        None if seconds is None else f"{seconds:.2f} s",
        "[root]" if span.is_root else None,
        "[agent]" if span.is_agent else None,
        "[failed]" if span.error else None,
    ]
    return "  ".join(filter(None, details))


def format_span_fields(span: Span) -> dict[str, str]:
    """Return the uninterpreted data of `span` by label, without the empty fields."""
    values = {
        "Input": span.payload.inputs,
        "Output": span.payload.outputs,
        "Error": span.error,
        "Raw": span.raw,
    }
    return {label: text for label, value in values.items() if (text := format_payload(value))}


def walk_tree(trace: Trace) -> Iterator[tuple[Span, str, str]]:
    """Yield (span, prefix of its line, prefix of its detail lines) in depth-first order."""
    indents: dict[str | None, str] = {}
    last_children: set[str] = set()
    for span in trace.spans_in_tree_order:
        branch = indent = ""
        if span.parent in indents:
            connector, continuation = ("└─ ", "   ") if span.id in last_children else ("├─ ", "│  ")
            branch, indent = indents[span.parent] + connector, indents[span.parent] + continuation
        children = trace.get_children(span)
        yield span, branch, indent + ("│  " if children else "   ")
        indents[span.id] = indent[:_MAX_INDENT_LENGTH]
        last_children.update(child.id for child in children[-1:])


def _render_feedback(record: ListedRecord, indent: str) -> Line:
    content = record.select_content_variant(include_value=record.name is not None).content
    verdict = truncate_line(
        f"{record.name} {content.verdict_text}" if record.name else content.verdict_text, 100
    )
    comment = f": {truncate_line(content.comment, 100)}" if content.comment else ""
    details = [
        record.sentiment if content.value is not None else None,
        record.reviewer and f"by {record.reviewer}",
        None if record.source_type is SourceType.HUMAN else record.source_type,
        "overridden" if record.overridden else None,
        record.standing,
        f"record {record.id}",
    ]
    return Line(
        f"{indent}» {verdict}{comment} ({', '.join(filter(None, details))})",
        get_sentiment_style(record.sentiment),
    )


def get_sentiment_style(sentiment: str | None) -> Style:
    return {POSITIVE: Style.SUCCESS, NEGATIVE: Style.DANGER}.get(sentiment or "", Style.PLAIN)
