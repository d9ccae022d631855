"""Converts a conversation to the text of spreadsheet cells."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import islice
from typing import NamedTuple

from reconciler.model.content import format_value
from reconciler.model.conversations import Conversation, Document, Role, Turn
from reconciler.model.traces import Trace
from reconciler.render.common.lines import format_count, truncate_line
from reconciler.render.common.spreadsheets import SummarizedText
from reconciler.render.traces.runs import format_document_label
from reconciler.render.traces.sheet_layout import TEXT_WIDTH
from reconciler.render.traces.spans import format_span_fields, format_span_summary, walk_tree

_SUMMARY_LINES = 16
_MAX_SUMMARY_SEGMENTS = 8
_MAX_SPANS = 100
_FAILURE_LABEL = "FAILED:"


class _Segment(NamedTuple):
    """A labelled paragraph. Unless it `is_continuation`, an empty line precedes it."""

    label: str
    text: str
    is_continuation: bool = False


def build_turn_cells(conversation: Conversation, earlier_turns: Sequence[Turn]) -> dict[str, SummarizedText]:
    """Return the cells of the turns before the question, and of the steps from there to the answer."""
    turns = conversation.turns
    question_index = max((index for index, turn in enumerate(turns) if turn.role is Role.USER), default=0)
    earlier = list(_iterate_segments([*earlier_turns, *turns[:question_index]]))
    endpoints = {
        _Segment("User:", conversation.input or ""),
        _Segment("Assistant:", conversation.output or ""),
    }
    steps = [segment for segment in _iterate_segments(turns[question_index:]) if segment not in endpoints]
    return {
        "earlier_turns": SummarizedText(
            text=_join_segments(earlier), summary=_summarize_last_segments(earlier)
        ),
        "tool_calls": SummarizedText(text=_join_segments(steps), summary=_summarize_steps(steps)),
    }


def format_turns(turns: Iterable[Turn]) -> str:
    return _join_segments(_iterate_segments(turns))


def format_system_prompt(conversation: Conversation) -> str:
    """Return the system messages as one line, so that they do not determine the height of every row."""
    texts = (turn.text or "" for turn in conversation.turns if turn.role is Role.SYSTEM)
    return " ".join(" ".join(dict.fromkeys(texts)).split())


def build_documents_cell(documents: Sequence[Document]) -> SummarizedText:
    segments = []
    for number, document in enumerate(documents, start=1):
        metadata = f"\n{format_value(dict(document.metadata))}" if document.metadata else ""
        segments.append(_Segment(format_document_label(document, number), document.content + metadata))
    return SummarizedText(text=_join_segments(segments), summary=_summarize_segments(segments))


def build_spans_cell(spans: Trace) -> SummarizedText:
    """Return the uninterpreted data of the first `_MAX_SPANS` of `spans`."""
    segments = []
    for span, _, _ in islice(walk_tree(spans), _MAX_SPANS):
        fields = (f"\n{label}: {text}" for label, text in format_span_fields(span).items())
        segments.append(_Segment(format_span_summary(span), "".join(fields)))
    if len(spans.spans) > _MAX_SPANS:
        segments.append(_Segment("…", f"`fbr spans` lists all {len(spans.spans):,} spans."))
    return SummarizedText(text=_join_segments(segments), summary=_summarize_segments(segments))


def _iterate_segments(turns: Iterable[Turn]) -> Iterator[_Segment]:
    for turn in turns:
        if turn.role is Role.SYSTEM:
            continue
        texts = {
            "Thoughts:": turn.thoughts,
            f"{turn.role.capitalize()}:": turn.text,
            "Details:": turn.details,
        }
        yield from (_Segment(label, text) for label, text in texts.items() if text)
        for call in turn.calls:
            yield _Segment("Call:", f"{call.name}({call.arguments or ''})")
            outcomes = {_FAILURE_LABEL: call.error, "Result:": call.result}
            yield from (
                _Segment(label, text, is_continuation=True) for label, text in outcomes.items() if text
            )


def _join_segments(segments: Iterable[_Segment]) -> str:
    paragraphs = (
        f"{'' if segment.is_continuation else '\n'}{segment.label} {segment.text}" for segment in segments
    )
    return "\n".join(paragraphs).strip()


def _truncate_segments(segments: Sequence[_Segment]) -> list[_Segment]:
    """Truncate each of `segments` to an equal share of the lines of a summary."""
    max_length = _SUMMARY_LINES // max(len(segments), 1) * (TEXT_WIDTH - 4)
    return [
        segment._replace(text=truncate_line(segment.text, max(max_length - len(segment.label) - 1, 20)))
        for segment in segments
    ]


def _summarize_segments(segments: Sequence[_Segment]) -> str:
    summary = _join_segments(_truncate_segments(segments[:_MAX_SUMMARY_SEGMENTS]))
    omitted_count = len(segments) - _MAX_SUMMARY_SEGMENTS
    return f"{summary}\n… and {omitted_count:,} more" if omitted_count > 0 else summary


def _summarize_last_segments(segments: Sequence[_Segment]) -> str:
    summary = _join_segments(_truncate_segments(segments[-_MAX_SUMMARY_SEGMENTS:]))
    omitted_count = len(segments) - _MAX_SUMMARY_SEGMENTS
    return f"… {omitted_count:,} earlier, then:\n{summary}" if omitted_count > 0 else summary


def _summarize_steps(steps: Sequence[_Segment]) -> str:
    """Summarize `steps`. If they are too many for that and some calls failed, list only those."""
    failure_indexes = [index for index, step in enumerate(steps) if step.label == _FAILURE_LABEL]
    if len(steps) <= _MAX_SUMMARY_SEGMENTS or not failure_indexes:
        return _summarize_segments(steps)
    call_count = format_count(sum(step.label == "Call:" for step in steps), "call")
    failures = [step for index in failure_indexes for step in steps[index - 1 : index + 1]]
    return f"{len(failure_indexes):,} of {call_count} failed:\n{_summarize_segments(failures)}"
