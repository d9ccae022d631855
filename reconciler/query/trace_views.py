"""A trace's spans with the feedback on each, as `spans` lists them."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from reconciler.conversations.builder import build_span_prompt_response
from reconciler.model.results import ResultList
from reconciler.model.times import parse_time
from reconciler.model.traces import PromptResponse, Span, Trace
from reconciler.query.sync_status import ListedRecord


@dataclass(frozen=True, kw_only=True)
class TraceView:
    """A trace or session of one target, with the feedback on it."""

    target: str
    parent_id: str
    trace: Trace
    feedback: Sequence[ListedRecord]
    is_whole_session: bool = False  # it has no spans: each turn's trace has a view of its own

    def group_feedback_by_span(self) -> tuple[dict[str, list[ListedRecord]], list[ListedRecord]]:
        """Return the records by span ID, and the records whose span is not in the trace."""
        records_by_span: dict[str, list[ListedRecord]] = defaultdict(list)
        orphan_records = []
        for record in self.feedback:
            if span := self.trace.get_span_or_root(record.address.child_id):
                records_by_span[span.id].append(record)
            else:
                orphan_records.append(record)
        return records_by_span, orphan_records

    def to_json(self) -> list[dict[str, Any]]:
        """Return one dict per span. Feedback on a span that the service omits gets a placeholder span."""
        records_by_span, orphan_records = self.group_feedback_by_span()
        for record in orphan_records:
            records_by_span[record.address.child_id or ""].append(record)
        orphan_span_ids = dict.fromkeys(record.address.child_id or "" for record in orphan_records)
        spans = [*self.trace.spans_in_tree_order, *(Span(id=span_id) for span_id in orphan_span_ids)]
        return [self._serialize_span(span, records_by_span[span.id]) for span in spans]

    def _serialize_span(self, span: Span, records: Sequence[ListedRecord]) -> dict[str, Any]:
        exchange = build_span_prompt_response(self.trace, span) if span.raw else PromptResponse()
        return {
            "target": self.target,
            **(
                {"trace": None, "session": self.parent_id}
                if self.is_whole_session
                else {"trace": self.parent_id}
            ),
            "id": span.full_id or None,
            "parent": span.parent,
            "name": span.name or None,
            "type": span.type,
            "start": span.start,
            "end": span.end,
            "job": span.job,
            "seconds": compute_span_seconds(span),
            "is_root": span.is_root,
            "is_agent": span.is_agent,
            "agent_id": span.agent.id,
            "agent_version": span.agent.version,
            "agent_name": span.agent_name,
            "prompt": exchange.prompt,
            "output": exchange.output,
            "error": exchange.error,
            "feedback": [record.to_json() for record in records],
            "raw": span.raw,
        }


class TraceViewList(ResultList[TraceView]):
    """One view for each target that has the trace. A session of traces has one more for each of them."""

    def to_json(self) -> list[Any]:
        return [span for view in self for span in view.to_json()]


def compute_span_seconds(span: Span) -> float | None:
    start, end = parse_time(span.start), parse_time(span.end)
    return (end - start).total_seconds() if start and end else None
