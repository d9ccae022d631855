"""Serializes the report's items and conversations for the page's script.

Each field is a display string, because JavaScript would round a large number.
"""

import json
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from datetime import datetime
from typing import Any

from reconciler.analytics.report_conversations import RunConversation
from reconciler.analytics.report_items import EntryStanding, ReportItem
from reconciler.model.addresses import ADDRESS_FIELDS
from reconciler.model.content import compute_digest, format_value
from reconciler.model.conversations import Role, ToolCall, Turn
from reconciler.model.times import format_time, format_time_to_minutes, parse_time
from reconciler.plan.drift import Drift
from reconciler.render.common.lines import truncate_text
from reconciler.render.plan.diff import render_field_diffs
from reconciler.render.report.word_diff import merge_changed_lines

CONVERSATION_BATCH_SIZE = 100
STANDING_HINTS = {
    EntryStanding.NOT_APPLIED: "The service has no record of this entry yet. `fbr apply` creates one.",
    EntryStanding.DELETED: "The entry was applied, but its record is gone. `fbr apply` recreates it.",
    EntryStanding.NO_RECORD: "The entry is over a day old, and its record was deleted or never created. "
    "`fbr apply` creates it.",
    EntryStanding.EXPIRED: "The service has neither the record nor the trace. "
    "`fbr pull --archive` moves the entry out of the plan.",
}
_MAX_MESSAGE_LENGTH = 50_000
_MAX_PAYLOAD_LENGTH = 4000  # of a system prompt, a tool's arguments or result, and a document
_DIGEST_LENGTH = 16
# An allowlist: reports are shared, so `author` must stay out.
_COLUMN_NAMES = (
    *("id", "target", *ADDRESS_FIELDS, "name", "sentiment", "comment", "categories"),
    *("agent_id", "status", "feature", "owner"),
)

type ConversationIds = Mapping[RunConversation, str]


def assign_conversation_ids(items: Sequence[ReportItem]) -> ConversationIds:
    """Return the ID of each conversation of `items`: the index of its batch, and its index in that batch."""
    ids: dict[RunConversation, str] = {}
    for item in items:
        conversation = item.conversation
        while conversation and conversation not in ids:
            ids[conversation] = "{}.{}".format(*divmod(len(ids), CONVERSATION_BATCH_SIZE))
            conversation = conversation.previous
    return ids


def serialize_items(
    items: Sequence[ReportItem], conversation_ids: ConversationIds
) -> Iterator[dict[str, Any]]:
    turn_indexes = _rank_turn_times(items)
    for item in items:
        fields = _omit_empty_fields(
            _serialize_item(item)
            | {"conversation": item.conversation and conversation_ids[item.conversation]}
        )
        if item.session and item.time and not item.entry.address.is_whole_session:
            fields["turn_index"] = turn_indexes[item.session][item.time]
        yield fields


def serialize_conversations(conversation_ids: ConversationIds) -> Iterator[dict[str, Any]]:
    for run in conversation_ids:
        conversation = run.conversation
        turns = conversation.turns or [
            Turn(role=Role.USER, text=conversation.input),
            Turn(role=Role.ASSISTANT, text=conversation.output),
        ]
        yield _omit_empty_fields(
            {
                "turns": list(map(_serialize_turn, turns)),
                "documents": [_truncate_payload(document.content) for document in conversation.documents],
                "errors": [_truncate_payload(str(error)) for error in conversation.errors],
                "previous": run.previous and conversation_ids[run.previous],
            }
        )


def format_utc_time(time: datetime | None) -> str | None:
    return format_time_to_minutes(format_time(time))


def _rank_turn_times(items: Sequence[ReportItem]) -> dict[str, dict[datetime, int]]:
    """Return, for each session, the index of each trace time in ascending order."""
    times_by_session = defaultdict(set)
    for item in items:
        if item.session and item.time:
            times_by_session[item.session].add(item.time)
    return {
        session: {time: index for index, time in enumerate(sorted(times))}
        for session, times in times_by_session.items()
    }


def _serialize_item(item: ReportItem) -> dict[str, Any]:
    record, content = item.record, item.record.content
    marker_or_entry = record.marker or record.entry
    columns = record.get_column_values()
    return {name: columns[name] for name in _COLUMN_NAMES} | {
        "digest": not item.has_record and compute_digest(item.entry.identity.sort_key)[-_DIGEST_LENGTH:],
        "job": item.entry.address.job or record.address.job,
        "session": item.session,
        "url": item.url,
        "key": marker_or_entry and marker_or_entry.identity.key,
        # Reports are shared, so they include only the reviewer names that entries specify.
        "reviewer": marker_or_entry and marker_or_entry.identity.reviewer and record.reviewer,
        "origin": item.origin,
        "value": None if record.value is None else format_value(record.value),
        "expected": None if content.expected is None else list(_flatten_json(content.expected)),
        "metadata": content.metadata and list(_flatten_json(content.metadata)),
        "labels": item.labels,
        "agent_version": item.agent_version,
        "trace_time": format_utc_time(item.time),
        "week": item.week,
        "created": format_utc_time(parse_time(record.created)),
        "updated": format_utc_time(parse_time(record.updated)),
        "standing": item.standing,
        "entry": record.entry and str(record.entry.source),
        "drift": item.drift and _serialize_drift(item.drift),
    }


def _serialize_drift(drift: Drift) -> dict[str, Any]:
    lines = merge_changed_lines(render_field_diffs(drift.change)) if drift.change else ()
    return {"cause": drift.reason, "advice": drift.hint, "diff": [line._asdict() for line in lines]}


def _serialize_turn(turn: Turn) -> dict[str, Any]:
    is_message = turn.role in (Role.USER, Role.ASSISTANT)
    text = truncate_text(turn.text or "", _MAX_MESSAGE_LENGTH if is_message else _MAX_PAYLOAD_LENGTH)
    return _omit_empty_fields(
        {"role": turn.role, "text": text, "calls": list(map(_serialize_call, turn.calls))}
    )


def _serialize_call(call: ToolCall) -> dict[str, Any]:
    payloads = {"arguments": call.arguments, "result": call.result, "error": call.error}
    return {"name": call.name} | {name: _truncate_payload(text) for name, text in payloads.items() if text}


def _truncate_payload(text: str) -> str:
    return truncate_text(text, _MAX_PAYLOAD_LENGTH)


def _omit_empty_fields(fields: Mapping[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in fields.items() if value}


def _flatten_json(value: Any, path: str = "") -> Iterator[str]:
    """Yield a `path: text` line per leaf of the JSON `value`. Strings are not quoted or escaped."""
    if value and isinstance(value, dict | list):
        members = value.items() if isinstance(value, dict) else enumerate(value)
        for segment, member in members:
            yield from _flatten_json(member, f"{path}.{segment}" if path else str(segment))
    else:
        text = value if value and isinstance(value, str) else json.dumps(value)
        yield f"{path}: {text}" if path else text
