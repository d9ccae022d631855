"""Indexes the rows that `traces` and `export` write, and builds traces from them."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

from reconciler.backends.local.copied_records import parse_copied_records
from reconciler.backends.local.json_cursor import ByteRange, JsonCursor
from reconciler.conversations.documents import parse_documents
from reconciler.conversations.payloads import parse_chat_turns, parse_plain_turn
from reconciler.conversations.snapshots import SNAPSHOT_KEY, Snapshot, decode_value
from reconciler.conversations.transcript import get_final_response, get_last_user_text, merge_tool_results
from reconciler.model.addresses import MAX_TRACE_ID_LENGTH, Address, find_text_trace_id_error
from reconciler.model.conversations import Conversation, Role, SpanError
from reconciler.model.payload_values import find_first_nonempty, format_payload
from reconciler.model.records import Record
from reconciler.model.runs import Run, RunStatus
from reconciler.model.times import parse_time
from reconciler.model.traces import Span, SpanPayload, Trace


@dataclass(frozen=True, slots=True, kw_only=True)
class IndexedRow:
    """A run and the location of its row."""

    run: Run
    location: ByteRange
    url: str | None
    records: Sequence[Record]


def read_trace(rows: Iterable[IndexedRow]) -> Trace:
    """Read the rows of one trace or session. `rows` with equal times are newest first, as in a copy."""
    newest_first = sorted(rows, key=lambda row: row.run.sortable_time, reverse=True)
    values = [(row.location.read_value(), row.run) for row in reversed(newest_first)]
    snapshots = [_read_snapshot(row, event=run.address.event) for row, run in values]
    earlier_turns = parse_chat_turns(values[0][0].get("earlier_messages"), role=Role.USER)
    return Trace(
        (span for snapshot in snapshots for span in snapshot.spans),
        has_summary=True,
        is_session=all(snapshot.is_session for snapshot in snapshots),
        lists_spans=all(snapshot.lists_spans for snapshot in snapshots),
        complete=all(snapshot.complete for snapshot in snapshots),
        earlier_turns=merge_tool_results(earlier_turns),
    )


def index_session_runs(cursor: JsonCursor) -> Iterator[IndexedRow]:
    """Yield the rows in the `session_runs` of a whole session's row."""
    for start in cursor.iterate_items("`session_runs`"):
        if not isinstance(row := cursor.read_value(), dict):
            raise ValueError("each item of `session_runs` must be an object")
        yield index_row(row, location=cursor.get_range_from(start))


def add_session_records(rows: Sequence[IndexedRow], session_row: dict[str, Any]) -> list[IndexedRow]:
    """Return `rows` with the records on their whole session added to the first."""
    records = _parse_records(session_row, _parse_snapshot(session_row))
    return [replace(rows[0], records=(*rows[0].records, *records)), *rows[1:]]


def index_row(row: dict[str, Any], *, location: ByteRange) -> IndexedRow:
    """Build the run of `row`. Raise ValueError if `row` is invalid."""
    fields = {name: format_payload(row.get(name)) for name in ("session", "event", "time", "status", "url")}
    if (trace := find_first_nonempty(row.get("trace"), row.get("trace_id"))) is not None:
        trace_id = str(trace).strip() if type(trace) in (str, int) else ""
        if not 0 < len(trace_id) <= MAX_TRACE_ID_LENGTH:
            raise ValueError(f"`trace` must be text of 1 to {MAX_TRACE_ID_LENGTH} characters")
        if message := find_text_trace_id_error(trace_id):
            raise ValueError(message)
        address = Address.from_dict({"trace": trace_id})
    elif fields["session"] and fields["event"]:
        address = Address(session=fields["session"], event=fields["event"])
    else:
        raise ValueError("it needs a `trace`, or a `session` and an `event`, or OTLP's `resourceSpans`")
    status = fields["status"] or RunStatus.OK
    if status not in RunStatus:
        raise ValueError(f"`status` must be one of {', '.join(RunStatus)}")
    time = parse_time(fields["time"])
    if fields["time"] and time is None:
        raise ValueError("`time` must be in ISO 8601, such as 2026-01-31T12:00:00Z")
    tags = row.get("tags") or {}
    if not isinstance(tags, dict):
        raise ValueError("`tags` must be an object")
    snapshot = _parse_snapshot(row)
    run = Run(
        address=address,
        time=time,
        status=RunStatus(status),
        agent_version=format_payload(row.get("agent_version")),
        # `export` adds the `fbr.` tags, which contain the verdicts and are not the run's own.
        tags={key: format_payload(value) or "" for key, value in tags.items() if not key.startswith("fbr.")},
        session=fields["session"],
        jobs=frozenset(snapshot.jobs),
        events=frozenset(snapshot.events),
    )
    is_http_url = (fields["url"] or "").startswith(("http://", "https://"))
    return IndexedRow(
        run=run,
        location=location,
        url=fields["url"] if is_http_url else None,
        records=_parse_records(row, snapshot),
    )


def _parse_records(row: dict[str, Any], snapshot: Snapshot) -> tuple[Record, ...]:
    feedback = row["feedback"] if isinstance(row.get("feedback"), list) else []
    return tuple(parse_copied_records([*snapshot.overridden_feedback, *feedback]))


def _parse_snapshot(row: dict[str, Any]) -> Snapshot:
    snapshot: Snapshot = decode_value(row.get(SNAPSHOT_KEY, {}), Snapshot, name=SNAPSHOT_KEY)
    return snapshot


def _read_snapshot(row: dict[str, Any], *, event: str | None) -> Snapshot:
    """Return the snapshot of a row. If it has no spans, the row itself becomes one span."""
    snapshot = _parse_snapshot(row)
    if not snapshot.spans:
        return Snapshot(spans=[_build_span(row, event=event)], lists_spans=False)
    spans = [
        replace(span, raw=span.raw or span_json)
        for span, span_json in zip(snapshot.spans, row[SNAPSHOT_KEY]["spans"], strict=True)
    ]
    return replace(snapshot, spans=spans)


def _build_span(row: dict[str, Any], *, event: str | None) -> Span:
    inputs = find_first_nonempty(row.get("inputs"), row.get("input"))
    outputs = find_first_nonempty(row.get("outputs"), row.get("output"))
    payload = SpanPayload(
        inputs=inputs, outputs=outputs, conversation=_parse_conversation(row, inputs, outputs)
    )
    return Span(
        id=event or "", is_root=event is None, start=format_payload(row.get("time")), payload=payload, raw=row
    )


def _parse_conversation(row: dict[str, Any], inputs: Any, outputs: Any) -> Conversation:
    turns = parse_chat_turns(row.get("messages"), role=Role.USER)
    if not turns:
        for payload, role in ((inputs, Role.USER), (outputs, Role.ASSISTANT)):
            turns += parse_chat_turns(payload, role=role) or filter(
                None, [parse_plain_turn(payload, role=role)]
            )
    turns = merge_tool_results(turns)
    error = format_payload(row.get("error"))
    return Conversation(
        turns=turns,
        errors=[SpanError(span=None, message=error)] if error else [],
        input=format_payload(row["input"]) if "input" in row else get_last_user_text(turns),
        output=format_payload(row.get("output")) if "output" in row else get_final_response(turns),
        documents=parse_documents(row.get("documents")),
    )
