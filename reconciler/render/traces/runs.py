"""Renders runs as text, and defines the columns that the spreadsheets of `traces` and `export` share."""

from collections.abc import Iterator, Sequence

from reconciler.model.content import NEGATIVE, POSITIVE
from reconciler.model.conversations import Document, Role
from reconciler.model.entries import Entry
from reconciler.model.outcomes import compute_outcomes
from reconciler.model.runs import RunStatus
from reconciler.model.times import format_time, format_time_to_minutes
from reconciler.query.listed_traces import ListedTrace
from reconciler.render.common.lines import Line, Style, format_count
from reconciler.render.common.spreadsheets import Column
from reconciler.render.records.table import truncate_to_width

_INDENT = "  "
_TURN_LABELS = {Role.USER: "input ", Role.ASSISTANT: "output"}


def format_document_label(document: Document, number: int) -> str:
    """Return `number` with the known ID and score of `document`, such as `[1, faq-7, score 0.82]`."""
    score = None if document.score is None else f"score {document.score:.3g}"
    return f"[{', '.join(filter(None, [str(number), document.id, score]))}]"


def get_trace_heading_fields(trace: ListedTrace) -> list[str]:
    """Return the heading fields of `trace`: its untruncated id, time, status and agent version."""
    address = trace.address
    fields = [
        f"session {address.session}" if address.is_whole_session else address.parent_id,
        address.event,
        format_time_to_minutes(format_time(trace.time)),
        trace.status,
        trace.agent_version,
    ]
    return list(filter(None, fields))


def render_trace(trace: ListedTrace, width: int, *, with_target: bool) -> Iterator[Line]:
    """Yield the heading of `trace`, then its conversation truncated to `width`."""
    yield Line(
        "  ".join([*get_trace_heading_fields(trace), *([trace.target] if with_target else ())]), Style.HEADING
    )
    document_count = len(trace.conversation.documents)
    parts = [
        *((label, text, Style.PLAIN) for label, text in _list_messages(trace)),
        (
            "error ",
            trace.conversation.error,
            Style.DANGER if trace.status is RunStatus.ERROR else Style.WARNING,
        ),
        ("found ", format_count(document_count, "document") if document_count else None, Style.MUTED),
        ("judged", _format_feedback_counts(trace), Style.MUTED),
        *(("draft ", _format_draft(entry), Style.MUTED) for entry in trace.entries if entry.draft),
    ]
    for label, text, style in parts:
        if text:
            prefix = f"{_INDENT}{label}  "
            yield Line(prefix + truncate_to_width(text, max(width - len(prefix), 20)), style)


def build_conversation_columns(address: Sequence[str]) -> list[Column]:
    """Return a column for each field name in `address`, then the input and output columns."""
    return [
        *(Column(heading=name, width=8 if name == "span" else 18) for name in address),
        Column(heading="input", width=45),
        Column(heading="output", width=55),
    ]


def build_detail_columns(*, with_target: bool) -> list[Column]:
    return [
        Column(heading="url", width=24, is_link=True),
        Column(heading="time", width=25),
        Column(heading="status", width=9),
        Column(heading="error", width=30),
        Column(heading="agent_version"),
        Column(heading="tags", width=40),
        *([Column(heading="target")] if with_target else ()),
    ]


def _list_messages(trace: ListedTrace) -> list[tuple[str, str | None]]:
    """Return the label and the text of the question and the answer, or of each of a session's."""
    if not trace.address.is_whole_session:
        return [("input ", trace.input), ("output", trace.output)]
    turns = (turn for turn in trace.conversation.turns if turn.role is Role.USER or turn.is_final_response)
    return [(_TURN_LABELS[turn.role], turn.text) for turn in turns]


def _format_draft(entry: Entry) -> str:
    content = entry.content
    segments = [
        entry.identity.reviewer and f"{entry.identity.reviewer}:",
        entry.identity.name,
        content.verdict_text if content.has_verdict or not content.comment else None,
        f"[{', '.join(content.categories)}]" if content.categories else None,
        content.comment,
    ]
    return " ".join(filter(None, segments))


def _format_feedback_counts(trace: ListedTrace) -> str:
    """Count the records that have no entry, and then the entries, by sentiment."""
    entries = [entry for entry in trace.entries if not entry.draft]
    record_counts = _format_sentiment_counts(
        [record.sentiment for record in trace.feedback if not record.entry]
    )
    if not entries:
        return record_counts
    entry_counts = f"{_format_sentiment_counts([entry.sentiment for entry in entries])} in the files"
    is_disputed = any(outcome.needs_final for outcome in compute_outcomes(entries))
    segments = [
        entry_counts + (", not settled" if is_disputed else ""),
        record_counts and f"{record_counts} by others",
    ]
    return "; ".join(filter(None, segments))


def _format_sentiment_counts(sentiments: Sequence[str | None]) -> str:
    counts = {sentiment: sentiments.count(sentiment) for sentiment in (NEGATIVE, POSITIVE)}
    counts["other"] = len(sentiments) - sum(counts.values())
    return ", ".join(f"{count} {sentiment}" for sentiment, count in counts.items() if count)
