"""Builds one row of an evaluation set: a run's conversation and its feedback."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any

from reconciler.export.reader import ExportRow, get_row_address
from reconciler.model.addresses import AGENT_SPAN, DEFAULT_EXPECTATION_NAME, Address
from reconciler.model.content import compute_digest
from reconciler.model.entries import Entry
from reconciler.model.outcomes import ItemOutcome, compute_outcomes
from reconciler.model.payload_values import find_first_nonempty
from reconciler.model.records import SourceType
from reconciler.model.runs import Run, RunStatus
from reconciler.model.times import format_time
from reconciler.model.traces import Span, Trace
from reconciler.query.run_traces import build_run_conversation
from reconciler.query.sync_status import ListedRecord

_OVERALL_KEY = "overall"  # the key of the overall verdict in `outcomes`

FeedbackItem = dict[str, Any]  # One item of a row's `feedback` list.


def build_empty_row(target: str, address: Address) -> ExportRow:
    """Return a row without run data. It uses `trace_id`, as evaluators read `trace` as a complete trace."""
    ids = {"trace_id": address.trace} if address.trace else address.to_json()
    nulls = dict.fromkeys(("time", "status", "agent_version", "url", "span_id", "input", "output", "error"))
    payloads: ExportRow = {"inputs": {}, "outputs": None, "messages": [], "documents": None}
    return {**ids, "target": target, **nulls, "tags": {}, **payloads}


def build_run_row(target: str, run: Run, trace: Trace, *, url: str | None) -> ExportRow:
    conversation = build_run_conversation(run, trace)
    main_span = _find_main_span(run, trace)
    inputs = find_first_nonempty(main_span and main_span.payload.inputs, conversation.input)
    if not isinstance(inputs, dict):  # Evaluators pass `inputs` as keyword arguments.
        inputs = {} if inputs is None else {"input": inputs}
    return build_empty_row(target, run.address) | {
        **({"session": run.session} if run.session else {}),
        "time": format_time(run.time),
        "status": run.status.value,
        "agent_version": run.agent_version or trace.agent_version,
        "url": url,
        "span_id": (main_span.id or None) if main_span and run.address.trace else None,
        "input": conversation.input,
        "output": conversation.output,
        "error": conversation.error,
        "tags": dict(sorted(run.tags.items())),
        "inputs": inputs,
        "outputs": find_first_nonempty(main_span and main_span.payload.outputs, conversation.output),
        "messages": conversation.messages,
        "documents": [document.to_json() for document in conversation.documents],
    }


def is_final(row: ExportRow) -> bool:
    """Return True if the run has finished and `row` has its data. An empty row may be from redacted spans."""
    return _has_data(row) and row.get("status") in (RunStatus.OK, RunStatus.ERROR) and not is_outdated(row)


def is_outdated(row: ExportRow) -> bool:
    """Return True if `row` is from version 0.2.0, which read no documents and misread some conversations."""
    return "documents" not in row


def has_lost_spans(trace: Trace, old_row: ExportRow) -> bool:
    """Return True if `trace` no longer has the data that `old_row` was built from."""
    if not _has_data(old_row):
        return False
    if trace.lists_spans and old_row.get("span_id") not in (None, *(span.id for span in trace.spans)):
        return True
    return all(span.payload.is_empty and not span.payload.conversation for span in trace.spans)


def attach_feedback(
    row: ExportRow, feedback: Sequence[FeedbackItem], entries: Iterable[Entry]
) -> tuple[ExportRow, list[str]]:
    """Return `row` with `feedback` and the outcomes of `entries`, and the expectations that conflict."""
    run_address = get_row_address(row)
    outcomes = compute_outcomes(
        replace(entry, identity=entry.identity.with_address(run_address))
        for entry in entries
        if _is_run_level(entry.address, row)
    )
    answers_by_name = _collect_expected_answers(row, feedback, outcomes)
    expectations = {
        name: answers[0] for name, answers in sorted(answers_by_name.items()) if len(answers) == 1
    }
    feedback_version = next(filter(None, (item.get("agent_version") for item in feedback)), None)
    # Remove `feedback` first, so that a row of 0.2.0 gets its keys in the order of a new row.
    complete_row = {name: value for name, value in row.items() if name != "feedback"} | {
        "agent_version": row.get("agent_version") or feedback_version,
        "expectations": expectations,
        "outcomes": {
            _get_outcome_key(outcome): outcome.to_json() for outcome in sorted(outcomes, key=_get_outcome_key)
        },
        "feedback": list(feedback),
    }
    return complete_row, sorted(answers_by_name.keys() - expectations.keys())


def _get_outcome_key(outcome: ItemOutcome) -> str:
    _, name, key = outcome.item
    label = f"{name} (criterion)" if name == _OVERALL_KEY else name or _OVERALL_KEY
    return f"{label} [{key}]" if key else label


def _collect_expected_answers(
    row: ExportRow, feedback: Sequence[FeedbackItem], outcomes: Sequence[ItemOutcome]
) -> dict[str, list[Any]]:
    """Return the distinct answers by name, from `outcomes` and unmanaged records. A final entry's wins."""
    pairs = [(outcome.item.name, answer) for outcome in outcomes for answer in outcome.expected_answers]
    pairs += [
        (item.get("name"), item["expected"])
        for item in feedback
        if item.get("record")
        and item.get("expected") is not None
        and _is_run_level(Address.from_dict(item), row)
    ]
    final_pairs = [
        (outcome.item.name, outcome.final.content.expected)
        for outcome in outcomes
        if outcome.final and outcome.final.content.expected is not None
    ]
    return _group_distinct_answers(pairs) | _group_distinct_answers(final_pairs)


