"""Fetches the spans and the records of runs, and builds their conversations."""

from collections.abc import Sequence
from dataclasses import replace

from reconciler.backends.base import Backend
from reconciler.conversations.builder import build_conversation
from reconciler.model.conversations import Conversation, SpanError
from reconciler.model.records import Record
from reconciler.model.runs import Run
from reconciler.model.traces import Trace


def fetch_run_traces(backend: Backend, runs: Sequence[Run]) -> list[Trace]:
    """Return the trace of each run, with payloads. Fetch those that `runs` do not include."""
    fetched = backend.get_traces(
        {run.address.parent_id: () for run in runs if run.trace is None}, include_payloads=True
    )
    return [run.trace or fetched[run.address.parent_id] for run in runs]


def build_run_conversation(run: Run, trace: Trace) -> Conversation:
    if trace.error:
        return Conversation(errors=[SpanError(span=None, message=f"its spans cannot be read: {trace.error}")])
    conversation = build_conversation(trace, run.address.event)
    if trace.complete:
        return conversation
    error = SpanError(span=None, message=f"the service returned only the first {len(trace.spans):,} spans")
    return replace(conversation, errors=[*conversation.errors, error])


def fetch_run_records(backend: Backend, runs: Sequence[Run]) -> list[Record]:
    """Return the records of `runs`, oldest first. Fetch those that `runs` do not include."""
    turn_runs = [turn_run for run in runs for turn_run in run.turn_runs]
    records = [
        record for run in turn_runs for record in run.records or () if not record.address.is_whole_session
    ]
    addresses = [run.address for run in (*runs, *turn_runs) if run.records is None]
    backend.list_records_by_address(addresses, records.append)
    return sorted(records, key=lambda record: record.creation_order)