def _group_distinct_answers(pairs: Iterable[tuple[str | None, Any]]) -> dict[str, list[Any]]:
    answers_by_digest: dict[str, dict[str, Any]] = defaultdict(dict)
    for name, answer in pairs:
        answers_by_digest[name or DEFAULT_EXPECTATION_NAME][compute_digest(answer)] = answer
    return {name: list(answers.values()) for name, answers in answers_by_digest.items()}


def serialize_feedback(item: Entry | ListedRecord) -> FeedbackItem:
    """Serialize `item` without its source location, so that moving an entry changes no row."""
    if isinstance(item, Entry):
        content, labels = item.content, item.identity.to_json()
        source_fields = {"source_type": SourceType.HUMAN.value}
        version = _drop_empty({"agent_version": item.agent_version})
    else:
        content = item.select_content_variant(include_value=item.name is not None).content
        labels = item.address.to_json() | _drop_empty({"name": item.name, "reviewer": item.reviewer})
        source_fields = {"source_type": item.source_type.value, "record": item.id}
        version = {}
    verdict = {"sentiment": item.sentiment, "value": content.value, "expected": content.expected}
    detail_fields = {
        "comment": content.comment,
        "categories": list(content.categories),
        "metadata": content.metadata,
    }
    return (
        {"name": None, "reviewer": None}
        | labels
        | source_fields
        | verdict
        | detail_fields
        | item.agent.to_json()
        | version
    )


def _has_data(row: ExportRow) -> bool:
    return any(row.get(name) for name in ("input", "output", "inputs", "outputs"))


def _find_main_span(run: Run, trace: Trace) -> Span | None:
    """Return the root span, or the agent span if the root is only a job wrapper. Events have no inputs."""
    if trace.is_session:
        return None
    candidates = [trace.get_span_or_root(run.address.event), *trace.agent_spans[:1]]
    return next((span for span in candidates if span and not span.payload.is_empty), None)


def _is_run_level(address: Address, row: ExportRow) -> bool:
    """Return True if `address` is the run itself, not a child span such as a tool call."""
    return address.span in (None, AGENT_SPAN, row.get("span_id")) and address.event == row.get("event")


def _drop_empty(fields: Mapping[str, str | None]) -> dict[str, str]:
    return {name: text for name, text in fields.items() if text}
